/* What the files that build a timeline share. */
#pragma once

#include "base/map.h"
#include "model/timeline/timeline.h"
#include "trace/perfdata/waits.h"

/* The `end` and `woken` of a wait that has had none yet. */
#define NOT_YET UINT64_MAX

struct recorded_arguments {
    struct arguments_section header;
    const char *bytes; /* followed by a NUL */
};

/* A wake-up can be recorded just before its thread has left the CPU. */
struct early_wakeup {
    uint64_t time;
    uint32_t waker;
    enum waker_kind kind;
};

struct timeline_reader {
    struct timeline *timeline;
    struct loader *loader;
    struct replay *replay;
    struct map thread_by_tid, process_by_pid; /* the latest with each id */
    struct map objects;                       /* by object_key() */
    VEC(struct early_wakeup) early;           /* by the thread's index */
    VEC(uint64_t) latest;                     /* the time of each CPU's latest record */
    VEC(struct recorded_arguments) arguments;
    VEC(struct queued_reading) readings;
    struct wall_section wall;
    bool has_wall_section, has_spans, has_switches, has_losses;
    pid_t launched;       /* the pid of the first exec, or of perf's own child */
    uint64_t launch_time; /* of the command's first exec */
    uint64_t last_time;
    uint32_t last_exit; /* a thread */
};

static inline uint64_t object_key(pid_t pid, uint64_t address)
{
    return hash_word(address) + (uint64_t)pid;
}

/* A thread that is killed in a wait exits within this time of its arrival. */
#define DYING_NS NS_PER_MS

/* records.c */
int timeline_take_record(struct timeline_reader *reader, struct replayed_record *record);

/* sections.c */
int timeline_take_section(struct timeline_reader *reader, struct replayed_section section);
/* Finds or adds the entry of the timeline's `objects`. */
int timeline_find_object(struct timeline_reader *reader, pid_t pid, uint64_t address,
                         uint32_t *object);
int timeline_apply_arguments(struct timeline_reader *reader);

/* inference.c: fills in what the records of wake-ups leave open. It sorts the readings. */
int timeline_infer(struct timeline_reader *reader);
