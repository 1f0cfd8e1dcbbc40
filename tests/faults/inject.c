/*
 * Runs a program, its threads and its forks under ptrace, but not what they exec. Makes a system
 * call fail, and logs what was left behind.
 *
 *     inject LOG [-l] [-o] [-e NAME=VALUE]... [-c CALL -n NTH {-f ERRNO [-k] | -i}] PROGRAM
 * [ARG]...
 *
 * -l lists the calls, as -c takes them. -o refuses what Linux 5.4 lacks. -f 0 halves a read or a
 * write. -k keeps failing, as a full disk would. -i sends SIGINT to the process group instead.
 * After TALLY_FAULTS_PATIENCE seconds, 60 by default, the program counts as hung.
 */
#include <dirent.h>
#include <elf.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tracee.h"

enum {
    MOST_TASKS = 4096,
    LAST_ROLE = 3,         /* later tasks share its number */
    LOADER_BYTES = 0x30000 /* of the dynamic linker, whose failures are not the program's */
};

struct task {
    struct call call;
    int refusal; /* of the call in progress */
};

static struct {
    bool list, old, keep, interrupt;
    const char *call;
    long nth;
    int failure;
} wanted = {.nth = 1};

static FILE *journal;
static struct task tasks[MOST_TASKS];
static size_t task_count;
static pid_t program;
static uint64_t loader;
static bool started;

static struct task *task_of(pid_t tid)
{
    for (size_t i = 0; i < task_count; i++)
        if (tasks[i].call.tid == tid)
            return &tasks[i];
    if (task_count == MOST_TASKS)
        errx(2, "too many tasks");
    tasks[task_count].call.tid = tid;
    return &tasks[task_count++];
}

static void find_loader(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/auxv", program);
    FILE *file = fopen(path, "r");
    for (uint64_t pair[2]; file && fread(pair, sizeof pair, 1, file);)
        loader = pair[0] == AT_BASE ? pair[1] : loader;
    if (file)
        fclose(file);
}

static void list_descriptors(pid_t pid, const char *word)
{
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "/proc/%d/fd", pid);
    DIR *folder = opendir(name);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        tracee_descriptor(pid, fd, name);
        if (fd > STDERR_FILENO)
            fprintf(journal, "%s %s\n", word, name);
    }
    if (folder)
        closedir(folder);
}

static void strike(struct task *task)
{
    const struct call *call = &task->call;
    if (wanted.interrupt) {
        kill(-program, SIGINT);
        return;
    }
    /* The kernel rejects a probe without an attr before it could be interrupted. */
    if (wanted.failure == EINTR && call->number == SYS_perf_event_open && !call->args[0])
        return;
    if (!wanted.failure && call->args[2] > 1)
        tracee_set_third_argument(call->tid, call->args[2] / 2);
    /* A close that fails has still closed. */
    task->refusal = wanted.failure;
    if (wanted.failure && call->number != SYS_close)
        tracee_skip_call(call->tid);
    if (wanted.failure == EPIPE && call->number == SYS_write)
        syscall(SYS_tkill, call->tid, SIGPIPE);
    if (wanted.nth == 0)
        fputs("struck\n", journal);
}

static void enter(struct task *task)
{
    if (wanted.old && (task->refusal = old_kernel_refusal(&task->call))) {
        fprintf(journal, "refused %ld\n", task->call.number);
        tracee_skip_call(task->call.tid);
        return;
    }
    char name[NAME_BYTES + 2] = {
        (char)('0' + (task - tasks < LAST_ROLE ? task - tasks : LAST_ROLE)), ' '};
    if (!call_name(&task->call, name + 2))
        return;
    if (wanted.list)
        fprintf(journal, "call %s\n", name);
    if (!wanted.call)
        return;
    /* What keeps failing does so for every file: a full table of descriptors, or a full disk. */
    size_t verb = 2 + strcspn(name + 2, " ") + 1;
    bool spreads = wanted.nth <= 0 && (wanted.failure == EMFILE || strstr(name, " ./"));
    if (strncmp(name, wanted.call, spreads ? verb : sizeof name) == 0 &&
        (--wanted.nth == 0 || (wanted.nth < 0 && wanted.keep)))
        strike(task);
}

static void note_opened(const struct call *call, int fd)
{
    char name[NAME_BYTES];
    struct stat info;
    snprintf(name, sizeof name, "/proc/%d/fd/%d", call->tid, fd);
    if (call->args[2] & O_PATH || stat(name, &info) < 0 || S_ISDIR(info.st_mode))
        return;
    tracee_descriptor(call->tid, fd, name);
    fprintf(journal, "opened %s\n", name);
}

static void at_call(struct task *task)
{
    struct __ptrace_syscall_info info;
    if (ptrace(PTRACE_GET_SYSCALL_INFO, task->call.tid, sizeof info, &info) < 0)
        return;
    if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
        task->call.number = (long)info.entry.nr;
        memcpy(task->call.args, info.entry.args, sizeof task->call.args);
        task->refusal = 0;
        if (info.instruction_pointer - loader >= LOADER_BYTES)
            enter(task);
    } else if (task->refusal) {
        tracee_set_result(task->call.tid, -task->refusal);
        task->refusal = 0;
    } else if (!info.exit.is_error) {
        if (wanted.old)
            old_kernel_answer(&task->call);
        if (wanted.list && task->call.number == SYS_openat)
            note_opened(&task->call, (int)info.exit.rval);
    }
}

static void resume(const struct task *task, int signal)
{
    bool watching = wanted.list || wanted.old || task->refusal ||
                    (wanted.call && (wanted.nth > 0 || wanted.keep));
    ptrace(started && watching ? PTRACE_SYSCALL : PTRACE_CONT, task->call.tid, 0, signal);
}

static void at_stop(pid_t tid, int status)
{
    struct task *task = task_of(tid);
    int event = status >> 16;
    if (event == PTRACE_EVENT_EXEC && started) {
        list_descriptors(tid, "inherited");
        ptrace(PTRACE_DETACH, tid, 0, 0);
        return;
    }
    if (event == PTRACE_EVENT_EXEC) {
        started = true;
        find_loader();
    } else if (event == PTRACE_EVENT_EXIT && tid == program) {
        list_descriptors(tid, "unclosed");
    }
    bool is_call = WSTOPSIG(status) == (SIGTRAP | 0x80);
    if (is_call)
        at_call(task);
    resume(task, event || is_call ? 0 : WSTOPSIG(status));
}

static void start(char **argv)
{
    int gate[2];
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || pipe2(gate, O_CLOEXEC) < 0 ||
        (program = fork()) < 0)
        err(2, "cannot start");
    if (program == 0) {
        setpgid(0, 0);
        close(gate[1]);
        if (read(gate[0], &(char){0}, 1) == 1)
            execv(argv[0], argv);
        err(2, "cannot run %s", argv[0]);
    }
    task_of(program);
    if (ptrace(PTRACE_SEIZE, program, 0,
               PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                   PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT |
                   PTRACE_O_EXITKILL) < 0 ||
        write(gate[1], "", 1) < 0)
        err(2, "cannot trace");
}

static volatile sig_atomic_t timed_out;

static void pass_on(int signal)
{
    timed_out |= signal == SIGALRM;
    kill(signal == SIGALRM ? -program : program, signal == SIGALRM ? SIGKILL : signal);
}

static void parse_options(int argc, char **argv)
{
    optind = 2;
    for (int option; (option = getopt(argc, argv, "+lokie:c:n:f:")) != -1;) {
        wanted.list |= option == 'l';
        wanted.old |= option == 'o';
        wanted.keep |= option == 'k';
        wanted.interrupt |= option == 'i';
        if (option == 'e')
            putenv(optarg);
        else if (option == 'c')
            wanted.call = optarg;
        else if (option == 'n')
            wanted.nth = strtol(optarg, NULL, 10);
        else if (option == 'f')
            wanted.failure = (int)strtol(optarg, NULL, 10);
        else if (option == '?')
            exit(2);
    }
    if (optind >= argc)
        errx(2, "usage: inject LOG [OPTION]... PROGRAM [ARGUMENT]...; the source has the options");
}

int main(int argc, char **argv)
{
    parse_options(argc, argv);
    if (!(journal = fopen(argv[1], "ae")))
        err(2, "%s", argv[1]);
    start(argv + optind);
    signal(SIGALRM, pass_on);
    signal(SIGTERM, pass_on);
    alarm((unsigned)strtol(getenv("TALLY_FAULTS_PATIENCE") ?: "60", NULL, 10));
    int status;
    for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) != program || WIFSTOPPED(status);) {
        if (tid < 0)
            err(2, "cannot wait");
        if (WIFSTOPPED(status))
            at_stop(tid, status);
    }
    if (timed_out)
        fputs("hung\n", journal);
    /* Whatever the program has not waited for is now ours. */
    if (waitpid(-1, NULL, WNOHANG | __WALL) >= 0) {
        fputs("orphan\n", journal);
        kill(-program, SIGKILL);
    }
    if (WIFSIGNALED(status))
        fprintf(journal, "killed %s\n", sigabbrev_np(WTERMSIG(status)));
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
