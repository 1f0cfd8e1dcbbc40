/*
 * The `perf` that perf's shell tests find in PATH. They use perf for their workloads too, so this
 * has workloads of the same names, and hands everything else on:
 *
 *   test -w NAME [SECONDS]   runs the workload
 *   test ...                 lists the workloads' symbols, which the tests look for first
 *   bench, inject            go to $REAL_PERF, since tally lacks them and they are not under test
 *   anything else            goes to $TESTED_PERF
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static volatile sig_atomic_t expired;
static volatile unsigned long turns;

static void expire(int signal)
{
    expired = signal;
}

KEPT static void noploop(void)
{
    while (!expired)
        turns++;
}

KEPT static void *test_loop(void *unused)
{
    while (!expired)
        turns += 2;
    return unused;
}

static void thloop(void)
{
    pthread_t second;
    if (pthread_create(&second, NULL, test_loop, NULL))
        abort();
    test_loop(NULL);
    pthread_join(second, NULL);
}

KEPT static void leaf(void)
{
    while (!expired)
        turns += 3;
}

KEPT static void parent(void)
{
    leaf();
}

KEPT static void leafloop(void)
{
    parent();
}

/* The test expects these arguments. The descriptor is not open, so the call fails. */
static void landlock(void)
{
    char rule[16] = {0};
    syscall(SYS_landlock_add_rule, 11, 1, rule, 45);
}

static const struct workload {
    const char *name;
    void (*run)(void);
} workloads[] = {
    {"noploop", noploop},   {"sqrtloop", noploop},  {"thloop", thloop},
    {"leafloop", leafloop}, {"landlock", landlock},
};

/* The seconds are CPU time, so that a busy machine gives as many samples. */
static int run_workload(const char *name, double seconds)
{
    long us = (long)(seconds * 1e6);
    signal(SIGPROF, expire);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {us / 1000000, us % 1000000}}, NULL);
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++) {
        if (!strcmp(name, workloads[i].name)) {
            workloads[i].run();
            return 0;
        }
    }
    fprintf(stderr, "no workload is named %s\n", name);
    return 1;
}

int main(int argc, char **argv)
{
    const char *command = argc > 1 ? argv[1] : "";
    if (!strcmp(command, "test") && argc > 3 && !strcmp(argv[2], "-w"))
        return run_workload(argv[3], argc > 4 ? strtod(argv[4], NULL) : 0.1);
    if (!strcmp(command, "test"))
        return puts(" noploop\n test_loop\n leafloop") < 0;
    int is_tool = !strcmp(command, "bench") || !strcmp(command, "inject");
    char *program = getenv(is_tool ? "REAL_PERF" : "TESTED_PERF");
    /* Given a path, the real perf would put its folder first in PATH, and so hide this program. */
    argv[0] = (char *)"perf";
    if (program)
        execv(program, argv);
    perror("cannot run $REAL_PERF or $TESTED_PERF");
    return 127;
}
