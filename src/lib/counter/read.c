/* Reading a counter set's events. */
#include <sched.h>

#include "lib/counter/gauge.h"
#include "lib/counter/set.h"

static ssize_t read_group(int fd, struct group_reading *group)
{
    /* ECHILD means that a child has inherited or dropped only part of the group so far. */
    for (int tries = 0; tries < 10000; tries++) {
        ssize_t got = read(fd, group, sizeof *group);
        if (got >= 0 || errno != ECHILD)
            return got;
        sched_yield();
    }
    return -1;
}

static bool read_one(const struct open_event *opened, struct reading *reading)
{
    if (opened->fd < 0) {
        *reading = opened->last;
        return true;
    }
    if (!opened->grouped) {
        struct sampled_reading whole = {0};
        bool ok = read(opened->fd, &whole, sizeof whole) >= (ssize_t)sizeof whole.reading;
        *reading = whole.reading;
        return ok;
    }
    struct group_reading group;
    if (read_group(opened->fd, &group) <= 0)
        return false;
    *reading = (struct reading){group.raw[0], group.enabled, group.running};
    return true;
}

bool open_group_read(const struct open_event *leader, struct reading *readings)
{
    if (leader->paused) {
        for (size_t i = 0; i < leader->group_size; i++)
            readings[i] = leader[i].last;
        return true;
    }
    if (leader->grouped && leader->fd >= 0) {
        struct group_reading group;
        if (read_group(leader->fd, &group) <= 0)
            return false;
        for (size_t i = 0; i < group.count && i < leader->group_size; i++)
            readings[i] = (struct reading){group.raw[i], group.enabled, group.running};
        /* Otherwise the kernel has taken the group apart, as it does when a CPU goes offline. */
        if (group.count == leader->group_size)
            return true;
    }
    for (size_t i = 0; i < leader->group_size; i++)
        if (!read_one(&leader[i], &readings[i]))
            return false;
    return true;
}

void open_event_emit(const struct plan *plan, const struct open_event *opened, struct count count,
                     count_visitor *visit, void *context)
{
    count.cpu = opened->cpu;
    if (opened->member->series == plan->clock) {
        count.reading = (struct reading){.enabled = count.reading.running};
        for (count.series = 0; count.series < plan->series.len; count.series++) {
            const struct series *series = &plan->series.items[count.series];
            if (series->clock_cpus && cpuset_has(series->clock_cpus, opened->cpu) &&
                series_opens(series) && !series->hidden)
                visit(context, &count);
        }
        return;
    }
    count.series = opened->member->series;
    const struct series *series = &plan->series.items[count.series];
    if (opened->time_rule == TIME_RUNNING)
        count.reading.enabled = count.reading.running;
    else if (opened->time_rule == TIME_NONE)
        count.reading.enabled = 0;
    if (series_opens(series) && !series->hidden)
        visit(context, &count);
}

static void visit_open_events(const struct plan *plan, const open_event_vec *events,
                              const struct task_id *task, count_visitor *visit, void *context)
{
    vec_each(leader, events) {
        if (!leader->group_size || leader->member->series == plan->sideband)
            continue;
        struct reading readings[leader->group_size];
        bool ok = open_group_read(leader, readings);
        for (size_t i = 0; i < leader->group_size; i++) {
            struct count count = {.task = task, .failed = !ok};
            if (ok)
                count.reading = reading_minus(readings[i], leader[i].base);
            open_event_emit(plan, &leader[i], count, visit, context);
        }
    }
}

void counter_set_visit(const struct counter_set *set, count_visitor *visit, void *context)
{
    const struct target *target = &set->plan->target;
    /* A command's events add up all its tasks, unless they are not inherited. */
    bool named = target->kind != TARGET_COMMAND || !target->inherit;
    vec_each(task, &set->tasks)
        visit_open_events(set->plan, &task->events, named ? task->id : NULL, visit, context);
    vec_each(gauge, &set->gauges) {
        struct count count = gauge_count(set, gauge);
        visit(context, &count);
    }
    visit_open_events(set->plan, &set->cpu_events, NULL, visit, context);
}
