/*
 * Starting and stopping a counter set.
 *
 * A task that is forked during the ioctl can keep the old state, and pass it on. So an inherited
 * event is switched by readings wherever it can be: it is paused, and what it counts meanwhile is
 * subtracted. One that must also be disabled is safe only after counter_set_settle().
 */
#include <sys/ioctl.h>

#include "base/text.h"
#include "lib/counter/gauge.h"
#include "lib/counter/set.h"
#include "lib/counter/tracker.h"
#include "sys/clock.h"

enum {
    SETTLE_TRIES = 3,
    SETTLE_WAIT_NS = 10000000, /* for a clone() that is under way to get the CPU and finish */
};

static bool is_named(const struct series *series, const char *name)
{
    return !name || (!series->hidden &&
                     (text_same(series->name, name) || text_same(series->event->name, name)));
}

void open_event_switch(struct counter_set *set, const struct open_event *leader, bool on)
{
    if (ioctl(leader->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) < 0)
        set->switch_failure = errno;
}

/* Leaves out what the group counts while it is paused. False if it cannot be read. */
static bool pause_group(struct open_event *leader, bool paused)
{
    if (leader->paused == paused)
        return true;
    leader->paused = false;
    struct reading readings[LIMIT_GROUP_EVENTS + 1];
    if (!open_group_read(leader, readings))
        return false;
    for (size_t i = 0; i < leader->group_size; i++) {
        if (!paused)
            leader[i].base =
                reading_plus(leader[i].base, reading_minus(readings[i], leader[i].last));
        leader[i].last = readings[i];
    }
    leader->paused = paused;
    return true;
}

static bool is_inherited(const struct target *target, const struct group *group)
{
    return target->inherit && group->scope == SCOPE_TASK;
}

/* No reading can take back a sample, or the count in a task's exit record. */
static bool can_pause(const struct target *target, const struct group *group)
{
    return is_inherited(target, group) && !target->sampled && !target_logs_exits(target);
}

/* It takes no counter from another event, and is no breakpoint, which traps. */
static bool stays_enabled(const struct target *target, const struct group *group)
{
    vec_each(member, &group->members)
        if (member->attr.f.type == PERF_TYPE_BREAKPOINT)
            return false;
    return can_pause(target, group) && (!group->multiplexes || target->keeps_counters);
}

static void switch_group(struct counter_set *set, struct open_event *leader, bool on)
{
    const struct target *target = &set->plan->target;
    /* A pinned group that has lost its counters cannot be read, and its rows say so. */
    if (can_pause(target, leader->group) && !pause_group(leader, !on) &&
        !(leader->group->leader_flags & MOD_PINNED))
        set->switch_failure = EIO;
    if (stays_enabled(target, leader->group))
        return;
    open_event_switch(set, leader, on);
    /* A second call reaches nearly all the tasks that were forked during the first. */
    if (is_inherited(target, leader->group))
        open_event_switch(set, leader, on);
}

static bool is_switched(const struct plan *plan, const struct open_event *leader, const char *name,
                        bool on)
{
    /* Any enabled event needs the clock. The sideband stays on, since tasks fork in a pause too. */
    if (leader->fd < 0 || leader->member->series == plan->sideband)
        return false;
    if (leader->member->series == plan->clock)
        return on || !name;
    for (size_t i = 0; i < leader->group_size; i++)
        if (is_named(plan_series_of(plan, leader[i].member), name))
            return true;
    return false;
}

static void switch_open_events(struct counter_set *set, const open_event_vec *events,
                               const char *name, bool on)
{
    vec_each(leader, events) {
        if (!is_switched(set->plan, leader, name, on))
            continue;
        switch_group(set, leader, on);
        for (size_t i = 0; i < leader->group_size; i++)
            set->enabled[leader[i].member->series] = on;
    }
}

bool counter_set_switch(struct counter_set *set, const char *name, bool on)
{
    bool found = !name;
    vec_each(series, &set->plan->series)
        found |= is_named(series, name);
    if (!found)
        return false;
    vec_each(gauge, &set->gauges) {
        if (is_named(&set->plan->series.items[gauge->series], name)) {
            gauge_switch(set, gauge, on);
            set->enabled[gauge->series] = on;
        }
    }
    switch_open_events(set, &set->cpu_events, name, on);
    vec_each(task, &set->tasks)
        switch_open_events(set, &task->events, name, on);
    return true;
}

/* Whether switching it needs an ioctl whose race with a fork would change a count. */
static bool is_at_risk(const struct counter_set *set, const struct open_event *leader,
                       const char *name, bool on)
{
    const struct target *target = &set->plan->target;
    if (!is_switched(set->plan, leader, name, on) || !is_inherited(target, leader->group))
        return false;
    return !can_pause(target, leader->group) ||
           (on && !set->enabled[leader->member->series] && !stays_enabled(target, leader->group));
}

/* Returns whether there is any such group. */
static bool switch_groups_at_risk(struct counter_set *set, const char *name, bool on)
{
    bool any = false;
    vec_each(task, &set->tasks) {
        vec_each(leader, &task->events) {
            if (is_at_risk(set, leader, name, on)) {
                open_event_switch(set, leader, on);
                any = true;
            }
        }
    }
    return any;
}

/*
 * Whether a task may have been forked since the last call. Without records of forks, the ids of
 * events tell: each new one on the machine takes the next, and so does each inherited copy.
 */
static bool may_have_forked(struct counter_set *set)
{
    uint64_t before = set->fork_mark;
    if (target_logs_exits(&set->plan->target)) {
        tracker_drain(set->tracker);
        struct task_counts tasks = tracker_task_counts(set->tracker);
        set->fork_mark = (uint64_t)tasks.threads + tasks.other_threads + tasks.processes;
        return set->fork_mark != before;
    }
    union perf_attr attr = perf_dummy();
    GUARD(fd_close) int fd = perf_open(&attr, (struct perf_site){.cpu = -1}, -1);
    return error_keep_shortage(&set->shortage, fd) < 0 ||
           ioctl(fd, PERF_EVENT_IOC_ID, &set->fork_mark) < 0 || set->fork_mark != before + 1;
}

static void label_groups_at_risk(struct counter_set *set, const char *name, bool on)
{
    vec_each(task, &set->tasks)
        vec_each(leader, &task->events)
            for (size_t i = 0; i < leader->group_size && is_at_risk(set, leader, name, on); i++)
                plan_series_of(set->plan, leader[i].member)->misses_tasks = true;
    notes_add(set->notes, "tasks kept starting while counting was switched on or off, and some "
                          "may have kept the old state, so the counts are estimates; switch it "
                          "while none starts, or count the whole run");
}

void counter_set_settle(struct counter_set *set, const char *name, bool on)
{
    for (int tries = 0; switch_groups_at_risk(set, name, on) && may_have_forked(set); tries++) {
        if (tries == SETTLE_TRIES) {
            label_groups_at_risk(set, name, on);
            return;
        }
        nanosleep(&(struct timespec){0, SETTLE_WAIT_NS}, NULL);
    }
}

static void rebase(const struct plan *plan, open_event_vec *events)
{
    vec_each(leader, events) {
        struct reading readings[LIMIT_GROUP_EVENTS + 1];
        if (!leader->group_size || !open_group_read(leader, readings))
            continue;
        for (size_t i = 0; i < leader->group_size; i++) {
            const struct event_part *part = plan_series_of(plan, leader[i].member)->part;
            leader[i].base = readings[i];
            if (part && part->snapshot)
                leader[i].base.raw = 0;
        }
    }
}

void counter_set_reset(struct counter_set *set)
{
    vec_each(gauge, &set->gauges)
        gauge_reset(set, gauge);
    rebase(set->plan, &set->cpu_events);
    vec_each(task, &set->tasks)
        rebase(set->plan, &task->events);
}

/* The task is the caller or a command that is still held, so no fork can race with this. */
static void start_new_task(struct counter_set *set, struct task *task, bool enabled)
{
    const struct target *target = &set->plan->target;
    vec_each(opened, &task->events)
        if (opened->member->series == set->plan->sideband ||
            (opened->group_size && stays_enabled(target, opened->group)))
            open_event_switch(set, opened, true);
    bool starts_paused = !enabled && target->inherit && !target->sampled;
    if (enabled || starts_paused)
        switch_open_events(set, &task->events, NULL, enabled);
    if (starts_paused)
        rebase(set->plan, &task->events);
}

void counter_set_start(struct counter_set *set, bool enabled)
{
    const struct target *target = &set->plan->target;
    for (size_t i = 0; i < set->plan->series.len; i++)
        set->enabled[i] = enabled;
    vec_each(gauge, &set->gauges)
        gauge_switch(set, gauge, enabled);
    if (enabled)
        switch_open_events(set, &set->cpu_events, NULL, true);
    vec_each(task, &set->tasks) {
        if (target_is_attached(target)) {
            /* Its events have run since they were opened; attach_rounds.c says why. */
            if (!enabled)
                switch_open_events(set, &task->events, NULL, false);
            rebase(set->plan, &task->events);
        } else if (!target->from_exec) {
            start_new_task(set, task, enabled);
        }
    }
}
