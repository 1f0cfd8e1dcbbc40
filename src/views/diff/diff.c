#include "views/diff/diff.h"

#include "model/profile/costs.h"
#include "model/profile/noise.h"
#include "symbols/image/demangle.h"

void diff_fini(struct diff *diff)
{
    vec_fini(&diff->changes);
    arena_fini(&diff->arena);
    interner_fini(&diff->by_name);
}

/* The length without a compiler's clone suffix, which differs from build to build. */
static size_t base_name_length(const char *name)
{
    static const char *const suffixes[] = {".constprop.", ".isra.",     ".part.",  ".cold",
                                           ".llvm.",      ".lto_priv.", " [clone "};
    size_t len = strlen(name);
    array_each(suffix, suffixes) {
        const char *at = strstr(name, *suffix);
        if (at && at > name)
            len = min_u64(len, (size_t)(at - name));
    }
    return len;
}

/* The short names of the binaries that a profile's functions are in. */
struct file_set {
    string_vec names;
    struct interner index;
};

static void file_set_fini(struct file_set *files)
{
    vec_fini(&files->names);
    interner_fini(&files->index);
}

static bool file_set_has(const struct file_set *files, const char *name)
{
    return interner_find(&files->index, hash_text(name), i,
                         i < files->names.len && streq(files->names.items[i], name)) !=
           INTERNER_NONE;
}

static int file_set_fill(struct file_set *files, const struct profile *profile)
{
    for (size_t i = 0; i < profile->table.functions.len; i++) {
        const char *file = profile->table.functions.items[i].file;
        if (file_set_has(files, file))
            continue;
        TRY(vec_push(&files->names, file));
        TRY(interner_add(&files->index, hash_text(file), (uint32_t)files->names.len - 1));
    }
    return 0;
}

/* Offsets move from build to build, so a file's unnamed code is compared as a whole. */
static const char *paired_name(struct diff *diff, const struct file_set *other_files,
                               const struct location_info *location)
{
    if (!location->unnamed)
        return arena_strndup(&diff->arena, location->name, base_name_length(location->name));
    if (!*location->file || !file_set_has(other_files, location->file))
        return "[unnamed]";
    return arena_printf(&diff->arena, "[unnamed in %s]", location->file);
}

static int intern_change(struct diff *diff, const char *name, bool in_kernel, uint32_t *index)
{
    const struct cost_change *changes = diff->changes.items;
    uint64_t hash = hash_text(name) + in_kernel;
    *index = interner_find(&diff->by_name, hash, i,
                           changes[i].in_kernel == in_kernel && streq(changes[i].name, name));
    if (*index != INTERNER_NONE)
        return 0;
    *index = (uint32_t)diff->changes.len;
    bool full_names = diff->profiles[AFTER]->keep & KEEP_PARAMETERS;
    const char *brief = full_names ? name : name_brief(name, &diff->arena);
    TRY(vec_push(&diff->changes, (struct cost_change){name, "", in_kernel, brief}));
    return interner_add(&diff->by_name, hash, *index);
}

/* Writes the index of each location's change to `keys`. Roots have none. */
static int pair_locations(struct diff *diff, int side, uint32_t *keys)
{
    const struct profile *profile = diff->profiles[side];
    GUARD(file_set_fini) struct file_set other_files = {0};
    TRY(file_set_fill(&other_files, diff->profiles[!side]));
    for (uint32_t i = 0; i < profile->table.locations.len; i++) {
        struct location_info location = profile_location(profile, i);
        if (location.kind != LOCATION_ROOT)
            TRY(intern_change(diff, paired_name(diff, &other_files, &location), location.in_kernel,
                              &keys[i]));
    }
    return 0;
}

static int add_side(struct diff *diff, int side)
{
    const struct profile *profile = diff->profiles[side];
    uint32_t *keys = arena_new(&diff->arena, uint32_t, profile->table.locations.len + 1);
    if (!keys)
        return -ENOMEM;
    TRY(pair_locations(diff, side, keys));
    GUARD(costs_fini) struct costs costs = {0};
    TRY(costs_init(&costs, profile, diff->events[side], keys));
    diff->whole.periods[side] = costs.period;
    diff->whole.samples[side] = costs.samples;
    vec_each(row, &costs.rows) {
        struct cost_change *change = &diff->changes.items[keys[row->location]];
        change->file = profile_location(profile, row->location).file;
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
               ?: COMPARE(fabs(change_size(b)), fabs(change_size(a)))
               ?: strcmp(a->name, b->name) ?: a->in_kernel - b->in_kernel;
}

int diff_build(struct diff *diff)
{
    TRY(add_side(diff, BEFORE));
    TRY(add_side(diff, AFTER));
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
