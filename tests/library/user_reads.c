/*
 * usage: user-reads HANDLES ROUNDS
 *
 * Opens `instructions:u` so many times, shares its CPU with a busy process, and puts the kernel's
 * read() of each event between two of the library's reads. Prints what it saw as JSON.
 */
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <tally.h>

enum {
    MOST_HANDLES = 64
};

static struct {
    uint64_t user, kernel, estimated;
    uint64_t disordered; /* times that read() was not between its two neighbours */
    uint64_t widest;     /* the most instructions between those neighbours */
    int64_t time_error;  /* the most ns by which read()'s times were outside theirs */
} seen;

static int newest_event(void)
{
    for (int fd = 2 * MOST_HANDLES; fd >= 0; fd--) {
        char path[32];
        char link[64] = "";
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        if (readlink(path, link, sizeof link - 1) > 0 && strstr(link, "[perf_event]"))
            return fd;
    }
    return -1;
}

static void check_time(uint64_t earlier, uint64_t later)
{
    if ((int64_t)(earlier - later) > seen.time_error)
        seen.time_error = (int64_t)(earlier - later);
}

static void compare(const struct tally_counters *counters, int fd)
{
    struct tally_value before;
    struct tally_value after;
    uint64_t kernel[3]; /* raw, enabled, running */
    if (tally_counters_read(counters, &before, 1) < 0 ||
        read(fd, kernel, sizeof kernel) != sizeof kernel ||
        tally_counters_read(counters, &after, 1) < 0)
        exit(1);
    ++*(tally_counters_read_path(counters) == TALLY_READ_USER ? &seen.user : &seen.kernel);
    seen.estimated += after.state == TALLY_ESTIMATED;
    seen.disordered += before.raw > kernel[0] || kernel[0] > after.raw;
    if (after.raw - before.raw > seen.widest)
        seen.widest = after.raw - before.raw;
    check_time(before.time_enabled_ns, kernel[1]);
    check_time(kernel[1], after.time_enabled_ns);
    check_time(before.time_running_ns, kernel[2]);
    check_time(kernel[2], after.time_running_ns);
}

static pid_t start_neighbour(void)
{
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == parent)
        for (volatile int i = 0; i < 1000000; i++)
            continue;
    _exit(0);
}

int main(int argc, char **argv)
{
    long handles = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    if (handles < 1 || handles > MOST_HANDLES)
        return 2;
    pid_t neighbour = start_neighbour();
    if (neighbour < 0)
        return 1;
    struct tally_counters *counters[MOST_HANDLES];
    int fds[MOST_HANDLES];
    for (long i = 0; i < handles; i++) {
        if (tally_counters_open("instructions:u", NULL, &counters[i], NULL) < 0)
            return 1;
        fds[i] = newest_event();
    }
    for (long rounds = strtol(argv[2], NULL, 10); rounds > 0; rounds--) {
        for (long i = 0; i < handles; i++) {
            compare(counters[i], fds[i]);
            /* Most of the time goes to reads, so that most preemptions come in the middle of one.
             */
            struct tally_value last = {0};
            for (int j = 0; j < 20; j++) {
                struct tally_value now;
                tally_counters_read(counters[i], &now, 1);
                seen.disordered += j && now.raw - last.raw > 100000;
                last = now;
            }
        }
    }
    kill(neighbour, SIGKILL);
    waitpid(neighbour, NULL, 0);
    for (long i = 0; i < handles; i++)
        tally_counters_close(counters[i]);

    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("{\"user\": %" PRIu64 ", \"kernel\": %" PRIu64 ", \"estimated\": %" PRIu64
           ", \"disordered\": %" PRIu64 ", \"widest\": %" PRIu64 ", \"time_error\": %" PRId64
           ", \"preemptions\": %ld}\n",
           seen.user, seen.kernel, seen.estimated, seen.disordered, seen.widest, seen.time_error,
           usage.ru_nivcsw);
    return 0;
}
