/* Finding the files for this CPU, and indexing their entries. */
#include "metrics/tables/tables.h"

#include <sys/stat.h>

#include "base/text.h"
#include "metrics/tables/cpu_model.h"

enum {
    MODEL_DEPTH = 2, /* arm64 has VENDOR/MODEL */
};

/* The state of loading one --events-dir path. */
struct table_loader {
    struct tables *tables;
    struct arena *arena;
    struct tally_error *err;
    const char *core;
    bool for_perf;
    VEC(const struct pmu_json_entry *) standards;
    struct interner standard_index;
};

uint32_t tables_find_event(const struct tables *tables, const char *name)
{
    return interner_find(&tables->event_index, text_hash_folded(name), i,
                         text_same(tables->events.items[i].name, name));
}

static int add_event(struct tables *tables, const struct pmu_json_entry *entry, const char *name)
{
    uint32_t index = (uint32_t)tables->events.len;
    uint32_t first = tables_find_event(tables, name);
    TRY(vec_push(&tables->events, (struct table_event){*entry, name, INTERNER_NONE}));
    if (first == INTERNER_NONE)
        return interner_add(&tables->event_index, text_hash_folded(name), index);
    vec_last(&tables->events)->next = tables->events.items[first].next;
    tables->events.items[first].next = index;
    return 0;
}

static const char *standard_name(const struct pmu_json_entry *entry)
{
    const char *event = pmu_json_text(entry, "EventName");
    return *event ? event : pmu_json_text(entry, "MetricName");
}

static uint32_t find_standard(const struct table_loader *l, const char *name)
{
    return interner_find(&l->standard_index, text_hash_folded(name), i,
                         text_same(standard_name(l->standards.items[i]), name));
}

/* A later entry replaces an earlier one of the same name. */
static int add_standard(struct table_loader *l, struct pmu_json_entry *entry)
{
    const struct pmu_json_entry *kept = arena_copy(l->arena, entry, sizeof *entry);
    if (!kept)
        return error_oom(l->err);
    const char *name = standard_name(kept);
    uint32_t index = find_standard(l, name);
    if (index < l->standards.len)
        l->standards.items[index] = kept;
    else if (vec_push(&l->standards, kept) < 0 ||
             interner_add(&l->standard_index, text_hash_folded(name),
                          (uint32_t)l->standards.len - 1) < 0)
        return error_oom(l->err);
    return 0;
}

static int add_entry(struct table_loader *l, struct pmu_json_entry *entry)
{
    const char *standard = pmu_json_text(entry, "ArchStdEvent");
    uint32_t found = *standard ? find_standard(l, standard) : INTERNER_NONE;
    if (found < l->standards.len)
        entry->standard = l->standards.items[found];
    else if (*standard)
        return pmu_json_error(entry, "ArchStdEvent", l->err,
                              "no file beside mapfile.csv defines '%.100s'", standard);
    const char *event = pmu_json_text(entry, "EventName");
    bool is_metric = *pmu_json_text(entry, "MetricExpr");
    bool is_named = *pmu_json_text(entry, "MetricName");
    if (is_metric != is_named && !*event)
        return pmu_json_error(entry, "", l->err, "this metric has no %s",
                              is_named ? "MetricExpr" : "MetricName");
    if ((*event && add_event(l->tables, entry, event) < 0) ||
        (is_metric && is_named && vec_push(&l->tables->metrics, *entry) < 0))
        return error_oom(l->err);
    return 0;
}

typedef int entry_handler(struct table_loader *l, struct pmu_json_entry *entry);

static int load_file(struct table_loader *l, const char *path, entry_handler *take)
{
    struct pmu_json *json_file = arena_new(l->arena, struct pmu_json, 1);
    if (!json_file || vec_push(&l->tables->json_files, json_file) < 0)
        return error_oom(l->err);
    const char *text;
    TRY(pmu_json_read_text(path, l->arena, &text, l->err));
    TRY(pmu_json_parse(json_file, path, text, l->err));
    for (size_t i = 0; i < pmu_json_length(json_file); i++)
        TRY(take(l,
                 &(struct pmu_json_entry){json_file, i, .core = l->core, .for_perf = l->for_perf}));
    return 0;
}

static int load_folder(struct table_loader *l, const char *folder, entry_handler *take)
{
    GUARD(string_vec_fini) string_vec names = {0};
    int rc = file_list(AT_FDCWD, folder, l->arena, &names);
    if (rc < 0)
        return error_set(l->err, -rc, "cannot read %s: %s", folder, strerror(-rc));
    vec_each(name, &names)
        if (text_glob("*.json", *name))
            TRY(load_file(l, arena_printf(l->arena, "%s/%s", folder, *name), take));
    return 0;
}

static bool is_folder(const struct table_loader *l, const char *path)
{
    struct stat status;
    int rc = stat(path, &status) < 0 ? -errno : 0;
    return pmu_table_keep(l->tables->pmus, rc) == 0 && S_ISDIR(status.st_mode);
}

static bool has_mapfile(const struct table_loader *l, const char *folder)
{
    struct path path;
    int rc = file_exists(path_printf(&path, "%s/mapfile.csv", folder)) ? 0 : -errno;
    return pmu_table_keep(l->tables->pmus, rc) == 0;
}

/* NOLINTBEGIN(misc-no-recursion): MODEL_DEPTH bounds it */
/* A folder named sys describes the PMUs of a system on a chip, and applies to any CPU model. */
static int load_systems(struct table_loader *l, const char *folder, int depth)
{
    GUARD(string_vec_fini) string_vec names = {0};
    TRY(error_if_shortage(l->err, file_list(AT_FDCWD, folder, l->arena, &names)));
    vec_each(name, &names) {
        struct path path;
        path_printf(&path, "%s/%s", folder, *name);
        if (streq(*name, "sys") && is_folder(l, path.text))
            TRY(load_folder(l, path.text, add_entry));
        else if (depth < MODEL_DEPTH)
            TRY(load_systems(l, path.text, depth + 1));
    }
    return 0;
}
/* NOLINTEND(misc-no-recursion) */

/* Returns the CSV field at *at without spaces or quotes round it, and moves past its comma. */
static const char *take_field(const char **at, struct arena *arena)
{
    const char *start = *at + strspn(*at, " \t");
    bool quoted = *start == '"';
    start += quoted;
    size_t len = strcspn(start, quoted ? "\"\r\n" : ",\r\n");
    *at = start + len + strcspn(start + len, ",\r\n");
    *at += **at == ',';
    while (len && text_is_space(start[len - 1]))
        len--;
    return arena_strndup(arena, start, len);
}

/* Sets *model to the folder of the first line that matches, or to NULL. */
static int find_model(struct table_loader *l, const char *folder, const char *id,
                      const char **model)
{
    const char *path = arena_printf(l->arena, "%s/mapfile.csv", folder);
    const char *at;
    TRY(pmu_json_read_text(path, l->arena, &at, l->err));
    *model = NULL;
    for (size_t line = 1; *at && !*model; line++) {
        const char *pattern = take_field(&at, l->arena);
        take_field(&at, l->arena);
        const char *name = take_field(&at, l->arena);
        at += strcspn(at, "\r\n");
        at += *at == '\r';
        at += *at == '\n';
        if (!*pattern || *pattern == '#')
            continue;
        int matches = cpu_model_matches(pattern, id);
        TRY(error_if_shortage(l->err, matches));
        if (matches < 0 || !*name)
            return error_set(l->err, EBADMSG, "%s:%zu:1: %s", path, line,
                             *name ? "the CPU is not a plain regular expression"
                                   : "expected CPU,VERSION,FOLDER,TYPE");
        if (matches)
            *model = arena_printf(l->arena, "%s/%s", folder, name);
    }
    return 0;
}

static int load_models(struct table_loader *l, const char *folder)
{
    const pmu_vec *cores;
    TRY(pmu_cores(l->tables->pmus, &cores, l->err));
    const char *first = cpu_model_id(l->tables->pmus, cores->items[0], l->arena);
    bool several = false;
    vec_each(core, cores)
        several |= !streq(cpu_model_id(l->tables->pmus, *core, l->arena), first);
    for (size_t i = 0; i < (several ? cores->len : 1); i++) {
        const char *id = cpu_model_id(l->tables->pmus, cores->items[i], l->arena);
        const char *model;
        TRY(find_model(l, folder, id, &model));
        l->core = several ? cores->items[i]->name : NULL;
        if (model)
            TRY(load_folder(l, model, add_entry));
        else
            l->tables->remark =
                arena_printf(l->arena, "%s/mapfile.csv has no line for this CPU, %s", folder, id);
    }
    l->core = NULL;
    return 0;
}

static int load_architecture(struct table_loader *l, const char *folder)
{
    l->for_perf = true;
    TRY(load_folder(l, folder, add_standard));
    TRY(load_models(l, folder));
    return load_systems(l, folder, 0);
}

/* Loads a path that has no mapfile.csv: one model's folder, or a user's own files. */
static int load_plain(struct table_loader *l, const char *path)
{
    bool is_file = !is_folder(l, path);
    const char *above = path;
    if (is_file)
        above = arena_printf(l->arena, "%.*s.", (int)(basename(path) - path), path);
    for (int depth = 0; depth <= MODEL_DEPTH; depth++) {
        above = arena_printf(l->arena, "%s/..", above);
        l->for_perf = has_mapfile(l, above);
        if (l->for_perf) {
            TRY(load_folder(l, above, add_standard));
            break;
        }
    }
    size_t before = l->tables->json_files.len;
    TRY(is_file ? load_file(l, path, add_entry) : load_folder(l, path, add_entry));
    if (l->tables->json_files.len == before)
        return error_set_hint(l->err, ENOENT, "name the kernel's tools/perf/pmu-events/arch/ARCH",
                              "%s has neither a mapfile.csv nor a .json file", path);
    return 0;
}

static int load_path(struct table_loader *l, const char *path)
{
    const char *architecture =
        cpu_model_architecture(cpu_model_id(l->tables->pmus, NULL, l->arena));
    const char *folders[] = {path, arena_printf(l->arena, "%s/%s", path, architecture),
                             arena_printf(l->arena, "%s/arch/%s", path, architecture)};
    array_each(folder, folders)
        if (has_mapfile(l, *folder))
            return load_architecture(l, *folder);
    return load_plain(l, path);
}

int tables_load(struct tables *tables, struct tally_error *err)
{
    for (size_t i = 0; !tables->loaded && i < tables->paths.len && !tables->failure.code; i++) {
        struct table_loader loader = {tables, &tables->arena, &tables->failure};
        load_path(&loader, tables->paths.items[i]);
        /* A shortage replaces any other error, which it may have caused. */
        pmu_table_check(tables->pmus, &tables->failure);
        if (tables->arena.failed)
            error_oom(&tables->failure);
        vec_fini(&loader.standards);
        interner_fini(&loader.standard_index);
    }
    tables->loaded = true;
    if (!tables->failure.code)
        return 0;
    /* The code must not be ENOENT, which callers would take for "no such event". */
    int code = error_is_shortage(tables->failure.code) ? tables->failure.code : EBADMSG;
    return error_set_hint(err, code, tables->failure.hint, "%s", tables->failure.message);
}

int tables_attach(struct tables *tables, struct pmu_table *pmus, struct tally_error *err)
{
    bool named = tables->paths.len;
    const char *list = named ? NULL : getenv("TALLY_EVENTS_DIR");
    for (const char *at = list; at && *(at += strspn(at, ":")); at += strcspn(at, ":"))
        if (vec_push(&tables->paths, arena_strndup(&tables->arena, at, strcspn(at, ":"))) < 0)
            return error_oom(err);
    if (tables->arena.failed)
        return error_oom(err);
    tables->pmus = pmus;
    tables->source = tables_alias_source();
    pmus->aliases = tables->paths.len ? &tables->source : NULL;
    return named ? tables_load(tables, err) : 0;
}

void tables_fini(struct tables *tables)
{
    vec_each(json_file, &tables->json_files)
        pmu_json_fini(*json_file);
    vec_fini(&tables->json_files);
    vec_fini(&tables->events);
    vec_fini(&tables->metrics);
    vec_fini(&tables->paths);
    interner_fini(&tables->event_index);
    arena_fini(&tables->arena);
}

const char *tables_describe_group(const struct tables *tables, const char *group)
{
    vec_each(json_file, &tables->json_files) {
        const char *description = pmu_json_describe_group(*json_file, group);
        if (description)
            return description;
    }
    return "";
}
