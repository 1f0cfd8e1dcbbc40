#include <fcntl.h>
#include <poll.h>

#include "base/embedded.h"
#include "base/text.h"
#include "cmd/cli/cli.h"
#include "cmd/cli/crash_guard.h"
#include "cmd/cli/perf_commands.h"
#include "io/sink.h"
#include "lib/event/vendor.h"

extern const struct embedded_text notice_texts[];

static const struct subcommand {
    const char *name, *summary;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"stat", "count events for a command, running tasks, CPUs or cgroups", command_stat},
    {"why", "tell where the elapsed time went, and who was waited for", command_why},
    {"trace", "show a program's system calls, or sum them up", command_trace},
    {"latency", "time a function's calls, and tell what the slow ones did", command_latency},
    {"compare", "tell whether one command costs more than another", command_compare},
    {"record", "sample call stacks into perf.data", command_record},
    {"report", "show where the samples of a recording fell", command_report},
    {"annotate", "show the cost of each source line of a function", command_annotate},
    {"diff", "show how each function's cost changed between two recordings", command_diff},
    {"script", "print each sample of a recording, as perf script does", command_script},
    {"top", "show where the time goes, live", command_top},
    {"merge", "add up the results of a parallel job's ranks", command_merge},
    {"serve", "count continuously, for Prometheus", command_serve},
    {"list", "show the events of this machine, and which of them you can use", command_list},
    {"explain", "show what a stat command line would count, without running it", command_explain},
    {"evlist", "list the events of a recording", command_evlist},
    {"buildid-list", "list the build IDs of the binaries in a recording", command_buildid_list},
    {"doctor", "find out what works here, and how to fix what does not", command_doctor},
};

static void add_help(struct buf *out)
{
    buf_puts(out,
             "usage: tally COMMAND [OPTION]...\n\n"
             "Tells what a program costs, from the kernel's performance counters.\n\nCommands:\n");
    array_each(command, commands)
        buf_printf(out, "  %-12s %s\n", command->name, command->summary);
    buf_puts(out,
             "\nExamples:\n"
             "  tally why make\n"
             "  tally stat ls\n"
             "  tally stat --per-thread -e task-clock,page-faults ./server\n"
             "  tally record ./server && tally report\n"
             "  tally list cache\n\n"
             "'tally COMMAND --help' shows a command's options; 'tally --version' the version;\n"
             "'tally --licenses' the licences of tally and of the libraries in it.\n");
}

static int unknown_command(const char *name)
{
    struct tally_error err;
    if (perf_command_explain(name, &err))
        return cli_fail(&err, NULL);
    struct nearest nearest = {.word = name};
    array_each(command, commands)
        nearest_offer(&nearest, command->name);
    error_write(&err, EINVAL, "unknown command '%.100s'", name);
    if (nearest.best[0])
        error_hint(&err, "did you mean '%s'?", nearest.best);
    else
        error_hint(&err, "'tally --help' lists the commands");
    return cli_fail(&err, NULL);
}

static int run_command(int argc, char **argv)
{
    array_each(command, commands)
        if (streq(argv[0], command->name))
            return command->run(argc, argv);
    return unknown_command(argv[0]);
}

static int list_commands(void)
{
    GUARD(buf_fini) struct buf out = {0};
    array_each(command, commands)
        buf_printf(&out, "%s ", command->name);
    buf_puts(&out, "check help version\n");
    return cli_print(&out);
}

/* Answers what clients ask of perf itself. Returns the exit status, or -1 for anything else. */
static int answer_as_perf(int argc, char **argv)
{
    if (streq(argv[0], "--version") || streq(argv[0], "version") || streq(argv[0], "-v"))
        return command_perf_version(argc, argv);
    if (streq(argv[0], "-vv"))
        return command_perf_version(2, (char *[]){argv[0], (char *)"--build-options", NULL});
    if (streq(argv[0], "check"))
        return command_perf_check(argc, argv);
    return streq(argv[0], "--list-cmds") ? list_commands() : -1;
}

/* Keeps descriptors 0 to 2 taken. Otherwise a file could become stderr and get the messages. */
static void hold_standard_descriptors(void)
{
    struct pollfd fds[] = {{STDIN_FILENO}, {STDOUT_FILENO}, {STDERR_FILENO}};
    poll(fds, ARRAY_LEN(fds), 0);
    /* Reads and writes still fail on it, and a launched command finds it closed. */
    array_each(fd, fds)
        if (fd->revents & POLLNVAL)
            open("/", O_PATH | O_CLOEXEC);
}

int main(int argc, char **argv)
{
    hold_standard_descriptors();
    vendor_start_guard = crash_guard_call;
    GUARD(buf_fini) struct buf out = {0};
    /* tally has no pager. A recording stores the command line from the program's name on. */
    if (argc > 1 && streq(argv[1], "--no-pager")) {
        argv[1] = argv[0];
        argv++;
        argc--;
    }
    int status = argc > 1 && cli_runs_as_perf() ? answer_as_perf(argc - 1, argv + 1) : -1;
    if (status >= 0)
        return status;
    const char *first = argc > 1 ? argv[1] : "";
    if (streq(first, "--version") || streq(first, "version") || streq(first, "-v")) {
        buf_puts(&out, "tally " TALLY_VERSION "\n");
        return cli_print(&out);
    }
    if (streq(first, "--licenses") || streq(first, "--licences")) {
        buf_puts(&out, embedded_lookup(notice_texts, "notices.txt"));
        return cli_print(&out);
    }
    if (streq(first, "help") && argc > 2)
        return run_command(2, (char *[]){argv[2], (char *)"--help", NULL});
    if (argc > 1 && !streq(first, "--help") && !streq(first, "-h") && !streq(first, "help"))
        return run_command(argc - 1, argv + 1);
    add_help(&out);
    if (argc > 1)
        return cli_print(&out);
    if (buf_write(&out, STDERR_FILENO) == -ENOMEM)
        say("tally: out of memory");
    return EXIT_TALLY_FAILED;
}
