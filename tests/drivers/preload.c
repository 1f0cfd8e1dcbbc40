/*
 * For LD_PRELOAD: puts a model of a driver behind perf_event_open(). Each hardware event that the
 * model accepts is opened as the kernel's page faults, so that its count is known. A group that
 * finds too few free counters reads as never scheduled; nothing is multiplexed.
 *
 *   DRIVER        intel-server, intel-hybrid or amd-zen
 *   DRIVER_CPUS   "P,E": the two real CPUs that stand for a hybrid's kinds of core
 *   DRIVER_STATE  any of: watchdog, no-exit-records, swfilt, mediated-vm, no-lbr
 *   DRIVER_LOG    a file that gets a line of JSON for each accepted hardware event
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "driver.h"

enum {
    MOST_FDS = 4096,
    MOST_ATTR_BYTES = 256,
};

struct modelled_event {
    bool is_open;
    int leader;
    struct perf_event_attr attr;
    /* Of a leader. */
    int wanted[COUNTERS];
    bool starved;
};

struct open_call {
    union {
        struct perf_event_attr attr;
        char bytes[MOST_ATTR_BYTES];
    };
    int pid, cpu, group;
    long flags;
};

static struct modelled_event events[MOST_FDS];

static const char *setting(const char *name)
{
    return getenv(name) ?: "";
}

static bool has_state(const char *word)
{
    return strstr(setting("DRIVER_STATE"), word) != NULL;
}

static struct modelled_event *event_of(int fd)
{
    return fd >= 0 && fd < MOST_FDS && events[fd].is_open ? &events[fd] : NULL;
}

bool is_modelled(int fd)
{
    return event_of(fd) != NULL;
}

int cache_accept(const char *const table[PERF_COUNT_HW_CACHE_MAX], uint32_t config)
{
    char entry = table[config & 0xff][(2 * (config >> 8 & 0xff)) + (config >> 16)];
    if (entry == 'y')
        return 0;
    return entry == '-' ? -ENOENT : -EINVAL;
}

static bool fits(const int *wanted, const struct placement *place, bool with_watchdog)
{
    int general = 0;
    for (enum counter counter = COUNTER_GENERAL; counter < COUNTERS; counter++) {
        int users = wanted[counter] + (with_watchdog && counter == place->watchdog);
        if (counter == COUNTER_GENERAL)
            general += users;
        else if (users > 1 && counter > COUNTER_INSTRUCTIONS)
            return false;
        else if (users > 1)
            general += users - 1;
    }
    return general <= place->general_counters;
}

static int cpu_of_kind(int kind)
{
    char *comma;
    long first = strtol(setting("DRIVER_CPUS"), &comma, 10);
    return (int)(kind ? strtol(comma + 1, NULL, 10) : first);
}

/* Adds the event to `wanted`, and binds it to its kind of core. */
static int ask_driver(struct open_call *call, int *wanted, struct placement *place)
{
    const struct modelled_event *leader = event_of(call->group);
    const char *driver = setting("DRIVER");
    int rc = strcmp(driver, "amd-zen") == 0
                 ? amd_accept(&call->attr, has_state("swfilt"), place)
                 : intel_accept(&call->attr, leader ? &leader->attr : NULL,
                                strcmp(driver, "intel-hybrid") == 0, place);
    if (rc < 0)
        return rc;
    if (has_branches(&call->attr) && has_state("no-lbr"))
        return -EOPNOTSUPP;
    if (has_branches(&call->attr) && !(call->attr.branch_sample_type & ~PERF_SAMPLE_BRANCH_PLM_ALL))
        return -EINVAL;
    if (place->kind_of_core >= 0) {
        int cpu = cpu_of_kind(place->kind_of_core);
        if (call->cpu >= 0 && call->cpu != cpu)
            return -ENOENT;
        call->cpu = cpu;
    }
    wanted[place->counter]++;
    if (!fits(wanted, place, false))
        return -EINVAL;
    bool lent = has_state("mediated-vm") && place->counter != COUNTER_IBS;
    return lent && !call->attr.exclude_guest ? -EOPNOTSUPP : 0;
}

static void log_event(const struct perf_event_attr *attr, const struct placement *place)
{
    FILE *log = fopen(setting("DRIVER_LOG"), "ae");
    if (!log)
        return;
    fprintf(log,
            "{\"pmu\": \"%s\", \"precise\": %d, \"exclude_kernel\": %d, \"exclude_guest\": %d, "
            "\"has_ring\": %d, \"read_format\": %llu, \"branches\": %llu, "
            "\"config\": %llu, \"config1\": %llu}\n",
            place->pmu, (int)attr->precise_ip, (int)attr->exclude_kernel, (int)attr->exclude_guest,
            (int)attr->watermark, (unsigned long long)attr->read_format,
            (unsigned long long)attr->branch_sample_type, (unsigned long long)attr->config,
            (unsigned long long)attr->config1);
    fclose(log);
}

static long real_syscall(long number, const long *args)
{
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

static int open_event(struct open_call call)
{
    if (call.pid == -1)
        return -EACCES; /* the tests count only tasks of their own */
    struct modelled_event event = {.is_open = true, .attr = call.attr};
    struct modelled_event *leader = event_of(call.group);
    int wanted[COUNTERS];
    memcpy(wanted, (leader ?: &event)->wanted, sizeof wanted);
    struct placement place = {0};
    if (call.attr.type != PERF_TYPE_SOFTWARE && call.attr.type != PERF_TYPE_TRACEPOINT) {
        int rc = ask_driver(&call, wanted, &place);
        if (rc < 0)
            return rc;
        call.attr.type = PERF_TYPE_SOFTWARE;
        call.attr.config = PERF_COUNT_SW_PAGE_FAULTS;
        call.attr.config1 = call.attr.config2 = 0;
        call.attr.precise_ip = 0;
        call.attr.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
        call.attr.branch_sample_type = 0;
        /* The kernel leaves room for the branches when it copies a stack. */
        if (has_branches(&event.attr) && call.attr.sample_stack_user > 32768)
            call.attr.sample_stack_user = 32768;
    }
    if (has_state("no-exit-records"))
        call.attr.inherit_stat = 0;
    int fd = (int)real_syscall(SYS_perf_event_open, (long[]){(long)&call.attr, call.pid, call.cpu,
                                                             call.group, call.flags, 0});
    if (fd < 0)
        return -errno;
    if (fd >= MOST_FDS)
        abort();
    event.leader = leader ? call.group : fd;
    events[fd] = event;
    if (place.pmu) {
        leader = &events[event.leader];
        memcpy(leader->wanted, wanted, sizeof wanted);
        leader->starved = !fits(wanted, &place, has_state("watchdog"));
        log_event(&event.attr, &place);
        if (has_branches(&event.attr) ||
            (place.access && event.attr.sample_type & PERF_SAMPLE_DATA_SRC))
            records_enrich(fd, event.attr.sample_type, place.access);
    }
    return fd;
}

EXPORTED long syscall(long sysno, ...)
{
    long args[6];
    va_list list;
    va_start(list, sysno);
    const struct perf_event_attr *attr = va_arg(list, const struct perf_event_attr *);
    args[0] = (long)attr;
    for (size_t i = 1; i < 6; i++)
        args[i] = va_arg(list, long);
    va_end(list);
    if (sysno != SYS_perf_event_open || !attr || attr->size > MOST_ATTR_BYTES)
        return real_syscall(sysno, args);
    struct open_call call = {
        .pid = (int)args[1], .cpu = (int)args[2], .group = (int)args[3], .flags = args[4]};
    memcpy(call.bytes, attr, attr->size);
    int fd = open_event(call);
    if (fd < 0)
        errno = -fd;
    return fd < 0 ? -1 : fd;
}

EXPORTED ssize_t read(int fd, void *buf, size_t nbytes)
{
    ssize_t got = real_syscall(SYS_read, (long[6]){fd, (long)buf, (long)nbytes});
    const struct modelled_event *event = event_of(fd);
    if (got <= 0 || !event || !events[event->leader].starved)
        return got;
    /* The first word is the count or the group's size, and the second the enabled time. */
    uint64_t *words = buf;
    if (!(event->attr.read_format & PERF_FORMAT_GROUP))
        words[0] = 0;
    memset(words + 2, 0, (size_t)got - (2 * sizeof *words));
    return got;
}

EXPORTED int close(int fd)
{
    if (event_of(fd))
        events[fd].is_open = false;
    return (int)real_syscall(SYS_close, (long[6]){fd});
}

EXPORTED int openat(int fd, const char *file, int oflag, ...)
{
    va_list list;
    va_start(list, oflag);
    long mode = va_arg(list, int);
    va_end(list);
    if (strcmp(file, "/proc/sys/kernel/nmi_watchdog") != 0)
        return (int)real_syscall(SYS_openat, (long[6]){fd, (long)file, oflag, mode});
    int copy = memfd_create("nmi_watchdog", MFD_CLOEXEC);
    return pwrite(copy, has_state("watchdog") ? "1\n" : "0\n", 2, 0) == 2 ? copy : -1;
}
