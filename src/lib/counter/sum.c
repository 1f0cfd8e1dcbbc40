#include "lib/counter/sum.h"

#include <math.h>

void sum_add(struct sum *sum, struct reading reading, bool failed)
{
    sum->failed |= failed;
    if (failed)
        return;
    sum->total = reading_plus(sum->total, reading);
    if (reading.running || reading.raw)
        sum->scaled += reading_scaled(reading);
    else
        sum->skipped += reading.enabled;
}

/* Times that come from different reads differ by the microseconds between those reads. */
static bool within_skew(struct reading total)
{
    return total.running && total.enabled - total.running <= total.enabled / 1000 + 50000;
}

struct tally_value sum_value(const struct sum *sum, const struct series *series)
{
    struct reading total = sum->total;
    if (series->absent.reason)
        return (struct tally_value){.value = NAN, .state = series->absent.state};
    if (total.running > total.enabled || (series->skewed && within_skew(total)))
        total.enabled = total.running;

    struct tally_value value = {.raw = total.raw,
                                .value = (double)total.raw,
                                .time_enabled_ns = total.enabled,
                                .time_running_ns = total.running};
    if (sum->failed || (total.enabled && !total.running && !total.raw)) {
        bool is_gauge = series->event->source != SOURCE_PERF || (series->caveats & CAVEAT_RUSAGE);
        value.state = is_gauge ? TALLY_NOT_SUPPORTED : TALLY_NEVER_SCHEDULED;
        value.value = NAN;
    } else if (total.running && total.running < total.enabled && !series->part->snapshot) {
        value.state = TALLY_ESTIMATED;
        if (series->scope == SCOPE_TASK)
            value.value = reading_scaled(total);
        else
            value.value =
                sum->scaled * (double)total.enabled / (double)(total.enabled - sum->skipped);
    }
    if (value.state == TALLY_COUNTED && ((series->caveats & CAVEAT_TICKS) || series->misses_tasks))
        value.state = TALLY_ESTIMATED;
    value.value *= series->part->scale;
    return value;
}

struct tally_value reading_value(struct reading reading, const struct series *series)
{
    struct sum sum = {0};
    sum_add(&sum, reading, false);
    return sum_value(&sum, series);
}
