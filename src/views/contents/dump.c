/* Each record's bytes and its decoded fields, as perf's --dump-raw-trace has them. */
#include <inttypes.h>

#include "base/escape.h"
#include "io/sink.h"
#include "views/contents/contents.h"
#include "views/contents/record_counts.h"
#include "views/report/report.h"
#include "views/script/details.h"
#include "views/script/digits.h"

enum {
    ROW_BYTES = 16,
    WRITE_BYTES = 1 << 16,
    HEX_COLUMNS = 3,
};

static void add_bytes(const struct perf_event_header *record, struct buf *out)
{
    const uint8_t *bytes = (const uint8_t *)record;
    buf_printf(out, ".\n. ... raw event: size %u bytes\n", record->size);
    for (size_t at = 0; at < record->size; at += ROW_BYTES) {
        size_t len = min_u64(ROW_BYTES, record->size - at);
        char hex[HEX_COLUMNS * ROW_BYTES + 2], text[ROW_BYTES];
        memset(hex, ' ', sizeof hex);
        for (size_t i = 0; i < len; i++) {
            uint8_t byte = bytes[at + i];
            hex[HEX_COLUMNS * i + 1] = "0123456789abcdef"[byte >> 4];
            hex[HEX_COLUMNS * i + 2] = "0123456789abcdef"[byte & 15];
            text[i] = (char)(byte >= ' ' && byte <= '~' ? byte : '.');
        }
        buf_puts(out, ".  ");
        digits_add(out, at, 16, 4, '0', ": ");
        buf_add(out, hex, sizeof hex);
        buf_add(out, text, len);
        buf_putc(out, '\n');
    }
    buf_putc(out, '\n');
}

static void add_branches(const struct sample *sample, struct buf *out)
{
    buf_printf(out, "... branch stack: nr:%zu\n", sample->branch_count);
    for (size_t i = 0; i < sample->branch_count; i++) {
        struct perf_branch_entry branch;
        memcpy(&branch, sample->branches + i * BRANCH_WORDS, sizeof branch);
        buf_printf(out, "..... %2zu: %016llx -> %016llx %u cycles %c%c%c%c 0 \n", i, branch.from,
                   branch.to, (unsigned)branch.cycles, branch.mispred ? 'M' : ' ',
                   branch.predicted ? 'P' : ' ', branch.abort ? 'A' : ' ',
                   branch.in_tx ? 'T' : ' ');
    }
}

static void add_sample(const struct perf_event_header *record, const struct perf_event_attr *attr,
                       const struct sample *sample, struct buf *out)
{
    buf_printf(out,
               "PERF_RECORD_SAMPLE(IP, 0x%x): %d/%d: %#" PRIx64 " period: %" PRIu64
               " addr: %#" PRIx64 "\n",
               record->misc, (int)sample->pid, (int)sample->tid, sample->ip, sample->period,
               sample->address);
    if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
        buf_printf(out, "... FP chain: nr:%zu\n", sample->chain_len);
    for (size_t i = 0; i < sample->chain_len; i++)
        buf_printf(out, "..... %2zu: %016" PRIx64 "\n", i, sample->chain[i]);
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
        add_branches(sample, out);
    if (attr->sample_type & PERF_SAMPLE_WEIGHT)
        buf_printf(out, "... weight: %" PRIu64 "\n", sample->weight);
    if (attr->sample_type & PERF_SAMPLE_DATA_SRC)
        buf_printf(out, " . data_src: 0x%" PRIx64 "\n", sample->data_source);
}

/* Any record but a sample that can be decoded. */
static void add_other(const struct perf_event_header *record, struct buf *out)
{
    struct replayed_record decoded = {.at.misc = record->misc};
    struct cursor body = record_body(record);
    if (sideband_decode(record, &decoded.sideband) > 0)
        decoded.kind = sideband_is_mapping(&decoded.sideband) ? REPLAY_MAPPING : REPLAY_TASK;
    else if (context_switch_decode(record, &decoded.context_switch) > 0)
        decoded.kind = REPLAY_SWITCH;
    if (decoded.kind)
        details_record(&decoded, out);
    else
        buf_printf(out, "PERF_RECORD_%s", record_type_name(record->type) ?: "UNKNOWN");
    uint64_t first = cursor_u64(&body);
    if (record->type == PERF_RECORD_LOST)
        buf_printf(out, ": id:%" PRIu64 ": lost:%" PRIu64, first, cursor_u64(&body));
    else if (record->type == PERF_RECORD_LOST_SAMPLES)
        buf_printf(out, ": lost samples :%" PRIu64, first);
    buf_putc(out, '\n');
}

static void add_record(const struct perfdata_reader *reader, const struct perf_event_header *record,
                       struct buf *out)
{
    buf_printf(out, "\n%#" PRIx64 "@", reader->record_offset);
    escape_terminal(out, reader->name);
    buf_printf(out, " [%#x]: event: %u\n", record->size, record->type);
    add_bytes(record, out);

    struct sample sample = {0};
    bool of_kernel = record->type < RECORD_ATTR;
    const struct file_event *event = of_kernel ? reader_event_of(reader, record) : NULL;
    bool is_sample = record->type == PERF_RECORD_SAMPLE && event &&
                     sample_decode(record, &event->attr.f, &sample) == 0;
    if (of_kernel && record->type != PERF_RECORD_SAMPLE)
        reader_sample_id(reader, record, &sample);
    if (event && event->attr.f.sample_type & PERF_SAMPLE_CPU)
        buf_printf(out, "%u ", sample.cpu);
    buf_printf(out, "%" PRIu64 " %#" PRIx64 " [%#x]: ", sample.time, reader->record_offset,
               record->size);
    if (is_sample)
        add_sample(record, &event->attr.f, &sample, out);
    else
        add_other(record, out);
}

static int flush(struct buf *out, struct tally_error *err)
{
    int rc = buf_write(out, STDOUT_FILENO);
    buf_clear(out);
    if (rc < 0)
        error_stdout(err, -rc);
    return rc;
}

int contents_dump(const struct replay_options *source, bool with_header, bool with_counts,
                  struct tally_error *err)
{
    GUARD(replay_close) struct replay replay = {0};
    GUARD(record_counts_fini) struct record_counts counts = {0};
    GUARD(buf_fini) struct buf out = {0};
    TRY(replay_open(&replay, source, err));
    if (with_header)
        report_replay_header(&replay, &out);
    const struct perf_event_header *record;
    for (int more; (more = replay_next_raw(&replay, &record, err));) {
        TRY(more);
        add_record(&replay.reader, record, &out);
        out.failed |= record_counts_add(&counts, &replay.reader, record) < 0;
        if (out.failed || out.len >= WRITE_BYTES)
            TRY(flush(&out, err));
    }
    if (with_counts)
        record_counts_write(&counts, &replay, &out);
    TRY(flush(&out, err));
    if (replay.damage)
        say("tally: warning: %s", replay.damage);
    return 0;
}
