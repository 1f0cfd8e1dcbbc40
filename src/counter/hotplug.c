#include "counter/hotplug.h"

#include <linux/netlink.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "counter/open.h"

static bool follows_cpus(const struct cell *cell)
{
    return cell->group->pmu->kind != PMU_SYSTEM;
}

/* An event that is always on, so that its time stands still only if it is frozen. */
static void watch_cpu(struct counter_set *set, int cpu)
{
    union perf_attr attr = perf_dummy();
    attr.f.read_format = PERF_READ_TIMES;
    struct cpu_watch watch = {cpu, perf_open(&attr, (struct perf_site){.tid = -1, .cpu = cpu}, -1)};
    if (watch.fd >= 0 && vec_push(&set->watches, watch) < 0)
        close(watch.fd);
}

static bool is_frozen(const struct cpu_watch *watch)
{
    struct reading first;
    if (read(watch->fd, &first, sizeof first) != sizeof first)
        return true;
    /* More than once, for clocks that tick slowly. */
    for (int i = 0; i < 16; i++) {
        struct reading later;
        if (read(watch->fd, &later, sizeof later) == sizeof later && later.enabled != first.enabled)
            return false;
    }
    return true;
}

int hotplug_watch(struct counter_set *set)
{
    struct cpuset cpus = {0};
    vec_each(cell, &set->cpu_cells)
        if (follows_cpus(cell))
            cpuset_add(&cpus, cell->cpu);
    cpuset_each(cpu, &cpus)
        watch_cpu(set, cpu);
    if (!set->watches.len)
        return -1;
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT);
    struct sockaddr_nl kernel_events = {.nl_family = AF_NETLINK, .nl_groups = 1};
    if (fd >= 0 && bind(fd, (const struct sockaddr *)&kernel_events, sizeof kernel_events) < 0)
        fd_close(&fd);
    return fd;
}

bool hotplug_notified(int fd)
{
    bool about_cpu = false;
    for (;;) {
        char message[256] = "";
        ssize_t got = recv(fd, message, sizeof message - 1, 0);
        if (got < 0 && errno != ENOBUFS)
            return about_cpu;
        about_cpu |= got < 0 || strstr(message, "line@/devices/system/cpu/cpu");
    }
}

static void retire_cells(struct counter_set *set, int cpu)
{
    vec_each(leader, &set->cpu_cells) {
        struct reading readings[LIMIT_GROUP_EVENTS + 1];
        if (!leader->batch || leader->cpu != cpu || leader->fd < 0 || !follows_cpus(leader))
            continue;
        bool ok = cells_read(leader, readings);
        for (size_t i = 0; i < leader->batch; i++) {
            leader[i].last = ok ? readings[i] : leader[i].base;
            fd_close(&leader[i].fd);
        }
    }
}

static int open_returned(struct counter_set *set, const struct cpuset *cpus,
                         struct tally_error *err)
{
    size_t first = set->cpu_cells.len;
    TRY(open_cpus(set, cpus, err));
    for (size_t i = first; i < set->cpu_cells.len; i++) {
        const struct cell *cell = &set->cpu_cells.items[i];
        if (cell->batch && set->enabled[cell->member->series])
            ioctl(cell->fd, PERF_EVENT_IOC_ENABLE, 0);
        notes_add(set->notes, "CPU %d came online, and is counted from when that was noticed",
                  cell->cpu);
    }
    cpuset_each(cpu, cpus)
        watch_cpu(set, cpu);
    return 0;
}

int hotplug_refresh(struct counter_set *set, struct tally_error *err)
{
    if (!set->watches.cap)
        return 0;
    struct plan *plan = set->plan;
    TRY(cpuset_online(&plan->online, err));
    struct cpuset returned = plan->online;
    if (plan->target.cpus)
        cpuset_intersect(&returned, plan->target.cpus);
    size_t kept = 0;
    vec_each(watch, &set->watches) {
        if (!is_frozen(watch)) {
            cpuset_remove(&returned, watch->cpu);
            set->watches.items[kept++] = *watch;
            continue;
        }
        notes_add(set->notes, "CPU %d went offline during the count", watch->cpu);
        retire_cells(set, watch->cpu);
        close(watch->fd);
    }
    set->watches.len = kept;
    /* A CPU that has live events but no watch must not get a second set. */
    vec_each(cell, &set->cpu_cells)
        if (cell->fd >= 0 && follows_cpus(cell))
            cpuset_remove(&returned, cell->cpu);
    return cpuset_next(&returned, -1) < 0 ? 0 : open_returned(set, &returned, err);
}
