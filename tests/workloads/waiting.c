/*
 * waiting HOW MS: a critical path that is known by construction. main runs prepare() for MS
 * milliseconds of CPU time, waits in await() while another task runs work() for twice that, and
 * sleeps in nap() for MS. Meanwhile a thread that nobody waits for runs stray(), and four idle.
 *
 * HOW is the way to wait: lock, condition, pipe, socket, tcp, epoll, futex (through a chain of
 * three threads), join, fork, or kill (the child would spin for ever, and work() is main's own).
 * With `starve`, main sleeps for a millisecond MS times, beside a hog on its CPU.
 * With `serve`, it waits for lines on stdin, and answers each after work().
 */
#include <arpa/inet.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline, used)) static
#define KEEP_FRAME(number) __asm__ volatile("" ::"r"(number) : "memory")

enum {
    LINKS = 3
};

static const char *how;
static long ms;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ready = PTHREAD_COND_INITIALIZER;
static int ends[2];
static int links[LINKS + 1];
static volatile int has_lock, is_done;

static int is(const char *name)
{
    return strcmp(how, name) == 0;
}

static long cpu_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

FUNCTION void burn(long us)
{
    for (long end = cpu_us() + us; cpu_us() < end;)
        for (int i = 0; i < 50000; i++)
            KEEP_FRAME(i);
}

FUNCTION void prepare(void)
{
    burn(1000 * ms);
    KEEP_FRAME(1);
}

FUNCTION void work(long parts)
{
    burn(2000 * ms / parts);
    KEEP_FRAME(2);
}

FUNCTION void nap(long us)
{
    usleep((useconds_t)us);
    KEEP_FRAME(3);
}

FUNCTION _Noreturn void *stray(void *unused)
{
    prctl(PR_SET_NAME, "stray");
    for (;;) {
        burn(1000);
        usleep(3000);
    }
}

FUNCTION _Noreturn void *idle(void *unused)
{
    for (;;)
        usleep(1000000);
}

static void wait_for_link(int *link)
{
    while (!__atomic_load_n(link, __ATOMIC_ACQUIRE))
        syscall(SYS_futex, link, FUTEX_WAIT_PRIVATE, 0, NULL);
}

static void open_link(int *link)
{
    __atomic_store_n(link, 1, __ATOMIC_RELEASE);
    syscall(SYS_futex, link, FUTEX_WAKE_PRIVATE, 1);
}

FUNCTION void *relay(void *link)
{
    prctl(PR_SET_NAME, "helper");
    wait_for_link(link);
    work(LINKS);
    open_link((int *)link + 1);
    return idle(NULL);
}

FUNCTION void *help(void *unused)
{
    prctl(PR_SET_NAME, "helper");
    if (is("lock"))
        pthread_mutex_lock(&table_lock);
    has_lock = 1;
    work(1);
    if (is("join") || is("fork"))
        return NULL;
    is_done = 1;
    if (is("lock"))
        pthread_mutex_unlock(&table_lock);
    else if (is("condition"))
        pthread_cond_signal(&ready);
    else if (write(ends[1], "", 1) != 1)
        exit(1);
    return idle(NULL);
}

FUNCTION void await(pthread_t helper)
{
    char byte;
    struct epoll_event event = {EPOLLIN};
    if (is("lock") || is("condition"))
        pthread_mutex_lock(&table_lock);
    if (is("condition"))
        while (!is_done)
            pthread_cond_wait(&ready, &table_lock);
    if (is("join"))
        pthread_join(helper, NULL);
    if (is("fork") || is("kill") || is("starve"))
        wait(NULL);
    if (is("futex"))
        wait_for_link(&links[LINKS]);
    if (is("epoll")) {
        int poller = epoll_create1(0);
        epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event);
        epoll_wait(poller, &event, 1, -1);
    }
    if ((is("pipe") || is("socket") || is("tcp")) && read(ends[0], &byte, 1) != 1)
        exit(1);
    KEEP_FRAME(4);
}

static int connect_on_loopback(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || ends[1] < 0 || bind(listener, (void *)&address, size) ||
        listen(listener, 1) || getsockname(listener, (void *)&address, &size) ||
        connect(ends[1], (void *)&address, size))
        return -1;
    ends[0] = accept(listener, NULL, NULL);
    return 0;
}

static pid_t start_hog(void)
{
    pid_t hog = fork();
    if (hog)
        return hog;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "hog");
    for (;;)
        burn(1000);
}

/* Prints the kernel's own sum of its time on the run queue. */
static int starve(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pid_t hog = start_hog();
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}); /* it never preempts the hog */
    for (long i = 0; i < ms; i++)
        nap(1000);
    char line[100] = "";
    FILE *file = fopen("/proc/self/schedstat", "r");
    if (file && fgets(line, sizeof line, file))
        fputs(line, stderr);
    kill(hog, SIGKILL);
    await(0);
    return file ? fclose(file) : 0;
}

FUNCTION int serve(void)
{
    char line[100];
    do {
        work(1);
        puts("ready");
        fflush(stdout);
    } while (fgets(line, sizeof line, stdin));
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    how = argv[1];
    ms = strtol(argv[2], NULL, 10);
    if (is("starve"))
        return starve();
    if (is("tcp")      ? connect_on_loopback()
        : is("socket") ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends)
                       : pipe(ends))
        return 1;
    pthread_t thread;
    for (int i = 0; i < 4; i++)
        pthread_create(&thread, NULL, idle, NULL);
    if (is("serve"))
        return serve();
    pthread_create(&thread, NULL, stray, NULL);
    for (int i = 0; is("futex") && i < LINKS; i++)
        pthread_create(&thread, NULL, relay, &links[i]);
    pid_t hog = is("kill") ? start_hog() : 0;
    prepare();
    if (hog) {
        work(1);
        kill(hog, SIGKILL);
    } else if (is("futex")) {
        open_link(links);
    } else if (!is("fork")) {
        pthread_create(&thread, NULL, help, NULL);
    } else if (fork() == 0) {
        help(NULL);
        _exit(0);
    }
    while (is("lock") && !has_lock)
        sched_yield();
    await(thread);
    nap(1000 * ms);
    return 0;
}
