/*
 * A program of PAPI's interface that takes its steps from the command line, such as
 * "init set add=perf::PAGE-FAULTS start touch=1000 stop". Each step prints its name, its return
 * code and its results, with tabs between them.
 */
#include <fcntl.h>
#include <papi.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_EVENTS = 64,
    BUCKETS = 1 << 16,
};

static __thread int set = PAPI_NULL;
static __thread long long values[MOST_EVENTS];
static __thread long long overflows[MOST_EVENTS];
static __thread long long overflows_in_touch;
static unsigned buckets[BUCKETS];
static pid_t child;
static int to_child;
static char output[1 << 16];

/* Its own section gives the range of its addresses. */
// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's names
extern char __start_touching[], __stop_touching[];

__attribute__((noinline, no_sanitize("address", "undefined"), section("touching"))) static void
touch(long pages)
{
    size_t page = (size_t)getpagesize();
    size_t size = (size_t)pages * page;
    volatile char *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += page)
        memory[at] = 1;
    munmap((void *)memory, size);
}

/* The kernel takes the page faults. */
static int fill(long pages)
{
    size_t size = (size_t)pages * (size_t)getpagesize();
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    int zero = open("/dev/zero", O_RDONLY);
    long got = syscall(SYS_read, zero, memory, size); /* a sanitizer's read() would touch more */
    close(zero);
    munmap(memory, size);
    return got == (long)size ? 0 : -1;
}

/* Two instructions a turn. */
static void loop(long turns)
{
#ifdef __aarch64__
    __asm__ volatile("1: subs %0, %0, #1\nb.ne 1b" : "+r"(turns) : : "cc");
#else
    __asm__ volatile("1: dec %0\njnz 1b" : "+r"(turns) : : "cc");
#endif
}

static void spin(long ms)
{
    for (long long end = PAPI_get_virt_usec() + 1000 * ms; PAPI_get_virt_usec() < end;)
        loop(100000);
}

static void on_overflow(int handle, void *address, long long vector, void *context)
{
    int position = 0;
    int count = 1;
    if (handle != set || PAPI_get_overflow_event_index(handle, vector, &position, &count) < 0)
        abort();
    overflows[position]++;
    overflows_in_touch += (char *)address >= __start_touching && (char *)address < __stop_touching;
}

/* As some profilers do. */
static void restart_on_overflow(int handle, void *address, long long vector, void *context)
{
    on_overflow(handle, address, vector, context);
    if (PAPI_stop(handle, values) < 0 || PAPI_start(handle) < 0)
        abort();
}

static int code_of(const char *name)
{
    int code = 0;
    PAPI_event_name_to_code(name, &code);
    return code;
}

static long next_number(char **rest)
{
    return *rest ? strtol(strsep(rest, ","), NULL, 0) : 0;
}

/* "NAME,THRESHOLD,FLAGS" */
static int watch(char *argument, PAPI_overflow_handler_t handler)
{
    int code = code_of(strsep(&argument, ","));
    int threshold = (int)next_number(&argument);
    int flags = (int)next_number(&argument);
    if (handler)
        return PAPI_overflow(set, code, threshold, flags, handler);
    unsigned size = (unsigned)((size_t)(__stop_touching - __start_touching) * sizeof *buckets);
    return PAPI_profil(buckets, size, __start_touching, 1 << 17, set, code, threshold,
                       flags | PAPI_PROFIL_BUCKET_32);
}

/* The child waits for a number of pages to touch. */
static int attach(void)
{
    int ends[2];
    if (pipe(ends) < 0 || (child = fork()) < 0)
        abort();
    if (!child) {
        long pages = 0;
        close(ends[1]);
        if (read(ends[0], &pages, sizeof pages) == sizeof pages)
            touch(pages);
        _exit(0);
    }
    to_child = ends[1];
    return PAPI_attach(set, (unsigned long)child);
}

static int release(long pages)
{
    return write(to_child, &pages, sizeof pages) > 0 && waitpid(child, NULL, 0) == child ? 0 : -1;
}

static void print_event(int code)
{
    PAPI_event_info_t info = {0};
    int rc = PAPI_get_event_info(code, &info);
    printf("info\t%d\t%s\t%s\t%s\t%s\t%s", rc, info.symbol, info.note, info.units, info.derived,
           info.postfix);
    for (unsigned i = 0; i < info.count; i++)
        printf("\t%s", info.name[i]);
    printf("\n");
}

static void print_presets(void)
{
    int code = PAPI_PRESET_MASK;
    do
        if (PAPI_query_event(code) == PAPI_OK)
            print_event(code);
    while (PAPI_enum_event(&code, PAPI_PRESET_ENUM_AVAIL) == PAPI_OK);
}

static int block_overflows(int how)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, PAPI_get_component_info(0)->hardware_intr_sig);
    return pthread_sigmask(how, &signals, NULL);
}

static int pin(long cpu)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET((size_t)cpu, &cpus);
    return sched_setaffinity(0, sizeof cpus, &cpus);
}

#define STEP(name, call)           \
    if (strcmp(step, name) == 0) { \
        *rc = (call);              \
        return 1;                  \
    }

static int change(const char *step, char *argument, long number, int *rc)
{
    STEP("init", PAPI_library_init(number ? (int)number : (int)PAPI_VER_CURRENT))
    STEP("shutdown", (PAPI_shutdown(), 0))
    STEP("threads", PAPI_thread_init(pthread_self))
    STEP("set", (set = PAPI_NULL, PAPI_create_eventset(&set)))
    STEP("use", set = (int)number)
    STEP("assign", PAPI_assign_eventset_component(set, 0))
    STEP("add", PAPI_add_named_event(set, argument))
    STEP("remove", PAPI_remove_named_event(set, argument))
    STEP("cleanup", PAPI_cleanup_eventset(set))
    STEP("destroy", PAPI_destroy_eventset(&set))
    STEP("start", PAPI_start(set))
    STEP("reset", PAPI_reset(set))
    STEP("write", PAPI_write(set, (long long[MOST_EVENTS]){number}))
    STEP("multiplex", PAPI_set_multiplex(set))
    STEP("domain", PAPI_set_opt(PAPI_DOMAIN, &(PAPI_option_t){.domain = {0, set, (int)number}}))
    STEP("default-domain", PAPI_set_domain((int)number))
    STEP("domains", PAPI_get_component_info(0)->available_domains)
    STEP("default-granularity", PAPI_set_granularity((int)number))
    STEP("granularity",
         PAPI_set_opt(PAPI_GRANUL, &(PAPI_option_t){.granularity = {0, set, (int)number}}))
    STEP("inherit", PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {set, 1}}))
    STEP("cpu", PAPI_set_opt(PAPI_CPU_ATTACH, &(PAPI_option_t){.cpu = {set, (unsigned)number}}))
    STEP("attach", attach())
    STEP("release", release(number))
    STEP("detach", PAPI_detach(set))
    STEP("overflow", watch(argument, on_overflow))
    STEP("restarting-overflow", watch(argument, restart_on_overflow))
    STEP("profil", watch(argument, NULL))
    STEP("block", block_overflows(SIG_BLOCK))
    STEP("unblock", block_overflows(SIG_UNBLOCK))
    STEP("begin", PAPI_hl_region_begin(argument))
    STEP("mark", PAPI_hl_read(argument))
    STEP("end", PAPI_hl_region_end(argument))
    STEP("regions-stop", PAPI_hl_stop())
    STEP("perror", (PAPI_perror(argument), 0))
    STEP("counters", PAPI_num_hwctrs())
    STEP("fast", (int)PAPI_get_component_info(0)->fast_counter_read)
    STEP("mhz", PAPI_get_opt(PAPI_CLOCKRATE, NULL))
    STEP("pin", pin(number))
    STEP("touch", (touch(number), 0))
    STEP("fill", fill(number))
    STEP("loop", (loop(number), 0))
    STEP("spin", (spin(number), 0))
    STEP("sleep", usleep(1000))
    return 0;
}

static int take_counts(const char *step, int *rc)
{
    STEP("read", PAPI_read(set, values))
    STEP("accum", PAPI_accum(set, values))
    STEP("stop", PAPI_stop(set, values))
    STEP("overflows", (memcpy(values, overflows, sizeof values), (int)overflows_in_touch))
    return 0;
}

static int take_number(const char *step, long long *number, int *rc)
{
    int state = 0;
    float unused[3];
    STEP("state", (PAPI_state(set, &state) ?: (*number = state, 0)))
    STEP("ipc", PAPI_ipc(&unused[0], &unused[1], number, &unused[2]))
    STEP("real", (*number = PAPI_get_real_nsec(), 0))
    STEP("virtual", (*number = PAPI_get_virt_nsec(), 0))
    for (size_t i = 0; strcmp(step, "buckets") == 0 && i < BUCKETS; i++)
        *number += buckets[i];
    STEP("buckets", 0)
    return 0;
}

static void take_step(char *step)
{
    char *argument = step;
    strsep(&argument, "=");
    long long number = 0;
    int rc = 0;
    if (change(step, argument, argument ? strtol(argument, NULL, 0) : 0, &rc)) {
        printf("%s\t%d\n", step, rc);
    } else if (take_counts(step, &rc)) {
        printf("%s\t%d", step, rc);
        for (int i = 0; rc >= 0 && i < PAPI_num_events(set); i++)
            printf("\t%lld", values[i]);
        printf("\n");
    } else if (take_number(step, &number, &rc)) {
        printf("%s\t%d\t%lld\n", step, rc, number);
    } else if (strcmp(step, "info") == 0) {
        print_event(code_of(argument));
    } else if (strcmp(step, "presets") == 0) {
        print_presets();
    } else {
        abort();
    }
}

/* The steps from "thread" or "fork" to "join" run in a new thread or process, which is awaited. */
// NOLINTNEXTLINE(misc-no-recursion)
static void *take_steps(void *first)
{
    for (char **step = first; *step && strcmp(*step, "join") != 0; step++) {
        if (strcmp(*step, "thread") == 0) {
            pthread_t thread;
            if (pthread_create(&thread, NULL, take_steps, step + 1) || pthread_join(thread, NULL))
                abort();
        } else if (strcmp(*step, "fork") == 0) {
            int status = 0;
            fflush(stdout);
            if (fork() == 0)
                exit(take_steps(step + 1) != NULL);
            if (wait(&status) < 0 || status)
                abort();
        } else {
            take_step(*step);
            continue;
        }
        while (strcmp(*step, "join") != 0)
            step++;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    memset(output, 1, sizeof output); /* so that printing causes no page fault */
    setvbuf(stdout, output, _IOFBF, sizeof output);
    take_steps(argv + 1);
    return 0;
}
