#include "metrics/metric/machine.h"

#include "base/map.h"
#include "base/scratch.h"
#include "base/text.h"
#include "metrics/tables/cpu_model.h"
#include "sys/cpuid.h"
#include "sys/topology.h"

static int count_topology(struct machine_facts *machine)
{
    struct cpuset online;
    if (machine->counted)
        return 0;
    TRY(cpuset_online(&online, NULL));
    GUARD(map_fini) struct map seen = {0};
    double *counts[] = {&machine->packages, &machine->dies, &machine->cores};
    cpuset_each(cpu, &online) {
        struct cpu_topology place = topology_of_cpu(cpu);
        TRY(-place.shortage);
        const int path[] = {place.socket, place.die, place.core};
        uint64_t key = HASH_START;
        for (size_t level = 0; level < ARRAY_LEN(path); level++) {
            key = hash_word(key + (uint32_t)path[level]);
            *counts[level] += map_get(&seen, key) == MAP_NONE;
            TRY(map_put(&seen, key, 0));
        }
    }
    machine->online = (double)cpuset_count(&online);
    machine->counted = true;
    return 0;
}

static const struct pmu *core_named(struct machine_facts *machine, const char *name)
{
    const pmu_vec *cores;
    if (pmu_cores(machine->pmus, &cores, NULL) < 0)
        return NULL;
    vec_each(core, cores)
        if (!name || streq((*core)->name, name))
            return *core;
    return NULL;
}

static double count_slots(struct machine_facts *machine, const char *pmu)
{
    const struct pmu *core = core_named(machine, pmu);
    struct path path;
    int64_t slots;
    if (!core ||
        pmu_table_keep(
            machine->pmus,
            file_read_int(AT_FDCWD, pmu_path(&path, core->name, "caps", "slots"), &slots)) < 0)
        return 0;
    return (double)slots;
}

static double count_present(const struct machine_facts *machine)
{
    struct path path;
    struct cpuset present;
    int rc = cpuset_read(&present, path_sysfs(&path, "devices/system/cpu/present"), NULL);
    if (pmu_table_keep(machine->pmus, rc) < 0)
        return machine->online;
    return (double)cpuset_count(&present);
}

static bool has_pmem(const struct machine_facts *machine)
{
    struct path path;
    int rc = file_exists(path_sysfs(&path, "firmware/acpi/tables/NFIT")) ? 0 : -errno;
    return pmu_table_keep(machine->pmus, rc) == 0;
}

int machine_literal(struct machine_facts *machine, const char *name, const char *pmu, double *value)
{
    if (text_same(name, "system_tsc_freq")) {
        *value = machine->tsc_hz = machine->tsc_hz > 0 ? machine->tsc_hz : cpuid_tsc_hz();
        return *value > 0 ? 0 : -ENODATA;
    }
    if (text_same(name, "slots")) {
        *value = count_slots(machine, pmu);
        return 0;
    }
    bool known = pmu_table_keep(machine->pmus, count_topology(machine)) == 0;
    bool smt = machine->online > machine->cores;
    const struct {
        const char *name;
        double value;
    } literals[] = {
        {"smt_on", smt},
        {"core_wide", machine->core_wide},
        {"num_cpus", count_present(machine)},
        {"num_cpus_online", machine->online},
        {"num_cores", machine->cores},
        {"num_dies", machine->dies},
        {"num_packages", machine->packages},
        {"has_pmem", has_pmem(machine)},
    };
    array_each(literal, literals) {
        *value = literal->value;
        if (text_same(name, literal->name))
            return known ? 0 : -ENODATA;
    }
    return -ENOENT;
}

int machine_is_model(struct machine_facts *machine, const char *pattern, const char *pmu)
{
    SCRATCH_ARENA(scratch, machine->pmus->arena->failed);
    return cpu_model_matches(pattern,
                             cpu_model_id(machine->pmus, core_named(machine, pmu), &scratch));
}
