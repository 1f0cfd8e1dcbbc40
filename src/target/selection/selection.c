#include "target/selection/selection.h"

#include "symbols/image/elf_symbol.h"
#include "symbols/image/usdt.h"
#include "sys/descendants.h"
#include "target/selection/user.h"

void selection_init(struct selection *selection)
{
    *selection = (struct selection){0};
    event_list_init(&selection->events);
    selection->events.find_symbol = elf_symbol_offset;
    selection->events.find_usdt = usdt_find;
}

void selection_fini(struct selection *selection)
{
    plan_fini(&selection->plan);
    metrics_fini(&selection->metrics);
    event_list_fini(&selection->events);
    tables_fini(&selection->tables);
    metric_options_fini(&selection->metric_options);
    vec_fini(&selection->event_options);
    vec_fini(&selection->extra_events);
    vec_fini(&selection->pids);
    vec_fini(&selection->tids);
    vec_fini(&selection->family);
    vec_fini(&selection->remarks);
}

static int conflict(struct tally_error *err, const char *message, const char *hint)
{
    return error_set_hint(err, EINVAL, hint, "%s", message);
}

static bool names_cgroups(const struct selection *s)
{
    return s->has_cgroups || s->each_cgroup;
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

static void drop_repeats(pid_vec *ids)
{
    vec_sort(ids, compare_ids);
    size_t kept = 0;
    vec_each(id, ids)
        if (!kept || *id != ids->items[kept - 1])
            ids->items[kept++] = *id;
    ids->len = kept;
}

static int check_options(const struct selection *s, struct tally_error *err)
{
    bool attached = s->pids.len || s->tids.len;
    if (s->pids.len && s->tids.len)
        return conflict(err, "-p and -t cannot be combined", "");
    if (s->user && (attached || names_cgroups(s) || s->all_cpus || s->cpu_list))
        return conflict(err, "--uid and -p, -t, -a, -C or -G are two targets", "give one of them");
    if (s->tree && !s->pids.len)
        return conflict(err, "--tree needs -p",
                        s->argv && !attached ? "a command's descendants are included without it"
                                             : "as in -p PID --tree");
    if (s->has_cgroups && s->each_cgroup)
        return conflict(err, "-G and --for-each-cgroup cannot be combined", "");
    if (names_cgroups(s) && attached)
        return conflict(err, "a cgroup and -p or -t are two targets", "give one of them");
    if (s->breakdown.task && !attached && (names_cgroups(s) || s->cpu_list))
        return conflict(err, "the counts of a cgroup or of chosen CPUs cannot be split by task",
                        "use --per-thread -A with -a, -p or a command");
    if (s->breakdown.task && s->breakdown.cpu > BY_CPU)
        return conflict(err, "--per-thread and --per-process combine only with -A", "");
    return 0;
}

/* With --tree, adds the descendants to the target. Without it, remarks on them. */
static int find_descendants(struct selection *s, struct target *target, struct tally_error *err)
{
    vec_each(pid, &s->pids)
        if (vec_push(&s->family, *pid) < 0)
            return error_oom(err);
    TRY(error_if_shortage(err, descendants_add(&s->family)));
    size_t count = s->family.len - s->pids.len;
    if (s->tree) {
        target->tree = true;
        target->named_ids = s->pids.len;
        target->ids = s->family.items;
        target->id_count = s->family.len;
    }
    if (s->tree || !count)
        return 0;
    struct arena *arena = &s->events.arena;
    const char *remark =
        arena_printf(arena, "%s %zu running descendant%s, which %s left out; --tree adds %s",
                     s->pids.len > 1 ? "the processes have"
                                     : arena_printf(arena, "process %d has", *s->pids.items),
                     count, plural(count), count == 1 ? "is" : "are", count == 1 ? "it" : "them");
    return arena->failed || vec_push(&s->remarks, remark) < 0 ? error_oom(err) : 0;
}

static int choose_target(struct selection *s, struct run_mode mode, struct target *target,
                         struct tally_error *err)
{
    *target = (struct target){.inherit = !s->no_inherit,
                              .by_pmu = s->no_merge,
                              .switchable = mode.controlled || mode.sampled,
                              .keeps_counters = mode.delayed && !mode.controlled,
                              .sampled = mode.sampled};
    bool system_wide = s->all_cpus || s->cpu_list || names_cgroups(s) || !s->argv;
    if (s->pids.len || s->tids.len) {
        const pid_vec *ids = s->pids.len ? &s->pids : &s->tids;
        target->kind = s->pids.len ? TARGET_PROCESSES : TARGET_THREADS;
        target->ids = ids->items;
        target->id_count = ids->len;
        if (s->pids.len)
            TRY(find_descendants(s, target, err));
        if ((s->all_cpus || s->cpu_list) &&
            vec_push(&s->remarks,
                     "-p and -t override -a and -C; -A shows a task's share of each CPU") < 0)
            return error_oom(err);
    } else if (s->user) {
        TRY(user_processes(s->user, &s->family, err));
        target->kind = TARGET_PROCESSES;
        target->listed = true;
        target->ids = s->family.items;
        target->id_count = s->family.len;
    } else if (system_wide) {
        target->kind = s->breakdown.task ? TARGET_PROCESSES : TARGET_CPUS;
    } else {
        target->kind = TARGET_COMMAND;
    }

    if (target->kind == TARGET_CPUS) {
        if (s->cpu_list)
            TRY(cpuset_choose(&s->cpus, s->cpu_list, err));
        target->cpus = s->cpu_list ? &s->cpus : NULL;
        return 0;
    }
    target->by_cpu = s->breakdown.cpu != BY_NO_CPU || mode.sampled; /* a ring is one CPU's */
    target->by_task = s->breakdown.task != BY_NO_TASK;
    if (target->kind != TARGET_COMMAND)
        return 0;
    target->from_exec = !mode.delayed && !mode.controlled;
    bool whole = target->from_exec && target->inherit;
    target->whole_run = whole && !mode.intervals && !mode.time_limited;
    target->has_rusage = whole && !mode.intervals && !target->by_cpu && !target->by_task;
    target->task_counts = whole && mode.task_counts && !s->no_events;
    return 0;
}

static int add_events(struct selection *s, const char *text, struct tally_error *err)
{
    s->failed_text = text;
    return event_list_add(&s->events, text, err);
}

/* Each ratio's two events are a weak group, so that they are counted over the same time. */
static int add_optional(struct selection *s, const char *text, struct tally_error *err)
{
    size_t first = s->events.events.len;
    TRY(add_events(s, text, err));
    for (size_t i = first; i < s->events.events.len; i++)
        s->events.events.items[i].optional = true;
    return 0;
}

/* Those that follow the clock. */
static int add_default_events(struct selection *s, struct tally_error *err)
{
    static const char *const stalls[] = {"stalled-cycles-frontend", "stalled-cycles-backend"};
    TRY(add_optional(s, "context-switches,cpu-migrations,page-faults,{cycles,instructions}:W",
                     err));
    array_each(stall, stalls)
        if (s->stall_events && pmu_find_event(&s->events.pmus, "cpu", *stall))
            TRY(add_optional(s, *stall, err));
    return add_optional(s, "{branches,branch-misses}:W", err);
}

/* An event that several kinds of core would count keeps only the chosen one, and is named for it.
 */
static int narrow_to_cpu_type(struct selection *s, struct tally_error *err)
{
    if (!s->cpu_type)
        return 0;
    const pmu_vec *cores;
    TRY(pmu_cores(&s->events.pmus, &cores, err));
    const struct pmu *chosen = NULL;
    vec_each(core, cores) {
        const char *kind = after_prefix((*core)->name, "cpu_") ?: (*core)->name;
        if (!(*core)->absent && (streq((*core)->name, s->cpu_type) || streq(kind, s->cpu_type)))
            chosen = *core;
    }
    if (!chosen)
        return error_set_hint(err, EINVAL, "'tally list pmu' shows the PMUs",
                              "--cputype: this machine has no kind of core named '%.100s'",
                              s->cpu_type);
    if (cores->len > 1 && metric_options_any(&s->metric_options))
        return conflict(err, "--cputype cannot be combined with metrics",
                        "a hybrid CPU's metrics have a row for each kind of core");
    vec_each(event, &s->events.events) {
        for (size_t i = 0; event->part_count > 1 && i < event->part_count; i++) {
            if (event->parts[i].pmu != chosen)
                continue;
            event->name = event_name(event, chosen->name, event->typed, &s->events.arena);
            event->stem = arena_printf(&s->events.arena, "%s/%s/", chosen->name, event->term);
            event->parts += i;
            event->part_count = 1;
        }
    }
    return s->events.arena.failed ? error_oom(err) : 0;
}

static int choose_events(struct selection *s, const struct target *target, struct tally_error *err)
{
    static const char *const details[] = {
        "{L1-dcache-loads,L1-dcache-load-misses}:W,{LLC-loads,LLC-load-misses}:W",
        ("{L1-icache-loads,L1-icache-load-misses}:W,{dTLB-loads,dTLB-load-misses}:W,"
         "{iTLB-loads,iTLB-load-misses}:W"),
        "{L1-dcache-prefetches,L1-dcache-prefetch-misses}:W",
    };
    s->events.default_levels = s->levels;
    TRY(tables_attach(&s->tables, &s->events.pmus, err));
    vec_each(option, &s->event_options) {
        option->events_before = s->events.events.len;
        if (option->kind == EVENT_FILTER)
            TRY(event_list_filter(&s->events, option->text, err));
        else if (option->kind == EVENT_LIST)
            TRY(add_events(s, option->text, err));
    }
    if (s->no_events) {
        s->events.events.len = 0;
        return 0;
    }
    if (!s->events.events.len && !metric_options_any(&s->metric_options)) {
        TRY(add_optional(s, target->kind == TARGET_CPUS ? "cpu-clock" : "task-clock", err));
        TRY(add_default_events(s, err));
    }
    for (size_t i = 0; i < s->detail && i < ARRAY_LEN(details); i++)
        TRY(add_optional(s, details[i], err));
    TRY(narrow_to_cpu_type(s, err));
    s->metric_options.core_wide = target->kind == TARGET_CPUS && !target->cpus &&
                                  !names_cgroups(s) && s->breakdown.cpu != BY_CPU;
    s->failed_text = NULL;
    TRY(metrics_choose(&s->metrics, &s->metric_options, &s->tables, &s->events, err));
    if (s->tables.remark && vec_push(&s->remarks, s->tables.remark) < 0)
        return error_oom(err);
    vec_each(event, &s->events.events)
        if (s->one_group)
            event->group = 0;
    return 0;
}

static bool is_cycles(const struct resolved_event *event)
{
    return event->source == SOURCE_PERF && event->part_count &&
           event->parts->attr.f.type == PERF_TYPE_HARDWARE &&
           (uint32_t)event->parts->attr.f.config == PERF_COUNT_HW_CPU_CYCLES;
}

/* The clock keeps the event's terms, group and modifiers, except for its precision. */
static int replace_cycles(struct selection *s, struct tally_error *err)
{
    struct arena *arena = &s->events.arena;
    for (size_t i = 0; i < s->events.events.len; i++) {
        if (!is_cycles(&s->events.events.items[i]))
            continue;
        struct resolved_event clock;
        TRY(event_list_look_up(&s->events, "cpu-clock", LOOKUP_OWN_NAMES, &clock, err));
        struct resolved_event *event = &s->events.events.items[i];
        event->modifiers = (struct modifiers){event->modifiers.flags & ~MOD_MOST_PRECISE};
        struct event_part part = *clock.parts;
        modifiers_apply(event->modifiers, &part.attr);
        event->parts = arena_copy(arena, &part, sizeof part);
        event->part_count = 1;
        event->level = clock.level;
        event->stem = event->term = clock.stem;
        event->typed = (struct modifiers){event->typed.flags & ~MOD_MOST_PRECISE};
        if (!event->renamed)
            event->name = event_name(&clock, NULL, event->typed, arena);
        s->replaced_cycles = true;
    }
    return arena->failed ? error_oom(err) : 0;
}

/*
 * Appends the cgroups that the list names. An empty name appends NULL, unless the names are
 * patterns.
 */
static int find_cgroups(struct selection *s, const char *list, bool patterns, cgroup_vec *found,
                        struct tally_error *err)
{
    struct arena *arena = &s->events.arena;
    for (const char *at = list;; at++) {
        size_t len = strcspn(at, ",");
        const char *name = arena_strndup(arena, at, len);
        if (arena->failed)
            return error_oom(err);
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

/*
 * As in perf, a single cgroup applies to all the events, and several are paired with them in order.
 */
static int pair_cgroups(struct selection *s, const cgroup_vec *found, size_t first, size_t end,
                        struct tally_error *err)
{
    struct resolved_event *events = s->events.events.items;
    size_t count = end - first;
    if (!s->no_events && ((found->len > count && found->items[count]) ||
                          (count && found->len > 1 && events[first].optional)))
        return conflict(
            err, "-G pairs its cgroups with the events of -e in order, and there are too few",
            "to count every event in every cgroup, use --for-each-cgroup");
    for (size_t i = 0; i < count && (found->len == 1 || i < found->len); i++)
        events[first + i].cgroup = found->items[found->len == 1 ? 0 : i];
    return 0;
}

static int assign_cgroups(struct selection *s, cgroup_vec *found, struct tally_error *err)
{
    if (s->each_cgroup) {
        TRY(find_cgroups(s, s->each_cgroup, true, found, err));
        if (!found->len)
            return conflict(err, "--for-each-cgroup names no cgroup", "");
        return event_list_for_each_cgroup(&s->events, found, err);
    }
    /*
     * Each -G applies to the events since the previous -G or, if there are none, to all that
     * remain.
     */
    size_t first = 0;
    vec_each(option, &s->event_options) {
        if (option->kind != EVENT_CGROUPS)
            continue;
        size_t count = s->events.events.len;
        size_t end = option->events_before > first ? min_u64(option->events_before, count) : count;
        found->len = 0;
        TRY(find_cgroups(s, option->text, false, found, err));
        if (s->metrics.chosen.len && (found->len > 1 || first))
            return conflict(err, "with metrics, -G takes one cgroup",
                            "for several, use --for-each-cgroup");
        end = s->metrics.chosen.len ? count : end;
        TRY(pair_cgroups(s, found, first, end, err));
        first = end;
    }
    return 0;
}

int selection_add_extra(struct selection *s, struct extra_event *extra, struct tally_error *err)
{
    return vec_push(&s->extra_events, extra) < 0 ? error_oom(err) : 0;
}

static int resolve_extra_events(struct selection *s, struct tally_error *err)
{
    vec_each(extra, &s->extra_events) {
        (*extra)->index = s->events.events.len;
        TRY(event_list_add(&s->events, (*extra)->text, err));
        const struct resolved_event *added = vec_last(&s->events.events);
        if ((*extra)->probe && added->part_count) /* the list owns the part */
            ((struct event_part *)added->parts)->probe = (*extra)->probe;
    }
    /* The events stay where they are only once the list is complete. */
    vec_each(extra, &s->extra_events)
        (*extra)->event = &s->events.events.items[(*extra)->index];
    return 0;
}

int selection_prepare(struct selection *s, struct run_mode mode, struct tally_error *err)
{
    drop_repeats(&s->pids);
    drop_repeats(&s->tids);
    TRY(check_options(s, err));
    struct target target;
    TRY(choose_target(s, mode, &target, err));
    s->events.takes_stack_terms = mode.sampled;
    TRY(choose_events(s, &target, err));
    TRY(mode.lacks_cycles ? replace_cycles(s, err) : 0);
    cgroup_vec found = {0};
    int rc = assign_cgroups(s, &found, err);
    vec_fini(&found);
    TRY(rc);
    TRY(resolve_extra_events(s, err));
    return plan_build(&s->plan, &s->events, &target, err);
}
