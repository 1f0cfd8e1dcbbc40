#include "cmd/list/catalog.h"

#include "base/text.h"
#include "lib/event/presets.h"
#include "lib/event/tracepoint.h"
#include "lib/event/vendor.h"

struct catalog_builder {
    struct catalog *catalog;
    struct arena *arena;
    char *const *patterns;
    size_t pattern_count;
};

/* The first word is the section's name; the others are perf's words for it. */
static const char *const section_words[SECTIONS][3] = {
    {"hardware", "hw"},
    {"cache", "hwcache"},
    {"software", "sw"},
    {"tool"},
    {"pmu"},
    {"tracepoint", "tracepoints"},
    {"vendor", "pfm"},
    {"preset", "presets"},
};

const char *section_name(enum catalog_section section)
{
    return section_words[section][0];
}

void catalog_fini(struct catalog *catalog)
{
    vec_each(pmu, &catalog->pmus) {
        vec_fini(&pmu->terms);
        vec_fini(&pmu->caps);
    }
    vec_fini(&catalog->pmus);
    vec_fini(&catalog->entries);
    metric_list_fini(&catalog->metrics);
    event_list_fini(&catalog->list);
}

static bool entry_matches(const char *pattern, const struct catalog_entry *entry)
{
    for (enum catalog_section section = 0; section < SECTIONS; section++)
        array_each(word, section_words[section])
            /* Someone who asks for "cache" wants every event that has to do with one. */
            if (*word && text_same(pattern, *word) &&
                (section == entry->section || !streq(*word, "cache")))
                return section == entry->section;
    return text_search(pattern, entry->name) || text_search(pattern, entry->alias) ||
           text_search(pattern, entry->description) || text_same(pattern, entry->pmu);
}

static bool wanted(const struct catalog_builder *b, const struct catalog_entry *entry)
{
    for (size_t i = 0; i < b->pattern_count; i++)
        if (entry_matches(b->patterns[i], entry))
            return true;
    return !b->pattern_count;
}

static int add(const struct catalog_builder *b, struct catalog_entry entry)
{
    if (!wanted(b, &entry))
        return 0;
    entry.name = arena_strdup(b->arena, entry.name);
    entry.description = arena_strdup(b->arena, entry.description);
    entry.trial = trial_event(&b->catalog->list, entry.name, TARGET_SELF, NULL);
    return vec_push(&b->catalog->entries, entry);
}

/* The name of the PMU that counts generic events; "cpu" on a hybrid CPU, where all core PMUs do. */
static const char *core_name(const struct catalog_builder *b)
{
    const pmu_vec *cores;
    bool one = pmu_cores(&b->catalog->list.pmus, &cores, NULL) == 0 && cores->len == 1;
    return one ? cores->items[0]->name : "cpu";
}

static int add_builtins(const struct catalog_builder *b, enum builtin_kind kind,
                        enum catalog_section section)
{
    struct builtin builtin;
    const char *pmu = kind == BUILTIN_TOOL       ? "tool"
                      : kind == BUILTIN_SOFTWARE ? "software"
                                                 : core_name(b);
    for (size_t i = 0; builtin_at(i, &builtin); i++) {
        if (builtin.kind != kind)
            continue;
        preset_adapt(&b->catalog->list.pmus, &builtin);
        TRY(add(b, (struct catalog_entry){section, builtin.name, builtin.alias, pmu,
                                          builtin.description}));
    }
    return 0;
}

/* A shortage is left to pmu_table_check(); after any other failure the listing goes on. */
static int keep_shortage(const struct catalog_builder *b, int rc)
{
    return pmu_table_keep(&b->catalog->list.pmus, rc);
}

static int list_folder(const struct catalog_builder *b, const char *pmu, const char *folder,
                       string_vec *lines)
{
    struct path path;
    GUARD(string_vec_fini) string_vec names = {0};
    keep_shortage(b, file_list(AT_FDCWD, pmu_path(&path, pmu, NULL, folder), b->arena, &names));
    vec_each(name, &names) {
        char text[LIMIT_SYSFS_FILE];
        keep_shortage(b,
                      file_read(AT_FDCWD, pmu_path(&path, pmu, folder, *name), text, sizeof text));
        TRY(vec_push(lines, arena_printf(b->arena, "%s=%s", *name, text)));
    }
    return 0;
}

static int add_pmu_event(const struct catalog_builder *b, const struct pmu_entry *pmu,
                         const char *event)
{
    struct path path;
    char terms[LIMIT_SYSFS_FILE];
    pmu_path(&path, pmu->name, "events", event);
    keep_shortage(b, file_read(AT_FDCWD, path.text, terms, sizeof terms));
    size_t before = b->catalog->entries.len;
    TRY(add(b, (struct catalog_entry){SECTION_PMU, path_printf(&path, "%s/%s/", pmu->name, event),
                                      event, pmu->name, terms}));
    if (b->catalog->entries.len > before) {
        struct catalog_entry *entry = vec_last(&b->catalog->entries);
        entry->trial.system_wide = pmu->pmu && pmu->pmu->kind == PMU_SYSTEM;
    }
    return 0;
}

static int add_pmu(const struct catalog_builder *b, const char *name)
{
    struct catalog *catalog = b->catalog;
    struct tally_error err;
    struct pmu_entry pmu = {.name = name};
    if (keep_shortage(b, pmu_get(&catalog->list.pmus, name, &pmu.pmu, &err)) < 0)
        pmu.damage = arena_strdup(b->arena, err.message);
    GUARD(string_vec_fini) string_vec events = {0};
    TRY(pmu_list_events(name, b->arena, &events));
    pmu.events = events.len;
    vec_each(event, &events)
        TRY(add_pmu_event(b, &pmu, *event));
    if (!wanted(b, &(struct catalog_entry){SECTION_PMU, name, "", name, ""}))
        return 0;
    TRY(vec_push(&catalog->pmus, pmu));
    TRY(list_folder(b, name, "format", &vec_last(&catalog->pmus)->terms));
    return list_folder(b, name, "caps", &vec_last(&catalog->pmus)->caps);
}

static int add_powercap(const struct catalog_builder *b)
{
    GUARD(powercap_vec_fini) powercap_vec zones = {0};
    GUARD(string_vec_fini) string_vec seen = {0};
    struct tally_error err;
    b->catalog->has_power_pmu = pmu_table_has(&b->catalog->list.pmus, "power");
    if (!b->catalog->has_power_pmu && keep_shortage(b, powercap_list(b->arena, &zones, &err)) < 0)
        b->catalog->missing[SECTION_PMU] = arena_strdup(b->arena, err.message);
    vec_each(zone, &zones) {
        if (string_vec_has(&seen, zone->event))
            continue;
        TRY(vec_push(&seen, zone->event));
        TRY(add(b, (struct catalog_entry){SECTION_PMU,
                                          arena_printf(b->arena, "power/%s/", zone->event),
                                          zone->event, "power", "RAPL energy, through powercap"}));
    }
    return 0;
}

/*
 * Closing a tracepoint waits for an RCU grace period, so trying thousands would take minutes. The
 * kernel's rules differ only for system calls and for ftrace's own, so one of each kind is tried.
 */
static int add_tracepoints(const struct catalog_builder *b)
{
    struct catalog *catalog = b->catalog;
    struct tally_error err;
    GUARD(string_vec_fini) string_vec names = {0};
    int tracefs = event_list_tracefs(&catalog->list, &err);
    if (tracefs < 0 || keep_shortage(b, tracepoint_list(tracefs, "*", "*", b->arena, &names)) < 0) {
        catalog->missing[SECTION_TRACEPOINT] =
            tracefs < 0 ? arena_printf(b->arena, "%s; %s", err.message, err.hint)
                        : "tracefs does not let this user list them; run as root";
        return 0;
    }
    struct event_trial trials[2] = {0};
    vec_each(name, &names) {
        struct catalog_entry entry = {SECTION_TRACEPOINT, *name, "", "tracepoint", ""};
        if (!wanted(b, &entry))
            continue;
        struct event_trial *kind = &trials[after_prefix(*name, "syscalls:") != NULL];
        bool special = after_prefix(*name, "ftrace:") != NULL;
        entry.trial =
            kind->unit && !special ? *kind : trial_event(&catalog->list, *name, TARGET_SELF, NULL);
        if (!special)
            *kind = entry.trial;
        TRY(vec_push(&catalog->entries, entry));
    }
    return 0;
}

static int add_vendor_event(void *context, const struct vendor_event *event)
{
    const struct catalog_builder *b = context;
    struct path name;
    path_printf(&name, "%s::%s%s%s", event->pmu, event->name, event->umask ? ":" : "",
                event->umask ? event->umask : "");
    const char *alias = event->is_core ? arena_strdup(b->arena, strstr(name.text, "::") + 2) : "";
    return add(b, (struct catalog_entry){SECTION_VENDOR, name.text, alias, event->pmu,
                                         event->description});
}

static int add_table_events(const struct catalog_builder *b)
{
    struct tables *tables = b->catalog->tables;
    vec_each(event, &tables->events) {
        /* One name serves every PMU that has the event. */
        if (&tables->events.items[tables_find_event(tables, event->name)] != event)
            continue;
        bool compatible = false;
        for (const struct table_event *other = event; other && !compatible;
             other = other->next == INTERNER_NONE ? NULL : &tables->events.items[other->next])
            compatible = tables_is_compatible(tables, &other->entry);
        if (compatible)
            TRY(add(b, (struct catalog_entry){SECTION_VENDOR, event->name, "",
                                              tables_unit(&event->entry, b->arena),
                                              pmu_json_text(&event->entry, "BriefDescription")}));
    }
    return 0;
}

static int add_events(struct catalog_builder b)
{
    struct catalog *catalog = b.catalog;
    TRY(add_builtins(&b, BUILTIN_HARDWARE, SECTION_HARDWARE));
    TRY(add_builtins(&b, BUILTIN_CACHE, SECTION_CACHE));
    TRY(add_builtins(&b, BUILTIN_SOFTWARE, SECTION_SOFTWARE));
    TRY(add_builtins(&b, BUILTIN_TOOL, SECTION_TOOL));
    const string_vec *names = pmu_names(&catalog->list.pmus);
    vec_each(name, names)
        TRY(add_pmu(&b, *name));
    TRY(add_powercap(&b));
    TRY(add_tracepoints(&b));
    TRY(vendor_check(NULL));
    catalog->missing[SECTION_VENDOR] = catalog->tables->events.len ? NULL : vendor_unavailable();
    TRY(add_table_events(&b));
    TRY(vendor_each(add_vendor_event, &b));
    TRY(add_builtins(&b, BUILTIN_PRESET, SECTION_PRESET));
    return b.arena->failed ? -ENOMEM : 0;
}

/* SECTIONS for metrics and their groups, and -1 if the word is no kind. */
static int kind_named(const char *pattern)
{
    for (enum catalog_section section = 0; section < SECTIONS; section++)
        array_each(word, section_words[section])
            if (*word && text_same(pattern, *word))
                return (int)section;
    return metric_list_is_kind(pattern) ? SECTIONS : -1;
}

void catalog_keep_kinds(struct catalog *catalog, char *const *patterns, size_t count)
{
    bool named[SECTIONS + 1] = {false};
    for (size_t i = 0; i < count; i++) {
        int kind = kind_named(patterns[i]);
        if (kind < 0)
            return;
        named[kind] = true;
    }
    size_t kept = 0;
    vec_each(entry, &catalog->entries)
        if (!count || named[entry->section])
            catalog->entries.items[kept++] = *entry;
    catalog->entries.len = kept;
    if (count && !named[SECTIONS])
        catalog->metrics.entries.len = 0;
}

int catalog_build(struct catalog *catalog, struct tables *tables, char *const *patterns,
                  size_t count, struct tally_error *err)
{
    *catalog = (struct catalog){.tables = tables};
    event_list_init(&catalog->list);
    TRY(tables_attach(tables, &catalog->list.pmus, err));
    TRY(tables_load(tables, err));
    int rc = add_events((struct catalog_builder){catalog, &catalog->list.arena, patterns, count});
    TRY(pmu_table_check(&catalog->list.pmus, err));
    if (rc < 0)
        return error_shortage(err, error_is_shortage(-rc) ? -rc : ENOMEM);
    return metric_list_build(&catalog->metrics, tables, &catalog->list, patterns, count, err);
}
