#include "metrics/metric/bottleneck.h"

#include "base/scratch.h"
#include <math.h>

/* A smaller loss is not reported as a bottleneck. */
#define LEAST_PERCENT 10.0

struct topdown_shares {
    const struct topdown_share *first, *end;
};

static bool same_subject(const struct topdown_share *a, const struct topdown_share *b)
{
    const char *x = a->metric->pmu;
    const char *y = b->metric->pmu;
    return a->cgroup == b->cgroup && (x && y ? streq(x, y) : x == y);
}

static bool is_loss(const struct topdown_share *share)
{
    return metric_topdown_level(share->metric->groups) == 1 &&
           !strcasestr(share->metric->name, "retiring");
}

static double percent_of(const struct topdown_share *share)
{
    return share->value * (*share->metric->unit == '%' ? 1 : 100);
}

static const char *advice_for(const char *name)
{
    static const char *const advice[][2] = {
        {"memory", "the core waits for loads and stores; look at cache and TLB misses"},
        {"core_bound", "the core waits for execution units or for dependent instructions"},
        {"mispredict", "branches are predicted wrongly"},
        {"clears", "the pipeline is flushed; look for false sharing"},
        {"latency", "instructions arrive late; look at the size and layout of the code"},
        {"bandwidth", "too few instructions are decoded in a cycle"},
        {"frontend", "the core waits for instructions"},
        {"backend", "the core waits for data or for execution units"},
        {"speculation", "work is thrown away, mostly after mispredicted branches"},
        {"smt", "the core's other thread takes its slots"}};
    array_each(pair, advice)
        if (strcasestr(name, (*pair)[0]))
            return (*pair)[1];
    return NULL;
}

/* The tables put the level-2 parts of a share in a group named after it. */
static const struct topdown_share *largest_part(struct topdown_shares all,
                                                const struct topdown_share *whole)
{
    struct path group;
    path_printf(&group, "%s_group", whole->metric->name);
    const struct topdown_share *largest = NULL;
    size_t parts = 0;
    for (const struct topdown_share *part = all.first; part < all.end; part++) {
        if (!same_subject(part, whole) || isnan(part->value) ||
            !metric_groups_have(part->metric->groups, group.text))
            continue;
        parts++;
        if (!largest || part->value > largest->value)
            largest = part;
    }
    return parts > 1 ? largest : NULL;
}

/*
 * The largest loss in the cgroup and kind of core of `subject`. NULL unless `subject` is their
 * first loss, and they have several losses that all have values.
 */
static const struct topdown_share *largest_loss(struct topdown_shares all,
                                                const struct topdown_share *subject)
{
    const struct topdown_share *largest = subject;
    size_t losses = 0;
    for (const struct topdown_share *share = all.first; share < all.end; share++) {
        if (!is_loss(share) || !same_subject(share, subject))
            continue;
        if (share < subject || isnan(share->value))
            return NULL;
        losses++;
        largest = share->value > largest->value ? share : largest;
    }
    return losses > 1 ? largest : NULL;
}

static void describe(struct topdown_shares all, const struct topdown_share *loss, struct buf *out)
{
    buf_puts(out, "bottleneck");
    if (loss->metric->pmu)
        buf_printf(out, " on %s", loss->metric->pmu);
    if (loss->cgroup)
        buf_printf(out, " in %s", loss->cgroup);
    if (percent_of(loss) < LEAST_PERCENT) {
        buf_printf(out, ": none; the largest loss is %s (%.1f%%)", loss->metric->name,
                   percent_of(loss));
        return;
    }
    buf_printf(out, ": %s (%.1f%%)", loss->metric->name, percent_of(loss));
    const struct topdown_share *part = largest_part(all, loss);
    if (part)
        buf_printf(out, ", mostly %s (%.1f%%)", part->metric->name, percent_of(part));
    const char *advice = advice_for((part ? part : loss)->metric->name);
    if (advice)
        buf_printf(out, ": %s", advice);
}

int bottlenecks_describe(const struct topdown_share *shares, size_t count, struct arena *arena,
                         string_vec *lines)
{
    struct topdown_shares all = {shares, shares + count};
    for (const struct topdown_share *share = all.first; share < all.end; share++) {
        const struct topdown_share *loss = is_loss(share) ? largest_loss(all, share) : NULL;
        if (!loss)
            continue;
        SCRATCH_BUF(line, arena->failed);
        describe(all, loss, &line);
        TRY(vec_push(lines, arena_strdup(arena, buf_text(&line))));
    }
    return 0;
}
