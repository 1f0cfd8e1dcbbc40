#include "sys/powercap.h"

#include "sys/file.h"

static const char *event_of(const char *zone_name)
{
    static const char *const names[][2] = {{"package", "energy-pkg"},
                                           {"core", "energy-cores"},
                                           {"uncore", "energy-gpu"},
                                           {"dram", "energy-ram"},
                                           {"psys", "energy-psys"}};
    array_each(pair, names)
        if (after_prefix(zone_name, (*pair)[0]))
            return (*pair)[1];
    return NULL;
}

int powercap_list(struct arena *arena, powercap_vec *zones, struct tally_error *err)
{
    struct path path;
    GUARD(string_vec_fini) string_vec names = {0};
    path_sysfs(&path, "class/powercap");
    TRY(error_if_shortage(err, file_list(AT_FDCWD, path.text, arena, &names)));
    vec_each(name, &names) {
        /* AMD's zones have this name too. intel-rapl-mmio repeats the same counters. */
        if (!after_prefix(*name, "intel-rapl:"))
            continue;
        char label[64];
        int rc = file_read(AT_FDCWD, path_sysfs(&path, "class/powercap/%s/name", *name), label,
                           sizeof label);
        int64_t range = 0;
        if (rc == 0)
            rc = file_read_int(AT_FDCWD,
                               path_sysfs(&path, "class/powercap/%s/max_energy_range_uj", *name),
                               &range);
        TRY(error_if_shortage(err, rc));
        if (rc < 0 || range <= 0)
            return error_set(err, EBADMSG, "%s is damaged: %s", path.text,
                             rc < 0 ? file_strerror(rc) : "the range is not above 0");
        path_sysfs(&path, "class/powercap/%s/energy_uj", *name);
        struct powercap_zone zone = {event_of(label), *name, arena_strdup(arena, path.text),
                                     (uint64_t)range};
        if (zone.event && vec_push(zones, zone) < 0)
            return error_oom(err);
    }
    return arena->failed ? error_oom(err) : 0;
}

int powercap_read(const struct powercap_zone *zone, uint64_t *microjoules)
{
    int64_t value;
    TRY(file_read_int(AT_FDCWD, zone->energy_path, &value));
    if (value < 0 || (uint64_t)value > zone->range)
        return -ERANGE;
    *microjoules = (uint64_t)value;
    return 0;
}

uint64_t powercap_difference(const struct powercap_zone *zone, uint64_t before, uint64_t after)
{
    return after >= before ? after - before : zone->range - before + after;
}

uint64_t powercap_period_ns(const struct powercap_zone *zone)
{
    /* No package draws 2 kW, at which the counter would wrap after range / 2 ns. */
    return min_u64(max_u64(zone->range / 2, 5 * NS_PER_MS), 100 * NS_PER_MS);
}
