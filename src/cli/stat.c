#include "cli/stat_options.h"
#include "inspect/explain.h"
#include "stat/session.h"

static const struct cli_syntax syntax = {
    .command = "stat",
    .usage =
        "usage: tally stat [OPTION]... [--] [COMMAND [ARGUMENT]...]\n\n"
        "Counts events for a command, for running tasks, for CPUs or for cgroups. With another\n"
        "target, a command only sets the duration. With neither, every CPU is counted until "
        "Ctrl-C.\n",
    .examples = "  tally stat sort -o /dev/null /etc/passwd     what a command costs\n"
                "  tally stat --per-process sh -c 'ls | wc'     which of its processes cost it\n"
                "  tally stat -r 10 -e task-clock,faults ls     means and spread over ten runs\n"
                "  tally stat -e 'syscalls:sys_enter_open*' ls  tracepoints (as root)\n"
                "  tally stat -M ipc,branch --topdown make      metrics, and the bottleneck\n"
                "  tally stat -I 1000 -p 1234                   a running process, every second\n"
                "  tally stat -a -A -x, sleep 1                 each CPU for a second, as CSV\n",
};

int command_stat(int argc, char **argv)
{
    struct tally_error err;
    GUARD(request_fini) struct request request;
    request_init(&request);
    int rc = stat_options_parse(syntax, argc, argv, &request, &err);
    if (rc)
        return rc == CLI_HELPED ? 0 : cli_fail(&err, request.failed_text);
    if (request.verbose) {
        GUARD(buf_fini) struct buf plan = {0};
        if (explain_text(&request, &(struct look){0}, &plan, &err) < 0)
            return cli_fail(&err, NULL);
        buf_write(&plan, STDERR_FILENO);
    }
    int status;
    if (session_run(&request, &status, &err) < 0)
        cli_fail(&err, NULL);
    return status;
}
