#include "lib/counter/rate.h"

#include <inttypes.h>

#include "sys/privilege.h"

/* The kernel's timer has this minimum period, but samples would report the requested one. */
#define SHORTEST_CLOCK_NS 10000
#define HIGHEST_CLOCK_HZ (NS_PER_SEC / SHORTEST_CLOCK_NS)

static uint64_t allowed_frequency(int *shortage)
{
    int64_t most = 0;
    error_keep_shortage(shortage, sysctl_read("perf_event_max_sample_rate", &most));
    return most > 0 ? (uint64_t)most : UINT64_MAX;
}

static uint64_t own_limit(const struct resolved_event *event)
{
    return event_is_clock(event) ? HIGHEST_CLOCK_HZ : UINT64_MAX;
}

uint64_t rate_highest_frequency(const struct resolved_event *event)
{
    /* rate_clamp() reads the limit again, and applies it or reports the shortage. */
    return min_u64(allowed_frequency(&(int){0}), own_limit(event));
}

struct rate rate_clamp(struct rate rate, const struct resolved_event *event, struct notes *notes)
{
    if (rate.period && rate.period < SHORTEST_CLOCK_NS && event_is_clock(event)) {
        notes_add(notes, "the period is raised to %d ns, the shortest that a clock has",
                  SHORTEST_CLOCK_NS);
        return (struct rate){.period = SHORTEST_CLOCK_NS};
    }
    if (rate.period)
        return (struct rate){.period = rate.period};
    uint64_t wanted = rate.frequency ? rate.frequency : DEFAULT_FREQUENCY;
    int shortage = 0;
    uint64_t allowed = allowed_frequency(&shortage);
    uint64_t most = min_u64(allowed, own_limit(event));
    if (wanted > most)
        notes_add(notes, "the frequency is lowered to %" PRIu64 " Hz, which is %s", most,
                  most == allowed ? "kernel.perf_event_max_sample_rate"
                                  : "the highest that a clock has");
    return (struct rate){.frequency = min_u64(wanted, most), .shortage = shortage};
}

void rate_apply(struct rate rate, struct perf_event_attr *attr)
{
    attr->freq = rate.frequency != 0;
    attr->sample_period = rate.frequency ? rate.frequency : rate.period;
    /* With this field and a fixed period, a software event samples every occurrence. */
    if (rate.period <= 1)
        attr->sample_type |= PERF_SAMPLE_PERIOD;
}
