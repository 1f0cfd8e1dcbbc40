#include "lib/papi/hardware.h"

#include "base/map.h"
#include "base/text.h"
#include "lib/papi/counters.h"
#include "sys/cpuid.h"
#include "sys/topology.h"

#define CPU0 "devices/system/cpu/cpu0/"

/* Copies the value of "key : value" from /proc/cpuinfo, or "". */
static const char *cpuinfo_field(const struct buf *cpuinfo, const char *key,
                                 char value[PAPI_MAX_STR_LEN])
{
    value[0] = '\0';
    for (const char *line = buf_text(cpuinfo); *line;) {
        const char *end = strchrnul(line, '\n');
        const char *rest = after_prefix(line, key);
        if (rest && (rest = after_prefix(rest + strspn(rest, " \t"), ": "))) {
            snprintf(value, PAPI_MAX_STR_LEN, "%.*s", (int)(end - rest), rest);
            break;
        }
        line = end + (*end != '\0');
    }
    return value;
}

static int cpuinfo_number(const struct buf *cpuinfo, const char *key)
{
    char value[PAPI_MAX_STR_LEN];
    return (int)strtol(cpuinfo_field(cpuinfo, key, value), NULL, 0);
}

/* The first processor's lines. The kernel takes long to make those of hundreds. */
static int read_cpuinfo(struct buf *cpuinfo)
{
    char text[1024];
    GUARD(fd_close) int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : read(fd, text, sizeof text);
    if (got < 0 && error_is_shortage(errno))
        return fail(PAPI_ESYS);
    buf_add(cpuinfo, text, got < 0 ? 0 : (size_t)got);
    return cpuinfo->failed ? fail(PAPI_ENOMEM) : PAPI_OK;
}

static int cpufreq_mhz(const char *which)
{
    struct path path;
    int64_t khz = 0;
    file_read_int(AT_FDCWD, path_sysfs(&path, CPU0 "cpufreq/cpuinfo_%s_freq", which), &khz);
    return (int)(khz / 1000);
}

struct papi_busy_span {
    long long cycles, ns;
};

static struct papi_busy_span count_while_busy(const struct papi_counters *cycles, uint64_t ns)
{
    long long before = 0;
    long long after = 0;
    uint64_t start = clock_now();
    int rc = papi_counters_read(cycles, &before);
    for (uint64_t from = clock_now(); clock_now() - from < ns;)
        continue;
    rc = rc ?: papi_counters_read(cycles, &after);
    return (struct papi_busy_span){rc == PAPI_OK ? after - before : 0,
                                   (long long)(clock_now() - start)};
}

/* Arm's virtual machines state no rate, so this counts cycles for about a millisecond. */
static int measure_mhz(void)
{
    struct papi_native *cycles;
    struct papi_scope scope = {.domain = PAPI_DOM_USER, .cpu = -1};
    GUARD(papi_counters_close) struct papi_counters *counters = NULL;
    if (native_add("perf::CYCLES", &cycles) < 0 ||
        papi_counters_open(&(struct papi_request){cycles}, 1, &scope, &counters) < 0 ||
        papi_counters_switch(counters, true) < 0)
        return 0;
    /* The shortest of each was not interrupted, and their difference leaves out the reads. */
    struct papi_busy_span spans[2] = {{0, LLONG_MAX}, {0, LLONG_MAX}};
    for (unsigned turn = 0; turn < 8; turn++) {
        struct papi_busy_span span = count_while_busy(counters, turn % 2 * NS_PER_MS / 4);
        if (span.ns < spans[turn % 2].ns)
            spans[turn % 2] = span;
    }
    long long counted = spans[1].cycles - spans[0].cycles;
    long long ns = spans[1].ns - spans[0].ns;
    return counted > 0 && ns > 0 ? (int)(counted * 1000 / ns) : 0;
}

int hardware_mhz(void)
{
    static int known = -1;
    int mhz = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (mhz >= 0)
        return mhz;
    LOCKED;
    if (known >= 0)
        return known;
    GUARD(buf_fini) struct buf cpuinfo = {0};
    mhz = cpufreq_mhz("max");
    if (!mhz && read_cpuinfo(&cpuinfo) < 0)
        return 0;
    mhz = mhz ?: cpuinfo_number(&cpuinfo, "cpu MHz") ?: measure_mhz();
    __atomic_store_n(&known, mhz, __ATOMIC_RELAXED);
    return mhz;
}

static void identify_x86(const struct buf *cpuinfo, PAPI_hw_info_t *info)
{
    info->vendor = streq(info->vendor_string, "GenuineIntel")   ? PAPI_VENDOR_INTEL
                   : streq(info->vendor_string, "AuthenticAMD") ? PAPI_VENDOR_AMD
                                                                : PAPI_VENDOR_UNKNOWN;
    cpuinfo_field(cpuinfo, "model name", info->model_string);
    info->cpuid_family = cpuinfo_number(cpuinfo, "cpu family");
    info->model = info->cpuid_model = cpuinfo_number(cpuinfo, "model");
    info->cpuid_stepping = cpuinfo_number(cpuinfo, "stepping");
    info->revision = (float)info->cpuid_stepping;
}

/* PAPI's number for an Arm vendor is its implementer code. */
static void identify_arm(const struct buf *cpuinfo, PAPI_hw_info_t *info)
{
    static const char *const vendors[] = {
        [PAPI_VENDOR_ARM_ARM] = "ARM_ARM",
        [PAPI_VENDOR_ARM_BROADCOM] = "ARM_BROADCOM",
        [PAPI_VENDOR_ARM_CAVIUM] = "ARM_CAVIUM",
        [PAPI_VENDOR_ARM_FUJITSU] = "ARM_FUJITSU",
        [PAPI_VENDOR_ARM_HISILICON] = "ARM_HISILICON",
        [PAPI_VENDOR_ARM_APM] = "ARM_APM",
        [PAPI_VENDOR_ARM_QUALCOMM] = "ARM_QUALCOMM",
    };
    int implementer = cpuinfo_number(cpuinfo, "CPU implementer");
    if (implementer <= 0)
        return;
    const char *vendor = (size_t)implementer < ARRAY_LEN(vendors) ? vendors[implementer] : NULL;
    info->vendor = vendor ? implementer : PAPI_VENDOR_ARM;
    COPY_TEXT(info->vendor_string, vendor ?: "ARM");
    info->cpuid_family = cpuinfo_number(cpuinfo, "CPU architecture");
    info->cpuid_model = cpuinfo_number(cpuinfo, "CPU part");
    info->cpuid_stepping = cpuinfo_number(cpuinfo, "CPU variant");
    info->model = cpuinfo_number(cpuinfo, "CPU revision");
    info->revision = (float)info->model;
    snprintf(info->model_string, sizeof info->model_string, "implementer %#x part %#x", implementer,
             info->cpuid_model);
}

static int count_distinct(struct map *seen, uint64_t key, int *count)
{
    *count += map_get(seen, key) == MAP_NONE;
    return map_put(seen, key, 0) < 0 ? fail(PAPI_ENOMEM) : PAPI_OK;
}

static int read_topology(PAPI_hw_info_t *info)
{
    struct cpuset online;
    struct tally_error err;
    if (cpuset_online(&online, &err) < 0)
        return fail_with(PAPI_ESYS, &err);
    GUARD(map_fini) struct map sockets = {0};
    GUARD(map_fini) struct map cores = {0};
    GUARD(map_fini) struct map nodes = {0};
    int all_cores = 0;
    cpuset_each(cpu, &online) {
        struct cpu_topology place = topology_of_cpu(cpu);
        int node = topology_node(cpu);
        if (place.shortage || node < 0)
            return fail(PAPI_ESYS);
        uint64_t core = (uint64_t)place.socket << 48 ^ (uint64_t)place.die << 32 ^ place.core;
        TRY(count_distinct(&sockets, (uint64_t)place.socket, &info->sockets));
        TRY(count_distinct(&cores, core, &all_cores));
        TRY(count_distinct(&nodes, (uint64_t)node, &info->nnodes));
        info->totalcpus++;
    }
    if (!all_cores || !info->sockets || !info->nnodes)
        return fail(PAPI_ESYS);
    info->cores = all_cores / info->sockets;
    info->threads = (info->totalcpus + all_cores - 1) / all_cores;
    info->ncpu = info->totalcpus / info->nnodes;
    return PAPI_OK;
}

static int cache_number(int folder, const char *name)
{
    char text[32];
    if (file_read(folder, name, text, sizeof text) < 0)
        return 0;
    char *unit;
    uint64_t number = strtoull(text, &unit, 10);
    return (int)min_u64(*unit == 'K' ? number << 10 : number, INT_MAX);
}

/* The kernel describes no TLBs. */
static void read_caches(PAPI_mh_info_t *memory)
{
    int used[PAPI_MAX_MEM_HIERARCHY_LEVELS] = {0};
    for (int index = 0;; index++) {
        struct path path;
        GUARD(fd_close)
        int folder =
            open(path_sysfs(&path, CPU0 "cache/index%d", index), O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (folder < 0)
            return;
        char type[32];
        int level = cache_number(folder, "level") - 1;
        if (level < 0 || level >= PAPI_MAX_MEM_HIERARCHY_LEVELS ||
            used[level] == PAPI_MH_MAX_LEVELS || file_read(folder, "type", type, sizeof type) < 0)
            continue;
        PAPI_mh_cache_info_t *cache = &memory->level[level].cache[used[level]++];
        cache->type = streq(type, "Data")          ? PAPI_MH_TYPE_DATA
                      : streq(type, "Instruction") ? PAPI_MH_TYPE_INST
                                                   : PAPI_MH_TYPE_UNIFIED;
        cache->size = cache_number(folder, "size");
        cache->line_size = cache_number(folder, "coherency_line_size");
        cache->num_lines = cache->line_size ? cache->size / cache->line_size : 0;
        cache->associativity = cache_number(folder, "ways_of_associativity");
        memory->levels = level >= memory->levels ? level + 1 : memory->levels;
    }
}

static int describe(PAPI_hw_info_t *info)
{
    memset(info, 0, sizeof *info);
    GUARD(buf_fini) struct buf cpuinfo = {0};
    TRY(read_cpuinfo(&cpuinfo));
    if (cpuinfo_field(&cpuinfo, "vendor_id", info->vendor_string)[0])
        identify_x86(&cpuinfo, info);
    else
        identify_arm(&cpuinfo, info);
    TRY(read_topology(info));
    read_caches(&info->mem_hierarchy);
    info->clock_mhz = info->cpu_max_mhz = hardware_mhz();
    info->mhz = (float)info->cpu_max_mhz;
    info->cpu_min_mhz = cpufreq_mhz("min") ?: info->cpu_max_mhz;
    const char *hypervisor = cpuid_hypervisor();
    info->virtualized = hypervisor != NULL;
    COPY_TEXT(info->virtual_vendor_string, hypervisor ?: "");
    return PAPI_OK;
}

const PAPI_hw_info_t *PAPI_get_hardware_info(void)
{
    static PAPI_hw_info_t info;
    static bool known;
    LOCKED;
    known = known || describe(&info) == PAPI_OK;
    return known ? &info : NULL;
}
