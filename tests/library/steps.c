/*
 * Calls libtally as its arguments say, and prints a line of JSON for each result or failure:
 *
 *     steps open=page-faults repeat=3 [ touch=1000 read ] threads=2 [ begin=a end=a ]
 *
 * Its own code, data and stacks are faulted in first, so that only `touch` causes page faults.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <tally.h>

#define UNCHECKED __attribute__((no_sanitize("address", "undefined"), noinline))

enum {
    MOST_EVENTS = 40,
    MOST_THREADS = 64,
    POOL_PAGES = 1 << 17,
};

struct step {
    const char *name, *text; /* the two sides of the = */
    long number;
    struct step *after; /* the next step that is not in this one's block */
    int (*run)(struct step *step);
};

static char *pool;
static size_t page_size, touched;
static int gates[2][2];
static pthread_t spawned;
static struct tally_error error;
static struct tally_options options = {sizeof options};
static struct tally_sampling sampling = {sizeof sampling};
static struct tally_counters *counters;
static struct tally_sampler *sampler;
static struct tally_value marked[MOST_EVENTS];

/* Output */

static __thread char line[8192];
static __thread size_t line_len;

static __attribute__((format(printf, 1, 2))) void put(const char *format, ...)
{
    va_list list;
    va_start(list, format);
    line_len += (size_t)vsnprintf(line + line_len, sizeof line - line_len, format, list);
    va_end(list);
    if (line_len >= sizeof line)
        abort();
}

static void put_text(const char *key, const char *text)
{
    put("\"%s\": \"", key);
    for (; *text; text++)
        put((unsigned char)*text < ' ' || strchr("\"\\", *text) ? "\\u%04x" : "%c", *text);
    put("\", ");
}

static int send_line(const struct step *step)
{
    put("\"step\": \"%s\"}\n", step->name);
    if (write(STDOUT_FILENO, line, line_len) < 0)
        abort();
    line_len = 0;
    return 0;
}

static int send_number(const struct step *step, long number)
{
    put("{\"number\": %ld, ", number);
    return send_line(step);
}

/* Control */

static void *run_block(void *block)
{
    struct step *owner = block;
    for (struct step *step = owner + 1; step < owner->after; step = step->after) {
        int rc = step->run(step);
        if (!rc)
            continue;
        put("{\"rc\": %d, \"column\": %d, ", rc, error.column);
        put_text("message", error.message);
        put_text("hint", error.hint);
        send_line(step);
    }
    return NULL;
}

static UNCHECKED void warm_thread(void)
{
    volatile char stack[1 << 17];
    for (size_t i = 0; i < sizeof stack; i += 512)
        stack[i] = 0;
    memset(line, 0, sizeof line);
}

static void *run_thread(void *block)
{
    warm_thread();
    return run_block(block);
}

static int do_repeat(struct step *step)
{
    for (long i = 0; i < step->number; i++)
        run_block(step);
    return 0;
}

static int do_threads(struct step *step)
{
    pthread_t threads[MOST_THREADS];
    for (long i = 0; i < step->number; i++)
        if (pthread_create(&threads[i], NULL, run_thread, step))
            abort();
    for (long i = 0; i < step->number; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

static int do_spawn(struct step *step)
{
    return pthread_create(&spawned, NULL, run_thread, step);
}

static int do_join(struct step *step)
{
    return pthread_join(spawned, NULL);
}

/* Starts a process, and with "child=target" aims the options at it. */
static int do_child(struct step *step)
{
    pid_t pid = fork();
    if (pid == 0) {
        run_thread(step);
        exit(0);
    }
    options.pid = *step->text ? pid : 0;
    return pid < 0;
}

/* Ends the process without the work of exit(), which a sanitizer makes large. */
static int do_quit(struct step *step)
{
    _exit(0);
}

static int do_reap(struct step *step)
{
    int status = -1;
    wait(&status);
    return status;
}

static int do_fork(struct step *step)
{
    return do_child(step) ? -1 : do_reap(step);
}

static int do_post(struct step *step)
{
    return write(gates[step->number][1], "", 1) != 1;
}

static int do_await(struct step *step)
{
    char byte;
    return read(gates[step->number][0], &byte, 1) != 1;
}

/* Work, and facts about the process */

static int do_file_limit(struct step *step)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = (rlim_t)step->number;
    return setrlimit(RLIMIT_NOFILE, &limit);
}

static UNCHECKED int do_touch(struct step *step)
{
    size_t first = __atomic_fetch_add(&touched, (size_t)step->number, __ATOMIC_RELAXED);
    for (size_t page = first; page < first + (size_t)step->number; page++)
        ((volatile char *)pool)[page * page_size] = 1;
    return 0;
}

static int do_spin(struct step *step)
{
    for (volatile long i = 0; i < step->number; i++)
        continue;
    return 0;
}

static int do_sleep(struct step *step)
{
    return usleep((useconds_t)step->number * 1000);
}

static int do_yield(struct step *step)
{
    return sched_yield();
}

static int do_getppid(struct step *step)
{
    return getppid() < 0;
}

static int do_pin(struct step *step)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(step->number, &set);
    return sched_setaffinity(0, sizeof set, &set);
}

static int do_allowed(struct step *step)
{
    cpu_set_t set;
    return sched_getaffinity(0, sizeof set, &set) || send_number(step, CPU_COUNT(&set));
}

static int do_comm(struct step *step)
{
    return prctl(PR_SET_NAME, step->text);
}

static int do_chdir(struct step *step)
{
    return chdir(step->text);
}

static int do_heap(struct step *step)
{
    struct mallinfo2 info = mallinfo2();
    return send_number(step, (long)(info.uordblks + info.hblkhd));
}

static int do_descriptors(struct step *step)
{
    long open = 0;
    for (int fd = 0; fd < 1024; fd++)
        open += fcntl(fd, F_GETFD) >= 0;
    return send_number(step, open);
}

static int do_close_descriptors(struct step *step)
{
    for (int fd = 3; fd < 1024; fd++)
        close(fd);
    return 0;
}

static int do_mappings(struct step *step)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    long count = 0;
    for (char text[512]; fgets(text, sizeof text, maps);)
        count += strstr(text, "[perf_event]") != NULL;
    fclose(maps);
    return send_number(step, count);
}

/* Options */

static int do_set(struct step *step)
{
#define SET(object, member, value)        \
    if (strcmp(step->name, #member) == 0) \
    (object).member = (__typeof__((object).member))(value)
    SET(options, size, step->number);
    SET(options, target, step->number);
    SET(options, flags, step->number);
    SET(options, pid, *step->text ? step->number : gettid());
    SET(options, cpus, step->text);
    SET(options, cgroup, step->text);
    SET(options, filter, step->text);
    SET(sampling, period, step->number);
    SET(sampling, frequency, step->number);
    SET(sampling, fields, step->number);
    SET(sampling, pages, step->number);
    return 0;
}

/* Counters */

static int do_open(struct step *step)
{
    return tally_counters_open(step->text, &options, &counters, &error);
}

/* Opens as a program built for a later version would, with a new member of that value. */
static int do_open_newer(struct step *step)
{
    struct {
        struct tally_options known;
        long added;
    } newer = {{sizeof newer}, step->number};
    return tally_counters_open("page-faults", &newer.known, &counters, &error);
}

static int do_close(struct step *step)
{
    int rc = tally_counters_close(counters) | tally_sampler_close(sampler);
    counters = NULL;
    sampler = NULL;
    return rc;
}

static int do_start(struct step *step)
{
    return sampler ? tally_sampler_start(sampler) : tally_counters_start(counters);
}

static int do_stop(struct step *step)
{
    return sampler ? tally_sampler_stop(sampler) : tally_counters_stop(counters);
}

static int do_reset(struct step *step)
{
    return tally_counters_reset(counters);
}

static int send_values(const struct step *step, const struct tally_value *values)
{
    put("{\"values\": [");
    for (size_t i = 0; i < tally_counters_size(counters); i++) {
        const struct tally_value *value = &values[i];
        put("%s{\"raw\": %" PRIu64 ", \"enabled\": %" PRIu64 ", \"running\": %" PRIu64 ", ",
            i ? ", " : "", value->raw, value->time_enabled_ns, value->time_running_ns);
        put_text("state", tally_state_name(value->state));
        put(value->value == value->value ? "\"value\": %f}" : "\"value\": null}", value->value);
    }
    put("], \"path\": %d, ", tally_counters_read_path(counters));
    return send_line(step);
}

static int do_read(struct step *step)
{
    struct tally_value values[MOST_EVENTS];
    int rc = tally_counters_read(counters, values, *step->text ? step->number : MOST_EVENTS);
    return rc ? rc : send_values(step, values);
}

/* Reads, and fails if a count has gone down since this thread's last look. */
static int do_rising(struct step *step)
{
    static __thread uint64_t last;
    struct tally_value values[MOST_EVENTS];
    int rc = tally_counters_read(counters, values, MOST_EVENTS);
    rc = rc ? rc : values[0].raw < last;
    last = values[0].raw;
    return rc;
}

static int do_mark(struct step *step)
{
    return tally_counters_read(counters, marked, MOST_EVENTS);
}

static int do_diff(struct step *step)
{
    struct tally_value values[MOST_EVENTS];
    int rc = tally_counters_read(counters, values, MOST_EVENTS);
    rc = rc ? rc : tally_counters_diff(counters, marked, values, values, MOST_EVENTS);
    return rc ? rc : send_values(step, values);
}

static int do_describe(struct step *step)
{
    struct tally_event_info info = {sizeof info};
    int rc = tally_counters_describe(counters, (size_t)step->number, &info);
    if (rc)
        return rc;
    put("{");
    put_text("name", info.name);
    put_text("unit", info.unit);
    put_text("scope", info.scope);
    put_text("state", tally_state_name(info.state));
    put_text("reason", info.reason);
    put_text("note", info.note);
    return send_line(step);
}

static int do_notes(struct step *step)
{
    const char *note;
    for (size_t i = 0;
         (note = sampler ? tally_sampler_note(sampler, i) : tally_counters_note(counters, i));
         i++) {
        put("{");
        put_text("note", note);
        send_line(step);
    }
    return 0;
}

/* Sampling */

static int do_sample(struct step *step)
{
    return tally_sampler_open(step->text, &options, &sampling, &sampler, &error);
}

static int show_sample(const struct tally_sample *sample, void *step)
{
    uint64_t offset = sample->address - (uintptr_t)pool;
    put("{\"ip\": %" PRId64 ", \"page\": %ld, \"time\": %" PRIu64 ", \"period\": %" PRIu64 ", ",
        (int64_t)(sample->ip - (uintptr_t)do_touch),
        offset < POOL_PAGES * page_size ? (long)(offset / page_size) : -1, sample->time_ns,
        sample->period);
    put("\"cpu\": %u, \"pid\": %d, \"tid\": %d, \"in_kernel\": %u, \"frames\": [", sample->cpu,
        sample->pid, sample->tid, sample->in_kernel);
    for (uint32_t i = 0; i < sample->frame_count; i++)
        put("%s%" PRId64, i ? ", " : "", (int64_t)(sample->frames[i] - (uintptr_t)do_touch));
    put("], ");
    send_line(step);
    return (int)((struct step *)step)->number;
}

/* Addresses of code are printed from do_touch(). "drain=N" has the callback return N. */
static int do_drain(struct step *step)
{
    return tally_sampler_drain(sampler, show_sample, step);
}

static int do_totals(struct step *step)
{
    struct tally_sampler_totals totals = {sizeof totals};
    int rc = tally_sampler_get_totals(sampler, &totals);
    if (rc)
        return rc;
    put("{\"samples\": %" PRIu64 ", \"lost\": %" PRIu64 ", \"exact\": %u, ", totals.samples,
        totals.lost, totals.lost_is_exact);
    return send_line(step);
}

static int do_poll(struct step *step)
{
    struct pollfd wanted = {tally_sampler_fd(sampler), POLLIN};
    return send_number(step, poll(&wanted, 1, (int)step->number));
}

/* Regions. A name passes through one buffer, so that its address says nothing about it. */

static const char *name_of(const struct step *step)
{
    static __thread char name[2048];
    snprintf(name, sizeof name, "%s", step->text);
    return strcmp(name, "NULL") == 0 ? NULL : name;
}

static int do_begin(struct step *step)
{
    return tally_region_begin(name_of(step));
}

static int do_end(struct step *step)
{
    return tally_region_end(name_of(step));
}

static int do_report(struct step *step)
{
    return tally_region_report(name_of(step), &error);
}

/* Setting up */

// clang-format off
#define STEP(name) {#name, do_##name}

static const struct {
    const char *name;
    int (*run)(struct step *step);
} known[] = {
    STEP(repeat), STEP(threads), STEP(spawn), STEP(join), STEP(child), STEP(reap), STEP(fork),
    STEP(post), STEP(await), STEP(touch), STEP(spin), STEP(sleep), STEP(yield), STEP(getppid),
    STEP(pin), STEP(allowed), STEP(comm), STEP(chdir), STEP(heap), STEP(descriptors),
    STEP(close_descriptors), STEP(mappings), STEP(open), STEP(open_newer), STEP(close), STEP(start),
    STEP(stop), STEP(reset), STEP(read), STEP(rising), STEP(mark), STEP(diff), STEP(describe),
    STEP(notes), STEP(sample), STEP(drain), STEP(totals), STEP(poll), STEP(begin), STEP(end),
    STEP(report), STEP(file_limit), STEP(quit),
    {"size", do_set}, {"target", do_set}, {"flags", do_set}, {"pid", do_set}, {"cpus", do_set},
    {"cgroup", do_set}, {"filter", do_set}, {"period", do_set}, {"frequency", do_set},
    {"fields", do_set}, {"pages", do_set},
};
// clang-format on

/* Fills the steps after `owner` from the words up to a "]" or the end. */
static char **parse_block(struct step *owner, char **words) // NOLINT(misc-no-recursion)
{
    struct step *step = owner + 1;
    for (; *words && strcmp(*words, "]") != 0; step = step->after) {
        char *text = *words++;
        *step = (struct step){.name = strsep(&text, "="), .after = step + 1};
        step->text = text ? text : "";
        step->number = strtol(step->text, NULL, 0);
        for (size_t i = 0; i < sizeof known / sizeof *known; i++)
            if (strcmp(known[i].name, step->name) == 0)
                step->run = known[i].run;
        if (!step->run) {
            fprintf(stderr, "steps: unknown step '%s'\n", step->name);
            exit(2);
        }
        if (*words && strcmp(*words, "[") == 0)
            words = parse_block(step, words + 1);
    }
    owner->after = step;
    return *words ? words + 1 : words;
}

static UNCHECKED int warm_object(struct dl_phdr_info *object, size_t size, void *context)
{
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++) {
        if (part->p_type != PT_LOAD)
            continue;
        uintptr_t start = object->dlpi_addr + part->p_vaddr;
        for (uintptr_t at = start & -page_size; at < start + part->p_filesz; at += page_size)
            (void)*(volatile char *)at; // NOLINT(performance-no-int-to-ptr)
    }
    return 0;
}

int main(int argc, char **argv)
{
    static struct step steps[256];
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    pool = mmap(NULL, POOL_PAGES * page_size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (argc >= 256 || pool == MAP_FAILED || pipe(gates[0]) < 0 || pipe(gates[1]) < 0)
        return 2;
    madvise(pool, POOL_PAGES * page_size, MADV_NOHUGEPAGE);
    memset(marked, 0, sizeof marked);
    parse_block(steps, argv + 1);
    dl_iterate_phdr(warm_object, NULL);
    run_thread(steps);
    return 0;
}
