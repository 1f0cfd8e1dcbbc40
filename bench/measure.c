/*
 * Runs commands in turn, many times over, and prints for each its median wall time in nanoseconds
 * and its peak memory in KB. A launcher in Python would pass its own peak memory on to them.
 *
 * usage: measure ROUNDS warm|cold COMMAND... [--- COMMAND...]...
 */
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_COMMANDS = 8,
    MOST_ROUNDS = 2001,
};

static long times[MOST_COMMANDS][MOST_ROUNDS];
static long peaks[MOST_COMMANDS];

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static long run(char **argv, long *peak)
{
    if (!argv[0])
        errx(2, "a command is empty");
    posix_spawn_file_actions_t quiet;
    posix_spawn_file_actions_init(&quiet);
    posix_spawn_file_actions_addopen(&quiet, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&quiet, STDERR_FILENO, STDOUT_FILENO);
    pid_t pid;
    int status;
    struct rusage usage;
    long start = now();
    if (posix_spawnp(&pid, argv[0], &quiet, NULL, argv, environ) ||
        wait4(pid, &status, 0, &usage) < 0 || status)
        errx(1, "%s failed", argv[0]);
    long elapsed = now() - start;
    posix_spawn_file_actions_destroy(&quiet);
    *peak = usage.ru_maxrss > *peak ? usage.ru_maxrss : *peak;
    return elapsed;
}

/*
 * The kernel patches its scheduler when the first per-task event opens, and again a second after
 * the last one closes.
 */
static void keep_warm(void)
{
    struct perf_event_attr attr = {.size = sizeof attr,
                                   .type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .disabled = 1,
                                   .exclude_kernel = 1};
    if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC) < 0)
        err(1, "perf_event_open");
}

static int compare(const void *a, const void *b)
{
    return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

int main(int argc, char **argv)
{
    long rounds = argc > 3 ? strtol(argv[1], NULL, 10) : 0;
    if (rounds < 1 || rounds > MOST_ROUNDS)
        errx(2, "usage: measure ROUNDS warm|cold COMMAND... [--- COMMAND...]...");
    int cold = strcmp(argv[2], "cold") == 0;
    char **commands[MOST_COMMANDS] = {argv + 3};
    int count = 1;
    for (int i = 3; i < argc - 1 && count < MOST_COMMANDS; i++) {
        if (strcmp(argv[i], "---") == 0) {
            argv[i] = NULL;
            commands[count++] = argv + i + 1;
        }
    }
    if (!cold)
        keep_warm();
    for (long round = 0; round < rounds; round++) {
        for (int turn = 0; turn < count; turn++) {
            /* Forwards, then backwards, so that no command always follows the same one. */
            int i = round % 2 ? count - 1 - turn : turn;
            if (cold)
                usleep(1300000);
            times[i][round] = run(commands[i], &peaks[i]);
        }
    }
    for (int i = 0; i < count; i++) {
        qsort(times[i], (size_t)rounds, sizeof **times, compare);
        printf("%ld %ld\n", times[i][rounds / 2], peaks[i]);
    }
    return 0;
}
