#include "trace/recorder/disturbance.h"

#include <math.h>

/* Rough costs on an x86-64 virtual machine. docs/recording.md lists them too. */
enum {
    SAMPLE_NS = 500,
    CHAIN_NS = 2000,
    FIXED_COPY_NS = 3500,
    LIVE_COPY_NS = 1000,
    LIVE_BYTES_PER_NS = 4,
    SWITCH_RECORD_NS = 500,
    INTERRUPT_NS = 2500,
    TRAP_NS = 10000,
};

void disturbance_fini(struct disturbance *disturbance)
{
    vec_fini(&disturbance->hits);
}

static bool traps(const struct series *series)
{
    const struct probe *probe = series->part->probe;
    return probe ? !probe->in_kernel : series->part->attr.f.type == PERF_TYPE_BREAKPOINT;
}

static bool interrupts(const struct series *series)
{
    return event_is_clock(series->event) || series->part->pmu->kind != PMU_SOFTWARE;
}

static double mean_copy_ns(const struct disturbance *disturbance, const struct setup *setup)
{
    if (setup->stacks != STACKS_UNWOUND)
        return 0;
    if (setup->sampler_used != SAMPLER_BPF)
        return FIXED_COPY_NS;
    double samples = 0;
    vec_each(hits, &disturbance->hits)
        samples += (double)hits->samples;
    return LIVE_COPY_NS + (double)disturbance->copied_bytes / fmax(samples, 1) / LIVE_BYTES_PER_NS;
}

struct disturbance_cost disturbance_estimate(const struct disturbance *disturbance,
                                             const struct setup *setup, uint64_t lost,
                                             double kernel_ns)
{
    double sample_ns = SAMPLE_NS + (setup->stacks != STACKS_NONE ? CHAIN_NS : 0) +
                       mean_copy_ns(disturbance, setup);
    double samples = (double)disturbance->repeats;
    double in_traps = 0;
    double in_interrupts = 0;
    double in_calls = (double)(disturbance->switches + disturbance->repeats) * SWITCH_RECORD_NS;
    for (size_t i = 0; i < disturbance->hits.len; i++) {
        const struct series_hits *hits = &disturbance->hits.items[i];
        const struct series *series = &setup->selection.plan.series.items[i];
        if (!hits->samples)
            continue;
        samples += (double)hits->samples;
        in_traps += traps(series) ? (double)hits->events * TRAP_NS : 0;
        if (interrupts(series))
            in_interrupts += (double)hits->samples * (INTERRUPT_NS + sample_ns);
        else
            in_calls += (double)hits->samples * sample_ns;
    }
    /* The lost records are taken to be like the others. */
    double scale = 1 + (double)lost / fmax(samples + (double)disturbance->switches, 1);
    /* An interrupt's time may be charged to the code that it interrupted, so it has no limit. */
    double ns = scale * in_interrupts + fmin(scale * (in_traps + in_calls), kernel_ns);
    return (struct disturbance_cost){ns, scale * samples, in_traps > in_calls + in_interrupts};
}
