/* Reads a recording's samples into a profile. */
#include "base/map.h"
#include "model/profile/fold_kernel.h"
#include "model/profile/offsets.h"
#include "model/profile/resolver.h"
#include "model/profile/stack_batch.h"
#include "trace/replay/header.h"

enum {
    SAMPLES_PER_RUN = 1 << 16, /* of a live input, so that its viewer gets a turn */
};

struct loader {
    struct profile *profile;
    struct replay replay;
    struct location_resolver resolver;
    uint32_t marks[LOCATION_KINDS]; /* each mark's location, or NO_LOCATION before its first use */
    struct stack_batch batch;
    struct map pins; /* from the hash of a stack's frames to its index among the pinned nodes */
    uint64_t max_frames;
    uint64_t period; /* of all events */
};

static int push_mark(struct loader *l, enum location_kind mark)
{
    if (l->marks[mark] == NO_LOCATION)
        TRY(intern_mark(&l->profile->table, mark, &l->marks[mark]));
    return stack_batch_push(&l->batch, l->marks[mark]);
}

static int push_inline_list(struct loader *l, uint32_t position)
{
    for (const uint32_t *at = &l->resolver.inline_lists.items[position]; *at != NO_LOCATION; at++)
        TRY(stack_batch_push(&l->batch, *at));
    return 0;
}

static inline int push_frame(struct loader *l, const struct process *process,
                             const struct stack_frame *frame, bool is_leaf)
{
    uint32_t resolved;
    TRY(is_leaf ? resolve_leaf(&l->resolver, process, frame, &resolved)
                : resolve_frame(&l->resolver, process, frame, &resolved));
    return UNLIKELY(resolved & INLINE_LIST) ? push_inline_list(l, resolved ^ INLINE_LIST)
                                            : stack_batch_push(&l->batch, resolved);
}

static int push_frames(struct loader *l, struct replayed_sample *sampled)
{
    const struct process *process = sampled->thread->process;
    const struct stack_frame *frames;
    size_t whole = replay_stack(&l->replay, sampled, &frames);
    size_t count = l->max_frames ? min_u64(whole, l->max_frames) : whole;
    for (size_t i = 1; i < count; i++)
        resolver_prefetch(&l->resolver, process, &frames[i]);
    if (sampled->quality == STACK_CUT || count < whole)
        TRY(push_mark(l, LOCATION_CUT));
    else if (sampled->quality == STACK_JOINED)
        TRY(push_mark(l, LOCATION_JOINED));
    for (size_t i = count; i-- > 0;)
        TRY(push_frame(l, process, &frames[i], i == 0));
    return 0;
}

static int push_stack(struct loader *l, struct replayed_sample *sampled)
{
    enum event_role role = l->replay.reader.events.items[sampled->event].role;
    if (!(l->profile->keep & KEEP_ONLY_LEAVES)) {
        TRY(push_frames(l, sampled));
    } else if (role <= ROLE_ON_CPU) {
        struct stack_frame leaf = replay_leaf(&l->replay, sampled);
        TRY(push_frame(l, sampled->thread->process, &leaf, true));
    }
    if (role <= ROLE_ON_CPU)
        return 0;
    return push_mark(l, role == ROLE_WAITING ? LOCATION_WAITING : LOCATION_PREEMPTED);
}

static int add_events(struct loader *l)
{
    struct profile *profile = l->profile;
    while (profile->events.len < l->replay.reader.events.len) {
        const union perf_attr *attr = &l->replay.reader.events.items[profile->events.len].attr;
        TRY(vec_push(&profile->events,
                     (struct event_total){
                         .name = "",
                         .is_time = perf_is_software(attr, PERF_COUNT_SW_CPU_CLOCK) ||
                                    perf_is_software(attr, PERF_COUNT_SW_TASK_CLOCK),
                         .has_stacks = attr->f.sample_type & PERF_SAMPLE_CALLCHAIN,
                         .has_cpus = attr->f.sample_type & PERF_SAMPLE_CPU,
                         .user_only = attr->f.exclude_kernel,
                     }));
    }
    return 0;
}

static int add_sample(struct loader *l, struct replayed_sample *sampled)
{
    struct profile *profile = l->profile;
    if (UNLIKELY(sampled->event >= profile->events.len))
        TRY(add_events(l));
    uint64_t period = sampled->sample.period;
    if (UNLIKELY(period > LIMIT_TOTAL_PERIOD - l->period)) {
        notes_add(&profile->notes, "samples are left out, since their periods are too large to "
                                   "add up; the recording is probably damaged");
        return 0;
    }
    l->period += period;
    uint32_t root;
    const struct process *process;
    struct stack_frame upcoming;
    if (!l->resolver.has_spans && replay_upcoming(&l->replay, &process, &upcoming))
        resolver_prefetch(&l->resolver, process, &upcoming);
    TRY(resolve_root(&l->resolver, sampled, &root));
    TRY(stack_batch_push(&l->batch, root));
    TRY(push_stack(l, sampled));
    struct event_total *total = &profile->events.items[sampled->event];
    total->samples++;
    total->steady += sampled->is_steady;
    total->period += period;
    total->period_squares += (double)period * (double)period;
    total->qualities[sampled->quality]++;
    profile->qualities[sampled->quality]++;
    return stack_batch_add(&l->batch, sampled->event, sampled->sample.time, period);
}

static int apply_late_names(struct loader *l)
{
    uint32_t *replacements;
    int rc = resolver_retry_names(&l->resolver, &replacements);
    if (rc > 0) {
        stack_batch_fini(&l->batch);
        rc = profile_replace_locations(l->profile, replacements);
    }
    free(replacements);
    return rc;
}

static void update_text(struct profile *profile, const char **field, const char *text)
{
    if (!*field || !streq(*field, text))
        *field = arena_strdup(&profile->arena, text);
}

static int update_origin(struct profile *profile, struct replay *replay)
{
    struct perfdata_reader *reader = &replay->reader;
    update_text(profile, &profile->input, reader->name);
    update_text(profile, &profile->host, reader_feature_text(reader, FEATURE_HOSTNAME));
    update_text(profile, &profile->release, reader_feature_text(reader, FEATURE_OS_RELEASE));
    update_text(profile, &profile->arch, reader_feature_text(reader, FEATURE_ARCH));
    profile->sampler = replay->sampler;
    if (profile->header.len)
        return 0;
    profile->command = replay_command(replay, &profile->arena);
    return reader->events.len ? replay_header(replay, &profile->arena, &profile->header) : 0;
}

/* Updates everything that is not maintained sample by sample. */
static int update_summary(struct loader *l)
{
    struct profile *profile = l->profile;
    struct replay *replay = &l->replay;
    TRY(stack_batch_flush(&l->batch));
    TRY(add_events(l));
    TRY(apply_late_names(l));
    if (profile->keep & KEEP_KERNEL_FOLDED) {
        stack_batch_fini(&l->batch);
        TRY(profile_fold_kernel(profile));
    }
    resolver_complete_mappings(&l->resolver);
    for (uint32_t i = 0; i < profile->events.len; i++) {
        struct event_total *total = &profile->events.items[i];
        update_text(profile, &total->name, replay_event_name(replay, i));
        total->role = replay->reader.events.items[i].role;
        total->is_time |= total->role != ROLE_PLAIN;
        total->is_bytes =
            streq(total->name, ALLOC_BYTES_NAME) || streq(total->name, LIVE_BYTES_NAME);
        total->hidden = i < replay->hidden.len ? replay->hidden.items[i] : 0;
        total->unnamed = 0;
    }
    vec_each(weight, &profile->stacks.weights)
        if (profile_leaf(profile, weight->node).unnamed)
            profile->events.items[weight->event].unnamed += weight->period;
    profile_sort_by_time(profile);
    profile->first_time = replay->first_time;
    profile->last_time = replay->last_time;
    profile->lost = replay->lost;
    profile->throttled = replay->throttled;
    profile->filtered = replay->filtered;
    vec_each(note, &replay->notes.lines)
        notes_add(&profile->notes, "%s", *note);
    filter_check_times(&replay->options->filter, replay->first_time, replay->last_time,
                       &profile->notes);
    if (replay->has_folded)
        notes_add(&profile->notes, "the frames of interpreters and virtual machines are folded%s",
                  replay->options->names.omits_flags ? "" : "; --show-plumbing shows them");
    if (replay->damage)
        update_text(profile, &profile->damage, replay->damage);
    TRY(update_origin(profile, replay));
    return profile->arena.failed || profile->notes.arena.failed || replay->notes.arena.failed
               ? -ENOMEM
               : 0;
}

int loader_open(struct loader **loader, struct profile *profile,
                const struct replay_options *options, unsigned keep, struct tally_error *err)
{
    struct loader *l = *loader = calloc(1, sizeof *l);
    if (!l)
        return error_oom(err);
    l->profile = l->resolver.profile = l->batch.profile = profile;
    l->resolver.replay = &l->replay;
    array_each(mark, l->marks)
        *mark = NO_LOCATION;
    l->max_frames = options->max_frames;
    /* The way into the kernel is among the callers. */
    profile->keep = keep & KEEP_KERNEL_FOLDED ? keep & ~(unsigned)KEEP_ONLY_LEAVES : keep;
    profile->input = profile->command = profile->host = profile->release = profile->arch = "";
    TRY(replay_open(&l->replay, options, err));
    if (!options->live && !(keep & (KEEP_LINES | KEEP_INLINED)) && !options->filter.active)
        symbolizer_defer_kernel(l->replay.symbolizer);
    return 0;
}

int loader_run(struct loader *l, struct tally_error *err)
{
    struct replayed_record record;
    int rc = 1;
    for (size_t taken = 0; rc > 0 && (!l->replay.reader.is_live || taken < SAMPLES_PER_RUN);
         taken++) {
        rc = replay_next(&l->replay, &record, err);
        if (rc > 0 && add_sample(l, &record.at) < 0)
            return error_oom(err);
    }
    if (rc < 0 && rc != -EAGAIN)
        return rc;
    TRY(loader_update(l, err));
    return rc != 0;
}

int loader_update(struct loader *l, struct tally_error *err)
{
    return update_summary(l) < 0 ? error_oom(err) : replay_check(&l->replay, err);
}

struct replay *loader_replay(struct loader *l)
{
    return &l->replay;
}

struct image *loader_image(const struct loader *l, uint32_t mapping)
{
    return resolver_image(&l->resolver, mapping);
}

int loader_pin(struct loader *l, struct replayed_sample *sampled, uint32_t *pin)
{
    struct profile *profile = l->profile;
    uint32_t root;
    TRY(resolve_root(&l->resolver, sampled, &root));
    TRY(stack_batch_push(&l->batch, root));
    TRY(push_frames(l, sampled));
    uint64_t hash = 0;
    vec_each(frame, &l->batch.frames)
        hash = hash_word(hash + *frame + 1);
    *pin = map_get(&l->pins, hash);
    if (*pin == MAP_NONE) {
        uint32_t node = NO_NODE;
        vec_each(frame, &l->batch.frames)
            TRY(stack_intern(&profile->stacks, node, *frame, &node));
        *pin = (uint32_t)profile->pinned.len;
        TRY(vec_push(&profile->pinned, node) ?: map_put(&l->pins, hash, *pin));
    }
    l->batch.frames.len = 0;
    return 0;
}

void loader_drop_samples(struct loader *l)
{
    struct profile *profile = l->profile;
    stack_table_fini(&profile->stacks);
    vec_fini(&profile->timed_samples);
    vec_each(total, &profile->events)
        event_total_clear(total);
    memset(profile->qualities, 0, sizeof profile->qualities);
    vec_fini(&l->replay.hidden);
    l->period = 0;
    l->replay.first_time = profile->first_time = profile->last_time;
    l->replay.filtered = profile->filtered = 0;
    stack_batch_fini(&l->batch);
}

void loader_free(struct loader *l)
{
    if (!l)
        return;
    replay_close(&l->replay);
    resolver_fini(&l->resolver);
    stack_batch_fini(&l->batch);
    map_fini(&l->pins);
    free(l);
}

int profile_read(struct profile *profile, const struct replay_options *options, unsigned keep,
                 struct tally_error *err)
{
    struct loader *loader;
    int rc = loader_open(&loader, profile, options, keep, err);
    if (rc == 0)
        rc = loader_run(loader, err);
    loader_free(loader);
    stack_table_drop_indices(&profile->stacks);
    return rc < 0 ? rc : 0;
}
