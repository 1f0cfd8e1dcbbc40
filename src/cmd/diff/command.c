#include "base/bounds.h"
#include "cmd/cli/input_options.h"
#include "io/sink.h"
#include "views/diff/diff.h"
#include "views/picture/picture.h"

enum {
    OPT_FORMAT = CLI_LONG_ONLY,
    OPT_CHILDREN,
    OPT_NO_CHILDREN,
    OPT_PERCENT_LIMIT,
};

enum diff_format {
    AS_TEXT,
    AS_JSON,
    AS_SVG,
};

static const struct cli_choice format_names[] = {
    {"text", AS_TEXT},
    {"json", AS_JSON},
    {"svg", AS_SVG},
    {0},
};

static const struct cli_option options[] = {
    {.help = "Options"},
    {OPT_FORMAT, "format", "FORMAT", .choices = format_names},
    OUTPUT_OPTION,
    {'e', "event", "NAME", "by default the first that both have"},
    {OPT_CHILDREN, "children", NULL, "count what each function called too"},
    {OPT_NO_CHILDREN, "no-children"},
    {OPT_PERCENT_LIMIT, "percent-limit", "N",
     "leave out unchanged functions below N%; by default 1"},
    FILTER_OPTIONS,
    NAME_OPTIONS,
};

static const struct cli_syntax syntax = {
    .command = "diff",
    .usage = "usage: tally diff [OPTION]... [BEFORE [AFTER]]\n\n"
             "Shows how each function's cost changed between two recordings, by default\n"
             "perf.data.old and perf.data.\n",
    .examples = "  tally diff old.data new.data\n"
                "  tally diff --format svg -o diff.svg  a flame graph, coloured by the change\n",
    .options = options,
    .option_count = ARRAY_LEN(options),
};

struct diff_request {
    struct input_options input;
    enum diff_format format;
    bool children;
    double percent_limit;
};

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    struct diff_request *request = context;
    switch (option->id) {
    case OPT_FORMAT:
        return cli_choose(option, text, &request->format, err);
    case OPT_PERCENT_LIMIT:
        return cli_percent(option, text, &request->percent_limit, err);
    case OPT_CHILDREN:
    case OPT_NO_CHILDREN:
        request->children = option->id == OPT_CHILDREN;
        return 0;
    default:
        return input_handle(&request->input, option, text, err);
    }
}

/* perf's default event is cycles:P where tally's is cycles, so modifiers may differ. */
static bool find_counterpart(struct diff *diff, struct arena *arena)
{

    const char *whole = profile_event_name(diff->profiles[BEFORE], diff->events[BEFORE]);
    const char *colon = strrchr(whole, ':');
    bool modified = colon && !colon[1 + strspn(colon + 1, "ukhpPGHSIDWe")];
    const char *base = modified ? arena_strndup(arena, whole, (size_t)(colon - whole)) : whole;
    return input_choose_event(diff->profiles[AFTER], whole, &diff->events[AFTER], NULL) == 0 ||
           input_choose_event(diff->profiles[AFTER], base, &diff->events[AFTER], NULL) == 0;
}

static int choose_events(struct diff *diff, const char *name, struct tally_error *err)
{
    const struct profile *before = diff->profiles[BEFORE];
    const struct profile *after = diff->profiles[AFTER];
    for (int side = 0; side < SIDES; side++)
        TRY(input_choose_event(diff->profiles[side], name, &diff->events[side], err));
    const char *firsts[] = {profile_event_name(before, diff->events[BEFORE]),
                            profile_event_name(after, diff->events[AFTER])};
    for (size_t tried = 1; !name && !find_counterpart(diff, &diff->arena) && !diff->arena.failed;
         tried++) {
        diff->events[BEFORE] = profile_next_event(before, diff->events[BEFORE] + 1);
        if (tried == LIMIT_DIFF_EVENTS && diff->events[BEFORE] < before->events.len)
            return error_set_hint(err, E2BIG, "-e picks an event",
                                  "none of the first %d events of %.100s is in %.100s",
                                  LIMIT_DIFF_EVENTS, before->input, after->input);
        if (diff->events[BEFORE] >= before->events.len)
            return error_set_hint(err, EINVAL, "record both with the same -e or --wall",
                                  "%.100s has %.50s and %.100s has %.50s, which cannot be compared",
                                  before->input, firsts[BEFORE], after->input, firsts[AFTER]);
    }
    if (diff->arena.failed)
        return error_oom(err);
    bool user_only = profile_total(before, diff->events[BEFORE]).user_only;
    if (user_only != profile_total(after, diff->events[AFTER]).user_only)
        say("tally: warning: only %s has samples of the kernel",
            (user_only ? after : before)->input);
    return 0;
}

static int load(struct profile *profile, struct diff_request *request, const char *path,
                struct tally_error *err)
{
    bool needs_callers = request->children || request->format == AS_SVG;
    request->input.replay.input = path;
    return input_load(&request->input, NULL,
                      request->input.keep | (needs_callers ? 0 : KEEP_ONLY_LEAVES), profile, err);
}

static int compare(struct diff_request *request, char **paths, int count, struct tally_error *err)
{
    if (count > SIDES)
        return error_set(err, EINVAL, "diff compares two recordings, but was given %d", count);
    GUARD(profile_fini) struct profile before = {0};
    GUARD(profile_fini) struct profile after = {0};
    TRY(load(&before, request, count ? paths[BEFORE] : "perf.data.old", err));
    TRY(load(&after, request, count > 1 ? paths[AFTER] : "perf.data", err));
    GUARD(diff_fini) struct diff diff = {{&before, &after}, .inclusive = request->children};
    TRY(choose_events(&diff, request->input.event, err));
    GUARD(buf_fini) struct buf out = {0};
    struct look look = {.colour = !request->input.output && look_wants_colour(STDOUT_FILENO)};
    if (request->format == AS_SVG)
        out.failed |=
            picture_svg_diff(&before, diff.events[BEFORE], &after, diff.events[AFTER], &out) < 0;
    else if (diff_build(&diff) < 0)
        return error_oom(err);
    else if (request->format == AS_JSON)
        diff_json(&diff, &out);
    else
        diff_text(&diff, request->percent_limit, &look, &out);
    return cli_write(request->input.output, &out, err);
}

int command_diff(int argc, char **argv)
{
    struct tally_error err;
    struct diff_request request = {.percent_limit = 1};
    input_init(&request.input);
    int words = argc;
    int rc = cli_parse(&syntax, argc, argv, handle, &request, &words, &err);
    if (rc == 0)
        rc = compare(&request, argv + words, argc - words, &err);
    input_fini(&request.input);
    return rc < 0 ? cli_fail(&err, NULL) : 0;
}
