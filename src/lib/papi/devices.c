/* PAPI's device queries. The only device is the machine's CPU. */
#include "lib/papi/library.h"
#include "sys/cpuset.h"
#include "sys/file.h"
#include "sys/topology.h"

static char cpu_type; /* its address is the handle */

int PAPI_enum_dev_type(int modifier, void **handle)
{
    static __thread bool given;
    if (!handle || (modifier & ~PAPI_DEV_TYPE_ENUM__ALL))
        return fail(PAPI_EINVAL);
    /* The calls give the one type, then the end of the list, and then start again. */
    given = modifier == PAPI_DEV_TYPE_ENUM__FIRST || (!given && modifier & PAPI_DEV_TYPE_ENUM__CPU);
    *handle = given ? &cpu_type : NULL;
    return given ? PAPI_OK : fail(PAPI_EINVAL);
}

static int put_number(void *value, int number)
{
    *(int *)value = number;
    return PAPI_OK;
}

static int put_text(void *value, const char *text)
{
    *(const char **)value = text;
    return PAPI_OK;
}

int PAPI_get_dev_type_attr(void *handle, PAPI_dev_type_attr_e attribute, void *value)
{
    if (handle != &cpu_type || !value)
        return fail(PAPI_EINVAL);
    const PAPI_hw_info_t *hardware = PAPI_get_hardware_info();
    if (!hardware)
        return PAPI_ESYS;
    switch (attribute) {
    case PAPI_DEV_TYPE_ATTR__INT_PAPI_ID:
        return put_number(value, PAPI_DEV_TYPE_ID__CPU);
    case PAPI_DEV_TYPE_ATTR__INT_VENDOR_ID:
        return put_number(value, hardware->vendor);
    case PAPI_DEV_TYPE_ATTR__CHAR_NAME:
        return put_text(value, hardware->vendor_string);
    case PAPI_DEV_TYPE_ATTR__INT_COUNT:
        return put_number(value, 1);
    case PAPI_DEV_TYPE_ATTR__CHAR_STATUS:
        return put_text(value, "Device Initialized");
    default:
        return fail(PAPI_ENOSUPP);
    }
}

/* The attributes come in runs of four caches: size, line size, lines and associativity. */
static int put_cache(const PAPI_hw_info_t *hardware, int offset, void *value)
{
    static const int caches[4][2] = {{0, PAPI_MH_TYPE_INST},
                                     {0, PAPI_MH_TYPE_DATA},
                                     {1, PAPI_MH_TYPE_UNIFIED},
                                     {2, PAPI_MH_TYPE_UNIFIED}};
    const int *wanted = caches[offset % 4];
    array_each(cache, hardware->mem_hierarchy.level[wanted[0]].cache) {
        int facts[] = {cache->size, cache->line_size, cache->num_lines, cache->associativity};
        if (PAPI_MH_CACHE_TYPE(cache->type) == wanted[1])
            return put_number(value, facts[offset / 4]);
    }
    return put_number(value, 0); /* PAPI's word for a cache that is not there */
}

static int put_node_threads(int node, void *value)
{
    struct cpuset online;
    struct tally_error err;
    if (cpuset_online(&online, &err) < 0)
        return fail_with(PAPI_ESYS, &err);
    int count = 0;
    cpuset_each(cpu, &online)
        count += topology_node(cpu) == node;
    return put_number(value, count);
}

/* In megabytes. A kernel without NUMA has one node, with all the memory. */
static int put_node_memory(int node, void *value)
{
    struct path path;
    GUARD(buf_fini) struct buf text = {0};
    int rc = file_read_all(AT_FDCWD, path_sysfs(&path, "devices/system/node/node%d/meminfo", node),
                           &text);
    if (rc == -ENOENT && node == 0)
        file_read_all(AT_FDCWD, "/proc/meminfo", &text);
    const char *total = strstr(buf_text(&text), "MemTotal:");
    return total ? put_number(value, (int)(strtoll(strchr(total, ':') + 1, NULL, 10) >> 10))
                 : fail(PAPI_EINVAL);
}

int PAPI_get_dev_attr(void *handle, int id, PAPI_dev_attr_e attribute, void *value)
{
    if (handle != &cpu_type || !value || id < 0)
        return fail(PAPI_EINVAL);
    const PAPI_hw_info_t *hardware = PAPI_get_hardware_info();
    if (!hardware)
        return PAPI_ESYS;
    switch (attribute) {
    case PAPI_DEV_ATTR__CPU_CHAR_NAME:
        return put_text(value, hardware->model_string);
    case PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_SIZE ... PAPI_DEV_ATTR__CPU_UINT_L3U_CACHE_ASSOC:
        return put_cache(hardware, (int)attribute - PAPI_DEV_ATTR__CPU_UINT_L1I_CACHE_SIZE, value);
    case PAPI_DEV_ATTR__CPU_UINT_SOCKET_COUNT:
        return put_number(value, hardware->sockets);
    case PAPI_DEV_ATTR__CPU_UINT_NUMA_COUNT:
        return put_number(value, hardware->nnodes);
    case PAPI_DEV_ATTR__CPU_UINT_CORE_COUNT:
        return put_number(value, hardware->cores);
    case PAPI_DEV_ATTR__CPU_UINT_THREAD_COUNT:
        return put_number(value, hardware->totalcpus);
    case PAPI_DEV_ATTR__CPU_UINT_FAMILY:
        return put_number(value, hardware->cpuid_family);
    case PAPI_DEV_ATTR__CPU_UINT_MODEL:
        return put_number(value, hardware->cpuid_model);
    case PAPI_DEV_ATTR__CPU_UINT_STEPPING:
        return put_number(value, hardware->cpuid_stepping);
    case PAPI_DEV_ATTR__CPU_UINT_NUMA_MEM_SIZE:
        return put_node_memory(id, value);
    case PAPI_DEV_ATTR__CPU_UINT_THR_NUMA_AFFINITY: {
        int node = topology_node(id);
        return node < 0 ? fail(PAPI_ESYS) : put_number(value, node);
    }
    case PAPI_DEV_ATTR__CPU_UINT_THR_PER_NUMA:
        return put_node_threads(id, value);
    default:
        return fail(PAPI_ENOSUPP);
    }
}
