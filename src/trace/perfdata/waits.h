/*
 * What a --wall recording says about waits, beyond their times and stacks: the raw data of its
 * samples of time off the CPU, and the payloads of its sections. docs/recording.md describes them.
 */
#pragma once

#include <stdint.h>

enum wait_ending {
    WAIT_ENDING_UNSEEN, /* no wake-up was recorded, or the thread was only preempted */
    WAIT_GOES_ON,       /* a later sample has the rest of this wait */
    WAIT_ENDED_BY_TASK,
    WAIT_ENDED_BY_INTERRUPT,
};

/* The raw data of a sample of off-cpu-waiting. Later versions may append to it. */
struct __attribute__((packed)) wait_details {
    uint64_t argument;  /* the first of the system call, such as a futex's address; or 0 */
    uint32_t waker;     /* its tid, with WAIT_ENDED_BY_TASK */
    uint32_t queued_ns; /* the last part of the period, after the wake-up */
    uint32_t ending;
};

enum {
    WALL_HAS_WAKEUPS = 1 << 0,
    WALL_HAS_EVERY_TASK = 1 << 1, /* the target was whole CPUs */
};

/* SECTION_WALL, before any sample. */
struct wall_section {
    uint32_t flags;
    uint32_t command; /* its pid; 0 if there was none, or if it only set the duration */
};

/* SECTION_GAP: a time in which switches are missing. */
struct gap_section {
    uint64_t start, end;
    uint32_t is_loss; /* otherwise sampling was off */
    uint32_t unused;
};

/* SECTION_ARGUMENTS is this, and then each argument with its NUL, `size` bytes in all. */
struct arguments_section {
    uint64_t time; /* of the record of the exec; 0 for a process that ran already */
    uint32_t pid, size;
};

/* SECTION_OBJECT is this, and then the name of the variable at that address, and a NUL. */
struct object_section {
    uint64_t address;
    uint32_t pid, unused;
};

/* SECTION_QUEUED has many of these: the kernel's own sum of a thread's time on run queues. */
struct queued_reading {
    uint64_t time, queued_ns;
    uint32_t tid, unused;
};
