#include "base/interner.h"
#include "unit.h"

enum {
    VALUES = 1000
};

static uint64_t values[VALUES];
static size_t comparisons;

static bool holds(uint32_t index, uint64_t value)
{
    comparisons++;
    return values[index] == value;
}

static uint32_t find(const struct interner *interner, uint64_t hash, uint64_t value)
{
    return interner_find(interner, hash, i, holds(i, value));
}

/* Value i is 7 * i, and has the hash i % hashes. */
static void fill_and_check(uint32_t hashes)
{
    GUARD(interner_fini) struct interner interner = {0};
    for (uint32_t i = 0; i < VALUES; i++) {
        values[i] = 7ULL * i;
        assert_int_equal(find(&interner, i % hashes, values[i]), INTERNER_NONE);
        assert_int_equal(interner_add(&interner, i % hashes, i), 0);
    }
    comparisons = 0;
    for (uint32_t i = 0; i < VALUES; i++)
        assert_int_equal(find(&interner, i % hashes, values[i]), i);
}

static void an_empty_interner_finds_nothing(void **state)
{
    comparisons = 0;
    assert_int_equal(find(&(struct interner){0}, 0, 0), INTERNER_NONE);
    assert_int_equal(comparisons, 0);
}

static void only_values_with_the_same_hash_are_compared(void **state)
{
    fill_and_check(VALUES);
    assert_int_equal(comparisons, VALUES);
}

static void values_that_all_collide_keep_their_own_indices(void **state)
{
    fill_and_check(1);
}

static void chains_that_run_into_each_other_survive_growth(void **state)
{
    fill_and_check(13);
}

static void a_chain_wraps_round_the_end_of_the_table(void **state)
{
    uint64_t hash = 0;
    while ((interner_short_hash(hash) & 0xff) != 0xff)
        hash++;
    GUARD(interner_fini) struct interner interner = {0};
    for (uint32_t i = 0; i < 3; i++) {
        values[i] = i;
        assert_int_equal(interner_add(&interner, hash, i), 0);
    }
    assert_true(interner.cap <= 256);
    for (uint32_t i = 0; i < 3; i++)
        assert_int_equal(find(&interner, hash, i), i);
    assert_int_equal(find(&interner, hash, 3), INTERNER_NONE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_interner_finds_nothing),
        cmocka_unit_test(only_values_with_the_same_hash_are_compared),
        cmocka_unit_test(values_that_all_collide_keep_their_own_indices),
        cmocka_unit_test(chains_that_run_into_each_other_survive_growth),
        cmocka_unit_test(a_chain_wraps_round_the_end_of_the_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
