#include "views/annotate/listing.h"

#include "base/map.h"
#include "base/text.h"
#include "symbols/image/demangle.h"
#include "symbols/image/short_names.h"

enum name_match {
    MATCH_NONE,
    MATCH_SHORT, /* equal apart from its scope, parameters or template arguments */
    MATCH_WHOLE,
};

/* A location in a wanted function, and the entries that its cost is added to. */
struct matched_location {
    const struct function *function;
    uint32_t location, line;
    uint32_t line_index, function_index, site_index; /* in the listing */
};

typedef VEC(struct matched_location) match_vec;

struct match_index {
    match_vec matches;
    struct map by_location;
};

static void match_index_fini(struct match_index *lookup)
{
    vec_fini(&lookup->matches);
    map_fini(&lookup->by_location);
}

void listing_fini(struct listing *listing)
{
    vec_fini(&listing->functions);
    vec_fini(&listing->lines);
    vec_fini(&listing->sites);
}

static enum name_match match_of(const struct function *function, const char *wanted,
                                struct buf *scratch)
{
    const char *name = function->name;
    if (function->of_runtime)
        return streq(name, wanted)               ? MATCH_WHOLE
               : name_is_short_for(wanted, name) ? MATCH_SHORT
                                                 : MATCH_NONE;
    /* The compiler's fragments and clones, such as NAME.cold and NAME.isra.0, also match. */
    const char *rest = after_prefix(name, wanted);
    if ((rest && (!*rest || *rest == '.')) || streq(function->brief, wanted))
        return MATCH_WHOLE;
    if (name_is_short_for(wanted, name))
        return MATCH_SHORT;
    if (!strstr(name, wanted) && !strchr(name, '<'))
        return MATCH_NONE;
    buf_clear(scratch);
    name_collapse(name, 0, "", scratch);
    const char *bare = buf_text(scratch);
    for (const char *at = bare; *at && (at = strstr(at, wanted)); at++) {
        char after = at[strlen(wanted)];
        if ((at == bare || char_in(at[-1], ": .")) &&
            (!after || after == '(' || streq(at + strlen(wanted), "::")))
            return MATCH_SHORT;
    }
    return MATCH_NONE;
}

static int compare_functions(const struct function *a, const struct function *b)
{
    int order = strcmp(a->name, b->name);
    return order ? order : function_compare_files(a, b);
}

/* Sorts by function, source file and line. Code without a source file comes last. */
static int compare_matches(const void *left, const void *right)
{
    const struct matched_location *a = left;
    const struct matched_location *b = right;
    const char *a_source = a->function->source;
    const char *b_source = b->function->source;
    int order = compare_functions(a->function, b->function);
    if (!order)
        order = a_source && b_source ? strcmp(a_source, b_source) : !a_source - !b_source;
    return order ?: COMPARE(a->line, b->line);
}

static int find_matches(const struct profile *profile, const char *name, const char *file,
                        match_vec *matches)
{
    GUARD(buf_fini) struct buf scratch = {0};
    enum name_match best = MATCH_SHORT;
    for (uint32_t i = 0; i < profile->table.locations.len; i++) {
        struct location_info location = profile_location(profile, i);
        enum name_match match = location.function && (!file || streq(file, location.file))
                                    ? match_of(location.function, name, &scratch)
                                    : MATCH_NONE;
        if (match > best) {
            best = match;
            matches->len = 0;
        }
        if (match == best)
            TRY(vec_push(matches, (struct matched_location){location.function, i, location.line}));
    }
    vec_sort(matches, compare_matches);
    return scratch.failed ? -ENOMEM : 0;
}

static int build_lines(struct listing *listing, struct match_index *lookup)
{
    vec_each(matched, &lookup->matches) {
        bool is_first = matched == lookup->matches.items;
        if (is_first || compare_functions(matched[-1].function, matched->function))
            TRY(vec_push(&listing->functions,
                         (struct annotated_function){{matched->function}, listing->lines.len}));
        if (is_first || compare_matches(matched - 1, matched)) {
            TRY(vec_push(&listing->lines, (struct line_cost){matched->function, matched->line}));
            vec_last(&listing->functions)->count++;
        }
        matched->line_index = (uint32_t)listing->lines.len - 1;
        matched->function_index = (uint32_t)listing->functions.len - 1;
        TRY(map_put(&lookup->by_location, matched->location,
                    (uint32_t)(matched - lookup->matches.items)));
    }
    return 0;
}

static int compare_sites(const void *left, const void *right)
{
    const struct code_site *a = left;
    const struct code_site *b = right;
    return COMPARE(a->function_index, b->function_index) ?: COMPARE(a->mapping, b->mapping) ?: COMPARE(a->offset, b->offset);
}

/* A function that was inlined into itself has several locations at one site. */
static int build_sites(struct listing *listing, struct match_index *lookup)
{
    GUARD(interner_fini) struct interner known = {0};
    vec_each(matched, &lookup->matches) {
        const struct location *location =
            &listing->profile->table.locations.items[matched->location];
        struct code_site site = {{matched->function},
                                 matched->function_index,
                                 location->mapping,
                                 location->address,
                                 .is_inlined = true};
        uint64_t hash = hash_word(hash_word(site.offset) + site.function_index);
        matched->site_index =
            interner_find(&known, hash, i, !compare_sites(&listing->sites.items[i], &site));
        if (matched->site_index == INTERNER_NONE) {
            matched->site_index = (uint32_t)listing->sites.len;
            TRY(vec_push(&listing->sites, site) ?: interner_add(&known, hash, matched->site_index));
        }
        listing->sites.items[matched->site_index].is_inlined &=
            profile_location(listing->profile, matched->location).inlined;
    }
    return 0;
}

/* Drops the sites that have no cost in this event, and gives each function its own. */
static void order_sites(struct listing *listing)
{
    size_t kept = 0;
    vec_sort(&listing->sites, compare_sites);
    vec_each(site, &listing->sites) {
        struct annotated_function *annotated = &listing->functions.items[site->function_index];
        if (!site->cost.total && !site->cost.samples)
            continue;
        if (!annotated->site_count++)
            annotated->first_site = kept;
        listing->sites.items[kept++] = *site;
    }
    listing->sites.len = kept;
}

static void charge(struct line_cost *cost, const struct stack_weight *weight, size_t weight_number,
                   bool is_self)
{
    if (cost->last_weight == weight_number)
        return;
    cost->last_weight = weight_number;
    cost->total += weight->period;
    cost->self += is_self ? weight->period : 0;
    cost->samples += is_self ? weight->samples : 0;
}

static void add_costs(struct listing *listing, const struct match_index *lookup)
{
    const struct profile *profile = listing->profile;
    const struct stack_node *nodes = profile->stacks.nodes.items;
    size_t weight_number = 0;
    vec_each(weight, &profile->stacks.weights) {
        if (!profile_includes(profile, listing->event, weight->event))
            continue;
        weight_number++;
        bool is_self = true;
        for (uint32_t node = weight->node; node != NO_NODE; node = nodes[node].parent) {
            uint32_t index = map_get(&lookup->by_location, nodes[node].frame);
            if (index < lookup->matches.len) {
                const struct matched_location *matched = &lookup->matches.items[index];
                charge(&listing->lines.items[matched->line_index], weight, weight_number, is_self);
                charge(&listing->sites.items[matched->site_index].cost, weight, weight_number,
                       is_self);
                charge(&listing->functions.items[matched->function_index].whole, weight,
                       weight_number, is_self);
                is_self = false;
            }
            is_self &= profile_leaf(profile, node).inlined;
        }
    }
}

struct name_total {
    const char *name;
    uint64_t period;
};

/* Finds the name with the most self cost. Inlined code counts for the function that holds it. */
static int find_hottest(const struct profile *profile, uint32_t event, const char **name)
{
    GUARD(arena_fini) struct arena arena = {0};
    GUARD(interner_fini) struct interner by_name = {0};
    struct name_total *totals =
        arena_new(&arena, struct name_total, profile->table.functions.len + 1);
    if (!totals)
        return -ENOMEM;
    uint64_t largest = 0;
    vec_each(weight, &profile->stacks.weights) {
        uint32_t node = weight->node;
        while (profile_leaf(profile, node).inlined)
            node = profile->stacks.nodes.items[node].parent;
        const struct function *function = profile_leaf(profile, node).function;
        if (!function || !profile_includes(profile, event, weight->event))
            continue;
        uint64_t hash = hash_text(function->name);
        uint32_t index = interner_find(&by_name, hash, i, streq(totals[i].name, function->name));
        if (index == INTERNER_NONE) {
            index = (uint32_t)by_name.len;
            totals[index].name = function->name;
            TRY(interner_add(&by_name, hash, index));
        }
        totals[index].period += weight->period;
        if (totals[index].period > largest) {
            largest = totals[index].period;
            *name = function->name;
        }
    }
    return 0;
}

static int no_such_function(const struct listing *listing, const char *name,
                            struct tally_error *err)
{
    const struct profile *profile = listing->profile;
    struct nearest nearest = {name};
    vec_each(function, &profile->table.functions)
        if (!streq(function->name, name))
            nearest_offer(&nearest, function->name);
    error_write(err, ENOENT, "%.200s has no samples in a function '%.200s'", profile->input, name);
    if (nearest.best[0])
        error_hint(err, "did you mean '%s'?", nearest.best);
    else
        error_hint(err, "'tally report' lists the functions, and says which files lack names");
    return -ENOENT;
}

static int compare_annotated(const void *left, const void *right)
{
    const struct annotated_function *a = left;
    const struct annotated_function *b = right;
    return a->whole.total != b->whole.total ? COMPARE(b->whole.total, a->whole.total)
                                            : COMPARE(a->first, b->first);
}

int listing_init(struct listing *listing, const struct profile *profile, uint32_t event,
                 const char *name, const char *file, struct tally_error *err)
{
    *listing = (struct listing){profile, event};
    if (!name && find_hottest(profile, event, &name) < 0)
        return error_oom(err);
    if (profile->filtered && !profile_total(profile, event).samples)
        return error_set_hint(err, ENODATA, "for seconds from the start, --time takes +FROM,+TO",
                              "the filters leave none of the samples in %.200s", profile->input);
    if (!name)
        return error_set(err, ENODATA, "%.200s has no samples in any function", profile->input);
    GUARD(match_index_fini) struct match_index lookup = {0};
    if (find_matches(profile, name, file, &lookup.matches) < 0 ||
        build_lines(listing, &lookup) < 0 || build_sites(listing, &lookup) < 0)
        return error_oom(err);
    add_costs(listing, &lookup);
    order_sites(listing);
    vec_sort(&listing->functions, compare_annotated);
    while (listing->functions.len && !vec_last(&listing->functions)->whole.total)
        listing->functions.len--;
    if (!listing->functions.len)
        return no_such_function(listing, name, err);
    listing->period = profile_total(profile, event).period;
    return 0;
}

int listing_check(const struct listing *listing, struct tally_error *err)
{
    vec_each(annotated, &listing->functions)
        if (annotated->whole.function->source)
            return 0;
    const struct function *function = listing->functions.items->whole.function;
    return error_set_hint(err, ENODATA, function->why_no_source ? function->why_no_source : "",
                          "%.200s in %.200s has no source lines", function->name,
                          *function->path ? function->path : "unmapped memory");
}
