#include "cmd/compare/schedule.h"

enum {
    FIRST_CHECK = 8
};

/* SplitMix64. */
uint64_t schedule_random(uint64_t *state)
{
    uint64_t word = *state += 0x9e3779b97f4a7c15ULL;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9ULL;
    word = (word ^ word >> 27) * 0x94d049bb133111ebULL;
    return word ^ word >> 31;
}

static struct schedule_draw draw(struct schedule *schedule)
{
    if (!schedule->left) {
        for (size_t i = 0; i < SCHEDULE_BLOCK; i++)
            schedule->block[i] = (struct schedule_draw){
                i % 2 ? schedule->block[i - 1].seed : schedule_random(&schedule->random), i % 2};
        schedule->left = SCHEDULE_BLOCK;
    }
    size_t pick = schedule_random(&schedule->random) % schedule->left;
    struct schedule_draw drawn = schedule->block[pick];
    schedule->block[pick] = schedule->block[--schedule->left];
    return drawn;
}

void schedule_order(struct schedule *schedule, size_t *order, size_t count)
{
    struct schedule_draw drawn = draw(schedule);
    for (size_t i = 0; i < count; i++) {
        size_t other = schedule_random(&drawn.seed) % (i + 1);
        order[i] = other < i ? order[other] : i;
        order[other] = i;
    }
    for (size_t i = 0; drawn.reversed && i < count / 2; i++) {
        size_t early = order[i];
        order[i] = order[count - 1 - i];
        order[count - 1 - i] = early;
    }
}

bool schedule_should_check(const struct schedule *schedule, size_t rounds)
{
    return !schedule->last_round && rounds >= max_u64(schedule->next_check, FIRST_CHECK);
}

void schedule_record_check(struct schedule *schedule, size_t rounds, bool tight)
{
    schedule->next_check = rounds + rounds / 4;
    /*
     * The first tight interval is often a lucky one, so run 50% more rounds to outweigh the luck.
     */
    if (tight)
        schedule->last_round = rounds + rounds / 2;
}

bool schedule_is_done(const struct schedule *schedule, size_t rounds)
{
    return schedule->last_round && rounds >= schedule->last_round;
}
