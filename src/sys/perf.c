#include "sys/perf.h"

#include <sys/syscall.h>
#include <sys/utsname.h>

int perf_open(const union perf_attr *attr, struct perf_site site, int group_fd)
{
    union perf_attr copy = *attr; /* on E2BIG the kernel writes its own size into it */
    copy.f.size = sizeof copy.words;
    /* Newer kernels require kernel access for a callchain's kernel part, even an empty one. */
    if (copy.f.exclude_kernel && (copy.f.sample_type & PERF_SAMPLE_CALLCHAIN))
        copy.f.exclude_callchain_kernel = 1;
    unsigned long flags = PERF_FLAG_FD_CLOEXEC | (site.cgroup_path ? PERF_FLAG_PID_CGROUP : 0);
    pid_t pid = site.cgroup_path ? site.cgroup_fd : site.tid;
    long fd =
        TEMP_FAILURE_RETRY(syscall(SYS_perf_event_open, &copy, pid, site.cpu, group_fd, flags));
    return fd < 0 ? -errno : (int)fd;
}

union perf_attr perf_dummy(void)
{
    union perf_attr attr = {.words = {0}};
    attr.f.type = PERF_TYPE_SOFTWARE;
    attr.f.config = PERF_COUNT_SW_DUMMY;
    attr.f.exclude_kernel = 1;
    attr.f.exclude_hv = 1;
    return attr;
}

int perf_blocked(void)
{
    /* The kernel rejects unknown flags before it looks at anything else, permission included. */
    if (syscall(SYS_perf_event_open, NULL, 0, -1, -1, ~0UL) >= 0 || errno == EINVAL)
        return 0;
    return errno;
}

bool perf_kernel_is_from(const char *release)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, release) >= 0;
}
