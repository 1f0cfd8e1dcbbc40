/* The order of the commands in each round, and when the rounds are enough. */
#pragma once

#include "base/util.h"

enum {
    SCHEDULE_BLOCK = 4
};

/* Set `random` to any seed, and zero the rest. */
struct schedule {
    uint64_t random;
    struct schedule_draw {
        uint64_t seed;
        bool reversed;
    } block[SCHEDULE_BLOCK];
    size_t left;
    size_t next_check, last_round;
};

/*
 * Fills in the next round's order. The order is random, so that periodic load favours no command.
 * It is also balanced: in each four rounds, every command runs before every other twice.
 */
void schedule_order(struct schedule *schedule, size_t *order, size_t count);

/* Whether to check the intervals after this many rounds. If so, call schedule_record_check(). */
bool schedule_should_check(const struct schedule *schedule, size_t rounds);
void schedule_record_check(struct schedule *schedule, size_t rounds, bool tight);
bool schedule_is_done(const struct schedule *schedule, size_t rounds);

uint64_t schedule_random(uint64_t *state);
