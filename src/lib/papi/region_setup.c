/* What PAPI_EVENTS, PAPI_MULTIPLEX and PAPI_OUTPUT_DIRECTORY ask of the regions. */
#include <time.h>

#include "base/text.h"
#include "io/sink.h"
#include "lib/papi/regions.h"
#include "sys/file.h"

static int add_event(struct papi_regions *regions, int handle, const char *name, bool instant)
{
    struct papi_region_event event = {.name = name, .instant = instant};
    TRY(PAPI_event_name_to_code(name, &event.code));
    TRY(PAPI_add_event(handle, event.code));
    return vec_push(&regions->events, event) < 0 ? fail(PAPI_ENOMEM) : PAPI_OK;
}

/* The commas in PMU/TERM,TERM/ belong to the name. */
static size_t name_length(const char *list)
{
    const char *slash = list + strcspn(list, ",:/");
    const char *rest = *slash == '/' ? strchr(slash + 1, '/') ?: list : list;
    return (size_t)(strchrnul(rest, ',') - list);
}

static int add_asked(struct papi_regions *regions, int handle, const char *list)
{
    for (const char *at = list; *(at += strspn(at, ","));) {
        size_t len = name_length(at);
        const char *name = arena_trimmed(&regions->arena, at, len);
        at += len;
        const char *type = strrchr(name, '=');
        bool instant = type && streq(type, "=instant");
        if (instant || (type && streq(type, "=delta")))
            name = arena_strndup(&regions->arena, name, (size_t)(type - name));
        int rc = name[0] ? add_event(regions, handle, name, instant) : PAPI_OK;
        if (failure_is_shortage(rc))
            return rc;
        if (rc < 0)
            say("tally: PAPI_EVENTS: leaving out %s: %s", name, failure_reason());
    }
    return PAPI_OK;
}

/* PAPI's defaults, as far as they can be counted. Of each row, the first that can is taken. */
static int add_defaults(struct papi_regions *regions, int handle)
{
    static const char *const rows[][3] = {{"perf::TASK-CLOCK"},
                                          {"PAPI_TOT_INS"},
                                          {"PAPI_TOT_CYC"},
                                          {"PAPI_FP_INS", "PAPI_VEC_SP", "PAPI_VEC_DP"},
                                          {"PAPI_FP_OPS", "PAPI_SP_OPS", "PAPI_DP_OPS"}};
    array_each(row, rows) {
        array_each(name, *row) {
            int rc = *name ? add_event(regions, handle, *name, false) : PAPI_OK;
            if (failure_is_shortage(rc))
                return rc;
            if (rc == PAPI_OK)
                break;
        }
    }
    return PAPI_OK;
}

static int choose_events(struct papi_regions *regions, const char *list)
{
    GUARD(own_set_destroy) struct papi_own_set trial = {0};
    regions->events.len = 0;
    TRY(own_set_create(&trial));
    if (regions->multiplexed)
        TRY(PAPI_set_multiplex(trial.handle));
    TRY(add_asked(regions, trial.handle, list));
    if (!regions->events.len)
        TRY(add_defaults(regions, trial.handle));
    /* With no event at all, adding the simplest gives the reason. */
    return regions->events.len ? PAPI_OK
                               : add_event(regions, trial.handle, "perf::TASK-CLOCK", false);
}

/* As PAPI does, it moves an earlier run's results aside, so that no reader mixes the two. */
static int choose_folder(struct papi_regions *regions)
{
    const char *parent = getenv("PAPI_OUTPUT_DIRECTORY") ?: "";
    struct path current = {""};
    if (parent[0] != '/' && !getcwd(current.text, sizeof current.text))
        return fail(PAPI_ESYS);
    regions->folder = arena_printf(&regions->arena, "%s%s%s/papi_hl_output", current.text,
                                   current.text[0] && parent[0] ? "/" : "", parent);
    struct stat status;
    struct tm then;
    char stamp[32];
    if (stat(regions->folder, &status) < 0 || !localtime_r(&status.st_mtime, &then) ||
        !strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", &then))
        return PAPI_OK;
    struct path aside;
    path_printf(&aside, "%s-%s", regions->folder, stamp);
    for (int n = 2; rename(regions->folder, aside.text) < 0 && errno == ENOTEMPTY; n++)
        path_printf(&aside, "%s-%s-%d", regions->folder, stamp, n);
    return PAPI_OK;
}

int regions_set_up(struct papi_regions *regions)
{
    const char *list = getenv("PAPI_EVENTS") ?: "";
    regions->off = text_is_word(list, "NONE");
    if (regions->off)
        return PAPI_OK;
    regions->multiplexed = streq(getenv("PAPI_MULTIPLEX") ?: "", "1");
    TRY(choose_events(regions, list));
    TRY(choose_folder(regions));
    return regions->arena.failed ? fail(PAPI_ENOMEM) : PAPI_OK;
}
