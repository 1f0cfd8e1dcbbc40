#include "cmd/stat/regions.h"

#include <inttypes.h>

#include "base/scratch.h"
#include "base/text.h"
#include "io/jsonfile.h"

static void add_event_text(const struct resolved_event *event, struct buf *out)
{
    char letters[MODIFIERS_SIZE];
    const struct probe *probe = event->part_count ? event->parts[0].probe : NULL;
    SCRATCH_ARENA(scratch, out->failed);
    struct modifiers modifiers = event->modifiers;
    modifiers.flags &= ~(unsigned)MOD_WEAK;
    buf_join(out, ",", "");
    if (probe && !probe->in_kernel) { /* the library looks up no symbols */
        buf_printf(out, "%s:%s:0x%" PRIx64 "/name='%s'/%s",
                   probe->on_return ? "uretprobe" : "uprobe", probe->where, probe->offset,
                   event->name, modifiers_print(modifiers, letters));
        return;
    }
    struct resolved_event unnamed = *event; /* its stem still holds any name= term */
    unnamed.name = event->stem;
    unnamed.typed = (struct modifiers){0};
    unnamed.renamed = false;
    buf_puts(out, event_name(&unnamed, NULL, modifiers, &scratch));
}

static void choose_events(struct stat_regions *regions, struct buf *text)
{
    const struct event_list *list = &regions->request->selection.events;
    struct notes *notes = &regions->summary.notes;
    size_t count = 0;
    vec_each(event, &list->events) {
        bool lacks_pmu = event->part_count && event->parts[0].pmu->absent;
        if (event->optional && lacks_pmu)
            continue;
        if (event->filter || (event->part_count && event->parts[0].snapshot))
            notes_add(notes, "%s is not counted in regions, which take no %s", event->name,
                      event->filter ? "filter" : "levels");
        else if (event->part_count && event->parts[0].probe && event->parts[0].probe->place_count)
            notes_add(notes, "%s is not counted in regions, which take no USDT probes",
                      event->name);
        else if (++count > LIMIT_REGION_EVENTS)
            notes_add(notes, "regions count only the first %d events", LIMIT_REGION_EVENTS);
        else
            add_event_text(event, text);
    }
}

int regions_prepare(struct stat_regions *regions, const struct stat_request *request,
                    struct tally_error *err)
{
    regions->request = request;
    const char *parent = getenv("TMPDIR");
    GUARD(buf_fini) struct buf folder = {0};
    buf_printf(&folder, "%s/tally-regions-XXXXXX", parent && *parent == '/' ? parent : "/tmp");
    if (folder.failed || !mkdtemp(folder.data))
        return error_set(err, errno, "cannot make %s: %s", buf_text(&folder), strerror(errno));
    /* Open it now, so that it can be removed even if descriptors or memory run out later. */
    regions->entries = opendir(buf_text(&folder));
    buf_puts(&regions->folder, buf_text(&folder));
    if (!regions->entries || regions->folder.failed) {
        int rc = error_set(err, errno, "cannot read %s: %s", buf_text(&folder), strerror(errno));
        rmdir(buf_text(&folder));
        return rc;
    }

    GUARD(buf_fini) struct buf events = {0};
    GUARD(buf_fini) struct buf output = {0};
    choose_events(regions, &events);
    for (const char *at = buf_text(&folder); *at; at++)
        buf_repeat(&output, *at, *at == '%' ? 2 : 1);
    buf_puts(&output, "/%p.json");
    if (events.failed || output.failed ||
        setenv("TALLY_EVENTS", events.len ? buf_text(&events) : "duration_time", 1) < 0 ||
        setenv("TALLY_OUTPUT", buf_text(&output), 1) < 0 ||
        setenv("TALLY_STAT_OUTPUT", buf_text(&output), 1) < 0)
        return error_oom(err);
    return 0;
}

static enum tally_state state_at(const json_t *counter)
{
    return state_named(json_text_at(counter, "state"));
}

static const json_t *find_counter(const json_t *object, const char *event)
{
    json_each(counter, json_object_get(object, "counters"))
        if (streq(json_text_at(counter, "event"), event))
            return counter;
    return NULL;
}

static int learn_events(struct region_summary *summary, const json_t *region,
                        const json_t *overhead)
{
    const json_t *counters = json_object_get(region, "counters");
    summary->pair_ns = json_number_at(overhead, "pair_ns");
    for (size_t i = 0; i < json_array_size(counters) && i < LIMIT_REGION_EVENTS; i++) {
        const json_t *counter = json_array_get(counters, i);
        struct region_event event = {json_text_at(counter, "event"), json_text_at(counter, "unit")};
        if (state_at(counter) > TALLY_NEVER_SCHEDULED) {
            event.state = state_at(counter);
            event.reason = json_text_at(counter, "reason");
        }
        event.overhead = json_number_at(find_counter(overhead, event.name), "value");
        TRY(region_summary_add_event(summary, event));
    }
    return 0;
}

static int add_thread(struct region_summary *summary, const char *name, const json_t *thread)
{
    struct region_figure figures[LIMIT_REGION_EVENTS];
    const json_t *counters = json_object_get(thread, "counters");
    if (json_array_size(counters) != summary->events.len || !json_whole_at(thread, "calls"))
        return -EBADMSG;
    for (size_t i = 0; i < summary->events.len; i++) {
        const json_t *counter = json_array_get(counters, i);
        if (!streq(json_text_at(counter, "event"), summary->events.items[i].name))
            return -EBADMSG;
        figures[i] = (struct region_figure){state_at(counter),
                                            json_number_at(counter, "value"),
                                            json_number_at(counter, "exclusive"),
                                            json_number_at(counter, "min"),
                                            json_number_at(counter, "max"),
                                            json_whole_at(counter, "raw"),
                                            json_whole_at(counter, "time_enabled_ns"),
                                            json_whole_at(counter, "time_running_ns")};
    }
    return region_summary_add(summary, name,
                              (struct region_totals){(pid_t)json_whole_at(thread, "pid"),
                                                     (pid_t)json_whole_at(thread, "tid"),
                                                     json_text_at(thread, "comm"),
                                                     json_whole_at(thread, "calls"), figures});
}

static int add_report(struct region_summary *summary, const char *path)
{
    GUARD(json_release) json_t *document = NULL;
    int rc = jsonfile_load(path, 0, &document, NULL);
    TRY(rc == -ENODATA ? -EBADMSG : rc);
    if (json_whole_at(document, "schema") != REGIONS_SCHEMA)
        return -EBADMSG;
    json_each(note, json_object_get(document, "notes"))
        if (json_is_string(note))
            notes_add(&summary->notes, "%s", json_string_value(note));
    json_each(region, json_object_get(document, "regions")) {
        if (!summary->regions.len && !summary->events.len)
            TRY(learn_events(summary, region, json_object_get(document, "region_overhead")));
        json_each(thread, json_object_get(region, "threads"))
            TRY(add_thread(summary, json_text_at(region, "name"), thread));
    }
    return 0;
}

/* A process that cannot write its report leaves a link in its place, whose text is the errno. */
static int read_failure(const char *path)
{
    char text[8] = "";
    uint64_t code;
    return readlink(path, text, sizeof text - 1) > 0 && text_to_u64(text, &code) ? (int)code : 0;
}

static int take_report(struct stat_regions *regions, const char *name, struct notes *notes)
{
    struct path path;
    path_printf(&path, "%s/%s", buf_text(&regions->folder), name);
    int failure = read_failure(path.text);
    if (failure) {
        notes_add(notes,
                  "the regions of process %.*s are left out: it could not write its report: %s",
                  (int)strcspn(name, "."), name, strerror(failure));
        return -ENODATA;
    }
    int rc = add_report(&regions->summary, path.text);
    if (rc < 0 && !error_is_shortage(-rc))
        notes_add(
            notes, "the regions of process %.*s are left out: %s", (int)strcspn(name, "."), name,
            rc == -EBADMSG ? "its report is cut short, or of other events" : file_strerror(rc));
    unlink(path.text); /* the listing in regions_fini() may fail */
    return rc;
}

int regions_collect(struct stat_regions *regions, struct notes *notes)
{
    if (!regions->request)
        return 0;
    GUARD(arena_fini) struct arena scratch = {0};
    GUARD(string_vec_fini) string_vec files = {0};
    int rc = file_list(AT_FDCWD, buf_text(&regions->folder), &scratch, &files);
    int shortage = 0;
    error_keep_shortage(&shortage, rc);
    bool all_read = true;
    vec_each(file, &files)
        all_read &= error_keep_shortage(&shortage, take_report(regions, *file, notes)) == 0;
    if (rc < 0)
        notes_add(notes, "regions may be left out: cannot list %s: %s", buf_text(&regions->folder),
                  strerror(-rc));
    else if (all_read && !regions->summary.regions.len)
        notes_add(notes, "no region was reported: a process must call tally_region_begin and "
                         "tally_region_end, and then end through exit() or by returning from main");
    vec_each(line, &regions->summary.notes.lines)
        if (!string_vec_has(&notes->lines, *line))
            notes_add(notes, "in regions: %s", *line);
    return regions->summary.arena.failed || regions->summary.notes.arena.failed ? -ENOMEM
                                                                                : -shortage;
}

void regions_fini(struct stat_regions *regions)
{
    if (regions->entries) {
        GUARD(dir_close) DIR *dir = regions->entries;
        rewinddir(dir);
        for (const struct dirent *entry; (entry = readdir(dir));)
            unlinkat(dirfd(dir), entry->d_name, 0);
        rmdir(buf_text(&regions->folder));
    }
    buf_fini(&regions->folder);
    region_summary_fini(&regions->summary);
}

void regions_to_text(const struct stat_regions *regions, const struct look *look, struct buf *out)
{
    if (!regions->summary.regions.len)
        return;
    buf_puts(out, " Regions, summed over threads and processes:\n\n");
    region_summary_to_text(&regions->summary, look, out);
    buf_putc(out, '\n');
}

void regions_to_json(const struct stat_regions *regions, struct json *json)
{
    if (regions->request)
        region_summary_to_json(&regions->summary, json);
}
