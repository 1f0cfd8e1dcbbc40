#include "cmd/serve/labels.h"

#include "base/escape.h"
#include "base/text.h"

void label_add(struct buf *out, const char *name, const char *value)
{
    /* One byte of bad UTF-8 would make Prometheus refuse the whole scrape. */
    GUARD(buf_fini) struct buf visible = {0};
    escape_terminal(&visible, value);
    buf_join(out, ",", name);
    buf_puts(out, "=\"");
    for (const char *at = buf_text(&visible); *at; at++) {
        buf_repeat(out, '\\', *at == '"' || *at == '\\');
        buf_putc(out, *at);
    }
    buf_putc(out, '"');
    out->failed |= visible.failed;
}

void labels_add_series(struct buf *out, const struct series *series)
{
    /* The instances of a PMU share an event label, unless a fallback changed what one counts. */
    bool as_typed = series->pmu && !(series->caveats & (CAVEAT_USER_ONLY | CAVEAT_NO_EXCLUDE));
    label_add(out, "event", as_typed ? series->event->name : series->name);
    if (series->event->filter)
        label_add(out, "filter", series->event->filter);
    if (series->pmu)
        label_add(out, "pmu", series->pmu);
    const char *unit = base_unit_of(series_unit(series)).name;
    if (*unit)
        label_add(out, "unit", unit);
}

static void add_number(struct buf *out, const char *name, int value)
{
    buf_join(out, ",", name);
    buf_printf(out, "=\"%d\"", value);
}

void labels_add_place(struct buf *out, const struct row_place *place, enum cpu_level level)
{
    if (place->cpu < 0)
        return;
    if (level == BY_CPU || level == BY_NODE) {
        /* The label is not `node`, which means the host in Kubernetes. */
        add_number(out, level == BY_CPU ? "cpu" : "numa_node",
                   level == BY_CPU ? place->cpu : place->node);
        return;
    }
    add_number(out, "socket", place->topology.socket);
    if (level <= BY_DIE)
        add_number(out, "die", place->topology.die);
    if (level == BY_CORE)
        add_number(out, "core", place->topology.core);
}

struct base_unit base_unit_of(const char *unit)
{
    static const struct {
        const char *typed, *name;
        double factor;
    } units[] = {
        {"ns", "seconds", 1e-9},
        {"us", "seconds", 1e-6},
        {"usec", "seconds", 1e-6},
        {"ms", "seconds", 1e-3},
        {"msec", "seconds", 1e-3},
        {"s", "seconds", 1},
        {"Joules", "joules", 1},
        {"mJ", "joules", 1e-3},
        {"uJ", "joules", 1e-6},
        {"B", "bytes", 1},
        {"Bytes", "bytes", 1},
        {"KiB", "bytes", 0x1p10},
        {"MiB", "bytes", 0x1p20},
        {"GiB", "bytes", 0x1p30},
        {"kB", "bytes", 1e3},
        {"MB", "bytes", 1e6},
        {"GB", "bytes", 1e9},
        {"MHz", "hertz", 1e6},
        {"C", "celsius", 1},
        {"Watts", "watts", 1},
        {"mWatts", "watts", 1e-3},
        {"GHz", "hertz", 1e9},
        {"W", "watts", 1},
        {"%", "ratio", 0.01},
        {"M/s", "per_second", 1e6},
        {"MB/s", "bytes_per_second", 1e6},
        {"GB/s", "bytes_per_second", 1e9},
    };
    array_each(known, units)
        if (text_same(unit, known->typed))
            return (struct base_unit){known->name, known->factor};
    return (struct base_unit){unit, 1};
}
