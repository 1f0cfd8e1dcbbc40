#include "cmd/stat/request.h"

#include "symbols/image/elf_symbol.h"

void request_init(struct request *request)
{
    *request = (struct request){.repeat = 1, .log_fd = STDERR_FILENO};
    event_list_init(&request->events);
    request->events.find_symbol = elf_symbol_offset;
}

void request_fini(struct request *request)
{
    plan_fini(&request->plan);
    metrics_fini(&request->metrics);
    event_list_fini(&request->events);
    tables_fini(&request->tables);
    metric_options_fini(&request->metric_options);
    vec_fini(&request->event_options);
    vec_fini(&request->pids);
    vec_fini(&request->tids);
    vec_fini(&request->remarks);
}

static int conflict(struct tally_error *err, const char *message, const char *hint)
{
    return error_set_hint(err, EINVAL, hint, "%s", message);
}

static bool names_cgroups(const struct request *r)
{
    return r->has_cgroups || r->each_cgroup;
}

static int check_options(const struct request *r, struct tally_error *err)
{
    bool attached = r->pids.len || r->tids.len;
    if (r->pids.len && r->tids.len)
        return conflict(err, "-p and -t cannot be combined", "");
    if (r->has_cgroups && r->each_cgroup)
        return conflict(err, "-G and --for-each-cgroup cannot be combined", "");
    if (names_cgroups(r) && attached)
        return conflict(err, "a cgroup and -p or -t are two targets", "give one of them");
    if (r->task_level && !attached && (names_cgroups(r) || r->cpu_list))
        return conflict(err, "the counts of a cgroup or of chosen CPUs cannot be split by task",
                        "use --per-thread -A with -a, -p or a command");
    if (r->task_level && r->cpu_level > BY_CPU)
        return conflict(err, "--per-thread and --per-process combine only with -A", "");
    if (!r->interval_ns && (r->interval_count || r->clear))
        return conflict(err, "--interval-count and --interval-clear need -I", "as in -I 1000");
    if (r->output && r->log_fd != STDERR_FILENO)
        return conflict(err, "-o and --log-fd cannot be combined", "");
    if (r->delay_ms == DELAY_UNTIL_ENABLED && !r->control)
        return conflict(err, "with -D -1 and no --control, counting would never start",
                        "add --control fifo:PATH");
    if (request_repeats(r) && !r->argv && !r->timeout_ns)
        return conflict(err, "-r needs a command or a --timeout to repeat", "");
    if (r->no_events && (r->metric_only || metric_options_any(&r->metric_options)))
        return conflict(err, "-n counts nothing, so it gives no metrics", "");
    if (r->each_run && !request_repeats(r))
        return conflict(err, "--table lists the runs of -r", "as in -r 5 --table");
    if (r->regions && (!r->argv || request_repeats(r)))
        return conflict(err, "--regions needs a command that is run once", "");
    return 0;
}

static int choose_target(struct request *r, struct target *target, struct tally_error *err)
{
    *target = (struct target){.inherit = !r->no_inherit,
                              .by_pmu = r->no_merge,
                              .switchable = r->control || r->sampled,
                              .sampled = r->sampled};
    bool system_wide = r->all_cpus || r->cpu_list || names_cgroups(r) || !r->argv;
    if (r->pids.len || r->tids.len) {
        const pid_vec *ids = r->pids.len ? &r->pids : &r->tids;
        target->kind = r->pids.len ? TARGET_PROCESSES : TARGET_THREADS;
        target->ids = ids->items;
        target->id_count = ids->len;
        if ((r->all_cpus || r->cpu_list) &&
            vec_push(&r->remarks,
                     "-p and -t override -a and -C; -A shows a task's share of each CPU") < 0)
            return error_oom(err);
    } else if (system_wide) {
        target->kind = r->task_level ? TARGET_PROCESSES : TARGET_CPUS;
    } else {
        target->kind = TARGET_COMMAND;
    }

    if (target->kind == TARGET_CPUS) {
        if (r->cpu_list)
            TRY(cpuset_choose(&r->cpus, r->cpu_list, err));
        target->cpus = r->cpu_list ? &r->cpus : NULL;
        return 0;
    }
    target->by_cpu = r->cpu_level != BY_NO_CPU || r->sampled; /* a ring is one CPU's */
    target->by_task = r->task_level != BY_NO_TASK;
    if (target->kind != TARGET_COMMAND)
        return 0;
    if (target->by_task && request_repeats(r))
        return conflict(err, "each run of a command has other tasks, so -r cannot average them",
                        "drop -r, or the breakdown by task");
    target->from_exec = !r->delay_ms && !r->control;
    bool whole = target->from_exec && target->inherit;
    target->whole_run = whole && !r->interval_ns && !r->timeout_ns;
    target->has_rusage = whole && !r->interval_ns && !target->by_cpu && !target->by_task;
    target->census = whole && r->format == FORMAT_TEXT && !r->sampled && !r->quiet && !r->no_events;
    return 0;
}

static int add_events(struct request *r, const char *text, struct tally_error *err)
{
    r->failed_text = text;
    return event_list_add(&r->events, text, err);
}

/* Each ratio's two events are a weak group, so that they are counted over the same time. */
static int add_optional(struct request *r, const char *text, struct tally_error *err)
{
    size_t first = r->events.events.len;
    TRY(add_events(r, text, err));
    for (size_t i = first; i < r->events.events.len; i++)
        r->events.events.items[i].optional = true;
    return 0;
}

static int choose_events(struct request *r, const struct target *target, struct tally_error *err)
{
    static const char details[][112] = {
        "{L1-dcache-loads,L1-dcache-load-misses}:W,{LLC-loads,LLC-load-misses}:W",
        ("{L1-icache-loads,L1-icache-load-misses}:W,{dTLB-loads,dTLB-load-misses}:W,"
         "{iTLB-loads,iTLB-load-misses}:W"),
        "{L1-dcache-prefetches,L1-dcache-prefetch-misses}:W",
    };
    r->events.default_levels = r->levels;
    TRY(tables_attach(&r->tables, &r->events.pmus, err));
    vec_each(option, &r->event_options) {
        option->events_before = r->events.events.len;
        if (option->kind == EVENT_FILTER)
            TRY(event_list_filter(&r->events, option->text, err));
        else if (option->kind == EVENT_LIST)
            TRY(add_events(r, option->text, err));
    }
    if (r->no_events) {
        r->events.events.len = 0;
        return 0;
    }
    if (!r->events.events.len && !metric_options_any(&r->metric_options)) {
        TRY(add_optional(r, target->kind == TARGET_CPUS ? "cpu-clock" : "task-clock", err));
        TRY(add_optional(r,
                         "context-switches,cpu-migrations,page-faults,"
                         "{cycles,instructions}:W,{branches,branch-misses}:W",
                         err));
    }
    for (size_t i = 0; i < r->detail && i < ARRAY_LEN(details); i++)
        TRY(add_optional(r, details[i], err));
    r->metric_options.core_wide =
        target->kind == TARGET_CPUS && !target->cpus && !names_cgroups(r) && r->cpu_level != BY_CPU;
    r->failed_text = NULL;
    TRY(metrics_choose(&r->metrics, &r->metric_options, &r->tables, &r->events, err));
    if (r->tables.remark && vec_push(&r->remarks, r->tables.remark) < 0)
        return error_oom(err);
    vec_each(event, &r->events.events)
        if (r->one_group)
            event->group = 0;
    return 0;
}

/* Appends an entry for each name in the list; an empty name gives NULL unless it is a pattern. */
static int find_cgroups(struct request *r, const char *list, bool patterns, cgroup_vec *found,
                        struct tally_error *err)
{
    struct arena *arena = &r->events.arena;
    for (const char *at = list;; at++) {
        size_t len = strcspn(at, ",");
        const char *name = arena_strndup(arena, at, len);
        const struct cgroup *cgroup = NULL;
        if (len)
            TRY(patterns ? cgroup_match(name, arena, found, err)
                         : cgroup_find(name, arena, &cgroup, err));
        if (!patterns && vec_push(found, cgroup) < 0)
            return error_oom(err);
        at += len;
        if (!*at)
            return 0;
    }
}

/* As in perf: one cgroup serves all the events, and several go to them in order. */
static int pair_cgroups(struct request *r, const cgroup_vec *found, size_t first, size_t end,
                        struct tally_error *err)
{
    struct resolved_event *events = r->events.events.items;
    size_t count = end - first;
    if (!r->no_events && ((found->len > count && found->items[count]) ||
                          (count && found->len > 1 && events[first].optional)))
        return conflict(
            err, "-G pairs its cgroups with the events of -e in order, and there are too few",
            "to count every event in every cgroup, use --for-each-cgroup");
    for (size_t i = 0; i < count && (found->len == 1 || i < found->len); i++)
        events[first + i].cgroup = found->items[found->len == 1 ? 0 : i];
    return 0;
}

static int assign_cgroups(struct request *r, cgroup_vec *found, struct tally_error *err)
{
    if (r->each_cgroup) {
        TRY(find_cgroups(r, r->each_cgroup, true, found, err));
        if (!found->len)
            return conflict(err, "--for-each-cgroup names no cgroup", "");
        return event_list_for_each_cgroup(&r->events, found, err);
    }
    /* Each -G takes the events since the one before; if there are none, all that are left. */
    size_t first = 0;
    vec_each(option, &r->event_options) {
        if (option->kind != EVENT_CGROUPS)
            continue;
        size_t count = r->events.events.len;
        size_t end = option->events_before > first ? min_u64(option->events_before, count) : count;
        found->len = 0;
        TRY(find_cgroups(r, option->text, false, found, err));
        if (r->metrics.chosen.len && (found->len > 1 || first))
            return conflict(err, "with metrics, -G takes one cgroup",
                            "for several, use --for-each-cgroup");
        end = r->metrics.chosen.len ? count : end;
        TRY(pair_cgroups(r, found, first, end, err));
        first = end;
    }
    return 0;
}

int request_prepare(struct request *r, struct tally_error *err)
{
    TRY(check_options(r, err));
    struct target target;
    TRY(choose_target(r, &target, err));
    TRY(choose_events(r, &target, err));
    cgroup_vec found = {0};
    int rc = assign_cgroups(r, &found, err);
    vec_fini(&found);
    TRY(rc);
    if (r->sampled)
        TRY(event_list_add(&r->events, "dummy/name=sideband/u", err));
    return plan_build(&r->plan, &r->events, &target, err);
}
