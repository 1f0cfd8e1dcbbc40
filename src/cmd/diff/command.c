#include "base/bounds.h"
#include "cmd/diff/shares.h"
#include "io/sink.h"
#include "views/diff/print.h"
#include "views/picture/picture.h"

enum {
    OPT_FORMAT = CLI_LONG_ONLY,
    OPT_CHILDREN,
    OPT_NO_CHILDREN,
    OPT_PERCENT_LIMIT,
    OPT_BEFORE,
    OPT_AFTER,
    OPT_LINES,
    OPT_FAIL_ABOVE,
};

enum diff_format {
    AS_TEXT,
    AS_JSON,
    AS_MARKDOWN,
    AS_SVG, /* this and those after it are pictures */
    AS_HTML,
};

static const struct cli_choice format_names[] = {
    {"text", AS_TEXT}, {"json", AS_JSON}, {"markdown", AS_MARKDOWN},
    {"svg", AS_SVG},   {"html", AS_HTML}, {0},
};

static const struct cli_option options[] = {
    {.help = "Options"},
    {OPT_BEFORE, "before", "FILE", "a recording of one run; repeat it to cover their variation"},
    {OPT_AFTER, "after", "FILE", "the same for the other side"},
    {OPT_FORMAT, "format", "FORMAT", .choices = format_names},
    OUTPUT_OPTION,
    {'e', "event", "NAME", "by default the first that both have"},
    {OPT_CHILDREN, "children", NULL, "count what each function called too"},
    {OPT_NO_CHILDREN, "no-children"},
    {OPT_PERCENT_LIMIT, "percent-limit", "N",
     "leave out unchanged functions below N%; by default 1"},
    {OPT_LINES, "lines", NULL, "compare source lines, not functions"},
    {OPT_FAIL_ABOVE, "fail-above", "LIMIT",
     "N% or FUNCTION=N%: exit 1 on a rise above it and the noise"},
    FOLD_KERNEL_OPTION,
    PLUMBING_OPTION,
    {.help = "perf's layout of shares, which three or more recordings get too"},
    SHARE_OPTIONS(OPT_COMPUTE, OPT_ORDER),
    FILTER_OPTIONS,
    NAME_OPTIONS,
};

static const struct cli_syntax syntax = {
    .command = "diff",
    .usage = "usage: tally diff [OPTION]... [BEFORE [AFTER]...]\n\n"
             "Shows how each function's cost changed between two recordings, by default\n"
             "perf.data.old and perf.data.\n",
    .examples = "  tally diff old.data new.data\n"
                "  tally diff --fail-above 5% --lines --format markdown old.data new.data\n"
                "  tally diff --format svg -o diff.svg  a flame graph, coloured by the change\n",
    .options = options,
    .option_count = ARRAY_LEN(options),
};

struct diff_request {
    struct input_options input;
    string_vec paths[SIDES];
    enum diff_format format;
    bool children, lines;
    diff_gate_vec gates;
    struct arena arena;
    double percent_limit;
    struct share_options shares;
    const char *share_flag, *cost_flag; /* the last option that only one of the layouts has */
};

static int add_gate(struct diff_request *request, const char *text, struct tally_error *err)
{
    const char *equals = strrchr(text, '='); /* C++'s operators have them too */
    struct diff_gate gate = {0};
    if (equals == text || !cli_amount(equals ? equals + 1 : text, '%', 1e9, &gate.percent))
        return error_set_hint(err, EINVAL, "as in --fail-above 5% or --fail-above parse=10%",
                              "--fail-above takes [FUNCTION=]N%%, not '%.100s'", text);
    if (equals)
        gate.function = arena_strndup(&request->arena, text, (size_t)(equals - text));
    return request->arena.failed || vec_push(&request->gates, gate) < 0 ? error_oom(err) : 0;
}

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    struct diff_request *request = context;
    int is_of_shares = shares_handle(&request->shares, option, text, err);
    TRY(is_of_shares);
    if (is_of_shares) {
        request->share_flag = option->name;
        return 0;
    }
    if (option->id >= OPT_FORMAT && option->id <= OPT_FAIL_ABOVE && option->id != OPT_NO_CHILDREN)
        request->cost_flag = option->name;
    switch (option->id) {
    case OPT_FORMAT:
        return cli_choose(option, text, &request->format, err);
    case OPT_BEFORE:
    case OPT_AFTER:
        return vec_push(&request->paths[option->id == OPT_AFTER], text) < 0 ? error_oom(err) : 0;
    case OPT_LINES:
        request->lines = true;
        return 0;
    case OPT_FAIL_ABOVE:
        return add_gate(request, text, err);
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
bool diff_find_counterpart(const struct diff_run *first, struct diff_run *run, struct arena *arena)
{
    const char *whole = profile_event_name(&first->profile, first->event);
    const char *colon = strrchr(whole, ':');
    bool modified = colon && !colon[1 + strspn(colon + 1, "ukhpPGHSIDWe")];
    const char *base = modified ? arena_strndup(arena, whole, (size_t)(colon - whole)) : whole;
    return input_choose_event(&run->profile, whole, &run->event, NULL) == 0 ||
           input_choose_event(&run->profile, base, &run->event, NULL) == 0;
}

/* Gives each run the event of the first. Returns a run that lacks it, or NULL. */
static const struct diff_run *match_events(struct diff *diff)
{
    const struct diff_run *first = diff->sides[BEFORE].items;
    array_each(side, diff->sides)
        vec_each(run, side)
            if (run != first && !diff_find_counterpart(first, run, &diff->arena))
                return run;
    return NULL;
}

static const char *first_event_name(const struct profile *profile)
{
    uint32_t event;
    input_choose_event(profile, NULL, &event, NULL);
    return profile_event_name(profile, event);
}

static int choose_events(struct diff *diff, const char *name, struct tally_error *err)
{
    array_each(side, diff->sides)
        vec_each(run, side)
            TRY(input_choose_event(&run->profile, name, &run->event, err));
    struct diff_run *first = diff->sides[BEFORE].items;
    const struct profile *before = &first->profile;
    const struct diff_run *other;
    for (size_t tried = 1; !name && (other = match_events(diff)) && !diff->arena.failed; tried++) {
        first->event = profile_next_event(before, first->event + 1);
        if (tried == LIMIT_DIFF_EVENTS && first->event < before->events.len)
            return error_set_hint(err, E2BIG, "-e picks an event",
                                  "none of the first %d events of %.100s is in %.100s",
                                  LIMIT_DIFF_EVENTS, before->input, other->profile.input);
        if (first->event >= before->events.len)
            return error_set_hint(err, EINVAL, "record both with the same -e or --wall",
                                  "%.100s has %.50s and %.100s has %.50s, which cannot be compared",
                                  before->input, first_event_name(before), other->profile.input,
                                  first_event_name(&other->profile));
    }
    return diff->arena.failed ? error_oom(err) : 0;
}

static void warn_of_unequal_levels(const struct diff *diff)
{
    const char *inputs[2] = {0}; /* one with the kernel, and one without */
    array_each(side, diff->sides)
        vec_each(run, side)
            inputs[profile_total(&run->profile, run->event).user_only] = run->profile.input;
    if (inputs[false] && inputs[true] && diff_has_repeats(diff))
        say("tally: warning: %s has samples of the kernel, and %s has none", inputs[false],
            inputs[true]);
    else if (inputs[false] && inputs[true])
        say("tally: warning: only %s has samples of the kernel", inputs[false]);
}

static int choose_paths(struct diff_request *request, char **words, int count,
                        struct tally_error *err)
{
    string_vec *paths = request->paths;
    size_t named = paths[BEFORE].len + paths[AFTER].len;
    if (named && (count || !paths[BEFORE].len || !paths[AFTER].len))
        return error_set_hint(err, EINVAL, "as in --before a1 --before a2 --after b1 --after b2",
                              "give each recording with its own --before or --after, and use both");
    if (named > SIDES && request->format >= AS_SVG)
        return error_set_hint(err, EINVAL, "give one a side, or drop --format",
                              "the flame graph compares only two recordings");
    if (request->lines && request->format >= AS_SVG)
        return error_set_hint(err, EINVAL, "drop --lines or --format",
                              "the flame graph compares functions, not lines");
    if (!named && (vec_push(&paths[BEFORE], count ? words[BEFORE] : "perf.data.old") < 0 ||
                   vec_push(&paths[AFTER], count > 1 ? words[AFTER] : "perf.data") < 0))
        return error_oom(err);
    return 0;
}

static int load_side(struct diff *diff, int side, struct diff_request *request,
                     struct tally_error *err)
{
    bool needs_callers = request->children || request->format >= AS_SVG;
    unsigned keep = request->input.keep | (needs_callers ? 0 : KEEP_ONLY_LEAVES);
    keep |= request->lines ? KEEP_LINES | KEEP_FIRST_LINES : 0;
    request->input.replay.finds_steady = true;
    GUARD(seen_files_fini) struct seen_files seen = {0};
    vec_each(path, &request->paths[side]) {
        int repeated = input_is_repeated(&seen, *path, err);
        TRY(repeated);
        if (repeated)
            continue;
        if (vec_push(&diff->sides[side], (struct diff_run){.event = 0}) < 0)
            return error_oom(err);
        request->input.replay.input = *path;
        TRY(input_load(&request->input, NULL, keep, &vec_last(&diff->sides[side])->profile, err));
    }
    return 0;
}

/* Gates are on functions, whatever the rows are. */
static int build(struct diff *diff, struct diff_request *request, struct tally_error *err)
{
    if (diff_build(diff) < 0)
        return error_oom(err);
    TRY(diff_gates_check(&request->gates, diff, err));
    diff->by_line = request->lines;
    if (diff->by_line && diff_build(diff) < 0)
        return error_oom(err);
    bool has_lines = !diff->by_line || !diff->changes.len;
    vec_each(change, &diff->changes)
        has_lines |= change->source != NULL;
    if (!has_lines)
        say("tally: warning: no function has source lines on both sides; build with -g, and keep "
            "both binaries");
    return 0;
}

/* A job's log must say why it failed, wherever the output went. */
static int report_gates(const struct diff_request *request)
{
    int status = 0;
    vec_each(gate, &request->gates) {
        GUARD(buf_fini) struct buf text = {0};
        diff_gate_describe(gate, &text);
        if (gate->is_tripped && (request->format != AS_TEXT || request->input.output))
            say("tally: %s", buf_text(&text));
        status |= gate->is_tripped;
    }
    return status;
}

static int compare(struct diff_request *request, struct tally_error *err)
{
    GUARD(diff_fini) struct diff diff = {.inclusive = request->children};
    for (int side = 0; side < SIDES; side++)
        TRY(load_side(&diff, side, request, err));
    TRY(choose_events(&diff, request->input.event, err));
    warn_of_unequal_levels(&diff);
    TRY(build(&diff, request, err));
    GUARD(buf_fini) struct buf out = {0};
    struct look look = {.colour = !request->input.output && look_wants_colour(STDOUT_FILENO)};
    const struct diff_run *before = diff.sides[BEFORE].items;
    const struct diff_run *after = diff.sides[AFTER].items;
    if (request->format == AS_SVG)
        out.failed |= picture_svg_diff(&before->profile, before->event, &after->profile,
                                       after->event, &out) < 0;
    else if (request->format == AS_HTML)
        out.failed |= picture_html_diff(&diff, &request->gates, &out) < 0;
    else if (request->format == AS_MARKDOWN)
        diff_markdown(&diff, &request->gates, request->percent_limit, &out);
    else if (request->format == AS_JSON)
        diff_json(&diff, &request->gates, &out);
    else
        diff_text(&diff, &request->gates, request->percent_limit, &look, &out);
    return cli_write(request->input.output, &out, err) ?: report_gates(request);
}

static int run(struct diff_request *request, char **words, int count, struct tally_error *err)
{
    bool has_sides = request->paths[BEFORE].len || request->paths[AFTER].len;
    if (!request->share_flag && (count <= SIDES || has_sides))
        return choose_paths(request, words, count, err) ?: compare(request, err);
    if (request->cost_flag && request->share_flag)
        return error_set(err, EINVAL, "--%s is for perf's layout, and cannot be combined with --%s",
                         request->share_flag, request->cost_flag);
    if (request->cost_flag)
        return error_set_hint(err, EINVAL, "for several runs, give each with --before or --after",
                              "with --%s, diff compares two recordings, but was given %d",
                              request->cost_flag, count);
    return shares_compare(&request->shares, &request->input, words, (size_t)count, err);
}

int command_diff(int argc, char **argv)
{
    if (cli_runs_as_perf())
        return command_perf_diff(argc, argv);
    struct tally_error err;
    struct diff_request request = {.percent_limit = 1, .shares = SHARE_DEFAULTS};
    input_init(&request.input);
    int words = argc;
    int rc = cli_parse(&syntax, argc, argv, handle, &request, &words, &err);
    bool runs = rc == 0;
    if (runs)
        rc = run(&request, argv + words, argc - words, &err);
    array_each(paths, request.paths)
        vec_fini(paths);
    input_fini(&request.input);
    vec_fini(&request.gates);
    arena_fini(&request.arena);
    return rc < 0 ? cli_fail(&err, NULL) : runs ? rc : 0;
}
