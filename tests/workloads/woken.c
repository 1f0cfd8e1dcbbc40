/*
 * Waits whose wakers are known by construction.
 *
 *     woken pipe|tcp|udp|semaphore|heap ROUNDS   "waker" ends each wait of "waiter"
 *     woken starved ROUNDS    "napper" sleeps beside "hog" on one CPU; prints its run-queue time
 *     woken places ROUNDS     "waiter" and "waker" take turns; "waiter" waits in three functions
 *     woken asleep            "waiter" blocks for ever; prints a line and reads standard input
 */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("")

static sem_t global_semaphore, *semaphore;
static int ends[2], back[2], rounds;
static _Atomic pid_t waiter_tid;
static _Atomic int rounds_done;

static void check(bool ok, const char *what)
{
    if (ok)
        return;
    perror(what);
    exit(1);
}

static void connect_ends(int type)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    ends[0] = socket(AF_INET, type, 0);
    ends[1] = socket(AF_INET, type, 0);
    check(bind(ends[0], (void *)&address, size) == 0, "bind");
    check(getsockname(ends[0], (void *)&address, &size) == 0, "getsockname");
    check(type != SOCK_STREAM || listen(ends[0], 1) == 0, "listen");
    check(connect(ends[1], (void *)&address, size) == 0, "connect");
    if (type != SOCK_STREAM)
        return;
    setsockopt(ends[1], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    ends[0] = accept(ends[0], NULL, NULL);
}

static void read_task_file(pid_t tid, const char *name, char text[256])
{
    snprintf(text, 256, "/proc/self/task/%d/%s", tid, name);
    FILE *file = fopen(text, "r");
    check(file && fgets(text, 256, file), name);
    fclose(file);
}

static void await_sleep(int round)
{
    for (char text[256] = ""; !strstr(text, ") S "); usleep(1000))
        if (waiter_tid && rounds_done == round)
            read_task_file(waiter_tid, "stat", text);
}

OWN_FRAME static void await_turn(int fd)
{
    check(semaphore ? sem_wait(semaphore) == 0 : read(fd, &(char){0}, 1) == 1, "wait");
    NO_TAIL_CALL();
}

static void give_turn(int fd)
{
    check(semaphore ? sem_post(semaphore) == 0 : write(fd, "", 1) == 1, "wake");
}

static void *waiter(void *unused)
{
    prctl(PR_SET_NAME, "waiter");
    waiter_tid = gettid();
    for (; rounds_done < rounds; rounds_done++)
        await_turn(ends[0]);
    return NULL;
}

/* These differ only in a return address, so their stacks have one depth. */
#define PLACE(name)                  \
    OWN_FRAME static void name(void) \
    {                                \
        await_turn(ends[0]);         \
        give_turn(back[1]);          \
        NO_TAIL_CALL();              \
    }
PLACE(often)
PLACE(sometimes)
PLACE(seldom)

static void *wait_in_places(void *unused)
{
    prctl(PR_SET_NAME, "waiter");
    for (int i = 0; i < rounds; i++)
        (i % 10 == 0 ? seldom : i % 10 <= 3 ? sometimes : often)();
    return NULL;
}

static void *hog(void *unused)
{
    prctl(PR_SET_NAME, "hog");
    while (!rounds_done)
        continue;
    return NULL;
}

static void stay_on_this_cpu(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    check(sched_setaffinity(0, sizeof cpus, &cpus) == 0, "sched_setaffinity");
}

/* A batch thread never preempts another when it wakes. */
static void become_batch(void)
{
    check(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}) == 0, "sched_setscheduler");
}

static pthread_t start(void *(*work)(void *), const char *own_name)
{
    pthread_t thread;
    check(pthread_create(&thread, NULL, work, NULL) == 0, "pthread_create");
    prctl(PR_SET_NAME, own_name);
    return thread;
}

static int starve(void)
{
    stay_on_this_cpu();
    pthread_t thread = start(hog, "napper");
    become_batch();
    for (int i = 0; i < rounds; i++)
        usleep(1000);
    char text[256];
    read_task_file(gettid(), "schedstat", text);
    printf("%llu\n", strtoull(strchr(text, ' '), NULL, 10));
    rounds_done = 1;
    return pthread_join(thread, NULL);
}

static int take_turns(void)
{
    stay_on_this_cpu();
    become_batch();
    pthread_t thread = start(wait_in_places, "waker");
    for (int i = 0; i < rounds; i++) {
        give_turn(ends[1]);
        await_turn(back[0]);
    }
    return pthread_join(thread, NULL);
}

static int stay_asleep(void)
{
    rounds = 1;
    start(waiter, "reader");
    await_sleep(0);
    puts("asleep");
    fflush(stdout);
    return getchar() != EOF;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    rounds = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    check(pipe(ends) == 0 && pipe(back) == 0, "pipe");
    if (strcmp(mode, "starved") == 0)
        return starve();
    if (strcmp(mode, "places") == 0)
        return take_turns();
    if (strcmp(mode, "tcp") == 0 || strcmp(mode, "udp") == 0)
        connect_ends(*mode == 't' ? SOCK_STREAM : SOCK_DGRAM);
    else if (strcmp(mode, "pipe") != 0)
        semaphore = strcmp(mode, "heap") == 0 ? malloc(sizeof *semaphore) : &global_semaphore;
    check(!semaphore || sem_init(semaphore, 0, 0) == 0, "sem_init");
    if (strcmp(mode, "asleep") == 0)
        return stay_asleep();
    pthread_t thread = start(waiter, "waker");
    for (int i = 0; i < rounds; i++) {
        await_sleep(i);
        give_turn(ends[1]);
    }
    return pthread_join(thread, NULL);
}
