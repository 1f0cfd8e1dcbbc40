#include "target/selection/describe.h"

#include "lib/counter/attach.h"

enum {
    NAMES_SHOWN = 4
};

const char *describe_command(const struct selection *selection)
{
    return basename(selection->argv[0]);
}

void describe_title(const struct selection *selection, struct buf *out)
{
    const struct target *target = &selection->plan.target;
    if (target->id_count) {
        buf_printf(out, "%s id '", target->kind == TARGET_THREADS ? "thread" : "process");
        for (size_t i = 0; i < attach_named_ids(target); i++)
            buf_printf(out, "%s%d", i ? "," : "", target->ids[i]);
    } else if (target->kind == TARGET_COMMAND) {
        for (char *const *word = selection->argv; *word; word++)
            buf_printf(out, "%s%s", word == selection->argv ? "'" : " ", *word);
    } else if (target->cpus) {
        buf_puts(out, "'CPU(s) ");
        cpuset_print(target->cpus, out);
    } else {
        buf_puts(out, "'system wide");
    }
    buf_putc(out, '\'');
}

static void describe_launched(const struct selection *selection, struct task_counts task_counts,
                              struct buf *out)
{
    const char *name = describe_command(selection);
    if (!selection->plan.target.inherit) {
        buf_printf(out, "the first thread of %s, and nothing that it starts", name);
    } else if (!task_counts.complete || selection->plan.lost_at_exec ||
               !selection->plan.target.from_exec) {
        buf_printf(out, "%s with all its threads and child processes", name);
    } else if (!task_counts.threads && !task_counts.processes) {
        buf_printf(out, "%s in its one thread", name);
    } else {
        buf_puts(out, name);
        if (task_counts.threads)
            buf_printf(out, "%s its %zu thread%s", task_counts.processes ? "," : " and",
                       task_counts.threads, plural(task_counts.threads));
        if (task_counts.processes)
            buf_printf(out, " and its %zu child process%s", task_counts.processes,
                       task_counts.processes == 1 ? "" : "es");
        if (task_counts.other_threads)
            buf_printf(out, " with %zu more thread%s", task_counts.other_threads,
                       plural(task_counts.other_threads));
    }
}

static int describe_attached(const struct target *target, const struct counter_set *set,
                             struct buf *out)
{
    size_t threads = 0;
    for (size_t i = 0; set && i < set->tasks.len; i++)
        threads += set->tasks.items[i].events.len > 0;
    bool processes = target->kind == TARGET_PROCESSES;
    if (processes && threads)
        buf_printf(out, "the %zu thread%s of ", threads, plural(threads));
    else if (processes)
        buf_puts(out, "the threads of ");
    size_t named = attach_named_ids(target);
    if (!named)
        buf_puts(out, "every process");
    else if (named > NAMES_SHOWN)
        buf_printf(out, "%zu %s", named, processes ? "processes" : "threads");
    for (size_t i = 0; named <= NAMES_SHOWN && i < named; i++) {
        char comm[COMM_SIZE];
        TRY(proc_comm(target->ids[i], comm));
        buf_printf(out, "%s%s %d (%s)", i ? ", " : "", processes ? "process" : "thread",
                   target->ids[i], comm);
    }
    size_t descendants = target->id_count - named;
    if (descendants)
        buf_printf(out, " with %s %zu descendant%s", named > 1 ? "their" : "its", descendants,
                   plural(descendants));
    if (target->inherit)
        buf_puts(out, target->by_task ? ", each row with any task that it starts"
                                      : " and any task started from there");
    return 0;
}

static void describe_cgroups(const struct plan *plan, struct buf *out)
{
    GUARD(string_vec_fini) string_vec names = {0};
    bool outside = false;
    vec_each(series, &plan->series) {
        outside |= !series->cgroup && !series->hidden && !series_is_system_wide(series);
        if (series->cgroup && !string_vec_has(&names, series->cgroup->name))
            out->failed |= vec_push(&names, series->cgroup->name) < 0;
    }
    if (names.len > NAMES_SHOWN)
        buf_printf(out, "the tasks of %zu cgroups", names.len);
    for (size_t i = 0; names.len <= NAMES_SHOWN && i < names.len; i++)
        buf_printf(out, "%s%s", i ? ", " : "the tasks of cgroup ", names.items[i]);
    if (!names.len || outside)
        buf_puts(out, names.len ? " (every task in the other rows)" : "every task");
}

static void describe_cpus(const struct plan *plan, struct buf *out)
{
    describe_cgroups(plan, out);
    const struct cpuset *cpus = plan->target.cpus ? plan->target.cpus : &plan->online;
    size_t count = cpuset_count(cpus);
    if (!plan->target.cpus && count > 1) {
        buf_printf(out, " on all %zu CPUs", count);
        return;
    }
    buf_printf(out, " on CPU%s ", plural(count));
    cpuset_print(cpus, out);
}

int describe_target(const struct selection *selection, const struct counter_set *set,
                    struct buf *out)
{
    const struct plan *plan = &selection->plan;
    bool system_wide = plan_is_system_wide(plan);
    if (system_wide)
        buf_puts(out, "system-wide activity, whichever task causes it");
    else if (plan->target.kind == TARGET_COMMAND)
        describe_launched(selection, tracker_task_counts(set ? set->tracker : NULL), out);
    else if (plan->target.kind == TARGET_CPUS)
        describe_cpus(plan, out);
    else
        TRY(describe_attached(&plan->target, set, out));
    if (selection->argv && (system_wide || plan->target.kind != TARGET_COMMAND))
        buf_printf(out, ", for as long as %s runs", describe_command(selection));
    return out->failed ? -ENOMEM : 0;
}

const char *describe_levels(const struct plan *plan)
{
    bool seen[MOD_LEVELS + 1] = {false};
    bool fell_back = false;
    size_t kinds = 0;
    vec_each(series, &plan->series) {
        if (series->hidden || series->absent.reason || series->event->source != SOURCE_PERF)
            continue;
        unsigned levels = series->modifiers.flags & (MOD_USER | MOD_KERNEL);
        levels = levels == (MOD_USER | MOD_KERNEL) ? 0 : levels;
        kinds += !seen[levels];
        seen[levels] = true;
        fell_back |= (series->caveats & CAVEAT_USER_ONLY) != 0;
    }
    if (kinds > 1)
        return fell_back ? "user only in the rows marked :u" : "user and kernel unless marked";
    if (seen[MOD_USER])
        return "user only";
    return seen[MOD_KERNEL] ? "kernel only" : "user and kernel";
}
