#include "views/diff/diff.h"

#include "model/profile/costs.h"
#include "model/profile/noise.h"
#include "symbols/image/demangle.h"

void diff_fini(struct diff *diff)
{
    vec_fini(&diff->changes);
    arena_fini(&diff->arena);
    map_fini(&diff->by_name);
}

/* Without the suffix of a compiler's copy of the function, which differs from build to build. */
static size_t base_name_length(const char *name)
{
    static const char suffixes[][12] = {".constprop.", ".isra.",     ".part.",  ".cold",
                                        ".llvm.",      ".lto_priv.", " [clone "};
    size_t len = strlen(name);
    array_each(suffix, suffixes) {
        const char *at = strstr(name, *suffix);
        if (at && at > name)
            len = min_u64(len, (size_t)(at - name));
    }
    return len;
}

struct diff_pairing {
    struct map files[SIDES]; /* the hashes of their names */
    uint32_t *keys[SIDES];   /* for each function, its change */
};

static void pairing_fini(struct diff_pairing *pairing)
{
    for (int side = 0; side < SIDES; side++) {
        map_fini(&pairing->files[side]);
        free(pairing->keys[side]);
    }
}

/* Offsets move from build to build, so a file's unnamed code is compared as a whole. */
static const char *paired_name(struct diff *diff, const struct map *other_files,
                               const struct function *function)
{
    if (!function->unnamed)
        return arena_strndup(&diff->arena, function->name, base_name_length(function->name));
    if (!*function->file || map_get(other_files, hash_text(function->file)) == MAP_NONE)
        return "[unnamed]";
    return arena_printf(&diff->arena, "[unnamed in %s]", function->file);
}

static int find_change(struct diff *diff, const char *name, const struct function *function,
                       uint32_t *index)
{
    uint64_t key = hash_text(name) + function->in_kernel;
    for (; (*index = map_get(&diff->by_name, key)) != MAP_NONE; key++) {
        const struct cost_change *change = &diff->changes.items[*index];
        if (change->in_kernel == function->in_kernel && streq(change->name, name))
            return 0;
    }
    *index = (uint32_t)diff->changes.len;
    bool whole = diff->profiles[AFTER]->keep & KEEP_PARAMETERS;
    const char *brief = whole ? name : name_brief(name, &diff->arena);
    TRY(vec_push(&diff->changes, (struct cost_change){name, "", function->in_kernel, brief}));
    return map_put(&diff->by_name, key, *index);
}

static int add_side(struct diff *diff, struct diff_pairing *pairing, int side)
{
    const struct profile *profile = diff->profiles[side];
    uint32_t *keys = pairing->keys[side] = calloc(profile->functions.len + 1, sizeof *keys);
    if (!keys)
        return -ENOMEM;
    vec_each(function, &profile->functions)
        if (function->kind != FUNCTION_THREAD)
            TRY(find_change(diff, paired_name(diff, &pairing->files[!side], function), function,
                            &keys[function - profile->functions.items]));
    GUARD(costs_fini) struct costs costs = {0};
    TRY(costs_init(&costs, profile, diff->events[side], keys));
    diff->whole.periods[side] = costs.period;
    diff->whole.samples[side] = costs.samples;
    vec_each(row, &costs.rows) {
        struct cost_change *change = &diff->changes.items[keys[row->function]];
        change->file = profile->functions.items[row->function].file;
        change->periods[side] = diff->inclusive ? row->total : row->self;
        change->samples[side] = diff->inclusive ? 0 : row->samples;
        for (uint32_t i = 0; diff->inclusive && i < row->count; i++) {
            uint32_t node = costs.by_row[row->first + i];
            change->samples[side] += costs.nested[node] ? 0 : costs.nodes[node].samples;
        }
    }
    return 0;
}

static int compare_changes(const void *left, const void *right)
{
    const struct cost_change *a = left;
    const struct cost_change *b = right;
    return change_is_significant(b) - change_is_significant(a)
               ?: COMPARE(__builtin_fabs(change_size(b)), __builtin_fabs(change_size(a)))
               ?: strcmp(a->name, b->name) ?: a->in_kernel - b->in_kernel;
}

int diff_build(struct diff *diff)
{
    GUARD(pairing_fini) struct diff_pairing pairing = {0};
    for (int side = 0; side < SIDES; side++)
        vec_each(function, &diff->profiles[side]->functions)
            TRY(map_put(&pairing.files[side], hash_text(function->file), 0));
    TRY(add_side(diff, &pairing, BEFORE));
    TRY(add_side(diff, &pairing, AFTER));
    size_t kept = 0;
    vec_each(change, &diff->changes)
        if (change->periods[BEFORE] || change->periods[AFTER])
            diff->changes.items[kept++] = *change;
    diff->changes.len = kept;
    struct sampling_noise noise = noise_between(diff->profiles[BEFORE], diff->events[BEFORE],
                                                diff->profiles[AFTER], diff->events[AFTER], kept);
    diff->whole.name = diff->whole.brief = "[all]";
    diff->whole.file = "";
    diff->whole.noise =
        noise_bound(&noise, diff->whole.periods[BEFORE], diff->whole.periods[AFTER]);
    vec_each(change, &diff->changes)
        change->noise = noise_bound(&noise, change->periods[BEFORE], change->periods[AFTER]);
    vec_sort(&diff->changes, compare_changes);
    return diff->arena.failed ? -ENOMEM : 0;
}
