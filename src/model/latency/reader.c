#include "model/latency/reader.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "base/bounds.h"
#include "base/hash.h"

struct calling_thread {
    struct open_calls calls, spans;
    uint32_t goroutine; /* 1 more than the index of the latest to hit a probe here; or 0 */
};

struct calling_goroutine {
    struct open_calls calls;
};

static int add_function(struct latency *latency, const char *name)
{
    name = arena_strdup(&latency->profile.arena, name);
    return vec_push(&latency->functions, (struct timed_function){name});
}

int latency_reader_open(struct latency_reader *reader, const struct replay_options *options,
                        struct tally_error *err)
{
    TRY(loader_open(&reader->loader, &reader->latency->profile, options, 0, err));
    vec_each(name, &reader->sites->names)
        if (add_function(reader->latency, *name) < 0)
            return error_oom(err);
    return 0;
}

void latency_reader_fini(struct latency_reader *reader)
{
    vec_each(thread, &reader->threads) {
        open_calls_fini(&thread->calls);
        open_calls_fini(&thread->spans);
    }
    vec_each(goroutine, &reader->goroutines)
        open_calls_fini(&goroutine->calls);
    vec_fini(&reader->threads);
    vec_fini(&reader->goroutines);
    vec_fini(&reader->events);
    map_fini(&reader->goroutine_index);
    if (reader->loader)
        loader_free(reader->loader);
}

static int abandon_thread(struct latency_reader *reader, struct calling_thread *thread)
{
    thread->goroutine = 0;
    return open_calls_abandon(&thread->calls, reader->latency)
               ?: open_calls_abandon(&thread->spans, reader->latency);
}

static int abandon_all(struct latency_reader *reader)
{
    vec_each(thread, &reader->threads)
        TRY(abandon_thread(reader, thread));
    vec_each(goroutine, &reader->goroutines)
        TRY(open_calls_abandon(&goroutine->calls, reader->latency));
    return 0;
}

/* Returns 1 with its index if the region is one that was asked for. */
static int find_region(struct latency_reader *reader, const char *name, uint32_t *index)
{
    struct latency *latency = reader->latency;
    bool is_wanted = false;
    vec_each(pattern, &reader->sites->regions)
        is_wanted |= streq(*pattern, name) || fnmatch(*pattern, name, 0) == 0;
    if (!is_wanted)
        return 0;
    for (*index = 0; *index < latency->functions.len; ++*index)
        if (streq(latency->functions.items[*index].name, name))
            return 1;
    reader->has_too_many_regions = *index >= LIMIT_PROBE_SITES;
    return reader->has_too_many_regions ? 0 : add_function(latency, name) ?: 1;
}

static int take_span(struct latency_reader *reader, struct open_calls *spans, struct probe_hit hit,
                     uint64_t time)
{
    if (hit.region) {
        int rc = find_region(reader, hit.region, &hit.site.begun);
        if (rc <= 0)
            return rc;
        hit.site.ended = hit.site.begun;
    }
    if (hit.site.roles & SITE_ENDS)
        TRY(open_calls_end_span(spans, reader->latency, hit.site.ended, time));
    if (hit.site.roles & SITE_BEGINS)
        TRY(open_calls_begin_span(spans, reader->latency, hit.site.begun, time));
    return 0;
}

/* A goroutine's call can begin on one thread and end on another. */
static struct open_calls *goroutine_calls(struct latency_reader *reader,
                                          struct calling_thread *thread, uint32_t pid,
                                          uint64_t address)
{
    uint64_t key = hash_word(pid) ^ address;
    uint32_t index = map_get(&reader->goroutine_index, key);
    if (index == MAP_NONE) {
        index = (uint32_t)reader->goroutines.len;
        if (!vec_reach(&reader->goroutines, index) ||
            map_put(&reader->goroutine_index, key, index) < 0)
            return NULL;
    }
    thread->goroutine = index + 1;
    return &reader->goroutines.items[index].calls;
}

static int take_hit(struct latency_reader *reader, struct calling_thread *thread,
                    const struct probed_file *file, const struct replayed_sample *sampled)
{
    struct latency *latency = reader->latency;
    const struct sample *sample = &sampled->sample;
    const struct mapping *mapping = process_find(sampled->thread->process, sample->ip);
    struct probe_hit hit;
    latency->hits++;
    if (!mapping || !probe_hit_decode(file, mapping_offset(mapping, sample->ip), sample, &hit)) {
        reader->unread_hits++;
        return 0;
    }
    TRY(take_span(reader, &thread->spans, hit, sample->time));
    struct open_calls *calls = hit.goroutine
                                   ? goroutine_calls(reader, thread, sample->pid, hit.goroutine)
                                   : &thread->calls;
    if (!calls)
        return -ENOMEM;
    unsigned roles = hit.site.roles;
    struct call_point at = {sample->time, hit.sp, hit.return_address};
    at.will_resume = process_find(sampled->thread->process, at.return_address) == mapping &&
                     probed_file_resumes_at(file, mapping_offset(mapping, at.return_address));
    if (roles & SITE_RESUMES)
        TRY(open_calls_return(calls, latency,
                              (struct call_point){at.time, at.sp - hit.call_bytes, sample->ip}));
    if ((roles & SITE_ENTERS) && hit.goroutine)
        latency->functions.items[hit.site.entered].has_gaps = true;
    if (roles & SITE_ENTERS)
        TRY(open_calls_enter(calls, latency, hit.site.entered, at));
    if (roles & (SITE_LEAVES | SITE_REPEATS))
        open_calls_jump(calls, at, roles & SITE_REPEATS);
    return roles & SITE_RETURNS ? open_calls_return(calls, latency, at) : 0;
}

static bool stack_has(const struct profile *profile, uint32_t node, const char *name)
{
    for (; node != NO_NODE; node = profile->stacks.nodes.items[node].parent)
        if (streq(profile_leaf(profile, node).name, name))
            return true;
    return false;
}

static int take_time(struct latency_reader *reader, struct calling_thread *thread,
                     struct replayed_sample *sampled)
{
    const struct latency *latency = reader->latency;
    struct open_calls *of_goroutine =
        thread->goroutine ? &reader->goroutines.items[thread->goroutine - 1].calls : NULL;
    if (of_goroutine && !of_goroutine->nested.len)
        of_goroutine = NULL;
    if (!thread->calls.nested.len && !thread->spans.nested.len && !of_goroutine)
        return 0;
    enum event_role role = loader_replay(reader->loader)->reader.events.items[sampled->event].role;
    struct stack_time time = {0, role, sampled->sample.period};
    TRY(loader_pin(reader->loader, sampled, &time.pin));
    TRY(open_calls_add_time(&thread->calls, time, sampled->sample.time));
    TRY(open_calls_add_time(&thread->spans, time, sampled->sample.time));
    /* The thread may have gone on to other goroutines. */
    if (!of_goroutine ||
        !stack_has(&latency->profile, latency->profile.pinned.items[time.pin],
                   latency->functions.items[vec_last(&of_goroutine->nested)->function].name))
        return 0;
    return open_calls_add_time(of_goroutine, time, sampled->sample.time);
}

static int take_record(struct latency_reader *reader, struct replayed_record *record)
{
    /* A later call's return must not pass for that of a call whose own was lost. */
    if (record->kind == REPLAY_LOSS)
        return abandon_all(reader);
    if (!record->at.thread)
        return 0;
    struct calling_thread *thread = vec_reach(&reader->threads, record->at.thread->index);
    if (!thread)
        return -ENOMEM;
    if (record->kind == REPLAY_TASK)
        return record->sideband.type != PERF_RECORD_COMM || record->sideband.is_exec
                   ? abandon_thread(reader, thread)
                   : 0;
    for (size_t i = 0; i < reader->events.len; i++)
        if (reader->events.items[i] == record->at.event)
            return take_hit(reader, thread, &reader->sites->files.items[i], &record->at);
    return take_time(reader, thread, &record->at);
}

int latency_reader_run(struct latency_reader *reader, struct tally_error *err)
{
    struct replayed_record record;
    int rc;
    while ((rc = replay_next(loader_replay(reader->loader), &record, err)) > 0)
        if (take_record(reader, &record) < 0)
            return error_oom(err);
    return rc == -EAGAIN ? 0 : rc;
}

static void add_notes(const struct latency_reader *reader, struct notes *notes)
{
    vec_each(line, &reader->sites->notes.lines)
        notes_add(notes, "%s", *line);
    if (loader_replay(reader->loader)->lost)
        notes_add(notes, "records were lost, so there were more calls than are counted, and a long "
                         "one may be two; raise -m, or time a function that is called less often");
    if (reader->unread_hits)
        notes_add(notes, "%" PRIu64 " hit%s of probes could not be read, so calls are missing",
                  reader->unread_hits, plural(reader->unread_hits));
    if (reader->has_too_many_regions)
        notes_add(notes, "only the first %d names of regions are timed", LIMIT_PROBE_SITES);
    if (reader->goroutines.len)
        notes_add(notes, "a parked goroutine has no thread to sample: durations include that time, "
                         "and the causes show it as [not sampled]");
    vec_each(function, &reader->latency->functions) {
        if (function->unfinished)
            notes_add(notes,
                      "%s: %" PRIu64 " more call%s began and had no return, as after longjmp, an "
                      "exception, an exit, a loss or the end of the recording",
                      function->name, function->unfinished, plural(function->unfinished));
        if (function->cut_short)
            notes_add(notes,
                      "%s: the time of %" PRIu64 " call%s ends at a tail call that cannot be "
                      "followed, and leaves out the function called; time that one, or the caller",
                      function->name, function->cut_short, plural(function->cut_short));
    }
}

int latency_reader_finish(struct latency_reader *reader, struct tally_error *err)
{
    struct profile *profile = &reader->latency->profile;
    TRY(latency_reader_run(reader, err));
    TRY(loader_update(reader->loader, err));
    if (abandon_all(reader) < 0 || latency_conclude(reader->latency) < 0)
        return error_oom(err);
    add_notes(reader, &profile->notes);
    return profile->arena.failed || profile->notes.arena.failed ? error_oom(err) : 0;
}
