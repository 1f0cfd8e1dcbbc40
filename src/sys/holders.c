#include "sys/holders.h"

#include "base/error.h"
#include "sys/file.h"
#include "sys/privilege.h"
#include "sys/proc.h"

/*
 * The sysctl is also 1 for the "buddy" detector, in which CPUs watch each other and no counter is
 * used. On Arm the PMU can raise an NMI only if the command line asks for pseudo-NMIs.
 */
static int pmu_raises_nmis(void)
{
#if defined(__aarch64__)
    static const char option[] = "irqchip.gicv3_pseudo_nmi=";
    GUARD(buf_fini) struct buf line = {0};
    TRY(error_if_shortage(NULL, file_read_all(AT_FDCWD, "/proc/cmdline", &line)));
    const char *found = strstr(buf_text(&line), option);
    return found && !strchr("0nN", found[strlen(option)]);
#else
    return 1;
#endif
}

int holders_nmi_watchdog(void)
{
    int64_t enabled = 0;
    TRY(error_if_shortage(NULL, sysctl_read("nmi_watchdog", &enabled)));
    return enabled ? pmu_raises_nmis() : 0;
}

int holders_msr_module(void)
{
    struct path path;
    return file_exists(path_sysfs(&path, "class/msr")) ? 1 : error_if_shortage(NULL, -errno);
}

static int has_perf_events(pid_t pid)
{
    static const char wanted[] = "anon_inode:[perf_event]";
    struct path path;
    GUARD(dir_close) DIR *dir = opendir(path_printf(&path, "/proc/%d/fd", pid));
    for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
        char link[sizeof wanted];
        if (readlinkat(dirfd(dir), entry->d_name, link, sizeof link) == sizeof wanted - 1 &&
            memcmp(link, wanted, sizeof wanted - 1) == 0)
            return 1;
        TRY(error_if_shortage(NULL, -errno));
    }
    return error_if_shortage(NULL, -errno);
}

int holders_processes(struct buf *names)
{
    GUARD(pid_vec_fini) pid_vec pids = {0};
    TRY(error_if_shortage(NULL, proc_processes(&pids)));
    int count = 0;
    vec_each(pid, &pids) {
        int holds = *pid == getpid() ? 0 : has_perf_events(*pid);
        TRY(holds);
        if (!holds || ++count > 5)
            continue;
        char comm[COMM_SIZE];
        TRY(proc_comm(*pid, comm));
        buf_printf(names, "%s%s (pid %d)", count > 1 ? ", " : "", comm, *pid);
    }
    if (count > 5)
        buf_printf(names, " and %d more", count - 5);
    return names->failed ? -ENOMEM : count;
}
