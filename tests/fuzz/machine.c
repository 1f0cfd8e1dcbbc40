/* A made-up sysfs, so that no name resolves by the host's PMUs or mounts its tracefs. */
#include "fuzz.h"
#include "sys/file.h"

#define DEVICES "bus/event_source/devices/"

static const char *const files[][2] = {
    {"devices/system/cpu/online", "0-3"},
    {"devices/system/cpu/present", "0-3"},
    {DEVICES "cpu_core/type", "4"},
    {DEVICES "cpu_core/cpus", "0-1"},
    {DEVICES "cpu_core/format/event", "config:0-7,32-35"},
    {DEVICES "cpu_core/format/umask", "config:8-15"},
    {DEVICES "cpu_core/format/edge", "config:18"},
    {DEVICES "cpu_core/format/cmask", "config:24-31"},
    {DEVICES "cpu_core/format/offcore_rsp", "config1:0-63"},
    {DEVICES "cpu_core/events/slots", "event=0x00,umask=0x4"},
    {DEVICES "cpu_core/events/topdown-retiring", "event=0x00,umask=0x80"},
    {DEVICES "cpu_atom/type", "10"},
    {DEVICES "cpu_atom/cpus", "2-3"},
    {DEVICES "cpu_atom/format/event", "config:0-7"},
    {DEVICES "cpu_atom/format/umask", "config:8-15"},
    {DEVICES "uncore_imc_0/type", "11"},
    {DEVICES "uncore_imc_0/cpumask", "0"},
    {DEVICES "uncore_imc_0/identifier", "0x30"},
    {DEVICES "uncore_imc_0/format/event", "config:0-7"},
    {DEVICES "uncore_imc_0/format/chip", "config2:0-15"},
    {DEVICES "uncore_imc_0/events/reads", "event=0x4"},
    {DEVICES "uncore_imc_0/events/reads.scale", "6.103515625e-5"},
    {DEVICES "uncore_imc_0/events/reads.unit", "MiB"},
    {DEVICES "uncore_imc_0/events/by_chip", "event=0x5,chip=?"},
    {DEVICES "uncore_imc_1/type", "12"},
    {DEVICES "uncore_imc_1/cpumask", "0"},
    {DEVICES "uncore_imc_1/format/event", "config:0-7"},
    {DEVICES "uncore_imc_1/events/reads", "event=0x4"},
    {DEVICES "uprobe/type", "8"},
    {DEVICES "kprobe/type", "9"},
    {"class/powercap/intel-rapl:0/name", "package-0"},
    {"class/powercap/intel-rapl:0/max_energy_range_uj", "262143328850"},
    {"kernel/tracing/events/sched/sched_switch/id", "300"},
    {"kernel/tracing/events/sched/sched_wakeup/id", "301"},
    {"kernel/tracing/events/syscalls/sys_enter_read/id", "302"},
};

void fuzz_make_machine(void)
{
    struct path path;
    array_each(file, files)
        fuzz_file(path_printf(&path, "sys/%s", (*file)[0]), cursor_of((*file)[1]));
    setenv("SYSFS_PATH", path_printf(&path, "%s/sys", fuzz_folder()), true);
    setenv("PERF_CPUID", "GenuineIntel-6-97-2", true);
    unsetenv("TALLY_EVENTS_DIR");
}
