/* What each format of `tally report` needs from the profile, and which view writes it. */
#include <sys/ioctl.h>

#include "cmd/report/request.h"
#include "io/sink.h"
#include "views/contents/contents.h"
#include "views/export/export.h"
#include "views/picture/picture.h"

enum {
    PIPED_LINES = 58 /* which leaves 20 for the table and 30 for the tree */
};

static const struct {
    unsigned keep;
    int (*write)(const struct profile *profile, uint32_t event, struct buf *out);
} formats[FORMAT_DEFAULT] = {
    [FORMAT_FOLDED] = {0, report_folded},
    [FORMAT_SVG] = {0, picture_svg},
    [FORMAT_HTML] = {KEEP_THREADS | KEEP_SAMPLE_TIMES},
    [FORMAT_PPROF] = {KEEP_THREADS | KEEP_ADDRESSES, export_pprof},
    [FORMAT_FIREFOX] = {KEEP_THREADS | KEEP_SAMPLE_TIMES, export_firefox},
};

unsigned report_keep_flags(const struct report_request *request)
{
    const struct report_options *report = &request->report;
    unsigned keep = request->input.keep | formats[request->format].keep;
    if (request->format == FORMAT_COLUMNS)
        keep |= keys_keep(&report->keys) | (report->graph.by_line ? KEEP_LINES : 0);
    if (request->page.has_source)
        keep |= KEEP_LINES;
    /* These viewers show source, and inlined calls need the debug files anyway. */
    if ((request->format == FORMAT_PPROF || request->format == FORMAT_FIREFOX) &&
        keep & KEEP_INLINED)
        keep |= KEEP_LINES;
    bool flat = report->no_children && report->graph.shape == GRAPH_NONE && !report->callers &&
                !report->callees;
    if (flat && (request->format == FORMAT_COLUMNS || request->format == FORMAT_TEXT))
        keep |= KEEP_ONLY_LEAVES;
    return keep;
}

static int write_format(struct profile *profile, enum report_format format, uint32_t event,
                        struct buf *out)
{
    int rc = formats[format].write(profile, event, out);
    if (rc != -EFBIG)
        return rc;
    const char *note = arena_printf(
        &profile->arena,
        "this shows only %s, since all events would take over %d MiB; -e picks another",
        profile_event_name(profile, event), LIMIT_REPORT >> 20);
    notes_add(&profile->notes, "%s", note);
    if (profile->arena.failed || profile->notes.arena.failed)
        return -ENOMEM;
    say("tally: note: %s", note);
    profile_keep_event(profile, event);
    buf_clear(out);
    return formats[format].write(profile, event, out);
}

static int write_page(const struct profile *profile, struct report_request *request, uint32_t event,
                      struct buf *out, struct tally_error *err)
{
    request->page.filters = request->input.replay.filter.options;
    request->page.percent_limit = request->report.percent_limit;
    if (profile->filtered && !profile_total(profile, event).samples)
        say("tally: note: the filters leave no sample");
    int rc = picture_html(profile, event, &request->page, out);
    return rc == -ENOMEM ? error_oom(err)
           : rc < 0      ? error_set(err, -rc, "cannot read a source file: %s", strerror(-rc))
                         : 0;
}

static int render(struct profile *profile, struct report_request *request, uint32_t event,
                  struct buf *out, struct tally_error *err)
{
    struct report_options *report = &request->report;
    struct winsize terminal = {0};
    if (!request->input.output && ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal) == 0)
        report->look.colour = look_wants_colour(STDOUT_FILENO);
    if (request->colour != COLOUR_AUTO)
        report->look.colour = request->colour == COLOUR_ALWAYS;
    report->width = terminal.ws_col;
    report->height = terminal.ws_row ?: request->input.output ? 0 : PIPED_LINES;
    report->event = request->input.event ? event : EVERY_EVENT;
    int rc = 0;
    if (request->header_only)
        report_header(&profile->header, &report->look, out);
    else if (request->format == FORMAT_TEXT)
        return report_text(profile, report, out, err);
    else if (request->format == FORMAT_COLUMNS)
        rc = report_columns(profile, report, out);
    else if (request->format == FORMAT_JSON)
        rc = report_json(profile, report, out);
    else if (request->format == FORMAT_HTML)
        return write_page(profile, request, event, out, err);
    else if (formats[request->format].write)
        rc = write_format(profile, request->format, event, out);
    if (rc == -E2BIG)
        return error_set_hint(err, E2BIG, "shorten them with --max-stack N, or use --format pprof",
                              "the folded stacks would take over %d MiB", LIMIT_FOLDED >> 20);
    return rc < 0 ? error_oom(err) : 0;
}

/* Prints the notes on stderr, for the formats that may not show them. */
static void say_notes(const struct profile *profile, const struct report_request *request,
                      uint32_t event)
{
    vec_each(note, &profile->notes.lines)
        say("tally: note: %s", *note);
    if (profile->filtered && !profile_total(profile, event).samples)
        say("tally: note: the filters leave no sample");
    if (request->format <= FORMAT_SVG && !request->input.event &&
        profile_next_event(profile, event + 1) < profile->events.len)
        say("tally: note: this shows only %s; -e picks another event",
            profile_event_name(profile, event));
}

int report_write(struct profile *profile, struct report_request *request, uint32_t event,
                 struct tally_error *err)
{
    if (formats[request->format].write)
        say_notes(profile, request, event);
    GUARD(buf_fini) struct buf out = {0};
    TRY(render(profile, request, event, &out, err));
    if (request->with_thread_counts && !request->header_only)
        TRY(contents_thread_counts(&request->input.replay, &out, err));
    return cli_write(request->input.output, &out, err);
}
