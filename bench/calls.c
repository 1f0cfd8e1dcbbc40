/* usage: calls COUNT STEPS. Prints the nanoseconds that a call of handle() takes on average. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

long handle(long steps);

static __attribute__((noinline)) long work(long steps)
{
    unsigned long value = 1;
    for (long i = 0; i < steps; i++) {
        value = value * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(value));
    }
    return (long)(value >> 63);
}

__attribute__((noinline)) long handle(long steps)
{
    return work(steps) + steps;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long count = strtol(argv[1], NULL, 10);
    volatile long steps = strtol(argv[2], NULL, 10);
    struct timespec start;
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 0; i < count; i++) {
        volatile long result = handle(steps);
        (void)result;
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    double ns = (double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec);
    printf("%f\n", ns / (double)count);
    return 0;
}
