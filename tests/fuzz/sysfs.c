/* What a driver may put in sysfs. Each line of the input is one file; an empty line is none. */
#include <math.h>

#include "fuzz.h"
#include "lib/event/event.h"
#include "lib/event/format.h"
#include "sys/topology.h"

#define PMU "sys/bus/event_source/devices/made/"
#define ZONE "sys/class/powercap/intel-rapl:1/"

static const char *const files[] = {
    PMU "type",
    PMU "format/event",
    PMU "format/umask",
    PMU "events/e",
    PMU "events/e.scale",
    PMU "events/e.unit",
    PMU "events/e.snapshot",
    PMU "events/e.per-pkg",
    PMU "cpumask",
    PMU "cpus",
    PMU "alias",
    ZONE "name",
    ZONE "max_energy_range_uj",
    ZONE "energy_uj",
    "sys/devices/system/cpu/cpu0/topology/core_id",
    "sys/kernel/tracing/events/made/up/id",
};

static void check_cpus(const char *text)
{
    struct cpuset set;
    struct cpuset again;
    GUARD(buf_fini) struct buf printed = {0};
    if (!cpuset_parse(&set, text))
        return;
    cpuset_print(&set, &printed);
    CHECK(cpuset_parse(&again, buf_text(&printed)) && memcmp(&set, &again, sizeof set) == 0);
}

/* A term's value comes back, and touches no bit but its own. */
static void check_format(const char *text)
{
    struct pmu_format format;
    if (!format_parse(text, &format))
        return;
    union perf_attr attr = {.words = {0}};
    format_put(format, format_largest(format), &attr);
    CHECK(perf_config(&attr, format.config) == format.mask);
    uint64_t value = 0x9e3779b97f4a7c15 & format_largest(format);
    format_put(format, value, &attr);
    CHECK(format_get(format, &attr) == value);
    format_put(format, 0, &attr);
    array_each(word, attr.words)
        CHECK(!*word);
}

static void check_part(const struct event_part *part)
{
    CHECK(isfinite(part->scale) && part->scale > 0 && part->unit);
    uint64_t energy;
    if (part->zone && powercap_read(part->zone, &energy) == 0)
        CHECK(powercap_difference(part->zone, energy, energy / 2) <= part->zone->range);
}

static bool resolves(const char *name)
{
    GUARD(event_list_fini) struct event_list list;
    event_list_init(&list);
    struct resolved_event event;
    struct tally_error err = {0};
    int rc = event_list_look_up(&list, name, LOOKUP_OWN_NAMES, &event, &err);
    check_error(rc, &err);
    for (size_t i = 0; rc == 0 && i < event.part_count; i++)
        check_part(&event.parts[i]);
    return rc == 0;
}

static bool run(struct cursor input, unsigned way)
{
    static const char *const others[] = {"made/e,umask=1/", "other/event=255/", "cycles",
                                         "energy-ram", "made:up"};
    GUARD(arena_fini) struct arena arena = {0};
    array_each(file, files) {
        struct cursor line = fuzz_part(&input, '\n');
        const char *path = fuzz_file(*file, line);
        if (!line.left)
            unlink(path);
        const char *text = arena_strndup(&arena, line.at, line.left);
        check_cpus(text);
        check_format(text);
    }
    CHECK(topology_of_cpu(0).core >= 0);
    array_each(name, others)
        resolves(*name);
    return resolves("made/e/");
}

const struct fuzz_target sysfs_target = {"sysfs", run, 1, fuzz_make_machine};
