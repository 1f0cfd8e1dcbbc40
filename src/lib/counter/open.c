#include "lib/counter/open.h"

#include <sys/ioctl.h>

#include "lib/counter/coverage.h"
#include "lib/counter/diagnose.h"
#include "lib/counter/fallback.h"
#include "lib/counter/fit.h"
#include "lib/counter/tracker.h"
#include "lib/event/tracepoint.h"

enum {
    /* Results of opening a group at one site, beside 0 and errors. */
    OPEN_AGAIN = 1, /* the group has been split, bound or guarded, so start it anew */
    OPEN_SKIPPED,   /* this member has no event here; the others go on */
};

struct open_context {
    struct counter_set *set;
    struct group *group;
    struct perf_site site;
    open_event_vec *events;
    struct tally_error *err;
    int *guard; /* for check_task() */
};

static bool reads_as_group(const struct plan *plan, const struct group *group)
{
    if (group->members.len < 2 || group->split)
        return false;
    if (group->scope != SCOPE_TASK)
        return true;
    /* An exit record holds one event, and a child forked during an attach has a partial group. */
    const struct target *target = &plan->target;
    return !target_logs_exits(target) &&
           (group->topdown || !target_is_attached(target) || !target->inherit);
}

/* The member's attr, plus the bits that its place in the group and the target need. */
static union perf_attr complete_attr(const struct open_context *o, const struct member *member,
                                     bool leads)
{
    const struct plan *plan = o->set->plan;
    const struct group *group = o->group;
    union perf_attr attr = member->attr;
    /* A sampled event is read only for its own count of lost samples. */
    bool as_group = reads_as_group(plan, group) && !(attr.f.read_format & PERF_READ_LOST);
    attr.f.read_format |= PERF_READ_TIMES | (as_group ? PERF_FORMAT_GROUP : 0);
    attr.f.disabled = leads;
    attr.f.pinned = leads && (group->leader_flags & MOD_PINNED);
    attr.f.exclusive = leads && (group->leader_flags & MOD_EXCLUSIVE);
    if (group->scope == SCOPE_TASK) {
        attr.f.inherit = plan->target.inherit;
        attr.f.enable_on_exec = leads && plan->target.from_exec;
        tracker_prepare(plan, member, &attr);
    }
    return attr;
}

static int set_filter(const struct open_context *o, const struct resolved_event *event, int fd)
{
    if (!event || !event->filter || ioctl(fd, PERF_EVENT_IOC_SET_FILTER, event->filter) == 0)
        return 0;
    int rc = error_set(o->err, errno, "the kernel refuses the filter '%.200s' for %s",
                       event->filter, event->name);
    struct plan *plan = o->set->plan;
    const char *fields = tracepoint_fields(plan->events->tracefs, event->term, &plan->arena);
    if (fields[0])
        error_hint(o->err, "its fields are %s", fields);
    return rc;
}

static int set_program(const struct open_context *o, const struct member *member, int fd)
{
    if (!member->program || ioctl(fd, PERF_EVENT_IOC_SET_BPF, member->program) == 0)
        return 0;
    return error_set(o->err, errno, "cannot attach a BPF program to %s: %s",
                     plan_series_of(o->set->plan, member)->name, strerror(errno));
}

static bool opens_alone(const struct open_context *o, const struct member *member)
{
    union perf_attr attr = complete_attr(o, member, true);
    GUARD(fd_close) int fd = perf_open(&attr, o->site, -1);
    return error_keep_shortage(&o->set->shortage, fd) >= 0;
}

static void split(const struct open_context *o)
{
    o->group->split = true;
    vec_each(member, &o->group->members) {
        struct series *series = plan_series_of(o->set->plan, member);
        if (o->group->id != GROUP_SHARED_READ)
            series->caveats |= CAVEAT_SPLIT;
    }
}

/* Handles a refusal after all fallbacks have failed. */
static int give_up(const struct open_context *o, struct member *member, bool leads, int rc)
{
    struct plan *plan = o->set->plan;
    struct series *series = plan_series_of(plan, member);
    bool group_too_large = !leads && opens_alone(o, member);
    if (group_too_large && o->group->weak) {
        split(o);
        return OPEN_AGAIN;
    }
    bool lacks_event = rc == -ENOENT || rc == -EINVAL;
    if (group_too_large)
        series->absent = diagnose_group_too_large(&plan->arena, o->group);
    else if (!lacks_event || !coverage_narrow(plan, member, o->events))
        fallback_refuse(plan, member, o->site, rc);
    return OPEN_SKIPPED;
}

/* Handles a refusal at this site of a member that the kernel accepted elsewhere. */
static int refused_here(const struct open_context *o, struct member *member, int rc)
{
    struct plan *plan = o->set->plan;
    if (target_is_every_task(&plan->target) && o->group->scope == SCOPE_TASK &&
        (rc == -EACCES || rc == -EPERM)) {
        notes_add(o->set->notes, "tasks that this user may not inspect are left out");
        return OPEN_SKIPPED;
    }
    if (o->set->enabled[member->series]) {
        notes_add(o->set->notes, "%s cannot be opened again on CPU %d: %s",
                  plan_series_of(plan, member)->name, o->site.cpu, strerror(-rc));
        return OPEN_SKIPPED;
    }
    /* A sum without one of its sites would be false. */
    fallback_refuse(plan, member, o->site, rc);
    return OPEN_SKIPPED;
}

/*
 * A running task can lose its leader before a sibling is all_open: it exits, or it starts a thread
 * and the kernel swaps their contexts. Opening a guard event detects the exit and prevents the
 * swap, as in open_guards(). Returns -ESRCH, OPEN_AGAIN, or 0 if the sibling itself was refused.
 */
static int check_task(const struct open_context *o, int leader_fd)
{
    const struct open_event *leader = vec_last(o->events);
    while (leader->fd != leader_fd)
        leader--;
    union perf_attr attr = leader->member->attr;
    attr.f.disabled = 1;
    int fd = error_keep_shortage(&o->set->shortage, perf_open(&attr, o->site, -1));
    if (fd >= 0 && *o->guard < 0) {
        *o->guard = fd;
        return OPEN_AGAIN;
    }
    int rc = fd == -ESRCH ? fd : 0;
    fd_close(&fd);
    return rc;
}

/* Returns 0 with *fd set, OPEN_SKIPPED, OPEN_AGAIN or an error. */
static int open_member(const struct open_context *o, struct member *member, int leader_fd, int *fd)
{
    struct plan *plan = o->set->plan;
    for (;;) {
        union perf_attr attr = complete_attr(o, member, leader_fd < 0);
        *fd = perf_open(&attr, o->site, leader_fd);
        if (*fd >= 0)
            break;
        int rc = *fd;
        if (rc == -ESRCH)
            return rc;
        if (error_is_shortage(-rc))
            return error_set(o->err, -rc, "cannot open an event: %s", strerror(-rc));
        if (rc == -ENODEV && o->site.cpu >= 0 && fallback_cpu_is_offline(o->set, o->site.cpu))
            return OPEN_SKIPPED;
        bool may_have_lost_leader = leader_fd >= 0 && (rc == -ENODEV || rc == -EINVAL) &&
                                    o->group->scope == SCOPE_TASK &&
                                    target_is_attached(&plan->target);
        int verdict = may_have_lost_leader ? check_task(o, leader_fd) : 0;
        if (verdict)
            return verdict;
        if (member->accepted)
            return refused_here(o, member, rc);
        if (fallback_bind(o->group, member, rc))
            return OPEN_AGAIN;
        if (!fallback_next(plan, member, o->site, rc))
            return give_up(o, member, leader_fd < 0, rc);
    }
    if (!member->accepted)
        fallback_accept(plan, member, o->site);
    int rc = set_filter(o, plan_series_of(plan, member)->event, *fd) ?: set_program(o, member, *fd);
    if (rc < 0)
        fd_close(fd);
    return rc;
}

/* Leaves out or splits off what exceeds the PMU's counters; false if nothing does. */
static bool cut_to_size(const struct open_context *o, size_t first)
{
    struct group *group = o->group;
    struct plan *plan = o->set->plan;
    bool at_exec = group->scope == SCOPE_TASK && plan->target.from_exec;
    /* Arm's core PMUs all have a `cpus` file. */
    if (group->sized || group->split || at_exec || o->events->len - first < 2 ||
        group->pmu->kind != PMU_CORE || !group->pmu->cpus)
        return false;
    const struct open_event *excess = fit_first_excess(o->set, o->events->items + first);
    group->sized = !excess;
    if (excess && group->weak)
        split(o);
    else if (excess)
        plan_series_of(plan, excess->member)->absent =
            diagnose_group_too_large(&plan->arena, group);
    return excess;
}

static bool must_split(const struct open_context *o, size_t first)
{
    struct group *group = o->group;
    size_t count = o->events->len - first;
    if (!group->weak || group->checked || group->split || !group->multiplexes || count < 2)
        return false;
    group->checked = true;
    /* A trial is slow under a hypervisor, and every PMU has room for tally's own pairs. */
    const struct resolved_event *event = plan_series_of(o->set->plan, group->members.items)->event;
    if (count == 2 && (event->optional || group->id == GROUP_SHARED_READ))
        return false;
    return !fit_gets_scheduled(o->set, o->events->items + first);
}

static int add_open_event(const struct open_context *o, const struct member *member, int fd,
                          size_t leader)
{
    struct open_event opened = {.member = member,
                                .group = o->group,
                                .fd = fd,
                                .cpu = o->site.cpu,
                                .grouped = reads_as_group(o->set->plan, o->group),
                                .time_rule = member->time_rule};
    if (opened.time_rule == TIME_SHARED && o->group->bound) {
        struct cpuset cpus;
        plan_group_cpus(o->set->plan, o->group, &cpus);
        if (opened.cpu != cpuset_next(&cpus, -1))
            opened.time_rule = TIME_NONE;
    }
    if (vec_push(o->events, opened) < 0) {
        close(fd);
        return error_oom(o->err);
    }
    o->events->items[leader].group_size++;
    return 0;
}

static int open_site(const struct open_context *o)
{
    size_t first = o->events->len;
    vec_each(member, &o->group->members) {
        if (!member_opens(o->set->plan, member))
            continue;
        size_t leader = o->group->split ? o->events->len : first;
        int fd = -1;
        int rc =
            open_member(o, member, leader < o->events->len ? o->events->items[leader].fd : -1, &fd);
        if (rc == OPEN_SKIPPED)
            continue;
        if (rc)
            return rc;
        TRY(add_open_event(o, member, fd, leader));
    }
    if (cut_to_size(o, first))
        return OPEN_AGAIN;
    if (must_split(o, first)) {
        split(o);
        return OPEN_AGAIN;
    }
    if (o->group->scope == SCOPE_TASK && target_is_attached(&o->set->plan->target))
        for (size_t i = first; i < o->events->len; i += o->events->items[i].group_size)
            open_event_switch(o->set, &o->events->items[i], true);
    return 0;
}

static int open_sites(struct open_context *o, const struct cpuset *only)
{
    o->site.cpu = -1;
    if (!plan_group_per_cpu(o->group))
        return open_site(o);
    struct cpuset cpus;
    TRY(plan_online(o->set->plan, o->err));
    plan_group_cpus(o->set->plan, o->group, &cpus);
    if (only)
        cpuset_intersect(&cpus, only);
    cpuset_each(cpu, &cpus) {
        o->site.cpu = cpu;
        int rc = open_site(o);
        if (rc)
            return rc;
    }
    return 0;
}

static int open_group(struct open_context *o, const struct cpuset *only)
{
    size_t first = o->events->len;
    int rc;
    while ((rc = open_sites(o, only)) == OPEN_AGAIN)
        open_events_close(o->events, first);
    return rc;
}

static int open_guard(struct counter_set *set, union perf_attr attr, struct perf_site site,
                      struct tally_error *err)
{
    attr.f.disabled = 1;
    int fd = perf_open(&attr, site, -1);
    if (fd < 0)
        return error_is_shortage(-fd)
                   ? error_set(err, -fd, "cannot open an event: %s", strerror(-fd))
                   : 0;
    if (vec_push(&set->anchors, fd) == 0)
        return 0;
    close(fd);
    return error_oom(err);
}

/* Sampling and tracker_prepare() replace the sample_type that keeps a uprobe exact; see probe.h. */
static int guard_probes(struct counter_set *set, const struct task *task, struct tally_error *err)
{
    const struct target *target = &set->plan->target;
    if (!set->probes.len || !target->inherit || !(target->sampled || target_logs_exits(target)))
        return 0;
    union perf_attr attr = perf_dummy();
    attr.f.inherit = 1;
    attr.f.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
    return open_guard(set, attr, (struct perf_site){.tid = task->id->tid, .cpu = -1}, err);
}

int open_task(struct counter_set *set, struct task *task, struct tally_error *err)
{
    vec_each(group, &set->plan->groups) {
        if (group->scope != SCOPE_TASK)
            continue;
        TRY(fallback_define_probes(set, group, err));
        if (group->members.items->series == set->plan->clock)
            coverage_widen_clock(set->plan);
        GUARD(fd_close) int guard = -1;
        struct open_context o = {set, group, {.tid = task->id->tid}, &task->events, err, &guard};
        int rc = open_group(&o, NULL);
        if (rc == -ESRCH) {
            open_events_close(&task->events, 0);
            return error_set(err, ESRCH, "task %d has ended", task->id->tid);
        }
        TRY(rc);
    }
    return guard_probes(set, task, err);
}

int open_cpus(struct counter_set *set, const struct cpuset *only, struct tally_error *err)
{
    vec_each(group, &set->plan->groups) {
        /* When a CPU leaves, a system PMU's driver moves its events to another. */
        if (group->scope == SCOPE_TASK || (only && group->pmu->kind == PMU_SYSTEM))
            continue;
        TRY(fallback_define_probes(set, group, err));
        struct open_context o = {set, group, {.tid = -1}, &set->cpu_events, err};
        GUARD(fd_close) int folder = -1;
        if (group->cgroup) {
            folder = open(group->cgroup->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
            if (folder < 0)
                return error_set(err, errno, "cannot open the cgroup %s: %s", group->cgroup->path,
                                 strerror(errno));
            o.site.cgroup_path = group->cgroup->path;
            o.site.cgroup_fd = folder;
        }
        TRY(open_group(&o, only));
    }
    return 0;
}

int open_guards(struct counter_set *set, const struct task *holder, struct tally_error *err)
{
    struct perf_site site = {.tid = holder->id->tid, .cpu = -1};
    if (holder->events.len)
        TRY(open_guard(set, perf_dummy(), site, err));
    /* Before Linux 6.2 a task has a second context, for its hardware events. */
    vec_each(opened, &holder->events) {
        if (opened->member->part && opened->member->part->pmu->kind == PMU_CORE) {
            site.cpu = opened->cpu;
            return open_guard(set, opened->member->attr, site, err);
        }
    }
    return 0;
}
