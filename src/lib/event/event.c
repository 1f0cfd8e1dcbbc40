#include "lib/event/event.h"

#include "lib/event/resolver.h"
#include "sys/tracefs.h"

void event_list_init(struct event_list *list)
{
    *list = (struct event_list){.pmus.arena = &list->arena, .tracefs = -1};
}

void event_list_fini(struct event_list *list)
{
    fd_close(&list->tracefs);
    vec_fini(&list->events);
    pmu_table_fini(&list->pmus);
    arena_fini(&list->arena);
}

int event_list_add(struct event_list *list, const char *text, struct tally_error *err)
{
    GUARD(event_spec_vec_fini) event_spec_vec specs = {0};
    int rc = event_parse(text, &list->arena, &specs, err);
    TRY(list->arena.failed ? error_oom(err) : rc);
    list->latest = list->events.len;
    int first_group = list->groups;
    vec_each(spec, &specs) {
        if (spec->group >= 0) {
            spec->group += first_group;
            list->groups = spec->group + 1;
        }
        rc = pmu_table_keep(&list->pmus, resolve_spec(list, spec, err));
        /* A shortage comes first, since it can make a known name look unknown. */
        TRY(pmu_table_check(&list->pmus, err));
        TRY(rc);
    }
    return 0;
}

int event_list_look_up(struct event_list *list, const char *text, enum lookup_effort effort,
                       struct resolved_event *event, struct tally_error *err)
{
    size_t count = list->events.len;
    size_t latest = list->latest;
    int groups = list->groups;
    list->effort = effort;
    int rc = event_list_add(list, text, err);
    if (rc == 0 && list->events.len != count + 1)
        rc = error_set(err, EINVAL, "'%.200s' is %zu events, not one", text,
                       list->events.len - count);
    if (rc == 0)
        *event = *vec_last(&list->events);
    list->effort = LOOKUP_FULL;
    list->events.len = count;
    list->latest = latest;
    list->groups = groups;
    return rc;
}

int event_list_filter(struct event_list *list, const char *filter, struct tally_error *err)
{
    bool applied = false;
    for (size_t i = list->latest; i < list->events.len; i++) {
        struct resolved_event *event = &list->events.items[i];
        if (event->part_count && event->parts[0].attr.f.type != PERF_TYPE_TRACEPOINT &&
            !event->parts[0].probe)
            continue;
        event->filter = event->filter
                            ? arena_printf(&list->arena, "(%s) && (%s)", event->filter, filter)
                            : arena_strdup(&list->arena, filter);
        applied = true;
    }
    if (!applied)
        return error_set_hint(err, EINVAL, "as in -e syscalls:sys_enter_write --filter 'fd == 2'",
                              "--filter must follow an -e that names a tracepoint");
    return list->arena.failed ? error_oom(err) : 0;
}

int event_list_for_each_cgroup(struct event_list *list, const cgroup_vec *cgroups,
                               struct tally_error *err)
{
    size_t count = list->events.len;
    int groups = list->groups;
    if (count * cgroups->len > LIMIT_EVENTS)
        return error_set(err, E2BIG, "%zu events in %zu cgroups are more than the limit of %d",
                         count, cgroups->len, LIMIT_EVENTS);
    for (size_t turn = 0; turn < cgroups->len; turn++) {
        for (size_t i = 0; i < count; i++) {
            struct resolved_event event = list->events.items[i];
            event.cgroup = cgroups->items[turn];
            if (event.group >= 0)
                event.group += (int)turn * groups;
            /* An event that cannot follow a cgroup is counted once. */
            bool shared = event.source != SOURCE_PERF ||
                          (event.part_count && event.parts[0].pmu->kind == PMU_SYSTEM);
            if (!turn)
                list->events.items[i] = event;
            else if (!shared && vec_push(&list->events, event) < 0)
                return error_oom(err);
        }
    }
    list->groups = groups * (int)cgroups->len;
    return 0;
}

int event_list_tracefs(struct event_list *list, struct tally_error *err)
{
    if (list->tracefs >= 0)
        return list->tracefs;
    int fd = pmu_table_keep(&list->pmus, tracefs_open(err));
    if (fd >= 0)
        list->tracefs = fd;
    return fd;
}

const char *event_name(const struct resolved_event *event, const char *pmu,
                       struct modifiers modifiers, struct arena *arena)
{
    if (event->renamed)
        return pmu ? arena_printf(arena, "%s [%s]", event->name, pmu) : event->name;
    if (!pmu && modifiers.flags == event->typed.flags && modifiers.precise == event->typed.precise)
        return event->name;
    char letters[MODIFIERS_SIZE];
    modifiers_print(modifiers, letters);
    if (pmu)
        return arena_printf(arena, "%s/%s/%s", pmu, event->term, letters);
    size_t len = strlen(event->stem);
    bool colon = letters[0] && len && event->stem[len - 1] != '/';
    return arena_printf(arena, "%s%s%s", event->stem, colon ? ":" : "", letters);
}
