/* The regions' results in PAPI's JSON, in which every number is a string. */
#include "base/json.h"
#include "io/sink.h"
#include "lib/papi/regions.h"
#include "sys/file.h"
#include "sys/job.h"

enum {
    FLUSH_BYTES = 1 << 16
};

static void put_number(struct json *json, const char *key, long long number)
{
    char text[24];
    snprintf(text, sizeof text, "%lld", number);
    json_put_string(json, key, text);
}

static void open_numbered(struct json *json, size_t number)
{
    char key[24];
    snprintf(key, sizeof key, "%zu", number);
    json_open_object(json, key, JSON_LINES);
}

static void put_machine(struct json *json)
{
    char version[32];
    snprintf(version, sizeof version, "%d.%d.%d.%d", PAPI_VERSION_MAJOR(PAPI_VERSION),
             PAPI_VERSION_MINOR(PAPI_VERSION), PAPI_VERSION_REVISION(PAPI_VERSION),
             PAPI_VERSION_INCREMENT(PAPI_VERSION));
    json_put_string(json, "papi_version", version);
    const PAPI_hw_info_t *hardware = PAPI_get_hardware_info();
    if (!hardware)
        return;
    json_put_string(json, "cpu_info", hardware->model_string);
    put_number(json, "max_cpu_rate_mhz", hardware->cpu_max_mhz);
    put_number(json, "min_cpu_rate_mhz", hardware->cpu_min_mhz);
}

/* "note" and "state" are tally's additions, which PAPI's readers pass over. */
static void put_definitions(struct json *json, const struct papi_regions *regions)
{
    bool estimated = false;
    vec_each(thread, &regions->threads)
        estimated |= __atomic_load_n(&(*thread)->estimated, __ATOMIC_RELAXED);
    json_open_object(json, "event_definitions", JSON_LINES);
    vec_each(event, &regions->events) {
        json_open_object(json, event->name, JSON_LINES);
        json_put_string(json, "component", "perf_event");
        json_put_string(json, "type", event->instant ? "instant" : "delta");
        PAPI_event_info_t info;
        if (PAPI_get_event_info(event->code, &info) == PAPI_OK && info.note[0])
            json_put_string(json, "note", info.note);
        if (estimated)
            json_put_string(json, "state", "estimated");
        json_close_object(json);
    }
    json_close_object(json);
}

static void put_value(struct json *json, const char *key, const struct papi_region_thread *thread,
                      const struct papi_region *region, size_t column)
{
    const long long *values = thread->values.items + column;
    if (!region->first_read) {
        put_number(json, key, values[region->values]);
        return;
    }
    json_open_object(json, key, JSON_LINES);
    put_number(json, "region_value", values[region->values]);
    size_t number = 1;
    for (size_t at = region->first_read; at; at = thread->reads.items[at - 1].next) {
        char name[32];
        snprintf(name, sizeof name, "read_%zu", number++);
        put_number(json, name, values[thread->reads.items[at - 1].values]);
    }
    json_close_object(json);
}

static void put_regions(struct json *json, const struct papi_regions *regions,
                        const struct papi_region_thread *thread, struct sink *sink)
{
    json_open_object(json, "regions", JSON_LINES);
    vec_each(region, &thread->regions) {
        if (!region->ended)
            continue;
        open_numbered(json, (size_t)(region - thread->regions.items));
        json_put_string(json, "name", region->name);
        put_number(json, "parent_region_id", region->parent);
        put_value(json, "cycles", thread, region, READING_CYCLES);
        put_value(json, "real_time_nsec", thread, region, READING_REAL_NS);
        for (size_t i = 0; i < regions->events.len; i++)
            put_value(json, regions->events.items[i].name, thread, region, READING_EVENTS + i);
        json_close_object(json);
        if (json->out->len >= FLUSH_BYTES)
            sink_flush(sink, json->out);
    }
    json_close_object(json);
}

static void write_report(const struct papi_regions *regions, struct sink *sink)
{
    GUARD(buf_fini) struct buf out = {0};
    struct json json = {.out = &out};
    json_open_object(&json, NULL, JSON_LINES);
    put_machine(&json);
    put_definitions(&json, regions);
    json_open_object(&json, "threads", JSON_LINES);
    for (size_t i = 0; i < regions->threads.len; i++) {
        struct papi_region_thread *thread = regions->threads.items[i];
        /* This thread holds its own lock if it exits from a signal handler. */
        struct timespec deadline = {time(NULL) + 2};
        if (pthread_mutex_timedlock(&thread->lock, &deadline)) {
            say("tally: thread %zu is inside a region's call, and is left out of the report", i);
            continue;
        }
        open_numbered(&json, i);
        put_regions(&json, regions, thread, sink);
        json_close_object(&json);
        pthread_mutex_unlock(&thread->lock);
    }
    json_close_object(&json);
    json_close_object(&json);
    sink_flush(sink, &out);
}

static void warn_of_open_regions(const struct papi_regions *regions)
{
    vec_each(each, &regions->threads) {
        struct papi_region_thread *thread = *each;
        if (pthread_mutex_trylock(&thread->lock))
            continue;
        size_t unended = 0;
        const char *name = "";
        vec_each(region, &thread->regions)
            if (!region->ended && !unended++)
                name = region->name;
        if (unended)
            say("tally: the report leaves out %zu region%s that never ended, the first named "
                "'%.200s'",
                unended, plural(unended), name);
        pthread_mutex_unlock(&thread->lock);
    }
}

/* A new file, named by the rank, or by the process outside a job and where that name is taken. */
static int create_file(const char *folder)
{
    struct path path;
    for (const char *end = folder; *end;) {
        end = strchrnul(end + 1, '/');
        mkdir(path_printf(&path, "%.*s", (int)(end - folder), folder), 0777);
    }
    struct job job = job_find();
    unsigned long long number = job.has_rank ? job.rank : (uint64_t)getpid();
    for (;; number += 10000000ULL * (uint64_t)getpid()) {
        int fd = open(path_printf(&path, "%s/rank_%06llu.json", folder, number),
                      O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd >= 0 || errno != EEXIST)
            return fd;
    }
}

static void report_to(const struct papi_regions *regions, int fd)
{
    struct sink sink;
    struct tally_error err;
    int rc = sink_open(&sink, NULL, fd, false, &err);
    if (rc == 0) {
        write_report(regions, &sink);
        rc = sink_close(&sink, &err);
    }
    if (rc < 0)
        say("tally: %s", err.message);
}

void regions_report(const struct papi_regions *regions)
{
    if (!regions->threads.len)
        return;
    warn_of_open_regions(regions);
    GUARD(fd_close) int fd = create_file(regions->folder);
    if (fd < 0)
        say("tally: cannot write the regions to %s: %s; here they are", regions->folder,
            strerror(errno));
    report_to(regions, fd < 0 ? STDERR_FILENO : fd);
    if (streq(getenv("PAPI_REPORT") ?: "", "1")) {
        fflush(stdout);
        report_to(regions, STDOUT_FILENO);
    }
}
