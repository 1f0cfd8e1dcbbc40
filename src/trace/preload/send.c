/* The program's end of the channel. It calls the kernel directly, so no thread is cancelled here.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "trace/preload/preload.h"

enum {
    RING_AT = 48,  /* cells in use; below it tally finds them on its own time */
    PATIENCE = 20, /* waits without a heartbeat, after which tally counts as gone */
    WAIT_NS = 50000000,
    LOOK_NS = 100000000,
    FIBER_BYTES = 64 << 10, /* of a stack whose top is not known */
    LEAST_PAGE = 4096,
};

// NOLINTNEXTLINE(bugprone-reserved-identifier): pthread_atfork() is not in the shared libc
extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *)
    __attribute__((weak));

bool has_new_code;
static struct channel *attached;
static bool has_tried;
static uint64_t program;
static int32_t described_pid;
static uint64_t look_due; /* nothing tells the library of code that mprotect() has made */

static const char *find_variable(void)
{
    static const char prefix[] = CHANNEL_VARIABLE "=";
    /* A shell has a getenv() of its own, which is not ready yet. */
    for (char **entry = environ; *entry; entry++) {
        size_t same = 0;
        while (prefix[same] && (*entry)[same] == prefix[same])
            same++;
        if (!prefix[same])
            return *entry + same;
    }
    return NULL;
}

static uint64_t take_hex(const char **text)
{
    uint64_t value = 0;
    for (char digit; (digit = **text) && *(*text)++ != ':';)
        value = value << 4 | (uint64_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    return value;
}

static void begin_program(void)
{
    program = COUNT(attached->programs) + 1;
    described_pid = 0;
    block_forget_draw();
}

static void send_change(struct channel *channel, const struct alloc_change *change,
                        uintptr_t caller);

static void attach(void)
{
    const char *text = find_variable();
    if (!text)
        return;
    int id = (int)take_hex(&text);
    struct shmid_ds segment;
    if (syscall(SYS_shmctl, id, IPC_STAT, &segment) < 0 || segment.shm_segsz != sizeof *attached)
        return;
    struct channel *channel = (void *)syscall(SYS_shmat, id, NULL, 0);
    if ((intptr_t)channel == -1)
        return;
    if (channel->token != take_hex(&text)) {
        syscall(SYS_shmdt, channel);
        return;
    }
    STORE(attached, channel);
    begin_program();
    send_change(channel, &(struct alloc_change){ALLOC_EXEC}, 0);
}

/* Not in attach(): that may run in a malloc() under the lock of these handlers. */
__attribute__((constructor)) static void follow_forks(void)
{
    if (channel_get() && __register_atfork)
        __register_atfork(NULL, NULL, begin_program, NULL);
}

struct channel *channel_get(void)
{
    if (RARELY(!LOAD(has_tried)) && environ &&
        !__atomic_exchange_n(&has_tried, true, __ATOMIC_SEQ_CST)) {
        int saved = errno;
        attach();
        errno = saved;
    }
    struct channel *channel = LOAD(attached);
    return channel && !LOAD(channel->is_closed) ? channel : NULL;
}

static void ring(struct channel *channel)
{
    if (!__atomic_exchange_n(&channel->bell, 1, __ATOMIC_SEQ_CST))
        syscall(SYS_futex, &channel->bell, FUTEX_WAKE, 1, NULL, NULL, 0);
}

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

struct patience {
    uint32_t beat, waits;
    uint64_t due;
};

/* Sleeps a little while the word has that value. False if tally has ended, or does not answer. */
static bool wait_for_tally(struct channel *channel, struct patience *patience, void *word,
                           uint32_t value)
{
    uint32_t beat = LOAD(channel->heartbeat);
    if (LOAD(channel->is_closed) || beat == LOAD(channel->stalled_beat))
        return false;
    uint64_t now = now_ns();
    if (beat != patience->beat)
        *patience = (struct patience){beat};
    /* Neither a flood of signals nor one long suspension uses up the waits. */
    if (now >= patience->due) {
        patience->due = now + WAIT_NS;
        if (++patience->waits > PATIENCE) {
            STORE(channel->stalled_beat, beat);
            return false;
        }
    }
    ring(channel);
    syscall(SYS_futex, word, FUTEX_WAIT, value, &(struct timespec){0, WAIT_NS}, NULL, 0);
    return true;
}

/* The lowest free cell, whose pages are the most likely to be there; or -1. */
static int claim(struct channel *channel, int32_t pid)
{
    for (struct patience patience = {0};;) {
        uint32_t beat = LOAD(channel->heartbeat);
        for (int i = 0; i < CHANNEL_CELLS; i++) {
            int32_t state = CELL_FREE;
            if (LOAD(channel->states[i]) == CELL_FREE &&
                __atomic_compare_exchange_n(&channel->states[i], &state, pid, false,
                                            __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
                return i;
        }
        if (!wait_for_tally(channel, &patience, &channel->heartbeat, beat))
            return -1;
    }
}

/* Those that an unwinder needs, in the order of a sample's. Returns the stack pointer. */
INLINE uintptr_t save_registers(uint64_t *to) // NOLINT(readability-non-const-parameter)
{
#if defined(__x86_64__)
    __asm__ volatile("mov %%rbx, 8(%0); mov %%rbp, 48(%0); mov %%rsp, 56(%0);"
                     "mov %%r12, 104(%0); mov %%r13, 112(%0); mov %%r14, 120(%0);"
                     "mov %%r15, 128(%0); lea 0(%%rip), %%rax; mov %%rax, 64(%0)"
                     :
                     : "D"(to)
                     : "rax", "memory");
    return to[7];
#else
    __asm__ volatile("stp x19, x20, [%0, 152]; stp x21, x22, [%0, 168]; stp x23, x24, [%0, 184];"
                     "stp x25, x26, [%0, 200]; stp x27, x28, [%0, 216]; stp x29, x30, [%0, 232];"
                     "mov x9, sp; adr x10, .; stp x9, x10, [%0, 248]"
                     :
                     : "r"(to)
                     : "x9", "x10", "memory");
    return to[31];
#endif
}

/* A thread's control block is above its stack, and the first thread has the kernel's vectors. */
static size_t stack_size(uintptr_t sp, uintptr_t thread_pointer, size_t most)
{
    size_t to_block = thread_pointer - sp;
    size_t to_vectors = getauxval(AT_RANDOM) - sp;
    size_t size = to_block < to_vectors ? to_block : to_vectors;
    size = size >> 30 ? FIBER_BYTES : size;
    return size < most ? size : most;
}

/* The kernel copies it, since a guess at the top of a stack must not fault. */
static __attribute__((noinline)) void copy_stack(struct channel_cell *cell, size_t most)
{
    struct alloc_message *message = &cell->message;
    uintptr_t sp = save_registers(message->registers);
    size_t size = stack_size(sp, message->thread_pointer, most);
    long copied = syscall(SYS_process_vm_readv, message->tid, &(struct iovec){cell->stack, size}, 1,
                          &(struct iovec){(void *)sp, size}, 1, 0);
    if (copied <= 0)
        for (copied = 0; (size_t)copied < size && (!copied || (sp + copied) % LEAST_PAGE); copied++)
            cell->stack[copied] = ((const volatile char *)sp)[copied];
    message->stack_size = (uint32_t)copied;
}

/* Returns whether tally must see the process as it is now. */
static bool describe(const struct channel *channel, struct channel_cell *cell, uintptr_t caller)
{
    struct alloc_message *message = &cell->message;
    message->caller = caller;
    message->tid = (int32_t)syscall(SYS_gettid);
    message->thread_pointer = (uintptr_t)__builtin_thread_pointer();
    syscall(SYS_prctl, PR_GET_NAME, message->comm, 0, 0, 0);
    uint32_t most = channel->stack_bytes;
    copy_stack(cell, most < sizeof cell->stack ? most : sizeof cell->stack);
    bool is_new = __atomic_exchange_n(&has_new_code, false, __ATOMIC_SEQ_CST) ||
                  LOAD(described_pid) != message->pid;
    STORE(described_pid, message->pid);
    message->flags =
        (is_new ? MESSAGE_NEW_CODE : 0) | (next.has_own_malloc ? MESSAGE_OWN_MALLOC : 0);
    bool is_due = message->time >= LOAD(look_due);
    if (is_due)
        STORE(look_due, message->time + LOOK_NS);
    return is_new || is_due || LOAD(channel->watched[program % CHANNEL_WATCHED]);
}

static bool is_foreign(const struct channel *channel, int32_t pid)
{
    static int32_t checked_pid;
    static bool verdict;
    if (LOAD(checked_pid) != pid) {
        struct stat own;
        STORE(verdict, channel->pid_namespace &&
                           syscall(SYS_newfstatat, AT_FDCWD, "/proc/self/ns/pid", &own, 0) == 0 &&
                           own.st_ino != channel->pid_namespace);
        STORE(checked_pid, pid);
    }
    return LOAD(verdict);
}

static void send_change(struct channel *channel, const struct alloc_change *change,
                        uintptr_t caller)
{
    int32_t pid = (int32_t)syscall(SYS_getpid);
    if (is_foreign(channel, pid)) {
        if (change->kind < ALLOC_FREE)
            COUNT(channel->foreign);
        return;
    }
    int index = claim(channel, pid);
    if (index < 0) {
        COUNT(channel->lost);
        return;
    }
    struct channel_cell *cell = &channel->cells[index];
    cell->message.change = *change;
    cell->message.program = program;
    cell->message.pid = pid;
    cell->message.time = now_ns();
    bool waits = change->kind < ALLOC_FREE && describe(channel, cell, caller);
    uint64_t sequence = COUNT(channel->sequence);
    cell->message.change.sequence = sequence;
    int32_t *state = &channel->states[index];
    STORE(*state, waits ? CELL_AWAITED : CELL_READY);
    if (index >= RING_AT)
        ring(channel);
    for (struct patience patience = {0};
         waits && LOAD(*state) == CELL_AWAITED && LOAD(cell->message.change.sequence) == sequence;)
        waits = wait_for_tally(channel, &patience, state, (uint32_t)CELL_AWAITED);
}

void channel_send(const struct alloc_change *change, uintptr_t caller)
{
    struct channel *channel = channel_get();
    if (!channel)
        return;
    int saved = errno;
    bool was_inside = this_thread.is_inside;
    this_thread.is_inside = true;
    send_change(channel, change, caller);
    this_thread.is_inside = was_inside;
    errno = saved;
}
