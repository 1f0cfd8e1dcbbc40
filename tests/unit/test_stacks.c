/* The stack table, filled one frame at a time and in batches, compared with a plain list. */
#include "model/profile/stack_batch.h"
#include "unit.h"

enum {
    MAX_DEPTH = 6,
    EVENTS = 3,
    FRAMES = 5,
    /* A stack's number has one digit in base FRAMES + 1 for each frame. */
    STACK_NUMBERS = 46656,
};

struct expected_weight {
    uint64_t samples, period;
};

struct random_sample {
    uint32_t frames[MAX_DEPTH];
    size_t depth;
    uint32_t event, number;
    uint64_t period;
};

static struct expected_weight expected[EVENTS][STACK_NUMBERS];

static uint32_t random_below(uint64_t *seed, uint32_t limit)
{
    *seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return (uint32_t)(*seed >> 33) % limit;
}

static struct random_sample draw_sample(uint64_t *seed)
{
    struct random_sample sample = {.depth = 1 + random_below(seed, MAX_DEPTH)};
    sample.event = random_below(seed, EVENTS);
    sample.period = 1 + random_below(seed, 1000);
    for (size_t i = 0; i < sample.depth; i++) {
        sample.frames[i] = random_below(seed, FRAMES);
        sample.number = sample.number * (FRAMES + 1) + sample.frames[i] + 1;
    }
    expected[sample.event][sample.number].samples++;
    expected[sample.event][sample.number].period += sample.period;
    return sample;
}

static uint32_t number_of(const struct stack_table *table, uint32_t node)
{
    uint32_t number = 0;
    for (uint32_t scale = 1; node != NO_NODE; scale *= FRAMES + 1) {
        number += scale * (table->nodes.items[node].frame + 1);
        assert_true(table->nodes.items[node].parent + 1 <= node); /* NO_NODE wraps to 0 */
        node = table->nodes.items[node].parent;
    }
    return number;
}

/* Checks that each stack has one node and each event one weight for it. Empties `expected`. */
static void check_table(const struct stack_table *table)
{
    bool seen[STACK_NUMBERS] = {0};
    for (uint32_t node = 0; node < table->nodes.len; node++) {
        assert_false(seen[number_of(table, node)]);
        seen[number_of(table, node)] = true;
    }
    vec_each(weight, &table->weights) {
        struct expected_weight *want = &expected[weight->event][number_of(table, weight->node)];
        assert_int_not_equal(weight->samples, 0);
        assert_int_equal(weight->samples, want->samples);
        assert_int_equal(weight->period, want->period);
        *want = (struct expected_weight){0};
    }
    for (size_t event = 0; event < EVENTS; event++)
        array_each(left, expected[event])
            assert_int_equal(left->samples, 0);
}

static void add_singly(struct stack_table *table, uint64_t seed, size_t count)
{
    while (count--) {
        struct random_sample sample = draw_sample(&seed);
        uint32_t node = NO_NODE;
        for (size_t i = 0; i < sample.depth; i++)
            assert_int_equal(stack_intern(table, node, sample.frames[i], &node), 0);
        struct stack_weight weight = {sample.event, node, 1, sample.period};
        assert_int_equal(stack_add(table, weight), 0);
    }
}

static void add_in_batches(struct stack_batch *batch, uint64_t seed, size_t count)
{
    for (size_t time = 0; time < count; time++) {
        struct random_sample sample = draw_sample(&seed);
        for (size_t i = 0; i < sample.depth; i++)
            assert_int_equal(stack_batch_push(batch, sample.frames[i]), 0);
        assert_int_equal(stack_batch_add(batch, sample.event, time, sample.period), 0);
    }
    assert_int_equal(stack_batch_flush(batch), 0);
}

static void equal_stacks_share_a_node_and_a_weight(void **state)
{
    GUARD(stack_table_fini) struct stack_table table = {0};
    add_singly(&table, 1, 30000);
    assert_true(table.nodes.len > 4096); /* so the indices grew several times */
    check_table(&table);
}

static void a_table_without_its_indices_still_finds_its_stacks(void **state)
{
    GUARD(stack_table_fini) struct stack_table table = {0};
    add_singly(&table, 2, 3000);
    size_t nodes = table.nodes.len;
    stack_table_drop_indices(&table);
    add_singly(&table, 2, 3000);
    assert_int_equal(table.nodes.len, nodes);
    check_table(&table);
}

static void merging_tables_adds_their_weights(void **state)
{
    GUARD(stack_table_fini) struct stack_table table = {0};
    GUARD(stack_table_fini) struct stack_table other = {0};
    add_singly(&table, 3, 2000);
    add_singly(&other, 4, 2000);
    static uint32_t nodes[STACK_NUMBERS];
    assert_int_equal(stack_table_merge(&table, &other, NULL, NULL, nodes), 0);
    for (uint32_t node = 0; node < other.nodes.len; node++)
        assert_int_equal(number_of(&table, nodes[node]), number_of(&other, node));
    check_table(&table);
}

static void merging_joins_stacks_whose_frames_and_events_become_equal(void **state)
{
    GUARD(stack_table_fini) struct stack_table table = {0};
    GUARD(stack_table_fini) struct stack_table other = {0};
    uint32_t nodes[3];
    assert_int_equal(stack_intern(&other, NO_NODE, 0, &nodes[0]), 0);
    for (uint32_t i = 1; i <= 2; i++) {
        assert_int_equal(stack_intern(&other, nodes[0], i, &nodes[i]), 0);
        assert_int_equal(stack_add(&other, (struct stack_weight){i - 1, nodes[i], i, 10ULL * i}),
                         0);
    }
    const uint32_t frames[] = {4, 2, 2};
    const uint32_t events[] = {1, 1};
    assert_int_equal(stack_table_merge(&table, &other, frames, events, nodes), 0);
    assert_int_equal(table.nodes.len, 2);
    expected[1][5 * (FRAMES + 1) + 3] = (struct expected_weight){3, 30};
    check_table(&table);
}

static void batches_give_the_same_nodes_in_the_same_order(void **state)
{
    GUARD(stack_table_fini) struct stack_table table = {0};
    add_singly(&table, 5, 30001);
    check_table(&table);
    GUARD(profile_fini) struct profile profile = {0};
    GUARD(stack_batch_fini) struct stack_batch batch = {&profile};
    add_in_batches(&batch, 5, 30001); /* the last batch is not full */
    check_table(&profile.stacks);
    assert_int_equal(profile.stacks.nodes.len, table.nodes.len);
    assert_memory_equal(profile.stacks.nodes.items, table.nodes.items,
                        table.nodes.len * sizeof *table.nodes.items);
    assert_int_equal(profile.timed_samples.len, 0);
}

static void batches_continue_a_table_that_was_changed_meanwhile(void **state)
{
    GUARD(profile_fini) struct profile profile = {0};
    GUARD(stack_batch_fini) struct stack_batch batch = {&profile};
    add_in_batches(&batch, 6, 3000);
    stack_batch_fini(&batch);
    stack_table_drop_indices(&profile.stacks);
    add_singly(&profile.stacks, 7, 3000);
    add_in_batches(&batch, 8, 3000);
    check_table(&profile.stacks);
}

static void batches_keep_each_sample_when_asked(void **state)
{
    GUARD(profile_fini) struct profile profile = {.keep = KEEP_SAMPLE_TIMES};
    GUARD(stack_batch_fini) struct stack_batch batch = {&profile};
    uint64_t seed = 9;
    add_in_batches(&batch, seed, 1000);
    check_table(&profile.stacks);
    assert_int_equal(profile.timed_samples.len, 1000);
    vec_each(kept, &profile.timed_samples) {
        struct random_sample sample = draw_sample(&seed);
        assert_int_equal(kept->time, kept - profile.timed_samples.items);
        assert_int_equal(kept->event, sample.event);
        assert_int_equal(kept->period, sample.period);
        assert_int_equal(number_of(&profile.stacks, kept->node), sample.number);
    }
    check_table(&profile.stacks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_stacks_share_a_node_and_a_weight),
        cmocka_unit_test(a_table_without_its_indices_still_finds_its_stacks),
        cmocka_unit_test(merging_tables_adds_their_weights),
        cmocka_unit_test(merging_joins_stacks_whose_frames_and_events_become_equal),
        cmocka_unit_test(batches_give_the_same_nodes_in_the_same_order),
        cmocka_unit_test(batches_continue_a_table_that_was_changed_meanwhile),
        cmocka_unit_test(batches_keep_each_sample_when_asked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
