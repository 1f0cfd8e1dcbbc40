#include "model/profile/offsets.h"

#include "symbols/image/demangle.h"

int profile_whole_functions(struct profile *profile, uint32_t **replacements)
{
    struct location_table *table = &profile->table;
    size_t count = table->locations.len;
    /* Each location adds at most one. */
    uint32_t *whole = *replacements = calloc(2 * count + 1, sizeof *whole);
    if (!whole)
        return -ENOMEM;
    for (uint32_t i = 0; i < table->locations.len; i++) {
        whole[i] = i;
        if (i >= count || table->locations.items[i].kind != LOCATION_CODE)
            continue;
        struct location_line line = {
            table->lines.items[table->locations.items[i].first_line].function};
        struct function function = table->functions.items[line.function];
        if (function.source) {
            function.source = NULL;
            TRY(intern_function(table, function, &profile->arena, &line.function));
        }
        TRY(intern_code(table, NO_MAPPING, 0, &line, 1, &whole[i]));
    }
    return profile->arena.failed ? -ENOMEM : 0;
}

struct line_lookup {
    struct profile *lined;
    const struct profile *profile;
    struct loader *loader;
    const bool *wanted;
    VEC(uint32_t) lists;  /* new locations, outermost first; NO_LOCATION ends a list */
    VEC(uint32_t) starts; /* for each old location, its place in `lists` plus 1; 0 if it has none */
    VEC(uint32_t) nodes;  /* for each old node, the new one */
};

static void line_lookup_fini(struct line_lookup *lookup)
{
    vec_fini(&lookup->lists);
    vec_fini(&lookup->starts);
    vec_fini(&lookup->nodes);
}

static int add_line(struct line_lookup *lookup, const struct location *old,
                    struct function function, struct location_line line)
{
    struct profile *lined = lookup->lined;
    uint32_t location;
    TRY(intern_function(&lined->table, function, &lined->arena, &line.function));
    TRY(intern_code(&lined->table, old->mapping, old->address, &line, 1, &location));
    return vec_push(&lookup->lists, location);
}

static int add_code(struct line_lookup *lookup, const struct location *old)
{
    const struct profile *profile = lookup->profile;
    struct location_line line = profile->table.lines.items[old->first_line];
    struct function outer = profile->table.functions.items[line.function];
    if (old->mapping == NO_MAPPING)
        return add_line(lookup, old, outer, line);
    if (lookup->wanted && !lookup->wanted[line.function])
        return add_line(lookup, &(struct location){.mapping = NO_MAPPING}, outer, line);
    struct symbolizer *symbolizer = loader_replay(lookup->loader)->symbolizer;
    struct code_location code = {loader_image(lookup->loader, old->mapping), old->address};
    struct source_frame frames[LIMIT_SOURCE_FRAMES];
    size_t count = symbolizer_source(symbolizer, &code, frames);
    if (!count) {
        outer.why_no_source = symbolizer_why_no_source(symbolizer, &code);
        return add_line(lookup, old, outer, line);
    }
    GUARD(arena_fini) struct arena scratch = {0};
    for (size_t i = count; i-- > 0;) {
        struct function function = outer;
        line = (struct location_line){.number = frames[i].line, .inlined = i + 1 < count};
        if (line.inlined) {
            function.name =
                profile_shown_name(profile, frames[i].function ?: "[inlined]", &scratch);
            function.brief = profile->keep & KEEP_PARAMETERS ? function.name
                                                             : name_brief(function.name, &scratch);
            function.unnamed = false;
        }
        function.source = frames[i].path;
        function.source_author = frames[i].author;
        TRY(add_line(lookup, old, function, line));
    }
    return scratch.failed ? -ENOMEM : 0;
}

static int add_list(struct line_lookup *lookup, uint32_t index)
{
    const struct location_table *table = &lookup->profile->table;
    const struct location *old = &table->locations.items[index];
    struct profile *lined = lookup->lined;
    uint32_t location;
    if (old->kind == LOCATION_CODE)
        return add_code(lookup, old);
    if (old->kind == LOCATION_ROOT)
        TRY(intern_root(&lined->table, table->label_sets.items[old->labels], &lined->arena,
                        &location));
    else
        TRY(intern_mark(&lined->table, old->kind, &location));
    return vec_push(&lookup->lists, location);
}

static int add_node(struct line_lookup *lookup, const struct stack_node *old)
{
    uint32_t *start = vec_reach(&lookup->starts, old->frame);
    if (!start)
        return -ENOMEM;
    if (!*start) {
        *start = (uint32_t)lookup->lists.len + 1;
        TRY(add_list(lookup, old->frame) ?: vec_push(&lookup->lists, NO_LOCATION));
    }
    uint32_t node = old->parent < lookup->nodes.len ? lookup->nodes.items[old->parent] : NO_NODE;
    for (const uint32_t *at = &lookup->lists.items[*start - 1]; *at != NO_LOCATION; at++)
        TRY(stack_intern(&lookup->lined->stacks, node, *at, &node));
    return vec_push(&lookup->nodes, node);
}

static int copy_description(struct profile *copy, const struct profile *profile)
{
    *copy = (struct profile){.keep = profile->keep | KEEP_LINES | KEEP_INLINED,
                             .input = profile->input,
                             .command = profile->command,
                             .host = profile->host,
                             .release = profile->release,
                             .arch = profile->arch,
                             .sampler = profile->sampler,
                             .first_time = profile->first_time,
                             .last_time = profile->last_time,
                             .damage = profile->damage};
    profile_add_counts(copy, profile);
    vec_each(event, &profile->events)
        TRY(vec_push(&copy->events, *event));
    vec_each(note, &profile->notes.lines)
        notes_add(&copy->notes, "%s", *note);
    return 0;
}

int profile_with_lines(struct profile *lined, const struct profile *profile, struct loader *loader,
                       const bool *wanted)
{
    TRY(copy_description(lined, profile));
    GUARD(line_lookup_fini) struct line_lookup lookup = {lined, profile, loader, wanted};
    vec_each(node, &profile->stacks.nodes)
        TRY(add_node(&lookup, node));
    vec_each(weight, &profile->stacks.weights) {
        struct stack_weight moved = *weight;
        moved.node = weight->node < lookup.nodes.len ? lookup.nodes.items[weight->node] : NO_NODE;
        TRY(stack_add(&lined->stacks, moved));
    }
    /* Looking for lines may have found faults in the debug information. */
    struct replay *replay = loader_replay(loader);
    if (!replay->reader.is_live)
        symbolizer_finish(replay->symbolizer);
    vec_each(note, &replay->notes.lines)
        notes_add(&lined->notes, "%s", *note);
    return lined->arena.failed || replay->notes.arena.failed || lined->notes.arena.failed ? -ENOMEM
                                                                                          : 0;
}
