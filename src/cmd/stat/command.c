#include "cmd/stat/explain/explain.h"
#include "cmd/stat/options.h"
#include "cmd/stat/playback.h"
#include "cmd/stat/session.h"

static const struct cli_syntax syntax = {
    .command = "stat",
    .usage =
        "usage: tally stat [OPTION]... [--] [COMMAND [ARGUMENT]...]\n"
        "       tally stat record [OPTION]... [--] [COMMAND [ARGUMENT]...]\n"
        "       tally stat report [OPTION]...\n\n"
        "Counts events for a command, for running tasks, for CPUs or for cgroups. With another\n"
        "target, a command only sets the duration. With neither, every CPU is counted until "
        "Ctrl-C.\n"
        "'record' also stores the counts, in perf.data or the file of its -o; 'report' shows "
        "them.\n",
    .examples = "  tally stat sort -o /dev/null /etc/passwd     what a command costs\n"
                "  tally stat --per-process sh -c 'ls | wc'     which of its processes cost it\n"
                "  tally stat -r 10 -e task-clock,faults ls     means and spread over ten runs\n"
                "  tally stat -e 'syscalls:sys_enter_open*' ls  tracepoints (as root)\n"
                "  tally stat -M ipc,branch --topdown make      metrics, and the bottleneck\n"
                "  tally stat -I 1000 -p 1234                   a running process, every second\n"
                "  tally stat -a -A -x, sleep 1                 each CPU for a second, as CSV\n",
};

static int count(struct stat_request *request, int *status, struct tally_error *err)
{
    if (request->input) {
        TRY(playback_run(request, err));
        *status = 0;
        return 0;
    }
    if (request->verbose) {
        GUARD(buf_fini) struct buf plan = {0};
        TRY(explain_text(request, &(struct look){0}, &plan, err));
        if (plan.failed)
            return error_oom(err);
        buf_write(&plan, STDERR_FILENO);
    }
    return session_run(request, status, err);
}

int command_stat(int argc, char **argv)
{
    return stat_options_run(syntax, argc, argv, count);
}
