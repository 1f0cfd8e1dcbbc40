/* The order of PAPI_enum_event(): the kernel's generic events, its PMUs', and the vendor's. */
#include "lib/event/vendor.h"
#include "lib/papi/natives.h"

struct papi_listing {
    int first, count;
    struct papi_native *last_event, *last_mask;
    int failure; /* inside vendor_each() */
};

static int append(struct papi_listing *listing, struct papi_native *native, const char *description)
{
    if (description)
        native->description = arena_strdup(natives_arena(), description);
    /* Two sources may give one name. */
    if (native->next || native == listing->last_event)
        return PAPI_OK;
    *(listing->last_event ? &listing->last_event->next : &listing->first) = native->code;
    listing->last_event = listing->last_mask = native;
    listing->count++;
    return PAPI_OK;
}

static int list_generic(struct papi_listing *listing)
{
    struct builtin builtin;
    for (size_t i = 0; builtin_at(i, &builtin); i++) {
        bool counts_nothing = streq(builtin.name, "dummy") || streq(builtin.name, "bpf-output");
        if (builtin.kind > BUILTIN_SOFTWARE || counts_nothing)
            continue;
        struct papi_native *native;
        TRY(native_add_generic(&builtin, &native));
        int verdict = native_try(native);
        if (failure_is_shortage(verdict))
            return verdict;
        if (verdict != PAPI_OK)
            continue;
        /* Programs tell the software events by the name of the kernel's constants. */
        char description[PAPI_2MAX_STR_LEN];
        snprintf(description, sizeof description, "%s%s", builtin.description,
                 builtin.kind == BUILTIN_SOFTWARE ? " (PERF_COUNT_SW)" : "");
        TRY(append(listing, native, description));
    }
    return PAPI_OK;
}

static int list_pmus(struct papi_listing *listing, struct pmu_table *pmus)
{
    vec_each(pmu, pmu_names(pmus)) {
        GUARD(arena_fini) struct arena arena = {0};
        GUARD(string_vec_fini) string_vec events = {0};
        struct tally_error err;
        if (error_if_shortage(&err, pmu_list_events(*pmu, &arena, &events)) < 0)
            return fail_with(PAPI_ESYS, &err);
        vec_each(event, &events) {
            const char *name = arena_printf(&arena, "%s::%s", *pmu, *event);
            const char *description = arena_printf(&arena, "the kernel's %s/%s/", *pmu, *event);
            struct papi_native *native = NULL;
            TRY(arena.failed ? fail(PAPI_ENOMEM) : native_add(name, &native));
            TRY(append(listing, native, description));
        }
    }
    return PAPI_OK;
}

static int list_tables(struct papi_listing *listing, struct tables *tables)
{
    struct tally_error err;
    if (tables->paths.len && tables_load(tables, &err) < 0)
        return fail_with(PAPI_EINVAL, &err);
    vec_each(event, &tables->events) {
        struct papi_native *native;
        TRY(native_add(event->name, &native));
        TRY(append(listing, native, pmu_json_text(&event->entry, "BriefDescription")));
    }
    return PAPI_OK;
}

static int add_vendor_event(struct papi_listing *listing, const struct vendor_event *event)
{
    char name[PAPI_HUGE_STR_LEN];
    snprintf(name, sizeof name, "%s::%s%s%s", event->pmu, event->name, event->umask ? ":" : "",
             event->umask ?: "");
    struct papi_native *native;
    TRY(native_add(name, &native));
    if (!event->umask)
        return append(listing, native, event->description);
    /* papi_native_avail finds a unit mask's own description behind "masks:". */
    native->description = arena_printf(natives_arena(), "%s, masks:%s",
                                       listing->last_event->description, event->description);
    listing->last_mask->next_mask = native->code;
    listing->last_mask = native;
    return PAPI_OK;
}

static int visit_vendor_event(void *context, const struct vendor_event *event)
{
    struct papi_listing *listing = context;
    listing->failure = add_vendor_event(listing, event);
    return listing->failure < 0 ? -ECANCELED : 0;
}

static int list_vendor(struct papi_listing *listing, struct pmu_table *pmus)
{
    const pmu_vec *cores;
    struct tally_error err;
    if (pmu_cores(pmus, &cores, &err) < 0)
        return fail_with(PAPI_ESYS, &err);
    if (cores->items[0]->absent)
        return PAPI_OK;
    if (vendor_check(&err) < 0)
        return fail_with(PAPI_ESYS, &err);
    return vendor_each(visit_vendor_event, listing) < 0 ? listing->failure : PAPI_OK;
}

int natives_list(int *first, int *count)
{
    static struct papi_listing listing; /* after a failure, the next call adds what is missing */
    static bool complete;
    if (!complete) {
        struct tables *tables = NULL;
        struct tally_error err;
        TRY(natives_tables(&tables));
        TRY(list_generic(&listing));
        TRY(list_vendor(&listing, tables->pmus));
        TRY(list_tables(&listing, tables));
        TRY(list_pmus(&listing, tables->pmus));
        if (pmu_table_check(tables->pmus, &err) < 0)
            return fail_with(PAPI_ESYS, &err);
        if (natives_arena()->failed)
            return fail(PAPI_ENOMEM);
        complete = true;
    }
    *first = listing.first;
    *count = listing.count;
    return PAPI_OK;
}
