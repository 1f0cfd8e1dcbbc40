#include "trace/sources/pause/calls.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "base/error.h"
#include "sys/file.h"

enum call_kind {
    CALL_OTHER,
    CALL_WAIT,         /* the kernel repeats it, and keeps its deadline */
    CALL_FRAGILE_WAIT, /* it gives EINTR */
    CALL_EPOLL,        /* so does this, and its fourth argument is a timeout in ms */
    CALL_ALLOCATE,     /* on tmpfs it gives EINTR and undoes its work, so it must be left alone */
    CALL_ON_SOCKET,    /* it gives EINTR if the socket has a timeout, as the following do */
    CALL_READ,
    CALL_READV,
    CALL_WRITE,
    CALL_WRITEV,
    CALL_RECV,
    CALL_RECVMSG,
    CALL_SEND,
    CALL_SENDMSG,
    CALL_SENDFILE,
    CALL_GETRANDOM,
    CALL_SOCKETCALL, /* i386's way to any of a socket's calls */
};

enum {
    NO_CALL = -1,
    NATIVE_EPOLL_PWAIT2 = 441,
    NATIVE_FUTEX_WAITV = 449,
    MOST_TRANSFERRED = 0x7ffff000, /* by any one call */
    LATE_SHARE = 100,              /* a repeated wait may be longer by one part in this many */
};

#ifdef __x86_64__
#define OLD(name) SYS_##name
#else
#define OLD(name) NO_CALL
#endif

static const struct known_call {
    int16_t native, i386;
    enum call_kind kind;
} known_calls[] = {
    {SYS_read, 3, CALL_READ},
    {SYS_write, 4, CALL_WRITE},
    {SYS_readv, 145, CALL_READV},
    {SYS_writev, 146, CALL_WRITEV},
    {SYS_recvfrom, 371, CALL_RECV},
    {SYS_recvmsg, 372, CALL_RECVMSG},
    {SYS_sendto, 369, CALL_SEND},
    {SYS_sendmsg, 370, CALL_SENDMSG},
    {SYS_sendfile, 239, CALL_SENDFILE},
    {NO_CALL, 187, CALL_SENDFILE},
    {SYS_getrandom, 355, CALL_GETRANDOM},
    {NO_CALL, 102, CALL_SOCKETCALL},
    {SYS_fallocate, 324, CALL_ALLOCATE},
    {SYS_accept, NO_CALL, CALL_ON_SOCKET},
    {SYS_accept4, 364, CALL_ON_SOCKET},
    {SYS_connect, 362, CALL_ON_SOCKET},
    {SYS_recvmmsg, 337, CALL_ON_SOCKET},
    {SYS_sendmmsg, 345, CALL_ON_SOCKET},
    {SYS_splice, 313, CALL_ON_SOCKET},
    {OLD(epoll_wait), 256, CALL_EPOLL},
    {SYS_epoll_pwait, 319, CALL_EPOLL},
    {NATIVE_EPOLL_PWAIT2, 441, CALL_FRAGILE_WAIT},
    {SYS_rt_sigtimedwait, 177, CALL_FRAGILE_WAIT},
    {NO_CALL, 421, CALL_FRAGILE_WAIT},
    {SYS_semop, 117, CALL_FRAGILE_WAIT},
    {SYS_semtimedop, 420, CALL_FRAGILE_WAIT},
    {SYS_io_getevents, 247, CALL_FRAGILE_WAIT},
    {SYS_io_uring_enter, 426, CALL_FRAGILE_WAIT},
    {SYS_restart_syscall, 0, CALL_WAIT},
    {SYS_futex, 240, CALL_WAIT},
    {NO_CALL, 422, CALL_WAIT},
    {NATIVE_FUTEX_WAITV, 449, CALL_WAIT},
    {SYS_nanosleep, 162, CALL_WAIT},
    {SYS_clock_nanosleep, 267, CALL_WAIT},
    {NO_CALL, 407, CALL_WAIT},
    {OLD(poll), 168, CALL_WAIT},
    {SYS_ppoll, 309, CALL_WAIT},
    {NO_CALL, 414, CALL_WAIT},
    {OLD(select), 142, CALL_WAIT},
    {SYS_pselect6, 308, CALL_WAIT},
    {NO_CALL, 413, CALL_WAIT},
    {SYS_wait4, 114, CALL_WAIT},
    {NO_CALL, 7, CALL_WAIT},
    {SYS_waitid, 284, CALL_WAIT},
    {OLD(pause), 29, CALL_WAIT},
    {SYS_rt_sigsuspend, 179, CALL_WAIT},
    {SYS_flock, 143, CALL_WAIT},
    {SYS_msgrcv, 401, CALL_WAIT},
};

static enum call_kind kind_of(int64_t number, bool is_compat)
{
    array_each(known, known_calls)
        if (number >= 0 && number == (is_compat ? known->i386 : known->native))
            return known->kind;
    return CALL_OTHER;
}

static int64_t number_of(enum call_kind kind, bool is_compat)
{
    const struct known_call *known = known_calls;
    while (known->kind != kind)
        known++;
    return is_compat ? known->i386 : known->native;
}

bool call_only_waits(int64_t number, bool is_compat)
{
    enum call_kind kind = kind_of(number, is_compat);
    return kind == CALL_WAIT || kind == CALL_FRAGILE_WAIT || kind == CALL_EPOLL;
}

/* Returns 1, or 0 if there is no such descriptor, or the negative errno of a shortage. */
static int stat_descriptor(const struct tracee *tracee, uint64_t fd, struct path *path,
                           struct stat *info)
{
    path_printf(path, "/proc/%d/task/%d/fd/%d", tracee->pid, tracee->tid, (int)fd);
    return stat(path->text, info) == 0 ? 1 : error_if_shortage(NULL, -errno);
}

int call_survives_stop(const struct tracee *tracee, const struct task_call *call,
                       uint64_t waited_ns)
{
    struct path path;
    struct stat info;
    switch (kind_of(call->number, tracee->is_compat)) {
    case CALL_WAIT:
        return 1;
    case CALL_EPOLL: {
        int32_t timeout_ms = (int32_t)call->args[3];
        return timeout_ms < 0 || (uint64_t)timeout_ms * NS_PER_MS / LATE_SHARE >= waited_ns;
    }
    case CALL_READ:
    case CALL_READV: {
        int found = stat_descriptor(tracee, call->args[0], &path, &info);
        return found <= 0 ? found : S_ISFIFO(info.st_mode);
    }
    default:
        return 0;
    }
}

/* Rewrites socketcall(WHICH, ARGUMENTS) as the call that it stands for. */
static enum call_kind unpack_socketcall(const struct tracee *tracee, struct task_call *call)
{
    static const struct {
        enum call_kind kind;
        uint8_t args;
    } calls[] = {[9] = {CALL_SEND, 4},  [10] = {CALL_RECV, 4},    [11] = {CALL_SEND, 6},
                 [12] = {CALL_RECV, 6}, [16] = {CALL_SENDMSG, 3}, [17] = {CALL_RECVMSG, 3}};
    uint64_t which = call->args[0];
    uint64_t packed = call->args[1];
    memset(call->args, 0, sizeof call->args);
    return which < ARRAY_LEN(calls) && calls[which].args &&
                   tracee_read_words(tracee, packed, call->args, calls[which].args)
               ? calls[which].kind
               : CALL_OTHER;
}

/* Moves past that many bytes, and then to the next piece that has any. False at the end. */
static bool advance(struct transfer *transfer, uint64_t bytes)
{
    uint64_t *address = &transfer->piece.args[transfer->address_at];
    uint64_t *size = &transfer->piece.args[transfer->size_at];
    transfer->done += (int64_t)bytes;
    while (bytes >= *size) {
        uint64_t part[2];
        bytes -= *size;
        if (!transfer->parts_left ||
            !tracee_read_words(&transfer->first, transfer->vector, part, ARRAY_LEN(part)))
            return false;
        transfer->vector += transfer->first.is_compat ? sizeof part / 2 : sizeof part;
        transfer->parts_left--;
        *address = part[0];
        *size = part[1];
    }
    *address += transfer->address_at == transfer->size_at - 1 ? bytes : 0;
    *size -= bytes;
    if (transfer->done >= MOST_TRANSFERRED)
        return false;
    *size = min_u64(*size, (uint64_t)(MOST_TRANSFERRED - transfer->done));
    return true;
}

/* Describes the whole transfer as plain calls on one buffer each. Returns their kind. */
static enum call_kind split(struct transfer *transfer, enum call_kind kind, struct task_call call)
{
    const struct tracee *tracee = &transfer->first;
    uint64_t *args = call.args;
    kind = kind == CALL_SOCKETCALL ? unpack_socketcall(tracee, &call) : kind;
    transfer->address_at = kind == CALL_GETRANDOM || kind == CALL_SENDFILE ? 0 : 1;
    transfer->size_at = kind == CALL_SENDFILE ? 3 : transfer->address_at + 1;
    if (kind == CALL_READV || kind == CALL_WRITEV) {
        transfer->vector = args[1];
        transfer->parts_left = args[2];
        args[2] = 0;
        kind = kind == CALL_READV ? CALL_READ : CALL_WRITE;
    } else if (kind == CALL_RECVMSG || kind == CALL_SENDMSG) {
        uint64_t header[6]; /* the name, the iovecs and the control data, each with its length */
        if (!tracee_read_words(tracee, args[1], header, ARRAY_LEN(header)) ||
            (kind == CALL_RECVMSG && header[5]))
            return CALL_OTHER;
        transfer->vector = header[2];
        transfer->parts_left = header[3];
        args[3] = args[2];
        args[2] = 0;
        kind = kind == CALL_RECVMSG ? CALL_RECV : CALL_SEND;
    }
    if (kind == CALL_SEND || kind == CALL_RECV)
        args[4] = args[5] = 0;
    if (kind == CALL_SEND)
        args[3] |= MSG_NOSIGNAL; /* the whole call would have returned its count */
    if (kind != CALL_SENDFILE)
        call.number = number_of(kind == CALL_OTHER ? CALL_READ : kind, tracee->is_compat);
    transfer->piece = call;
    return kind;
}

static bool is_endless_device(const struct stat *info)
{
    enum {
        MEMORY_DEVICES = 1,
        ZERO = 5,
        URANDOM = 9
    };
    return S_ISCHR(info->st_mode) && major(info->st_rdev) == MEMORY_DEVICES &&
           minor(info->st_rdev) >= ZERO && minor(info->st_rdev) <= URANDOM;
}

static bool is_stream_socket(const char *path)
{
    char name[32] = "";
    getxattr(path, "system.sockprotoname", name, sizeof name - 1);
    return strstr(name, "TCP") || streq(name, "UNIX-STREAM");
}

static int is_blocking(const struct tracee *tracee, uint64_t fd)
{
    struct path name;
    GUARD(fd_close) int file = -1;
    char text[TASK_FILE_BYTES];
    int rc = task_file_read(&file, tracee->pid, tracee->tid,
                            path_printf(&name, "fdinfo/%d", (int)fd), text);
    if (rc < 0)
        return error_if_shortage(NULL, rc);
    const char *flags = file_field(text, "flags:");
    return flags && !(strtoul(flags, NULL, 8) & O_NONBLOCK);
}

static bool asks_for_any_amount(const struct transfer *transfer, enum call_kind kind)
{
    uint64_t flags = kind == CALL_SEND || kind == CALL_RECV ? transfer->piece.args[3] : 0;
    return flags & (MSG_DONTWAIT | MSG_PEEK | MSG_OOB) ||
           (kind == CALL_RECV && !(flags & MSG_WAITALL));
}

/* Whether a call like this returns less than it was asked for only at an end or a signal. */
static int transfers_all(const struct transfer *transfer, enum call_kind kind)
{
    if (kind == CALL_GETRANDOM)
        return 1;
    const uint64_t *args = transfer->piece.args;
    struct path path;
    struct stat info;
    int found = stat_descriptor(&transfer->first, args[0], &path, &info);
    if (found <= 0)
        return found;
    if (kind == CALL_READ)
        return is_endless_device(&info);
    bool is_stream = kind == CALL_RECV       ? is_stream_socket(path.text)
                     : kind == CALL_SENDFILE ? !S_ISFIFO(info.st_mode)
                                             : !S_ISREG(info.st_mode) && !S_ISBLK(info.st_mode);
    return is_stream ? is_blocking(&transfer->first, args[0]) : 0;
}

/* Returns 1 if the stop alone can have ended the call. */
static int is_unsignalled(const struct tracee *tracee)
{
    struct task_status status;
    int rc = task_status_read(tracee->tid, &status);
    return rc < 0 ? error_if_shortage(NULL, rc) : !task_is_signalled(&status);
}

static int begin_piece(struct transfer *transfer)
{
    int rc = is_unsignalled(&transfer->first);
    if (rc <= 0)
        return rc;
    struct tracee next = transfer->first;
    tracee_set_call(&next, &transfer->piece);
    return tracee_store(&next) == 0 ? CALL_IS_UNFINISHED : 0;
}

static int restart(const struct tracee *tracee, const struct task_call *call)
{
    int rc = is_unsignalled(tracee);
    if (rc <= 0)
        return rc;
    struct tracee again = *tracee;
    tracee_set_restart(&again, call);
    tracee_store(&again);
    return 0;
}

static int read_call(const struct tracee *tracee, const struct task_call *blocked,
                     struct task_call *call)
{
    int rc = tracee_call(tracee, call);
    if (rc != -ENODATA || !blocked)
        return rc;
    call->args[0] = blocked->args[0];
    return memcmp(call, blocked, sizeof *call) == 0 ? 0 : rc;
}

int call_repair(const struct tracee *tracee, const struct task_call *blocked,
                struct transfer *transfer)
{
    int64_t result = tracee_call_result(tracee);
    if (result != -EINTR && result <= 0)
        return 0;
    enum call_kind kind = kind_of(tracee_call_number(tracee), tracee->is_compat);
    if (kind <= CALL_WAIT || (result > 0 && kind < CALL_READ) || tracee_call_restarts(tracee))
        return 0;
    struct task_call call;
    int rc = read_call(tracee, blocked, &call);
    bool lacks_argument = rc == -ENODATA;
    if (rc < 0 && !lacks_argument)
        return error_if_shortage(NULL, rc);
    if (result < 0 && lacks_argument)
        return CALL_IS_BROKEN;
    if (kind == CALL_ALLOCATE) {
        *transfer = (struct transfer){*tracee, call, .done = result, .is_indivisible = true};
        return begin_piece(transfer);
    }
    if (result < 0)
        return restart(tracee, &call);
    *transfer = (struct transfer){*tracee};
    kind = split(transfer, kind, call);
    if (kind == CALL_OTHER || !advance(transfer, (uint64_t)result) ||
        asks_for_any_amount(transfer, kind))
        return 0;
    if (lacks_argument) /* most reads are short anyway */
        return kind == CALL_READ ? 0 : CALL_IS_BROKEN;
    rc = transfers_all(transfer, kind);
    return rc <= 0 ? rc : begin_piece(transfer);
}

int transfer_step(struct transfer *transfer)
{
    enum {
        RESTART_AFTER_SIGNAL = 512 /* what a tracer sees where the kernel would repeat the call */
    };
    transfer->is_inside = !transfer->is_inside;
    if (transfer->is_inside)
        return CALL_IS_UNFINISHED;
    struct tracee now = transfer->first;
    if (tracee_load(&now) < 0)
        return 0;
    int64_t result = tracee_call_result(&now);
    bool goes_on = result > 0 ? advance(transfer, (uint64_t)result)
                              : result == -EINTR || result == -RESTART_AFTER_SIGNAL;
    if (transfer->is_indivisible && !goes_on)
        transfer->done = result;
    int rc = goes_on && !transfer->is_cut ? begin_piece(transfer) : 0;
    if (rc != CALL_IS_UNFINISHED)
        transfer_end(transfer);
    return rc;
}

void transfer_end(struct transfer *transfer)
{
    if (transfer->done == -EINTR && transfer->is_cut)
        tracee_set_restart(&transfer->first, &transfer->piece);
    else
        tracee_set_result(&transfer->first, transfer->done);
    tracee_store(&transfer->first);
}
