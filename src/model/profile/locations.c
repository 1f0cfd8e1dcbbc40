#include "model/profile/locations.h"

#include "base/bounds.h"

void location_table_fini(struct location_table *table)
{
    vec_fini(&table->locations);
    vec_fini(&table->lines);
    vec_fini(&table->functions);
    vec_fini(&table->mappings);
    vec_fini(&table->label_sets);
    interner_fini(&table->location_index);
    interner_fini(&table->function_index);
    interner_fini(&table->label_index);
}

int location_table_copy(struct location_table *copy, const struct location_table *table)
{
    vec_each(location, &table->locations)
        TRY(vec_push(&copy->locations, *location));
    vec_each(line, &table->lines)
        TRY(vec_push(&copy->lines, *line));
    vec_each(function, &table->functions)
        TRY(vec_push(&copy->functions, *function));
    vec_each(mapping, &table->mappings)
        TRY(vec_push(&copy->mappings, *mapping));
    vec_each(labels, &table->label_sets)
        TRY(vec_push(&copy->label_sets, *labels));
    return 0;
}

int function_compare_files(const struct function *a, const struct function *b)
{
    return strcmp(a->file, b->file) ?: COMPARE(a->of_runtime, b->of_runtime) ?:
           (a->of_runtime ? strcmp(a->path, b->path) : 0);
}

static bool same_function(const struct function *a, const struct function *b)
{
    return streq(a->name, b->name) && function_compare_files(a, b) == 0 &&
           (a->source && b->source ? streq(a->source, b->source) : a->source == b->source);
}

/* Copies a string, unless it equals one that is already kept. */
static const char *copy_or_share(const char *text, const char *kept, struct arena *arena)
{
    if (!text)
        return NULL;
    return kept && streq(kept, text) ? kept : arena_strdup(arena, text);
}

int intern_function(struct location_table *table, struct function function, struct arena *arena,
                    uint32_t *index)
{
    uint64_t hash = hash_bytes(hash_text(function.name), function.file, strlen(function.file));
    hash += function.source ? hash_text(function.source) : 0;
    *index = interner_find(&table->function_index, hash, i,
                           same_function(&table->functions.items[i], &function));
    if (*index != INTERNER_NONE)
        return 0;
    *index = (uint32_t)table->functions.len;
    struct function last = *index ? *vec_last(&table->functions) : (struct function){0};
    function.name = arena_strdup(arena, function.name);
    function.brief = copy_or_share(function.brief, function.name, arena);
    function.file = copy_or_share(function.file, last.file, arena);
    function.path = copy_or_share(function.path, last.path, arena);
    function.source = copy_or_share(function.source, last.source, arena);
    TRY(vec_push(&table->functions, function));
    return interner_add(&table->function_index, hash, *index);
}

static bool same_location(const struct location_table *table, const struct location *known,
                          const struct location *wanted, const struct location_line *lines)
{
    if (known->kind != wanted->kind || known->labels != wanted->labels ||
        known->mapping != wanted->mapping || known->address != wanted->address ||
        known->line_count != wanted->line_count)
        return false;
    for (uint32_t i = 0; i < wanted->line_count; i++) {
        const struct location_line *line = &table->lines.items[known->first_line + i];
        if (line->function != lines[i].function || line->number != lines[i].number ||
            line->inlined != lines[i].inlined)
            return false;
    }
    return true;
}

static int intern_location(struct location_table *table, struct location location,
                           const struct location_line *lines, uint32_t *index)
{
    uint64_t hash = hash_word(hash_word(location.address) + location.mapping) + location.kind;
    hash = hash_word(hash) + location.labels;
    for (uint32_t i = 0; i < location.line_count; i++)
        hash = hash_word(hash_word(hash) + lines[i].function) + lines[i].number;
    *index = interner_find(&table->location_index, hash, i,
                           same_location(table, &table->locations.items[i], &location, lines));
    if (*index != INTERNER_NONE)
        return 0;
    /* The resolver keeps the top bit of an index for itself. */
    if (table->locations.len >= INT32_MAX || table->lines.len >= INT32_MAX)
        return -ENOMEM;
    *index = (uint32_t)table->locations.len;
    location.first_line = (uint32_t)table->lines.len;
    for (uint32_t i = 0; i < location.line_count; i++)
        TRY(vec_push(&table->lines, lines[i]));
    TRY(vec_push(&table->locations, location));
    return interner_add(&table->location_index, hash, *index);
}

int intern_code(struct location_table *table, uint32_t mapping, uint64_t address,
                const struct location_line *lines, size_t line_count, uint32_t *location)
{
    struct location code = {LOCATION_CODE, .line_count = (uint32_t)line_count, .mapping = mapping,
                            .address = address};
    return intern_location(table, code, lines, location);
}

int intern_mark(struct location_table *table, enum location_kind mark, uint32_t *location)
{
    return intern_location(table, (struct location){mark, .mapping = NO_MAPPING}, NULL, location);
}

static bool same_labels(const struct label_set *a, const struct label_set *b)
{
    return a->pid == b->pid && a->tid == b->tid && a->cpu == b->cpu && streq(a->comm, b->comm);
}

int intern_root(struct location_table *table, struct label_set labels, struct arena *arena,
                uint32_t *location)
{
    uint64_t hash = hash_word(hash_text(labels.comm) + (uint32_t)labels.tid) + (uint32_t)labels.cpu;
    hash = hash_word(hash) + (uint32_t)labels.pid;
    uint32_t index = interner_find(&table->label_index, hash, i,
                                   same_labels(&table->label_sets.items[i], &labels));
    if (index == INTERNER_NONE) {
        index = (uint32_t)table->label_sets.len;
        labels.comm = arena_strdup(arena, labels.comm);
        TRY(vec_push(&table->label_sets, labels));
        TRY(interner_add(&table->label_index, hash, index));
    }
    struct location root = {LOCATION_ROOT, .labels = index, .mapping = NO_MAPPING};
    return intern_location(table, root, NULL, location);
}

static uint64_t hash_mapping(const struct profile_mapping *mapping)
{
    return hash_word(hash_text(mapping->path) + mapping->start) + hash_text(mapping->build_id);
}

static bool same_mapping(const struct profile_mapping *a, const struct profile_mapping *b)
{
    return a->start == b->start && a->limit == b->limit && a->file_offset == b->file_offset &&
           streq(a->path, b->path) && streq(a->build_id, b->build_id);
}

/* The table keeps no index of mappings, since their build IDs arrive while it is filled. */
static int merge_mappings(struct location_table *table, const struct location_table *other,
                          struct arena *arena, uint32_t *moved)
{
    GUARD(interner_fini) struct interner index = {0};
    for (uint32_t i = 0; i < table->mappings.len; i++)
        TRY(interner_add(&index, hash_mapping(&table->mappings.items[i]), i));
    for (size_t i = 0; i < other->mappings.len; i++) {
        struct profile_mapping mapping = other->mappings.items[i];
        moved[i] = interner_find(&index, hash_mapping(&mapping), known,
                                 same_mapping(&table->mappings.items[known], &mapping));
        if (moved[i] != INTERNER_NONE)
            continue;
        moved[i] = (uint32_t)table->mappings.len;
        mapping.path = arena_strdup(arena, mapping.path);
        mapping.build_id = arena_strdup(arena, mapping.build_id);
        TRY(vec_push(&table->mappings, mapping));
    }
    return 0;
}

int location_table_merge(struct location_table *table, const struct location_table *other,
                         struct arena *arena, uint32_t *moved)
{
    GUARD(arena_fini) struct arena scratch = {0};
    uint32_t *functions = arena_new(&scratch, uint32_t, other->functions.len + 1);
    uint32_t *mappings = arena_new(&scratch, uint32_t, other->mappings.len + 1);
    if (!functions || !mappings)
        return -ENOMEM;
    for (size_t i = 0; i < other->functions.len; i++)
        TRY(intern_function(table, other->functions.items[i], arena, &functions[i]));
    TRY(merge_mappings(table, other, arena, mappings));
    for (size_t i = 0; i < other->locations.len; i++) {
        struct location location = other->locations.items[i];
        if (location.kind == LOCATION_ROOT) {
            TRY(intern_root(table, other->label_sets.items[location.labels], arena, &moved[i]));
            continue;
        }
        struct location_line lines[LIMIT_SOURCE_FRAMES];
        for (uint32_t depth = 0; depth < location.line_count; depth++) {
            lines[depth] = other->lines.items[location.first_line + depth];
            lines[depth].function = functions[lines[depth].function];
        }
        if (location.mapping != NO_MAPPING)
            location.mapping = mappings[location.mapping];
        TRY(intern_location(table, location, lines, &moved[i]));
    }
    return 0;
}

int location_compare(const struct location_table *table, uint32_t left, uint32_t right)
{
    struct location_info a = location_describe(table, left);
    struct location_info b = location_describe(table, right);
    return strcmp(a.name, b.name) ?: strcmp(a.file, b.file) ?: COMPARE(a.line, b.line) ?:
           COMPARE(a.labels->tid, b.labels->tid) ?: COMPARE(a.labels->cpu, b.labels->cpu) ?:
           COMPARE(left, right);
}
