#include "lib/counter/hotplug.h"

#include <linux/netlink.h>
#include <sys/socket.h>

#include "lib/counter/open.h"

static bool follows_cpus(const struct open_event *opened)
{
    return opened->group->pmu->kind != PMU_SYSTEM;
}

/*
 * A watch is an event that is always enabled, so its time stops only if its CPU has been offline.
 */
int hotplug_add_watches(cpu_watch_vec *watches, const struct cpuset *cpus)
{
    struct cpuset unwatched = *cpus;
    vec_each(watch, watches)
        cpuset_remove(&unwatched, watch->cpu);
    union perf_attr attr = perf_dummy();
    attr.f.read_format = PERF_READ_TIMES;
    cpuset_each(cpu, &unwatched) {
        int fd = perf_open(&attr, (struct perf_site){.tid = -1, .cpu = cpu}, -1);
        TRY(error_if_shortage(NULL, fd));
        if (fd >= 0 && vec_push(watches, (struct cpu_watch){cpu, fd}) < 0) {
            close(fd);
            return -ENOMEM;
        }
    }
    return 0;
}

static bool is_frozen(const struct cpu_watch *watch)
{
    struct reading first;
    if (read(watch->fd, &first, sizeof first) != sizeof first)
        return true;
    /* Read it several times, since the clock may tick slowly. */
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
    vec_each(opened, &set->cpu_events)
        if (follows_cpus(opened))
            cpuset_add(&cpus, opened->cpu);
    error_keep_shortage(&set->shortage, hotplug_add_watches(&set->watches, &cpus));
    if (!set->watches.len)
        return -1;
    int fd = hotplug_listen();
    error_keep_shortage(&set->shortage, fd < 0 ? -errno : 0);
    return fd;
}

int hotplug_listen(void)
{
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

static void retire_open_events(struct counter_set *set, int cpu)
{
    vec_each(leader, &set->cpu_events) {
        struct reading readings[LIMIT_GROUP_EVENTS + 1];
        if (!leader->group_size || leader->cpu != cpu || leader->fd < 0 || !follows_cpus(leader))
            continue;
        bool ok = open_group_read(leader, readings);
        for (size_t i = 0; i < leader->group_size; i++) {
            leader[i].last = ok ? readings[i] : leader[i].base;
            fd_close(&leader[i].fd);
        }
    }
}

static int open_returned(struct counter_set *set, const struct cpuset *cpus,
                         struct tally_error *err)
{
    size_t first = set->cpu_events.len;
    TRY(open_cpus(set, cpus, err));
    for (size_t i = first; i < set->cpu_events.len; i++) {
        const struct open_event *opened = &set->cpu_events.items[i];
        if (opened->group_size && set->enabled[opened->member->series])
            open_event_switch(set, opened, true);
        notes_add(set->notes, "CPU %d came online, and is counted from when that was noticed",
                  opened->cpu);
    }
    return 0;
}

void hotplug_find_frozen(cpu_watch_vec *watches, struct cpuset *frozen)
{
    size_t kept = 0;
    vec_each(watch, watches) {
        if (is_frozen(watch)) {
            cpuset_add(frozen, watch->cpu);
            close(watch->fd);
        } else {
            watches->items[kept++] = *watch;
        }
    }
    watches->len = kept;
}

static struct cpuset wanted_cpus(const struct plan *plan)
{
    struct cpuset cpus = plan->online;
    if (plan->target.cpus)
        cpuset_intersect(&cpus, plan->target.cpus);
    return cpus;
}

int hotplug_reopen(struct counter_set *set, const struct cpuset *frozen, struct tally_error *err)
{
    cpuset_each(cpu, frozen) {
        notes_add(set->notes, "CPU %d went offline during the count", cpu);
        retire_open_events(set, cpu);
    }
    struct cpuset returned = wanted_cpus(set->plan);
    vec_each(opened, &set->cpu_events)
        if (opened->fd >= 0 && follows_cpus(opened))
            cpuset_remove(&returned, opened->cpu);
    return cpuset_next(&returned, -1) < 0 ? 0 : open_returned(set, &returned, err);
}

int hotplug_refresh(struct counter_set *set, struct tally_error *err)
{
    if (!set->watches.cap)
        return 0;
    TRY(cpuset_online(&set->plan->online, err));
    struct cpuset frozen = {0};
    struct cpuset wanted = wanted_cpus(set->plan);
    hotplug_find_frozen(&set->watches, &frozen);
    TRY(error_if_shortage(err, hotplug_add_watches(&set->watches, &wanted)));
    return hotplug_reopen(set, &frozen, err);
}
