/*
 * The same calls to two libraries of PAPI's interface. Prints "name value" lines: medians in
 * nanoseconds. The two take turns, so that they meet the same noise.
 *
 * usage: bench-papi PAPIS_LIBRARY TALLYS_LIBRARY
 */
#include <dlfcn.h>
#include <err.h>
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    EVENTS = 3,
    START_ROUNDS = 51,
    ROUNDS = 2001,
    BURST = 50,
};

struct papi_library {
    __typeof__(PAPI_start) *start;
    __typeof__(PAPI_read) *read;
    __typeof__(PAPI_stop) *stop;
    int set;
};

#define FIND(handle, name) ((__typeof__(name) *)dlsym(handle, #name))

static void need(int ok, const char *what)
{
    if (!ok)
        errx(1, "%s failed", what);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static struct papi_library load_and_start(const char *path)
{
    static const char *const names[EVENTS] = {"perf::TASK-CLOCK", "perf::PAGE-FAULTS",
                                              "perf::CONTEXT-SWITCHES"};
    void *handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    need(handle != NULL, path);
    struct papi_library library = {FIND(handle, PAPI_start), FIND(handle, PAPI_read),
                                   FIND(handle, PAPI_stop), PAPI_NULL};
    need(FIND(handle, PAPI_library_init)(PAPI_VER_CURRENT) == PAPI_VER_CURRENT, "init");
    need(FIND(handle, PAPI_create_eventset)(&library.set) == PAPI_OK, "create");
    for (int i = 0; i < EVENTS; i++)
        need(FIND(handle, PAPI_add_named_event)(library.set, names[i]) == PAPI_OK, names[i]);
    need(library.start(library.set) == PAPI_OK, "start");
    return library;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void print_medians(const char *what, double (*times)[ROUNDS], int rounds)
{
    for (int side = 0; side < 2; side++) {
        qsort(times[side], (size_t)rounds, sizeof(double), by_value);
        printf("%s_%s %.1f\n", what, side ? "tally" : "papi", times[side][rounds / 2]);
    }
    fflush(stdout);
}

/*
 * The first event of its kind on a machine makes the kernel patch its own code, which takes
 * milliseconds. A stopped child holds the events open, so that neither library pays for that.
 */
static pid_t hold_events(const char *path)
{
    pid_t holder = fork();
    if (holder == 0) {
        load_and_start(path);
        raise(SIGSTOP);
        _exit(0);
    }
    int status = 0;
    need(waitpid(holder, &status, WUNTRACED) == holder && WIFSTOPPED(status), "holding events");
    return holder;
}

/* Each start is in a new process, which has not loaded the library. */
static void race_starts(char **paths, double (*times)[ROUNDS])
{
    pid_t holder = hold_events(paths[1]);
    int failed = 0;
    for (int turn = 0; turn < 2 * START_ROUNDS && !failed; turn++) {
        if (fork() == 0) {
            double start = now();
            load_and_start(paths[turn % 2]);
            times[turn % 2][turn / 2] = now() - start;
            _exit(0);
        }
        failed = wait(&failed) < 0 || failed;
    }
    kill(holder, SIGKILL);
    wait(NULL);
    need(!failed, "a start");
    print_medians("start", times, START_ROUNDS);
}

static void read_once(const struct papi_library *library)
{
    long long values[EVENTS];
    need(library->read(library->set, values) == PAPI_OK, "read");
}

static void restart(const struct papi_library *library)
{
    long long values[EVENTS];
    need(library->stop(library->set, values) == PAPI_OK && library->start(library->set) == PAPI_OK,
         "restart");
}

static void race(const char *what, void (*call)(const struct papi_library *),
                 const struct papi_library *libraries, double (*times)[ROUNDS])
{
    for (int round = 0; round < ROUNDS; round++) {
        for (int turn = 0; turn < 2; turn++) {
            int side = (round + turn) % 2;
            double start = now();
            for (int i = 0; i < BURST; i++)
                call(&libraries[side]);
            times[side][round] = (now() - start) / BURST;
        }
    }
    print_medians(what, times, ROUNDS);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: bench-papi PAPIS_LIBRARY TALLYS_LIBRARY");
    double(*times)[ROUNDS] =
        mmap(NULL, 2 * sizeof *times, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    need(times != MAP_FAILED, "mmap");
    race_starts(argv + 1, times);
    struct papi_library libraries[] = {load_and_start(argv[1]), load_and_start(argv[2])};
    need(libraries[0].read != libraries[1].read, "loading two libraries");
    race("read", read_once, libraries, times);
    race("restart", restart, libraries, times);
    return 0;
}
