#include "stacks/runtime/remote.h"

#include "base/bounds.h"
#include "sys/memory.h"

enum {
    CALL_COST = 1024, /* a system call takes as long as copying about this many bytes */
    PAGE_BYTES = 4096,
};

void remote_begin(struct remote *remote, pid_t tid)
{
    remote->tid = tid;
    remote->allowance = LIMIT_RUNTIME_READ;
    remote->failed = false;
}

static size_t read_process(struct remote *remote, uint64_t addr, void *to, size_t size)
{
    errno = 0;
    size_t got = process_memory_read(remote->pid, addr, to, size);
    if (!got && errno == ESRCH && remote->tid != remote->pid)
        got = process_memory_read(remote->tid, addr, to, size);
    remote->is_gone = !got && errno == ESRCH;
    remote->is_forbidden |= !got && errno == EPERM;
    return got;
}

bool remote_read(struct remote *remote, uint64_t addr, void *to, size_t size)
{
    bool is_allowed = addr >= PAGE_BYTES && size + CALL_COST <= remote->allowance;
    remote->allowance -= min_u64(size + CALL_COST, remote->allowance);
    if (is_allowed && (remote->read ? remote->read(remote->context, addr, to, size)
                                    : read_process(remote, addr, to, size)) == size)
        return true;
    memset(to, 0, size);
    remote->failed = true;
    return false;
}

bool remote_read_buf(struct remote *remote, uint64_t addr, uint64_t size, struct buf *to)
{
    buf_clear(to);
    if (size <= remote->allowance)
        buf_repeat(to, 0, size);
    if (to->len == size && (!size || remote_read(remote, addr, to->data, size)))
        return true;
    buf_clear(to);
    remote->failed = true;
    return false;
}

bool remote_read_text(struct remote *remote, uint64_t addr, char *to, size_t size)
{
    for (size_t len = 0; len < size;) {
        size_t part = min_u64(size - len, PAGE_BYTES - (addr + len) % PAGE_BYTES);
        if (!remote_read(remote, addr + len, to + len, part))
            break;
        if (memchr(to + len, 0, part))
            return true;
        len += part;
    }
    to[0] = '\0';
    remote->failed = true;
    return false;
}
