#include "model/latency/latency.h"

enum {
    BUCKETS_PER_CLASS = DURATION_STEPS / 8,
    SLOW_MEDIANS = 3, /* a call that is not this many times the median is hardly slow */
};

void latency_fini(struct latency *latency)
{
    vec_each(function, &latency->functions) {
        vec_each(class, &function->classes) {
            vec_fini(&class->times);
            map_fini(&class->index);
        }
        vec_fini(&function->classes);
        vec_fini(&function->causes);
        durations_fini(&function->durations);
    }
    vec_fini(&latency->functions);
    profile_fini(&latency->profile);
}

static size_t class_of(const struct latency *latency, uint64_t ns)
{
    return latency->threshold_ns ? ns >= latency->threshold_ns
                                 : duration_bucket(ns) / BUCKETS_PER_CLASS;
}

int latency_add_call(struct latency *latency, uint32_t function, uint64_t ns,
                     const stack_time_vec *times)
{
    struct timed_function *timed = &latency->functions.items[function];
    size_t index = class_of(latency, ns);
    struct duration_class *class = vec_reach(&timed->classes, index);
    TRY(class ? durations_add(&timed->durations, ns) : -ENOMEM);
    class->calls++;
    class->ns += ns;
    vec_each(time, times) {
        uint64_t key = (uint64_t)time->role << 32 | time->pin;
        uint32_t known = map_get(&class->index, key);
        if (known != MAP_NONE) {
            class->times.items[known].ns += time->ns;
            continue;
        }
        TRY(map_put(&class->index, key, (uint32_t) class->times.len));
        TRY(vec_push(&class->times, *time));
    }
    return 0;
}

/* The slowest 1%, or fewer if only those stand out from the median. */
static uint64_t choose_threshold(const struct latency *latency, const struct durations *durations)
{
    uint64_t ns = durations_percentile(durations, 99);
    uint64_t far = SLOW_MEDIANS * durations_percentile(durations, 50);
    ns = far <= durations->max ? max_u64(ns, far) : ns;
    return duration_bucket_start((unsigned)class_of(latency, ns) * BUCKETS_PER_CLASS);
}

/* The classes from `first` up to `end`. */
struct class_range {
    size_t first, end;
    uint64_t calls, ns, off_cpu_ns, sampled_ns;
};

static struct class_range sum_classes(const struct timed_function *function, size_t first,
                                      size_t end)
{
    struct class_range range = {first, min_u64(end, function->classes.len)};
    for (size_t i = first; i < range.end; i++) {
        const struct duration_class *class = &function->classes.items[i];
        range.calls += class->calls;
        range.ns += class->ns;
        vec_each(time, &class->times)
            *(time->role != ROLE_ON_CPU ? &range.off_cpu_ns : &range.sampled_ns) += time->ns;
    }
    return range;
}

/* Whether the stack is in the kernel's handling of a probe, or in the instruction that it moved. */
static bool is_in_probe(const struct profile *profile, uint32_t node)
{
    for (; node != NO_NODE; node = profile->stacks.nodes.items[node].parent) {
        struct location_info frame = profile_leaf(profile, node);
        if (!frame.in_kernel)
            return after_prefix(frame.name, "[uprobes]");
        if (strstr(frame.name, "uprobe") || strstr(frame.name, "int3") ||
            strstr(frame.name, "exc_debug"))
            return true;
    }
    return false;
}

static int intern_probes(struct profile *profile, uint32_t *location)
{
    struct location_line line = {0};
    TRY(intern_function(&profile->table, (struct function){"[probes]", "[probes]", "", ""},
                        &profile->arena, &line.function));
    return intern_code(&profile->table, NO_MAPPING, 0, &line, 1, location);
}

/*
 * The paths through the kernel would split one cause into many, so a stack ends at the way in.
 * Preemption and the probes have no stack: the code that they stopped is not their cause.
 */
static int node_of_cause(struct profile *profile, const struct stack_time *time, uint32_t *node)
{
    *node = profile->pinned.items[time->pin];
    bool in_probe = time->role == ROLE_ON_CPU && is_in_probe(profile, *node);
    for (uint32_t at = *node, parent; (parent = profile->stacks.nodes.items[at].parent) != NO_NODE;
         at = parent)
        if (in_probe || time->role == ROLE_PREEMPTED || profile_leaf(profile, at).in_kernel)
            *node = parent;
    if (time->role == ROLE_ON_CPU && !in_probe)
        return 0;
    uint32_t mark;
    TRY(in_probe ? intern_probes(profile, &mark)
                 : intern_mark(&profile->table,
                               time->role == ROLE_WAITING ? LOCATION_WAITING : LOCATION_PREEMPTED,
                               &mark));
    return stack_intern(&profile->stacks, *node, mark, node);
}

/* The time that the samples must not share out, since they say nothing about it. */
static uint64_t unsampled_ns(const struct timed_function *function, struct class_range range)
{
    uint64_t seen_ns = range.off_cpu_ns + range.sampled_ns;
    return function->has_gaps || !range.sampled_ns ? range.ns - min_u64(range.ns, seen_ns) : 0;
}

/*
 * Time off the CPU is exact, and so is the rest of the calls' time, which the samples share out.
 * With `weight`, these are the usual calls, and add only to causes that the slow ones have.
 */
static int add_causes(struct profile *profile, struct timed_function *function,
                      struct class_range range, double weight, struct map *by_node)
{
    uint64_t running_ns =
        range.ns - min_u64(range.ns, range.off_cpu_ns) - unsampled_ns(function, range);
    for (size_t i = range.first; i < range.end; i++) {
        vec_each(time, &function->classes.items[i].times) {
            uint32_t node;
            TRY(node_of_cause(profile, time, &node));
            double ns = (double)time->ns;
            if (time->role == ROLE_ON_CPU)
                ns *= (double)running_ns / (double)max_u64(range.sampled_ns, 1);
            uint32_t index = map_get(by_node, node);
            if (index == MAP_NONE && weight == 0) {
                index = (uint32_t)function->causes.len;
                TRY(map_put(by_node, node, index));
                TRY(vec_push(&function->causes, (struct slow_cause){node, time->role}));
            }
            if (weight == 0)
                function->causes.items[index].ns += (uint64_t)ns;
            else if (index != MAP_NONE)
                function->causes.items[index].usual_ns += (uint64_t)(ns * weight);
        }
    }
    return 0;
}

static int64_t excess_of(const struct slow_cause *cause)
{
    return (int64_t)(cause->ns - cause->usual_ns);
}

static int compare_causes(const void *left, const void *right)
{
    const struct slow_cause *a = left;
    const struct slow_cause *b = right;
    return (a->role == ROLE_PREEMPTED) - (b->role == ROLE_PREEMPTED)
               ?: (excess_of(a) < excess_of(b)) - (excess_of(a) > excess_of(b));
}

static int conclude(struct latency *latency, struct timed_function *function)
{
    function->threshold_ns =
        latency->threshold_ns ?: choose_threshold(latency, &function->durations);
    size_t first_slow = class_of(latency, function->threshold_ns);
    struct class_range slow = sum_classes(function, first_slow, SIZE_MAX);
    struct class_range usual = sum_classes(function, 0, first_slow);
    function->slow_calls = slow.calls;
    function->slow_ns = slow.ns;
    if (!slow.calls)
        return 0;
    GUARD(map_fini) struct map by_node = {0};
    double weight = (double)slow.calls / (double)max_u64(usual.calls, 1);
    TRY(add_causes(&latency->profile, function, slow, 0, &by_node));
    TRY(add_causes(&latency->profile, function, usual, weight, &by_node));
    uint64_t rest_ns = unsampled_ns(function, slow);
    uint64_t usual_ns = (uint64_t)(weight * (double)unsampled_ns(function, usual));
    if (rest_ns)
        TRY(vec_push(&function->causes,
                     (struct slow_cause){NO_NODE, ROLE_ON_CPU, rest_ns, usual_ns}));
    vec_sort(&function->causes, compare_causes);
    return 0;
}

int latency_conclude(struct latency *latency)
{
    vec_each(function, &latency->functions)
        TRY(conclude(latency, function));
    return 0;
}
