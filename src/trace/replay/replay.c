#include <inttypes.h>
#include <stdio.h>

#include "symbols/image/demangle.h"
#include "trace/perfdata/sideband.h"
#include "trace/replay/state.h"

enum {
    RECORDS_PER_LOOK = 1024,  /* at the clock, for the progress bar */
    MISC_FORK_EXEC = 1 << 13, /* a FORK made up for a process that was running already */
    MISC_LOST_TO_FILTER = 1 << 15,
};

/* Returns the kind of one of tally's sections and leaves its payload, or returns 0. */
static uint32_t open_section(struct replay *replay, struct cursor *cursor)
{
    if (cursor_u64(cursor) != UPDATE_TALLY)
        return 0;
    struct section_header section;
    cursor_u64(cursor);
    cursor_copy(cursor, &section, sizeof section);
    replay->by_tally = true;
    namer_expect_sections(replay->namer);
    if (section.version == SECTION_VERSION)
        return section.kind;
    notes_add(&replay->notes, "a newer tally made this recording, and parts of it are passed over");
    return 0;
}

/* A first pass, for what the file tells only later: its span of time, and its names. */
static int scan(struct replay *replay, bool names, struct tally_error *err)
{
    struct replay_state *state = replay->state;
    GUARD(reader_close) struct reader reader;
    TRY(reader_open(&reader, replay->reader.name, replay->reader.fd, err));
    state->span_first = UINT64_MAX;
    state->names_ahead |= names;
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
                   namer_take_section(replay->namer, body) < 0) {
            return error_oom(err);
        }
    }
    return 0;
}

int replay_open(struct replay *replay, const struct replay_options *options,
                struct tally_error *err)
{
    *replay = (struct replay){.options = options};
    TRY(reader_open(&replay->reader, options->input, options->live_fd, err));
    replay->state = calloc(1, sizeof *replay->state);
    replay->namer = namer_new(&options->names, &replay->reader, &replay->images, &replay->processes,
                              &replay->notes);
    if (!replay->state || !replay->namer)
        return error_oom(err);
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
        walker_free(replay->state->walker);
        map_fini(&replay->state->count_index);
        vec_fini(&replay->state->counts);
        free(replay->state);
    }
    if (replay->namer)
        namer_free(replay->namer);
    order_fini(&replay->order);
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

static int take_update(struct replay *replay, struct cursor body, struct tally_error *err)
{
    struct cursor head = body;
    uint64_t type = cursor_u64(&head);
    struct file_event *event = reader_event_by_id(&replay->reader, cursor_u64(&head));
    if (event && type == UPDATE_NAME)
        event->name = arena_strdup(&replay->reader.arena, cursor_text(&head));
    uint32_t kind = event ? open_section(replay, &body) : 0;
    if (kind && replay->options->look_ahead && replay->reader.size && !replay->state->names_ahead)
        TRY(scan(replay, true, err));
    if (kind == SECTION_ROLE)
        event->role = (enum event_role)min_u64(cursor_u32(&body), ROLE_PREEMPTED);
    else if (kind == SECTION_NOTE)
        notes_add(&replay->notes, "%s", cursor_text(&body));
    else if (kind == SECTION_NAMES && !replay->state->names_ahead)
        return namer_take_section(replay->namer, body);
    return 0;
}

/* A record that the recorder added, which has no time and acts at once. */
static int take_untimed(struct replay *replay, const struct perf_event_header *record,
                        struct tally_error *err)
{
    switch (record->type) {
    case RECORD_FINISHED_ROUND:
        return replay->by_tally ? order_release_all(&replay->order)
                                : order_end_round(&replay->order);
    case RECORD_EVENT_UPDATE:
        return take_update(replay, record_body(record), err);
    default:
        return namer_take_record(replay->namer, record);
    }
}

static void count_loss(struct replay *replay, const struct perf_event_header *record)
{
    struct replay_state *state = replay->state;
    struct cursor body = record_body(record);
    uint64_t first = cursor_u64(&body);
    if (record->type == PERF_RECORD_LOST)
        state->lost_records += cursor_u64(&body);
    else if (!(record->misc & MISC_LOST_TO_FILTER))
        state->lost_samples += first;
    /* Since 6.1 perf ends with each event's total, which the rings have told of already. */
    bool repeats = replay->reader.events.len &&
                   replay->reader.events.items->attr.f.read_format & PERF_READ_LOST;
    replay->lost = repeats ? max_u64(state->lost_records, state->lost_samples)
                           : state->lost_records + state->lost_samples;
}

static int take_change(struct replay *replay, const struct perf_event_header *record)
{
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    struct sideband change;
    int rc = sideband_decode(record, &change);
    if (rc > 0 && change.type == PERF_RECORD_EXIT && replay->options->live_fd)
        return process_retire(&replay->processes, change.tid);
    /* A task is sampled for a moment after its EXIT, so its mappings stay until its id is reused.
     */
    if (rc <= 0 || change.type == PERF_RECORD_EXIT || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
        mode == PERF_RECORD_MISC_GUEST_USER)
        return rc;
    TRY(sideband_apply(&change, &replay->processes, &replay->images));
    if (change.type != PERF_RECORD_FORK || !(record->misc & MISC_FORK_EXEC) ||
        change.pid == change.parent_pid)
        return 0;
    /* It has neither its parent's mappings nor its name. */
    char comm[COMM_SIZE];
    snprintf(comm, sizeof comm, ":%d", change.tid);
    return process_name(&replay->processes, change.pid, change.tid, comm, true);
}

static int take_other(struct replay *replay, const struct perf_event_header *record)
{
    if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)
        count_loss(replay, record);
    replay->throttled += record->type == PERF_RECORD_THROTTLE;
    TRY(take_change(replay, record));
    TRY(namer_take_record(replay->namer, record));
    if (replay->options->watch)
        replay->options->watch(replay->options->context, record,
                               reader_time_of(&replay->reader, record));
    return 0;
}

static int passes_code(struct replay *replay, const struct replayed_sample *hit)
{
    uint64_t version = hit->thread->process->version;
    struct verdict *verdict =
        &replay->state->verdicts[(hash_word(hit->sample.ip + version) >> 32) % VERDICT_SLOTS];
    if (verdict->addr == hit->sample.ip && verdict->version == version)
        return verdict->passes;
    struct code_location place;
    TRY(namer_locate(replay->namer, hit->thread->process, hit->sample.ip, hit->in_kernel, &place));
    const struct filter *filter = &replay->options->filter;
    GUARD(arena_fini) struct arena arena = {0};
    /* By any name that a report may show. */
    const char *name = place.name ? place.name : "[unknown]";
    const char *plain = demangle(name, false, &arena);
    const char *names[] = {name, plain, name_brief(plain, &arena),
                           place.name ? demangle(name, true, &arena) : place_label(&place, &arena)};
    bool passes = false;
    array_each(spelling, names)
        passes |= filter_passes_code(filter, place.file, place.path, *spelling);
    *verdict = (struct verdict){hit->sample.ip, version, passes};
    return passes;
}

/* Returns 1 if the sample is for the caller. */
static int offer(struct replay *replay, const struct replayed_sample *hit, struct tally_error *err)
{
    const struct filter *filter = &replay->options->filter;
    const struct sample *sample = &hit->sample;
    if (!filter->active)
        return 1;
    if (filter->cpus &&
        !(replay->reader.events.items[hit->event].attr.f.sample_type & PERF_SAMPLE_CPU))
        return error_set_hint(err, ENODATA, NO_CPUS_FIX, NO_CPUS_ERROR, replay->reader.name);
    bool in_time = filter_passes_moment(filter, sample->time, sample->cpu,
                                        replay->state->span_first, replay->state->span_last);
    int passes =
        in_time && filter_passes_thread(filter, sample->pid, sample->tid, hit->thread->comm);
    if (passes && (filter->files.len || filter->symbols.len))
        passes = passes_code(replay, hit);
    if (passes)
        return passes;
    replay->filtered++;
    while (replay->hidden.len <= hit->event)
        TRY(vec_push(&replay->hidden, 0));
    replay->hidden.items[hit->event] += in_time ? sample->period : 0;
    return 0;
}

/* The next member of a sampled group, whose period is what its count has grown by. */
static int take_member(struct replay *replay, struct replayed_sample *hit, struct tally_error *err)
{
    struct replay_state *state = replay->state;
    const struct perf_event_attr *attr = &replay->reader.events.items[state->leader.event].attr.f;
    uint64_t count = cursor_u64(&state->members);
    if (!(attr->read_format & PERF_FORMAT_GROUP))
        cursor_take(&state->members, sizeof count * (size_t)__builtin_popcountll(attr->read_format &
                                                                                 PERF_READ_TIMES));
    uint64_t id = cursor_u64(&state->members);
    cursor_take(&state->members, attr->read_format & PERF_READ_LOST ? sizeof count : 0);
    const struct file_event *event = reader_event_by_id(&replay->reader, id);
    if (!event)
        return -EBADMSG;
    /* An inherited event counts for each thread apart. */
    uint64_t key = attr->inherit ? hash_word(id) + state->leader.sample.tid : id;
    uint32_t index = map_get(&state->count_index, key);
    if (index == MAP_NONE) {
        index = (uint32_t)state->counts.len;
        TRY(vec_push(&state->counts, 0));
        TRY(map_put(&state->count_index, key, index));
    }
    *hit = state->leader;
    hit->event = (uint32_t)(event - replay->reader.events.items);
    hit->sample.id = id;
    hit->sample.period = count - state->counts.items[index];
    state->counts.items[index] = count;
    return hit->sample.period ? offer(replay, hit, err) : 0;
}

static struct cursor members_of(const uint64_t *read, uint64_t format)
{
    size_t times = (size_t)__builtin_popcountll(format & PERF_READ_TIMES);
    size_t each = format & PERF_READ_LOST ? 3 : 2;
    if (format & PERF_FORMAT_GROUP)
        return (struct cursor){(const char *)(read + 1 + times), read[0] * each * sizeof *read};
    return (struct cursor){(const char *)read, (each + times) * sizeof *read};
}

static int take_sample(struct replay *replay, const struct perf_event_header *record,
                       struct replayed_sample *hit, struct tally_error *err)
{
    const struct file_event *event = reader_event_of(&replay->reader, record);
    struct sample *sample = &hit->sample;
    if (!event || sample_decode(record, &event->attr.f, sample) < 0)
        return -EBADMSG;
    if (!(event->attr.f.sample_type & PERF_SAMPLE_TID))
        sample->pid = sample->tid = UINT32_MAX;
    hit->thread = thread_get(&replay->processes, (pid_t)sample->pid, (pid_t)sample->tid);
    if (!hit->thread)
        return -ENOMEM;
    hit->event = (uint32_t)(event - replay->reader.events.items);
    hit->misc = record->misc;
    hit->in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    hit->quality = replay->by_tally ? record->misc >> MISC_QUALITY_SHIFT & 3 : STACK_UNCHECKED;
    replay->first_time =
        replay->first_time ? min_u64(replay->first_time, sample->time) : sample->time;
    replay->last_time = max_u64(replay->last_time, sample->time);
    if (!sample->read || !(event->attr.f.read_format & PERF_FORMAT_ID))
        return offer(replay, hit, err);
    replay->state->leader = *hit;
    replay->state->members = members_of(sample->read, event->attr.f.read_format);
    return 0;
}

static void finish(struct replay *replay)
{
    const struct replay_state *state = replay->state;
    replay_hide_progress(replay);
    if (replay->reader.damage)
        replay->damage = arena_printf(&replay->reader.arena,
                                      "%s is incomplete: %s; it is read as far as it goes",
                                      replay->reader.name, replay->reader.damage);
    namer_finish(replay->namer);
    if (state->malformed)
        notes_add(&replay->notes, "%" PRIu64 " malformed record%s passed over", state->malformed,
                  state->malformed == 1 ? " is" : "s are");
    if (state->late_changes)
        notes_add(&replay->notes,
                  "%" PRIu64 " record%s of tasks or mappings came too late to be put in order, so "
                  "some samples may have wrong names",
                  state->late_changes, plural(state->late_changes));
    if (replay->processes.crowded)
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
    const struct reader *reader = &replay->reader;
    GUARD(buf_fini) struct buf text = {0};
    buf_printf(&text, "%" PRIu64 " MB of %s", reader->offset / 1000000, reader->name);
    progress_show(&replay->state->progress,
                  reader->size ? (double)reader->offset / (double)reader->size : -1,
                  buf_text(&text));
}

/* Reads one record. Returns 1 if it is a sample with no time, which needs no ordering. */
static int read_more(struct replay *replay, struct replayed_sample *hit, struct tally_error *err)
{
    struct replay_state *state = replay->state;
    const struct perf_event_header *record;
    int rc = reader_next(&replay->reader, &record, err);
    state->ended = !rc;
    if (rc <= 0)
        return rc ? rc : order_release_all(&replay->order);
    if (state->progress.wanted && ++state->records % RECORDS_PER_LOOK == 0)
        show_progress(replay);
    if (record->type >= RECORD_ATTR)
        return take_untimed(replay, record, err);
    /* tally writes in order. Its records wait all the same, for the names that end their round. */
    if (replay->by_tally)
        return order_put(&replay->order, record, replay->order.released);
    uint64_t time = reader_time_of(&replay->reader, record);
    if (!time || time == UINT64_MAX)
        return record->type == PERF_RECORD_SAMPLE ? take_sample(replay, record, hit, err)
                                                  : take_other(replay, record);
    state->late_changes += time < replay->order.released && record->type <= PERF_RECORD_MMAP2 &&
                           1U << record->type & (1U << PERF_RECORD_MMAP | 1U << PERF_RECORD_MMAP2 |
                                                 1U << PERF_RECORD_COMM | 1U << PERF_RECORD_FORK);
    return order_put(&replay->order, record, time);
}

int replay_next(struct replay *replay, struct replayed_sample *hit, struct tally_error *err)
{
    struct replay_state *state = replay->state;
    for (;;) {
        const struct queued *queued = state->members.left ? NULL : order_take(&replay->order);
        int rc;
        if (queued && queued->record->type == PERF_RECORD_SAMPLE) {
            rc = take_sample(replay, queued->record, hit, err);
        } else if (queued) {
            rc = take_other(replay, queued->record);
        } else if (state->members.left) {
            rc = take_member(replay, hit, err);
        } else if (!state->ended) {
            rc = read_more(replay, hit, err);
        } else {
            finish(replay);
            return 0;
        }
        if (rc == -EBADMSG)
            state->malformed++;
        else if (rc)
            return rc == -ENOMEM ? error_oom(err) : rc;
    }
}
