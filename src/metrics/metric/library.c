#include "metrics/metric/library.h"

#include "base/embedded.h"
#include "base/text.h"

extern const struct embedded_text metric_texts[];

static const char *const role_keys[ROLES] = {"MetricExpr", "MetricThreshold", "Requires"};

struct metric_definition *library_find(const struct metric_library *library, const char *name)
{
    uint32_t index = interner_find(&library->definition_index, text_hash_folded(name), i,
                                   text_same(library->definitions.items[i].name, name));
    return index == INTERNER_NONE ? NULL : &library->definitions.items[index];
}

struct metric_definition *library_next(const struct metric_library *library,
                                       const struct metric_definition *definition)
{
    return definition->next == INTERNER_NONE ? NULL : &library->definitions.items[definition->next];
}

static int add_definition(struct metric_library *library, struct metric_definition definition,
                          struct tally_error *err)
{
    uint32_t index = (uint32_t)library->definitions.len;
    definition.next = INTERNER_NONE;
    if (index == LIMIT_METRICS)
        return error_set(err, E2BIG, "there are more than %d metrics", LIMIT_METRICS);
    if (vec_push(&library->definitions, definition) < 0)
        return error_oom(err);
    struct metric_definition *last = library_find(library, definition.name);
    while (last && last->next != INTERNER_NONE)
        last = library_next(library, last);
    if (last)
        last->next = index;
    else if (interner_add(&library->definition_index, text_hash_folded(definition.name), index) < 0)
        return error_oom(err);
    return 0;
}

static int add_typed(struct metric_library *library, const char *text, struct tally_error *err)
{
    const char *start = text + strspn(text, " ");
    const char *end = start;
    while (formula_is_name_char(*end) || *end == '-')
        end++;
    const char *sign = end + strspn(end, " ");
    if (end == start || *sign != '=')
        return metric_refuse_definition(text, err);
    const char *name = arena_strndup(library->arena, start, (size_t)(end - start));
    if (library_find(library, name))
        return error_set(err, EINVAL, "--metric defines '%.100s' twice", name);
    return add_definition(
        library,
        (struct metric_definition){FROM_COMMAND_LINE, {0}, name, "", "", NULL, {sign + 1, "", ""}},
        err);
}

static int add_entry(struct metric_library *library, enum metric_origin origin,
                     const struct pmu_json_entry *entry, struct tally_error *err)
{
    struct metric_definition definition = {origin, *entry, .pmu = entry->core};
    const char *name = pmu_json_text(entry, "MetricName");
    definition.name = arena_trimmed(library->arena, name, strlen(name));
    definition.groups = pmu_json_text(entry, "MetricGroup");
    definition.description = pmu_json_text(entry, "BriefDescription");
    for (enum formula_role role = 0; role < ROLES; role++)
        definition.texts[role] = pmu_json_text(entry, role_keys[role]);
    const char *unit = tables_unit(entry, library->arena);
    if (after_prefix(unit, "cpu_"))
        definition.pmu = unit;
    const pmu_vec *cores;
    if (!streq(unit, "core") || pmu_cores(&library->events->pmus, &cores, NULL) < 0 ||
        cores->len == 1)
        return add_definition(library, definition, err);
    vec_each(core, cores) {
        definition.pmu = (*core)->name;
        TRY(add_definition(library, definition, err));
    }
    return 0;
}

static int add_builtins(struct metric_library *library, struct tally_error *err)
{
    for (const struct embedded_text *file = metric_texts; file->name; file++) {
        struct pmu_json *json_file = arena_new(library->arena, struct pmu_json, 1);
        if (!json_file || vec_push(&library->json_files, json_file) < 0)
            return error_oom(err);
        TRY(pmu_json_parse(json_file, file->name, file->text, err));
        for (size_t i = 0; i < pmu_json_length(json_file); i++)
            TRY(add_entry(library, BUILT_IN, &(struct pmu_json_entry){json_file, i}, err));
    }
    return 0;
}

int library_open(struct metric_library *library, struct arena *arena,
                 const struct metric_options *options, struct tables *tables,
                 struct event_list *events, struct tally_error *err)
{
    *library = (struct metric_library){arena, events, tables, {&events->pmus, options->core_wide}};
    vec_each(text, &options->definitions)
        TRY(add_typed(library, *text, err));
    TRY(tables_load(tables, err));
    vec_each(entry, &tables->metrics)
        if (tables_is_compatible(tables, entry))
            TRY(add_entry(library, FROM_TABLES, entry, err));
    return add_builtins(library, err);
}

int library_check(const struct metric_library *library, struct tally_error *err)
{
    TRY(pmu_table_check(&library->events->pmus, err));
    return library->arena->failed || library->events->arena.failed ? error_oom(err) : 0;
}

void library_close(struct metric_library *library)
{
    vec_each(json_file, &library->json_files)
        pmu_json_fini(*json_file);
    vec_fini(&library->json_files);
    vec_fini(&library->definitions);
    vec_fini(&library->lookups);
    interner_fini(&library->definition_index);
    interner_fini(&library->lookup_index);
}

static const struct event_lookup *lookup_text(struct metric_library *library, const char *text,
                                              enum lookup_effort effort)
{
    uint64_t key = hash_bytes(HASH_START + effort, text, strlen(text));
    uint32_t index = interner_find(&library->lookup_index, key, i,
                                   library->lookups.items[i]->effort == effort &&
                                       streq(library->lookups.items[i]->text, text));
    if (index != INTERNER_NONE)
        return library->lookups.items[index];
    struct event_lookup *lookup = arena_new(library->arena, struct event_lookup, 1);
    if (!lookup || vec_push(&library->lookups, lookup) < 0 ||
        interner_add(&library->lookup_index, key, (uint32_t)library->lookups.len - 1) < 0) {
        library->arena->failed = true;
        return NULL;
    }
    lookup->text = arena_strdup(library->arena, text);
    lookup->effort = effort;
    struct tally_error err;
    lookup->rc = event_list_look_up(library->events, text, effort, &lookup->event, &err);
    if (pmu_table_keep(&library->events->pmus, lookup->rc) < 0)
        lookup->problem = arena_strdup(library->arena, err.message);
    else if (lookup->event.unavailable)
        lookup->problem =
            arena_printf(library->arena, "%s: %s", text, lookup->event.unavailable->reason);
    return lookup;
}

const struct event_lookup *library_lookup(struct metric_library *library, const char *name,
                                          const char *pmu, enum lookup_effort effort)
{
    const struct event_lookup *any = lookup_text(library, name, effort);
    if (!any || !pmu || any->problem || strchr(name, '/') ||
        any->event.parts[0].pmu->kind != PMU_CORE)
        return any;
    struct path text;
    int len = (int)strcspn(name, ":");
    path_printf(&text, "%s/%.*s/%s", pmu, len, name, name + len + (name[len] == ':'));
    return lookup_text(library, text.text, effort);
}

static bool is_event(void *library, const char *name)
{
    const struct event_lookup *lookup = lookup_text(library, name, LOOKUP_OWN_NAMES);
    return (lookup && lookup->rc == 0) || library_find(library, name);
}

int library_formula(struct metric_library *library, struct metric_definition *definition,
                    enum formula_role role, const struct formula **formula, struct tally_error *err)
{
    *formula = definition->parsed[role];
    if (*formula)
        return 0;
    if (formula_parse(definition->texts[role], (struct name_test){is_event, library},
                      library->arena, formula, err) < 0)
        return library_locate_error(definition, role, err->column ? (size_t)err->column - 1 : 0,
                                    err);
    definition->parsed[role] = *formula;
    return 0;
}

int library_locate_error(const struct metric_definition *definition, enum formula_role role,
                         size_t offset, struct tally_error *err)
{
    GUARD(arena_fini) struct arena scratch = {0};
    struct tally_error cause = *err;
    if (error_is_shortage(cause.code))
        return -cause.code;
    /* The column counts from the start of NAME=EXPR. */
    const char *place = definition->entry.json_file
                            ? pmu_json_locate(&definition->entry, role_keys[role], offset, &scratch)
                            : arena_printf(&scratch, "--metric %.100s, column %zu",
                                           definition->name, strlen(definition->name) + offset + 2);
    if (scratch.failed)
        return error_oom(err);
    return error_set_hint(err, EINVAL, cause.hint, "%s: %s", place, cause.message);
}
