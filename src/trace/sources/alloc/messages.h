/*
 * Turns the channel's messages into records of samples, tasks and mappings. The target can write
 * anything there at any time, so each message is copied and then checked. One thread at a time.
 */
#pragma once

#include "base/map.h"
#include "trace/preload/channel.h"
#include "trace/sources/pause/mappings.h"
#include "trace/sources/pause/output.h"

struct sending_thread {
    pid_t tid;
    char comm[COMM_SIZE];
};

struct sender {
    pid_t pid; /* 0 if the entry is free */
    uint64_t program;
    bool has_ended;
    uint64_t mappings_due;
    struct python_key key;
    bool is_known; /* /proc has shown that it has the channel */
    struct known_mappings mappings;
    VEC(struct sending_thread) threads;
    struct map by_tid;
};

/* Set the first four, call output_init(), and zero the rest. */
struct alloc_reader {
    struct channel *channel;
    int segment;
    /* Returns once the recorder has dealt with all that was queued. */
    int (*settle)(struct alloc_reader *reader);
    bool is_enabled; /* atomic */
    struct pause_output output;

    VEC(struct sender) senders;
    struct map by_pid;
    uint64_t time; /* of the latest record */
    struct buf maps, snapshot;
    struct python_walk walk;
    char stack[CHANNEL_STACK_BYTES];

    uint64_t damaged, unplaced; /* messages */
    char own_malloc[COMM_SIZE]; /* the first program that has one */
};

void alloc_reader_fini(struct alloc_reader *reader);
/* Takes the cells that are ready, and returns how many, or a shortage. */
int alloc_reader_drain(struct alloc_reader *reader);
/* Ends the processes that have gone, and frees the cells that they held. */
int alloc_reader_sweep(struct alloc_reader *reader);
/* Frees the blocks of a process whose new program lacks the library, and so cannot say so. */
int alloc_reader_see_exec(struct alloc_reader *reader, pid_t pid);
