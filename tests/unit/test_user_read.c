/* The logic of a user-space read, against a made-up page, counter and clock. */
#include "lib/api/user_read.h"
#include "unit.h"

static event_page page;
static uint64_t counter_value, tick_count;
static uint32_t index_read;
static int counter_reads;
static void (*interruption)(void); /* runs once, right after the counter is read */

static uint64_t fake_counter(uint32_t index)
{
    uint64_t value = counter_value;
    void (*kernel)(void) = interruption;
    interruption = NULL;
    index_read = index;
    counter_reads++;
    if (kernel)
        kernel();
    return value;
}

static uint64_t fake_ticks(void)
{
    return tick_count;
}

static int fresh_page(void **state)
{
    page = (event_page){.lock = 2, .index = 3, .pmc_width = 48, .time_mult = 1};
    page.cap_user_rdpmc = page.cap_user_time = 1;
    counter_value = tick_count = 0;
    counter_reads = 0;
    if (!CPU_READS_COUNTERS)
        skip();
    return 0;
}

static struct reading must_read(void)
{
    struct reading reading = {0};
    assert_true(user_read_possible(&page));
    assert_true(user_read(&page, fake_counter, fake_ticks, &reading));
    return reading;
}

static void must_decline(void)
{
    struct reading reading;
    assert_false(user_read(&page, fake_counter, fake_ticks, &reading));
    assert_false(user_read_possible(&page));
}

static void the_counter_is_sign_extended_from_its_width(void **state)
{
    static const uint16_t widths[] = {32, 40, 48, 64};
    page.offset = 5000;
    array_each(width, widths) {
        page.pmc_width = *width;
        counter_value = (uint64_t)-1000 & UINT64_MAX >> (64 - *width);
        assert_int_equal(must_read().raw, 4000);
        counter_value = 1000;
        assert_int_equal(must_read().raw, 6000);
    }
    assert_int_equal(index_read, 3);
}

static void bits_above_the_width_are_ignored(void **state)
{
    page.pmc_width = 32;
    counter_value = 0xabcd00000007;
    assert_int_equal(must_read().raw, 7);
}

static void move_to_another_counter(void)
{
    page.lock += 2;
    page.index = 1;
    page.offset = 1LL << 47;
    page.time_enabled = 900;
    counter_value = (1ULL << 47) + 110;
}

static void a_reschedule_in_the_middle_starts_the_read_again(void **state)
{
    counter_value = 100;
    interruption = move_to_another_counter;
    struct reading reading = must_read();
    assert_int_equal(reading.raw, 110);
    assert_int_equal(reading.enabled, 900);
    assert_int_equal(index_read, 1);
    assert_int_equal(counter_reads, 2);
}

static void take_the_counter_away(void)
{
    page.lock += 2;
    page.index = 0;
}

static void losing_the_counter_in_the_middle_leaves_it_to_the_kernel(void **state)
{
    interruption = take_the_counter_away;
    must_decline();
    assert_int_equal(counter_reads, 1);
}

static void the_register_is_not_touched_without_an_index_or_a_capability(void **state)
{
    page.index = 0;
    must_decline();
    page.index = 1;
    page.cap_user_rdpmc = 0;
    must_decline();
    page.cap_user_rdpmc = 1;
    page.cap_user_time = 0;
    must_decline();
    assert_int_equal(counter_reads, 0);
}

static void both_times_are_brought_up_to_the_present(void **state)
{
    /* 0.375 ns a tick, after so long an uptime that ticks * mult needs more than 64 bits. */
    page.time_mult = 3U << 28;
    page.time_shift = 31;
    page.time_offset = -(3ULL << 53);
    page.time_enabled = 7000;
    page.time_running = 2000;
    tick_count = (1ULL << 56) + 800;
    struct reading reading = must_read();
    assert_int_equal(reading.enabled, 7300);
    assert_int_equal(reading.running, 2300);
}

static void a_short_clock_is_followed_across_its_wrap(void **state)
{
    page.cap_user_time_short = 1;
    page.time_mask = UINT32_MAX;
    page.time_cycles = (6ULL << 32) - 100;
    page.time_offset = -page.time_cycles;
    tick_count = 50;
    assert_int_equal(must_read().enabled, 150);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(the_counter_is_sign_extended_from_its_width, fresh_page),
        cmocka_unit_test_setup(bits_above_the_width_are_ignored, fresh_page),
        cmocka_unit_test_setup(a_reschedule_in_the_middle_starts_the_read_again, fresh_page),
        cmocka_unit_test_setup(losing_the_counter_in_the_middle_leaves_it_to_the_kernel,
                               fresh_page),
        cmocka_unit_test_setup(the_register_is_not_touched_without_an_index_or_a_capability,
                               fresh_page),
        cmocka_unit_test_setup(both_times_are_brought_up_to_the_present, fresh_page),
        cmocka_unit_test_setup(a_short_clock_is_followed_across_its_wrap, fresh_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
