/* crowd N: N threads that are all in one region at the same time. */
#include <pthread.h>
#include <stdlib.h>

#include <tally.h>

enum {
    MOST_THREADS = 2000,
    STACK_BYTES = 256 << 10,
};

static pthread_barrier_t all_inside;

static void *work(void *unused)
{
    int rc = tally_region_begin("work");
    pthread_barrier_wait(&all_inside);
    if (rc == 0)
        tally_region_end("work");
    return NULL;
}

int main(int argc, char **argv)
{
    static pthread_t threads[MOST_THREADS];
    long count = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > MOST_THREADS)
        return 2;
    pthread_attr_t attr;
    pthread_attr_init(&attr);
    pthread_attr_setstacksize(&attr, STACK_BYTES);
    pthread_barrier_init(&all_inside, NULL, (unsigned)count);
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], &attr, work, NULL))
            return 1;
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
