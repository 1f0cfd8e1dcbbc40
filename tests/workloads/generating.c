/*
 * Generates code at a fixed address and names it, by the steps on its command line. Each call of
 * that code takes one page fault in it. It prints the path of each file that it writes.
 *
 *   map TEXT        writes its perf map anew        append TEXT     adds to it
 *   load SLOT NAME  a jitdump's record of new code  move SLOT SLOT  that of code that has moved
 *   run SLOT COUNT  calls the code in that slot     rest MS         sleeps
 *   exec            goes on as a new program        fork            goes on in a child
 *   thread          goes on in a second thread once the first has exited
 *   prompt          says "ready", and waits for a byte
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CODE ((char *)0x10000000)
enum {
    SLOT_BYTES = 0x100,
    SLOTS = 16,
};

#ifdef __aarch64__
static const uint32_t touch[] = {0x3900001f, 0xd65f03c0}; /* strb wzr, [x0]; ret */
#else
static const uint8_t touch[] = {0xc6, 0x07, 0x01, 0xc3}; /* movb $1, (%rdi); ret */
#endif

static FILE *dump;
static pthread_t first_thread;

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static long number(const char *text)
{
    return strtol(text, NULL, 10);
}

static char *slot(const char *text)
{
    return CODE + SLOT_BYTES * number(text);
}

static FILE *create(const char *format, const char *mode)
{
    char path[64];
    snprintf(path, sizeof path, format, getpid());
    FILE *file = fopen(path, mode);
    if (!file)
        err(2, "%s", path);
    dprintf(STDOUT_FILENO, "%s\n", path);
    return file;
}

/* The records stay in stdio's buffer until the end, as Node's do. */
static void add_record(uint32_t kind, const uint64_t *fields, size_t count, const char *name)
{
    if (!dump) {
        dump = create("jit-%d.dump", "w+");
        uint64_t header[] = {1ULL << 32 | 0x4a695444, 40, 0, now(), 0};
        fwrite(header, sizeof header, 1, dump);
        if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
            err(2, "cannot map the jitdump");
    }
    uint64_t size = 32 + count * sizeof *fields + strlen(name) + 1;
    uint64_t start[] = {size << 32 | kind, now(), 0, 0};
    fwrite(start, sizeof start, 1, dump);
    fwrite(fields, sizeof *fields, count, dump);
    fwrite(name, strlen(name) + 1, 1, dump);
}

static __attribute__((noinline)) void run(char *code, long count)
{
    long page = sysconf(_SC_PAGESIZE);
    char *pages =
        mmap(NULL, (size_t)(count * page), PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long i = 0; i < count; i++)
        ((void (*)(char *))code)(pages + i * page);
}

static void *take_steps(void *steps);

static void *outlive_first_thread(void *steps)
{
    pthread_join(first_thread, NULL);
    take_steps(steps);
    exit(0);
}

/* Returns how many more words it has used. */
static int take_step(char **step)
{
    if (!strcmp(*step, "map") || !strcmp(*step, "append")) {
        FILE *map = create("/tmp/perf-%d.map", **step == 'm' ? "w" : "a");
        fputs(step[1], map);
        fclose(map);
        return 1;
    }
    if (!strcmp(*step, "rest")) {
        usleep((useconds_t)number(step[1]) * 1000);
        return 1;
    }
    uint64_t addr = (uintptr_t)slot(step[1]);
    if (!strcmp(*step, "load"))
        add_record(0, (uint64_t[]){addr, SLOT_BYTES, 0}, 3, step[2]);
    else if (!strcmp(*step, "move"))
        add_record(1, (uint64_t[]){addr, (uintptr_t)slot(step[2]), SLOT_BYTES, 0}, 4, "");
    else
        run(slot(step[1]), number(step[2]));
    return 2;
}

static void *take_steps(void *steps)
{
    for (char **step = steps; *step; step++) {
        if (!strcmp(*step, "exec")) {
            fflush(NULL);
            execv("/proc/self/exe", step);
        } else if (!strcmp(*step, "fork")) {
            if (fork() && wait(NULL))
                return NULL;
        } else if (!strcmp(*step, "thread")) {
            first_thread = pthread_self();
            pthread_create(&(pthread_t){0}, NULL, outlive_first_thread, step + 1);
            pthread_exit(NULL);
        } else if (!strcmp(*step, "prompt")) {
            dprintf(STDOUT_FILENO, "ready\n");
            getchar();
        } else {
            step += take_step(step);
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    if (mmap(CODE, (size_t)SLOTS * SLOT_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
        err(2, "cannot map code");
    for (size_t i = 0; i < SLOTS; i++)
        memcpy(CODE + i * SLOT_BYTES, touch, sizeof touch);
    __builtin___clear_cache(CODE, CODE + (size_t)SLOTS * SLOT_BYTES);
    take_steps(argv + (argc > 0));
    return 0;
}
