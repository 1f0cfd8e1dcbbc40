/* Which samples of a recording count. A zeroed struct lets all through. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/notes.h"
#include "base/vec.h"
#include "sys/cpuset.h"

enum filter_kind {
    FILTER_TIME, /* "START,END" or "+START,+END" in seconds, or such as "10%-20%" and "10%/2" */
    FILTER_PIDS,
    FILTER_TIDS,
    FILTER_CPUS,
    FILTER_COMMS,
    FILTER_FILES, /* these two are of the running function */
    FILTER_SYMBOLS,
    FILTER_KINDS
};

struct time_range {
    uint64_t from, to; /* both included */
    bool is_relative;  /* they count from the recording's start */
    double from_share, to_share;
};

typedef VEC(uint32_t) id_vec;

struct filter {
    struct arena arena;
    bool active;
    const char *options; /* "--comms cc1 --cpu 0", or NULL */
    VEC(struct time_range) times;
    bool by_share; /* the ranges are shares of the whole */
    id_vec pids, tids;
    struct cpuset *cpus;
    string_vec comms, files, symbols;
};

void filter_fini(struct filter *filter);
/* `text` is as perf's flag for that kind has it. */
int filter_add(struct filter *filter, enum filter_kind kind, const char *text,
               struct tally_error *err);

/* Adds a note if the ranges of time lie outside the recording, which spans these times. */
void filter_check_times(const struct filter *filter, uint64_t start, uint64_t end,
                        struct notes *notes);

/*
 * `start` is the recording's, for relative ranges. `first` and `last` are the times of its first
 * and last samples, for ranges given as shares.
 */
bool filter_passes_time_and_cpu(const struct filter *filter, uint64_t time, uint32_t cpu,
                                uint64_t start, uint64_t first, uint64_t last);
/* Returns how much of a span lies in the ranges of time, and moves `end` to the end of that. */
uint64_t filter_clip_span(const struct filter *filter, uint64_t length, uint64_t *end,
                          uint64_t start, uint64_t first, uint64_t last);
bool filter_passes_thread(const struct filter *filter, uint32_t pid, uint32_t tid,
                          const char *comm);
bool filter_passes_code(const struct filter *filter, const char *file, const char *path,
                        const char *name);
