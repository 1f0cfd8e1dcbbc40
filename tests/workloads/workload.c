/* Programs whose counts are known by construction. A "call" is one getppid system call. */
#include <err.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_THREADS = 4096,
    STACK_BYTES = 256 << 10,
};

static char **arguments;
static pthread_t threads[MOST_THREADS];
static long numbers[MOST_THREADS];
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;

static long argument(int index)
{
    if (!arguments[index])
        errx(2, "too few arguments");
    return strtol(arguments[index], NULL, 10);
}

static void make_calls(long count)
{
    while (count--)
        syscall(SYS_getppid);
}

static void pin(long cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set) < 0)
        err(2, "cannot move to CPU %ld", cpu);
}

static void start_thread(long index, void *(*body)(void *))
{
    pthread_attr_t attr;
    pthread_attr_init(&attr);
    pthread_attr_setstacksize(&attr, STACK_BYTES);
    numbers[index % MOST_THREADS] = index + 1;
    errno =
        pthread_create(&threads[index % MOST_THREADS], &attr, body, &numbers[index % MOST_THREADS]);
    if (errno)
        err(2, "cannot start a thread");
    pthread_attr_destroy(&attr);
}

static void join_threads(long count)
{
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void say(const char *word)
{
    puts(word);
    fflush(stdout);
}

static void name_self(const char *prefix, long number)
{
    char name[32];
    snprintf(name, sizeof name, "%s%ld", prefix, number);
    prctl(PR_SET_NAME, name);
}

/* calls N */
static void run_calls(void)
{
    make_calls(argument(0));
}

/* processes N CALLS: N children, eight at a time; child i is named p<i> and makes CALLS * (1 + i %
 * 7). */
static void run_processes(void)
{
    for (long i = 0; i < argument(0); i++) {
        if (i >= 8)
            wait(NULL);
        pid_t pid = fork();
        if (pid < 0)
            err(2, "cannot fork");
        if (pid == 0) {
            name_self("p", i);
            make_calls(argument(1) * (1 + i % 7));
            _exit(0);
        }
    }
    while (wait(NULL) > 0)
        continue;
}

static void *numbered_thread(void *number)
{
    name_self("worker", *(long *)number);
    /* Yielding often makes the kernel switch between these threads' cloned contexts. */
    for (long i = 0; i < *(long *)number * argument(1); i++) {
        make_calls(1);
        if (i % 10 == 0)
            sched_yield();
    }
    return NULL;
}

/* threads N CALLS: on one CPU, thread i (from 1) is named worker<i> and makes i * CALLS. */
static void run_threads(void)
{
    pin(sched_getcpu());
    for (long i = 0; i < argument(0); i++)
        start_thread(i, numbered_thread);
    join_threads(argument(0));
}

/* hop A B: ten times over, 100 calls on CPU A and 300 on CPU B. */
static void run_hop(void)
{
    for (int i = 0; i < 10; i++) {
        pin(argument(0));
        make_calls(100);
        pin(argument(1));
        make_calls(300);
    }
}

static void *parked_thread(void *number)
{
    pthread_rwlock_rdlock(&gate);
    pthread_rwlock_unlock(&gate);
    make_calls(argument(1));
    return NULL;
}

static void open_gate_on_input(long count)
{
    getchar();
    pthread_rwlock_unlock(&gate);
    join_threads(count);
}

/* parked N CALLS: starts N threads and says "ready"; after a byte on stdin, each makes CALLS. */
static void run_parked(void)
{
    pthread_rwlock_wrlock(&gate);
    for (long i = 0; i < argument(0); i++)
        start_thread(i, parked_thread);
    say("ready");
    open_gate_on_input(argument(0));
}

static void *idle_thread(void *number)
{
    return NULL;
}

/* churn N CALLS: as parked, but says "ready" first, and a short-lived thread goes with each. */
static void run_churn(void)
{
    pthread_rwlock_wrlock(&gate);
    say("ready");
    for (long i = 0; i < argument(0); i++) {
        start_thread(i, idle_thread);
        pthread_detach(threads[i]);
        start_thread(i, parked_thread);
        usleep(100);
    }
    open_gate_on_input(argument(0));
}

static void *brief_thread(void *number)
{
    usleep(300);
    return NULL;
}

/* turnover: says "ready", and starts and joins short-lived threads until it is killed. */
static void run_turnover(void)
{
    for (say("ready");; join_threads(4))
        for (long i = 0; i < 4; i++)
            start_thread(i, brief_thread);
}

/* phases CALLS: says "ready", then for each byte on stdin makes CALLS and says "done". */
static void run_phases(void)
{
    for (say("ready"); getchar() != EOF; say("done"))
        make_calls(argument(0));
}

/* busy: makes calls until it is killed. */
static void run_busy(void)
{
    for (say("ready");;)
        make_calls(1000);
}

/* sleeps N: N sleeps of a millisecond. */
static void run_sleeps(void)
{
    for (long i = 0; i < argument(0); i++)
        usleep(1000);
}

/* faults N: touches N new pages. */
static void run_faults(void)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t size = page * (size_t)argument(0) + 1;
    volatile char *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        err(2, "cannot map");
    madvise((void *)memory, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at + 1 < size; at += page)
        memory[at] = 1;
}

/* spin N: retires N instructions in user mode, and a few thousand to start and end. */
static void run_spin(void)
{
    uint64_t left = (uint64_t)argument(0);
#if defined(__aarch64__)
    __asm__ volatile("1: subs %0, %0, #2\nb.hi 1b" : "+r"(left) : : "cc");
#else
    __asm__ volatile("1: sub $2, %0\nja 1b" : "+r"(left) : : "cc");
#endif
}

static void *named_thread(void *number)
{
    prctl(PR_SET_NAME, arguments[*(long *)number - 1]);
    make_calls(1);
    return NULL;
}

/* named NAME...: a thread of each name makes one call. */
static void run_named(void)
{
    long count = 0;
    for (; arguments[count]; count++)
        start_thread(count, named_thread);
    join_threads(count);
}

/* orphans N CALLS: leaves N children that have made CALLS each, and end when stdin does. */
static void run_orphans(void)
{
    int ready[2];
    if (pipe(ready) < 0)
        err(2, "cannot make a pipe");
    for (long i = 0; i < argument(0); i++) {
        if (fork() == 0) {
            name_self("orphan", i);
            make_calls(argument(1));
            close(ready[1]);
            close(STDOUT_FILENO);
            close(STDERR_FILENO);
            getchar();
            _exit(0);
        }
    }
    close(ready[1]);
    char byte;
    if (read(ready[0], &byte, 1) < 0)
        err(2, "cannot read");
}

void probed_function(void);
volatile long watched_word;

__attribute__((noinline)) void probed_function(void)
{
    watched_word = 1;
}

/* function N CHILDREN: this process and each child call probed_function, and so write watched_word,
 * N times. */
static void run_function(void)
{
    pid_t pid = 1;
    for (long i = 0; i < argument(1) && pid > 0; i++)
        pid = fork();
    if (pid < 0)
        err(2, "cannot fork");
    for (long i = argument(0); i > 0; i--)
        probed_function();
    while (wait(NULL) > 0)
        continue;
}

/* deny ERRNO COMMAND...: runs the command under a seccomp filter that fails perf_event_open. */
static void run_deny(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (uint32_t)argument(0)),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0)
        err(2, "cannot install the filter");
    execvp(arguments[1], arguments + 1);
    err(2, "cannot run %s", arguments[1]);
}

/* capable MASK COMMAND...: runs the command as an ordinary user with just those capabilities. */
static void run_capable(void)
{
    uint64_t mask = (uint64_t)argument(0);
    uint32_t low = (uint32_t)mask;
    uint32_t high = (uint32_t)(mask >> 32);
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[] = {{low, low, low}, {high, high, high}};
    if (prctl(PR_SET_KEEPCAPS, 1) < 0 || setgid(65534) < 0 || setuid(65534) < 0 ||
        syscall(SYS_capset, &header, sets) < 0)
        err(2, "cannot change user");
    for (; mask; mask &= mask - 1)
        if (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, (long)__builtin_ctzll(mask), 0L, 0L) < 0)
            err(2, "cannot keep a capability");
    execvp(arguments[1], arguments + 1);
    err(2, "cannot run %s", arguments[1]);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } workloads[] = {
        {"calls", run_calls},     {"processes", run_processes}, {"threads", run_threads},
        {"hop", run_hop},         {"parked", run_parked},       {"churn", run_churn},
        {"phases", run_phases},   {"busy", run_busy},           {"sleeps", run_sleeps},
        {"faults", run_faults},   {"spin", run_spin},           {"named", run_named},
        {"orphans", run_orphans}, {"function", run_function},   {"deny", run_deny},
        {"capable", run_capable}, {"turnover", run_turnover},
    };
    arguments = argv + 2;
    for (size_t i = 0; argc > 1 && i < sizeof workloads / sizeof *workloads; i++) {
        if (strcmp(argv[1], workloads[i].name) == 0) {
            workloads[i].run();
            return 0;
        }
    }
    errx(2, "usage: workload NAME ARGUMENT...; the source lists the names");
}
