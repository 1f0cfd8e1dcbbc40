/*
 * Page faults at known places. "places" touches 40 pages of a variable in .bss, 20 of one in .data,
 * 10 of a constant, 300 of anonymous memory and 50 of the stack. "apart" and "together" have two
 * threads fault 100 times each in one cache line, at two addresses or at one.
 */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Larger than any page, and than what the kernel maps round a fault in a file. */
#define STRIDE (64L << 10)
#define ALIGNED __attribute__((aligned(STRIDE)))

static volatile char zeroed[40 * STRIDE] ALIGNED;
static volatile char filled[20 * STRIDE] ALIGNED = {1};
static const char constant[10 * STRIDE] ALIGNED = {1};
static volatile char counters[STRIDE] ALIGNED;

static __attribute__((noinline)) void touch(volatile char *start, long count)
{
    for (long i = count; i-- > 0;)
        start[i * STRIDE] = 1;
}

static __attribute__((noinline)) void peek(const volatile char *start, long count)
{
    for (long i = 0; i < count; i++) {
        madvise((void *)(start + (i * STRIDE)), STRIDE, MADV_DONTNEED);
        (void)start[i * STRIDE];
    }
}

static __attribute__((noinline)) void deepen(void)
{
    volatile char local[52 * STRIDE];
    touch(local, 50);
}

static void *bump(void *counter)
{
    for (int i = 0; i < 100; i++) {
        touch(counter, 1);
        madvise((void *)counters, STRIDE, MADV_DONTNEED);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    if (argc > 2 && (puts("ready") < 0 || fflush(stdout) || getchar() == EOF))
        return 1;
    if (argc > 1 && strcmp(argv[1], "places") != 0) {
        for (int i = 0; i < 2; i++) {
            pthread_t thread;
            void *counter = (void *)&counters[i && strcmp(argv[1], "apart") == 0 ? 8 : 0];
            if (pthread_create(&thread, NULL, bump, counter) || pthread_join(thread, NULL))
                return 1;
        }
        return 0;
    }
    touch(zeroed, 40);
    touch(filled, 20);
    peek(constant, 10);
    touch(mmap(NULL, 300 * STRIDE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
          300);
    deepen();
    return 0;
}
