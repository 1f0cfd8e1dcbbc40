/* The stack that is recorded for a precise sample, whose chain the kernel takes later. */
#include "trace/recorder/stack_builder.h"
#include "unit.h"

#define KERNEL ((uint64_t)PERF_CONTEXT_KERNEL)
#define USER ((uint64_t)PERF_CONTEXT_USER)
#define WORDS(...) ((const uint64_t[]){__VA_ARGS__, 0})

static void expect(uint16_t misc, uint64_t ip, const uint64_t *chain, const uint64_t *frames)
{
    struct sample sample = {.ip = ip, .chain = chain};
    while (chain[sample.chain_len])
        sample.chain_len++;
    struct queued_record *queued = calloc(1, sizeof *queued + sizeof *queued->record);
    assert_non_null(queued);
    queued->record->misc = misc;
    GUARD(stack_builder_fini) struct stack_builder builder;
    assert_int_equal(stack_builder_init(&builder, NULL, NULL, false), 0);
    struct call_stack stack;
    assert_int_equal(stack_builder_build(&builder, NULL, queued, &sample, &stack), 0);
    for (size_t i = 0; i < stack.count; i++)
        assert_int_equal(stack.frames[i].addr, frames[i]);
    assert_int_equal(frames[stack.count], 0);
    free(queued);
}

static void the_exact_address_replaces_the_chains_first(void **state)
{
    expect(PERF_RECORD_MISC_USER | PERF_RECORD_MISC_EXACT_IP, 100, WORDS(USER, 108, 201),
           WORDS(100, 200));
    expect(PERF_RECORD_MISC_KERNEL | PERF_RECORD_MISC_EXACT_IP, 900,
           WORDS(KERNEL, 908, 801, USER, 108), WORDS(900, 800, 108));
}

static void the_interrupt_may_come_in_another_mode(void **state)
{
    expect(PERF_RECORD_MISC_USER | PERF_RECORD_MISC_EXACT_IP, 100,
           WORDS(KERNEL, 908, 801, USER, 108, 201), WORDS(100, 200));
    expect(PERF_RECORD_MISC_KERNEL | PERF_RECORD_MISC_EXACT_IP, 900, WORDS(USER, 108, 201),
           WORDS(900, 108, 200));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_exact_address_replaces_the_chains_first),
        cmocka_unit_test(the_interrupt_may_come_in_another_mode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
