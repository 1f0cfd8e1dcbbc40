#include <math.h>

#include "lib/counter/sum.h"
#include "unit.h"

#define SECOND NS_PER_SEC

static const struct resolved_event event = {0};
static const struct event_part plain = {.scale = 1};

static struct tally_value add_up(struct series series, const struct reading *readings, size_t count)
{
    struct sum sum = {0};
    series.event = &event;
    series.part = series.part ? series.part : &plain;
    for (size_t i = 0; i < count; i++)
        sum_add(&sum, readings[i], false);
    return sum_value(&sum, &series);
}

#define ADD_UP(series, ...) \
    add_up(series, (struct reading[]){__VA_ARGS__}, ARRAY_LEN(((struct reading[]){__VA_ARGS__})))

static const struct series of_task = {.scope = SCOPE_TASK};
static const struct series of_cpus = {.scope = SCOPE_CPU};

static void a_full_run_is_exact(void **state)
{
    struct tally_value value = ADD_UP(of_task, {(1ULL << 60) + 1, SECOND, SECOND});
    assert_int_equal(value.state, TALLY_COUNTED);
    assert_int_equal(value.raw, (1ULL << 60) + 1);
}

static void scaling_does_not_overflow(void **state)
{
    struct tally_value value = ADD_UP(of_task, {1ULL << 62, 86400 * SECOND, 10800 * SECOND});
    assert_int_equal(value.state, TALLY_ESTIMATED);
    assert_int_equal(value.raw, 1ULL << 62);
    assert_true(value.value == 0x1p65);
}

static void an_event_that_never_ran_has_no_value(void **state)
{
    struct tally_value value = ADD_UP(of_task, {0, SECOND, 0});
    assert_int_equal(value.state, TALLY_NEVER_SCHEDULED);
    assert_true(isnan(value.value));
}

static void a_task_that_never_ran_counts_zero(void **state)
{
    struct tally_value value = ADD_UP(of_task, {0, 0, 0});
    assert_int_equal(value.state, TALLY_COUNTED);
    assert_true(value.value == 0);
}

static void cpus_are_scaled_and_then_added(void **state)
{
    assert_true(ADD_UP(of_cpus, {100, 1000, 100}, {100, 1000, 1000}).value == 1100);
}

static void a_cpu_that_never_ran_makes_the_sum_an_estimate(void **state)
{
    struct tally_value value = ADD_UP(of_cpus, {100, 1000, 1000}, {0, 1000, 0});
    assert_int_equal(value.state, TALLY_ESTIMATED);
    assert_true(value.value == 200);
}

static void time_on_another_kind_of_core_is_not_multiplexing(void **state)
{
    struct series hybrid = {.scope = SCOPE_TASK, .skewed = true};
    struct tally_value value =
        ADD_UP(hybrid, {3000, SECOND, SECOND / 4}, {1000, 0, SECOND * 3 / 4 - 900});
    assert_int_equal(value.state, TALLY_COUNTED);
    assert_true(value.value == 4000);

    value = ADD_UP(hybrid, {3000, SECOND, SECOND / 4}, {1000, 0, SECOND / 4});
    assert_int_equal(value.state, TALLY_ESTIMATED);
    assert_true(value.value == 8000);
}

static void the_unit_scales_the_value_and_not_the_raw_count(void **state)
{
    const struct event_part joules = {.scale = 0x1p-32};
    struct series energy = {.scope = SCOPE_CPU, .part = &joules};
    struct tally_value value = ADD_UP(energy, {5ULL << 32, SECOND, SECOND});
    assert_true(value.value == 5);
    assert_int_equal(value.raw, 5ULL << 32);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_run_is_exact),
        cmocka_unit_test(scaling_does_not_overflow),
        cmocka_unit_test(an_event_that_never_ran_has_no_value),
        cmocka_unit_test(a_task_that_never_ran_counts_zero),
        cmocka_unit_test(cpus_are_scaled_and_then_added),
        cmocka_unit_test(a_cpu_that_never_ran_makes_the_sum_an_estimate),
        cmocka_unit_test(time_on_another_kind_of_core_is_not_multiplexing),
        cmocka_unit_test(the_unit_scales_the_value_and_not_the_raw_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
