/*
 * A perf ring buffer. One reader at a time; the kernel never overwrites what the reader has not
 * released.
 */
#pragma once

#include "base/error.h"
#include "sys/perf.h"

struct ring {
    int fd; /* these two are for ring_map_evenly() */
    bool small;
    struct perf_event_mmap_page *page; /* NULL until mapped */
    const char *data;
    size_t size;     /* of the data: a power of two */
    char *unwrapped; /* for a record that straddles the end */
};

size_t ring_page_size(void);
/* `pages` is a power of two. -EPERM means that the locked-memory budget is spent. */
int ring_map(struct ring *ring, int fd, size_t pages);
void ring_unmap(struct ring *ring);

/*
 * Maps an array of structs that each begin with a ring. The user's other sessions draw on the same
 * budget, so *pages is halved until they all fit. A small ring gets ring_small_pages() of that.
 */
int ring_map_evenly(void *items, size_t count, size_t item_size, size_t *pages,
                    struct tally_error *err);

static inline size_t ring_small_pages(size_t pages)
{
    return min_u64(max_u64(pages / 4, 4), 64);
}

/* The record is valid only during the call. A nonzero result ends the drain after that record. */
typedef int ring_visitor(void *context, const struct perf_event_header *record);

/* Visits what is there now and releases it once. Returns 0, the visitor's result, or -EBADMSG. */
int ring_drain(struct ring *ring, ring_visitor *visit, void *context);

/* Reads the pages that all this user's rings may take together. It fails only on a shortage. */
int ring_read_budget(uint64_t *pages);
/* The most data pages, up to `wanted`, that each of `rings` rings can have within a budget. */
size_t ring_pages_within(uint64_t budget, size_t rings, size_t wanted);
/*
 * The same two, for choosing a first size, which ring_map_evenly() then corrects. They assume the
 * kernel's default for a setting that cannot be read.
 */
uint64_t ring_budget_pages(void);
size_t ring_pages_within_budget(size_t rings, size_t wanted);
/* Explains a failure of ring_map(). */
int ring_refusal(int rc, size_t rings, struct tally_error *err);
