#include "lib/event/tracepoint.h"

#include "base/text.h"
#include "lib/event/resolver.h"
#include "sys/tracefs.h"

static const char *path_of(struct path *path, const char *tracepoint, const char *file)
{
    int system_len = (int)strcspn(tracepoint, ":");
    const char *name = tracepoint + system_len + (tracepoint[system_len] == ':');
    return path_printf(path, "events/%.*s/%s/%s", system_len, tracepoint, name, file);
}

static int list_system(int tracefs, const char *system, const char *pattern, struct arena *arena,
                       string_vec *found)
{
    struct path path;
    GUARD(string_vec_fini) string_vec names = {0};
    int rc = file_list(tracefs, path_printf(&path, "events/%s", system), arena, &names);
    if (rc < 0)
        return rc == -ENOTDIR || rc == -ENOENT ? 0 : rc;
    vec_each(name, &names) {
        if (!text_glob(pattern, *name))
            continue;
        path_printf(&path, "events/%s/%s/id", system, *name);
        if (faccessat(tracefs, path.text, F_OK, 0) == 0 || errno == EACCES)
            TRY(vec_push(found, arena_printf(arena, "%s:%s", system, *name)));
        else
            TRY(error_if_shortage(NULL, -errno));
    }
    return arena->failed ? -ENOMEM : 0;
}

int tracepoint_list(int tracefs, const char *system, const char *name, struct arena *arena,
                    string_vec *found)
{
    struct path path;
    if (system[0] != '.' && name[0] != '.' &&
        faccessat(tracefs, path_printf(&path, "events/%s/%s/id", system, name), F_OK, 0) == 0) {
        const char *tracepoint = arena_printf(arena, "%s:%s", system, name);
        return arena->failed ? -ENOMEM : vec_push(found, tracepoint);
    }

    GUARD(string_vec_fini) string_vec systems = {0};
    TRY(file_list(tracefs, "events", arena, &systems));
    vec_each(known, &systems)
        if (text_glob(system, *known))
            TRY(list_system(tracefs, *known, name, arena, found));
    return 0;
}

const char *tracepoint_fields(int tracefs, const char *tracepoint, struct arena *arena)
{
    struct path path;
    GUARD(buf_fini) struct buf format = {0};
    GUARD(buf_fini) struct buf fields = {0};
    file_read_all(tracefs, path_of(&path, tracepoint, "format"), &format);
    for (const char *at = buf_text(&format); (at = strstr(at, "\tfield:")); at++) {
        /* "\tfield:char comm[16];" */
        const char *name = at + strcspn(at, ";");
        while (name > at && name[-1] != ' ')
            name--;
        if (!after_prefix(name, "common_") && !after_prefix(name, "__"))
            buf_printf(&fields, "%s%.*s", fields.len ? ", " : "", (int)strcspn(name, "[;"), name);
    }
    return format.failed || fields.failed ? "" : arena_strdup(arena, buf_text(&fields));
}

/* The index of the word that names the system: 1 in "tracepoint::sched:sched_switch". */
static int system_word(const struct event_spec *spec)
{
    if (!spec->double_colon)
        return spec->word_count >= 2 ? 0 : -1;
    return spec->word_count >= 3 && text_same(spec->words[0].text, "tracepoint") ? 1 : -1;
}

bool resolver_names_tracepoint(struct resolver *r)
{
    GUARD(string_vec_fini) string_vec found = {0};
    int tracefs = event_list_tracefs(r->list, NULL);
    if (tracefs >= 0)
        pmu_table_keep(&r->list->pmus,
                       tracepoint_list(tracefs, r->spec->words[0].text, r->spec->words[1].text,
                                       &r->list->arena, &found));
    return found.len > 0;
}

/* The kernel hands these tracepoints the user's registers, so they pass exclude_kernel. */
static bool fires_in_user_mode(struct event_list *list, const char *tracepoint)
{
    if (after_prefix(tracepoint, "syscalls:"))
        return true;
    struct path needle;
    GUARD(buf_fini) struct buf uprobes = {0};
    int system_len = (int)strcspn(tracepoint, ":");
    path_printf(&needle, ":%.*s/%s ", system_len, tracepoint, tracepoint + system_len + 1);
    pmu_table_keep(&list->pmus, file_read_all(list->tracefs, "uprobe_events", &uprobes));
    return strstr(buf_text(&uprobes), needle.text) != NULL;
}

static int emit_one(struct resolver *r, const char *tracepoint, size_t name_words, bool globbed)
{
    struct path path;
    int64_t id;
    int tracefs = r->list->tracefs;
    int rc = file_read_int(tracefs, path_of(&path, tracepoint, "id"), &id);
    if (rc < 0)
        return tracefs_refusal(-rc, "the tracepoint ids", r->err);
    struct event_part part = event_part_of(pmu_fixed(PERF_TYPE_TRACEPOINT));
    part.attr.f.config = (uint64_t)id;
    TRY(resolver_add_part(r, part));
    struct resolved_event draft = {.stem = globbed ? tracepoint : NULL};
    draft.level = fires_in_user_mode(r->list, tracepoint) ? LEVEL_USER : LEVEL_KERNEL;
    TRY(resolver_emit(r, name_words, draft));
    vec_last(&r->list->events)->term = tracepoint;
    return 0;
}

static int emit_matches(struct resolver *r, size_t first)
{
    const char *system = r->spec->words[first].text;
    const char *name = r->spec->words[first + 1].text;
    int tracefs = event_list_tracefs(r->list, r->err);
    TRY(tracefs);
    GUARD(string_vec_fini) string_vec found = {0};
    int rc = tracepoint_list(tracefs, system, name, &r->list->arena, &found);
    if (rc < 0)
        return tracefs_refusal(-rc, "the list of tracepoints", r->err);
    vec_each(tracepoint, &found)
        TRY(emit_one(r, *tracepoint, first + 2, text_has_glob(system) || text_has_glob(name)));
    return found.len > 0;
}

int resolve_tracepoint(struct resolver *r)
{
    int first = system_word(r->spec);
    if (first < 0)
        return 0;
    struct tally_error *err = r->err;
    struct tally_error cause;
    r->err = &cause;
    int rc = emit_matches(r, (size_t)first);
    r->err = err;
    if (rc != -EACCES && rc != -ENODEV) {
        if (rc < 0 && err)
            *err = cause;
        return rc;
    }

    /* Without tracefs the name cannot be checked, so first rule out its other meanings. */
    struct builtin builtin;
    size_t name_words = (size_t)first + 2;
    if (!first && (resolver_modifiers_from(r, 1) || builtin_find(r->spec->words[0].text, &builtin)))
        return 0;
    rc = resolve_vendor(r);
    if (rc || !resolver_modifiers_from(r, name_words))
        return rc;
    return resolver_emit_absent(r, name_words, &cause);
}
