/*
 * Spins on the clock below KB kilobytes of stack, and prints the median of the COUNT longest times
 * for which it was held up, in nanoseconds. Under a sampler that takes COUNT samples meanwhile,
 * that is the cost of one.
 *
 * usage: gaps KB MS COUNT
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    MOST_GAPS = 1 << 18,
    SHORTEST_GAP_NS = 400,
};

static long gaps[MOST_GAPS];
static size_t gap_count;

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static __attribute__((noinline)) void spin(long ms)
{
    for (long last = now(), end = last + ms * 1000000; last < end;) {
        long time = now();
        if (time - last > SHORTEST_GAP_NS && gap_count < MOST_GAPS)
            gaps[gap_count++] = time - last;
        last = time;
    }
}

static __attribute__((noinline)) void descend(long kb, long ms) // NOLINT(misc-no-recursion)
{
    volatile char locals[1000];
    locals[0] = 0;
    if (kb > 1)
        descend(kb - 1, ms);
    else
        spin(ms);
    locals[1] = locals[0];
}

static int longest_first(const void *a, const void *b)
{
    return (*(const long *)a < *(const long *)b) - (*(const long *)a > *(const long *)b);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: gaps KB MS COUNT");
    size_t count = strtoul(argv[3], NULL, 10);
    descend(strtol(argv[1], NULL, 10), strtol(argv[2], NULL, 10));
    if (gap_count <= count / 2)
        errx(1, "held up only %zu times", gap_count);
    qsort(gaps, gap_count, sizeof *gaps, longest_first);
    printf("%ld\n", gaps[count / 2]);
    return 0;
}
