#include "cmd/serve/profile_sums.h"

#include <inttypes.h>

/* The samples of one thread with one stack. */
struct labelled_sum {
    uint64_t samples, period;
    struct process_labels labels;
};

/* A profile of one span. It owns its stacks and notes, and borrows the rest. */
struct span_profile {
    struct profile profile;
    struct event_total event;
    VEC(struct process_labels) labels; /* by node */
    VEC(uint32_t) frames;
};

int profile_sums_init(struct profile_sums *sums, struct record_stream *stream,
                      const struct cgroup_finder *finder, const string_vec *stems,
                      struct tally_error *err)
{
    *sums = (struct profile_sums){
        finder,
        stems,
        {.input = "the samples", .live = stream, .kinds = REPLAY_TASK, .names.omits_flags = true}};
    return loader_open(&sums->loader, &sums->seen, &sums->replay, KEEP_THREADS | KEEP_ADDRESSES,
                       err);
}

void profile_sums_fini(struct profile_sums *sums)
{
    loader_free(sums->loader);
    profile_fini(&sums->seen);
    task_cgroups_fini(&sums->cgroups);
    vec_fini(&sums->stacks);
    arena_fini(&sums->arena);
}

void profile_sums_begin(struct profile_sums *sums, uint64_t start, uint64_t end)
{
    vec_fini(&sums->stacks);
    arena_fini(&sums->arena);
    task_cgroups_expire(&sums->cgroups);
    sums->start = start;
    sums->end = end;
    sums->total = (struct event_total){0};
    sums->inferred = sums->unlabelled = sums->left_out = 0;
}

static int label(struct profile_sums *sums, const struct thread *thread, const char *cgroup,
                 struct process_labels *labels)
{
    const struct thread *first =
        thread_by_tid(&loader_replay(sums->loader)->processes, thread->process->pid);
    labels->process = arena_strdup(&sums->arena, (first ?: thread)->comm);
    labels->cgroup = cgroup && !*cgroup ? "/" : cgroup;
    return sums->arena.failed ? -ENOMEM : 0;
}

static int add_sample(struct profile_sums *sums, struct replayed_sample *sampled)
{
    if (sampled->sample.time < sums->start || sampled->sample.time >= sums->end)
        return 0;
    const char *stem = sampled->event < sums->stems->len ? sums->stems->items[sampled->event] : "";
    struct task_cgroup cgroup;
    TRY(task_cgroups_find(&sums->cgroups, &loader_replay(sums->loader)->processes, sampled->thread,
                          stem, &cgroup));
    if (sums->finder->globs.len && !finder_covers(sums->finder, cgroup.name ?: stem)) {
        sums->left_out += !cgroup.name || cgroup.is_inferred;
        return 0;
    }
    sums->inferred += cgroup.is_inferred;
    sums->unlabelled += !cgroup.name;
    uint32_t pin;
    TRY(loader_pin(sums->loader, sampled, &pin));
    struct labelled_sum *sum = vec_reach(&sums->stacks, pin);
    if (!sum)
        return -ENOMEM;
    if (!sum->samples)
        TRY(label(sums, sampled->thread, cgroup.name ?: *stem ? stem : NULL, &sum->labels));
    sum->samples++;
    sum->period += sampled->sample.period;
    sums->total.samples++;
    sums->total.period += sampled->sample.period;
    sums->total.qualities[sampled->quality]++;
    return 0;
}

int profile_sums_read(struct profile_sums *sums, struct tally_error *err)
{
    struct replayed_record record;
    int rc;
    while ((rc = replay_next(loader_replay(sums->loader), &record, err)) > 0) {
        rc = record.kind == REPLAY_TASK ? task_cgroups_see(&sums->cgroups, &record)
                                        : add_sample(sums, &record.at);
        if (rc < 0)
            return error_shortage(err, -rc);
    }
    return rc == -EAGAIN ? 0 : rc;
}

static void note_cgroups(const struct profile_sums *sums, struct notes *notes)
{
    if (sums->inferred)
        notes_add(notes,
                  "for %" PRIu64 " sample%s the cgroup is the parent's, since the task exited "
                  "before its own was read",
                  sums->inferred, plural(sums->inferred));
    if (sums->unlabelled)
        notes_add(notes, "for %" PRIu64 " sample%s /proc did not show the task's own cgroup",
                  sums->unlabelled, plural(sums->unlabelled));
    if (sums->left_out)
        notes_add(notes,
                  "-G left out %" PRIu64 " sample%s that may belong here, since /proc did not "
                  "show the task's own cgroup",
                  sums->left_out, plural(sums->left_out));
}

/* All the recording's events are the same clock, so the profile has one. */
static int copy_stack(struct span_profile *span, const struct profile *seen, uint32_t leaf,
                      const struct labelled_sum *sum)
{
    const struct stack_node *nodes = seen->stacks.nodes.items;
    span->frames.len = 0;
    for (uint32_t at = leaf; at != NO_NODE; at = nodes[at].parent)
        TRY(vec_push(&span->frames, nodes[at].frame));
    uint32_t node = NO_NODE;
    for (size_t i = span->frames.len; i-- > 0;)
        TRY(stack_intern(&span->profile.stacks, node, span->frames.items[i], &node));
    struct process_labels *labels = vec_reach(&span->labels, node);
    if (!labels)
        return -ENOMEM;
    *labels = sum->labels;
    span->event.unnamed += profile_leaf(seen, leaf).unnamed ? sum->period : 0;
    return stack_add(&span->profile.stacks,
                     (struct stack_weight){0, node, sum->samples, sum->period});
}

static void span_profile_fini(struct span_profile *span)
{
    stack_table_fini(&span->profile.stacks);
    notes_fini(&span->profile.notes);
    vec_fini(&span->labels);
    vec_fini(&span->frames);
}

int profile_sums_write(struct profile_sums *sums, struct served_profile served,
                       const struct notes *notes, struct buf *out, struct tally_error *err)
{
    const struct profile *seen = &sums->seen;
    TRY(loader_update(sums->loader, err));
    GUARD(span_profile_fini) struct span_profile span = {*seen, *seen->events.items};
    struct profile *profile = &span.profile;
    profile->stacks = (struct stack_table){0};
    profile->notes = (struct notes){0};
    profile->events.items = &span.event;
    profile->events.len = 1;
    profile->first_time = sums->start;
    profile->last_time = sums->end;
    span.event.name = "cpu";
    event_total_add(&span.event, &sums->total);
    for (size_t pin = 0; pin < sums->stacks.len; pin++)
        if (sums->stacks.items[pin].samples &&
            copy_stack(&span, seen, seen->pinned.items[pin], &sums->stacks.items[pin]) < 0)
            return error_oom(err);
    vec_each(note, &seen->notes.lines)
        notes_add(&profile->notes, "%s", *note);
    vec_each(note, &notes->lines)
        notes_add(&profile->notes, "%s", *note);
    note_cgroups(sums, &profile->notes);
    served.labels = span.labels.items;
    bool failed = notes->arena.failed || profile->notes.arena.failed;
    return failed || export_served_pprof(profile, &served, out) < 0 ? error_oom(err) : 0;
}
