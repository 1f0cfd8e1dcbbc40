#include "lib/api/handle.h"

#include "base/bounds.h"

enum {
    KNOWN_FLAGS = TALLY_STOPPED | TALLY_STRICT | TALLY_NO_INHERIT | TALLY_NO_USER_READS,
};

int handle_copy_in(void *ours, size_t our_size, const void *theirs, const char *type,
                   struct tally_error *err)
{
    memset(ours, 0, our_size);
    if (!theirs)
        return 0;
    size_t size = *(const size_t *)theirs;
    if (size < sizeof size || size > LIMIT_STRUCT)
        return error_set(err, EINVAL, "the member `size` must be sizeof(struct %s)", type);
    for (size_t i = our_size; i < size; i++)
        if (((const char *)theirs)[i])
            return error_set_hint(err, E2BIG, "upgrade libtally",
                                  "struct %s uses a member that libtally " TALLY_VERSION " lacks",
                                  type);
    memcpy(ours, theirs, min_u64(size, our_size));
    return 0;
}

int handle_copy_out(void *theirs, const void *ours, size_t our_size)
{
    size_t size = theirs ? *(const size_t *)theirs : 0;
    if (size < sizeof size || size > LIMIT_STRUCT)
        return -EINVAL;
    memset(theirs, 0, size);
    memcpy(theirs, ours, min_u64(size, our_size));
    *(size_t *)theirs = size;
    return 0;
}

static int check_options(const struct tally_options *options, struct tally_error *err)
{
    enum tally_target target = options->target;
    if ((unsigned)target > TALLY_CGROUP || (options->flags & ~(unsigned)KNOWN_FLAGS))
        return error_set(err, EINVAL,
                         "libtally " TALLY_VERSION " does not know that target or flag");
    if (target == TALLY_PROCESS || target == TALLY_THREAD
            ? options->pid <= 0 || options->pid > INT_MAX
            : options->pid != 0)
        return error_set(err, EINVAL, "a pid goes with the targets TALLY_PROCESS and TALLY_THREAD");
    if (options->cpus && target < TALLY_CPUS)
        return error_set(err, EINVAL, "`cpus` goes with the targets TALLY_CPUS and TALLY_CGROUP");
    if ((options->cgroup != NULL) != (target == TALLY_CGROUP))
        return error_set(err, EINVAL, "a cgroup goes with the target TALLY_CGROUP");
    return 0;
}

static int choose_cpus(struct api_handle *handle, struct target *target, struct tally_error *err)
{
    const struct tally_options *options = &handle->options;
    struct arena *arena = &handle->events.arena;
    target->kind = TARGET_CPUS;
    if (options->cpus) {
        target->cpus = handle->cpus = arena_new(arena, struct cpuset, 1);
        TRY(handle->cpus ? cpuset_choose(handle->cpus, options->cpus, err) : error_oom(err));
    }
    const struct cgroup *cgroup = NULL;
    if (options->cgroup)
        TRY(cgroup_find(options->cgroup, arena, &cgroup, err));
    vec_each(event, &handle->events.events)
        event->cgroup = cgroup;
    return 0;
}

int handle_plan(struct api_handle *handle, const char *events, const struct tally_options *options,
                bool sampled, struct tally_error *err)
{
    event_list_init(&handle->events);
    TRY(handle_copy_in(&handle->options, sizeof handle->options, options, "tally_options", err));
    options = &handle->options;
    TRY(check_options(options, err));
    if (!events)
        return error_set(err, EINVAL, "the event list is NULL");
    TRY(event_list_add(&handle->events, events, err));
    if (options->filter)
        TRY(event_list_filter(&handle->events, options->filter, err));

    struct target target = {.kind = TARGET_SELF, .sampled = sampled};
    if (options->target >= TALLY_CPUS) {
        TRY(choose_cpus(handle, &target, err));
    } else if (options->target != TALLY_THIS_THREAD) {
        handle->id = options->pid ? (pid_t)options->pid : getpid();
        target.kind = options->target == TALLY_THREAD ? TARGET_THREADS : TARGET_PROCESSES;
        target.ids = &handle->id;
        target.id_count = 1;
        target.inherit = target.kind == TARGET_PROCESSES && !(options->flags & TALLY_NO_INHERIT);
        target.by_cpu = sampled && target.inherit; /* an inherited event has a ring only if bound */
    }
    return plan_build(&handle->plan, &handle->events, &target, err);
}

int handle_refusal(const struct series *series, const struct absence *absence,
                   struct tally_error *err)
{
    return error_set_hint(err, absence->state == TALLY_NOT_PERMITTED ? EACCES : EOPNOTSUPP,
                          absence->fix, "%s: %s", series->name, absence->reason);
}

static int check_strict(const struct plan *plan, struct tally_error *err)
{
    vec_each(series, &plan->series) {
        if (series->absent.reason && !series->hidden)
            return handle_refusal(series, &series->absent, err);
        if (series->hidden || !(series->caveats & CAVEATS_SUBSTITUTED))
            continue;
        if (series->refused.reason)
            return handle_refusal(series, &series->refused, err);
        GUARD(buf_fini) struct buf words = {0};
        notes_describe_series(series, &words);
        if (words.failed)
            return error_oom(err);
        return error_set(err, EOPNOTSUPP, "%s: %s", series->event->name, buf_text(&words));
    }
    return 0;
}

int handle_open(struct api_handle *handle, struct tally_error *err)
{
    TRY(counter_set_open(&handle->set, &handle->plan, 0, &handle->notes, err));
    if (handle->options.flags & TALLY_STRICT)
        TRY(check_strict(&handle->plan, err));
    notes_add_plan(&handle->notes, &handle->plan);
    /* A program may hold many handles for long; only removing probes needs tracefs again. */
    if (!handle->set.probes.len)
        fd_close(&handle->events.tracefs);
    return handle->notes.arena.failed ? error_oom(err) : 0;
}

void handle_fini(struct api_handle *handle)
{
    counter_set_close(&handle->set);
    plan_fini(&handle->plan);
    notes_fini(&handle->notes);
    event_list_fini(&handle->events);
}

int handle_switch(struct api_handle *handle, bool on)
{
    if (handle->set.owner != getpid())
        return -EPERM;
    counter_set_switch(&handle->set, NULL, on);
    return counter_set_check(&handle->set, NULL);
}

const char *handle_note(const struct api_handle *handle, size_t index)
{
    return index < handle->notes.lines.len ? handle->notes.lines.items[index] : NULL;
}

const char *tally_version(void)
{
    return TALLY_VERSION;
}

const char *tally_state_name(enum tally_state state)
{
    return state_name(state);
}
