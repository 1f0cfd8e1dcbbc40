#include "lib/counter/fallback.h"

#include "lib/counter/diagnose.h"
#include "lib/counter/gauge.h"
#include "lib/event/format.h"

static bool is_refusal(int rc)
{
    return rc == -EACCES || rc == -EPERM;
}

static bool excludes_anything(const struct perf_event_attr *attr)
{
    return attr->exclude_user || attr->exclude_kernel || attr->exclude_hv || attr->exclude_idle ||
           attr->exclude_host || attr->exclude_guest;
}

/* Whether excluding the kernel gives a true count: the same one, or one that can be labelled :u. */
static bool may_leave_out_kernel(const struct plan *plan, const struct member *member,
                                 struct perf_site site)
{
    const struct series *series = plan_series_of(plan, member);
    if (!series->event || site.tid < 0 || member->attr.f.exclude_kernel ||
        member->attr.f.exclude_user)
        return false;
    return series->event->level != LEVEL_KERNEL && (plan_ignores_level(plan, series->event) ||
                                                    !(series->event->modifiers.flags & MOD_LEVELS));
}

/* AMD's core driver passes a precise event on to IBS. */
static const char *ibs_pmu_of(struct plan *plan, const struct member *member)
{
    const struct pmu *pmu = member->part->pmu;
    if (after_prefix(pmu->name, "ibs_"))
        return pmu->name;
    bool precise = pmu->kind == PMU_CORE && member->attr.f.precise_ip;
    return precise && pmu_table_has(&plan->events->pmus, "ibs_op") ? "ibs_op" : NULL;
}

static bool excludes_guests_unasked(const struct member *member)
{
    return member->attr.f.exclude_guest && !member->part->attr.f.exclude_guest;
}

/* IBS refuses every exclude bit. From Linux 6.14 its driver can filter by mode, if asked to. */
static bool suit_ibs(struct plan *plan, struct member *member)
{
    struct perf_event_attr *attr = &member->attr.f;
    const char *ibs = plan->target.sampled ? ibs_pmu_of(plan, member) : NULL;
    if (ibs && excludes_guests_unasked(member)) {
        member->tried |= TRIED_WITH_GUESTS;
        attr->exclude_guest = 0;
        return true;
    }
    if (!ibs || (member->tried & TRIED_IBS_FILTER) || !(attr->exclude_user || attr->exclude_kernel))
        return false;
    member->tried |= TRIED_IBS_FILTER;
    struct pmu_format filter;
    if (pmu_table_keep(&plan->events->pmus, format_read(ibs, "swfilt", &filter, NULL)) < 0) {
        plan_series_of(plan, member)->ibs_refused = true;
        return false;
    }
    format_put(filter, 1, &member->attr);
    attr->exclude_hv = 0;
    return true;
}

/* An old kernel gives EINVAL for a bit that it does not know. */
static bool drop_new_bits(struct member *member)
{
    if (member->attr.words[PERF_FLAGS_WORD] & PERF_FLAG_BUILD_ID) {
        member->attr.words[PERF_FLAGS_WORD] &= ~PERF_FLAG_BUILD_ID;
        return true;
    }
    if (!(member->attr.f.read_format & PERF_READ_LOST))
        return false;
    member->tried |= TRIED_NO_LOST;
    member->attr.f.read_format &= ~(uint64_t)PERF_READ_LOST;
    return true;
}

/* The refusal had another cause, so the exact count of lost samples gets another chance. */
static void restore_lost(struct member *member)
{
    if (member->tried & TRIED_NO_LOST)
        member->attr.f.read_format |= PERF_READ_LOST;
    member->tried &= ~(unsigned)TRIED_NO_LOST;
}

static bool lower_precision(const struct plan *plan, struct member *member)
{
    struct perf_event_attr *attr = &member->attr.f;
    if (!attr->precise_ip)
        return false;
    attr->precise_ip = plan->target.sampled ? (attr->precise_ip - 1U) & LIMIT_PRECISE : 0;
    if (!attr->precise_ip && (member->tried & TRIED_WITH_GUESTS))
        attr->exclude_guest = 1;
    restore_lost(member);
    return true;
}

bool fallback_next(struct plan *plan, struct member *member, struct perf_site site, int rc)
{
    struct perf_event_attr *attr = &member->attr.f;
    if (!member->part)
        return false;
    if (is_refusal(rc) && !(member->tried & TRIED_USER_ONLY) &&
        may_leave_out_kernel(plan, member, site)) {
        member->tried |= TRIED_USER_ONLY;
        attr->exclude_kernel = attr->exclude_hv = 1;
        return true;
    }
    enum pmu_kind kind = member->part->pmu->kind;
    /* AMD gives ENOENT for a precise event that IBS has no counterpart of. */
    if (rc == -ENOENT && kind == PMU_CORE)
        return lower_precision(plan, member);
    if (rc != -EINVAL && rc != -EOPNOTSUPP)
        return false;
    if (rc == -EINVAL && (suit_ibs(plan, member) || drop_new_bits(member)))
        return true;
    if (plan->lacks_exit_records && rc == -EOPNOTSUPP && !(member->tried & TRIED_NO_SAMPLES)) {
        member->tried |= TRIED_NO_SAMPLES;
        return true;
    }
    if (lower_precision(plan, member))
        return true;
    if (kind == PMU_TASK && excludes_anything(attr) && !(member->tried & TRIED_NO_EXCLUDE)) {
        member->tried |= TRIED_NO_EXCLUDE;
        attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 0;
        attr->exclude_idle = attr->exclude_host = attr->exclude_guest = 0;
        restore_lost(member);
        return true;
    }
    /* Apple's PMUs cannot count guests, nor can a PMU that KVM has lent to one. */
    if (kind == PMU_CORE && rc == -EOPNOTSUPP && !attr->exclude_guest && !attr->exclude_host &&
        !(plan_series_of(plan, member)->modifiers.flags & MOD_GUEST)) {
        member->tried |= TRIED_HOST_ONLY;
        attr->exclude_guest = 1;
        return true;
    }
    return false;
}

static void mark_precision(const struct plan *plan, struct series *series,
                           const struct member *member)
{
    unsigned got = member->attr.f.precise_ip;
    bool wants_any = plan->target.sampled && (series->modifiers.flags & MOD_MOST_PRECISE) &&
                     member->part->pmu->kind == PMU_CORE;
    if (got >= member->part->attr.f.precise_ip && (got || !wants_any))
        return;
    if (!(series->caveats & CAVEAT_LESS_PRECISE) || got < series->precision)
        series->precision = got;
    series->caveats |= plan->target.sampled ? CAVEAT_LESS_PRECISE : CAVEAT_NOT_PRECISE;
}

static void mark_user_only(struct plan *plan, struct series *series, struct absence cause)
{
    series->caveats |= CAVEAT_USER_ONLY;
    series->refused = cause;
    plan_set_levels(plan, series, (series->modifiers.flags & MOD_EXCLUDES) | MOD_USER);
}

void fallback_accept(struct plan *plan, struct member *member, struct perf_site site)
{
    struct series *series = plan_series_of(plan, member);
    member->accepted = true;
    if (!member->part)
        return;
    mark_precision(plan, series, member);
    if (excludes_guests_unasked(member) &&
        (plan->mediated_pmu || (member->tried & TRIED_HOST_ONLY)))
        series->caveats |= CAVEAT_HOST_ONLY;
    if (plan->lacks_exit_records && (member->tried & TRIED_NO_SAMPLES))
        series->caveats |= CAVEAT_BY_TIME;
    if (member->tried & TRIED_NO_EXCLUDE) {
        series->caveats |= CAVEAT_NO_EXCLUDE;
        plan_set_levels(plan, series, 0);
    } else if ((member->tried & TRIED_USER_ONLY) && series->event->level != LEVEL_USER &&
               !plan_ignores_level(plan, series->event)) {
        mark_user_only(
            plan, series,
            diagnose_refusal(&plan->arena, member->part, &member->part->attr, site, -EACCES));
    }
}

static void refuse(struct plan *plan, struct series *series, struct absence absence)
{
    bool denied = absence.state == TALLY_NOT_PERMITTED || perf_blocked();
    if (denied && plan->target.has_rusage && gauge_has_rusage(series)) {
        series->caveats |= CAVEAT_RUSAGE;
        series->refused = absence;
    } else {
        series->absent = absence;
    }
}

void fallback_refuse(struct plan *plan, const struct member *member, struct perf_site site, int rc)
{
    refuse(plan, plan_series_of(plan, member),
           diagnose_refusal(&plan->arena, member->part, &member->attr, site, rc));
}

void fallback_refuse_tasks(struct plan *plan, struct absence absence)
{
    vec_each(series, &plan->series)
        if (series_follows_tasks(series) && !series->part->pmu->absent)
            refuse(plan, series, absence);
}

bool fallback_bind(struct group *group, struct member *member, int rc)
{
    if ((rc != -ENOENT && rc != -EINVAL) || !perf_is_generic(&member->attr) ||
        !(member->attr.f.config >> PERF_PMU_SHIFT) || !after_prefix(member->part->pmu->name, "arm"))
        return false;
    member->attr.f.config &= UINT32_MAX;
    group->bound = group->scope == SCOPE_TASK;
    return true;
}

bool fallback_cpu_is_offline(struct counter_set *set, int cpu)
{
    struct cpuset online;
    return error_keep_shortage(&set->shortage, cpuset_online(&online, NULL)) == 0 &&
           !cpuset_has(&online, cpu);
}

static bool is_defined(const struct counter_set *set, const struct member *member)
{
    vec_each(defined, &set->probes)
        if (*defined == member)
            return true;
    return false;
}

static int define_probe(struct counter_set *set, struct member *member, struct tally_error *err)
{
    int tracefs = event_list_tracefs(set->plan->events, err);
    TRY(tracefs);
    if (!set->probes.len)
        probe_sweep(tracefs);
    if (vec_push(&set->probes, member) < 0)
        return error_oom(err);
    uint64_t id = 0;
    TRY(probe_define(tracefs, member->part->probe, (uintptr_t)member, &id, err));
    member->attr.f.type = PERF_TYPE_TRACEPOINT;
    member->attr.f.config = id;
    member->attr.f.config1 = member->attr.f.config2 = 0;
    return 0;
}

int fallback_define_probes(struct counter_set *set, struct group *group, struct tally_error *err)
{
    struct plan *plan = set->plan;
    vec_each(member, &group->members) {
        struct series *series = plan_series_of(plan, member);
        if (!member->part || !plan_needs_tracefs(plan, member->part->probe, group->scope) ||
            !series_opens(series) || is_defined(set, member))
            continue;
        struct tally_error cause;
        int rc = define_probe(set, member, &cause);
        TRY(error_if_shortage(err, rc));
        if (rc == -EACCES)
            series->absent = (struct absence){
                TALLY_NOT_PERMITTED,
                arena_printf(&plan->arena, "making a probe needs root: %s", cause.message),
                "run as root"};
        else if (rc < 0)
            series->absent =
                (struct absence){TALLY_NOT_SUPPORTED, arena_strdup(&plan->arena, cause.message),
                                 arena_strdup(&plan->arena, cause.hint)};
    }
    return 0;
}

static void predict_member(struct plan *plan, const struct privilege *privilege,
                           struct member *member, struct perf_site site)
{
    struct series *series = plan_series_of(plan, member);
    struct absence absence = diagnose_privilege(&plan->arena, privilege, &member->attr, site);
    enum pmu_kind kind = member->part->pmu->kind;
    if (member->part->pmu->absent) {
        series->absent = diagnose_no_core_pmu(&plan->arena);
        return;
    }
    struct absence probe_refusal = {0};
    if (member->part->probe)
        probe_refusal =
            diagnose_probe(privilege, member->part->probe,
                           !plan_needs_tracefs(plan, member->part->probe, series->scope));
    if (probe_refusal.reason) {
        series->absent = probe_refusal;
        return;
    }
    if (!absence.reason) {
        if (kind == PMU_TASK && excludes_anything(&member->attr.f) &&
            fallback_next(plan, member, site, -EINVAL))
            fallback_accept(plan, member, site);
        return;
    }
    bool retried = kind != PMU_TASK && fallback_next(plan, member, site, -EACCES);
    struct absence still =
        retried ? diagnose_privilege(&plan->arena, privilege, &member->attr, site) : absence;
    if (still.reason) {
        refuse(plan, series, still);
    } else if (series->event->level == LEVEL_EITHER) {
        mark_user_only(plan, series, absence);
    }
}

int fallback_predict(struct plan *plan)
{
    struct privilege privilege = privilege_read();
    TRY(-privilege.shortage);
    vec_each(group, &plan->groups) {
        struct perf_site site = {.tid = group->scope == SCOPE_TASK ? 0 : -1};
        vec_each(member, &group->members)
            if (member->part && series_opens(plan_series_of(plan, member)))
                predict_member(plan, &privilege, member, site);
    }
    return plan_check(plan, NULL);
}
