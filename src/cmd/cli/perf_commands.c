#include "cmd/cli/perf_commands.h"

#include "base/text.h"
#include "cmd/cli/cli.h"

/* Clients read the first two numbers. They name the perf whose layouts tally follows. */
#define PERF_VERSION_LINE "perf version 6.1.0-tally-" TALLY_VERSION "\n"

static const struct absent_command {
    const char *name, *instead;
} absent_commands[] = {
    {"archive", "it is not needed: a recording contains its symbols, so copy only the file"},
    {"bench", "nothing here has perf's benchmarks; 'tally compare' measures your own commands"},
    {"buildid-cache", "it is not needed: a recording contains its symbols, and the readers use "
                      "perf's cache if there is one"},
    {"c2c", "use 'tally record --mem', and then 'tally report --cache-lines'"},
    {"check", "'tally doctor' tells what works here"},
    {"config", "nothing here does that: tally has no configuration file, and does not read perf's"},
    {"daemon", "run 'tally record --switch-output' or 'tally serve' as a service"},
    {"data", "'tally report --format' converts a recording to json, pprof, firefox or folded"},
    {"ftrace", "'tally latency' times a function's calls; nothing here traces every kernel call"},
    {"inject", "for -b and --jit it is not needed: a recording contains its symbols; nothing here "
               "decodes hardware traces"},
    {"iostat", "nothing here sums up PCIe traffic; 'tally stat -a -e' counts uncore events"},
    {"kallsyms", "nothing here does that; search /proc/kallsyms"},
    {"kmem", "'tally record -e kmem:kmalloc' shows who allocates in the kernel, and 'tally record "
             "--alloc' in a program"},
    {"kvm", "nothing here names a guest's code; 'tally stat -e kvm:*' counts the host's side"},
    {"kwork", "nothing here times the kernel's work items; 'tally record -e' takes the irq:* and "
              "workqueue:* tracepoints"},
    {"lock", "'tally why' shows the locks that a program waits for; nothing here sums up the "
             "kernel's own locks"},
    {"mem", "use 'tally record --mem', and then 'tally report --mem-mode'"},
    {"probe", "the events uprobe:PATH:SYMBOL and kprobe:SYMBOL need no set-up; nothing here probes "
              "lines or variables"},
    {"sched", "'tally why' shows waits and wake-ups, and also reads what 'perf sched record' made"},
    {"test", "nothing here runs perf's tests; 'tally doctor' tries what works on this machine"},
    {"timechart", "'tally why --format html' draws each thread's states over time"},
};

bool perf_command_explain(const char *name, struct tally_error *err)
{
    array_each(command, absent_commands) {
        if (streq(name, command->name)) {
            error_write(err, EINVAL, "perf's command '%s' is not one of tally's", name);
            error_hint(err, "%s", command->instead);
            return true;
        }
    }
    return false;
}

/* perf's names for what it may be built with, and whether tally does the job of each. */
static const struct build_option {
    const char *name, *macro;
    bool is_on;
} build_options[] = {
    {"aio", "HAVE_AIO_SUPPORT", false},
    {"bpf", "HAVE_LIBBPF_SUPPORT", false},
    {"bpf_skeletons", "HAVE_BPF_SKEL", true}, /* --off-cpu and --bpf-counters */
    {"debuginfod", "HAVE_DEBUGINFOD_SUPPORT", false},
    {"dwarf", "HAVE_DWARF_SUPPORT", true},
    {"dwarf-unwind", "HAVE_DWARF_UNWIND_SUPPORT", true},
    {"libbfd", "HAVE_LIBBFD_SUPPORT", false},
    {"libdw-dwarf-unwind", "HAVE_DWARF_SUPPORT", true},
    {"libelf", "HAVE_LIBELF_SUPPORT", true},
    {"libopencsd", "HAVE_CSTRACE_SUPPORT", false},
    {"libperl", "HAVE_LIBPERL_SUPPORT", false},
    {"libpfm4", "HAVE_LIBPFM", true},
    {"libpython", "HAVE_LIBPYTHON_SUPPORT", false},
    {"libtraceevent", "HAVE_LIBTRACEEVENT", true},
    {"libunwind", "HAVE_LIBUNWIND_SUPPORT", false},
    {"zstd", "HAVE_ZSTD_SUPPORT", true},
};

static void add_build_option(const struct build_option *option, struct buf *out)
{
    buf_printf(out, "%22s: [ %s ]  # %s\n", option->name, option->is_on ? "on " : "OFF",
               option->macro);
}

static int take_flag(void *is_given, const struct cli_option *option, const char *text,
                     struct tally_error *err)
{
    *(bool *)is_given = true;
    return 0;
}

int command_perf_version(int argc, char **argv)
{
    static const struct cli_option options[] = {
        {.help = "Options"},
        {CLI_LONG_ONLY, "build-options", NULL, "which of perf's features tally has"},
    };
    static const struct cli_syntax syntax = {"version", "usage: perf version [OPTION]\n",
                                             "  perf version --build-options\n", options,
                                             ARRAY_LEN(options)};
    struct tally_error err;
    bool with_options = false;
    int words;
    int rc = cli_parse(&syntax, argc, argv, take_flag, &with_options, &words, &err);
    if (rc)
        return rc < 0 ? cli_fail(&err, NULL) : 0;
    GUARD(buf_fini) struct buf out = {0};
    buf_puts(&out, PERF_VERSION_LINE);
    array_each(option, build_options)
        if (with_options)
            add_build_option(option, &out);
    return cli_print(&out);
}

/* Adds the feature's line, and returns whether it is there. One that is not listed is not. */
static bool check_feature(const char *name, struct buf *out)
{
    array_each(option, build_options) {
        if (text_same(name, option->name) || text_same(name, option->macro)) {
            add_build_option(option, out);
            return option->is_on;
        }
    }
    return false;
}

int command_perf_check(int argc, char **argv)
{
    static const struct cli_option options[] = {
        {.help = "Options"},
        {'q', "quiet", NULL, "only the exit status"},
    };
    static const struct cli_syntax syntax = {"check", "usage: perf check feature [-q] NAME,...\n",
                                             "  perf check feature libtraceevent\n", options,
                                             ARRAY_LEN(options)};
    struct tally_error err;
    bool quiet = false;
    int words;
    int rc = cli_parse(&syntax, argc, argv, take_flag, &quiet, &words, &err);
    if (rc == 0 && (argc - words != 2 || !streq(argv[words], "feature")))
        rc = error_set(&err, EINVAL, "check takes 'feature' and a list of names");
    if (rc)
        return rc < 0 ? cli_fail(&err, NULL) : 0;
    GUARD(buf_fini) struct buf out = {0};
    bool has_all = true;
    for (char *rest = argv[words + 1], *name; (name = strsep(&rest, ","));)
        has_all &= check_feature(name, &out);
    return (quiet ? 0 : cli_print(&out)) ?: !has_all;
}
