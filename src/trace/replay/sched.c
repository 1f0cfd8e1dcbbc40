/* Samples of the scheduler's tracepoints, as wake-ups and switches. */
#include "trace/replay/internal.h"

enum {
    IN_INTERRUPT = 0x08 | 0x10 | 0x40, /* common_flags: a hard or soft interrupt, or an NMI */
    SLEEP_STATES = 0xff,               /* prev_state: the higher bits only say "preempted" */
};

static bool read_field(const struct tracepoint_format *format, const struct sample *sample,
                       const char *name, int64_t *value)
{
    return tracepoint_number(tracepoint_field(format, name),
                             (struct cursor){sample->raw, sample->raw_size}, value);
}

static int take_wakeup(const struct tracepoint_format *format, struct replayed_record *out)
{
    int64_t tid;
    int64_t flags;
    if (!read_field(format, &out->at.sample, "pid", &tid) ||
        !read_field(format, &out->at.sample, "common_flags", &flags))
        return -EBADMSG;
    out->kind = REPLAY_WAKEUP;
    out->wakeup = (struct wakeup){(pid_t)tid, flags & IN_INTERRUPT};
    return 1;
}

static int take_switch(const struct tracepoint_format *format, struct replayed_record *out)
{
    int64_t state;
    int64_t next;
    if (!read_field(format, &out->at.sample, "prev_state", &state) ||
        !read_field(format, &out->at.sample, "next_pid", &next))
        return -EBADMSG;
    out->kind = REPLAY_SWITCH;
    out->context_switch = (struct context_switch){.is_out = true,
                                                  .is_preempted = !(state & SLEEP_STATES),
                                                  .is_cpu_wide = true,
                                                  .other_pid = -1,
                                                  .other_tid = (pid_t)next};
    return 1;
}

int replay_take_sched(struct replay *replay, struct replayed_record *out)
{
    const struct perf_event_attr *attr = &replay->reader.events.items[out->at.event].attr.f;
    if (attr->type != PERF_TYPE_TRACEPOINT || !out->at.sample.raw)
        return 1;
    const struct tracepoints *tracepoints = replay_tracepoints(replay);
    if (!tracepoints)
        return -ENOMEM;
    const struct tracepoint_format *format = tracepoints_find(tracepoints, attr->config);
    if (!format || !streq(format->system, "sched"))
        return 1;
    unsigned wanted = replay->options->kinds;
    if (wanted & REPLAY_SWITCH && streq(format->name, "sched_switch"))
        return take_switch(format, out);
    if (wanted & REPLAY_WAKEUP &&
        (streq(format->name, "sched_waking") || streq(format->name, "sched_wakeup") ||
         streq(format->name, "sched_wakeup_new")))
        return take_wakeup(format, out);
    return 1;
}
