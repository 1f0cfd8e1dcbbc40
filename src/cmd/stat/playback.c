#include "cmd/stat/playback.h"

#include "cmd/stat/report.h"
#include "cmd/stat/stored_plan.h"

struct playback {
    struct stat_request *request;
    struct perfdata_reader reader;
    struct count_reader counts;
    struct run_outcome outcome;
    struct stat_report report;
    struct results results;
    struct task_id *tasks;                      /* for each thread of the recording */
    bool *was_on, *was_ever_on, *failed_before; /* for each event */
    count_vec taken;
    uint64_t on_ns; /* up to the round before */
};

/* The recording's own breakdown, unless the user has chosen one. */
static void adopt_breakdown(struct playback *p)
{
    struct breakdown *breakdown = &p->request->selection.breakdown;
    const struct counted_target *target = &p->counts.target;
    if (breakdown->cpu || breakdown->task)
        return;
    for (enum cpu_level level = BY_CPU; level <= BY_NODE; level++)
        breakdown->cpu = streq(target->by_cpu, cpu_level_key(level)) ? level : breakdown->cpu;
    for (enum task_level level = BY_THREAD; level <= BY_PROCESS; level++)
        breakdown->task = streq(target->by_task, task_level_key(level)) ? level : breakdown->task;
    if (breakdown->cpu && p->request->selection.plan.target.kind != TARGET_CPUS)
        *breakdown = (struct breakdown){.task = BY_THREAD};
    if (breakdown->cpu > BY_CPU && !p->counts.locations)
        breakdown->cpu = BY_CPU;
}

static int choose_breakdown(struct playback *p, struct tally_error *err)
{
    struct selection *selection = &p->request->selection;
    const struct count_reader *counts = &p->counts;
    adopt_breakdown(p);
    enum cpu_level level = selection->breakdown.cpu;
    selection->breakdown.locations = counts->locations;
    if (level && selection->plan.target.kind != TARGET_CPUS)
        return error_set_hint(err, EINVAL, "record with -a, -C or -A",
                              "%.200s does not have the counts of each CPU", p->reader.name);
    if (level &&
        cpuset_count(&selection->plan.online) * counts->round.events.len > LIMIT_COUNTED_ROWS)
        return error_set(err, E2BIG, "%.200s has more than %d rows of events and CPUs",
                         p->reader.name, LIMIT_COUNTED_ROWS);
    bool is_located = level == BY_NODE
                          ? counts->has_nodes
                          : counts->locations &&
                                (counts->is_tallys || (level != BY_CLUSTER && level != BY_CACHE));
    if (level > BY_CPU && !is_located)
        return error_set_hint(err, EINVAL, "-A shows each CPU",
                              "cannot tell each CPU's %s from %.200s", cpu_level_key(level),
                              p->reader.name);
    return 0;
}

/* perf's title is the command line of the recorder, which its pipes lack. */
static void describe_recording(struct playback *p)
{
    struct buf *title = &p->outcome.title;
    const struct counted_target *target = &p->counts.target;
    bool as_perf = p->request->as_perf;
    buf_puts(&p->outcome.counted, *target->words ? target->words : "what perf recorded");
    if (*target->title && !as_perf) {
        buf_puts(title, target->title);
        return;
    }
    struct cursor words = reader_feature(&p->reader, FEATURE_COMMAND_LINE);
    uint32_t count = as_perf && !p->reader.size ? 0 : cursor_u32(&words);
    buf_puts(title, count ? "'" : "'pipe");
    for (uint32_t i = 0; i < count && words.left; i++)
        buf_printf(title, "%s%s", i ? " " : "", feature_string(&words));
    buf_putc(title, '\'');
}

static int prepare(struct playback *p, struct tally_error *err)
{
    struct selection *selection = &p->request->selection;
    struct plan *plan = &selection->plan;
    const struct count_round *round = &p->counts.round;
    describe_recording(p);
    p->tasks = arena_new(&plan->arena, struct task_id, round->threads.len);
    p->was_on = arena_new(&plan->arena, bool, round->events.len);
    p->was_ever_on = arena_new(&plan->arena, bool, round->events.len);
    p->failed_before = arena_new(&plan->arena, bool, round->events.len);
    if (stored_plan_build(selection, &p->counts) < 0 || plan->arena.failed ||
        p->reader.arena.failed || p->outcome.title.failed || p->outcome.counted.failed)
        return error_oom(err);
    for (uint32_t i = 0; i < round->threads.len; i++) {
        const struct counted_thread *thread = &round->threads.items[i];
        p->tasks[i] = (struct task_id){(pid_t)thread->tid, (pid_t)thread->tid, .serial = i + 1,
                                       .leader = &p->tasks[i]};
        memcpy(p->tasks[i].comm, thread->comm, COMM_SIZE);
    }
    TRY(choose_breakdown(p, err));
    TRY(results_init(&p->results, plan, &selection->metrics, selection->breakdown, &p->counts.notes,
                     err));
    p->results.unscaled = p->request->no_scale;
    /* Or else this machine would be searched for the reason. */
    for (size_t i = 0; i < plan->series.len; i++)
        p->results.absences[i] =
            (struct absence){TALLY_NEVER_SCHEDULED, "it had no counter, or could not be read", ""};
    return report_open(&p->report, p->request, &p->outcome, &p->counts.notes, NULL, err);
}

/* Makes the rows of the latest interval, or of the whole time. */
static int make_rows(struct playback *p, bool is_interval)
{
    const struct count_round *round = &p->counts.round;
    p->taken.len = 0;
    vec_each(stored, &round->counts) {
        uint32_t flags = round->events.items[stored->event].flags;
        const struct task_id *task = &p->tasks[stored->thread];
        struct count count = {stored->event, stored->cpu, task->tid >= 0 ? task : NULL,
                              stored->reading, .failed = flags & COUNTED_FAILED};
        if (is_interval) {
            count.reading = reading_minus(stored->reading, stored->before);
            count.failed |= p->failed_before[stored->event];
            if (flags & COUNTED_SNAPSHOT)
                count.reading.raw = stored->reading.raw;
            else
                count.failed |= stored->reading.raw < stored->before.raw;
        }
        TRY(vec_push(&p->taken, count));
    }
    results_clear(&p->results);
    TRY(results_add_run(&p->results, &p->taken, is_interval ? p->was_on : p->was_ever_on,
                        is_interval ? round->on_ns - p->on_ns : p->on_ns));
    return results_finish(&p->results);
}

static int take_round(struct playback *p, struct tally_error *err)
{
    const struct count_round *round = &p->counts.round;
    struct plan *plan = &p->request->selection.plan;
    if (p->counts.rounds == 1)
        TRY(prepare(p, err));
    stored_plan_update(plan, &p->counts, p->was_on);
    if (p->counts.rounds == 1 && !p->counts.is_tallys)
        notes_add_plan(&p->counts.notes, plan);
    TRY(error_if_shortage(err, make_rows(p, true)));
    for (size_t i = 0; i < plan->series.len; i++) {
        p->was_ever_on[i] |= p->was_on[i];
        p->failed_before[i] = round->events.items[i].flags & COUNTED_FAILED;
    }
    p->on_ns = round->on_ns;
    if (!round->is_final)
        report_interval(&p->report, &p->results, round->time_ns);
    return 0;
}

static int play(struct playback *p, struct tally_error *err)
{
    TRY(reader_open(&p->reader, p->request->input, 0, err));
    if (!reader_has_counts(&p->reader) && p->reader.events.len)
        return error_set_hint(err, EINVAL, "'tally report' shows it",
                              "%.200s has samples, and was not made by 'stat record'",
                              p->reader.name);
    int rc = 0;
    while (p->report.sink.failure != EPIPE && (rc = count_reader_next(&p->counts, err)) != 0) {
        TRY(rc);
        TRY(take_round(p, err));
    }
    /* Counts after the last whole round belong to one that is cut off. */
    vec_each(stored, &p->counts.round.counts)
        stored->reading = rc ? stored->reading : stored->before;
    if (p->reader.damage)
        notes_add(&p->counts.notes, "%s is incomplete: %s", p->reader.name, p->reader.damage);
    TRY(error_if_shortage(err, make_rows(p, false)));
    report_final(&p->report, &p->results);
    return 0;
}

int playback_run(struct stat_request *request, struct tally_error *err)
{
    struct playback p = {request, .reader.fd = -1, .report.sink.fd = -1};
    p.counts.reader = &p.reader;
    int rc = play(&p, err);
    int closed = report_close(&p.report, rc < 0 ? NULL : err);
    results_fini(&p.results);
    vec_fini(&p.taken);
    buf_fini(&p.outcome.title);
    buf_fini(&p.outcome.counted);
    count_reader_fini(&p.counts);
    reader_close(&p.reader);
    return rc ?: closed;
}
