#include "metrics/results/places.h"

int places_init(struct results *results)
{
    TRY(vec_push(&results->places, (struct row_place){.comm = "(all)", .cpu = -1}));
    if (!results->breakdown.cpu)
        return 0;
    results->cpu_places = calloc(LIMIT_CPUS, sizeof *results->cpu_places);
    if (!results->cpu_places)
        return -ENOMEM;
    /* Read the topology now: it vanishes from sysfs when a CPU goes offline. */
    cpuset_each(cpu, &results->plan->online) {
        uint32_t place;
        TRY(places_find(results, NULL, cpu, &place));
    }
    return 0;
}

int places_compare(const struct row_place *a, const struct row_place *b, enum cpu_level level)
{
    const int64_t left[] = {a->serial,       a->node,          a->topology.socket,
                            a->topology.die, a->cluster,       a->cache_level,
                            a->cache,        a->topology.core, level == BY_CPU ? a->cpu : 0};
    const int64_t right[] = {b->serial,       b->node,          b->topology.socket,
                             b->topology.die, b->cluster,       b->cache_level,
                             b->cache,        b->topology.core, level == BY_CPU ? b->cpu : 0};
    for (size_t i = 0; i < ARRAY_LEN(left); i++)
        if (left[i] != right[i])
            return COMPARE(left[i], right[i]);
    return 0;
}

/* Reads no more of sysfs than the level needs. */
static int locate(const struct breakdown *breakdown, int cpu, struct cpu_location *at)
{
    if (breakdown->locations) {
        *at = breakdown->locations[cpu];
        return 0;
    }
    if (breakdown->cpu == BY_CLUSTER || breakdown->cpu == BY_CACHE)
        return topology_locate(cpu, breakdown->cache_level, at);
    if (breakdown->cpu == BY_NODE) {
        at->node = topology_node(cpu);
        return at->node < 0 ? at->node : 0;
    }
    struct cpu_topology found = topology_of_cpu(cpu);
    *at = (struct cpu_location){.socket = found.socket, .die = found.die, .core = found.core};
    return -found.shortage;
}

static int find_cpu_place(struct results *results, int cpu, uint32_t *index)
{
    if (results->cpu_places[cpu]) {
        *index = results->cpu_places[cpu];
        return 0;
    }
    enum cpu_level level = results->breakdown.cpu;
    struct row_place place = {.comm = "(all)", .cpu = cpu};
    struct cpu_location at = {0};
    if (level != BY_CPU)
        TRY(locate(&results->breakdown, cpu, &at));
    if (level == BY_NODE)
        place.node = at.node;
    else
        place.topology = (struct cpu_topology){at.socket, level <= BY_DIE ? at.die : 0,
                                               level == BY_CORE ? at.core : 0};
    if (level == BY_CLUSTER)
        place.cluster = at.cluster;
    if (level == BY_CACHE) {
        place.cache_level = at.cache_level;
        place.cache = at.cache;
    }
    *index = level == BY_CPU ? (uint32_t)results->places.len : PLACE_ALL + 1;
    while (*index < results->places.len &&
           places_compare(&results->places.items[*index], &place, level))
        ++*index;
    if (*index == results->places.len)
        TRY(vec_push(&results->places, place));
    results->cpu_places[cpu] = *index;
    return 0;
}

static int find_task_place(struct results *results, const struct task_id *task, int cpu,
                           uint32_t *index)
{
    bool by_process = results->breakdown.task == BY_PROCESS;
    if (by_process)
        task = task->leader;
    /*
     * A command's tids can be reused, so its tasks go by serial number. Attached tasks go by tid,
     * which stays the same from run to run.
     */
    uint32_t identity =
        results->plan->target.kind == TARGET_COMMAND ? task->serial : (uint32_t)task->tid;
    uint64_t key = (uint64_t)identity << 32 | (uint32_t)cpu;
    *index = map_get(&results->place_index, key);
    if (*index == MAP_NONE) {
        *index = (uint32_t)results->places.len;
        TRY(vec_push(&results->places, (struct row_place){.pid = task->pid,
                                                          .id = by_process ? task->pid : task->tid,
                                                          .serial = identity,
                                                          .cpu = cpu}));
        TRY(map_put(&results->place_index, key, *index));
    }
    memcpy(results->places.items[*index].comm, task->comm, COMM_SIZE);
    return 0;
}

int places_find(struct results *results, const struct task_id *task, int cpu, uint32_t *place)
{
    *place = PLACE_ALL;
    if (!results->breakdown.cpu)
        cpu = -1;
    if (results->breakdown.task && task)
        return find_task_place(results, task, cpu, place);
    /* As in perf, what belongs to no CPU is shown on the first. */
    const struct cpuset *chosen = results->plan->target.cpus;
    if (results->breakdown.cpu && cpu < 0)
        cpu = cpuset_next(chosen ? chosen : &results->plan->online, -1);
    return cpu < 0 ? 0 : find_cpu_place(results, cpu, place);
}

void places_cpus_of(const struct results *results, const struct series *series, struct cpuset *cpus)
{
    const struct plan *plan = results->plan;
    *cpus = (struct cpuset){0};
    vec_each(group, &plan->groups) {
        vec_each(member, &group->members) {
            if (plan_series_of(plan, member) != series)
                continue;
            struct cpuset own;
            plan_group_cpus(plan, group, &own);
            cpuset_unite(cpus, &own);
        }
    }
}

unsigned places_count_cpus(const struct results *results, const struct series *series,
                           uint32_t place)
{
    struct cpuset cpus;
    places_cpus_of(results, series, &cpus);
    unsigned count = 0;
    cpuset_each(cpu, &cpus)
        count += results->cpu_places[cpu] == place;
    return count ? count : 1;
}

void place_label_cpu(const struct row_place *place, enum cpu_level level, struct buf *out)
{
    if (level == BY_CPU) {
        buf_printf(out, "CPU%d", place->cpu);
    } else if (level == BY_NODE) {
        buf_printf(out, "N%d", place->node);
    } else {
        buf_printf(out, "S%d", place->topology.socket);
        if (level <= BY_DIE)
            buf_printf(out, "-D%d", place->topology.die);
        if (level == BY_CORE)
            buf_printf(out, "-C%d", place->topology.core);
        if (level == BY_CLUSTER)
            buf_printf(out, "-CLS%d", place->cluster);
        if (level == BY_CACHE)
            buf_printf(out, "-L%d-ID%d", place->cache_level, place->cache);
    }
}

void place_label_task(const struct row_place *place, struct buf *out)
{
    buf_printf(out, "%s-%d", place->comm, place->id);
}
