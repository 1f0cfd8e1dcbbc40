/* What Linux 5.4 lacks. The limits are those of its uapi headers. */
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "tracee.h"

enum {
    /* 5.4 has this call and clone3, the next; the container runtimes of its day refuse both. */
    FIRST_NEW_CALL = SYS_pidfd_open,
    ATTR_BYTES = 112,
    FLAGS_WORD = 5,
    FLAG_BITS = 32,
    SAMPLE_TYPE_BITS = 20,
    READ_FORMAT_BITS = 4,
    BRANCH_TYPE_BITS = 17,
    SOFTWARE_EVENTS = 11,
    LAST_ADVICE = 21,
    LAST_PRCTL = 56,
    MEMFD_FLAG_BITS = 3,
};

static int attr_refusal(pid_t tid, uint64_t address)
{
    union {
        struct perf_event_attr f;
        uint64_t words[64];
    } attr = {.words = {0}};
    if (!process_memory_read(tid, address, &attr, sizeof(uint64_t)) || attr.f.size > sizeof attr ||
        !process_memory_read(tid, address, &attr, attr.f.size))
        return 0;
    for (size_t i = ATTR_BYTES / sizeof(uint64_t); i < sizeof attr / sizeof(uint64_t); i++) {
        if (attr.words[i]) {
            tracee_write(tid, address + offsetof(struct perf_event_attr, size),
                         &(uint32_t){ATTR_BYTES}, sizeof(uint32_t));
            return E2BIG;
        }
    }
    if (attr.words[FLAGS_WORD] >> FLAG_BITS || attr.f.sample_type >> SAMPLE_TYPE_BITS ||
        attr.f.read_format >> READ_FORMAT_BITS || attr.f.branch_sample_type >> BRANCH_TYPE_BITS ||
        (attr.f.inherit && attr.f.sample_type & PERF_SAMPLE_READ))
        return EINVAL;
    if (attr.f.type == PERF_TYPE_HARDWARE)
        return attr.f.config >> 32 ? EINVAL : 0;
    return attr.f.type == PERF_TYPE_SOFTWARE && attr.f.config >= SOFTWARE_EVENTS ? ENOENT : 0;
}

int old_kernel_refusal(const struct call *call)
{
    switch (call->number) {
    case SYS_perf_event_open:
        return attr_refusal(call->tid, call->args[0]);
    case SYS_madvise:
        return (int)call->args[2] > LAST_ADVICE ? EINVAL : 0;
    case SYS_prctl:
        return (int)call->args[0] > LAST_PRCTL ? EINVAL : 0;
    case SYS_memfd_create:
        return (uint32_t)call->args[1] >> MEMFD_FLAG_BITS ? EINVAL : 0;
    default:
        return call->number >= FIRST_NEW_CALL ? ENOSYS : 0;
    }
}

void old_kernel_answer(const struct call *call)
{
    static const char release[] = "5.4.0";
    if (call->number == SYS_uname)
        tracee_write(call->tid, call->args[0] + offsetof(struct utsname, release), release,
                     sizeof release);
}
