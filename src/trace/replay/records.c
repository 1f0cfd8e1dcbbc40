/* The kernel's records other than samples: tasks, mappings, switches and losses. */
#include <stdio.h>

#include "trace/replay/internal.h"

enum {
    MISC_LOST_TO_FILTER = 1 << 15,
};

static int take_loss(struct replay *replay, const struct perf_event_header *record,
                     struct replayed_record *out)
{
    struct replay_state *state = replay->state;
    struct cursor body = record_body(record);
    uint64_t first = cursor_u64(&body);
    if (record->type == PERF_RECORD_LOST) {
        out->lost = cursor_u64(&body);
        out->kind = body.failed ? 0 : REPLAY_LOSS;
        state->lost_records += out->lost;
    } else if (!(record->misc & MISC_LOST_TO_FILTER)) {
        state->lost_samples += first;
    }
    /* perf 6.1 and later end with each event's total, which repeats what the rings reported. */
    bool repeats = replay->reader.events.len &&
                   replay->reader.events.items->attr.f.read_format & PERF_READ_LOST;
    replay->lost = repeats ? max_u64(state->lost_records, state->lost_samples)
                           : state->lost_records + state->lost_samples;
    return 0;
}

static int apply_sideband(struct replay *replay, const struct sideband *change, uint16_t misc)
{
    /* A task is still sampled briefly after its EXIT, so its mappings stay until its id is reused.
     * A live stream has no end, and must let go of them at some point. */
    if (change->type == PERF_RECORD_EXIT)
        return replay->options->live ? process_retire(&replay->processes, change->tid) : 0;
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return 0;
    replay->kernel_changes += mode == PERF_RECORD_MISC_KERNEL && sideband_is_mapping(change);
    TRY(sideband_apply(change, &replay->processes, &replay->images));
    if (change->type != PERF_RECORD_FORK || !(misc & MISC_FORK_EXEC) ||
        change->pid == change->parent_pid)
        return 0;
    /* Such a process has neither its parent's mappings nor its name. */
    char comm[COMM_SIZE];
    snprintf(comm, sizeof comm, ":%d", change->tid);
    return process_name(&replay->processes, change->pid, change->tid, comm, true);
}

/* Lets the record take effect, and sets out->kind if it is of a kind that callers can ask for. */
static int apply(struct replay *replay, const struct perf_event_header *record,
                 struct replayed_record *out)
{
    switch (record->type) {
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        return take_loss(replay, record, out);
    case PERF_RECORD_THROTTLE:
        replay->throttled++;
        return 0;
    case RECORD_CALLCHAIN_DEFERRED: {
        struct sample id;
        return reader_sample_id(&replay->reader, record, &id)
                   ? deferred_resolve(&replay->state->deferred, id.tid, record)
                   : -EBADMSG;
    }
    case PERF_RECORD_KSYMBOL:
        replay->kernel_changes++;
        return 0;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        out->kind = REPLAY_SWITCH;
        return context_switch_decode(record, &out->context_switch);
    default: {
        int rc = sideband_decode(record, &out->sideband);
        if (rc <= 0)
            return rc;
        out->kind = sideband_is_mapping(&out->sideband) ? REPLAY_MAPPING : REPLAY_TASK;
        return apply_sideband(replay, &out->sideband, record->misc);
    }
    }
}

/* Fills in when and where the record was written, and whom it is about. */
static int locate(struct replay *replay, const struct perf_event_header *record,
                  struct replayed_record *out)
{
    struct replayed_sample *at = &out->at;
    *at = (struct replayed_sample){.misc = record->misc};
    bool has_sample_id = reader_sample_id(&replay->reader, record, &at->sample);
    bool is_sideband = out->kind & (REPLAY_TASK | REPLAY_MAPPING);
    pid_t pid = is_sideband ? out->sideband.pid : (pid_t)at->sample.pid;
    pid_t tid = is_sideband ? out->sideband.tid : (pid_t)at->sample.tid;
    if (!has_sample_id)
        at->sample = (struct sample){.pid = (uint32_t)pid, .tid = (uint32_t)tid};
    const struct file_event *event = reader_event_by_id(&replay->reader, at->sample.id);
    at->event = event ? (uint32_t)(event - replay->reader.events.items) : 0;
    at->thread = thread_get(&replay->processes, pid, tid);
    return at->thread ? 1 : -ENOMEM;
}

int replay_take_record(struct replay *replay, const struct perf_event_header *record,
                       struct replayed_record *out)
{
    out->kind = 0;
    TRY(apply(replay, record, out));
    TRY(symbolizer_take_record(replay->symbolizer, record));
    bool wanted = out->kind & replay->options->kinds && replay->reader.events.len;
    return wanted ? locate(replay, record, out) : 0;
}
