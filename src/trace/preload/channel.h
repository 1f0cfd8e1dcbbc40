/*
 * The memory that tally shares with every program under `record --alloc`. It is a System V segment,
 * so a program holds no descriptor. It has no lock, so a process may be killed at any point.
 *
 * A thread claims a cell, fills it, numbers it and marks it ready. tally reads `sequence`, and then
 * takes the ready cells below that number, in order. So it sees a cause before its effect.
 */
#pragma once

#include <stdint.h>

#define CHANNEL_VARIABLE "TALLY_ALLOC" /* the segment's id and the token, in hex, with a colon */

enum {
    CHANNEL_CELLS = 256,
    CHANNEL_STACK_BYTES = 127 << 10,
    CHANNEL_REGISTERS = 33,
    CHANNEL_FIRST_INTERVAL = 4 << 10,
    CHANNEL_DOUBLINGS = 7, /* of the interval, up to 512 KiB */
    CHANNEL_SAMPLES_PER_DOUBLING = 256,
    BLOCK_BUCKET_BITS = 15,
    BLOCK_LEVELS = 32,
    BLOCK_SLOTS = BLOCK_LEVELS << BLOCK_BUCKET_BITS,
    NO_SLOT = BLOCK_SLOTS,
};

/* Any other state is the pid of the process that is filling the cell. */
enum cell_state {
    CELL_FREE = 0,
    CELL_READY = -1,
    CELL_AWAITED = -2, /* it is ready, and its thread stands still until tally has taken it */
};

enum alloc_kind {
    ALLOC_BLOCK, /* these three have a stack */
    ALLOC_MAP,
    ALLOC_REMAP,
    ALLOC_FREE,
    ALLOC_UNMAP,
    ALLOC_EXEC, /* whatever the process had before is gone */
    ALLOC_KINDS,
};

struct alloc_change {
    uint32_t kind;
    uint32_t slot; /* names a block until it is freed */
    uint64_t sequence;
    uint64_t address, size;
    uint64_t interval; /* the mean bytes between samples; 0 if it was certain to be taken */
    /* The range that goes, as far as it was mapped by changes numbered below `old_sequence`. */
    uint64_t old_address, old_size, old_sequence;
};

enum message_flag {
    MESSAGE_NEW_CODE = 1,   /* the process may have mapped code since its last sample */
    MESSAGE_OWN_MALLOC = 2, /* the executable's allocator takes precedence over the library */
};

struct alloc_message {
    struct alloc_change change;
    uint64_t program; /* a new number after each fork or exec */
    uint64_t time, caller, thread_pointer;
    int32_t pid, tid;
    uint32_t flags, stack_size;
    char comm[16];
    uint64_t registers[CHANNEL_REGISTERS]; /* as a sample has them */
};

struct channel_cell {
    struct alloc_message message;
    char stack[CHANNEL_STACK_BYTES];
};

enum {
    CHANNEL_WATCHED = 4096
};

struct channel {
    uint64_t token;
    uint64_t pid_namespace; /* its inode, or 0 */
    uint64_t interval;      /* 0 lets it grow */
    uint32_t stack_bytes;
    uint32_t is_closed;
    uint32_t bell;                    /* a futex that wakes tally */
    uint32_t heartbeat, stalled_beat; /* they are equal once a thread has waited in vain */
    uint64_t sequence, programs, lost;
    uint64_t foreign; /* samples that were not sent, since their pids mean nothing to tally */
    int32_t states[CHANNEL_CELLS];
    uint8_t watched[CHANNEL_WATCHED]; /* by `program`: tally reads an interpreter at each sample */
    struct channel_cell cells[CHANNEL_CELLS];
};
