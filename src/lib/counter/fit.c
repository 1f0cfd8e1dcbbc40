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

/* Takes the result of perf_open(). Returns 0, or a negative errno with nothing left open. */
static int keep_open(struct fit_trial *trial, int fd, bool leads)
{
    TRY(fd);
    int rc = leads ? vec_push(&trial->leaders, fd) : vec_push(&trial->siblings, fd);
    if (rc < 0)
        close(fd);
    return rc;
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
        if (!chosen[member->series] || member->left_out ||
            (member->part->pmu != group->pmu && !group->topdown))
            continue;
        union perf_attr attr = member->attr;
        bool leads = leader < 0 || group->split;
        attr.f.read_format = PERF_READ_TIMES;
        attr.f.disabled = leads;
        attr.f.exclusive = leads && (group->leader_flags & MOD_EXCLUSIVE);
        int fd = perf_open(&attr, site, leads ? -1 : leader);
        if (error_keep_shortage(&trial->shortage, keep_open(trial, fd, leads)) < 0)
            return false;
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
struct core_visit {
    cpu_set_t before[LIMIT_CPUS / CPU_SETSIZE];
    bool moved;
};

static void visit_end(struct core_visit *visit)
{
    if (visit->moved)
        sched_setaffinity(0, sizeof visit->before, visit->before);
}

/* Moves the calling thread to one of the CPUs. A thread that counts itself keeps to its own. */
static bool visit_begin(struct core_visit *visit, const struct plan *plan,
                        const struct cpuset *cpus)
{
    cpu_set_t there[LIMIT_CPUS / CPU_SETSIZE] = {0};
    if (sched_getaffinity(0, sizeof visit->before, visit->before) < 0)
        return false;
    cpuset_each(cpu, cpus)
        if (plan->target.kind != TARGET_SELF || CPU_ISSET_S(cpu, sizeof there, visit->before))
            CPU_SET_S(cpu, sizeof there, there);
    visit->moved = sched_setaffinity(0, sizeof there, there) == 0;
    return visit->moved;
}

static int fits_on_its_cores(const struct plan *plan, const struct pmu *pmu, const bool *chosen)
{
    GUARD(visit_end) struct core_visit visit = {0};
    if (pmu_is_hybrid(&plan->events->pmus, pmu) && plan->target.kind != TARGET_CPUS &&
        !visit_begin(&visit, plan, pmu->cpus))
        return 1; /* it cannot be tried, but the command cannot run there either */
    return fits_pmu(plan, pmu, chosen);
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

/* Opens the group's events until one is refused, and returns that one, with the errno in *rc. */
static const struct open_event *open_copy(struct fit_trial *trial, const struct open_event *leader,
                                          struct perf_site site, bool on_exec, int *rc)
{
    for (const struct open_event *event = leader; event < leader + leader->group_size; event++) {
        bool leads = event == leader;
        union perf_attr attr = event->member->attr;
        attr.f.read_format = PERF_READ_TIMES;
        attr.f.disabled = leads;
        attr.f.enable_on_exec = leads && on_exec;
        int fd = perf_open(&attr, site, leads ? -1 : trial->leaders.items[0]);
        *rc = keep_open(trial, fd, leads);
        if (*rc < 0)
            return event;
    }
    return NULL;
}

static struct perf_site site_of_copy(const struct open_event *leader, int cpu)
{
    return (struct perf_site){.tid = leader->group->scope == SCOPE_TASK ? 0 : -1, .cpu = cpu};
}

bool fit_gets_scheduled(struct counter_set *set, const struct open_event *leader)
{
    const struct group *group = leader->group;
    GUARD(visit_end) struct core_visit visit = {0};
    int cpu = leader->cpu;
    if (group->scope == SCOPE_TASK) {
        if (group->cpus && !cpuset_has(group->cpus, sched_getcpu()) &&
            !visit_begin(&visit, set->plan, group->cpus))
            return true; /* it cannot be tried on this kind of core */
        cpu = group->bound && group->cpus ? sched_getcpu() : -1;
    }
    GUARD(trial_fini) struct fit_trial trial = {0};
    int rc = 0;
    bool all_open = !open_copy(&trial, leader, site_of_copy(leader, cpu), false, &rc);
    error_keep_shortage(&set->shortage, rc);
    struct reading reading = {0};
    bool tried = all_open && trial.leaders.len &&
                 ioctl(trial.leaders.items[0], PERF_EVENT_IOC_ENABLE, 0) == 0 &&
                 read(trial.leaders.items[0], &reading, sizeof reading) == sizeof reading;
    return !tried || reading.running || !reading.enabled;
}

const struct open_event *fit_first_excess(struct counter_set *set, const struct open_event *leader)
{
    GUARD(trial_fini) struct fit_trial trial = {0};
    int rc = 0;
    const struct open_event *refused =
        open_copy(&trial, leader, site_of_copy(leader, leader->cpu), true, &rc);
    return error_keep_shortage(&set->shortage, rc) == -EINVAL && refused != leader ? refused : NULL;
}
