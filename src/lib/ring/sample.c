/* The fields are in the kernel's order, which is not that of their bits. */
#include "lib/ring/sample.h"

enum {
    BRANCH_HAS_INDEX = 1 << 17,     /* PERF_SAMPLE_BRANCH_HW_INDEX, Linux 5.7 */
    BRANCH_HAS_COUNTERS = 1 << 19,  /* Linux 6.8 */
    SAMPLE_WEIGHT_STRUCT = 1 << 24, /* Linux 5.12 */
    ANY_WEIGHT = PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT,
    SAMPLE_ID_FIELDS = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                       PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
};

/* Of fields that take one word each. */
static size_t bytes_of(uint64_t fields)
{
    size_t bytes = 0;
    for (; fields; fields &= fields - 1)
        bytes += sizeof(uint64_t);
    return bytes;
}

/* `first` is the first word of the counts: for a group, how many members it has. */
static size_t read_bytes(uint64_t first, uint64_t format)
{
    bool is_group = format & PERF_FORMAT_GROUP;
    size_t each = sizeof first + bytes_of(format & (PERF_FORMAT_ID | PERF_READ_LOST));
    return bytes_of(format & (PERF_FORMAT_GROUP | PERF_READ_TIMES)) +
           each * (is_group ? min_u64(first, UINT16_MAX) : 1);
}

static size_t branch_words(const struct perf_event_attr *attr)
{
    return BRANCH_WORDS + !!(attr->branch_sample_type & BRANCH_HAS_COUNTERS);
}

/* The kernel pads raw data, with its 32-bit size, to whole words. */
static size_t raw_padding(const struct sample *sample)
{
    return -(sample->raw_size + sizeof sample->raw_size) % sizeof(uint64_t);
}

static inline uint64_t take_if(struct cursor *cursor, uint64_t present)
{
    return present ? cursor_u64(cursor) : 0;
}

static const uint64_t *take_words(struct cursor *cursor, uint64_t count, uint64_t words_each)
{
    return cursor_take(cursor, min_u64(count, UINT16_MAX) * words_each * sizeof(uint64_t));
}

static inline void take_task(struct cursor *cursor, uint64_t type, struct sample *sample)
{
    sample->pid = type & PERF_SAMPLE_TID ? cursor_u32(cursor) : 0;
    sample->tid = type & PERF_SAMPLE_TID ? cursor_u32(cursor) : 0;
    sample->time = take_if(cursor, type & PERF_SAMPLE_TIME);
}

static inline void take_origin(struct cursor *cursor, uint64_t type, struct sample *sample)
{
    if (type & PERF_SAMPLE_ID)
        sample->id = cursor_u64(cursor);
    sample->stream_id = take_if(cursor, type & PERF_SAMPLE_STREAM_ID);
    sample->cpu = (uint32_t)take_if(cursor, type & PERF_SAMPLE_CPU);
}

static void take_user_state(struct cursor *cursor, const struct perf_event_attr *attr,
                            struct sample *sample)
{
    sample->register_abi = take_if(cursor, attr->sample_type & PERF_SAMPLE_REGS_USER);
    sample->registers =
        sample->register_abi ? cursor_take(cursor, bytes_of(attr->sample_regs_user)) : NULL;
    uint64_t size = take_if(cursor, attr->sample_type & PERF_SAMPLE_STACK_USER);
    sample->stack = size ? cursor_take(cursor, size) : NULL;
    sample->stack_size = min_u64(take_if(cursor, size), size);
}

static uint64_t peek_phys_address(struct cursor rest, const struct perf_event_attr *attr)
{
    take_if(&rest, attr->sample_type & PERF_SAMPLE_TRANSACTION);
    if (take_if(&rest, attr->sample_type & PERF_SAMPLE_REGS_INTR))
        cursor_take(&rest, bytes_of(attr->sample_regs_intr));
    return cursor_u64(&rest);
}

int sample_decode(const struct perf_event_header *record, const struct perf_event_attr *attr,
                  struct sample *sample)
{
    struct cursor cursor = record_body(record);
    uint64_t type = attr->sample_type;
    sample->id = take_if(&cursor, type & PERF_SAMPLE_IDENTIFIER);
    sample->ip = take_if(&cursor, type & PERF_SAMPLE_IP);
    take_task(&cursor, type, sample);
    sample->address = take_if(&cursor, type & PERF_SAMPLE_ADDR);
    take_origin(&cursor, type, sample);
    sample->period = type & PERF_SAMPLE_PERIOD ? cursor_u64(&cursor) : attr->sample_period;
    sample->read = sample->raw = sample->branches = NULL;
    sample->raw_size = 0;
    sample->branch_count = sample->branch_index = 0;
    sample->goroutine_size = sample->snapshot_size = 0;
    if (type & PERF_SAMPLE_READ) {
        struct cursor first = cursor;
        sample->read = cursor_take(&cursor, read_bytes(cursor_u64(&first), attr->read_format));
    }
    sample->chain_len = take_if(&cursor, type & PERF_SAMPLE_CALLCHAIN);
    sample->chain = take_words(&cursor, sample->chain_len, 1);
    if (type & PERF_SAMPLE_RAW) {
        sample->raw_size = cursor_u32(&cursor);
        sample->raw = cursor_take(&cursor, sample->raw_size);
        cursor_take(&cursor, min_u64(cursor.left, raw_padding(sample)));
    }
    if (type & PERF_SAMPLE_BRANCH_STACK) {
        sample->branch_count = cursor_u64(&cursor);
        sample->branch_index = take_if(&cursor, attr->branch_sample_type & BRANCH_HAS_INDEX);
        sample->branches = take_words(&cursor, sample->branch_count, branch_words(attr));
    }
    take_user_state(&cursor, attr, sample);
    sample->weight = take_if(&cursor, type & ANY_WEIGHT);
    sample->data_source = take_if(&cursor, type & PERF_SAMPLE_DATA_SRC);
    sample->phys_address =
        UNLIKELY(type & PERF_SAMPLE_PHYS_ADDR) ? peek_phys_address(cursor, attr) : 0;
    sample->rest = cursor.at;
    sample->rest_size = cursor.left;
    return cursor.failed ? -EBADMSG : 0;
}

/* Only counts the bytes if it has nowhere to put them. */
struct record_builder {
    char *start;
    size_t len;
};

static inline void put(struct record_builder *out, const void *bytes, size_t size)
{
    if (out->start && size)
        memcpy(out->start + out->len, bytes, size);
    out->len += size;
}

static inline void put_if(struct record_builder *out, uint64_t present, uint64_t word)
{
    if (present)
        put(out, &word, sizeof word);
}

static void pad(struct record_builder *out)
{
    put(out, &(uint64_t){0}, -out->len % sizeof(uint64_t));
}

static inline void put_task(struct record_builder *out, uint64_t type, const struct sample *sample)
{
    put_if(out, type & PERF_SAMPLE_TID, (uint64_t)sample->tid << 32 | sample->pid);
    put_if(out, type & PERF_SAMPLE_TIME, sample->time);
}

static inline void put_origin(struct record_builder *out, uint64_t type,
                              const struct sample *sample)
{
    put_if(out, type & PERF_SAMPLE_ID, sample->id);
    put_if(out, type & PERF_SAMPLE_STREAM_ID, sample->stream_id);
    put_if(out, type & PERF_SAMPLE_CPU, sample->cpu);
}

static void put_user_state(struct record_builder *out, const struct perf_event_attr *attr,
                           const struct sample *sample)
{
    put_if(out, attr->sample_type & PERF_SAMPLE_REGS_USER, sample->register_abi);
    if (attr->sample_type & PERF_SAMPLE_REGS_USER && sample->register_abi)
        put(out, sample->registers, bytes_of(attr->sample_regs_user));
    if (!(attr->sample_type & PERF_SAMPLE_STACK_USER))
        return;
    put_if(out, true, (sample->stack_size + 7) & ~7ULL);
    put(out, sample->stack, sample->stack_size);
    pad(out);
    put_if(out, sample->stack_size, sample->stack_size);
}

size_t sample_encode(const struct sample *sample, const struct perf_event_attr *attr, uint16_t misc,
                     struct perf_event_header *record)
{
    struct record_builder out = {(char *)record, sizeof *record};
    uint64_t type = attr->sample_type;
    put_if(&out, type & PERF_SAMPLE_IDENTIFIER, sample->id);
    put_if(&out, type & PERF_SAMPLE_IP, sample->ip);
    put_task(&out, type, sample);
    put_if(&out, type & PERF_SAMPLE_ADDR, sample->address);
    put_origin(&out, type, sample);
    put_if(&out, type & PERF_SAMPLE_PERIOD, sample->period);
    if (type & PERF_SAMPLE_READ)
        put(&out, sample->read, read_bytes(*sample->read, attr->read_format));
    if (type & PERF_SAMPLE_CALLCHAIN) {
        put_if(&out, true, sample->chain_len);
        put(&out, sample->chain, sample->chain_len * sizeof *sample->chain);
    }
    if (type & PERF_SAMPLE_RAW) {
        put(&out, &sample->raw_size, sizeof sample->raw_size);
        put(&out, sample->raw, sample->raw_size);
        pad(&out);
    }
    if (type & PERF_SAMPLE_BRANCH_STACK) {
        put_if(&out, true, sample->branch_count);
        put_if(&out, attr->branch_sample_type & BRANCH_HAS_INDEX, sample->branch_index);
        put(&out, sample->branches, sample->branch_count * branch_words(attr) * sizeof(uint64_t));
    }
    put_user_state(&out, attr, sample);
    put_if(&out, type & ANY_WEIGHT, sample->weight);
    put_if(&out, type & PERF_SAMPLE_DATA_SRC, sample->data_source);
    put(&out, sample->rest, sample->rest_size);
    if (record)
        *record = (struct perf_event_header){PERF_RECORD_SAMPLE, misc, (uint16_t)out.len};
    return out.len;
}

/* The end of the record, from the first of these sample_id fields on. */
static struct cursor last_fields(const struct perf_event_header *record, uint64_t fields)
{
    struct cursor cursor = record_body(record);
    size_t size = bytes_of(fields & SAMPLE_ID_FIELDS);
    cursor_take(&cursor, cursor.left >= size ? cursor.left - size : SIZE_MAX);
    return cursor;
}

int sample_id_decode(const struct perf_event_header *record, uint64_t sample_type,
                     struct sample *sample)
{
    struct cursor cursor = last_fields(record, sample_type);
    *sample = (struct sample){0};
    take_task(&cursor, sample_type, sample);
    take_origin(&cursor, sample_type, sample);
    if (sample_type & PERF_SAMPLE_IDENTIFIER)
        sample->id = cursor_u64(&cursor);
    return cursor.failed ? -EBADMSG : 0;
}

size_t sample_id_encode(const struct sample *sample, uint64_t sample_type, void *to)
{
    struct record_builder out = {to};
    put_task(&out, sample_type, sample);
    put_origin(&out, sample_type, sample);
    put_if(&out, sample_type & PERF_SAMPLE_IDENTIFIER, sample->id);
    return out.len;
}

/* The word after the fields `before` in a sample, or that begins `last` in any other record. */
static inline uint64_t peek(const struct perf_event_header *record, uint64_t before, uint64_t last)
{
    struct cursor cursor = record_body(record);
    if (record->type == PERF_RECORD_SAMPLE)
        cursor_take(&cursor, bytes_of(before));
    else
        cursor = last_fields(record, last);
    return cursor_u64(&cursor);
}

uint64_t record_event_id(const struct perf_event_header *record, uint64_t sample_type)
{
    if (sample_type & PERF_SAMPLE_IDENTIFIER)
        return peek(record, 0, PERF_SAMPLE_IDENTIFIER);
    uint64_t task = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    return sample_type & PERF_SAMPLE_ID
               ? peek(record, sample_type & (PERF_SAMPLE_IP | task | PERF_SAMPLE_ADDR),
                      sample_type & ~task)
               : 0;
}

uint64_t record_time(const struct perf_event_header *record, uint64_t sample_type)
{
    uint64_t before = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
    return sample_type & PERF_SAMPLE_TIME
               ? peek(record, sample_type & before, sample_type & ~(uint64_t)PERF_SAMPLE_TID)
               : 0;
}
