#include "lib/papi/natives.h"

#include "base/interner.h"
#include "base/text.h"
#include "lib/papi/counters.h"

static struct {
    struct arena arena;
    VEC(struct papi_native *) events;
    struct interner by_name;
    struct pmu_table pmus;
    struct tables tables;
    bool has_tables;
} catalog;

struct arena *natives_arena(void)
{
    return &catalog.arena;
}

int natives_tables(struct tables **tables)
{
    struct tally_error err;
    catalog.pmus.arena = &catalog.arena;
    if (!catalog.has_tables && tables_attach(&catalog.tables, &catalog.pmus, &err) < 0)
        return fail_with(PAPI_EINVAL, &err);
    catalog.has_tables = true;
    *tables = &catalog.tables;
    return PAPI_OK;
}

int natives_init_list(struct event_list *list)
{
    event_list_init(list);
    struct tables *tables = NULL;
    TRY(natives_tables(&tables));
    list->pmus.aliases = catalog.pmus.aliases;
    /* Finding the core PMUs reads all of sysfs's, which would be most of the cost of an event. */
    vec_each(core, &catalog.pmus.cores)
        if (vec_push(&list->pmus.cores, *core) < 0 ||
            (!(*core)->absent && vec_push(&list->pmus.loaded, *core) < 0))
            return fail(PAPI_ENOMEM);
    return PAPI_OK;
}

struct papi_native *native_of(int code)
{
    size_t index = (size_t)(code & PAPI_UE_AND_MASK);
    return IS_NATIVE(code) && index < catalog.events.len ? catalog.events.items[index] : NULL;
}

/* Finds a generic event by libpfm4's names for it: perf's, or the kernel's constant. */
static bool find_generic(const char *name, struct builtin *builtin)
{
    static const char *const irregular[][2] = {{"REF_CPU_CYCLES", "ref-cycles"},
                                               {"PAGE_FAULTS_MIN", "minor-faults"},
                                               {"PAGE_FAULTS_MAJ", "major-faults"}};
    name = text_after(name, "perf::") ?: name;
    const char *constant = text_after(name, "PERF_COUNT_HW_") ?: text_after(name, "PERF_COUNT_SW_");
    char plain[sizeof builtin->name];
    if (constant) {
        COPY_TEXT(plain, constant);
        array_each(pair, irregular)
            if (text_same(constant, (*pair)[0]))
                COPY_TEXT(plain, (*pair)[1]);
        for (char *at = plain; (at = strchr(at, '_'));)
            *at = '-';
    }
    return builtin_find(constant ? plain : name, builtin) && builtin->kind != BUILTIN_RAW &&
           builtin->kind != BUILTIN_PRESET;
}

/* Takes libpfm4's u=1, k=0 and cpu=N out of the words, and appends the rest as they are. */
static int add_qualifiers(char *words, struct buf *spelling, int *cpu)
{
    char levels[4] = "";
    bool names_levels = false;
    for (char *word; (word = strsep(&words, ":"));) {
        const char *number = text_after(word, "cpu=");
        uint64_t value;
        if (number && (!text_to_u64(number, &value) || value >= LIMIT_CPUS))
            return fail_because(PAPI_EATTR, "'%.100s' names no CPU", word);
        if (number) {
            *cpu = (int)value;
        } else if (char_in(word[0], "ukh") && (streq(word + 1, "=0") || streq(word + 1, "=1"))) {
            names_levels = true;
            if (word[2] == '1' && !char_in(word[0], levels))
                levels[strlen(levels)] = word[0];
        } else {
            buf_printf(spelling, ":%s", word);
        }
    }
    if (names_levels && !levels[0])
        return fail_because(PAPI_EATTR, "only the levels that are set to 1 count; write :u or :k");
    if (names_levels)
        buf_printf(spelling, ":%s", levels);
    return PAPI_OK;
}

struct papi_spelling {
    struct buf text;
    int cpu;
    struct builtin generic; /* its description is empty for another kind of event */
};

static void spelling_fini(struct papi_spelling *spelling)
{
    buf_fini(&spelling->text);
}

static int spell(const char *name, struct papi_spelling *spelling)
{
    name = after_prefix(name, "perf_event:::") ?: after_prefix(name, "perf_event_uncore:::") ?: name;
    if (strstr(name, ":::"))
        return fail_because(PAPI_ENOEVNT, "the only component with events is perf_event");
    char stem[PAPI_HUGE_STR_LEN];
    COPY_TEXT(stem, name);
    char *after_pmu = strstr(stem, "::");
    char *words = strchr(after_pmu ? after_pmu + 2 : stem, ':');
    if (words)
        *words++ = '\0';
    if (!find_generic(stem, &spelling->generic))
        spelling->generic = (struct builtin){0};
    buf_puts(&spelling->text, spelling->generic.name[0] ? spelling->generic.name : stem);
    spelling->cpu = -1;
    TRY(add_qualifiers(words, &spelling->text, &spelling->cpu));
    return spelling->text.failed ? fail(PAPI_ENOMEM) : PAPI_OK;
}

static struct papi_native *known(const char *name)
{
    uint32_t index = interner_find(&catalog.by_name, hash_text(name), i,
                                   streq(catalog.events.items[i]->name, name));
    return index == INTERNER_NONE ? NULL : catalog.events.items[index];
}

static int enter(const char *name, const struct papi_spelling *spelling,
                 struct papi_native **native)
{
    struct arena *arena = &catalog.arena;
    uint32_t index = (uint32_t)catalog.events.len;
    struct papi_native event = {.code = PAPI_NATIVE_MASK | (int)index,
                                .name = arena_strdup(arena, name),
                                .spelling = arena_strdup(arena, buf_text(&spelling->text)),
                                .description = arena_strdup(arena, spelling->generic.description),
                                .cpu = spelling->cpu,
                                .own_name = spelling->generic.name[0],
                                .note = "",
                                .unit = ""};
    *native = arena_copy(arena, &event, sizeof event);
    if (!*native || arena->failed || vec_push(&catalog.events, *native) < 0 ||
        interner_add(&catalog.by_name, hash_text(name), index) < 0)
        return fail(PAPI_ENOMEM);
    return PAPI_OK;
}

int native_add(const char *name, struct papi_native **native)
{
    *native = known(name);
    if (*native)
        return PAPI_OK;
    GUARD(spelling_fini) struct papi_spelling spelling = {0};
    TRY(spell(name, &spelling));
    return enter(name, &spelling, native);
}

int native_add_generic(const struct builtin *builtin, struct papi_native **native)
{
    char name[PAPI_MIN_STR_LEN];
    snprintf(name, sizeof name, "perf::%s", builtin->name);
    for (char *at = name + strlen("perf::"); *at; at++)
        if (*at >= 'a' && *at <= 'z')
            *at = (char)(*at - 'a' + 'A');
    return native_add(name, native);
}

static int look_up(const char *spelling, enum lookup_effort effort)
{
    GUARD(event_list_fini) struct event_list list;
    TRY(natives_init_list(&list));
    struct resolved_event event;
    struct tally_error err;
    return event_list_look_up(&list, spelling, effort, &event, &err) < 0
               ? fail_with(PAPI_ENOEVNT, &err)
               : PAPI_OK;
}

int native_find(const char *name, enum lookup_effort effort, struct papi_native **native)
{
    *native = known(name);
    if (*native && ((*native)->own_name || effort != LOOKUP_OWN_NAMES))
        return PAPI_OK;
    GUARD(spelling_fini) struct papi_spelling spelling = {0};
    TRY(spell(name, &spelling));
    int rc = look_up(buf_text(&spelling.text), LOOKUP_OWN_NAMES);
    bool own_name = rc == PAPI_OK;
    if (rc == PAPI_ENOEVNT && effort != LOOKUP_OWN_NAMES)
        rc = look_up(buf_text(&spelling.text), effort);
    TRY(rc);
    if (!*native)
        TRY(enter(name, &spelling, native));
    (*native)->own_name = own_name;
    return PAPI_OK;
}

static void learn(struct papi_native *native, const struct series *series)
{
    GUARD(buf_fini) struct buf note = {0};
    notes_describe_series(series, &note);
    catalog.arena.failed |= note.failed;
    native->note = arena_strdup(&catalog.arena, buf_text(&note));
    const struct event_part *part = series->part;
    native->unit = part->scale == 1
                       ? arena_strdup(&catalog.arena, part->unit)
                       : arena_printf(&catalog.arena, "%g %s", part->scale, part->unit);
    native->on_core = part->pmu->kind == PMU_CORE;
    native->system_wide = part->pmu->kind == PMU_SYSTEM;
    native->snapshot = part->snapshot;
}

int native_try(struct papi_native *native)
{
    if (!native->tried) {
        struct papi_request request = {native};
        struct papi_scope scope = {.domain = PAPI_DOM_USER, .cpu = -1};
        GUARD(papi_counters_close) struct papi_counters *counters = NULL;
        native->verdict = papi_counters_open(&request, 1, &scope, &counters);
        if (failure_is_shortage(native->verdict))
            return native->verdict;
        if (native->verdict == PAPI_OK)
            learn(native, counters->plan.series.items);
        else
            native->note = arena_strdup(&catalog.arena, failure_reason());
        if (catalog.arena.failed)
            return fail(PAPI_ENOMEM);
        native->tried = true;
    }
    return native->verdict < 0 ? fail_because(native->verdict, "%s", native->note) : PAPI_OK;
}
