/* The stages between the rings and the file: time order, address spaces, unwinding, names. */
#pragma once

#include "stacks/native/walk.h"
#include "symbols/image/kallsyms.h"
#include "trace/perfdata/writer.h"
#include "trace/recorder/setup.h"
#include "trace/sources/capture.h"

enum {
    NAME_SLOTS = 8192
};

struct name_slot {
    uint64_t addr, version;
};

struct recorder {
    const struct setup *setup;
    struct capture *capture;
    struct writer *writer;
    struct notes *notes;
    struct image_table images;
    struct process_table processes;
    struct walker *walker;
    uint64_t *chain;
    int64_t max_stack; /* the frames at which the kernel ends a chain */
    int failure;

    /* Records wait here for one batch, since an earlier one may still be in another CPU's ring. */
    VEC(const struct captured *) waiting;
    struct batch *held;
    uint64_t now; /* of the latest record */

    pid_vec loading; /* tasks that have executed a program and mapped nothing of it yet */
    bool unwatched;  /* the kernel has stopped following some task */

    struct name_slot *named;        /* addresses whose names are already seen to */
    VEC(uint64_t) kernel_addresses; /* that are not, yet */
    struct kallsyms kallsyms;
    bool kernel_announced;
    struct buf names; /* for the next section */

    uint64_t enabled_since,
        enabled_until; /* the latest span of sampling; it lasts if until is UINT64_MAX */
    uint64_t samples, stacks[STACK_QUALITIES];
    uint64_t first_period; /* what the first event's samples stand for */
    uint64_t stackless_ns; /* of --wall */
    uint64_t lost, lost_sideband, throttled, dropped;
};

int recorder_init(struct recorder *recorder, const struct setup *setup, struct capture *capture,
                  struct writer *writer, struct notes *notes);
void recorder_fini(struct recorder *recorder);

/* Adds the tasks and mappings that the target already has. */
void recorder_add_existing(struct recorder *recorder);
/* Takes what the capture has queued. */
void recorder_work(struct recorder *recorder);
/* Makes the file hold everything up to now. */
void recorder_flush(struct recorder *recorder);
/* After the capture has stopped. */
void recorder_finish(struct recorder *recorder, uint64_t end);
/* Sampling was turned on or off at that time of clock_now(). */
void recorder_switch(struct recorder *recorder, bool on, uint64_t now);

/* For the files of this folder. */

/* Keeps the first failure, for the session to act on. */
static inline void recorder_check(struct recorder *recorder, int rc)
{
    if (rc < 0 && !recorder->failure)
        recorder->failure = rc;
}

int recorder_apply(void *context, const struct sideband *seen);
void recorder_emit(struct recorder *recorder, uint32_t event, const struct sample *sample,
                   uint16_t cpu_mode, enum stack_quality quality);

/* names.c: makes sure that the file gets the name of the code at each of the addresses. */
void names_note(struct recorder *recorder, const struct thread *thread, const uint64_t *chain,
                size_t len);
void names_flush(struct recorder *recorder, bool last);

/* off_cpu.c: the time between a thread's leaving a CPU and its return, for --wall. */
void off_cpu_stack(struct recorder *recorder, struct thread *thread, const struct sample *sample,
                   enum stack_quality quality);
void off_cpu_leave(struct recorder *recorder, struct thread *thread, uint64_t time, bool preempted);
void off_cpu_return(struct recorder *recorder, struct thread *thread, uint64_t time);
/* Writes the part of each absence that lies before `time`, if it is at least that long. */
void off_cpu_flush(struct recorder *recorder, uint64_t time, uint64_t least);
void off_cpu_free(struct off_cpu *off_cpu);
