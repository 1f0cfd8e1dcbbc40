#include "sys/topology.h"

#include "base/error.h"
#include "base/text.h"
#include "sys/cpuset.h"
#include "sys/file.h"

static int read_id(int cpu, const char *name, int *shortage)
{
    struct path path;
    int64_t id = 0;
    path_sysfs(&path, "devices/system/cpu/cpu%d/topology/%s", cpu, name);
    error_keep_shortage(shortage, file_read_int(AT_FDCWD, path.text, &id));
    return id > 0 && id <= INT_MAX ? (int)id : 0;
}

struct cpu_topology topology_of_cpu(int cpu)
{
    struct cpu_topology place = {0};
    place.socket = read_id(cpu, "physical_package_id", &place.shortage);
    place.die = read_id(cpu, "die_id", &place.shortage);
    place.core = read_id(cpu, "core_id", &place.shortage);
    return place;
}

int topology_node(int cpu)
{
    struct path path;
    GUARD(dir_close) DIR *dir = opendir(path_sysfs(&path, "devices/system/cpu/cpu%d", cpu));
    for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
        const char *number = after_prefix(entry->d_name, "node");
        uint64_t node;
        if (number && text_to_u64(number, &node) && node <= INT_MAX)
            return (int)node;
    }
    return error_if_shortage(NULL, -errno);
}

static int locate_cache(int cpu, int wanted, struct cpu_location *location)
{
    for (int index = 0;; index++) {
        struct path path;
        int64_t level;
        path_sysfs(&path, "devices/system/cpu/cpu%d/cache/index%d/level", cpu, index);
        int rc = file_read_int(AT_FDCWD, path.text, &level);
        if (rc < 0)
            return error_if_shortage(NULL, rc);
        if ((wanted && level != wanted) || level <= location->cache_level || level > INT32_MAX)
            continue;
        struct cpuset sharing = {0};
        path_sysfs(&path, "devices/system/cpu/cpu%d/cache/index%d/shared_cpu_list", cpu, index);
        TRY(error_if_shortage(NULL, cpuset_read(&sharing, path.text, NULL)));
        location->cache_level = (int32_t)level;
        location->cache = cpuset_next(&sharing, -1);
    }
}

int topology_locate(int cpu, int cache_level, struct cpu_location *location)
{
    struct cpu_topology place = topology_of_cpu(cpu);
    int cluster = read_id(cpu, "cluster_id", &place.shortage);
    *location = (struct cpu_location){topology_node(cpu), place.socket, place.die, cluster,
                                      place.core,         .cache = -1};
    TRY(-place.shortage);
    TRY(location->node);
    return locate_cache(cpu, cache_level, location);
}

int topology_closeness(struct cpu_topology a, struct cpu_topology b)
{
    if (a.socket != b.socket)
        return 0;
    if (a.die != b.die)
        return 1;
    return a.core == b.core ? 3 : 2;
}
