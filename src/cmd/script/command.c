#include "cmd/cli/input_options.h"
#include "views/contents/contents.h"
#include "views/script/script.h"

enum {
    OPT_NS = CLI_LONG_ONLY,
    OPT_RELTIME,
    OPT_DELTATIME,
    OPT_MAX_STACK,
    OPT_HEADER,
    OPT_HEADER_ONLY,
    OPT_FULL_PATHS,
    OPT_SHOW = CLI_LONG_ONLY + 100, /* plus one of the SHOW_ bits */
};

static const struct cli_option options[] = {
    {.help = "Options"},
    INPUT_OPTION,
    {'F', "fields", "LIST", "these fields; or +FIELD and -FIELD, to add and remove"},
    {'G', "hide-call-graph", NULL, "one line for each sample"},
    {OPT_MAX_STACK, "max-stack", "N", "only the N innermost frames"},
    {OPT_NS, "ns", NULL, "times in nanoseconds"},
    {OPT_RELTIME, "reltime", NULL, "times since the first line"},
    {OPT_DELTATIME, "deltatime", NULL, "times since the line before"},
    {OPT_HEADER, "header", NULL, "also show what the file says of itself"},
    {OPT_HEADER_ONLY, "header-only", NULL, "show only that"},
    {'a', "all-cpus"},
    {.help = "Other records"},
    {'D', "dump-raw-trace", NULL, "every record with its bytes, in place of the lines"},
    {OPT_SHOW + REPLAY_TASK, "show-task-events", NULL, "forks, names and exits"},
    {OPT_SHOW + REPLAY_MAPPING, "show-mmap-events", NULL, "mappings"},
    {OPT_SHOW + REPLAY_SWITCH, "show-switch-events", NULL, "context switches"},
    {OPT_SHOW + REPLAY_LOSS, "show-lost-events", NULL, "records that the kernel dropped"},
    FILTER_OPTIONS,
    NAME_OPTIONS,
    {OPT_FULL_PATHS, "full-source-path", NULL, "whole paths in the field srcline"},
};

static const struct cli_syntax syntax = {
    .command = "script",
    .usage = "usage: tally script [OPTION]...\n\n"
             "Prints each sample of a recording, in the text of perf script.\n\n"
             "Fields: comm, pid, tid, cpu, misc, time, period, event, trace, addr, data_src,\n"
             "weight, ins_lat, ip, sym, symoff, dso, srcline, cut, uregs, brstack, brstacksym\n"
             "and brstackoff. After hw:, sw:, trace:, raw: or break:, a LIST is only for that\n"
             "type of event.\n",
    .examples = "  tally script -F +pid --ns\n"
                "  tally script -G -F time,ip,sym --comms make\n"
                "  tally record -o - ls | tally script -i -\n",
    .options = options,
    .option_count = ARRAY_LEN(options),
};

struct script_command {
    struct input_options input;
    struct script_options script;
    bool dumps;
    const char *line_flag; /* the last option that chooses or changes lines */
};

static int take_times(struct script_options *script, enum script_times times,
                      struct tally_error *err)
{
    if (script->times != TIME_AS_RECORDED && script->times != times)
        return error_set(err, EINVAL, "--reltime and --deltatime cannot be combined");
    script->times = times;
    return 0;
}

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    struct script_command *choice = context;
    struct script_options *script = &choice->script;
    int id = option->id;
    choice->dumps |= id == 'D';
    if (id != 'D' && id != 'i' && id != 'f' && id != 'v' && id != 'a' && id != OPT_HEADER)
        choice->line_flag = option->name;
    script->hide_stacks |= id == 'G';
    script->nanoseconds |= id == OPT_NS;
    script->header |= id == OPT_HEADER || id == OPT_HEADER_ONLY;
    script->only_header |= id == OPT_HEADER_ONLY;
    script->full_paths |= id == OPT_FULL_PATHS;
    script->full_names |= id == OPT_FULL_NAMES;
    if (id == 'F')
        return fields_parse(&script->fields, text, err);
    if (id == OPT_MAX_STACK)
        return cli_number(option, text, 0, UINT32_MAX, &script->max_frames, err);
    if (id == OPT_RELTIME || id == OPT_DELTATIME)
        return take_times(script, id == OPT_RELTIME ? TIME_SINCE_FIRST : TIME_SINCE_PREVIOUS, err);
    if (id == OPT_DEMANGLE || id == OPT_NO_DEMANGLE)
        script->mangled = id == OPT_NO_DEMANGLE;
    else if (id == OPT_INLINE || id == OPT_NO_INLINE)
        script->inlined = id == OPT_INLINE ? INLINED_ALWAYS : INLINED_NEVER;
    else if (id > OPT_SHOW && id <= OPT_SHOW + REPLAY_LOSS)
        script->show |= (unsigned)(id - OPT_SHOW);
    return input_handle(&choice->input, option, text, err);
}

static int run(struct script_command *choice, struct tally_error *err)
{
    input_finish(&choice->input);
    if (!choice->dumps)
        return script_run(&choice->script, &choice->input.replay, err);
    if (choice->line_flag)
        return error_set(err, EINVAL, "--dump-raw-trace cannot be combined with --%s",
                         choice->line_flag);
    return contents_dump(&choice->input.replay, choice->script.header, false, err);
}

int command_script(int argc, char **argv)
{
    struct tally_error err;
    struct script_command choice = {.script.max_frames = UINT64_MAX};
    input_init(&choice.input);
    int words = argc;
    int rc = cli_parse(&syntax, argc, argv, handle, &choice, &words, &err);
    if (rc == 0 && words < argc)
        rc = error_set_hint(&err, EINVAL,
                            "name the recording with -i; 'tally report --format folded' "
                            "collapses stacks",
                            "script runs no scripts and takes no argument, but was given '%.100s'",
                            argv[words]);
    if (rc == 0)
        rc = run(&choice, &err);
    input_fini(&choice.input);
    return rc < 0 ? cli_fail(&err, NULL) : 0;
}
