#include "trace/sources/pause/procfs.h"

#include <signal.h>

#include "sys/file.h"

/* Fields of `stat`, by their numbers in proc(5). */
enum {
    FIELD_STATE = 3,
    FIELD_FLAGS = 9,
    FIELD_MINOR_FAULTS = 10,
    FIELD_MAJOR_FAULTS = 12,
    FIELD_USER_TIME = 14,
    FIELD_SYSTEM_TIME = 15,
    FIELD_START_TIME = 22,
    FIELD_CODE_START = 26,
    FIELD_CODE_END = 27,
    FIELD_STACK_START = 28,
    FIELD_EXIT_SIGNAL = 38,
    FIELD_CPU = 39,
    FLAG_EXITING = 0x4,
    FLAG_FORKED = 0x40,
};

/* False unless the text starts with that many numbers. */
static bool take_numbers(const char *text, int base, uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char *end;
        numbers[i] = strtoull(text, &end, base);
        if (end == text)
            return false;
        text = end;
    }
    return true;
}

bool task_state_parse(const char *text, struct task_state *state)
{
    const char *open = strchr(text, '(');
    const char *close = strrchr(text, ')');
    uint64_t field[FIELD_CPU + 1];
    if (!open || !close || close < open || close[1] != ' ' || !close[2] ||
        !take_numbers(close + 3, 10, field + FIELD_STATE + 1, FIELD_CPU - FIELD_STATE))
        return false;
    *state = (struct task_state){
        .state = close[2],
        .is_forked = field[FIELD_FLAGS] & FLAG_FORKED,
        .is_exiting = field[FIELD_FLAGS] & FLAG_EXITING,
        .exit_signal = (int)field[FIELD_EXIT_SIGNAL],
        .cpu = (uint32_t)field[FIELD_CPU],
        .faults = field[FIELD_MINOR_FAULTS] + field[FIELD_MAJOR_FAULTS],
        .cpu_ticks = field[FIELD_USER_TIME] + field[FIELD_SYSTEM_TIME],
        .start_ticks = field[FIELD_START_TIME],
        .layout = {field[FIELD_CODE_START], field[FIELD_CODE_END], field[FIELD_STACK_START]},
    };
    memcpy(state->comm, open + 1, min_u64((size_t)(close - open - 1), COMM_SIZE - 1));
    return true;
}

bool task_progress_parse(const char *text, struct task_progress *progress)
{
    uint64_t numbers[3];
    if (!take_numbers(text, 10, numbers, ARRAY_LEN(numbers)))
        return false;
    *progress = (struct task_progress){numbers[0], numbers[1], numbers[2]};
    return true;
}

static uint64_t status_field(const char *text, const char *key, int base)
{
    const char *value = file_field(text, key);
    return value ? strtoull(value, NULL, base) : 0;
}

bool task_status_parse(const char *text, struct task_status *status)
{
    *status = (struct task_status){
        .pid = (pid_t)status_field(text, "Tgid:", 10),
        .parent = (pid_t)status_field(text, "PPid:", 10),
        .tracer = (pid_t)status_field(text, "TracerPid:", 10),
        .sleeps = status_field(text, "voluntary_ctxt_switches:", 10),
        .preemptions = status_field(text, "nonvoluntary_ctxt_switches:", 10),
        .pending = status_field(text, "SigPnd:", 16) | status_field(text, "ShdPnd:", 16),
        .blocked = status_field(text, "SigBlk:", 16),
        .ignored = status_field(text, "SigIgn:", 16),
        /* gVisor does not say, so any signal may have a handler. */
        .caught = file_field(text, "SigCgt:") ? status_field(text, "SigCgt:", 16) : UINT64_MAX,
    };
    return status->pid > 0;
}

bool task_call_parse(const char *text, struct task_call *call)
{
    char *rest;
    *call = (struct task_call){strtoll(text, &rest, 10)};
    uint64_t numbers[CALL_ARGUMENTS + 2];
    size_t args = call->number < 0 ? 0 : CALL_ARGUMENTS;
    if (rest == text || !take_numbers(rest, 16, numbers, args + 2))
        return false;
    memcpy(call->args, numbers, args * sizeof *numbers);
    call->sp = numbers[args];
    call->pc = numbers[args + 1];
    return true;
}

static int last_error(void)
{
    return errno == ENOENT ? -ESRCH : -errno;
}

int task_file_open(pid_t pid, pid_t tid, const char *name)
{
    struct path path;
    int fd = open(path_printf(&path, "/proc/%d/task/%d/%s", pid, tid, name), O_RDONLY | O_CLOEXEC);
    return fd < 0 ? last_error() : fd;
}

int task_file_read(int *fd, pid_t pid, pid_t tid, const char *name, char text[TASK_FILE_BYTES])
{
    if (*fd < 0) {
        int opened = task_file_open(pid, tid, name);
        TRY(opened);
        *fd = opened;
    }
    ssize_t len = TEMP_FAILURE_RETRY(pread(*fd, text, TASK_FILE_BYTES - 1, 0));
    if (len < 0)
        return last_error();
    text[len] = '\0';
    return 0;
}

int task_status_read(pid_t tid, struct task_status *status)
{
    struct path path;
    char room[4096];
    GUARD(buf_fini) struct buf text = BUF_IN(room);
    int rc = file_read_all(AT_FDCWD, path_printf(&path, "/proc/%d/status", tid), &text);
    if (rc < 0)
        return rc == -ENOENT ? -ESRCH : rc;
    return task_status_parse(buf_text(&text), status) ? 0 : -ESRCH;
}

int task_call_read(pid_t pid, pid_t tid, struct task_call *call)
{
    GUARD(fd_close) int fd = -1;
    char text[TASK_FILE_BYTES];
    TRY(task_file_read(&fd, pid, tid, "syscall", text));
    return task_call_parse(text, call) ? 0 : -EBUSY;
}

#define SIGNAL_BIT(number) (1ULL << ((number)-1))

static uint64_t idle_signals(const struct task_status *status)
{
    uint64_t by_default =
        SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH);
    return status->ignored | (by_default & ~status->caught);
}

bool task_ignores(const struct task_status *status, int number)
{
    return idle_signals(status) & SIGNAL_BIT(number);
}

bool task_is_signalled(const struct task_status *status)
{
    return status->pending & ~status->blocked & ~idle_signals(status);
}
