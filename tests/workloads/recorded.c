/* Programs for what a recording says of itself: its losses, its disturbance and its hints. */
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_THREADS = 2000,
    STACK_BYTES = 256 << 10,
    STEPS = 100000,
};

static volatile unsigned long sink;

static void *nap(void *unused)
{
    for (int i = 0; i < 10; i++)
        usleep(10000);
    return unused;
}

/* The threads all start after sampling has, and sleep ten times. */
static void sleepers(long count)
{
    static pthread_t threads[MOST_THREADS];
    pthread_attr_t attr;
    pthread_attr_init(&attr);
    pthread_attr_setstacksize(&attr, STACK_BYTES);
    for (long i = 0; i < count; i++)
        if (i == MOST_THREADS || pthread_create(&threads[i], &attr, nap, NULL))
            errx(1, "cannot start a thread");
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* Two processes pass a byte back and forth, and do nothing else. */
static void pingpong(long count)
{
    int there[2];
    int back[2];
    if (pipe(there) < 0 || pipe(back) < 0)
        err(1, "pipe");
    pid_t child = fork();
    char byte = 0;
    if (child < 0 || (child && write(there[1], &byte, 1) != 1))
        err(1, "cannot start");
    for (long i = 0; i < count; i++)
        if (read(child ? back[0] : there[0], &byte, 1) != 1 ||
            write(child ? there[1] : back[1], &byte, 1) != 1)
            err(1, "cannot pass the byte");
    wait(NULL);
}

static inline __attribute__((always_inline)) void hash(long steps)
{
    unsigned long value = 1;
    for (long i = 0; i < steps; i++) {
        value = value * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(value));
    }
    sink = value;
}

/* All its time is in an inlined call. */
static void inlined(long count)
{
    hash(count * STEPS);
}

/* None of its time is. */
static void plain(long count)
{
    for (long i = 0; i < count * STEPS; i++)
        sink = sink * 3 + 1;
}

__attribute__((noinline)) void probed(void);

void probed(void)
{
    sink = sink + 1;
}

static void calls(long count)
{
    for (long i = 0; i < count; i++)
        probed();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long count);
    } programs[] = {{"sleepers", sleepers},
                    {"pingpong", pingpong},
                    {"inlined", inlined},
                    {"plain", plain},
                    {"calls", calls}};
    for (size_t i = 0; argc == 3 && i < sizeof programs / sizeof *programs; i++) {
        if (strcmp(argv[1], programs[i].name) == 0) {
            programs[i].run(strtol(argv[2], NULL, 10));
            return 0;
        }
    }
    errx(2, "usage: recorded PROGRAM COUNT");
}
