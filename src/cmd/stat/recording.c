#include "cmd/stat/recording.h"

#include <stdio.h>

#include "target/selection/describe.h"

static union perf_attr stored_attr(const struct series *series, bool is_pipe)
{
    union perf_attr attr = {.words = {0}};
    const struct perf_event_attr *real = series->part ? &series->part->attr.f : NULL;
    /* perf reads no file with a tracepoint whose format is missing, and counts need none. */
    bool stands_in =
        !real || series->event->source != SOURCE_PERF || real->type == PERF_TYPE_TRACEPOINT;
    attr.f.type = stands_in ? PERF_TYPE_SOFTWARE : real->type;
    attr.f.config = stands_in ? PERF_COUNT_SW_DUMMY : real->config;
    /* There the upper half names a kind of core, but a sum is of all kinds. */
    if (!series->pmu && (attr.f.type == PERF_TYPE_HARDWARE || attr.f.type == PERF_TYPE_HW_CACHE))
        attr.f.config = (uint32_t)attr.f.config;
    /* perf script takes a pipe's event with any field for one that has samples. */
    attr.f.sample_type = is_pipe ? 0 : PERF_SAMPLE_IDENTIFIER;
    attr.f.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    modifiers_apply(series->modifiers, &attr);
    return attr;
}

int stat_recording_begin(struct stat_recording *recording, const struct stat_request *request,
                         struct tally_error *err)
{
    vec_each(series, &request->selection.plan.series) {
        uint32_t index = series->hidden ? NO_SERIES : (uint32_t)recording->events.len;
        if (vec_push(&recording->event_of_series, index) < 0)
            return error_oom(err);
        if (series->hidden)
            continue;
        struct file_event event = {stored_attr(series, recording->writer.is_pipe), series->name};
        if (vec_push(&recording->events, event) < 0)
            return error_oom(err);
    }
    TRY(error_if_shortage(err, counts_add_features(&recording->writer)));
    GUARD(string_vec_fini) string_vec words = {0};
    bool failed = vec_push(&words, program_invocation_name) < 0;
    for (char *const *word = request->command_line; *word; word++)
        failed |= vec_push(&words, *word) < 0;
    if (failed || vec_push(&words, NULL) < 0)
        return error_oom(err);
    return writer_begin(&recording->writer, recording->events.items, recording->events.len, 0,
                        (char *const *)words.items, -1, err);
}

static uint32_t flags_of(const struct plan *plan, const struct series *series, bool was_on)
{
    const struct {
        bool holds;
        uint32_t flag;
    } facts[] = {
        {was_on, COUNTED_ON},
        {series->misses_tasks, COUNTED_ESTIMATE},
        {series->skewed, COUNTED_SKEWED},
        {series->scope != SCOPE_TASK, COUNTED_PER_CPU},
        {series_is_system_wide(series), COUNTED_SYSTEM_WIDE},
        {series->part && series->part->snapshot, COUNTED_SNAPSHOT},
        {series->event->optional, COUNTED_DEFAULT},
        {series->event->source != SOURCE_PERF, COUNTED_BY_TOOL},
        {(series->caveats & CAVEAT_RUSAGE) != 0, COUNTED_RUSAGE},
        {(series->caveats & CAVEAT_TICKS) != 0, COUNTED_PROCFS},
        {(series->caveats & CAVEAT_POWERCAP) != 0, COUNTED_POWERCAP},
        {(series->caveats & CAVEAT_USER_ONLY) != 0, COUNTED_USER_ONLY},
        {target_is_every_task(&plan->target), COUNTED_EVERY_TASK},
    };
    uint32_t flags = 0;
    array_each(fact, facts)
        flags |= fact->holds ? fact->flag : 0;
    return flags;
}

static struct counted_event describe_event(const struct plan *plan, const struct series *series,
                                           bool was_on)
{
    bool is_clock = event_is_clock(series->event);
    return (struct counted_event){
        .unit = is_clock ? "msec" : series_unit(series),
        .scale = is_clock       ? 1.0 / NS_PER_MS
                 : series->part ? series->part->scale
                                : 1,
        .cgroup = series->cgroup ? series->cgroup->name : "",
        .flags = flags_of(plan, series, was_on),
        .absent = series->absent.reason ? series->absent : (struct absence){TALLY_COUNTED, "", ""},
    };
}

/* The threads are those of the first round. What belongs to none of them goes to the first entry.
 */
static int find_thread(struct stat_recording *recording, enum task_level level,
                       const struct task_id *task, uint32_t *index, struct tally_error *err)
{
    struct count_round *round = &recording->round;
    *index = 0;
    if (!level || !task)
        return 0;
    task = level == BY_PROCESS ? task->leader : task;
    uint32_t found = map_get(&recording->thread_index, task->serial);
    if (found != MAP_NONE || recording->rounds) {
        *index = found == MAP_NONE ? 0 : found;
        return 0;
    }
    if (round->threads.len > LIMIT_COUNTED_THREADS)
        return error_set_hint(err, E2BIG, "leave out the breakdown by task",
                              "a recording of counts holds at most %d tasks",
                              LIMIT_COUNTED_THREADS);
    *index = (uint32_t)round->threads.len;
    struct counted_thread thread = {level == BY_PROCESS ? task->pid : task->tid};
    memcpy(thread.comm, task->comm, sizeof thread.comm);
    bool failed = vec_push(&round->threads, thread) < 0 ||
                  map_put(&recording->thread_index, task->serial, *index) < 0;
    return failed ? error_oom(err) : 0;
}

/* -1 unless CPUs are counted apart. Then what belongs to no CPU goes to the first, as in the rows.
 */
static int stored_cpu(const struct selection *selection, int cpu)
{
    const struct plan *plan = &selection->plan;
    if (plan->target.kind != TARGET_CPUS && !selection->breakdown.cpu)
        return -1;
    return cpu >= 0 ? cpu : cpuset_next(plan->target.cpus ?: &plan->online, -1);
}

static int add_count(struct stat_recording *recording, const struct selection *selection,
                     const struct count *count, struct tally_error *err)
{
    uint32_t index = recording->event_of_series.items[count->series];
    /* perf shows an event without counts as not supported. */
    if (index == NO_SERIES || selection->plan.series.items[count->series].absent.reason)
        return 0;
    uint32_t thread;
    TRY(find_thread(recording, selection->breakdown.task, count->task, &thread, err));
    struct stored_count *stored =
        count_round_find(&recording->round, index, stored_cpu(selection, count->cpu), thread);
    if (!stored)
        return error_oom(err);
    struct counted_event *event = &recording->round.events.items[index];
    event->flags |= count->apportioned ? COUNTED_ESTIMATE : 0;
    event->flags |= count->failed ? COUNTED_FAILED : 0;
    stored->reading = reading_plus(stored->reading, count->reading);
    return 0;
}

static int fill_round(struct stat_recording *recording, const struct stat_request *request,
                      struct recorded_reading reading, struct tally_error *err)
{
    const struct selection *selection = &request->selection;
    struct count_round *round = &recording->round;
    round->is_final = !request->interval_ns;
    round->time_ns = round->is_final ? reading.on_ns : reading.time_ns;
    round->on_ns = reading.on_ns;
    round->events.len = 0;
    for (size_t i = 0; i < recording->event_of_series.len; i++) {
        const struct series *series = &selection->plan.series.items[i];
        if (!series->hidden && vec_push(&round->events, describe_event(&selection->plan, series,
                                                                       reading.was_on[i])) < 0)
            return error_oom(err);
    }
    if (!recording->rounds && vec_push(&round->threads, (struct counted_thread){-1}) < 0)
        return error_oom(err);
    vec_each(stored, &round->counts)
        stored->reading = (struct reading){0};
    vec_each(count, reading.counts)
        if (count->series < recording->event_of_series.len)
            TRY(add_count(recording, selection, count, err));
    /* The sum of some parts must not pass for the whole. */
    vec_each(stored, &round->counts)
        if (round->events.items[stored->event].flags & COUNTED_FAILED)
            stored->reading = (struct reading){.enabled = reading.on_ns};
    return 0;
}

static int write_start(struct stat_recording *recording, const struct stat_report *report,
                       struct tally_error *err)
{
    const struct selection *selection = &report->request->selection;
    GUARD(buf_fini) struct buf title = {0};
    describe_title(selection, &title);
    if (title.failed)
        return error_oom(err);
    struct counted_target target = {cpu_level_key(selection->breakdown.cpu),
                                    task_level_key(selection->breakdown.task), buf_text(&title),
                                    buf_text(&report->outcome->counted)};
    TRY(error_if_shortage(err, counts_write_start(&recording->writer, &recording->round, &target,
                                                  report->request->interval_ns / NS_PER_MS,
                                                  selection->breakdown.cache_level)));
    return 0;
}

static void write_notes(struct stat_recording *recording, const struct notes *notes)
{
    for (; recording->notes_stored < notes->lines.len; recording->notes_stored++) {
        char line[LIMIT_COUNTED_TEXT];
        snprintf(line, sizeof line, "%s", notes->lines.items[recording->notes_stored]);
        write_section(&recording->writer, SECTION_NOTE, 0, line, strlen(line) + 1);
    }
}

int stat_recording_add(struct stat_recording *recording, const struct stat_report *report,
                       struct recorded_reading reading, struct tally_error *err)
{
    TRY(fill_round(recording, report->request, reading, err));
    if (!recording->rounds)
        TRY(write_start(recording, report, err));
    write_notes(recording, report->notes);
    counts_write_round(&recording->writer, &recording->round);
    return recording->rounds++ || recording->writer.failure
               ? 0
               : writer_commit(&recording->writer, err);
}

int stat_recording_close(struct stat_recording *recording, const struct notes *notes,
                         struct tally_error *err)
{
    if (recording->rounds) {
        write_notes(recording, notes);
        writer_end(&recording->writer, 0);
    }
    int rc = writer_close(&recording->writer, err);
    vec_fini(&recording->events);
    vec_fini(&recording->event_of_series);
    map_fini(&recording->thread_index);
    count_round_fini(&recording->round);
    return rc;
}
