/* The few instructions that differ between architectures, for reading counters without libc. */
#pragma once

#include <sys/syscall.h>

#include "base/util.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

#if defined(__x86_64__)

#define CPU_READS_COUNTERS 1
#define CPU_TICKS_ARE_SHORT 0

/* `index` is the mmap page's: the counter's number plus one. */
ALWAYS_INLINE uint64_t cpu_counter(uint32_t index)
{
    uint32_t low;
    uint32_t high;
    __asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(index - 1) : "memory");
    return (uint64_t)high << 32 | low;
}

ALWAYS_INLINE bool cpu_has_counter(uint32_t index)
{
    return index != 0;
}

ALWAYS_INLINE uint64_t cpu_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

ALWAYS_INLINE uintptr_t cpu_thread_pointer(void)
{
    uintptr_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* Unlike libc's read(), it is no cancellation point, leaves errno alone, and adds no call. */
ALWAYS_INLINE long cpu_read(int fd, void *to, size_t size)
{
    long result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"((long)SYS_read), "D"((long)fd), "S"(to), "d"(size)
                     : "rcx", "r11", "memory");
    return result;
}

#elif defined(__aarch64__)

#define CPU_READS_COUNTERS 1
#define CPU_TICKS_ARE_SHORT 1 /* the timer may have as few as 56 bits */

/*
 * A register's name is part of the instruction, so this jumps into a table of 16-byte entries:
 * the 31 event counters, then the cycle counter. "hint 36" is a landing pad where BTI is on.
 */
ALWAYS_INLINE uint64_t cpu_counter(uint32_t index)
{
    uint64_t value;
    __asm__ volatile(
        "adr %0, 1f - 16\n"
        "add %0, %0, %w1, uxtw #4\n"
        "br %0\n"
        "1:\n"
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,"
        "27,28,29,30\n"
        "hint 36\n"
        "mrs %0, pmevcntr\\n\\()_el0\n"
        "b 2f\n"
        "nop\n"
        ".endr\n"
        "hint 36\n"
        "mrs %0, pmccntr_el0\n"
        "2:"
        : "=&r"(value)
        : "r"(index)
        : "memory");
    return value;
}

/* Above 32 is Armv9.4's instruction counter, which is left to read(). */
ALWAYS_INLINE bool cpu_has_counter(uint32_t index)
{
    return index - 1 < 32;
}

ALWAYS_INLINE uint64_t cpu_ticks(void)
{
    uint64_t ticks;
    /* Without the barrier the timer may be read before the page was. */
    __asm__ volatile("isb\nmrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
    return ticks;
}

ALWAYS_INLINE uintptr_t cpu_thread_pointer(void)
{
    return (uintptr_t)__builtin_thread_pointer();
}

ALWAYS_INLINE long cpu_read(int fd, void *to, size_t size)
{
    register long number __asm__("x8") = SYS_read;
    register long result __asm__("x0") = fd;
    register void *buffer __asm__("x1") = to;
    register size_t len __asm__("x2") = size;
    __asm__ volatile("svc 0" : "+r"(result) : "r"(number), "r"(buffer), "r"(len) : "memory");
    return result;
}

#else

#define CPU_READS_COUNTERS 0
#define CPU_TICKS_ARE_SHORT 0

ALWAYS_INLINE uint64_t cpu_counter(uint32_t index)
{
    return 0;
}

ALWAYS_INLINE bool cpu_has_counter(uint32_t index)
{
    return false;
}

ALWAYS_INLINE uint64_t cpu_ticks(void)
{
    return 0;
}

ALWAYS_INLINE uintptr_t cpu_thread_pointer(void)
{
    return 1;
}

ALWAYS_INLINE long cpu_read(int fd, void *to, size_t size)
{
    return read(fd, to, size);
}

#endif
