/*
 * Workloads for the pause sampler. usage: paused NAME [ARGUMENT...]
 *
 * Those that check their own system calls print how many went wrong. The others print the CPU time
 * in ns that each of their parts took, as "NAME NS".
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define FUNCTION __attribute__((noinline))
#else
#define FUNCTION __attribute__((noinline, noclone))
#endif
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")
#define MS 1000000LL

enum {
    BLOCK = 1 << 20,
    MOST_THREADS = 2000,
};

static char **arguments;

static long long argument(int index)
{
    return strtoll(arguments[index], NULL, 10);
}

static long long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static inline __attribute__((always_inline)) void count_to(int limit)
{
    for (volatile int i = 0; i < limit; i++)
        continue;
}

static FUNCTION long long burn(long long ns)
{
    long long start = now(CLOCK_THREAD_CPUTIME_ID);
    long long used;
    do
        count_to(20000);
    while ((used = now(CLOCK_THREAD_CPUTIME_ID) - start) < ns);
    return used;
}

static FUNCTION void nap(long long ns)
{
    if (nanosleep(&(struct timespec){(time_t)(ns / (1000 * MS)), (long)(ns % (1000 * MS))}, NULL))
        err(1, "nanosleep");
}

static pthread_t start(void *(*run)(void *), void *context)
{
    pthread_t thread;
    if ((errno = pthread_create(&thread, NULL, run, context)))
        err(2, "cannot start a thread");
    return thread;
}

static void report(const char *name, long long ns)
{
    printf("%s %lld\n", name, ns);
}

/* Each of these is a distinct frame above burn(). */
#define PART(name)                               \
    static FUNCTION long long name(long long ns) \
    {                                            \
        long long used = burn(ns);               \
        __asm__ volatile("" ::"r"(#name));       \
        return used;                             \
    }

PART(first)
PART(second)

static void run_split(void)
{
    long long used[2] = {0};
    for (long long i = 0; i < argument(0) / 10; i++) {
        used[0] += first(7 * MS);
        used[1] += second(3 * MS);
    }
    report("first", used[0]);
    report("second", used[1]);
}

static long sleeps(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

/* rest MS: works and then sleeps, each until it has been paused a few times, or for at most MS. */
static void run_rest(void)
{
    long before = sleeps();
    for (int ms = 0; ms < argument(0) && sleeps() < before + 10; ms++)
        burn(MS);
    before = sleeps();
    for (int naps = 0; naps < argument(0) / 10 && sleeps() < before + naps + 2; naps++)
        nap(10 * MS);
    KEEP_FRAME();
}

static void *busy_thread(void *number)
{
    char name[16];
    snprintf(name, sizeof name, "busy%d", *(int *)number);
    prctl(PR_SET_NAME, name);
    report(name, burn(*(int *)number * argument(1) * MS));
    return NULL;
}

/* crowd THREADS MS: thread N uses N times MS. */
static void run_crowd(void)
{
    static pthread_t threads[MOST_THREADS];
    static int numbers[MOST_THREADS];
    for (int i = 0; i < argument(0); i++) {
        numbers[i] = i + 1;
        threads[i] = start(busy_thread, &numbers[i]);
    }
    for (int i = 0; i < argument(0); i++)
        pthread_join(threads[i], NULL);
}

static void *fitful_thread(void *unused)
{
    prctl(PR_SET_NAME, "fitful");
    while (now(CLOCK_THREAD_CPUTIME_ID) < argument(0) * MS) {
        first(MS / 4);
        nap(MS / 2);
    }
    report("fitful", now(CLOCK_THREAD_CPUTIME_ID));
    return NULL;
}

/* fitful MS: one thread works without a break, and one alternates short work and sleeps. */
static void run_fitful(void)
{
    pthread_t other = start(fitful_thread, NULL);
    prctl(PR_SET_NAME, "steady");
    report("steady", second(argument(0) * MS));
    pthread_join(other, NULL);
}

static FUNCTION long long in_kernel(int fd, long long ns)
{
    static char bytes[BLOCK];
    long long begin = now(CLOCK_THREAD_CPUTIME_ID);
    while (now(CLOCK_THREAD_CPUTIME_ID) - begin < ns)
        if (read(fd, bytes, sizeof bytes) != sizeof bytes)
            errx(1, "a short read");
    return now(CLOCK_THREAD_CPUTIME_ID) - begin;
}

static void run_kernel(void)
{
    int fd = open("/dev/zero", O_RDONLY);
    long long used[2] = {0};
    for (long long i = 0; i < argument(0) / 20; i++) {
        used[0] += in_kernel(fd, 10 * MS);
        used[1] += first(10 * MS);
    }
    report("in_kernel", used[0]);
    report("first", used[1]);
}

static FUNCTION void between_calls(int rounds)
{
    count_to(rounds);
}

/* chatty MS ROUNDS: counts that far between one quick call and the next. */
static void run_chatty(void)
{
    int rounds = (int)argument(1);
    while (now(CLOCK_THREAD_CPUTIME_ID) < argument(0) * MS) {
        for (int i = 0; i < 100; i++) {
            between_calls(rounds);
            getppid();
        }
    }
}

static FUNCTION void descend(long long kb) // NOLINT(misc-no-recursion)
{
    volatile char room[4096];
    room[0] = 0;
    if (kb > 0)
        descend(kb - 4);
    else
        burn(argument(1) * MS);
    (void)room[0];
}

static void *deep_thread(void *unused)
{
    descend(argument(0));
    KEEP_FRAME();
    return NULL;
}

/* deep KB MS: in the first thread, and then in another. */
static void run_deep(void)
{
    descend(argument(0));
    pthread_join(start(deep_thread, NULL), NULL);
}

static int gate[2];

static void *sleeper_thread(void *unused)
{
    char byte;
    if (read(gate[0], &byte, 1) == 1) {
        prctl(PR_SET_NAME, "woken");
        report("woken", first(argument(1) * MS));
        exit(0);
    }
    return NULL;
}

/* sleepers THREADS MS: after MS, one of them works for as long. */
static void run_sleepers(void)
{
    if (pipe(gate) < 0)
        err(2, "pipe");
    for (int i = 0; i < argument(0); i++)
        start(sleeper_thread, NULL);
    nap(argument(1) * MS);
    if (write(gate[1], "", 1) == 1)
        pause();
}

static void *survivor_thread(void *unused)
{
    first(argument(0) * MS);
    if (arguments[1])
        execv(arguments[1], arguments + 1);
    exit(7);
}

/* leaderless MS [COMMAND...]: the first thread exits, and the second works and then calls exec. */
static void run_leaderless(void)
{
    start(survivor_thread, NULL);
    pthread_exit(NULL);
}

/* plugins MS LIBRARY...: each is unloaded before the next, which then gets the same address. */
static void run_plugins(void)
{
    for (char **path = arguments + 1; *path; path++) {
        void *library = dlopen(*path, RTLD_NOW);
        void (*work)(void) = library ? (void (*)(void))dlsym(library, "work") : NULL;
        if (!work)
            errx(2, "%s", dlerror());
        for (long long end = now(CLOCK_THREAD_CPUTIME_ID) + argument(0) * MS;
             now(CLOCK_THREAD_CPUTIME_ID) < end;)
            work();
        dlclose(library);
    }
}

static void run_hidden(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    puts("hidden");
    fflush(stdout);
    burn(argument(0) * MS);
}

/* Waits */

static int epoll, sockets[2], semaphores;
static sigset_t only_usr1;

static FUNCTION int in_epoll(long long ns)
{
    int rc = epoll_wait(epoll, &(struct epoll_event){0}, 1, (int)((ns + MS - 1) / MS));
    KEEP_FRAME();
    return rc == 0;
}

static FUNCTION int in_sigtimedwait(long long ns)
{
    return sigtimedwait(&only_usr1, NULL, &(struct timespec){0, (long)ns}) < 0 && errno == EAGAIN;
}

static FUNCTION int in_semop(long long ns)
{
    return semtimedop(semaphores, &(struct sembuf){0, -1}, 1, &(struct timespec){0, (long)ns}) <
               0 &&
           errno == EAGAIN;
}

static FUNCTION int in_recv(long long ns)
{
    struct timeval timeout = {0, (long)(ns / 1000)};
    setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    char byte;
    return recv(sockets[0], &byte, 1, 0) < 0 && errno == EAGAIN;
}

static FUNCTION int in_nanosleep(long long ns)
{
    return nanosleep(&(struct timespec){0, (long)ns}, NULL) == 0;
}

static FUNCTION int in_poll(long long ns)
{
    return poll(NULL, 0, (int)((ns + MS - 1) / MS)) == 0;
}

static int (*const waits[])(long long) = {in_epoll, in_sigtimedwait, in_semop,
                                          in_recv,  in_nanosleep,    in_poll};
static const char *const wait_names[] = {"in_epoll", "in_sigtimedwait", "in_semop",
                                         "in_recv",  "in_nanosleep",    "in_poll"};

static void remove_semaphores(void)
{
    semctl(semaphores, 0, IPC_RMID);
}

static void open_waits(void)
{
    sigemptyset(&only_usr1);
    sigaddset(&only_usr1, SIGUSR1);
    sigprocmask(SIG_BLOCK, &only_usr1, NULL);
    if ((epoll = epoll_create1(0)) < 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) < 0 ||
        (semaphores = semget(IPC_PRIVATE, 1, 0600)) < 0)
        err(2, "cannot set up the waits");
    atexit(remove_semaphores);
}

/* waits MS: waits that long in each way, and prints the time that it took. */
static void run_waits(void)
{
    open_waits();
    for (size_t i = 0; i < sizeof waits / sizeof *waits; i++) {
        long long begin = now(CLOCK_MONOTONIC);
        if (!waits[i](argument(0) * MS))
            err(1, "%s", wait_names[i]);
        report(wait_names[i], now(CLOCK_MONOTONIC) - begin);
    }
}

/* edges ROUNDS: enters each wait straight from work, when a stop is most likely to be on its way.
 */
static void run_edges(void)
{
    open_waits();
    int wrong = 0;
    for (long long i = 0; i < argument(0); i++) {
        burn(MS / 10 + i * 7919 % (MS / 5));
        wrong += !waits[i % 4](MS / 20);
    }
    report("wrong", wrong);
}

static void *sender_thread(void *target)
{
    for (;; nap(MS / 10))
        kill(*(pid_t *)target, SIGWINCH);
    return NULL;
}

/* ignored ROUNDS: the same, while another process sends a signal that is ignored. */
static void run_ignored(void)
{
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sender_thread(&parent);
    }
    run_edges();
    kill(child, SIGKILL);
}

static volatile sig_atomic_t received, disordered;

static void count_signal(int number, siginfo_t *info, void *context)
{
    disordered += info->si_value.sival_int != received++ || info->si_code != SI_QUEUE;
}

/* signals COUNT: a child queues numbered signals, which must all come once and in order. */
static void run_signals(void)
{
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = count_signal, .sa_flags = SA_SIGINFO},
              NULL);
    pid_t child = fork();
    for (int i = 0; child == 0 && i < argument(0); i++) {
        while (sigqueue(getppid(), SIGRTMIN, (union sigval){i}) < 0)
            continue;
        count_to(10000);
    }
    if (child == 0)
        _exit(0);
    while (waitpid(child, NULL, WNOHANG) <= 0)
        count_to(10000);
    report("wrong", disordered + llabs(argument(0) - received));
}

/* Transfers */

static unsigned char pattern[BLOCK];

static int is_short(const char *what, ssize_t count)
{
    if (count != BLOCK)
        warnx("%s gave %zd", what, count);
    return count != BLOCK;
}

static ssize_t send_block(int fd, int how)
{
    struct iovec parts[] = {{pattern, 1000},
                            {pattern + 1000, 0},
                            {pattern + 1000, BLOCK / 2 - 1000},
                            {pattern + BLOCK / 2, BLOCK / 2}};
    switch (how) {
    case 0:
        return write(fd, pattern, BLOCK);
    case 1:
        return writev(fd, parts, 4);
    case 2:
        return send(fd, pattern, BLOCK, 0);
    default:
        return sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 4}, 0);
    }
}

static ssize_t receive_block(int fd, unsigned char *bytes, int how)
{
    struct iovec parts[] = {{bytes, 70000}, {bytes + 70000, BLOCK - 70000}};
    if (how == 0)
        return recv(fd, bytes, BLOCK, MSG_WAITALL);
    if (how == 1)
        return recvmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_WAITALL);
    ssize_t got = 0;
    for (ssize_t more = 1; got < BLOCK && more > 0; got += more)
        more = read(fd, bytes + got, (size_t)(BLOCK - got));
    return got;
}

static int copy_through(const int ends[2], int is_socket)
{
    static unsigned char bytes[BLOCK];
    int wrong = 0;
    pid_t child = fork();
    close(ends[child != 0]);
    for (int i = 0; i < argument(0) && !wrong; i++) {
        if (child == 0)
            wrong += is_short("sending", send_block(ends[1], i % (is_socket ? 4 : 2)));
        else
            wrong += is_short("receiving", receive_block(ends[0], bytes, is_socket ? i % 2 : 2)) ||
                     memcmp(bytes, pattern, BLOCK) != 0;
    }
    if (child == 0)
        _exit(wrong);
    int status;
    close(ends[0]);
    waitpid(child, &status, 0);
    return wrong + (status != 0);
}

/* transfers BLOCKS: every large blocking call must transfer all that it is asked to. */
static void run_transfers(void)
{
    for (size_t i = 0; i < BLOCK; i++)
        pattern[i] = (unsigned char)(i * i / 7 + i / 4093);
    int ends[2];
    int wrong = pipe(ends) < 0 || copy_through(ends, 0);
    wrong += socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0 || copy_through(ends, 1);
    int zero = open("/dev/zero", O_RDONLY);
    for (int i = 0; i < argument(0) / 8; i++) {
        wrong += is_short("getrandom", getrandom(pattern, BLOCK, 0));
        struct iovec parts[] = {{pattern, 5000}, {pattern + 5000, BLOCK - 5000}};
        wrong += is_short("/dev/zero", i % 2 ? read(zero, pattern, BLOCK) : readv(zero, parts, 2));
        wrong += pattern[0] || memcmp(pattern, pattern + 1, BLOCK - 1) != 0;
    }
    report("wrong", wrong);
}

/* allocate MB: in Linux 6.1, any signal makes tmpfs undo the whole call and give EINTR. */
static void run_allocate(void)
{
    int wrong = 0;
    for (int i = 0; i < 4; i++) {
        int fd = memfd_create("room", 0);
        int rc = fallocate(fd, 0, 0, (off_t)(argument(0) * BLOCK));
        if (rc < 0 && errno != EINTR)
            err(1, "fallocate");
        wrong += rc < 0;
        close(fd);
    }
    report("wrong", wrong);
}

/* Exec */

/* setuid ROUNDS PROGRAM: children work and then execute it, with arguments that are slow to copy.
 */
static void run_setuid(void)
{
    static char word[100000];
    memset(word, 'x', sizeof word - 1);
    int wrong = 0;
    for (int i = 0; i < argument(0); i++) {
        pid_t child = fork();
        if (child == 0) {
            burn(4 * MS + i * 7919LL % MS);
            execl(arguments[1], "paused", "privileged", word, word, word, word, word, "end", NULL);
            _exit(127);
        }
        int status;
        wrong += waitpid(child, &status, 0) < 0 || status != 0;
    }
    report("wrong", wrong);
}

static void *exec_thread(void *unused)
{
    char left[24];
    snprintf(left, sizeof left, "%lld", argument(0) - 1);
    burn(MS + argument(0) * 7919 % MS);
    execl("/proc/self/exe", "paused", "relay", left, NULL);
    err(2, "exec");
}

static void *spinning_thread(void *unused)
{
    burn(60000 * MS);
    return NULL;
}

/* relay ROUNDS: a thread calls exec while the others work, and so takes over the first one's id. */
static void run_relay(void)
{
    if (argument(0) == 0) {
        report("first", first(100 * MS));
        return;
    }
    start(spinning_thread, NULL);
    start(exec_thread, NULL);
    spinning_thread(NULL);
}

static void run_privileged(void)
{
    exit(geteuid() == getuid() || strcmp(arguments[5], "end") != 0);
}

static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

/* gaps MS: prints the median time for which a spinning thread is held up, and how often it is. */
static void run_gaps(void)
{
    static int gaps[BLOCK];
    size_t count = 0;
    long long before = now(CLOCK_MONOTONIC);
    for (long long end = before + argument(0) * MS, time; before < end; before = time)
        if ((time = now(CLOCK_MONOTONIC)) - before > 12000 && count < BLOCK)
            gaps[count++] = (int)(time - before);
    qsort(gaps, count, sizeof *gaps, compare);
    report("median", gaps[count / 2]);
    report("count", (long long)count);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } workloads[] = {
        {"split", run_split},           {"crowd", run_crowd},         {"fitful", run_fitful},
        {"kernel", run_kernel},         {"deep", run_deep},           {"sleepers", run_sleepers},
        {"leaderless", run_leaderless}, {"plugins", run_plugins},     {"hidden", run_hidden},
        {"waits", run_waits},           {"edges", run_edges},         {"ignored", run_ignored},
        {"signals", run_signals},       {"transfers", run_transfers}, {"setuid", run_setuid},
        {"privileged", run_privileged}, {"gaps", run_gaps},           {"rest", run_rest},
        {"relay", run_relay},           {"chatty", run_chatty},       {"allocate", run_allocate},
    };
    arguments = argv + 2;
    for (size_t i = 0; argc > 2 && i < sizeof workloads / sizeof *workloads; i++) {
        if (strcmp(argv[1], workloads[i].name) == 0) {
            workloads[i].run();
            return 0;
        }
    }
    errx(2, "usage: paused NAME ARGUMENT...");
}
