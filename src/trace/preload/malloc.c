/* malloc() and its family, and mmap() and its own. */
#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "trace/preload/preload.h"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

/* For dlsym(), which may allocate while it looks for the allocator. It is never reused. */
static _Alignas(16) char early[4096];
static size_t early_used;

static void *allocate_early(size_t size)
{
    if (size >= sizeof early - early_used)
        return NULL;
    void *block = early + early_used;
    early_used += (size | 15) + 1;
    return block;
}

INLINE bool is_early(const void *block)
{
    return RARELY((uintptr_t)block - (uintptr_t)early < sizeof early);
}

/* Evaluates a call of the allocator, and counts its result unless the allocator made the call. */
#define COUNTED(call, size, caller)              \
    ({                                           \
        bool was_inside = this_thread.is_inside; \
        this_thread.is_inside = true;            \
        void *result = (call);                   \
        this_thread.is_inside = was_inside;      \
        if (!RARELY(was_inside))                 \
            block_count(result, size, caller);   \
        result;                                  \
    })

EXPORT void *malloc(size_t size)
{
    if (!next_is_ready())
        return allocate_early(size);
    /* dlopen() allocates after it has mapped a library, and before it runs any of it. */
    if (RARELY(range_has(next.loader, CALLER)))
        STORE(has_new_code, true);
    return COUNTED(next.malloc(size), size, CALLER);
}

void *allocate_for(size_t size, size_t alignment, uintptr_t caller)
{
    return COUNTED(alignment ? next.memalign(alignment, size ?: 1) : next.malloc(size ?: 1), size,
                   caller);
}

EXPORT void free(void *block)
{
    if (is_early(block) || !next_is_ready())
        return;
    block_forget(block);
    next.free(block);
}

EXPORT void *calloc(size_t count, size_t size)
{
    if (!next_is_ready())
        return allocate_early(count * size);
    return COUNTED(next.calloc(count, size), count * size, CALLER);
}

static void *move_early(const char *old, size_t size)
{
    volatile char *block = malloc(size);
    for (size_t i = 0; block && old && i < size && is_early(old + i); i++)
        block[i] = old[i];
    return (void *)block;
}

INLINE void *resize(void *old, size_t size, uintptr_t caller)
{
    if (is_early(old) || !next_is_ready())
        return move_early(old, size);
    uint32_t slot = RARELY(LOAD(block_masks[block_bucket(old)])) ? block_take(old) : NO_SLOT;
    void *block = COUNTED(next.realloc(old, size), size, caller);
    if (RARELY(!block && size))
        block_restore(slot, old);
    else if (RARELY(slot != NO_SLOT))
        block_release(slot);
    return block;
}

EXPORT void *realloc(void *old, size_t size)
{
    return resize(old, size, CALLER);
}

EXPORT void *reallocarray(void *old, size_t count, size_t size)
{
    if (!__builtin_mul_overflow(count, size, &size))
        return resize(old, size, CALLER);
    errno = ENOMEM;
    return NULL;
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    return next_is_ready() ? COUNTED(next.memalign(alignment, size), size, CALLER) : NULL;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return next_is_ready() ? COUNTED(next.aligned_alloc(alignment, size), size, CALLER) : NULL;
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
    int code = ENOMEM;
    if (next_is_ready())
        COUNTED((code = next.posix_memalign(block, alignment, size)) ? NULL : *block, size, CALLER);
    return code;
}

EXPORT void *valloc(size_t size)
{
    return next_is_ready() ? COUNTED(next.valloc(size), size, CALLER) : NULL;
}

EXPORT void *pvalloc(size_t size)
{
    return next_is_ready() && next.pvalloc ? COUNTED(next.pvalloc(size), size, CALLER) : NULL;
}

/* NULL for the allocator's own mappings: the blocks in them are counted. */
static struct channel *channel_for(uintptr_t caller)
{
    return this_thread.is_inside || range_has(next.allocator, caller) ? NULL : channel_get();
}

static uint64_t whole_pages(size_t size)
{
    uint64_t page = getauxval(AT_PAGESZ);
    return (size + page - 1) & ~(page - 1);
}

/* Call it before the range goes, since another thread may then map it at once. */
static struct alloc_change unmapping(const struct channel *channel, void *address, size_t size)
{
    return (struct alloc_change){ALLOC_UNMAP, .old_address = (uintptr_t)address,
                                 .old_size = whole_pages(size),
                                 .old_sequence = channel ? LOAD(channel->sequence) : 0};
}

EXPORT void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    if (!next_is_ready())
        return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
    const struct channel *channel = channel_for(CALLER);
    struct alloc_change change = unmapping(channel, address, flags & MAP_FIXED ? size : 0);
    void *mapped = next.mmap(address, size, protection, flags, fd, offset);
    if (!channel || mapped == MAP_FAILED)
        return mapped;
    if (protection & PROT_EXEC)
        STORE(has_new_code, true);
    if (flags & MAP_ANONYMOUS && protection != PROT_NONE) {
        change.kind = ALLOC_MAP;
        change.address = (uintptr_t)mapped;
        change.size = whole_pages(size);
    }
    if (change.size || change.old_size)
        channel_send(&change, CALLER);
    return mapped;
}

EXPORT void *mmap64(void *, size_t, int, int, int, off_t) __attribute__((alias("mmap")));

EXPORT int munmap(void *address, size_t size)
{
    if (!next_is_ready())
        return (int)syscall(SYS_munmap, address, size);
    const struct channel *channel = channel_for(CALLER);
    struct alloc_change change = unmapping(channel, address, size);
    int rc = next.munmap(address, size);
    if (channel && rc == 0)
        channel_send(&change, 0);
    return rc;
}

EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    enum {
        KEEPS_OLD = 4 /* MREMAP_DONTUNMAP */
    };
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | KEEPS_OLD) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    if (!next_is_ready())
        return (void *)syscall(SYS_mremap, old, old_size, size, flags, wanted);
    const struct channel *channel = channel_for(CALLER);
    struct alloc_change replaced = unmapping(channel, wanted, size);
    struct alloc_change change = unmapping(channel, old, old_size);
    void *mapped = next.mremap(old, old_size, size, flags, wanted);
    if (!channel || mapped == MAP_FAILED)
        return mapped;
    if (flags & MREMAP_FIXED)
        channel_send(&replaced, 0);
    change.kind = ALLOC_REMAP;
    change.address = (uintptr_t)mapped;
    change.size = whole_pages(size);
    if (flags & KEEPS_OLD)
        change.old_size = 0;
    channel_send(&change, CALLER);
    return mapped;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
