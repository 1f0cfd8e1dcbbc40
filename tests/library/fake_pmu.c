/*
 * Stands between the library and the kernel, through the linker's --wrap. Each hardware event is
 * logged to stderr as "config fd leader", and then counts page faults.
 */
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>

long __real_syscall(long number, ...);
long __wrap_syscall(long number, ...);

long __wrap_syscall(long number, ...)
{
    va_list list;
    va_start(list, number);
    struct perf_event_attr *attr = va_arg(list, void *);
    long rest[4];
    for (int i = 0; i < 4; i++)
        rest[i] = va_arg(list, long);
    va_end(list);
    if (number != SYS_perf_event_open || attr->type == PERF_TYPE_SOFTWARE)
        return __real_syscall(number, attr, rest[0], rest[1], rest[2], rest[3]);

    struct perf_event_attr faults = {.type = PERF_TYPE_SOFTWARE,
                                     .size = sizeof faults,
                                     .config = PERF_COUNT_SW_PAGE_FAULTS,
                                     .read_format = attr->read_format,
                                     .disabled = attr->disabled,
                                     .exclude_kernel = 1};
    long fd = __real_syscall(number, &faults, rest[0], rest[1], rest[2], rest[3]);
    fprintf(stderr, "%#llx %ld %d\n", (unsigned long long)attr->config, fd, (int)rest[2]);
    return fd;
}
