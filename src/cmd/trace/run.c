#include "cmd/trace/run.h"

#include <inttypes.h>

#include "sys/clock.h"
#include "trace/recorder/session.h"
#include "trace/syscalls/pairing.h"
#include "views/syscalls/syscalls.h"

enum {
    FLUSH_BYTES = 65536,
    STACKS_RING_BYTES = 8 << 20,
    CALLS_RING_BYTES = 16 << 20,
    ALL_RINGS_BYTES = 128 << 20,
};

struct trace_session {
    struct trace_request *request;
    struct sink *sink;
    struct syscall_tracer tracer;
    struct call_pairing pairing;
    struct record_stream stream;
    struct recording recording;
    struct loader *loader;
    struct profile profile;
    struct syscall_summary summary;
    struct notes notes;
    struct buf out;
    struct json json;
    uint64_t received, lost;
    bool uses_bpf, has_unnamed, has_compat;
};

static int load_tracer(struct trace_session *t, struct tally_error *err)
{
    const struct trace_request *request = t->request;
    if (request->setup.selection.has_cgroups)
        return error_set_hint(err, EOPNOTSUPP, "use -p with --tree",
                              "the BPF program does not follow cgroups");
    struct syscall_settings *settings = &t->tracer.settings;
    settings->least_ns = request->least_ns;
    settings->only_failures = request->only_failures;
    settings->writes_lines = request->has_lines;
    settings->sums = request->has_summary;
    settings->samples_stacks = request->setup.stacks != STACKS_NONE;
    return syscall_tracer_load(&t->tracer, &request->table, err);
}

/* Without BPF the recorder gets two samples for each call. */
static int choose_source(struct trace_session *t, struct tally_error *err)
{
    struct trace_request *request = t->request;
    struct setup *setup = &request->setup;
    struct tally_error why = {0};
    if (request->has_lines)
        setup->stacks = STACKS_NONE;
    int rc = setup->sampler == SAMPLER_PERF ? error_set(&why, EINVAL, "--sampler perf uses no BPF")
                                            : load_tracer(t, &why);
    if (rc < 0 && (setup->sampler == SAMPLER_BPF || error_is_shortage(-rc))) {
        *err = why;
        return rc;
    }
    t->uses_bpf = rc == 0;
    if (!t->uses_bpf) {
        notes_add(&t->notes,
                  "paths and files have no names, since they must be read at the call: %s%s%s",
                  why.message, *why.hint ? "; " : "", why.hint);
        if (!request->stacks_chosen && !request->has_lines)
            notes_add(&t->notes,
                      "without BPF no stacks are sampled; --call-graph fp takes them all");
        if (!request->stacks_chosen)
            setup->stacks = STACKS_NONE;
    }
    setup->sampler = SAMPLER_PERF;
    setup->feeder = t->uses_bpf ? &t->tracer.feeder : NULL;
    struct event_option events = {EVENT_LIST, t->uses_bpf ? FED_EVENT : PAIRED_EVENTS};
    __auto_type options = &setup->selection.event_options;
    if (vec_push(options, events) < 0)
        return error_oom(err);
    /* -G applies to the events before it. */
    memmove(options->items + 1, options->items, (options->len - 1) * sizeof events);
    *options->items = events;
    return 0;
}

static void size_rings(const struct trace_session *t, struct setup *setup)
{
    size_t cpus = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    size_t bytes = t->uses_bpf && !t->request->has_lines ? STACKS_RING_BYTES : CALLS_RING_BYTES;
    while (bytes > STACKS_RING_BYTES / 8 && bytes * cpus > ALL_RINGS_BYTES)
        bytes /= 2;
    setup->pages = setup->pages ?: ring_pages_within_budget(2 * cpus, bytes / ring_page_size());
}

static int prepare(struct trace_session *t, struct tally_error *err)
{
    struct trace_request *request = t->request;
    int described = syscall_table_describe(&request->table, err);
    TRY(described);
    if (!described && !request->has_list)
        notes_add(&t->notes, "arguments and files have no names, since the kernel is built without "
                             "CONFIG_FTRACE_SYSCALLS");
    TRY(choose_source(t, err));
    size_rings(t, &request->setup);
    request->setup.live = request->input.replay.live = &t->stream;
    request->setup.quiet = request->setup.is_fixed = true;
    request->input.replay.names.omits_python_advice = true;
    request->input.replay.input = "the calls";
    request->input.replay.kinds = t->uses_bpf ? 0 : REPLAY_LOSS | REPLAY_MAPPING | REPLAY_TASK;
    return 0;
}

static void see_number(struct trace_session *t, uint32_t number)
{
    t->has_compat |= number >= SYSCALL_COMPAT;
    t->has_unnamed |= number < SYSCALL_NUMBERS && !t->request->table.types[number].name;
}

/* The BPF program does this for itself. */
static bool is_wanted(const struct trace_session *t, const struct call_head *call, uint32_t pid)
{
    const struct trace_request *request = t->request;
    return syscall_type_of(&request->table, call->number)->shape.traits & CALL_IS_WANTED &&
           call->duration >= request->least_ns && pid != t->tracer.settings.own_pid &&
           (!request->only_failures || traced_call_error(&request->table, call));
}

/* Lines that cannot be written are dropped; on stderr they would flood the terminal. */
static void flush_lines(struct trace_session *t)
{
    if (t->out.failed)
        return;
    if (!t->sink->failure)
        sink_write(t->sink, &t->out);
    buf_clear(&t->out);
}

static void write_line(struct trace_session *t, const struct traced_call *call,
                       const struct replayed_sample *at)
{
    struct syscall_line line = {
        &t->request->table, call,           at->thread->comm,
        at->sample.pid,     at->sample.tid, t->recording.start - t->recording.source->clock_offset};
    see_number(t, call->head.number);
    if (t->request->is_json)
        syscall_line_json(&line, &t->json);
    else
        syscall_line_text(&line, &t->out);
    if (t->out.len >= FLUSH_BYTES)
        flush_lines(t);
}

static int take_record(struct trace_session *t, struct replayed_record *record)
{
    const struct trace_request *request = t->request;
    const struct sample *sample = &record->at.sample;
    struct traced_call call;
    if (t->uses_bpf) {
        if (!traced_call_decode(&call, (struct cursor){sample->raw, sample->raw_size, false}))
            return 0;
        t->received++;
    } else {
        int rc = call_pairing_take(&t->pairing, loader_replay(t->loader), record, &call);
        if (rc <= 0 || !is_wanted(t, &call.head, sample->pid))
            return rc < 0 ? rc : 0;
        if (request->has_summary)
            TRY(syscall_summary_add(&t->summary, &call.head));
    }
    if (request->has_lines)
        write_line(t, &call, &record->at);
    if (request->setup.stacks == STACKS_NONE)
        return 0;
    uint32_t pin;
    return loader_pin(t->loader, &record->at, &pin)
               ?: syscall_summary_add_stack(&t->summary, &call.head, pin);
}

static int take_records(struct trace_session *t, struct tally_error *err)
{
    struct replayed_record record;
    int rc;
    while ((rc = replay_next(loader_replay(t->loader), &record, err)) > 0)
        if (take_record(t, &record) < 0)
            return error_oom(err);
    if (t->out.failed)
        return error_oom(err);
    if (t->request->has_lines && t->out.len)
        flush_lines(t);
    return rc == -EAGAIN ? 0 : rc;
}

static int follow(struct trace_session *t, struct tally_error *err)
{
    struct trace_request *request = t->request;
    struct recording *recording = &t->recording;
    int rc = loader_open(&t->loader, &t->profile, &request->input.replay, KEEP_KERNEL_FOLDED, err);
    if (request->is_json) {
        json_open_object(&t->json, NULL, JSON_LINES);
        json_put_int(&t->json, "schema", 1);
        if (request->has_lines)
            json_open_array(&t->json, "calls", JSON_LINES);
    }
    while (rc == 0 && !recording_is_over(recording)) {
        rc = recording_step(recording, NEVER, err) ?: take_records(t, err);
        /* As when `head` has had enough. A command runs on to its end, untraced. */
        if (t->sink->failure)
            syscall_tracer_stop(&t->tracer);
        if (t->sink->failure && !recording->watch.child)
            recording_stop(recording);
    }
    syscall_tracer_stop(&t->tracer);
    /* Each step is bounded, so that what is still queued never lies in memory twice. */
    while (rc == 0 && poll(&(struct pollfd){recording->source->queue.ready, POLLIN}, 1, 0) > 0 &&
           !recording->recorder.failure) {
        recorder_step(&recording->recorder);
        rc = take_records(t, err);
    }
    int finished = recording_finish(recording, rc ? NULL : err);
    return rc ?: finished ?: take_records(t, err) ?: loader_update(t->loader, err);
}

static void note_count(struct trace_session *t, uint64_t count, const char *noun, const char *rest)
{
    if (count)
        notes_add(&t->notes, "%" PRIu64 " %s%s %s", count, noun, plural(count), rest);
}

static int count_with_bpf(struct trace_session *t, struct syscall_counters *counters)
{
    TRY(syscall_tracer_count(&t->tracer, counters));
    TRY(syscall_summary_collect(&t->summary, &t->tracer));
    uint64_t skipped = 0;
    TRY(loaded_bpf_count_misses(&t->tracer.bpf, &skipped));
    note_count(t, skipped, "run",
               "of the BPF program did not happen, since the kernel had preempted another; that "
               "many calls may be missing or untimed");
    uint64_t missing = counters->written - min_u64(t->received, counters->written);
    t->lost = skipped + counters->unsummed + (t->request->has_lines ? missing : 0);
    note_count(t, missing, t->request->has_lines ? "call" : "sampled stack",
               t->request->has_lines
                   ? "got no line, since the buffers were full; narrow the trace with -e, "
                     "--duration or --failure, or use -s, which counts in the kernel"
                   : "did not fit the buffers, so the table of stacks is too low; the counts "
                     "are not affected; raise -m");
    note_count(t, counters->unsummed, "call",
               "could not be counted, since the kernel's table was "
               "full or had no memory; narrow the trace with -e");
    note_count(t, counters->unfiled + t->summary.unfiled, "call",
               "did not fit the table of files, and count only by call; narrow the trace with -e");
    note_count(t, counters->missed_threads, "attempt",
               "to follow a thread failed for lack of kernel memory, so calls may be missing");
    return 0;
}

static int add_up(struct trace_session *t, struct tally_error *err)
{
    const struct trace_request *request = t->request;
    struct syscall_counters counters = {.unfinished = call_pairing_unfinished(&t->pairing)};
    int rc = t->uses_bpf ? count_with_bpf(t, &counters) : 0;
    rc = rc ?: syscall_summary_finish(&t->summary, &t->profile);
    if (rc < 0)
        return error_set(err, -rc, "cannot add up the calls: %s", strerror(-rc));
    if (!t->uses_bpf) {
        t->lost = t->profile.lost;
        note_count(
            t, t->lost, "record",
            "of entries and returns did not fit the buffers, so the counts are too low by up "
            "to that many; raise -m");
    }
    note_count(t, counters.unfinished, "call", "had not returned at the end: left out");
    if (request->has_summary && (request->least_ns || request->only_failures))
        notes_add(&t->notes, "the summary has only the calls that pass --duration and --failure");
    vec_each(row, &t->summary.calls)
        see_number(t, row->number);
    if (t->has_unnamed)
        notes_add(&t->notes, "syscall_N is not in the kernel headers that tally was built with");
    if (t->has_compat)
        notes_add(&t->notes,
                  "syscall32_N is call N of a 32-bit program; tally has no names for those");
    vec_each(note, &t->profile.notes.lines)
        notes_add(&t->notes, "%s", *note);
    return 0;
}

static int answer(struct trace_session *t, struct tally_error *err)
{
    const struct trace_request *request = t->request;
    if (request->is_json) {
        if (request->has_lines)
            json_close_array(&t->json);
        if (request->has_summary)
            syscall_summary_json(&t->summary, &t->profile, &t->json);
        json_put_string(&t->json, "sampler", t->uses_bpf ? "bpf" : "perf");
        json_put_u64(&t->json, "lost", t->lost);
        json_put_strings(&t->json, "notes", &t->notes.lines);
        json_close_object(&t->json);
    } else if (request->has_summary) {
        struct look look = {.colour = look_wants_colour(t->sink->fd)};
        buf_puts(&t->out, request->has_lines ? "\n" : "");
        syscall_summary_text(&t->summary, &t->profile, &look, request->rows, &t->out);
    }
    if (t->out.failed || t->notes.arena.failed || t->profile.notes.arena.failed)
        return error_oom(err);
    if (t->sink->failure)
        return 0;
    sink_flush(t->sink, &t->out);
    for (size_t i = 0; !request->is_json && i < t->notes.lines.len; i++)
        say("tally: note: %s", t->notes.lines.items[i]);
    return 0;
}

static int record(struct trace_session *t, int *status, struct tally_error *err)
{
    struct recording *recording = &t->recording;
    int rc =
        recording_start(recording, &t->request->setup, &(struct spawn_options){{-1, -1, -1}}, err);
    bool has_started = rc == 0;
    if (has_started)
        rc = follow(t, err) ?: add_up(t, err) ?: answer(t, err);
    syscall_tracer_stop(&t->tracer);
    int closed = recording_close(recording, rc < 0 ? NULL : err);
    *status = has_started && rc < 0 ? EXIT_TALLY_FAILED : recording->status;
    return rc < 0 ? rc : closed;
}

int trace_run(struct trace_request *request, struct sink *sink, int *status,
              struct tally_error *err)
{
    struct trace_session t = {request,
                              sink,
                              .pairing.table = &request->table,
                              .summary.table = &request->table,
                              .json.out = &t.out,
                              .tracer.settings.own_pid = (uint32_t)getpid()};
    *status = EXIT_TALLY_FAILED;
    int rc = prepare(&t, err) ?: record(&t, status, err);
    loader_free(t.loader);
    profile_fini(&t.profile);
    syscall_summary_fini(&t.summary);
    call_pairing_fini(&t.pairing);
    syscall_tracer_fini(&t.tracer);
    notes_fini(&t.notes);
    buf_fini(&t.stream.bytes);
    buf_fini(&t.out);
    return rc;
}
