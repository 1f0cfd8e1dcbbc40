/* Gathering every thread's totals, and writing the report. */
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/escape.h"
#include "io/sink.h"
#include "lib/region/state.h"
#include "sys/job.h"
#include "sys/outname.h"

enum {
    SNAPSHOT_TRIES = 10000 /* a signal handler may have interrupted an update for good */
};

static uint64_t snapshot(const struct region_thread_state *thread, const struct region_entry *entry,
                         struct event_totals *totals)
{
    const uint64_t *from = (const uint64_t *)entry->totals;
    uint64_t *to = (uint64_t *)totals;
    uint64_t calls = 0;
    for (int tries = 0; tries < SNAPSHOT_TRIES; tries++) {
        uint64_t sequence = __atomic_load_n(&thread->sequence, __ATOMIC_ACQUIRE);
        calls = __atomic_load_n(&entry->calls, __ATOMIC_RELAXED);
        for (size_t i = 0; i < thread->events * sizeof *totals / sizeof *to; i++)
            to[i] = __atomic_load_n(&from[i], __ATOMIC_RELAXED);
        __atomic_thread_fence(__ATOMIC_ACQUIRE); /* pairs with the release fence in region.c */
        if (sequence % 2 == 0 && sequence == __atomic_load_n(&thread->sequence, __ATOMIC_RELAXED))
            break;
        sched_yield();
    }
    return calls;
}

static struct region_figure figure_of(const struct known_event *known,
                                      const struct event_totals *totals)
{
    struct resolved_event event = {0};
    struct event_part part = {.scale = known->scale};
    struct series series = {.event = &event, .part = &part, .skewed = known->skewed};
    struct tally_value whole = reading_value(totals->inclusive, &series);
    if (known->described.state || whole.state > TALLY_ESTIMATED)
        return (struct region_figure){known->described.state ? known->described.state : whole.state,
                                      .enabled = whole.time_enabled_ns};
    struct tally_value own = reading_value(totals->exclusive, &series);
    /* If the event never ran outside the nested regions, their rate is the best that is known. */
    if (own.state > TALLY_ESTIMATED)
        own.value =
            whole.value * (double)own.time_enabled_ns / (double)max_u64(whole.time_enabled_ns, 1);
    return (struct region_figure){whole.state,
                                  whole.value,
                                  own.value,
                                  (double)min_u64(totals->min, totals->max) * known->scale,
                                  (double)totals->max * known->scale,
                                  whole.raw,
                                  whole.time_enabled_ns,
                                  whole.time_running_ns};
}

static int add_events(const struct registry *registry, struct region_summary *summary)
{
    for (size_t i = 0; i < registry->events.len; i++) {
        const struct known_event *known = &registry->events.items[i];
        struct region_event event = known->described;
        event.overhead = (double)registry->calibration.overhead[i] * known->scale;
        if (known->shown)
            TRY(region_summary_add_event(summary, event));
    }
    return 0;
}

int report_add_thread(const struct registry *registry, const struct region_thread_state *thread,
                      bool named, struct region_summary *summary)
{
    if (!summary->events.len)
        TRY(add_events(registry, summary));
    char comm[COMM_SIZE] = "?";
    if (thread->counters)
        proc_comm(thread->tid, comm);
    struct region_figure figures[LIMIT_REGION_EVENTS];
    struct region_totals share = {getpid(), named ? thread->tid : 0, "(ended threads)", 0, figures};
    if (named)
        share.comm = streq(comm, "?") ? thread->comm : comm;
    vec_each(entry, &thread->entries) {
        struct event_totals totals[LIMIT_REGION_EVENTS] = {0};
        share.calls = snapshot(thread, *entry, totals);
        size_t shown = 0;
        for (size_t i = 0; i < thread->events; i++)
            if (registry->events.items[i].shown)
                figures[shown++] = figure_of(&registry->events.items[i], &totals[i]);
        if (share.calls)
            TRY(region_summary_add(summary, (*entry)->name, share));
    }
    return 0;
}

static void add_notes(const struct registry *registry, struct notes *notes)
{
    uint64_t unclosed = registry->unclosed;
    uint64_t mismatches = registry->mismatches;
    for (const struct region_thread_state *thread = registry->threads; thread;
         thread = thread->next) {
        unclosed += __atomic_load_n(&thread->depth, __ATOMIC_RELAXED);
        mismatches += __atomic_load_n(&thread->mismatches, __ATOMIC_RELAXED);
    }
    vec_each(line, &registry->notes.lines)
        notes_add(notes, "%s", *line);
    const struct tally_error *error = &registry->error;
    if (registry->failed_threads)
        notes_add(notes, "the regions of %" PRIu64 " thread%s are missing: %s%s%s%s",
                  registry->failed_threads, plural(registry->failed_threads),
                  error->column ? "TALLY_EVENTS: " : "", error->message, error->hint[0] ? "; " : "",
                  error->hint);
    if (unclosed)
        notes_add(notes, "%" PRIu64 " call%s had begun and not ended, and %s left out", unclosed,
                  plural(unclosed), unclosed == 1 ? "is" : "are");
    if (mismatches)
        notes_add(notes,
                  "%" PRIu64 " call%s of tally_region_end did not name the innermost open region",
                  mismatches, plural(mismatches));
}

static int gather(const struct registry *registry, struct region_summary *summary)
{
    summary->pair_ns = registry->calibration.pair_ns;
    for (const struct region_thread_state *thread = registry->threads; thread;
         thread = thread->next)
        TRY(report_add_thread(registry, thread, true, summary));
    vec_each(region, &registry->folded.regions)
        TRY(region_summary_add(summary, region->name, region->threads.items[0]));
    add_notes(registry, &summary->notes);
    bool failed = summary->arena.failed || summary->notes.arena.failed ||
                  registry->notes.arena.failed || registry->folded.arena.failed;
    return failed ? -ENOMEM : 0;
}

static void to_json(const struct region_summary *summary, struct buf *out)
{
    struct json json = {.out = out};
    struct utsname system;
    json_open_object(&json, NULL, JSON_LINES);
    json_put_u64(&json, "schema", REGIONS_SCHEMA);
    json_put_string(&json, "host", uname(&system) == 0 ? system.nodename : NULL);
    json_put_int(&json, "pid", getpid());
    job_to_json(&json);
    region_summary_to_json(summary, &json);
    json_put_strings(&json, "notes", &summary->notes.lines);
    json_close_object(&json);
}

static int print_table(const struct region_summary *summary)
{
    GUARD(buf_fini) struct buf out = {0};
    struct look look = {.colour = look_wants_colour(STDERR_FILENO),
                        .thousands = isatty(STDERR_FILENO) ? "," : NULL};
    buf_puts(&out, "\n tally: regions of ");
    escape_terminal(&out, program_invocation_short_name);
    buf_printf(&out, " (pid %d), summed over its threads\n\n", getpid());
    if (summary->regions.len)
        region_summary_to_text(summary, &look, &out);
    vec_each(line, &summary->notes.lines) {
        look_text(&look, STYLE_WARNING, " note: ", &out);
        escape_terminal(&out, *line);
        buf_putc(&out, '\n');
    }
    return buf_write(&out, STDERR_FILENO);
}

static int write_file(const struct region_summary *summary, const char *pattern,
                      struct tally_error *err)
{
    GUARD(buf_fini) struct buf out = {0};
    to_json(summary, &out);
    struct sink sink;
    int rc = sink_open(&sink, pattern, -1, false, err);
    if (rc == 0)
        sink_write(&sink, &out);
    int closed = sink_close(&sink, rc < 0 ? NULL : err);
    return rc < 0 ? rc : closed;
}

static int report(const char *path, bool at_exit, struct tally_error *err)
{
    struct registry *registry = &region_registry;
    GUARD(region_summary_fini) struct region_summary summary = {0};
    pthread_mutex_lock(&registry->lock);
    registry_configure(registry);
    bool used = registry->threads || registry->failed_threads;
    bool failed = registry->failed_threads > 0;
    int rc = gather(registry, &summary);
    /* A forked child must not write over its parent's report. */
    if (!path && registry->output && registry->forked && !strstr(registry->output, "%p") &&
        !after_prefix(registry->output, "/dev/"))
        path = arena_printf(&summary.arena, "%s.%%p", registry->output);
    path = path ? path : registry->output;
    pthread_mutex_unlock(&registry->lock);
    if (rc < 0 || summary.arena.failed)
        return error_oom(err);
    if (at_exit && !used)
        return 0;

    if (!path) {
        rc = print_table(&summary);
        return rc < 0 ? error_set(err, -rc, "cannot write to stderr: %s", strerror(-rc)) : 0;
    }
    rc = write_file(&summary, path, err);
    /* At exit there is no caller, so the error goes to stderr with the figures. */
    if (at_exit && rc < 0)
        notes_add(&summary.notes, "%s", err->message);
    if (at_exit && (rc < 0 || (failed && !summary.regions.len)))
        print_table(&summary);
    return rc;
}

int tally_region_report(const char *path, struct tally_error *error)
{
    return report(path, false, error);
}

/* A symbolic link needs no descriptor and no block of the disk. Its text is the errno. */
static void tell_stat_of_failure(int code)
{
    char storage[PATH_MAX];
    GUARD(buf_fini) struct buf name = BUF_IN(storage);
    char text[16];
    snprintf(text, sizeof text, "%d", code);
    if (outname_expand(region_registry.output, &name, NULL) == 0)
        (void)!symlink(text, buf_text(&name));
}

void report_at_exit(void)
{
    struct tally_error err;
    static char message[] = "tally: out of memory, so the regions' report is incomplete or lost\n";
    int rc = report(NULL, true, &err);
    if (rc < 0 && region_registry.reports_to_stat)
        tell_stat_of_failure(-rc);
    if (rc == -ENOMEM)
        buf_write(&(struct buf){message, sizeof message - 1}, STDERR_FILENO);
}
