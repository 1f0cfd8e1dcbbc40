/*
 * Recordings of counts, as `stat record` makes them. After the events come rounds, each with the
 * counts so far for every event, CPU and thread. docs/output.md describes what tally adds.
 */
#pragma once

#include "base/notes.h"
#include "lib/counter/sum.h"
#include "sys/topology.h"
#include "trace/perfdata/reader.h"

enum {
    FEATURE_CPU_TOPOLOGY = 13,
    FEATURE_NUMA_TOPOLOGY = 14,
    FEATURE_STAT = 19,

    RECORD_THREAD_MAP = 73,
    RECORD_CPU_MAP = 74,
    RECORD_STAT = 76,
    RECORD_STAT_ROUND = 77,
    UPDATE_UNIT = 0,
    UPDATE_SCALE = 1,
    CONFIG_BREAKDOWN = 0,
    CONFIG_INTERVAL = 1,
    CONFIG_SCALE = 2,
    /* The other values of CONFIG_BREAKDOWN differ between perf's versions. */
    PERF_BY_CPU = 0,
    PERF_TOTALS = 1,
    PERF_BY_SOCKET = 2,
    PERF_BY_DIE = 3,
    ROUND_FINAL = 1,

    /* Texts, each with a NUL: the CPU breakdown, the task breakdown, the title, the target. */
    SECTION_COUNTED_TARGET = 32,
    SECTION_CPU_LOCATION = 33, /* u32 CPU, struct cpu_location */
    /* In each round: u64 ns with counting on, u32 flags, u32 state; texts: cgroup, reason, fix. */
    SECTION_COUNTED_EVENT = 34,
};

enum counted_flag {
    COUNTED_ON = 1 << 0,       /* at some time in the round */
    COUNTED_ESTIMATE = 1 << 1, /* whatever its times say */
    COUNTED_SKEWED = 1 << 2,   /* its two times come from different reads */
    COUNTED_FAILED = 1 << 3,   /* it could not be read */
    COUNTED_PER_CPU = 1 << 4,  /* each CPU's count is scaled by itself */
    COUNTED_SYSTEM_WIDE = 1 << 5,
    COUNTED_SNAPSHOT = 1 << 6,
    COUNTED_DEFAULT = 1 << 7, /* the user did not name it */
    COUNTED_BY_TOOL = 1 << 8, /* not by a perf event */
    COUNTED_RUSAGE = 1 << 9,
    COUNTED_PROCFS = 1 << 10,
    COUNTED_POWERCAP = 1 << 11,
    COUNTED_USER_ONLY = 1 << 12,  /* as a fallback */
    COUNTED_EVERY_TASK = 1 << 13, /* so the tasks that did not run get no rows */
};

/* What a recording has for an event besides its attr and its name. No text is NULL. */
struct counted_event {
    const char *unit;
    double scale;
    /* perf's recordings lack the rest. */
    const char *cgroup;
    uint32_t flags;
    struct absence absent; /* its state is TALLY_COUNTED if the event is not absent */
};

/* As in the record. A tid of 0 or less stands for no single thread. */
struct counted_thread {
    int64_t tid;
    char comm[COMM_SIZE];
};

struct stored_count {
    uint32_t event, thread; /* indices */
    int cpu;                /* -1 for all */
    struct reading reading;
    struct reading before; /* in the round before */
};

struct count_round {
    VEC(struct counted_event) events;
    VEC(struct counted_thread) threads;
    VEC(struct stored_count) counts;
    struct map count_index;
    uint64_t time_ns; /* since the start */
    uint64_t on_ns;   /* the part of that time with counting on */
    bool is_final;    /* the only round, and not an interval */
};

/* What holds for every round. The texts are "" in perf's recordings, but for `by_cpu`. */
struct counted_target {
    const char *by_cpu, *by_task; /* the breakdown, by its key in JSON */
    const char *title, *words;
};

void count_round_fini(struct count_round *round);
/* Finds the count, or adds one of 0. NULL without memory. */
struct stored_count *count_round_find(struct count_round *round, uint32_t event, int cpu,
                                      uint32_t thread);

/* Writing; counts_write.c. */

struct writer;

/* Call it before writer_begin(). These two read this machine's topology, and fail on a shortage. */
int counts_add_features(struct writer *writer);
/* Call it once, before the first round is written. */
int counts_write_start(struct writer *writer, const struct count_round *first,
                       const struct counted_target *target, uint64_t interval_ms, int cache_level);
void counts_write_round(struct writer *writer, const struct count_round *round);

/* Reading; counts_read.c. Set `reader`, and zero the rest. */

struct count_reader {
    struct perfdata_reader *reader;
    struct count_round round;
    struct counted_target target;
    bool is_tallys;
    /* By CPU, LIMIT_CPUS of them; NULL if the recording has none. */
    struct cpu_location *locations;
    bool has_nodes;
    struct notes notes; /* the recorder's */
    uint64_t rounds;
};

/* Whether a reader that has just been opened holds counts. It may wait for a pipe's first event. */
bool reader_has_counts(struct perfdata_reader *reader);
void count_reader_fini(struct count_reader *counts);
/* Returns 1 with the next round, 0 at the end, or an error. */
int count_reader_next(struct count_reader *counts, struct tally_error *err);
