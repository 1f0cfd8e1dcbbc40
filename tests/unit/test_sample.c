/* The sample codec, beside records that are written out word by word as the kernel lays them out.
 */
#include "lib/ring/sample.h"
#include "unit.h"

#define PAIR(low, high) ((uint64_t)(high) << 32 | (low))

static const struct perf_event_attr every_field = {
    .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                   PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
                   PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
                   PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
                   PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_PHYS_ADDR,
    .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED,
    .branch_sample_type = 1 << 17, /* PERF_SAMPLE_BRANCH_HW_INDEX */
    .sample_regs_user = 0x101,
};

// clang-format off
static const uint64_t full_body[] = {
    11, 12, PAIR(13, 14), 15, 16, 11, 17, 18, 19, /* identifier to period */
    2, 20, 21, 22, 23, 24,                        /* a group of two, and its time */
    3, 25, 26, 27,                                /* the chain */
    PAIR(12, 28), 29,                             /* 12 raw bytes */
    1, 30, 31, 32, 33,                            /* one branch, after the hardware's index */
    PERF_SAMPLE_REGS_ABI_64, 34, 35,
    24, 36, 37, 38, 24,                           /* the stack, and how much of it is valid */
    39, 40, 41,                                   /* weight, data source, physical address */
};
// clang-format on

struct test_record {
    struct perf_event_header header;
    uint64_t body[64];
};

static struct test_record record_of(const uint64_t *body, size_t words)
{
    struct test_record record = {
        {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, (uint16_t)(8 + 8 * words)}};
    memcpy(record.body, body, 8 * words);
    return record;
}

static void every_field_is_read_from_its_place(void **state)
{
    struct test_record record = record_of(full_body, ARRAY_LEN(full_body));
    struct sample s;
    assert_int_equal(sample_decode(&record.header, &every_field, &s), 0);
    const uint64_t got[] = {s.id,
                            s.ip,
                            s.pid,
                            s.tid,
                            s.time,
                            s.address,
                            s.cpu,
                            s.period,
                            s.read[2],
                            s.chain_len,
                            s.chain[2],
                            s.raw_size,
                            *(const uint32_t *)s.raw,
                            s.branch_count,
                            s.branches[0],
                            s.registers[1],
                            s.stack_size,
                            (uint64_t)s.stack[16],
                            s.weight,
                            s.data_source};
    const uint64_t wanted[] = {11, 12, 13, 14, 15, 16, 18, 19, 21, 3,
                               27, 12, 28, 1,  31, 35, 24, 38, 39, 40};
    assert_memory_equal(got, wanted, sizeof wanted);
}

static void a_field_that_was_not_asked_for_is_zero(void **state)
{
    struct test_record record = record_of((uint64_t[]){12}, 1);
    struct sample s;
    memset(&s, 0xff, sizeof s);
    struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_IP, .sample_period = 1000};
    assert_int_equal(sample_decode(&record.header, &attr, &s), 0);
    assert_int_equal(s.ip, 12);
    assert_int_equal(s.period, 1000);
    assert_false(s.id || s.pid || s.tid || s.time || s.address || s.cpu || s.read || s.chain_len ||
                 s.raw || s.raw_size || s.branch_count || s.register_abi || s.registers ||
                 s.stack || s.stack_size || s.weight || s.data_source);
}

static void a_kernel_thread_has_no_registers_and_no_stack(void **state)
{
    struct test_record record = record_of((uint64_t[]){PERF_SAMPLE_REGS_ABI_NONE, 0, 39}, 3);
    struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
                                                  PERF_SAMPLE_WEIGHT,
                                   .sample_regs_user = 0xff};
    struct sample s;
    assert_int_equal(sample_decode(&record.header, &attr, &s), 0);
    assert_false(s.registers || s.stack);
    assert_int_equal(s.weight, 39);
}

static void a_record_that_ends_early_is_refused(void **state)
{
    struct sample s;
    for (size_t words = 0; words < ARRAY_LEN(full_body) - 1; words++) {
        struct test_record record = record_of(full_body, words);
        assert_int_equal(sample_decode(&record.header, &every_field, &s), -EBADMSG);
    }
}

static void a_length_that_overflows_is_refused(void **state)
{
    struct test_record record = record_of((uint64_t[]){1ULL << 61 | 1, 5}, 2);
    struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_CALLCHAIN};
    struct sample s;
    assert_int_equal(sample_decode(&record.header, &attr, &s), -EBADMSG);
}

static void a_decoded_sample_encodes_to_the_same_bytes(void **state)
{
    struct test_record record = record_of(full_body, ARRAY_LEN(full_body));
    struct test_record again;
    struct sample s;
    assert_int_equal(sample_decode(&record.header, &every_field, &s), 0);
    assert_int_equal(sample_encode(&s, &every_field, record.header.misc, NULL), record.header.size);
    sample_encode(&s, &every_field, record.header.misc, &again.header);
    assert_memory_equal(&again, &record, record.header.size);
}

static void any_choice_of_fields_survives_a_round_trip(void **state)
{
    struct test_record record = record_of(full_body, ARRAY_LEN(full_body));
    struct sample full;
    assert_int_equal(sample_decode(&record.header, &every_field, &full), 0);
    struct perf_event_attr attr = every_field;
    /* Counts down through every subset of the bits. */
    do {
        struct test_record first;
        struct test_record second;
        struct sample s;
        size_t size = sample_encode(&full, &attr, 0, &first.header);
        assert_int_equal(sample_decode(&first.header, &attr, &s), 0);
        assert_int_equal(s.rest_size, 8);
        assert_int_equal(record_time(&first.header, attr.sample_type), s.time);
        assert_int_equal(record_event_id(&first.header, attr.sample_type), s.id);
        assert_int_equal(sample_encode(&s, &attr, 0, &second.header), size);
        assert_memory_equal(&first, &second, size);
    } while ((attr.sample_type = (attr.sample_type - 1) & every_field.sample_type));
}

static void shortening_the_stack_keeps_the_fields_after_it(void **state)
{
    struct test_record record = record_of(full_body, ARRAY_LEN(full_body));
    for (size_t kept = 0; kept < 24; kept++) {
        struct test_record shorter;
        struct sample s;
        assert_int_equal(sample_decode(&record.header, &every_field, &s), 0);
        s.stack_size = kept;
        sample_encode(&s, &every_field, 0, &shorter.header);
        assert_int_equal(sample_decode(&shorter.header, &every_field, &s), 0);
        assert_int_equal(s.stack_size, kept);
        assert_int_equal(s.weight, 39);
        assert_int_equal(s.data_source, 40);
        assert_int_equal(*(const uint64_t *)s.rest, 41);
    }
}

static void another_record_ends_with_its_sample_id(void **state)
{
    static const uint64_t body[] = {99, PAIR(13, 14), 15, 11, 17, 18, 11};
    struct test_record record = record_of(body, ARRAY_LEN(body));
    record.header.type = PERF_RECORD_LOST_SAMPLES;
    uint64_t type = every_field.sample_type;
    struct sample s;
    assert_int_equal(sample_id_decode(&record.header, type, &s), 0);
    assert_true(s.pid == 13 && s.tid == 14 && s.time == 15 && s.id == 11 && s.cpu == 18);
    assert_int_equal(record_time(&record.header, type), 15);
    assert_int_equal(record_event_id(&record.header, type), 11);
    uint64_t again[8];
    assert_int_equal(sample_id_encode(&s, type, again), sizeof body - 8);
    assert_memory_equal(again, body + 1, sizeof body - 8);
    record.header.size = 8 + 5 * 8;
    assert_int_equal(sample_id_decode(&record.header, type, &s), -EBADMSG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_is_read_from_its_place),
        cmocka_unit_test(a_field_that_was_not_asked_for_is_zero),
        cmocka_unit_test(a_kernel_thread_has_no_registers_and_no_stack),
        cmocka_unit_test(a_record_that_ends_early_is_refused),
        cmocka_unit_test(a_length_that_overflows_is_refused),
        cmocka_unit_test(a_decoded_sample_encodes_to_the_same_bytes),
        cmocka_unit_test(any_choice_of_fields_survives_a_round_trip),
        cmocka_unit_test(shortening_the_stack_keeps_the_fields_after_it),
        cmocka_unit_test(another_record_ends_with_its_sample_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
