/* The statistics of tally compare, on seeded simulations whose truth is known. */
#include <math.h>

#include "cmd/compare/comparison.h"
#include "cmd/compare/schedule.h"
#include "metrics/statistics/normal.h"
#include "unit.h"

enum {
    TRIALS = 400,
    QUANTITIES = 4,
    MOST_ROUNDS = 120,
};

enum noise {
    STEADY,
    DRIFTING,    /* the load wanders, and grows */
    BURSTS,      /* it comes and goes, for a few runs at a time */
    RHYTHM,      /* every other run is slow */
    OUTLIERS,    /* one run in ten takes up to 20 times as long */
    TWO_LEVELS,  /* a run loses a time slice or does not */
    TIES,        /* a count that is now and then one more */
    MOSTLY_ZERO, /* a count of something rare */
    NOISES,
};

struct world {
    enum noise noise;
    double factor; /* of the later commands */
    size_t commands;
    size_t runs; /* 0: until tight */
    bool baseline;
    uint64_t random;
    double load[QUANTITIES];
    size_t ticks;
};

static double uniform(struct world *world)
{
    return (double)(schedule_random(&world->random) >> 11) / 0x1p53;
}

static double bell(struct world *world)
{
    double sum = -6;
    for (int i = 0; i < 12; i++)
        sum += uniform(world);
    return sum;
}

/* The quantities are independent, which is the hardest case for the shared risk. */
static double observe(struct world *world, double factor, double *load)
{
    double cost = 1e6 * factor * exp(0.01 * bell(world));
    double chance = uniform(world);
    switch (world->noise) {
    case DRIFTING:
        *load += 0.005 + 0.01 * bell(world);
        return cost * exp(*load);
    case BURSTS:
        *load = chance < 0.3 ? 1 - *load : *load;
        return cost * (1 + *load);
    case RHYTHM:
        return cost * (world->ticks % 2 ? 1.5 : 1);
    case OUTLIERS:
        return chance < 0.1 ? cost * (1 + 190 * chance) : cost;
    case TWO_LEVELS:
        return chance < 0.5 ? 2 * cost : cost;
    case TIES:
        return 5000 * factor + (chance < 0.5);
    case MOSTLY_ZERO:
        return (chance < 0.3) + (chance < 0.05);
    default:
        return cost;
    }
}

static void run_rounds(struct world *world, struct comparison *c, compared_command_vec *commands)
{
    struct schedule schedule = {.random = schedule_random(&world->random)};
    size_t most = world->runs ? world->runs : MOST_ROUNDS;
    for (c->rounds = 0; c->rounds < most && !schedule_is_done(&schedule, c->rounds);) {
        size_t order[8];
        schedule_order(&schedule, order, commands->len);
        for (size_t turn = 0; turn < commands->len; turn++, world->ticks++) {
            struct compared_command *compared = &commands->items[order[turn]];
            for (size_t i = 0; i < QUANTITIES; i++) {
                double value =
                    observe(world, compared->reference ? world->factor : 1, &world->load[i]);
                assert_int_equal(vec_push(&compared->measures[i].samples, value), 0);
            }
        }
        bool tight;
        if (schedule_should_check(&schedule, ++c->rounds) && !world->runs) {
            assert_int_equal(comparison_is_tight(c, 0.01, &tight), 0);
            schedule_record_check(&schedule, c->rounds, tight);
        }
    }
}

static void add_command(struct comparison *c, compared_command_vec *to,
                        struct compared_command compared)
{
    assert_int_equal(comparison_add_measures(c, &compared), 0);
    assert_int_equal(vec_push(to, compared), 0);
}

struct shares {
    double any_verdict, any_miss, first_found;
    double rounds;
};

static void run_trial(struct world *world, struct shares *shares)
{
    GUARD(comparison_fini) struct comparison c = {0};
    memset(world->load, 0, sizeof world->load);
    for (size_t i = 0; i < QUANTITIES; i++)
        assert_int_equal(
            vec_push(&c.quantities, (struct compared_quantity){.step = 1, .asked = !i}), 0);
    for (size_t i = 0; i < world->commands; i++)
        add_command(&c, &c.commands, (struct compared_command){0});
    if (world->baseline) {
        add_command(&c, &c.saved, (struct compared_command){.saved = true});
        run_rounds(world, &c, &c.saved);
    }
    for (size_t i = !world->baseline; i < world->commands; i++)
        c.commands.items[i].reference = world->baseline ? c.saved.items : c.commands.items;
    run_rounds(world, &c, &c.commands);
    assert_int_equal(comparison_estimate(&c), 0);
    bool verdict = false;
    bool miss = false;
    vec_each(command, &c.commands) {
        for (size_t i = 0; command->reference && i < QUANTITIES; i++) {
            const struct estimate *estimate = &command->measures[i].estimate;
            assert_true(estimate->known);
            verdict |= estimate->verdict != VERDICT_NO_DIFFERENCE;
            miss |= estimate->low > world->factor || estimate->high < world->factor;
        }
    }
    shares->any_verdict += verdict;
    shares->any_miss += miss;
    shares->first_found += vec_last(&c.commands)->measures->estimate.verdict == VERDICT_HIGHER;
    shares->rounds += (double)c.rounds;
}

static struct shares simulate(struct world world)
{
    struct shares sum = {0};
    world.random = 1;
    for (int i = 0; i < TRIALS; i++)
        run_trial(&world, &sum);
    return (struct shares){sum.any_verdict / TRIALS, sum.any_miss / TRIALS,
                           sum.first_found / TRIALS, sum.rounds / TRIALS};
}

static void check_false_verdicts(struct world world)
{
    double share = simulate(world).any_verdict;
    if (share > 0.05)
        print_message("noise %d, %zu commands, %zu runs: %.1f%% false\n", world.noise,
                      world.commands, world.runs, 100 * share);
    assert_true(share <= 0.05);
}

static void a_command_does_not_differ_from_itself(void **state)
{
    static const size_t runs[] = {4, 5, 10, 30};
    for (enum noise noise = 0; noise < NOISES; noise++)
        array_each(count, runs)
            check_false_verdicts((struct world){noise, 1, 2, *count});
    /* With fewer runs, noise of two levels can give the very samples that a true change would. */
    for (size_t count = 2; count < 4; count++) {
        check_false_verdicts((struct world){STEADY, 1, 2, count});
        check_false_verdicts((struct world){DRIFTING, 1, 2, count});
        check_false_verdicts((struct world){TIES, 1, 2, count});
    }
}

static void stopping_when_tight_adds_no_false_verdicts(void **state)
{
    for (enum noise noise = 0; noise < NOISES; noise++)
        check_false_verdicts((struct world){noise, 1, 2});
    assert_in_range(simulate((struct world){STEADY, 1, 2}).rounds, 20, 50);
}

static void more_commands_add_no_false_verdicts(void **state)
{
    check_false_verdicts((struct world){STEADY, 1, 6, 10});
    check_false_verdicts((struct world){DRIFTING, 1, 6, 10});
}

static void a_baseline_does_not_differ_from_its_own_command(void **state)
{
    static const enum noise noises[] = {STEADY, OUTLIERS, TWO_LEVELS, TIES, MOSTLY_ZERO};
    array_each(noise, noises)
        for (size_t runs = 5; runs <= 20; runs *= 2)
            check_false_verdicts((struct world){*noise, 1, 1, runs, true});
}

static void two_percent_is_found(void **state)
{
    assert_true(simulate((struct world){TIES, 1.02, 2, 3}).first_found == 1);
    assert_true(simulate((struct world){TIES, 1.02, 1, 5, true}).first_found == 1);
    assert_true(simulate((struct world){STEADY, 1.02, 2}).first_found > 0.95);
    assert_true(simulate((struct world){DRIFTING, 1.02, 2}).first_found > 0.95);
    assert_true(simulate((struct world){OUTLIERS, 1.02, 2}).first_found > 0.9);
}

static void the_intervals_hold_the_true_ratio(void **state)
{
    for (enum noise noise = 0; noise < TIES; noise++)
        assert_true(simulate((struct world){noise, 3, 2, 15}).any_miss <= 0.05);
}

#define SAMPLES(...)                                                              \
    &(sample_vec)                                                                 \
    {                                                                             \
        (double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double) \
    }

static struct estimate paired(const sample_vec *first, const sample_vec *later, double step)
{
    struct estimate estimate;
    assert_int_equal(
        estimate_ratio(&(struct ratio_input){first, later, true, step, 0.005}, &estimate), 0);
    return estimate;
}

static void counts_that_never_vary_are_exact(void **state)
{
    struct estimate e =
        paired(SAMPLES(800, 800, 800, 800, 800), SAMPLES(801, 801, 801, 801, 801), 1);
    assert_true(e.exact && e.verdict == VERDICT_HIGHER && e.low == e.high);
    assert_true(fabs(e.ratio - 1.00125) < 1e-12);
    e = paired(SAMPLES(800, 800), SAMPLES(801, 801), 1);
    assert_true(!e.exact && e.verdict == VERDICT_NO_DIFFERENCE);
    e = paired(SAMPLES(0.5, 0.5, 0.5), SAMPLES(0.75, 0.75, 0.75), 0);
    assert_true(!e.exact && e.verdict == VERDICT_NO_DIFFERENCE);
}

static void zeros_have_ratios_where_they_can(void **state)
{
    const sample_vec *none = SAMPLES(0, 0, 0, 0, 0);
    const sample_vec *some = SAMPLES(70, 71, 70, 69, 70);
    struct estimate e = paired(none, none, 1);
    assert_true(e.ratio == 1 && e.low == 1 && e.high == 1 && e.verdict == VERDICT_NO_DIFFERENCE);
    e = paired(none, some, 1);
    assert_true(isinf(e.low) && e.verdict == VERDICT_HIGHER);
    e = paired(some, none, 1);
    assert_true(e.ratio == 0 && e.low == 0 && e.high < 0.1 && e.verdict == VERDICT_LOWER);
}

static void a_missing_sample_takes_its_partner_with_it(void **state)
{
    assert_true(fabs(paired(SAMPLES(10, NAN, 30), SAMPLES(20, 999, 60), 1).ratio - 2) < 1e-12);
    assert_false(paired(SAMPLES(10, NAN, 30), SAMPLES(20, 40, NAN), 1).known);
}

static void a_summary_is_not_moved_by_an_outlier(void **state)
{
    struct sample_summary s;
    assert_int_equal(estimate_summary(SAMPLES(100, 104, NAN, 98, 102, 900, 96), 1, &s), 0);
    assert_true(s.count == 6 && s.median == 101 && s.outliers == 1 && s.min == 96 && s.max == 900);
    assert_true(fabs(s.spread - 3 * 1.4826) < 1e-9);
}

static void each_command_leads_each_other_half_the_time(void **state)
{
    struct schedule schedule = {.random = 7};
    int leads[4][4] = {{0}};
    for (int round = 0; round < SCHEDULE_BLOCK; round++) {
        size_t order[4];
        schedule_order(&schedule, order, 4);
        for (int i = 0; i < 4; i++)
            for (int j = i + 1; j < 4; j++)
                leads[order[i]][order[j]]++;
    }
    for (int i = 0; i < 16; i++)
        assert_int_equal(leads[i / 4][i % 4], i / 4 == i % 4 ? 0 : SCHEDULE_BLOCK / 2);
}

static void the_functions_match_the_tables(void **state)
{
    static const double quantiles[][3] = {{0.025, 1, 12.7062},
                                          {0.025, 2, 4.3027},
                                          {0.005, 5, 4.0321},
                                          {0.0005, 10, 4.5869},
                                          {0.025, 120, 1.9799}};
    array_each(row, quantiles)
        assert_true(fabs(student_quantile((*row)[0], (*row)[1]) - (*row)[2]) < 1e-4);
    assert_true(fabs(normal_quantile(0.025) - 1.959964) < 1e-6);
    assert_true(fabs(normal_quantile(1e-12) - 7.034484) < 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_command_does_not_differ_from_itself),
        cmocka_unit_test(stopping_when_tight_adds_no_false_verdicts),
        cmocka_unit_test(more_commands_add_no_false_verdicts),
        cmocka_unit_test(a_baseline_does_not_differ_from_its_own_command),
        cmocka_unit_test(two_percent_is_found),
        cmocka_unit_test(the_intervals_hold_the_true_ratio),
        cmocka_unit_test(counts_that_never_vary_are_exact),
        cmocka_unit_test(zeros_have_ratios_where_they_can),
        cmocka_unit_test(a_missing_sample_takes_its_partner_with_it),
        cmocka_unit_test(a_summary_is_not_moved_by_an_outlier),
        cmocka_unit_test(each_command_leads_each_other_half_the_time),
        cmocka_unit_test(the_functions_match_the_tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
