#include "lib/ring/sample.h"

enum {
    BRANCH_HAS_INDEX = 1 << 17,     /* PERF_SAMPLE_BRANCH_HW_INDEX, Linux 5.7 */
    BRANCH_HAS_COUNTERS = 1 << 19,  /* Linux 6.8 */
    SAMPLE_WEIGHT_STRUCT = 1 << 24, /* Linux 5.12 */
};

static uint64_t take_if(struct cursor *cursor, uint64_t present)
{
    return present ? cursor_u64(cursor) : 0;
}

static const uint64_t *take_words(struct cursor *cursor, uint64_t count, uint64_t words_each)
{
    return cursor_take(cursor,
                       count > UINT16_MAX ? SIZE_MAX : count * words_each * sizeof(uint64_t));
}

static void skip_read(struct cursor *cursor, uint64_t format)
{
    uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(cursor) : 1;
    take_words(cursor, (uint64_t)__builtin_popcountll(format & PERF_READ_TIMES), 1);
    take_words(cursor, count,
               1 + (uint64_t)__builtin_popcountll(format & (PERF_FORMAT_ID | PERF_READ_LOST)));
}

static void take_user_state(struct cursor *cursor, const struct perf_event_attr *attr,
                            struct sample *sample)
{
    sample->branches = sample->registers = NULL;
    sample->stack = NULL;
    sample->branch_count = sample->stack_size = 0;
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK) {
        sample->branch_count = cursor_u64(cursor);
        take_if(cursor, attr->branch_sample_type & BRANCH_HAS_INDEX);
        sample->branches = take_words(cursor, sample->branch_count, BRANCH_WORDS);
        if (attr->branch_sample_type & BRANCH_HAS_COUNTERS)
            take_words(cursor, sample->branch_count, 1);
    }
    sample->register_abi = take_if(cursor, attr->sample_type & PERF_SAMPLE_REGS_USER);
    if (sample->register_abi)
        sample->registers =
            take_words(cursor, (uint64_t)__builtin_popcountll(attr->sample_regs_user), 1);
    uint64_t size = take_if(cursor, attr->sample_type & PERF_SAMPLE_STACK_USER);
    if (size) {
        sample->stack = cursor_take(cursor, size);
        sample->stack_size = min_u64(cursor_u64(cursor), size);
    }
}

int sample_decode(const struct perf_event_header *record, const struct perf_event_attr *attr,
                  struct sample *sample)
{
    struct cursor cursor = record_body(record);
    uint64_t type = attr->sample_type;
    /* Field by field: to zero the whole struct gcc uses a string instruction, which starts slowly.
     */
    sample->pid = sample->tid = sample->cpu = sample->raw_size = 0;
    sample->raw = sample->read = NULL;
    /* The kernel's order, which is not that of the bits. */
    sample->id = take_if(&cursor, type & PERF_SAMPLE_IDENTIFIER);
    sample->ip = take_if(&cursor, type & PERF_SAMPLE_IP);
    if (type & PERF_SAMPLE_TID) {
        sample->pid = cursor_u32(&cursor);
        sample->tid = cursor_u32(&cursor);
    }
    sample->time = take_if(&cursor, type & PERF_SAMPLE_TIME);
    sample->address = take_if(&cursor, type & PERF_SAMPLE_ADDR);
    if (type & PERF_SAMPLE_ID)
        sample->id = cursor_u64(&cursor);
    take_if(&cursor, type & PERF_SAMPLE_STREAM_ID);
    if (type & PERF_SAMPLE_CPU) {
        sample->cpu = cursor_u32(&cursor);
        cursor_u32(&cursor);
    }
    sample->period = type & PERF_SAMPLE_PERIOD ? cursor_u64(&cursor) : attr->sample_period;
    if (type & PERF_SAMPLE_READ) {
        sample->read = take_words(&cursor, 0, 1);
        skip_read(&cursor, attr->read_format);
    }
    sample->chain_len = take_if(&cursor, type & PERF_SAMPLE_CALLCHAIN);
    sample->chain = take_words(&cursor, sample->chain_len, 1);
    if (type & PERF_SAMPLE_RAW) {
        sample->raw_size = cursor_u32(&cursor);
        sample->raw = cursor_take(&cursor, sample->raw_size);
        /* The kernel pads it, and the words after it are read in place. */
        cursor_take(&cursor, min_u64(cursor.left, -(sample->raw_size + 4U) % 8));
    }
    take_user_state(&cursor, attr, sample);
    sample->weight = take_if(&cursor, type & (PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT));
    sample->data_source = take_if(&cursor, type & PERF_SAMPLE_DATA_SRC);
    return cursor.failed ? -EBADMSG : 0;
}
