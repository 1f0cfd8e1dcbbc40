/*
 * Adds to the samples of page faults what the CPU would have added. The reader gets a ring of its
 * own, which is filled from the kernel's whenever the reader wakes.
 *
 *   DRIVER_BRANCHES  the words of each branch stack: from, to and flags, separated by spaces
 *   DRIVER_LOAD      the latency and the data source of each load
 *   DRIVER_STORE     the same for each store
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver.h"

enum {
    MOST_EVENTS = 64,
    MOST_BRANCH_WORDS = 3 * 32,
    RECORD_WORDS = 8192 + MOST_BRANCH_WORDS + 2,
    ONE_WORD_FIELDS = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                      PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD,
};

static struct enriched_event {
    uint64_t id, sample_type;
    enum access access;
} enriched[MOST_EVENTS];

static struct ring_pair {
    struct perf_event_mmap_page *kernel, *reader;
} rings[MOST_EVENTS];

static size_t event_count, ring_count;

void records_enrich(int fd, uint64_t sample_type, enum access access)
{
    if (event_count == MOST_EVENTS || ioctl(fd, PERF_EVENT_IOC_ID, &enriched[event_count].id) < 0)
        abort();
    enriched[event_count].sample_type = sample_type;
    enriched[event_count++].access = access;
}

static size_t read_words(const char *name, uint64_t *words, size_t most)
{
    size_t count = 0;
    for (char *text = getenv(name); text && *text && count < most;)
        words[count++] = strtoull(text, &text, 0);
    return count;
}

/* False if the sample is to be dropped. */
static bool enrich(const struct enriched_event *event, uint64_t *words)
{
    struct perf_event_header header;
    memcpy(&header, words, sizeof header);
    uint64_t type = event->sample_type;
    uint64_t *end = words + (header.size / sizeof *words);
    if (event->access && type & PERF_SAMPLE_DATA_SRC) {
        uint64_t told[2] = {0};
        read_words(event->access == ACCESS_STORE ? "DRIVER_STORE" : "DRIVER_LOAD", told, 2);
        uint64_t *source = end - 1 - !!(type & PERF_SAMPLE_PHYS_ADDR);
        *source = told[1];
        if (type & PERF_SAMPLE_WEIGHT)
            source[-1] = told[0];
    }
    if (type & PERF_SAMPLE_BRANCH_STACK) {
        uint64_t stack[1 + MOST_BRANCH_WORDS];
        stack[0] = read_words("DRIVER_BRANCHES", stack + 1, MOST_BRANCH_WORDS) / 3;
        size_t added = 1 + (3 * stack[0]);
        uint64_t *at = words + 1 + __builtin_popcountll(type & ONE_WORD_FIELDS);
        at += type & PERF_SAMPLE_CALLCHAIN ? 1 + *at : 0;
        memmove(at + added, at, (size_t)(end - at) * sizeof *words);
        memcpy(at, stack, added * sizeof *words);
        size_t size = header.size + (added * sizeof *words);
        if (size > UINT16_MAX)
            abort();
        header.size = (uint16_t)size;
        memcpy(words, &header, sizeof header);
    }
    return event->access != ACCESS_AUXILIARY;
}

static uint64_t *word_at(struct perf_event_mmap_page *page, uint64_t position)
{
    return (void *)((char *)page + page->data_offset + (position % page->data_size));
}

static size_t size_of(const uint64_t *record)
{
    return *record >> 48;
}

static void forward(struct perf_event_mmap_page *from, struct perf_event_mmap_page *to)
{
    static uint64_t words[RECORD_WORDS];
    while (from->data_tail < __atomic_load_n(&from->data_head, __ATOMIC_ACQUIRE)) {
        size_t size = size_of(word_at(from, from->data_tail));
        for (size_t at = 0; at < size; at += sizeof *words)
            words[at / sizeof *words] = *word_at(from, from->data_tail + at);
        bool keeps = true;
        for (size_t i = 0; i < event_count; i++)
            if ((uint32_t)words[0] == PERF_RECORD_SAMPLE && words[1] == enriched[i].id)
                keeps = enrich(&enriched[i], words);
        if (to->data_head + size_of(words) - to->data_tail > to->data_size)
            return;
        for (size_t at = 0; keeps && at < size_of(words); at += sizeof *words)
            *word_at(to, to->data_head + at) = words[at / sizeof *words];
        to->data_head += keeps ? size_of(words) : 0;
        __atomic_store_n(&from->data_tail, from->data_tail + size, __ATOMIC_RELEASE);
    }
}

EXPORTED void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    void *(*real)(void *, size_t, int, int, int, off_t) = dlsym(RTLD_NEXT, "mmap");
    struct perf_event_mmap_page *kernel = real(addr, len, prot, flags, fd, offset);
    if (kernel == MAP_FAILED || !event_count || !is_modelled(fd))
        return kernel;
    struct perf_event_mmap_page *reader = real(NULL, len, prot, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (reader == MAP_FAILED || ring_count == MOST_EVENTS)
        abort();
    reader->data_offset = kernel->data_offset;
    reader->data_size = kernel->data_size;
    rings[ring_count++] = (struct ring_pair){kernel, reader};
    return reader;
}

EXPORTED int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
    int count = epoll_pwait(epfd, events, maxevents, timeout, NULL);
    for (size_t i = 0; i < ring_count; i++)
        forward(rings[i].kernel, rings[i].reader);
    return count;
}
