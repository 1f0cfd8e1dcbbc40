#include "trace/sources/wakeups.h"

#include "sys/file.h"
#include "sys/tracefs.h"

#define INITIAL_PID_NAMESPACE 0xeffffffcU /* its inode; PROC_PID_INIT_INO */

enum {
    IN_HARDIRQ = 0x08,
    IN_SOFTIRQ = 0x10,
    IN_NMI = 0x40,
};

/* Every tracepoint's payload begins with this. */
struct common_fields {
    uint16_t type;
    uint8_t flags, preempt_count;
    uint32_t pid;
};

static int find_pid_offset(uint32_t *offset)
{
    GUARD(fd_close) int tracefs = tracefs_open(NULL);
    TRY(tracefs);
    GUARD(buf_fini) struct buf format = {0};
    TRY(file_read_all(tracefs, "events/sched/sched_waking/format", &format));
    static const char label[] = "field:pid_t pid;\toffset:";
    const char *field = strstr(buf_text(&format), label);
    if (!field)
        return -ENOENT;
    *offset = (uint32_t)strtoul(field + strlen(label), NULL, 10);
    return 0;
}

int wakeup_events_add(struct wakeup_events *wakeups, struct selection *selection,
                      struct tally_error *err)
{
    int rc = find_pid_offset(&wakeups->pid_offset);
    if (rc < 0)
        return error_if_shortage(err, rc);
    struct stat info;
    rc = stat("/proc/self/ns/pid", &info) < 0 ? -errno : 0;
    TRY(error_if_shortage(err, rc));
    wakeups->count =
        rc == 0 && info.st_ino == INITIAL_PID_NAMESPACE ? WAKEUP_OWN_PID : WAKEUP_EVENTS;
    for (uint32_t i = 0; i < wakeups->count; i++) {
        wakeups->events[i].text =
            i == WAKEUP_OWN_PID ? "sched:sched_switch:k" : "sched:sched_waking:k";
        TRY(selection_add_extra(selection, &wakeups->events[i], err));
    }
    return 0;
}

void wakeup_events_filter(const struct wakeup_events *wakeups, struct selection *selection)
{
    if (!wakeups->count)
        return;
    struct resolved_event *events = selection->events.events.items;
    events[wakeups->events[WAKEUP_PLAIN].index].filter =
        "!(common_flags & 0x10) || common_flags & 0x48";
    events[wakeups->events[WAKEUP_IN_SOFTIRQ].index].filter =
        "common_flags & 0x10 && !(common_flags & 0x48)";
}

void wakeup_event_configure(enum wakeup_event event, struct perf_event_attr *attr)
{
    attr->sample_period = 1;
    attr->sample_type |= PERF_SAMPLE_RAW;
    if (event != WAKEUP_IN_SOFTIRQ)
        return;
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr->exclude_callchain_user = 1;
}

bool wakeup_events_work(const struct wakeup_events *wakeups, const struct plan *plan)
{
    vec_each(series, &plan->series)
        if (wakeup_event_of(wakeups, series) != WAKEUP_EVENTS && !series_opens(series))
            return false;
    return wakeups->count;
}

bool wakeup_decode(const struct wakeup_events *wakeups, const struct sample *sample,
                   struct wakeup_fields *wakeup)
{
    struct cursor payload = {sample->raw, sample->raw_size};
    struct common_fields common;
    cursor_copy(&payload, &common, sizeof common);
    cursor_take(&payload, wakeups->pid_offset - sizeof common);
    *wakeup = (struct wakeup_fields){cursor_u32(&payload), common.pid,
                                     common.flags & (IN_HARDIRQ | IN_SOFTIRQ | IN_NMI)};
    return !payload.failed;
}
