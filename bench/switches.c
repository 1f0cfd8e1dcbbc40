/*
 * Workloads that do little but wait. Each prints how many nanoseconds it took.
 *
 *     switches pingpong ROUNDS     two processes pass a byte back and forth
 *     switches sleepers THREADS    each sleeps 50 times for 10 ms
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static bool pingpong(long rounds)
{
    int there[2];
    int back[2];
    if (pipe(there) < 0 || pipe(back) < 0)
        return false;
    pid_t child = fork();
    char byte = 0;
    bool ok = child >= 0;
    for (long i = 0; ok && i < rounds; i++)
        ok = child ? write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1
                   : read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;
    if (!child)
        _exit(!ok);
    return ok && wait(NULL) == child;
}

static void *nap(void *unused)
{
    for (int i = 0; i < 50; i++)
        usleep(10000);
    return NULL;
}

static bool sleepers(long count)
{
    pthread_t *threads = calloc((size_t)count, sizeof *threads);
    pthread_attr_t attr;
    pthread_attr_init(&attr);
    pthread_attr_setstacksize(&attr, 1 << 17);
    long started = 0;
    while (threads && started < count && pthread_create(&threads[started], &attr, nap, NULL) == 0)
        started++;
    for (long i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    free(threads);
    return started == count;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long long start = now();
    if (!(strcmp(argv[1], "pingpong") == 0 ? pingpong : sleepers)(strtol(argv[2], NULL, 10)))
        return 1;
    printf("%lld\n", now() - start);
    return 0;
}
