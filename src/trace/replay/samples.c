/* Samples: decoding, the members of sampled groups, and the filter. */
#include "symbols/image/demangle.h"
#include "symbols/image/short_names.h"
#include "trace/replay/internal.h"

/* A guest's addresses mean nothing on the host, and its user stack is that of the VMM's ioctl(). */
static void label_guest(struct replayed_sample *sampled)
{
    unsigned mode = sampled->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (LIKELY(mode != PERF_RECORD_MISC_GUEST_KERNEL && mode != PERF_RECORD_MISC_GUEST_USER))
        return;
    sampled->sample.ip = GUEST_ADDRESS;
    sampled->sample.chain_len = sampled->sample.branch_count = 0;
    sampled->sample.registers = NULL;
    sampled->quality = STACK_COMPLETE;
}

static int passes_code(struct replay *replay, const struct replayed_sample *sampled)
{
    uint64_t version = sampled->thread->process->version;
    struct stack_frame leaf = {sampled->sample.ip,
                               .kind = sampled->in_kernel ? FRAME_KERNEL : FRAME_USER};
    if (replay->state->roles)
        leaf = replay_leaf(replay, sampled);
    struct filter_cache_slot *slot =
        &replay->state->filter_cache[(hash_word(leaf.addr + version) >> 32) % FILTER_CACHE_SLOTS];
    if (slot->addr == leaf.addr && slot->version == version)
        return slot->passes;
    struct code_location location;
    TRY(symbolizer_locate(replay->symbolizer, sampled->thread->process, leaf.addr,
                          leaf.kind == FRAME_KERNEL, &location));
    const struct filter *filter = &replay->options->filter;
    GUARD(arena_fini) struct arena arena = {0};
    /* By any name that a report may show. */
    const char *name = location.name ? location.name : "[unknown]";
    const char *plain = demangle(name, false, &arena);
    const char *names[] = {name, plain, name_without_tier(name, &arena), name_brief(plain, &arena),
                           location.name ? demangle(name, true, &arena)
                                         : code_location_label(&location, &arena)};
    bool passes = false;
    array_each(spelling, names)
        passes |= filter_passes_code(filter, location.file, location.path, *spelling);
    *slot = (struct filter_cache_slot){leaf.addr, version, passes};
    return arena.failed ? -ENOMEM : passes;
}

/* A sample of time off the CPU is written when that time ends. */
static bool is_span(const struct file_event *event, const struct sample *sample)
{
    return event->role > ROLE_ON_CPU && sample->period < sample->time;
}

/* Returns 1 if the sample passes; otherwise counts it as filtered. */
static int apply_filter(struct replay *replay, struct replayed_sample *sampled,
                        struct tally_error *err)
{
    const struct filter *filter = &replay->options->filter;
    struct sample *sample = &sampled->sample;
    if (filter->cpus &&
        !(replay->reader.events.items[sampled->event].attr.f.sample_type & PERF_SAMPLE_CPU))
        return error_set_hint(err, ENODATA, NO_CPUS_FIX, NO_CPUS_ERROR, replay->reader.name);
    uint64_t start = replay->first_time;
    uint64_t first = replay->state->span_first, last = replay->state->span_last;
    bool in_time;
    if (filter->times.len && !replay->options->keeps_spans_whole &&
        is_span(&replay->reader.events.items[sampled->event], sample)) {
        sample->period =
            filter_clip_span(filter, sample->period, &sample->time, start, first, last);
        in_time = sample->period && (!filter->cpus || cpuset_has(filter->cpus, (int)sample->cpu));
    } else {
        in_time = filter_passes_time_and_cpu(filter, sample->time, sample->cpu, start, first, last);
    }
    int passes =
        in_time && filter_passes_thread(filter, sample->pid, sample->tid, sampled->thread->comm);
    if (passes && (filter->files.len || filter->symbols.len))
        passes = passes_code(replay, sampled);
    if (passes)
        return passes;
    replay->filtered++;
    uint64_t *hidden = vec_reach(&replay->hidden, sampled->event);
    if (!hidden)
        return -ENOMEM;
    *hidden += in_time ? sample->period : 0;
    return 0;
}

/*
 * A clock's timer stops while its thread is off the CPU, and goes on from there. So a thread has no
 * gaps, unless some of its samples are left out; then only their times can tell.
 */
static int find_steady(struct replay *replay, struct replayed_sample *sampled)
{
    const union perf_attr *attr = &replay->reader.events.items[sampled->event].attr;
    uint64_t period = attr->f.freq && attr->f.sample_freq ? NS_PER_SEC / attr->f.sample_freq
                                                          : attr->f.sample_period;
    if (sampled->sample.period != period || !(perf_is_software(attr, PERF_COUNT_SW_CPU_CLOCK) ||
                                              perf_is_software(attr, PERF_COUNT_SW_TASK_CLOCK)))
        return 0;
    struct clock_tick *last = vec_reach(&replay->state->ticks, sampled->thread->index);
    if (!last)
        return -ENOMEM;
    bool sees_all = !attr->f.exclude_user && !attr->f.exclude_kernel && !attr->f.exclude_idle &&
                    !replay->options->filter.active;
    sampled->is_steady = last->time && last->event == sampled->event &&
                         (sees_all || sampled->sample.time - last->time < period + period / 2);
    *last = (struct clock_tick){sampled->sample.time, sampled->event};
    return 0;
}

static inline int deliver(struct replay *replay, struct replayed_record *out,
                          struct tally_error *err)
{
    out->kind = REPLAY_SAMPLE;
    int passes = replay->options->filter.active ? apply_filter(replay, &out->at, err) : 1;
    if (passes <= 0)
        return passes;
    if (UNLIKELY(replay->options->finds_steady))
        TRY(find_steady(replay, &out->at));
    struct inline_hint *hint = &replay->state->inline_hint;
    if (LIKELY(hint->skips))
        hint->skips--;
    else
        TRY(inline_hint_pick(hint, replay, &out->at));
    return replay->options->kinds & (REPLAY_WAKEUP | REPLAY_SWITCH) ? replay_take_sched(replay, out)
                                                                    : 1;
}

/* The period of a group's member is what its count has grown by. */
int replay_take_member(struct replay *replay, struct replayed_record *out, struct tally_error *err)
{
    struct replayed_sample *sampled = &out->at;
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
    *sampled = state->leader;
    sampled->event = (uint32_t)(event - replay->reader.events.items);
    sampled->sample.id = id;
    sampled->sample.period = count - state->counts.items[index];
    state->counts.items[index] = count;
    return sampled->sample.period ? deliver(replay, out, err) : 0;
}

static struct cursor members_of(const uint64_t *read, uint64_t format)
{
    size_t times = (size_t)__builtin_popcountll(format & PERF_READ_TIMES);
    size_t each = format & PERF_READ_LOST ? 3 : 2;
    if (format & PERF_FORMAT_GROUP)
        return (struct cursor){(const char *)(read + 1 + times), read[0] * each * sizeof *read};
    return (struct cursor){(const char *)read, (each + times) * sizeof *read};
}

/* `has_waited` says that the record comes from those that were held for their user frames. */
static inline int take_sample(struct replay *replay, const struct perf_event_header *record,
                              bool has_waited, struct replayed_record *out, struct tally_error *err)
{
    struct replayed_sample *sampled = &out->at;
    const struct file_event *event = reader_event_of(&replay->reader, record);
    struct sample *sample = &sampled->sample;
    if (!event || sample_decode(record, &event->attr.f, sample) < 0)
        return -EBADMSG;
    if (!(event->attr.f.sample_type & PERF_SAMPLE_TID))
        sample->pid = sample->tid = UINT32_MAX;
    sampled->thread = thread_get(&replay->processes, (pid_t)sample->pid, (pid_t)sample->tid);
    if (!sampled->thread)
        return -ENOMEM;
    process_set_time(&replay->processes, sampled->thread->process, sample->time);
    sampled->event = (uint32_t)(event - replay->reader.events.items);
    sampled->misc = record->misc;
    sampled->in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    sampled->quality = reader_stack_quality(&replay->reader, record);
    sampled->is_steady = false;
    if (UNLIKELY(sample_is_deferred(sample))) {
        if (!has_waited)
            return deferred_hold(&replay->state->deferred, sample->tid, record);
        int is_whole = deferred_stitch(&replay->state->deferred, sample);
        TRY(is_whole);
        sampled->quality = is_whole ? sampled->quality : STACK_CUT;
    }
    label_guest(sampled);
    uint64_t start = sample->time - (is_span(event, sample) ? sample->period : 0);
    replay->first_time = replay->first_time ? min_u64(replay->first_time, start) : start;
    replay->last_time = max_u64(replay->last_time, sample->time);
    if (!sample->read || !(event->attr.f.read_format & PERF_FORMAT_ID))
        return deliver(replay, out, err);
    replay->state->leader = *sampled;
    replay->state->members = members_of(sample->read, event->attr.f.read_format);
    return 0;
}

int replay_take_sample(struct replay *replay, const struct perf_event_header *record,
                       struct replayed_record *out, struct tally_error *err)
{
    return take_sample(replay, record, false, out, err);
}

int replay_take_deferred(struct replay *replay, struct replayed_record *out,
                         struct tally_error *err)
{
    return take_sample(replay, deferred_take(&replay->state->deferred), true, out, err);
}

bool replay_upcoming(const struct replay *replay, const struct process **process,
                     struct stack_frame *leaf)
{
    enum {
        RECORDS_AHEAD = 8
    };
    const struct perf_event_header *record = feed_peek(&replay->state->feed, RECORDS_AHEAD);
    uint32_t tid;
    if (!record || !replay->reader.events.len ||
        !sample_peek(record, replay->reader.events.items->attr.f.sample_type, &leaf->addr, &tid))
        return false;
    const struct thread *thread = replay->processes.recent[tid % RECENT_THREADS];
    bool in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    leaf->kind = in_kernel ? FRAME_KERNEL : FRAME_USER;
    leaf->is_return_address = false;
    *process = thread ? thread->process : NULL;
    return thread;
}
