/* Programs whose profiles are known by construction. Built with -O2 and no frame pointers. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* The barrier after a call keeps the compiler from turning it into a jump. */
#define FRAME __attribute__((noinline, used)) static
#define AFTER_CALL() __asm__ volatile("" : : : "memory")

static long amount, tenth = 100000;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static long cpu_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

/* A leaf with no frame of its own. */
FRAME void work(long turns)
{
    while (turns--)
        AFTER_CALL();
}

FRAME void burn(long ms)
{
    for (long end = cpu_ms() + ms; cpu_ms() < end;)
        work(1000000);
}

FRAME void half(void)
{
    work(5 * tenth);
    AFTER_CALL();
}

FRAME void three_tenths(void)
{
    work(3 * tenth);
    AFTER_CALL();
}

FRAME void fifth(void)
{
    work(2 * tenth);
    AFTER_CALL();
}

/* split MS: 50%, 30% and 20% of the time under three callers of work(). */
FRAME void split(void)
{
    for (unsigned seed = 1; cpu_ms() < amount;) {
        half();
        three_tenths();
        fifth();
        tenth = 25000 + rand_r(&seed) % 150000; /* so that rounds do not beat with the sampling */
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
FRAME void descend(long depth, size_t frame_bytes, long ms_on_the_way)
{
    volatile char room[frame_bytes];
    room[0] = 0;
    if (!depth || (ms_on_the_way && depth % 100 == 0))
        burn(depth ? ms_on_the_way : 300);
    if (depth)
        descend(depth - 1, frame_bytes, ms_on_the_way);
    room[0]++;
}

/* recurse DEPTH: burns at the bottom of small frames. */
FRAME void recurse(void)
{
    descend(amount, 16, 0);
    AFTER_CALL();
}

/* staircase DEPTH: the same with larger frames, and burns on the way down too. */
FRAME void staircase(void)
{
    descend(amount, 128, 30);
    AFTER_CALL();
}

/* huge: burns under one frame of 100 KB. */
FRAME void huge(void)
{
    descend(0, 100000, 0);
    AFTER_CALL();
}

FRAME void narrow(void)
{
    descend(3, 4096, 0);
    AFTER_CALL();
}

FRAME void wide(void)
{
    descend(1, 9000, 0);
    AFTER_CALL();
}

/* roomy: large frames from one call site, the later ones over what the earlier ones left behind. */
FRAME void roomy(void)
{
    void (*volatile callees[])(void) = {narrow, wide, narrow};
    for (volatile size_t i = 0; i < 3; i++)
        callees[i]();
}

/* clock MS: calls the vDSO through the PLT and libc. */
FRAME void clock_loop(void)
{
    struct timespec time;
    while (cpu_ms() < amount)
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &time);
}

FRAME void handler(int number)
{
    burn(amount); // NOLINT(bugprone-signal-handler, cert-sig30-c)
    AFTER_CALL();
}

/* signal MS: burns in a signal handler. */
FRAME void interrupted(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    raise(SIGUSR1);
    AFTER_CALL();
}

FRAME void nap(long ms)
{
    usleep((useconds_t)ms * 1000);
    AFTER_CALL();
}

/* wall: 300 ms on the CPU, 900 ms asleep. */
FRAME void wall(void)
{
    burn(300);
    nap(900);
    AFTER_CALL();
}

FRAME void take_lock(void)
{
    pthread_mutex_lock(&lock);
    AFTER_CALL();
}

FRAME void *waiter(void *unused)
{
    pthread_setname_np(pthread_self(), "waiter");
    take_lock();
    for (int i = 0; i < 100; i++)
        nap(3);
    return NULL;
}

/* locks: a thread named waiter is 600 ms in a lock, then 300 ms in 100 sleeps. */
FRAME void locks(void)
{
    pthread_t thread;
    pthread_mutex_lock(&lock);
    pthread_create(&thread, NULL, waiter, NULL);
    nap(600);
    pthread_mutex_unlock(&lock);
    pthread_join(thread, NULL);
}

/* Code with a frame pointer that calls its second argument with its first. */
static const unsigned char generated_code[] = {
#if defined(__x86_64__)
    0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3,
#else
    0xfd, 0x7b, 0xbf, 0xa9, 0xfd, 0x03, 0x00, 0x91, 0x20, 0x00,
    0x3f, 0xd6, 0xfd, 0x7b, 0xc1, 0xa8, 0xc0, 0x03, 0x5f, 0xd6,
#endif
};

static void write_jitdump(const void *code)
{
    struct {
        uint32_t magic, version, size, machine, padding, pid;
        uint64_t time, flags;
        uint32_t kind, record_size;
        uint64_t record_time;
        uint32_t record_pid, tid;
        uint64_t mapping, address, code_size, index;
        char name[16];
    } dump = {0x4a695444,
              1,
              40,
              .record_size = 72,
              .address = (uintptr_t)code,
              .code_size = sizeof generated_code,
              .name = "from a dump"};
    char path[64];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    if (write(fd, &dump, sizeof dump) != sizeof dump ||
        mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
        err(2, "%s", path);
}

/* jit HOW: burns below generated code that is named in no way (0), a perf map (1) or a jitdump (2).
 */
FRAME void jit(void)
{
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED)
        err(2, "cannot map code");
    memcpy(code, generated_code, sizeof generated_code);
    __builtin___clear_cache(code, code + sizeof generated_code);
    if (amount == 2)
        write_jitdump(code);
    ((void (*)(long, void (*)(long)))code)(300, burn);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = amount == 1 ? fopen(path, "w") : NULL;
    if (map) {
        fprintf(map, "%lx %zx from a map\n", (unsigned long)code, sizeof generated_code);
        fclose(map);
        puts(path);
    }
}

/* prompted MS: says "ready"; for each byte on stdin, burns and says "done". */
FRAME void prompted(void)
{
    for (puts("ready"); !fflush(stdout) && getchar() != EOF; puts("done"))
        burn(amount);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } programs[] = {{"split", split},       {"recurse", recurse},  {"staircase", staircase},
                    {"huge", huge},         {"clock", clock_loop}, {"signal", interrupted},
                    {"wall", wall},         {"locks", locks},      {"jit", jit},
                    {"prompted", prompted}, {"roomy", roomy}};
    amount = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    for (size_t i = 0; argc > 1 && i < sizeof programs / sizeof *programs; i++) {
        if (strcmp(argv[1], programs[i].name) == 0) {
            programs[i].run();
            return 0;
        }
    }
    errx(2, "usage: profiled NAME [NUMBER]; the source lists the names");
}
