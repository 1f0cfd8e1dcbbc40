#include "ring/sample.h"

#include "base/cursor.h"

static uint64_t take_if(struct cursor *cursor, uint64_t present)
{
    return present ? cursor_u64(cursor) : 0;
}

int sample_decode(const struct perf_event_header *record, uint64_t sample_type,
                  struct sample *sample)
{
    struct cursor cursor = {(const char *)(record + 1), record->size - sizeof *record, false};
    *sample = (struct sample){0};
    /* The kernel's order, which is not that of the bits. */
    sample->ip = take_if(&cursor, sample_type & PERF_SAMPLE_IP);
    if (sample_type & PERF_SAMPLE_TID) {
        sample->pid = cursor_u32(&cursor);
        sample->tid = cursor_u32(&cursor);
    }
    sample->time = take_if(&cursor, sample_type & PERF_SAMPLE_TIME);
    sample->address = take_if(&cursor, sample_type & PERF_SAMPLE_ADDR);
    if (sample_type & PERF_SAMPLE_CPU) {
        sample->cpu = cursor_u32(&cursor);
        cursor_u32(&cursor);
    }
    sample->period = take_if(&cursor, sample_type & PERF_SAMPLE_PERIOD);
    uint64_t len = take_if(&cursor, sample_type & PERF_SAMPLE_CALLCHAIN);
    if (len > cursor.left / sizeof(uint64_t))
        return -EBADMSG;
    sample->chain = cursor_take(&cursor, len * sizeof(uint64_t));
    sample->chain_len = len;
    return cursor.failed ? -EBADMSG : 0;
}
