#include "lib/counter/defaults.h"

static bool is_on_core(const struct member *member)
{
    return member->part && member->part->pmu->kind == PMU_CORE && !member->part->pmu->absent;
}

static bool uses_cores(const struct plan *plan)
{
    vec_each(group, &plan->groups)
        vec_each(member, &group->members)
            if (is_on_core(member))
                return true;
    return false;
}

/* KVM then hands the whole PMU to its guests, and creates none while an event would count them. */
static bool has_mediated_pmu(struct pmu_table *pmus)
{
    static const char *const modules[] = {"kvm_intel", "kvm_amd"};
    array_each(module, modules) {
        struct path path;
        char text[8];
        path_sysfs(&path, "module/%s/parameters/enable_mediated_pmu", *module);
        if (pmu_table_keep(pmus, file_read(AT_FDCWD, path.text, text, sizeof text)) == 0 &&
            streq(text, "Y"))
            return true;
    }
    return false;
}

/*
 * Without KVM there is no guest to count, but it may be loaded with a mediated PMU while a
 * recording or an exporter runs.
 */
static bool kvm_may_come(struct plan *plan)
{
    const struct target *target = &plan->target;
    if (!target->sampled && target->kind != TARGET_CPUS && !target_is_attached(target))
        return false;
    struct path path;
    int rc = file_exists(path_sysfs(&path, "module/kvm")) ? 0 : -errno;
    return pmu_table_keep(&plan->events->pmus, rc) < 0;
}

/* fallback.c steps down from here. Arm accepts any precision and ignores it, and has no such file.
 */
static bool wants_highest_precision(struct plan *plan, const struct member *member)
{
    return plan->target.sampled &&
           (plan_series_of(plan, member)->modifiers.flags & MOD_MOST_PRECISE) &&
           pmu_has_file(&plan->events->pmus, member->part->pmu->name, "caps", "max_precise");
}

int defaults_apply(struct plan *plan, struct tally_error *err)
{
    if (!uses_cores(plan))
        return 0;
    plan->mediated_pmu = has_mediated_pmu(&plan->events->pmus);
    bool host_only = plan->mediated_pmu || kvm_may_come(plan);
    vec_each(group, &plan->groups) {
        vec_each(member, &group->members) {
            if (!is_on_core(member))
                continue;
            const struct series *series = plan_series_of(plan, member);
            if (host_only && !(series->modifiers.flags & MOD_GUEST) && !member->attr.f.exclude_host)
                member->attr.f.exclude_guest = 1;
            if (!series->hidden && wants_highest_precision(plan, member))
                member->attr.f.precise_ip = LIMIT_PRECISE;
        }
    }
    return pmu_table_check(&plan->events->pmus, err);
}
