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
    size_t next_look, last_round;
};

/*
 * Fills in the next round's order. It is random, so that no rhythm of the machine favours a
 * command, and balanced: in four rounds each command runs twice before any other.
 */
void schedule_order(struct schedule *schedule, size_t *order, size_t count);

/* Whether to judge the intervals after so many rounds. If so, call schedule_judge(). */
bool schedule_wants_look(const struct schedule *schedule, size_t rounds);
void schedule_judge(struct schedule *schedule, size_t rounds, bool tight);
bool schedule_is_done(const struct schedule *schedule, size_t rounds);

uint64_t schedule_random(uint64_t *state);
