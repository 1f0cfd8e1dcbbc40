#include "views/latency/latency.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/json.h"
#include "symbols/image/demangle.h"
#include "views/why/words.h"

enum {
    SCHEMA = 1,
    BAR_COLUMNS = 40,
    NAME_COLUMNS = 40,
    MOST_FRAMES = 6,
    MOST_DETAILED = 5, /* functions; the others have only their row of the table */
};

void latency_add_notes(struct latency *latency)
{
    struct notes *notes = &latency->profile.notes;
    if (!latency->hits)
        notes_add(notes, "no probe was hit: the target did not run this file's code, or the "
                         "compiler has inlined the calls");
    else if (!latency->hit_ns)
        notes_add(notes, "each duration includes the cost of a probe, which could not be measured");
    else
        notes_add(notes,
                  "a probe costs about %s here, and each duration includes up to one, and those "
                  "hit within the call; the %" PRIu64 " hits added about %s to the run",
                  words_time(&notes->arena, latency->hit_ns), latency->hits,
                  words_time(&notes->arena, latency->hits * latency->hit_ns));
}

/* The names of a cause's stack, the innermost first, and last the thread's. */
static int list_frames(const struct profile *profile, uint32_t node, string_vec *names)
{
    if (node == NO_NODE)
        return vec_push(names, "[not sampled]") ?: vec_push(names, "");
    for (; node != NO_NODE; node = profile->stacks.nodes.items[node].parent)
        TRY(vec_push(names, profile_leaf(profile, node).name));
    return 0;
}

/* From the timed function inwards, since what it called says more than where that ended. */
static int add_stack(const struct profile *profile, const char *function, uint32_t node,
                     struct buf *out)
{
    GUARD(string_vec_fini) string_vec names = {0};
    TRY(list_frames(profile, node, &names));
    size_t count = names.len > 1 ? names.len - 1 : names.len;
    size_t first = 0;
    while (first < count && !streq(names.items[first], function))
        first++;
    first = first < count ? first + 1 : min_u64(count, MOST_FRAMES);
    for (size_t i = first; i--;) {
        if (first - i >= MOST_FRAMES - 1 && i > 1) {
            buf_puts(out, "... > ");
            i = 1;
        }
        name_fit(names.items[i], NAME_COLUMNS, out);
        buf_puts(out, i ? " > " : "\n");
    }
    return 0;
}

static uint64_t calls_from_power(const struct durations *durations, unsigned power)
{
    return durations_between(durations, power ? 1ULL << power : 0, 2ULL << power);
}

static unsigned power_of(uint64_t ns)
{
    return (unsigned)min_u64(63 - (unsigned)__builtin_clzll(ns | 1), 62);
}

static void add_histogram(const struct durations *durations, struct arena *arena, struct buf *out)
{
    uint64_t most = 1;
    for (unsigned power = power_of(durations->min); power <= power_of(durations->max); power++)
        most = max_u64(most, calls_from_power(durations, power));
    for (unsigned power = power_of(durations->min); power <= power_of(durations->max); power++) {
        uint64_t count = calls_from_power(durations, power);
        buf_printf(out, "  %9s - %9s %10" PRIu64 "%s", words_time(arena, 1ULL << power),
                   words_time(arena, 2ULL << power), count, count ? "  " : "");
        buf_repeat(out, '#', (count * BAR_COLUMNS + most - 1) / most);
        buf_putc(out, '\n');
    }
}

static int add_details(const struct latency *latency, const struct timed_function *function,
                       unsigned rows, struct arena *arena, struct buf *out)
{
    buf_putc(out, '\n');
    escape_terminal(out, function->name);
    buf_puts(out, "\n");
    add_histogram(&function->durations, arena, out);
    buf_printf(out, "\n  %" PRIu64 " call%s took %s or more", function->slow_calls,
               plural(function->slow_calls), words_time(arena, function->threshold_ns));
    if (!function->slow_calls) {
        buf_puts(out, ".\n");
        return 0;
    }
    buf_printf(out, ", %s in all. Times with ~ are estimated from samples.\n  %10s %6s %10s  %s\n",
               words_time(arena, function->slow_ns), "time", "share", "usually", "stack");
    size_t shown = 0;
    vec_each(cause, &function->causes) {
        if (shown >= rows && cause->role != ROLE_PREEMPTED)
            continue;
        shown++;
        const char *mark = cause->role == ROLE_ON_CPU ? "~" : "";
        buf_printf(out, "  %10s %5.1f%% %10s  ",
                   arena_printf(arena, "%s%s", mark, words_time(arena, cause->ns)),
                   percent_of(cause->ns, function->slow_ns),
                   cause->usual_ns
                       ? arena_printf(arena, "%s%s", mark, words_time(arena, cause->usual_ns))
                       : "-");
        TRY(add_stack(&latency->profile, function->name, cause->node, out));
    }
    if (function->causes.len > shown)
        buf_printf(out, "  and %zu more; --rows shows them\n", function->causes.len - shown);
    return 0;
}

static void add_row(const struct timed_function *function, struct arena *arena, struct buf *out)
{
    static const double percents[] = {50, 90, 99, 99.9, 100};
    const struct durations *durations = &function->durations;
    buf_printf(out, "%10" PRIu64 " %9s", durations->count,
               durations->count ? words_time(arena, durations->total) : "-");
    array_each(percent, percents)
        buf_printf(out, " %9s",
                   durations->count ? words_time(arena, durations_percentile(durations, *percent))
                                    : "-");
    buf_puts(out, "  ");
    escape_terminal(out, function->name);
    buf_putc(out, '\n');
}

static int compare_totals(const void *left, const void *right)
{
    const struct timed_function *a = *(const struct timed_function *const *)left;
    const struct timed_function *b = *(const struct timed_function *const *)right;
    return (a->durations.total < b->durations.total) - (a->durations.total > b->durations.total)
               ?: strcmp(a->name, b->name);
}

int latency_text(const struct latency *latency, unsigned rows, struct buf *out)
{
    GUARD(arena_fini) struct arena arena = {0};
    size_t count = latency->functions.len;
    const struct timed_function **order =
        arena_new(&arena, const struct timed_function *, count + 1);
    if (!order)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        order[i] = &latency->functions.items[i];
    qsort(order, count, sizeof(void *), compare_totals);
    buf_printf(out, "%10s %9s %9s %9s %9s %9s %9s  %s\n", "calls", "total", "p50", "p90", "p99",
               "p99.9", "max", "function");
    for (size_t i = 0; i < count; i++)
        add_row(order[i], &arena, out);
    for (size_t i = 0; i < count && i < MOST_DETAILED && order[i]->durations.count; i++)
        TRY(add_details(latency, order[i], rows, &arena, out));
    buf_putc(out, '\n');
    vec_each(note, &latency->profile.notes.lines) {
        buf_puts(out, "note: ");
        escape_terminal(out, *note);
        buf_putc(out, '\n');
    }
    return arena.failed ? -ENOMEM : 0;
}

static int put_cause(struct json *json, const struct profile *profile,
                     const struct slow_cause *cause)
{
    GUARD(string_vec_fini) string_vec names = {0};
    TRY(list_frames(profile, cause->node, &names));
    json_open_object(json, NULL, JSON_FLAT);
    json_put_string(json, "comm", names.items[--names.len]);
    json_open_array(json, "stack", JSON_FLAT);
    while (names.len)
        json_put_string(json, NULL, names.items[--names.len]);
    json_close_array(json);
    json_put_u64(json, "ns", cause->ns);
    json_put_u64(json, "usual_ns", cause->usual_ns);
    json_put_bool(json, "estimated", cause->role == ROLE_ON_CPU);
    json_close_object(json);
    return 0;
}

static void put_if_known(struct json *json, const char *key, uint64_t value, bool is_known)
{
    if (is_known)
        json_put_u64(json, key, value);
    else
        json_put_string(json, key, NULL);
}

static void put_durations(struct json *json, const struct durations *durations)
{
    static const struct {
        const char *key;
        double percent;
    } points[] = {{"min_ns", 0},  {"p50_ns", 50},    {"p90_ns", 90},
                  {"p99_ns", 99}, {"p999_ns", 99.9}, {"max_ns", 100}};
    json_put_u64(json, "calls", durations->count);
    json_put_u64(json, "total_ns", durations->total);
    array_each(point, points)
        put_if_known(json, point->key, durations_percentile(durations, point->percent),
                     durations->count);
    json_open_array(json, "histogram", JSON_LINES);
    for (unsigned power = power_of(durations->min);
         durations->count && power <= power_of(durations->max); power++) {
        json_open_object(json, NULL, JSON_FLAT);
        json_put_u64(json, "below_ns", 2ULL << power);
        json_put_u64(json, "calls", calls_from_power(durations, power));
        json_close_object(json);
    }
    json_close_array(json);
}

int latency_json(const struct latency *latency, struct buf *out)
{
    struct json json = {out};
    json_open_object(&json, NULL, JSON_LINES);
    json_put_u64(&json, "schema", SCHEMA);
    json_put_strings(&json, "notes", &latency->profile.notes.lines);
    json_put_u64(&json, "lost", latency->profile.lost);
    json_put_u64(&json, "probe_hits", latency->hits);
    put_if_known(&json, "probe_hit_ns", latency->hit_ns, latency->hit_ns);
    json_open_array(&json, "functions", JSON_LINES);
    vec_each(function, &latency->functions) {
        json_open_object(&json, NULL, JSON_LINES);
        json_put_string(&json, "name", function->name);
        put_durations(&json, &function->durations);
        json_put_u64(&json, "unfinished", function->unfinished);
        json_put_u64(&json, "cut_short", function->cut_short);
        json_open_object(&json, "slow", JSON_LINES);
        json_put_u64(&json, "calls", function->slow_calls);
        json_put_u64(&json, "threshold_ns", function->threshold_ns);
        json_put_u64(&json, "total_ns", function->slow_ns);
        json_open_array(&json, "causes", JSON_LINES);
        vec_each(cause, &function->causes)
            TRY(put_cause(&json, &latency->profile, cause));
        json_close_array(&json);
        json_close_object(&json);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
    buf_putc(out, '\n');
    return 0;
}
