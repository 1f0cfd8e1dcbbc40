/*
 * A histogram of durations, whose memory is bounded however many there are. The count, the total
 * and the extremes are exact; a percentile is within 0.4%. A zeroed struct is empty.
 */
#pragma once

#include "base/util.h"

enum {
    DURATION_STEP_BITS = 7,
    DURATION_STEPS = 1 << DURATION_STEP_BITS, /* buckets for each power of two */
    DURATION_ROWS = 64 - DURATION_STEP_BITS + 1,
    DURATION_BUCKETS = DURATION_ROWS * DURATION_STEPS,
};

struct durations {
    uint64_t count, total, min, max;
    uint64_t *rows[DURATION_ROWS]; /* each is allocated at its first use */
};

void durations_fini(struct durations *durations);
/* Returns 0 or -ENOMEM. */
int durations_add(struct durations *durations, uint64_t ns);
int durations_add_many(struct durations *durations, uint64_t ns, uint64_t count);
/* The least duration that this percentage of them do not exceed; 0 if there are none. */
uint64_t durations_percentile(const struct durations *durations, double percent);
/* How many are at least `low` and below `high`. It is exact if both begin a bucket. */
uint64_t durations_between(const struct durations *durations, uint64_t low, uint64_t high);

/* Buckets are numbered in order of duration, and every power of two begins one. */
unsigned duration_bucket(uint64_t ns);
uint64_t duration_bucket_start(unsigned bucket);
