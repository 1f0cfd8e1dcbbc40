#include "lib/ring/ring.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "sys/privilege.h"

size_t ring_page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

int ring_map(struct ring *ring, int fd, size_t pages)
{
    size_t page_size = ring_page_size();
    void *memory = mmap(NULL, (pages + 1) * page_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return -errno;
    *ring =
        (struct ring){fd, ring->small, memory, (const char *)memory + page_size, pages * page_size};
    return 0;
}

void ring_unmap(struct ring *ring)
{
    if (ring->page)
        munmap(ring->page, ring->size + ring_page_size());
    free(ring->unwrapped);
    *ring = (struct ring){ring->fd, ring->small};
}

/* `least` is the pages that the rings need together, with their headers. */
static int explain(int rc, size_t rings, size_t least, struct tally_error *err)
{
    if (rc != -EPERM)
        return error_set(err, -rc, "cannot map a ring buffer: %s", strerror(-rc));
    size_t kb = least * ring_page_size() / 1024;
    error_write(
        err, EPERM,
        "%zu ring buffer%s would lock at least %zu KB, and this user's locked-memory budget "
        "(kernel.perf_event_mlock_kb a CPU, plus ulimit -l) is spent",
        rings, plural(rings), kb);
    error_hint(err, "raise it with 'ulimit -l %zu', or end this user's other perf sessions", kb);
    return -EPERM;
}

static struct ring *ring_at(void *items, size_t index, size_t item_size)
{
    return (void *)((char *)items + index * item_size);
}

static size_t pages_of(const struct ring *ring, size_t pages)
{
    return ring->small ? ring_small_pages(pages) : pages;
}

int ring_map_evenly(void *items, size_t count, size_t item_size, size_t *pages,
                    struct tally_error *err)
{
    size_t least = 0;
    for (size_t i = 0; i < count; i++)
        least += 1 + pages_of(ring_at(items, i, item_size), 1);
    for (size_t mapped = 0; mapped < count;) {
        struct ring *ring = ring_at(items, mapped, item_size);
        int rc = ring_map(ring, ring->fd, pages_of(ring, *pages));
        if (rc == 0) {
            mapped++;
            continue;
        }
        while (mapped)
            ring_unmap(ring_at(items, --mapped, item_size));
        if (*pages == 1 || (rc != -EPERM && rc != -ENOMEM))
            return explain(rc, count, least, err);
        *pages /= 2;
    }
    return 0;
}

static const struct perf_event_header *unwrap(struct ring *ring, size_t offset, size_t size)
{
    if (!ring->unwrapped)
        ring->unwrapped = malloc(UINT16_MAX);
    if (!ring->unwrapped)
        return NULL;
    size_t first = ring->size - offset;
    memcpy(ring->unwrapped, ring->data + offset, first);
    memcpy(ring->unwrapped + first, ring->data, size - first);
    return (const void *)ring->unwrapped;
}

int ring_drain(struct ring *ring, ring_visitor *visit, void *context)
{
    /* Pairs with the kernel's write barrier between filling a record and publishing the head. */
    uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    uint64_t tail = ring->page->data_tail;
    if (tail == head)
        return 0;
    int rc = 0;
    while (tail != head && !rc) {
        /* Records are multiples of 8 bytes, so a header never straddles the end. */
        size_t offset = tail & (ring->size - 1);
        const struct perf_event_header *record = (const void *)(ring->data + offset);
        size_t size = record->size;
        if (size < sizeof *record || size % 8 || size > head - tail || size > ring->size) {
            tail = head;
            rc = -EBADMSG;
            break;
        }
        if (offset + size > ring->size)
            record = unwrap(ring, offset, size);
        if (!record) {
            rc = -ENOMEM;
            break;
        }
        rc = visit(context, record);
        tail += size;
    }
    /* Our reads must end before the kernel sees that it may write there again. */
    __atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
    return rc;
}

int ring_read_budget(uint64_t *pages)
{
    *pages = UINT64_MAX / ring_page_size();
    struct privilege privilege = privilege_read();
    struct rlimit limit;
    if (privilege.ipc_lock || privilege.paranoid < 0 || getrlimit(RLIMIT_MEMLOCK, &limit) < 0 ||
        limit.rlim_cur == RLIM_INFINITY)
        return -privilege.shortage;
    int64_t per_cpu_kb = 516;
    error_keep_shortage(&privilege.shortage, sysctl_read("perf_event_mlock_kb", &per_cpu_kb));
    uint64_t cpus = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    *pages = ((uint64_t)per_cpu_kb * 1024 * cpus + limit.rlim_cur) / ring_page_size();
    return -privilege.shortage;
}

uint64_t ring_budget_pages(void)
{
    uint64_t pages;
    ring_read_budget(&pages);
    return pages;
}

size_t ring_pages_within(uint64_t budget, size_t rings, size_t wanted)
{
    uint64_t each = budget / (rings ? rings : 1);
    while (wanted > 1 && wanted + 1 > each)
        wanted /= 2;
    return wanted;
}

size_t ring_pages_within_budget(size_t rings, size_t wanted)
{
    return ring_pages_within(ring_budget_pages(), rings, wanted);
}

int ring_refusal(int rc, size_t rings, struct tally_error *err)
{
    return explain(rc, rings, 2 * rings, err);
}
