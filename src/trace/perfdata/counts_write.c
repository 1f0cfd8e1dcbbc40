#include "trace/perfdata/counts.h"
#include "trace/perfdata/writer.h"

static void put_text(struct buf *out, const char *text)
{
    buf_add(out, text, strnlen(text, LIMIT_COUNTED_TEXT));
    buf_putc(out, '\0');
}

int counts_add_features(struct writer *writer)
{
    put_u64(&writer->features[FEATURE_STAT], 0); /* only its presence matters */

    /* perf groups by the ids, so its three lists of siblings are left empty. */
    struct buf *out = &writer->features[FEATURE_CPU_TOPOLOGY];
    GUARD(buf_fini) struct buf dies = {0};
    put_u64(out, 0);
    put_u32(&dies, 0);
    for (int cpu = 0, count = (int)sysconf(_SC_NPROCESSORS_CONF); cpu < count; cpu++) {
        struct cpu_topology place = topology_of_cpu(cpu);
        TRY(-place.shortage);
        put_u32(out, (uint32_t)place.core);
        put_u32(out, (uint32_t)place.socket);
        put_u32(&dies, (uint32_t)place.die);
    }
    buf_add(out, buf_text(&dies), dies.len);
    return dies.failed ? -ENOMEM : 0;
}

static size_t begin_update(struct buf *out, uint64_t kind, size_t event)
{
    size_t start = record_begin(out, RECORD_EVENT_UPDATE, 0);
    put_u64(out, kind);
    put_u64(out, event_id(event));
    return start;
}

static void put_unit(struct buf *out, size_t index, const struct counted_event *event)
{
    size_t start = begin_update(out, UPDATE_UNIT, index);
    put_text(out, event->unit);
    record_end(out, start);
    start = begin_update(out, UPDATE_SCALE, index);
    buf_add(out, (const char *)&event->scale, sizeof event->scale);
    record_end(out, start);
}

static void put_maps(struct buf *out, const struct count_round *round, const struct cpuset *cpus)
{
    size_t start = record_begin(out, RECORD_THREAD_MAP, 0);
    put_u64(out, round->threads.len);
    vec_each(thread, &round->threads)
        buf_add(out, (const char *)thread, sizeof *thread);
    record_end(out, start);

    start = record_begin(out, RECORD_CPU_MAP, 0);
    const uint16_t list[] = {0, (uint16_t)max_u64(cpuset_count(cpus), 1)}; /* its kind and length */
    buf_add(out, (const char *)list, sizeof list);
    int cpu = cpuset_next(cpus, -1); /* with none, -1 stands for any */
    for (size_t i = 0; i < list[1]; i++, cpu = cpuset_next(cpus, cpu))
        buf_add(out, (const char *)&(uint16_t){(uint16_t)cpu}, sizeof(uint16_t));
    record_end(out, start);
}

static void put_config(struct buf *out, const struct counted_target *target, uint64_t interval_ms)
{
    const uint64_t terms[][2] = {{CONFIG_BREAKDOWN, *target->by_cpu ? PERF_BY_CPU : PERF_TOTALS},
                                 {CONFIG_INTERVAL, interval_ms},
                                 {CONFIG_SCALE, true}};
    size_t start = record_begin(out, RECORD_STAT_CONFIG, 0);
    put_u64(out, ARRAY_LEN(terms));
    buf_add(out, (const char *)terms, sizeof terms);
    record_end(out, start);
}

static void write_built_section(struct writer *writer, uint32_t kind, size_t event,
                                struct buf *body)
{
    write_section(writer, kind, event, buf_text(body), body->len);
    writer->pending.failed |= body->failed;
    buf_clear(body);
}

int counts_write_start(struct writer *writer, const struct count_round *first,
                       const struct counted_target *target, uint64_t interval_ms, int cache_level)
{
    struct cpuset cpus = {0};
    vec_each(count, &first->counts)
        if (count->cpu >= 0)
            cpuset_add(&cpus, count->cpu);
    for (size_t i = 0; i < first->events.len; i++)
        put_unit(&writer->pending, i, &first->events.items[i]);
    put_maps(&writer->pending, first, &cpus);
    put_config(&writer->pending, target, interval_ms);

    GUARD(buf_fini) struct buf body = {0};
    const char *const texts[] = {target->by_cpu, target->by_task, target->title, target->words};
    array_each(text, texts)
        put_text(&body, *text);
    write_built_section(writer, SECTION_COUNTED_TARGET, 0, &body);
    cpuset_each(cpu, &cpus) {
        struct cpu_location location;
        TRY(topology_locate(cpu, cache_level, &location));
        put_u32(&body, (uint32_t)cpu);
        buf_add(&body, (const char *)&location, sizeof location);
        write_built_section(writer, SECTION_CPU_LOCATION, 0, &body);
    }
    return 0;
}

void counts_write_round(struct writer *writer, const struct count_round *round)
{
    GUARD(buf_fini) struct buf body = {0};
    for (size_t i = 0; i < round->events.len; i++) {
        const struct counted_event *event = &round->events.items[i];
        put_u64(&body, round->on_ns);
        put_u32(&body, event->flags);
        put_u32(&body, event->absent.state);
        put_text(&body, event->cgroup);
        put_text(&body, event->absent.reason);
        put_text(&body, event->absent.fix);
        write_built_section(writer, SECTION_COUNTED_EVENT, i, &body);
    }
    struct buf *out = &writer->pending;
    vec_each(count, &round->counts) {
        size_t start = record_begin(out, RECORD_STAT, 0);
        put_u64(out, event_id(count->event));
        put_u32(out, (uint32_t)count->cpu);
        put_u32(out, count->thread);
        buf_add(out, (const char *)&count->reading, sizeof count->reading);
        record_end(out, start);
    }
    size_t start = record_begin(out, RECORD_STAT_ROUND, 0);
    put_u64(out, round->is_final ? ROUND_FINAL : 0);
    put_u64(out, round->time_ns);
    record_end(out, start);
    writer_flush(writer);
}
