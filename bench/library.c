/*
 * libtally beside PAPI and the bare system call, with three software events. Prints "name value"
 * lines: medians in nanoseconds. The contenders take turns in short bursts, so that they meet the
 * same noise.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <tally.h>

#define TALLY_NAMES "task-clock,page-faults,context-switches"
#define PAPI_NAMES "perf::TASK-CLOCK,perf::PAGE-FAULTS,perf::CONTEXT-SWITCHES"

enum {
    EVENTS = 3,
    OPEN_ROUNDS = 51,
    ROUNDS = 2001,
    BURST = 100,
};

static int bare_leader = -1;
static int papi_set = PAPI_NULL;
static struct tally_counters *counters;

static void need(int ok, const char *what)
{
    if (ok)
        return;
    fprintf(stderr, "bench-library: %s failed\n", what);
    exit(1);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void print_median(const char *name, double *times, size_t count)
{
    qsort(times, count, sizeof *times, by_value);
    printf("%s %.1f\n", name, times[count / 2]);
}

static void open_bare(void)
{
    static const int configs[EVENTS] = {PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS,
                                        PERF_COUNT_SW_CONTEXT_SWITCHES};
    for (int i = 0; i < EVENTS; i++) {
        struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                       .size = sizeof attr,
                                       .config = configs[i],
                                       .read_format = PERF_FORMAT_GROUP |
                                                      PERF_FORMAT_TOTAL_TIME_ENABLED |
                                                      PERF_FORMAT_TOTAL_TIME_RUNNING,
                                       .disabled = i == 0,
                                       .exclude_kernel = geteuid() != 0};
        int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, bare_leader, PERF_FLAG_FD_CLOEXEC);
        need(fd >= 0, "perf_event_open");
        bare_leader = i ? bare_leader : fd;
    }
    need(ioctl(bare_leader, PERF_EVENT_IOC_ENABLE, 0) == 0, "enabling the group");
}

static void open_papi(void)
{
    need(PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT, "PAPI_library_init");
    need(PAPI_create_eventset(&papi_set) == PAPI_OK, "PAPI_create_eventset");
    char names[] = PAPI_NAMES;
    for (char *rest = names; rest;)
        need(PAPI_add_named_event(papi_set, strsep(&rest, ",")) == PAPI_OK, "PAPI_add_named_event");
    need(PAPI_start(papi_set) == PAPI_OK, "PAPI_start");
}

static void open_tally(void)
{
    need(tally_counters_open(TALLY_NAMES, NULL, &counters, NULL) == 0, "tally_counters_open");
}

static void read_bare(void)
{
    uint64_t words[3 + EVENTS];
    for (int i = 0; i < BURST; i++)
        need(read(bare_leader, words, sizeof words) == sizeof words, "read");
}

static void read_papi(void)
{
    long long values[EVENTS];
    for (int i = 0; i < BURST; i++)
        need(PAPI_read(papi_set, values) == PAPI_OK, "PAPI_read");
}

static void read_tally(void)
{
    struct tally_value values[EVENTS];
    for (int i = 0; i < BURST; i++)
        need(tally_counters_read(counters, values, EVENTS) == 0, "tally_counters_read");
}

static void region_bare(void)
{
    uint64_t words[3 + EVENTS];
    for (int i = 0; i < BURST; i++) {
        need(read(bare_leader, words, sizeof words) == sizeof words, "read");
        need(read(bare_leader, words, sizeof words) == sizeof words, "read");
    }
}

static void region_papi(void)
{
    for (int i = 0; i < BURST; i++) {
        need(PAPI_hl_region_begin("parse") == PAPI_OK, "PAPI_hl_region_begin");
        need(PAPI_hl_region_end("parse") == PAPI_OK, "PAPI_hl_region_end");
    }
}

static void region_tally(void)
{
    for (int i = 0; i < BURST; i++) {
        need(tally_region_begin("parse") == 0, "tally_region_begin");
        need(tally_region_end("parse") == 0, "tally_region_end");
    }
}

struct contender {
    const char *name;
    void (*run)(void);
};

static const struct contender openers[3] = {
    {"open_bare", open_bare}, {"open_papi", open_papi}, {"open_tally", open_tally}};
static const struct contender readers[3] = {
    {"read_bare", read_bare}, {"read_papi", read_papi}, {"read_tally", read_tally}};
static const struct contender markers[3] = {
    {"region_bare", region_bare}, {"region_papi", region_papi}, {"region_tally", region_tally}};

/* Runs this program anew, so that the opener meets cold pages and unbound symbols. */
static double time_in_new_process(const char *name)
{
    int ends[2];
    need(pipe2(ends, O_CLOEXEC) == 0, "pipe");
    pid_t pid = fork();
    if (pid == 0) {
        dup2(ends[1], STDOUT_FILENO);
        execl("/proc/self/exe", "bench-library", name, NULL);
        _exit(1);
    }
    close(ends[1]);
    double time = 0;
    need(read(ends[0], &time, sizeof time) == sizeof time, name);
    close(ends[0]);
    waitpid(pid, NULL, 0);
    return time;
}

static int time_one_open(const char *name)
{
    now(); /* the clock's own first call is not the opener's cost */
    for (int i = 0; i < 3; i++) {
        if (strcmp(name, openers[i].name) != 0)
            continue;
        double start = now();
        openers[i].run();
        double time = now() - start;
        return write(STDOUT_FILENO, &time, sizeof time) != sizeof time;
    }
    return 2;
}

static void race_opens(void)
{
    double times[3][OPEN_ROUNDS];
    for (int round = 0; round < OPEN_ROUNDS; round++)
        for (int i = 0; i < 3; i++)
            times[i][round] = time_in_new_process(openers[i].name);
    for (int i = 0; i < 3; i++)
        print_median(openers[i].name, times[i], OPEN_ROUNDS);
}

static void race(const struct contender *contenders)
{
    static double times[3][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        for (int turn = 0; turn < 3; turn++) {
            int i = (round + turn) % 3;
            double start = now();
            contenders[i].run();
            times[i][round] = (now() - start) / BURST;
        }
    }
    for (int i = 0; i < 3; i++)
        print_median(contenders[i].name, times[i], ROUNDS);
}

int main(int argc, char **argv)
{
    if (argc == 2)
        return time_one_open(argv[1]);
    /*
     * The first event of its kind on a machine makes the kernel patch its own code, which takes
     * milliseconds. These stay open so that no contender pays for that.
     */
    open_bare();
    race_opens();

    open_papi();
    open_tally();
    race(readers);

    long long values[EVENTS];
    need(PAPI_stop(papi_set, values) == PAPI_OK, "PAPI_stop");
    char folder[] = "/tmp/bench-library-XXXXXX"; /* PAPI makes a folder for its report in it */
    need(mkdtemp(folder) != NULL, "mkdtemp");
    setenv("PAPI_OUTPUT_DIRECTORY", folder, 1);
    setenv("PAPI_EVENTS", PAPI_NAMES, 1);
    setenv("TALLY_EVENTS", TALLY_NAMES, 1);
    race(markers);
    char inner[sizeof folder + 16];
    snprintf(inner, sizeof inner, "%s/papi_hl_output", folder);
    rmdir(inner);
    rmdir(folder);
    fflush(stdout);
    _exit(0); /* without either library's report */
}
