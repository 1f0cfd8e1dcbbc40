#include <math.h>
#include <stdio.h>

#include "base/buf.h"
#include "base/hash.h"
#include "unit.h"

static void check(double value)
{
    for (int decimals = 0; decimals <= 10; decimals++) {
        char expected[400];
        GUARD(buf_fini) struct buf text = {0};
        snprintf(expected, sizeof expected, "%.*f", decimals, value);
        buf_fixed(&text, value, decimals);
        assert_string_equal(buf_text(&text), expected);
    }
}

static void edges_are_as_in_printf(void **state)
{
    const double edges[] = {0,           5e-324, 1e-30, 0.05, 0.999999999999,
                            1e10 - 2e-6, 1e10,   1e300, NAN,  INFINITY};
    array_each(edge, edges) {
        check(*edge);
        check(-*edge);
    }
}

static void ties_and_near_ties_are_as_in_printf(void **state)
{
    for (int i = 0; i < 5000; i++) {
        check(i / 1024.0);
        check(i / 1000.0);
    }
}

static void every_magnitude_is_as_in_printf(void **state)
{
    for (uint64_t i = 1; i < 20000; i++)
        check((double)hash_word(i) / 0x1p90 * (double)(1ULL << i % 64));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(edges_are_as_in_printf),
        cmocka_unit_test(ties_and_near_ties_are_as_in_printf),
        cmocka_unit_test(every_magnitude_is_as_in_printf),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
