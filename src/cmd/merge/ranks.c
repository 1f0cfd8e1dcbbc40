/*
 * Works on the ranks as a set: finds the missing ones, and the counts that several of them
 * duplicate.
 */
#include <inttypes.h>

#include "base/text.h"
#include "cmd/merge/merge.h"
#include "sys/cpuset.h"

void merge_fini(struct merge *merge)
{
    vec_each(quantity, &merge->quantities) {
        vec_fini(&quantity->points);
        vec_fini(&quantity->spread.outliers);
    }
    vec_fini(&merge->quantities);
    vec_fini(&merge->sources);
    vec_fini(&merge->problems);
    vec_fini(&merge->texts);
    map_fini(&merge->by_rank);
    map_fini(&merge->by_host);
    interner_fini(&merge->by_key);
    interner_fini(&merge->by_text);
    map_fini(&merge->seen);
    vec_fini(&merge->origins);
    vec_fini(&merge->values);
    metrics_fini(&merge->metrics);
    notes_fini(&merge->notes);
    arena_fini(&merge->arena);
}

int merge_add_problem(struct merge *merge, const char *kind, const char *path, const char *format,
                      ...)
{
    va_list args;
    va_start(args, format);
    const char *text = arena_vprintf(&merge->arena, format, args);
    va_end(args);
    return vec_push(&merge->problems, (struct merge_problem){kind, path, text});
}

void merge_name_source(const struct merge *merge, uint32_t source, struct buf *out)
{
    if (merge->sources.items[source].rank == NO_RANK)
        buf_puts(out, merge->sources.items[source].path);
    else
        buf_printf(out, "rank %" PRIu64, merge->sources.items[source].rank);
}

size_t merge_count_missing(const struct merge *merge, const struct merged_quantity *quantity)
{
    /* A rank that never entered a region did not fail to count it. */
    return quantity->region ? quantity->absent
                            : merge->sources.len - quantity->points.len - quantity->shared;
}

const struct merged_quantity *merge_end_of_region(const struct merge *merge,
                                                  const struct merged_quantity *first)
{
    const struct merged_quantity *end = first;
    while (end < merge->quantities.items + merge->quantities.len && end->region == first->region)
        end++;
    return end;
}

static int compare_ranks(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static int report_missing_ranks(struct merge *merge)
{
    VEC(uint64_t) ranks = {0};
    GUARD(buf_fini) struct buf list = {0};
    vec_each(source, &merge->sources)
        if (source->rank != NO_RANK)
            list.failed |= vec_push(&ranks, source->rank) < 0;
    vec_sort(&ranks, compare_ranks);
    if (ranks.len && merge->ranks > *vec_last(&ranks))
        list.failed |= vec_push(&ranks, merge->ranks) < 0;
    uint64_t next = 0;
    uint64_t count = 0;
    vec_each(rank, &ranks) {
        if (*rank > next)
            buf_printf(&list, "%s%" PRIu64, list.len ? ", " : "", next);
        if (*rank > next + 1)
            buf_printf(&list, "-%" PRIu64, *rank - 1);
        count += *rank - next;
        next = *rank + 1;
    }
    vec_fini(&ranks);
    merge->missing = count;
    if (list.failed || !count)
        return list.failed ? -ENOMEM : 0;
    return merge_add_problem(merge, "missing", NULL, "rank%s %s %s missing", plural(count),
                             buf_text(&list), count == 1 ? "is" : "are");
}

static int count_hosts(struct merge *merge)
{
    GUARD(map_fini) struct map hosts = {0};
    vec_each(source, &merge->sources)
        TRY(map_put(&hosts, (uintptr_t)source->host, 0));
    merge->hosts = hosts.len;
    return 0;
}

static int by_source(const void *left, const void *right)
{
    return COMPARE(((const struct rank_value *)left)->source,
                   ((const struct rank_value *)right)->source);
}

/* Adds up the values of each rank's processes. */
static void add_up_sources(struct merged_quantity *quantity)
{
    vec_sort(&quantity->points, by_source);
    size_t kept = 0;
    struct rank_value *points = quantity->points.items;
    vec_each(point, &quantity->points) {
        if (kept && points[kept - 1].source == point->source)
            points[kept - 1].value += point->value;
        else
            points[kept++] = *point;
    }
    quantity->points.len = kept;
}

static int by_host_and_time(const void *left, const void *right, void *context)
{
    const struct rank_source *sources = context;
    const struct rank_value *a = left;
    const struct rank_value *b = right;
    return strcmp(sources[a->source].host, sources[b->source].host)
               ?: COMPARE(b->enabled, a->enabled)
               ?: COMPARE(sources[a->source].rank, sources[b->source].rank)
               ?: COMPARE(a->source, b->source);
}

/* Adds a point's CPUs to those of its host, unless it has one of them already. */
static bool takes_other_cpus(const struct rank_value *point, struct cpuset *taken)
{
    struct cpuset own;
    if (!*point->cpu_list || !cpuset_parse(&own, point->cpu_list))
        memset(&own, 0xff, sizeof own);
    struct cpuset both = own;
    cpuset_intersect(&both, taken);
    if (cpuset_count(&both))
        return false;
    cpuset_unite(taken, &own);
    return true;
}

/* Among a host's ranks that counted the same CPUs, keeps only the one that counted longest. */
static void drop_duplicates(struct merge *merge, struct merged_quantity *quantity)
{
    const struct rank_source *sources = merge->sources.items;
    struct rank_value *points = quantity->points.items;
    if (quantity->points.len > 1)
        qsort_r(points, quantity->points.len, sizeof *points, by_host_and_time,
                merge->sources.items);
    struct cpuset taken = {0};
    const char *host = "";
    size_t kept = 0;
    vec_each(point, &quantity->points) {
        if (sources[point->source].host != host)
            taken = (struct cpuset){0};
        host = sources[point->source].host;
        if (!*host || takes_other_cpus(point, &taken))
            points[kept++] = *point;
    }
    quantity->shared = quantity->points.len - kept;
    quantity->points.len = kept;
}

static int by_order(const void *left, const void *right)
{
    return COMPARE(((const struct merged_quantity *)left)->order,
                   ((const struct merged_quantity *)right)->order);
}

static int group_by_region(struct merge *merge)
{
    GUARD(map_fini) struct map regions = {0};
    TRY(map_put(&regions, 0, 0));
    vec_each(quantity, &merge->quantities) {
        if (map_get(&regions, (uintptr_t)quantity->region) == MAP_NONE)
            TRY(map_put(&regions, (uintptr_t)quantity->region, (uint32_t)regions.len));
        quantity->order = (uint64_t)map_get(&regions, (uintptr_t)quantity->region) << 32 |
                          (quantity->is_member ? 0 : quantity - merge->quantities.items + 1);
    }
    vec_sort(&merge->quantities, by_order);
    return 0;
}

/* A hash of what a reader sees of a row: not its scope, unit, letter case or spaces. */
static uint64_t hash_appearance(const struct merged_quantity *quantity)
{
    const char *texts[] = {quantity->region ?: "", quantity->event, quantity->cgroup};
    uint64_t hash = hash_word((uint64_t)quantity->repeat << 1 | quantity->is_member);
    array_each(text, texts) {
        for (const char *at = *text; *at; at++)
            if (!text_is_space(*at))
                hash = hash_word(hash + text_hash_folded((char[]){*at, '\0'}));
        hash = hash_word(hash + 1);
    }
    return hash;
}

static int report_look_alike(struct merge *merge, const struct merged_quantity *first,
                             const struct merged_quantity *second)
{
    const char *aspect = first->event != second->event     ? "name"
                         : first->region != second->region ? "region"
                         : first->cgroup != second->cgroup ? "cgroup"
                         : first->unit != second->unit     ? "unit"
                                                           : "scope";
    return merge_add_problem(
        merge, "mixed", second->first_path,
        "%.100s in %s has another %s than %.100s in %s, so each has its own row", second->event,
        second->first_path, aspect, first->event, first->first_path);
}

/* Rows of one file differ on purpose. Those of two files were probably meant to be added. */
static int report_look_alikes(struct merge *merge)
{
    GUARD(map_fini) struct map seen = {0};
    vec_each(quantity, &merge->quantities) {
        uint64_t key = hash_appearance(quantity);
        uint32_t first = map_get(&seen, key);
        if (first == MAP_NONE)
            TRY(map_put(&seen, key, (uint32_t)(quantity - merge->quantities.items)));
        else if (merge->quantities.items[first].first_path != quantity->first_path)
            TRY(report_look_alike(merge, &merge->quantities.items[first], quantity));
    }
    return 0;
}

int merge_finish(struct merge *merge)
{
    TRY(report_missing_ranks(merge));
    TRY(count_hosts(merge));
    TRY(report_look_alikes(merge));
    TRY(group_by_region(merge));
    vec_each(quantity, &merge->quantities) {
        if (streq(quantity->scope, "task"))
            add_up_sources(quantity);
        else
            drop_duplicates(merge, quantity);
        TRY(spread_measure(quantity));
    }
    TRY(merge_evaluate(merge));
    return merge->arena.failed || merge->notes.arena.failed ? -ENOMEM : 0;
}
