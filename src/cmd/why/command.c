#include <fcntl.h>
#include <sys/ioctl.h>

#include "cmd/cli/input_options.h"
#include "cmd/cli/sampling_options.h"
#include "io/sink.h"
#include "trace/recorder/session.h"
#include "views/export/export.h"
#include "views/picture/picture.h"
#include "views/report/report.h"
#include "views/why/why.h"

enum {
    OPT_INPUT = OPT_AFTER_SAMPLING,
    OPT_SAVE,
    OPT_FORMAT,
    OPT_ROWS,
    USUAL_WIDTH = 110,
    PAGE_WIDTH = 150,
    MOST_ROWS = 1000,
};

enum why_format {
    WHY_TEXT,
    WHY_JSON,
    WHY_FOLDED,
    WHY_SVG,
    WHY_HTML,
    WHY_TRACE,
};

static const struct cli_choice format_choices[] = {
    {"text", WHY_TEXT},
    {"json", WHY_JSON},
    {"folded", WHY_FOLDED},
    {"svg", WHY_SVG},
    {"html", WHY_HTML},
    {"trace", WHY_TRACE},
    {0},
};

static const struct cli_option options[] = {
    {.help = "Target (by default the command, with its threads and descendants)"},
    TARGET_OPTIONS,
    {OPT_INPUT, "input", "FILE",
     "answer from a recording of 'record --wall' or 'perf sched record'"},
    {.help = "Recording"},
    {OPT_SAVE, "save", "FILE", "keep the recording, for --input and for report"},
    {'F', "freq", "HZ", "samples a second of running code; by default 999"},
    {OPT_SAMPLER, "sampler", "HOW", .choices = sampler_choices},
    {OPT_CALL_GRAPH, "call-graph", "HOW", "dwarf[,BYTES] (the default), fp or none"},
    {'m', "mmap-pages", "N", "each CPU's ring, in pages or with K or M"},
    {.help = "Output"},
    {OPT_FORMAT, "format", "FORMAT", .choices = format_choices},
    {'j', "json", NULL, "the same as --format json"},
    OUTPUT_OPTION,
    {OPT_ROWS, "rows", "N", "up to N rows in each table, not just one screen"},
    NAME_OPTIONS,
    PLUMBING_OPTION,
};

static const struct cli_syntax syntax = {
    .command = "why",
    .usage = "usage: tally why [OPTION]... [--] [COMMAND [ARGUMENT]...]\n"
             "       tally why --input FILE [OPTION]...\n\n"
             "Tells where the elapsed time went: the critical path, the waits, and who was waited "
             "for.\n",
    .examples = "  tally why make -j8                       which steps set the build's length\n"
                "  tally why -p 1234 sleep 10               what a server waits for\n"
                "  tally why --format html -o why.html ./app\n",
    .options = options,
    .option_count = ARRAY_LEN(options),
    .stop_at_word = true,
};

struct why_request {
    struct setup setup;
    struct input_options input;
    struct why_options view;
    enum why_format format;
    const char *recording_flag; /* the last option that only a new recording can take */
};

static void why_request_fini(struct why_request *request)
{
    if (request->input.replay.fd)
        close(request->input.replay.fd);
    input_fini(&request->input);
    setup_fini(&request->setup);
}

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    struct why_request *request = context;
    uint64_t rows;
    switch (option->id) {
    case OPT_FORMAT:
        return cli_choose(option, text, &request->format, err);
    case 'j':
        request->format = WHY_JSON;
        return 0;
    case OPT_ROWS:
        TRY(cli_number(option, text, 1, MOST_ROWS, &rows, err));
        request->view.rows = (unsigned)rows;
        return 0;
    case OPT_SAVE:
        request->recording_flag = option->name;
        request->setup.output = text;
        return streq(text, "-") ? error_set(err, EINVAL, "--save needs a file") : 0;
    default:
        if (option->id == OPT_INPUT || char_in(option->id, "okfv") ||
            (option->id >= OPT_SYMFS && option->id < OPT_FILTERS))
            return input_handle(&request->input, option, text, err);
        request->recording_flag = option->name;
        return sampling_handle(&request->setup, option, text, err);
    }
}

static int check_request(const struct why_request *request, struct tally_error *err)
{
    char *const *argv = request->setup.selection.argv;
    const char *suffix = argv ? strrchr(*argv, '.') : NULL;
    if (request->input.replay.input && argv)
        return error_set(err, EINVAL, "--input and a command cannot be combined");
    if (request->input.replay.input && request->recording_flag)
        return error_set(err, EINVAL, "--input and --%s cannot be combined",
                         request->recording_flag);
    if (!request->input.replay.input && !argv && !request->recording_flag)
        return error_set_hint(err, EINVAL, "try 'tally why COMMAND', -p PID or --input FILE",
                              "there is nothing to explain");
    if (suffix && streq(suffix, ".data") && access(*argv, X_OK) < 0)
        return error_set_hint(err, EINVAL,
                              "a recording needs --input; -i is --no-inherit, as in stat",
                              "%.200s is not a program", *argv);
    return 0;
}

/* The file has no name, so nothing is left however tally ends. */
static int open_scratch(struct why_request *request, struct tally_error *err)
{
    const char *folder = getenv("TMPDIR") ?: "/tmp";
    struct path path;
    path_printf(&path, "%s/tally-why.XXXXXX", folder);
    int fd = mkostemp(path.text, O_CLOEXEC);
    if (fd < 0)
        return error_set_hint(err, errno, "set TMPDIR, or use --save",
                              "cannot make a file in %.200s: %s", folder, strerror(errno));
    unlink(path.text);
    request->setup.output_fd = request->input.replay.fd = fd;
    request->setup.output = request->input.replay.input = "the recording";
    return 0;
}

/* Returns 1 if a signal came before anything had run. */
static int record(struct why_request *request, int *status, struct tally_error *err)
{
    if (!request->setup.output)
        TRY(open_scratch(request, err));
    request->setup.wall = true;
    struct recording recording;
    int rc = recording_run(&recording, &request->setup, err);
    if (rc == 0 && !request->input.replay.input)
        request->input.replay.input =
            arena_strdup(&request->setup.selection.plan.arena, buf_text(&recording.writer.path));
    int closed = recording_close(&recording, rc < 0 ? NULL : err);
    *status = recording.status;
    if (rc || closed)
        return rc ?: closed;
    if (request->input.replay.fd && lseek(request->input.replay.fd, 0, SEEK_SET) < 0)
        return error_set(err, errno, "cannot read the recording: %s", strerror(errno));
    return 0;
}

static int render_page(struct timeline *timeline, const struct time_summary *summary, unsigned rows,
                       struct buf *out)
{
    GUARD(buf_fini) struct buf text = {0};
    TRY(why_text(summary, &(struct why_options){.width = PAGE_WIDTH, .rows = rows}, &text));
    return text.failed ? -ENOMEM : picture_html_timeline(timeline, summary, buf_text(&text), out);
}

static int render(struct timeline *timeline, const struct time_summary *summary,
                  struct why_request *request, struct buf *out)
{
    struct winsize terminal = {0};
    if (!request->input.output && ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal) == 0)
        request->view.look.colour = look_wants_colour(STDOUT_FILENO);
    request->view.width = terminal.ws_col ?: USUAL_WIDTH;
    if (request->format == WHY_TEXT)
        return why_text(summary, &request->view, out);
    if (request->format == WHY_JSON)
        return why_json(summary, out);
    if (request->format == WHY_HTML)
        return render_page(timeline, summary, request->view.rows, out);
    if (request->format == WHY_TRACE)
        TRY(export_trace(timeline, &timeline->profile.notes, out));
    vec_each(note, &timeline->profile.notes.lines)
        say("tally: note: %s", *note);
    if (request->format == WHY_TRACE)
        return 0;
    TRY(timeline_weigh_path(timeline));
    if (request->format == WHY_FOLDED)
        return report_folded(&timeline->profile, 0, out);
    return picture_svg(&timeline->profile, 0, out);
}

static int answer(struct why_request *request, struct sink *sink, struct tally_error *err)
{
    GUARD(timeline_fini) struct timeline timeline = {0};
    GUARD(time_summary_fini) struct time_summary summary = {0};
    struct notes *notes = &timeline.profile.notes;
    TRY(timeline_read(&timeline, &request->input.replay, request->input.keep, err));
    if (timeline.profile.damage)
        say("tally: warning: %s", timeline.profile.damage);
    if (time_summary_init(&summary, &timeline) < 0)
        return error_oom(err);
    why_add_notes(&summary, notes);
    if (timeline.command == TIMELINE_NONE && request->format != WHY_TEXT)
        notes_add(
            notes,
            "an attached target has no single end, so the path is that of its busiest thread");
    GUARD(buf_fini) struct buf out = {0};
    int rc = render(&timeline, &summary, request, &out);
    if (rc == -E2BIG)
        return error_set(err, E2BIG, "the folded stacks would take over %d MiB",
                         LIMIT_FOLDED >> 20);
    if (rc < 0 || out.failed || notes->arena.failed)
        return error_oom(err);
    sink_flush(sink, &out);
    return 0;
}

int command_why(int argc, char **argv)
{
    struct tally_error err;
    GUARD(why_request_fini) struct why_request request = {0};
    setup_init(&request.setup);
    input_init(&request.input);
    request.setup.command_line = argv - 1;
    int words = argc;
    int rc = cli_parse(&syntax, argc, argv, handle, &request, &words, &err);
    request.setup.selection.argv = words < argc ? argv + words : NULL;
    rc = rc ?: check_request(&request, &err);
    if (rc)
        return rc == CLI_HELPED ? 0 : cli_fail(&err, NULL);
    /* First, so that a bad path does not cost a run. */
    struct sink sink;
    int status = 0;
    rc = sink_open(&sink, request.input.output, STDOUT_FILENO, false, &err);
    if (rc == 0 && !request.input.replay.input)
        rc = record(&request, &status, &err);
    bool has_run = rc == 0;
    if (has_run)
        rc = answer(&request, &sink, &err);
    int closed = sink_close(&sink, rc < 0 ? NULL : &err);
    if (rc >= 0 && closed == 0)
        return status;
    cli_fail(&err, request.setup.selection.failed_text);
    return !has_run && status ? status : EXIT_TALLY_FAILED;
}
