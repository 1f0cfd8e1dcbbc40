/*
 * deep WHERE KB MS: two callers reach one recursion of KB frames of a kilobyte, and then spend 25%
 * and 75% of MS milliseconds of CPU time in it. WHERE says which stack that is:
 *   main, thread, fiber, child (after a fork), or sparse (below a frame that is hardly touched).
 * With `calls`, it calls at_bottom() MS times instead, and that calls getppid().
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, used))

enum {
    LONGEST_STEP_MS = 5
};

static volatile unsigned long sink;
static int depth, amount, counts_calls;

static long cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

KEEP static void at_bottom(void)
{
    sink += (unsigned long)getppid();
}

KEEP static void spin(int share)
{
    for (int i = 0; counts_calls && i < share; i++)
        at_bottom();
    for (long used = 0, last = cpu_ms(); !counts_calls && used < share;) {
        for (int i = 0; i < 100000; i++)
            sink++;
        /* A hypervisor's pause can pass for CPU time, but it has no samples. */
        long step = cpu_ms() - last;
        last += step;
        used += step < LONGEST_STEP_MS ? step : LONGEST_STEP_MS;
    }
}

KEEP static void descend(int left, int share) // NOLINT(misc-no-recursion)
{
    volatile unsigned char locals[1008];
    locals[0] = 1;
    if (left > 1)
        descend(left - 1, share);
    else
        spin(share);
    sink += locals[0];
}

KEEP static void quarter(void)
{
    descend(depth, amount / 4);
    sink++;
}

KEEP static void three_quarters(void)
{
    descend(depth, amount - amount / 4);
    sink += 2;
}

KEEP static void both(void)
{
    quarter();
    three_quarters();
    sink++;
}

KEEP static void sparse(void)
{
    volatile unsigned char untouched[100000];
    untouched[0] = 1;
    both();
    sink += untouched[0];
}

static void *in_thread(void *unused)
{
    both();
    return NULL;
}

static void in_fiber(void)
{
    static char stack[1 << 20];
    static ucontext_t fiber, back;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &back;
    makecontext(&fiber, both, 0);
    swapcontext(&back, &fiber);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    depth = (int)strtol(argv[2], NULL, 10);
    amount = (int)strtol(argv[3], NULL, 10);
    counts_calls = strcmp(argv[1], "calls") == 0;
    pthread_t thread;
    if (strcmp(argv[1], "thread") == 0)
        return pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL);
    if (strcmp(argv[1], "child") == 0 && fork() != 0)
        return wait(NULL) < 0;
    if (strcmp(argv[1], "fiber") == 0)
        in_fiber();
    else if (strcmp(argv[1], "sparse") == 0)
        sparse();
    else
        both();
    return 0;
}
