#include "lib/counter/fit.h"

#include <sched.h>
#include <sys/ioctl.h>

#include "lib/counter/sum.h"

struct fit_trial {
    VEC(int) leaders;
    VEC(int) siblings;
    int shortage;
};

static void trial_fini(struct fit_trial *trial)
{
    vec_each(fd, &trial->siblings)
        fd_close(fd);
    vec_each(fd, &trial->leaders)
        fd_close(fd);
    vec_fini(&trial->siblings);
    vec_fini(&trial->leaders);
}

bool fit_has_limited_counters(const struct group *group)
{
    return group->pmu->kind == PMU_CORE || group->pmu->kind == PMU_SYSTEM;
}

static bool open_chosen(struct fit_trial *trial, const struct plan *plan, const struct group *group,
                        const bool *chosen)
{
    struct perf_site site = {.tid = 0, .cpu = -1};
    if (group->scope != SCOPE_TASK) {
        struct cpuset cpus;
        plan_group_cpus(plan, group, &cpus);
        site = (struct perf_site){.tid = -1, .cpu = cpuset_next(&cpus, -1)};
    }
    int leader = -1;
    vec_each(member, &group->members) {
        if (!chosen[member->series] || (member->part->pmu != group->pmu && !group->topdown))
            continue;
        union perf_attr attr = member->attr;
        bool leads = leader < 0 || group->split;
        attr.f.read_format = PERF_READ_TIMES;
        attr.f.disabled = leads;
        attr.f.exclusive = leads && (group->leader_flags & MOD_EXCLUSIVE);
        int fd = perf_open(&attr, site, leads ? -1 : leader);
        int rc = fd < 0  ? fd
                 : leads ? vec_push(&trial->leaders, fd)
                         : vec_push(&trial->siblings, fd);
        if (error_keep_shortage(&trial->shortage, rc) < 0) {
            fd_close(&fd);
            return false;
        }
        leader = leads ? fd : leader;
    }
    return true;
}

static int fits_pmu(const struct plan *plan, const struct pmu *pmu, const bool *chosen)
{
    GUARD(trial_fini) struct fit_trial trial = {0};
    vec_each(group, &plan->groups)
        if (group->pmu == pmu && !open_chosen(&trial, plan, group, chosen))
            return -trial.shortage;
    vec_each(fd, &trial.leaders)
        ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
    vec_each(fd, &trial.leaders) {
        struct reading reading;
        if (read(*fd, &reading, sizeof reading) != sizeof reading ||
            reading.running < reading.enabled)
            return 0;
    }
    return 1;
}

/* A task's events of one kind of core run only while the task is there. */
static int fits_on_its_cores(const struct plan *plan, const struct pmu *pmu, const bool *chosen)
{
    cpu_set_t before[LIMIT_CPUS / CPU_SETSIZE];
    cpu_set_t there[LIMIT_CPUS / CPU_SETSIZE] = {0};
    if (!pmu->cpus || !pmu_is_hybrid(&plan->events->pmus, pmu) ||
        plan->target.kind == TARGET_CPUS || sched_getaffinity(0, sizeof before, before) < 0)
        return fits_pmu(plan, pmu, chosen);
    cpuset_each(cpu, pmu->cpus)
        CPU_SET_S(cpu, sizeof there, there);
    if (sched_setaffinity(0, sizeof there, there) < 0)
        return 1; /* it cannot be tried, but the command cannot run there either */
    int fits = fits_pmu(plan, pmu, chosen);
    sched_setaffinity(0, sizeof before, before);
    return fits;
}

int fit_together(const struct plan *plan, const bool *chosen)
{
    GUARD(pmu_vec_fini) pmu_vec tried = {0};
    vec_each(group, &plan->groups) {
        bool known = !fit_has_limited_counters(group);
        vec_each(pmu, &tried)
            known |= *pmu == group->pmu;
        if (known)
            continue;
        TRY(vec_push(&tried, group->pmu));
        int fits = fits_on_its_cores(plan, group->pmu, chosen);
        if (fits <= 0)
            return fits;
    }
    return 1;
}
