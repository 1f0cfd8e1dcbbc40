#include "views/diff/diff.h"

#include "model/profile/costs.h"
#include "model/profile/noise.h"
#include "symbols/image/demangle.h"

void diff_fini(struct diff *diff)
{
    array_each(side, diff->sides) {
        vec_each(run, side)
            profile_fini(&run->profile);
        vec_fini(side);
    }
    vec_fini(&diff->changes);
    vec_fini(&diff->key_names);
    arena_fini(&diff->arena);
    interner_fini(&diff->by_name);
    map_fini(&diff->ambiguous);
    map_fini(&diff->lineless);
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
    if (location->function && location->function->of_runtime)
        return location->name;
    if (!location->unnamed)
        return arena_strndup(&diff->arena, location->name, base_name_length(location->name));
    if (!*location->file || !file_set_has(other_files, location->file))
        return "[unnamed]";
    return arena_printf(&diff->arena, "[unnamed in %s]", location->file);
}

/* Scripts reuse names such as "run" freely, yet a script that was renamed should still pair up. */
static int find_ambiguous(struct diff *diff, const struct profile *profile)
{
    GUARD(map_fini) struct map first_by_name = {0};
    const struct function *functions = profile->table.functions.items;
    for (uint32_t i = 0; i < profile->table.functions.len; i++) {
        if (!functions[i].of_runtime)
            continue;
        uint64_t hash = hash_text(functions[i].name);
        uint32_t first = map_get(&first_by_name, hash);
        if (first == MAP_NONE)
            TRY(map_put(&first_by_name, hash, i));
        else if (!streq(functions[first].file, functions[i].file))
            TRY(map_put(&diff->ambiguous, hash, 0));
    }
    return 0;
}

static uint64_t hash_base_name(const char *name)
{
    return hash_bytes(0, name, base_name_length(name));
}

/* If one side alone had its lines, each would look new, and the other side's whole cost gone. */
static int find_lineless(struct diff *diff, const struct profile *profile)
{
    GUARD(map_fini) struct map lined = {0};
    for (uint32_t i = 0; i < profile->table.locations.len; i++) {
        struct location_info location = profile_location(profile, i);
        if (location.line && location.source)
            TRY(map_put(&lined, hash_base_name(location.name), 0));
    }
    for (uint32_t i = 0; i < profile->table.locations.len; i++) {
        struct location_info location = profile_location(profile, i);
        if (location.function && map_get(&lined, hash_base_name(location.name)) == MAP_NONE)
            TRY(map_put(&diff->lineless, hash_base_name(location.name), 0));
    }
    return 0;
}

static int intern_change(struct diff *diff, const char *name, const struct location_info *location,
                         uint32_t *index)
{
    bool in_kernel = location->in_kernel;
    bool by_file = map_get(&diff->ambiguous, hash_text(name)) != MAP_NONE;
    const char *file = by_file ? location->file : "";
    bool by_line = diff->by_line && location->line &&
                   map_get(&diff->lineless, hash_base_name(location->name)) == MAP_NONE;
    const char *source = by_line ? location->source : NULL;
    int64_t distance = source ? (int64_t)location->line - location->function->first_line : 0;
    const struct cost_change *changes = diff->changes.items;
    uint64_t hash =
        hash_word(hash_bytes(hash_text(name), file, strlen(file)) + in_kernel) + distance;
    *index = interner_find(&diff->by_name, hash, i,
                           changes[i].in_kernel == in_kernel && streq(changes[i].name, name) &&
                               (!by_file || streq(changes[i].file, file)) &&
                               changes[i].distance == distance &&
                               streq(source_name(changes[i].source), source_name(source)));
    if (*index != INTERNER_NONE)
        return 0;
    *index = (uint32_t)diff->changes.len;
    bool full_names = diff->sides[AFTER].items->profile.keep & KEEP_PARAMETERS;
    const char *brief = full_names ? name : name_brief(name, &diff->arena);
    TRY(vec_push(&diff->changes,
                 (struct cost_change){name, file, in_kernel, brief, .source = source,
                                      .distance = distance, .key = *index}));
    TRY(vec_push(&diff->key_names, name));
    return interner_add(&diff->by_name, hash, *index);
}

/* Writes the index of each location's change to `keys`. Roots have none. */
static int pair_locations(struct diff *diff, const struct profile *profile,
                          const struct file_set *other_files, uint32_t *keys)
{
    for (uint32_t i = 0; i < profile->table.locations.len; i++) {
        struct location_info location = profile_location(profile, i);
        if (location.kind != LOCATION_ROOT)
            TRY(intern_change(diff, paired_name(diff, other_files, &location), &location,
                              &keys[i]));
    }
    return 0;
}

static void add_cost(struct cost_change *change, int side, uint64_t period)
{
    change->periods[side] = period;
    moments_add(&change->runs[side], (double)period);
}

static int add_run(struct diff *diff, int side, struct diff_run *run,
                   const struct file_set *other_files)
{
    const struct profile *profile = &run->profile;
    uint32_t *keys = arena_new(&diff->arena, uint32_t, profile->table.locations.len + 1);
    if (!keys)
        return -ENOMEM;
    TRY(pair_locations(diff, profile, other_files, keys));
    run->keys = keys;
    GUARD(costs_fini) struct costs costs = {0};
    TRY(costs_init(&costs, profile, run->event, keys));
    add_cost(&diff->whole, side, costs.period);
    diff->whole.samples[side] += costs.samples;
    vec_each(row, &costs.rows) {
        struct cost_change *change = &diff->changes.items[keys[row->location]];
        struct location_info location = profile_location(profile, row->location);
        if (!streq(change->name, "[unnamed]")) /* which may be of several files */
            change->file = location.file;
        if (change->source) {
            change->source = location.source;
            change->lines[side] = location.line;
        }
        add_cost(change, side, diff->inclusive ? row->total : row->self);
        change->samples[side] += diff->inclusive ? 0 : row->samples;
        for (uint32_t i = 0; diff->inclusive && i < row->count; i++) {
            uint32_t node = costs.by_row[row->first + i];
            change->samples[side] += costs.nested[node] ? 0 : costs.nodes[node].samples;
        }
    }
    return 0;
}

/* A run that lacks the function spent nothing in it. */
static void take_mean(struct cost_change *change, int side, size_t runs)
{
    while (change->runs[side].count < runs)
        moments_add(&change->runs[side], 0);
    if (runs > 1)
        change->periods[side] = (uint64_t)round(change->runs[side].mean);
}

static int add_side(struct diff *diff, int side)
{
    GUARD(file_set_fini) struct file_set other_files = {0};
    vec_each(run, &diff->sides[!side])
        TRY(file_set_fill(&other_files, &run->profile));
    vec_each(run, &diff->sides[side])
        TRY(add_run(diff, side, run, &other_files));
    return 0;
}

/* The sampling noise of the mean of a side's runs. */
static struct profile_noise noise_of_side(const struct diff *diff, int side)
{
    double runs = (double)diff->sides[side].len;
    struct profile_noise mean = {.total = (double)diff->whole.periods[side]};
    vec_each(run, &diff->sides[side]) {
        struct profile_noise one = noise_of(&run->profile, run->event);
        mean.per_event += one.per_event / runs / runs;
        mean.steady += one.steady / runs;
    }
    return mean;
}

/* The standard error of the change, if nothing changed: both sides then vary alike. */
static double error_between_runs(const struct cost_change *change)
{
    double before = (double)change->runs[BEFORE].count;
    double after = (double)change->runs[AFTER].count;
    double squares = change->runs[BEFORE].squares + change->runs[AFTER].squares;
    return sqrt(squares / (before + after - 2) * (1 / before + 1 / after));
}

/*
 * A few runs can agree by chance, so the bound is never below that of sampling. Student's t grows
 * fast with the number of rows, so the total keeps half of the false alarms for itself.
 */
static void find_noise(struct diff *diff)
{
    double tail = NOISE_FALSE_POSITIVE_RATE / 2;
    double rows = (double)diff->changes.len;
    struct sampling_noise noise = {noise_of_side(diff, BEFORE), noise_of_side(diff, AFTER),
                                   normal_quantile(tail / (rows + 1))};
    struct cost_change *whole = &diff->whole;
    whole->noise = noise_bound(&noise, whole->periods[BEFORE], whole->periods[AFTER]);
    vec_each(change, &diff->changes)
        change->noise = noise_bound(&noise, change->periods[BEFORE], change->periods[AFTER]);
    if (!diff_has_repeats(diff))
        return;
    double dof = (double)(diff->sides[BEFORE].len + diff->sides[AFTER].len - SIDES);
    whole->noise = fmax(whole->noise, student_quantile(tail / 2, dof) * error_between_runs(whole));
    double errors = student_quantile(tail / 2 / fmax(rows, 1), dof);
    vec_each(change, &diff->changes)
        change->noise = fmax(change->noise, errors * error_between_runs(change));
}

static int compare_changes(const void *left, const void *right)
{
    const struct cost_change *a = left;
    const struct cost_change *b = right;
    return change_is_significant(b) - change_is_significant(a)
               ?: COMPARE(fabs(change_size(b)), fabs(change_size(a)))
               ?: strcmp(a->name, b->name) ?: a->in_kernel - b->in_kernel ?: strcmp(source_name(a->source), source_name(b->source)) ?: COMPARE(a->distance, b->distance);
}

int diff_build(struct diff *diff)
{
    diff->whole = (struct cost_change){0};
    diff->changes.len = diff->key_names.len = 0;
    interner_fini(&diff->by_name);
    diff->by_name = (struct interner){0};
    for (int side = 0; side < SIDES; side++)
        vec_each(run, &diff->sides[side]) {
            TRY(find_ambiguous(diff, &run->profile));
            TRY(diff->by_line ? find_lineless(diff, &run->profile) : 0);
        }
    TRY(add_side(diff, BEFORE));
    TRY(add_side(diff, AFTER));
    for (int side = 0; side < SIDES; side++) {
        take_mean(&diff->whole, side, diff->sides[side].len);
        vec_each(change, &diff->changes)
            take_mean(change, side, diff->sides[side].len);
    }
    size_t kept = 0;
    vec_each(change, &diff->changes)
        if (change->periods[BEFORE] || change->periods[AFTER])
            diff->changes.items[kept++] = *change;
    diff->changes.len = kept;
    diff->whole.name = diff->whole.brief = "[all]";
    diff->whole.file = "";
    find_noise(diff);
    vec_sort(&diff->changes, compare_changes);
    return diff->arena.failed ? -ENOMEM : 0;
}
