#include "views/annotate/listing.h"

#include "base/text.h"
#include "symbols/image/demangle.h"

enum match {
    MATCH_NONE,
    MATCH_SHORT, /* but for its scope, parameters or template arguments */
    MATCH_WHOLE,
};

/* Where one of the profile's functions is counted. */
struct slot {
    const struct function *function;
    uint32_t line, owner;
};

typedef VEC(struct slot) slot_vec;

struct counting {
    slot_vec slots;
    struct map by_function;
};

static void counting_fini(struct counting *counting)
{
    vec_fini(&counting->slots);
    map_fini(&counting->by_function);
}

void listing_fini(struct listing *listing)
{
    vec_fini(&listing->functions);
    vec_fini(&listing->lines);
}

static enum match match_of(const struct function *function, const char *wanted, struct buf *scratch)
{
    const char *name = function->name;
    /* The compiler's own parts and copies, such as NAME.cold and NAME.isra.0, belong to it. */
    const char *rest = after_prefix(name, wanted);
    if ((rest && (!*rest || *rest == '.')) || streq(function->brief, wanted))
        return MATCH_WHOLE;
    if (!strstr(name, wanted) && !strchr(name, '<'))
        return MATCH_NONE;
    buf_clear(scratch);
    name_collapse(name, 0, "", scratch);
    const char *bare = buf_text(scratch);
    for (const char *at = bare; *at && (at = strstr(at, wanted)); at++) {
        char after = at[strlen(wanted)];
        if ((at == bare || at[-1] == ':' || at[-1] == ' ') &&
            (!after || after == '(' || streq(at + strlen(wanted), "::")))
            return MATCH_SHORT;
    }
    return MATCH_NONE;
}

static int compare_owners(const struct function *a, const struct function *b)
{
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->file, b->file);
}

/* What has no source comes last. */
static int compare_slots(const void *left, const void *right)
{
    const struct function *a = ((const struct slot *)left)->function;
    const struct function *b = ((const struct slot *)right)->function;
    int order = compare_owners(a, b);
    if (!order)
        order = a->source && b->source ? strcmp(a->source, b->source) : !a->source - !b->source;
    return order ? order : COMPARE(a->line, b->line);
}

static int find_slots(const struct profile *profile, const char *name, slot_vec *slots)
{
    GUARD(buf_fini) struct buf scratch = {0};
    enum match best = MATCH_SHORT;
    vec_each(function, &profile->functions) {
        enum match match =
            function->kind == FUNCTION_CODE ? match_of(function, name, &scratch) : MATCH_NONE;
        if (match > best) {
            best = match;
            slots->len = 0;
        }
        if (match == best)
            TRY(vec_push(slots, (struct slot){function}));
    }
    vec_sort(slots, compare_slots);
    return 0;
}

static int lay_out(struct listing *listing, struct counting *counting)
{
    vec_each(slot, &counting->slots) {
        bool is_first = slot == counting->slots.items;
        if (is_first || compare_owners(slot[-1].function, slot->function))
            TRY(vec_push(&listing->functions,
                         (struct annotated){{slot->function}, listing->lines.len}));
        if (is_first || compare_slots(slot - 1, slot)) {
            TRY(vec_push(&listing->lines, (struct line_cost){slot->function}));
            vec_last(&listing->functions)->count++;
        }
        slot->line = (uint32_t)listing->lines.len - 1;
        slot->owner = (uint32_t)listing->functions.len - 1;
        TRY(map_put(&counting->by_function,
                    (uint64_t)(slot->function - listing->profile->functions.items),
                    (uint32_t)(slot - counting->slots.items)));
    }
    return 0;
}

static void charge(struct line_cost *cost, const struct weight *weight, size_t mark, bool is_own)
{
    if (cost->last_weight == mark)
        return;
    cost->last_weight = mark;
    cost->total += weight->period;
    cost->self += is_own ? weight->period : 0;
    cost->samples += is_own ? weight->samples : 0;
}

static void add_costs(struct listing *listing, const struct counting *counting)
{
    const struct profile *profile = listing->profile;
    const struct node *nodes = profile->stacks.nodes.items;
    size_t mark = 0;
    vec_each(weight, &profile->stacks.weights) {
        if (!profile_shows(profile, listing->event, weight->event))
            continue;
        mark++;
        bool is_own = true;
        for (uint32_t node = weight->node; node != NO_NODE; node = nodes[node].parent) {
            uint32_t index = map_get(&counting->by_function, nodes[node].frame);
            if (index < counting->slots.len) {
                const struct slot *slot = &counting->slots.items[index];
                charge(&listing->lines.items[slot->line], weight, mark, is_own);
                charge(&listing->functions.items[slot->owner].whole, weight, mark, is_own);
                is_own = false;
            }
            is_own &= profile->functions.items[nodes[node].frame].inlined;
        }
    }
}

/* Each line is a function of the profile's, so they are added up by name. */
static int find_hottest(const struct profile *profile, uint32_t event, const char **name)
{
    GUARD(map_fini) struct map by_name = {0};
    VEC(uint64_t) sums = {0};
    const struct node *nodes = profile->stacks.nodes.items;
    uint64_t most = 0;
    int rc = 0;
    vec_each(weight, &profile->stacks.weights) {
        uint32_t node = weight->node;
        while (profile->functions.items[nodes[node].frame].inlined)
            node = nodes[node].parent;
        const struct function *function = &profile->functions.items[nodes[node].frame];
        if (function->kind != FUNCTION_CODE || !profile_shows(profile, event, weight->event))
            continue;
        uint64_t key = hash_text(function->name);
        uint32_t index = (uint32_t)min_u64(map_get(&by_name, key), sums.len);
        if (index == sums.len && (vec_push(&sums, 0) < 0 || map_put(&by_name, key, index) < 0)) {
            rc = -ENOMEM;
            break;
        }
        sums.items[index] += weight->period;
        if (sums.items[index] > most) {
            most = sums.items[index];
            *name = function->name;
        }
    }
    vec_fini(&sums);
    return rc;
}

static int refuse_name(const struct listing *listing, const char *name, struct tally_error *err)
{
    const struct profile *profile = listing->profile;
    struct nearest nearest = {name};
    vec_each(function, &profile->functions)
        if (function->kind == FUNCTION_CODE && !streq(function->name, name))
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
    const struct annotated *a = left;
    const struct annotated *b = right;
    return a->whole.total != b->whole.total ? COMPARE(b->whole.total, a->whole.total)
                                            : COMPARE(a->first, b->first);
}

int listing_init(struct listing *listing, const struct profile *profile, uint32_t event,
                 const char *name, struct tally_error *err)
{
    *listing = (struct listing){profile, event};
    if (!name && find_hottest(profile, event, &name) < 0)
        return error_oom(err);
    if (!name)
        return error_set(err, ENODATA, "%.200s has no samples in any function", profile->input);
    GUARD(counting_fini) struct counting counting = {0};
    if (find_slots(profile, name, &counting.slots) < 0 || lay_out(listing, &counting) < 0)
        return error_oom(err);
    add_costs(listing, &counting);
    vec_sort(&listing->functions, compare_annotated);
    while (listing->functions.len && !vec_last(&listing->functions)->whole.total)
        listing->functions.len--;
    if (!listing->functions.len)
        return refuse_name(listing, name, err);
    listing->period = profile_total(profile, event).period;
    vec_each(annotated, &listing->functions)
        if (annotated->whole.function->source)
            return 0;
    const struct function *function = listing->functions.items->whole.function;
    return error_set_hint(err, ENODATA, function->why_no_source ? function->why_no_source : "",
                          "%.200s in %.200s has no source lines", function->name,
                          *function->path ? function->path : "unmapped memory");
}
