/*
 * Reading a counter in user space, from the event's mmap page and the CPU's register. It is valid
 * only on the thread that the event counts: the kernel then changes the page only while that thread
 * is interrupted, so a compiler barrier is all the ordering that the sequence lock needs.
 */
#pragma once

#include "lib/api/cpu_access.h"
#include "lib/counter/sum.h"

enum {
    PAGE_CAN_READ = 1 << 2,   /* cap_user_rdpmc */
    PAGE_HAS_TIME = 1 << 3,   /* cap_user_time */
    PAGE_SHORT_TIME = 1 << 5, /* cap_user_time_short, Linux 5.9 */
    PAGE_TIME_CYCLES = 80,    /* the offsets of the two fields that came with it */
    PAGE_TIME_MASK = 88,
};

typedef struct perf_event_mmap_page event_page;

/* Without cap_user_time the times could not be updated, so read() is used. */
ALWAYS_INLINE bool user_read_possible(const event_page *page)
{
    return !(~page->capabilities & (PAGE_CAN_READ | PAGE_HAS_TIME)) && cpu_has_counter(page->index);
}

/* A relaxed atomic load would do, but for arm64 GCC spends an instruction on its address. */
ALWAYS_INLINE uint32_t load_once(const volatile uint32_t *word)
{
    return *word;
}

ALWAYS_INLINE uint64_t page_word(const event_page *page, size_t offset)
{
    uint64_t word;
    memcpy(&word, (const char *)page + offset, sizeof word);
    return word;
}

/* The nanoseconds since the kernel wrote the page's times. */
ALWAYS_INLINE uint64_t page_age(const event_page *page, uint64_t capabilities, uint64_t ticks)
{
    if (__builtin_expect((capabilities & PAGE_SHORT_TIME) != 0, CPU_TICKS_ARE_SHORT)) {
        uint64_t then = page_word(page, PAGE_TIME_CYCLES);
        ticks = then + ((ticks - then) & page_word(page, PAGE_TIME_MASK));
    }
    /* ticks * mult has up to 96 bits. The shift is at most 32, and the low half ends below it. */
    unsigned shift = page->time_shift;
    uint64_t high = ticks >> shift;
    uint64_t low = ticks - (high << shift);
    return page->time_offset + high * page->time_mult + (low * page->time_mult >> shift);
}

/*
 * False if the event is not on a counter that may be read now. The two functions are cpu_counter
 * and cpu_ticks everywhere but in tests.
 */
ALWAYS_INLINE bool user_read(const event_page *page, uint64_t (*counter)(uint32_t index),
                             uint64_t (*ticks)(void), struct reading *reading)
{
    uint32_t sequence;
    do {
        sequence = load_once(&page->lock);
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        /* Load it once, so that the value that is checked is the value that is used. */
        uint32_t index = load_once(&page->index);
        uint64_t capabilities = page->capabilities;
        if (UNLIKELY(!cpu_has_counter(index) || (~capabilities & (PAGE_CAN_READ | PAGE_HAS_TIME))))
            return false;
        /* The counter starts negative and is narrower than 64 bits, so extend its sign. */
        unsigned spare = -(unsigned)page->pmc_width & 63;
        int64_t count = (int64_t)(counter(index) << spare) >> spare;
        uint64_t age = page_age(page, capabilities, ticks());
        *reading = (struct reading){(uint64_t)page->offset + (uint64_t)count,
                                    page->time_enabled + age, page->time_running + age};
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
    } while (UNLIKELY(load_once(&page->lock) != sequence));
    return true;
}
