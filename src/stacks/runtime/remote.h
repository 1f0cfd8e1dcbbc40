/*
 * The memory of a running process, which may hold anything and change at any time. A read that
 * fails gives zeros and sets `failed`, so a reader checks once, after its last field.
 */
#pragma once

#include "base/buf.h"

struct remote {
    pid_t pid, tid; /* the thread serves if the process's first has exited */
    /* Stands in for the process, if it is set. Returns how many bytes it has read. */
    size_t (*read)(void *context, uint64_t addr, void *to, size_t size);
    void *context;

    uint64_t allowance; /* what is left of LIMIT_RUNTIME_READ */
    bool failed;
    bool is_gone;      /* the latest read failed because the process has ended */
    bool is_forbidden; /* one failed because this user may not read it */
};

/* Renews the allowance, for the next sample. */
void remote_begin(struct remote *remote, pid_t tid);
bool remote_read(struct remote *remote, uint64_t addr, void *to, size_t size);
/* Replaces the buffer's contents. */
bool remote_read_buf(struct remote *remote, uint64_t addr, uint64_t size, struct buf *to);
/* A terminated string of fewer than `size` bytes. */
bool remote_read_text(struct remote *remote, uint64_t addr, char *to, size_t size);

/* An unsigned number of up to 8 bytes. */
static inline uint64_t remote_number(struct remote *remote, uint64_t addr, size_t size)
{
    uint64_t value = 0;
    remote_read(remote, addr, &value, min_u64(size, sizeof value));
    return value;
}

static inline uint64_t remote_word(struct remote *remote, uint64_t addr)
{
    return remote_number(remote, addr, sizeof(uint64_t));
}

/* The start of a struct, so that its fields take one read. */
struct remote_struct {
    size_t size;
    char bytes[512];
};

static inline bool remote_read_struct(struct remote *remote, uint64_t addr, uint64_t size,
                                      struct remote_struct *to)
{
    to->size = min_u64(size, sizeof to->bytes);
    return remote_read(remote, addr, to->bytes, to->size);
}

/* An unsigned number of up to 8 bytes; 0 if it lies outside. */
static inline uint64_t remote_field(const struct remote_struct *from, uint64_t offset, size_t size)
{
    uint64_t value = 0;
    if (offset <= from->size && size <= min_u64(from->size - offset, sizeof value))
        memcpy(&value, from->bytes + offset, size);
    return value;
}
