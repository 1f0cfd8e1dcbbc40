#include <sys/ioctl.h>

#include "base/text.h"
#include "cli/cli.h"
#include "profile/views.h"
#include "render/sink.h"

enum {
    OPT_FORMAT = CLI_LONG_ONLY,
    OPT_STDIO,
    OPT_CHILDREN,
    OPT_NO_CHILDREN,
};

static const struct cli_option options[] = {
    {.help = "Options"},
    {'i', "input", "FILE", "by default perf.data; - is stdin"},
    {OPT_FORMAT, "format", "FORMAT", "text, folded or json"},
    {'o', "output", "FILE", "write to FILE, not to stdout"},
    {OPT_NO_CHILDREN, "no-children", NULL,
     "only the functions that were running, and their own share"},
    /* perf's flags for what the flat table does anyway. */
    {OPT_STDIO, "stdio"},
    {OPT_CHILDREN, "children"},
    {'n', "show-nr-samples"},
    {'g', "call-graph", "none"},
};

static const struct cli_syntax syntax = {
    .command = "report",
    .usage = "usage: tally report [OPTION]...\n\nShows where the samples of a recording fell.\n",
    .examples = "  tally report                    the functions, hottest first\n"
                "  tally report --format folded    a line for each stack, for flame graphs\n"
                "  tally record -o - ls | tally report -i -\n",
    .options = options,
    .option_count = ARRAY_LEN(options),
};

struct choice {
    const char *input, *output, *format;
    struct view_options view;
};

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    struct choice *choice = context;
    if (option->id == 'i')
        choice->input = text;
    else if (option->id == 'o')
        choice->output = streq(text, "-") ? NULL : text;
    else if (option->id == OPT_CHILDREN || option->id == OPT_NO_CHILDREN)
        choice->view.no_children = option->id == OPT_NO_CHILDREN;
    else if (option->id == 'g' && !streq(text, "none"))
        return error_set_hint(err, EINVAL, "'--format folded' gives the stacks",
                              "the table has no call graph; -g takes only 'none'");
    else if (option->id == OPT_FORMAT && !text_same(text, "text") && !text_same(text, "folded") &&
             !text_same(text, "json"))
        return error_set(err, EINVAL, "--format is text, folded or json, not '%.100s'", text);
    else if (option->id == OPT_FORMAT)
        choice->format = text;
    return 0;
}

static int render(const struct profile *profile, struct choice *choice, int fd, struct buf *out)
{
    if (text_same(choice->format, "json"))
        return view_json(profile, out);
    if (text_same(choice->format, "folded")) {
        vec_each(note, &profile->notes.lines)
            say("tally: note: %s", *note);
        if (profile->events.len > 1 && !profile_is_wall(profile))
            say("tally: note: folded stacks are those of the first event that has samples");
        return view_folded(profile, out);
    }
    struct winsize terminal = {0};
    ioctl(fd, TIOCGWINSZ, &terminal);
    choice->view.width = terminal.ws_col;
    return view_text(profile, &choice->view, &(struct look){.colour = look_wants_colour(fd)}, out);
}

static int report(struct choice *choice, struct tally_error *err)
{
    GUARD(profile_fini) struct profile profile = {0};
    TRY(profile_read(&profile, choice->input, err));
    if (profile.damage)
        say("tally: warning: %s", profile.damage);
    GUARD(buf_fini) struct buf out = {0};
    struct sink sink;
    int rc = sink_open(&sink, choice->output, STDOUT_FILENO, false, err);
    if (rc == 0 && render(&profile, choice, sink.fd, &out) < 0)
        rc = error_oom(err);
    if (rc == 0)
        sink_write(&sink, &out);
    int closed = sink_close(&sink, rc < 0 ? NULL : err);
    return rc < 0 ? rc : closed;
}

int command_report(int argc, char **argv)
{
    struct tally_error err;
    struct choice choice = {.input = "perf.data", .format = "text"};
    int words = argc;
    int rc = cli_parse(&syntax, argc, argv, handle, &choice, &words, &err);
    if (rc == 0 && words < argc)
        rc = error_set_hint(&err, EINVAL, "name the recording with -i",
                            "report takes no argument, but was given '%.100s'", argv[words]);
    if (rc == 0)
        rc = report(&choice, &err);
    return rc < 0 ? cli_fail(&err, NULL) : 0;
}
