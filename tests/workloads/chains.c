/*
 * Targets for an attach. Each says "ready", and makes its calls (of getppid) once stdin has ended.
 *
 *     chains threads N CALLS     N chains of threads, each of which starts its successor and ends
 *     chains processes N CALLS   the same with processes, whose orphans this one adopts
 *     chains server N CALLS      a master that makes no call, N workers, and a child of each worker
 *
 * In a chain, CALLS tasks in all make one call each. In the server, every descendant makes CALLS.
 */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STACK_BYTES = 64 << 10,
    LIFE_SECONDS = 60,
};

static struct shared {
    _Atomic bool go;
    _Atomic long tickets, finished, started;
} * shared;
static long count, calls;
static pthread_attr_t detached;

static void await_end_of_input(void)
{
    char byte;
    while (read(STDIN_FILENO, &byte, 1) > 0)
        continue;
}

static void say_ready(void)
{
    if (write(STDOUT_FILENO, "ready\n", 6) != 6)
        err(1, "write");
}

/* Does one link's work, and says whether its chain goes on. */
static bool take_turn(void)
{
    if (!shared->go)
        return true;
    if (shared->tickets++ >= calls) {
        shared->finished++;
        return false;
    }
    syscall(SYS_getppid);
    return true;
}

static void *thread_link(void *first)
{
    pthread_t next;
    if (first || take_turn())
        while (pthread_create(&next, &detached, thread_link, NULL))
            usleep(100);
    return NULL;
}

static void start_process_chain(void)
{
    pid_t master = getpid();
    if (fork())
        return;
    while (kill(master, 0) == 0 && take_turn()) {
        pid_t next;
        while ((next = fork()) < 0)
            usleep(100);
        if (next)
            break;
    }
    _exit(0);
}

static void run_chains(bool processes)
{
    pthread_attr_init(&detached);
    pthread_attr_setstacksize(&detached, STACK_BYTES);
    pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGCHLD, SIG_IGN);
    for (long i = 0; i < count; i++) {
        if (processes)
            start_process_chain();
        else
            thread_link(&i);
    }
    say_ready();
    await_end_of_input();
    shared->go = true;
    while (shared->finished < count)
        usleep(1000);
}

static void run_server(void)
{
    bool is_master = true;
    for (long i = 0; i < count && is_master; i++)
        is_master = fork() != 0;
    if (is_master) {
        while (shared->started < 2 * count)
            usleep(1000);
        say_ready();
    } else {
        prctl(PR_SET_NAME, fork() ? "worker" : "helper");
        shared->started++;
        await_end_of_input();
        for (long i = 0; i < calls; i++)
            syscall(SYS_getppid);
    }
    while (wait(NULL) > 0)
        continue;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: chains threads|processes|server N CALLS");
    count = strtol(argv[2], NULL, 10);
    calls = strtol(argv[3], NULL, 10);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        err(1, "mmap");
    alarm(LIFE_SECONDS);
    if (strcmp(argv[1], "server") == 0)
        run_server();
    else
        run_chains(strcmp(argv[1], "processes") == 0);
    return 0;
}
