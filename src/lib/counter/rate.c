#include "lib/counter/rate.h"

#include <inttypes.h>

#include "sys/privilege.h"

/* The kernel's timer fires no sooner, yet its samples would claim the period that was asked for. */
#define SHORTEST_CLOCK_NS 10000
#define HIGHEST_CLOCK_HZ (NS_PER_SEC / SHORTEST_CLOCK_NS)

static uint64_t allowed_frequency(void)
{
    int64_t most = 0;
    return sysctl_read("perf_event_max_sample_rate", &most) == 0 && most > 0 ? (uint64_t)most
                                                                             : UINT64_MAX;
}

uint64_t rate_highest_frequency(const struct resolved_event *event)
{
    return min_u64(allowed_frequency(), event_is_clock(event) ? HIGHEST_CLOCK_HZ : UINT64_MAX);
}

struct rate rate_settle(struct rate rate, const struct resolved_event *event, struct notes *notes)
{
    if (rate.period && rate.period < SHORTEST_CLOCK_NS && event_is_clock(event)) {
        notes_add(notes, "the period is raised to %d ns, the shortest that a clock has",
                  SHORTEST_CLOCK_NS);
        return (struct rate){.period = SHORTEST_CLOCK_NS};
    }
    if (rate.period)
        return (struct rate){.period = rate.period};
    uint64_t wanted = rate.frequency ? rate.frequency : DEFAULT_FREQUENCY;
    uint64_t most = rate_highest_frequency(event);
    if (wanted > most)
        notes_add(notes, "the frequency is lowered to %" PRIu64 " Hz, which is %s", most,
                  most == allowed_frequency() ? "kernel.perf_event_max_sample_rate"
                                              : "the highest that a clock has");
    return (struct rate){.frequency = min_u64(wanted, most)};
}

void rate_apply(struct rate rate, struct perf_event_attr *attr)
{
    attr->freq = rate.frequency != 0;
    attr->sample_period = rate.frequency ? rate.frequency : rate.period;
    /* With this field and a fixed period, a software event samples every occurrence. */
    if (rate.period <= 1)
        attr->sample_type |= PERF_SAMPLE_PERIOD;
}
