#include <inttypes.h>

#include "trace/replay/internal.h"

enum {
    RECORDS_PER_PROGRESS = 1024, /* between two readings of the clock for the progress bar */
};

/* Returns the kind of one of tally's sections and leaves its payload in `body`, or returns 0. */
static uint32_t open_section(struct replay *replay, struct cursor *body)
{
    struct section_header section;
    if (!section_open(body, &section))
        return 0;
    if (section.version == SECTION_VERSION)
        return section.kind;
    notes_add(&replay->notes, "a newer tally made this recording, and parts of it are passed over");
    return 0;
}

/* A first pass over the file, for its span of time and optionally its stored symbols. */
static int scan(struct replay *replay, bool names, struct tally_error *err)
{
    struct replay_state *state = replay->state;
    GUARD(reader_close) struct perfdata_reader reader;
    TRY(reader_open(&reader, replay->reader.name, replay->reader.fd, err));
    state->span_first = UINT64_MAX;
    state->symbols_read_ahead |= names;
    const struct perf_event_header *record;
    for (int more; (more = reader_next(&reader, &record, err));) {
        TRY(more);
        struct cursor body = record_body(record);
        if (record->type == PERF_RECORD_SAMPLE) {
            uint64_t time = reader_time_of(&reader, record);
            state->span_first = min_u64(state->span_first, time);
            state->span_last = max_u64(state->span_last, time);
        } else if (names && record->type == RECORD_EVENT_UPDATE &&
                   open_section(replay, &body) == SECTION_NAMES &&
                   symbolizer_take_section(replay->symbolizer, body) < 0) {
            return error_oom(err);
        }
    }
    return 0;
}

int replay_open(struct replay *replay, const struct replay_options *options,
                struct tally_error *err)
{
    *replay = (struct replay){.options = options};
    TRY(options->live ? reader_open_stream(&replay->reader, options->input, options->live, err)
                      : reader_open(&replay->reader, options->input, options->fd, err));
    replay->state = calloc(1, sizeof *replay->state);
    replay->symbolizer = symbolizer_new(&options->names, &replay->reader, &replay->images,
                                        &replay->processes, &replay->notes);
    if (!replay->state || !replay->symbolizer)
        return error_oom(err);
    replay->state->feed.reader = &replay->reader;
    replay->state->inline_hint.skips = options->hints_at_inline ? 0 : UINT64_MAX;
    if (options->progress)
        progress_start(&replay->state->progress);
    if (options->filter.by_share && !replay->reader.size)
        return error_set_hint(err, ESPIPE, "give --time in seconds, or save the recording first",
                              "the length of %.200s is not known before its end",
                              replay->reader.name);
    return options->filter.by_share ? scan(replay, false, err) : 0;
}

void replay_close(struct replay *replay)
{
    if (replay->state) {
        replay_hide_progress(replay);
        feed_fini(&replay->state->feed);
        unwinder_free(replay->state->unwinder);
        tracepoints_fini(&replay->state->tracepoints);
        map_fini(&replay->state->count_index);
        vec_fini(&replay->state->counts);
        vec_fini(&replay->state->ticks);
        deferred_fini(&replay->state->deferred);
        free(replay->state->roles);
        free(replay->state);
    }
    if (replay->symbolizer)
        symbolizer_free(replay->symbolizer);
    image_table_fini(&replay->images);
    process_table_fini(&replay->processes);
    notes_fini(&replay->notes);
    vec_fini(&replay->hidden);
    if (replay->options)
        reader_close(&replay->reader);
}

void replay_hide_progress(struct replay *replay)
{
    progress_hide(&replay->state->progress);
}

void replay_pause(struct replay *replay)
{
    worker_wait(&replay->state->feed.worker);
}

const struct tracepoints *replay_tracepoints(struct replay *replay)
{
    struct replay_state *state = replay->state;
    struct cursor section = reader_feature(&replay->reader, FEATURE_TRACING_DATA);
    if (!state->tracepoints_read && section.left) {
        state->tracepoints_read = true;
        error_keep_file_failure(&state->failure, -tracepoints_read(&state->tracepoints, section));
    }
    return state->failure ? NULL : &state->tracepoints;
}

int replay_check(struct replay *replay, struct tally_error *err)
{
    bool out_of_memory = replay->notes.arena.failed || replay->reader.arena.failed;
    int code = replay->state->failure ?: replay->reader.failure ?: symbolizer_failure(replay->symbolizer);
    return code || out_of_memory ? error_shortage(err, code ?: ENOMEM) : 0;
}

/* Returns the event that an update is about, or NULL. */
static struct file_event *take_event_name(struct replay *replay, struct cursor body)
{
    uint64_t type = cursor_u64(&body);
    struct file_event *event = reader_event_by_id(&replay->reader, cursor_u64(&body));
    if (event && type == UPDATE_NAME)
        event->name = arena_strdup(&replay->reader.arena, cursor_text(&body));
    return event;
}

static int take_update(struct replay *replay, struct cursor body, struct replayed_record *out,
                       struct tally_error *err)
{
    struct file_event *event = take_event_name(replay, body);
    uint32_t kind = event ? open_section(replay, &body) : 0;
    if (kind && replay->options->look_ahead && replay->reader.size &&
        !replay->state->symbols_read_ahead)
        TRY(scan(replay, true, err));
    if (kind == SECTION_ROLE)
        event->role = (enum event_role)min_u64(cursor_u32(&body), ROLE_PREEMPTED);
    else if (kind == SECTION_SAMPLER)
        replay->sampler = cursor_u32(&body);
    else if (kind == SECTION_NOTE)
        notes_add(&replay->notes, "%s", cursor_text(&body));
    else if (kind == SECTION_RUNTIME_FUNCTIONS)
        return plumbing_begin(replay)
                   ?: symbolizer_take_runtime_functions(replay->symbolizer, body);
    else if (kind == SECTION_RUNTIME_PROCESS)
        return symbolizer_take_runtime_process(replay->symbolizer, body);
    else if (kind == SECTION_JIT_NAMES)
        return symbolizer_take_jit_section(replay->symbolizer, body);
    else if (kind == SECTION_NAMES && !replay->state->symbols_read_ahead)
        return symbolizer_take_section(replay->symbolizer, body);
    if (kind < SECTION_WALL || !(replay->options->kinds & REPLAY_SECTION))
        return 0;
    *out = (struct replayed_record){REPLAY_SECTION, .section = {kind, body}};
    return 1;
}

/* A record that the recorder wrote, not the kernel. It has no time, and takes effect at once. */
static int take_untimed(struct replay *replay, const struct perf_event_header *record,
                        struct replayed_record *out, struct tally_error *err)
{
    switch (record->type) {
    case RECORD_STAT_CONFIG:
        return error_set_hint(err, ENODATA, "'tally stat report' shows the counts",
                              "%.200s was made by 'stat record': it has counts, not samples",
                              replay->reader.name);
    case RECORD_EVENT_UPDATE:
        return take_update(replay, record_body(record), out, err);
    default:
        return symbolizer_take_record(replay->symbolizer, record);
    }
}

static void describe_damage(struct replay *replay)
{
    if (replay->reader.damage)
        replay->damage = arena_printf(&replay->reader.arena,
                                      "%s is incomplete: %s; it is read as far as it goes",
                                      replay->reader.name, replay->reader.damage);
}

int replay_next_raw(struct replay *replay, const struct perf_event_header **record,
                    struct tally_error *err)
{
    replay->reader.gives_all = true;
    replay->reader.record_offset = 0;
    int rc = reader_next(&replay->reader, record, err);
    if (rc > 0 && (*record)->type == RECORD_EVENT_UPDATE)
        take_event_name(replay, record_body(*record));
    if (rc)
        return rc;
    describe_damage(replay);
    return replay_check(replay, err);
}

static void add_closing_notes(struct replay *replay)
{
    const struct replay_state *state = replay->state;
    replay_hide_progress(replay);
    describe_damage(replay);
    inline_hint_finish(&replay->state->inline_hint, replay);
    symbolizer_finish(replay->symbolizer);
    if (state->malformed)
        notes_add(&replay->notes, "%" PRIu64 " malformed record%s passed over", state->malformed,
                  state->malformed == 1 ? " is" : "s are");
    if (state->feed.late_changes)
        notes_add(&replay->notes,
                  "%" PRIu64 " record%s of tasks or mappings came too late to be put in order, so "
                  "some samples may have wrong names",
                  state->feed.late_changes, plural(state->feed.late_changes));
    if (replay->processes.over_limit)
        notes_add(&replay->notes,
                  "its processes have over %d mappings in all, so later ones lack the names of the "
                  "code that they inherited",
                  LIMIT_MAPPINGS);
    if (replay->reader.has_trace)
        notes_add(&replay->notes, "its hardware trace is passed over; 'perf inject --itrace' turns "
                                  "that into samples");
}

static void show_progress(struct replay *replay)
{
    struct replay_state *state = replay->state;
    const struct record_feed *feed = &state->feed;
    state->records += 1 + feed->taking.records.len;
    if (state->records < RECORDS_PER_PROGRESS)
        return;
    state->records = 0;
    GUARD(buf_fini) struct buf text = {0};
    buf_printf(&text, "%" PRIu64 " MB of %s", feed->read_bytes / 1000000, replay->reader.name);
    progress_show(&state->progress,
                  feed->total_bytes ? (double)feed->read_bytes / (double)feed->total_bytes : -1,
                  buf_text(&text));
}

static int take_timed(struct replay *replay, const struct perf_event_header *record,
                      struct replayed_record *out, struct tally_error *err)
{
    return record->type == PERF_RECORD_SAMPLE ? replay_take_sample(replay, record, out, err)
                                              : replay_take_record(replay, record, out);
}

static int read_more(struct replay *replay, struct replayed_record *out, struct tally_error *err)
{
    const struct perf_event_header *untimed;
    int rc = feed_refill(&replay->state->feed, &untimed, err);
    if (rc >= 0 && replay->state->progress.wanted)
        show_progress(replay);
    return rc > 0 ? take_untimed(replay, untimed, out, err) : rc;
}

int replay_next(struct replay *replay, struct replayed_record *record, struct tally_error *err)
{
    struct replay_state *state = replay->state;
    for (;;) {
        bool is_busy = state->members.left || deferred_is_ready(&state->deferred);
        const struct perf_event_header *queued = is_busy ? NULL : feed_take(&state->feed);
        int rc;
        if (queued) {
            rc = take_timed(replay, queued, record, err);
        } else if (state->members.left) {
            rc = replay_take_member(replay, record, err);
        } else if (is_busy) {
            rc = replay_take_deferred(replay, record, err);
        } else if (!state->feed.ended) {
            rc = read_more(replay, record, err);
        } else if (state->deferred.bytes) {
            rc = deferred_give_up(&state->deferred);
        } else {
            add_closing_notes(replay);
            return replay_check(replay, err);
        }
        if (rc == -EBADMSG)
            state->malformed++;
        else if (rc)
            return error_is_shortage(-rc) ? error_shortage(err, -rc) : rc;
    }
}
