#include "sys/holders.h"

#include "sys/file.h"
#include "sys/privilege.h"
#include "sys/proc.h"

/*
 * The sysctl is also 1 for the "buddy" detector, in which CPUs watch each other and no counter is
 * used. On Arm the PMU can raise an NMI only if the command line asks for pseudo-NMIs.
 */
static bool pmu_raises_nmis(void)
{
#if defined(__aarch64__)
    static const char option[] = "irqchip.gicv3_pseudo_nmi=";
    GUARD(buf_fini) struct buf line = {0};
    file_read_all(AT_FDCWD, "/proc/cmdline", &line);
    const char *found = strstr(buf_text(&line), option);
    return found && !strchr("0nN", found[strlen(option)]);
#else
    return true;
#endif
}

bool holders_nmi_watchdog(void)
{
    int64_t enabled = 0;
    return sysctl_read("nmi_watchdog", &enabled) == 0 && enabled && pmu_raises_nmis();
}

bool holders_msr_module(void)
{
    struct path path;
    return file_exists(path_sysfs(&path, "class/msr"));
}

static bool has_perf_events(pid_t pid)
{
    static const char wanted[] = "anon_inode:[perf_event]";
    struct path path;
    GUARD(dir_close) DIR *dir = opendir(path_printf(&path, "/proc/%d/fd", pid));
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        char link[sizeof wanted];
        if (readlinkat(dirfd(dir), entry->d_name, link, sizeof link) == sizeof wanted - 1 &&
            memcmp(link, wanted, sizeof wanted - 1) == 0)
            return true;
    }
    return false;
}

size_t holders_processes(struct buf *names)
{
    GUARD(pid_vec_fini) pid_vec pids = {0};
    proc_processes(&pids);
    size_t count = 0;
    vec_each(pid, &pids) {
        if (*pid == getpid() || !has_perf_events(*pid) || ++count > 5)
            continue;
        char comm[COMM_SIZE];
        proc_comm(*pid, comm);
        buf_printf(names, "%s%s (pid %d)", count > 1 ? ", " : "", comm, *pid);
    }
    if (count > 5)
        buf_printf(names, " and %zu more", count - 5);
    return count;
}
