#include "lib/counter/attach_markers.h"

#include <sys/ioctl.h>
#include <sys/resource.h>

#include "lib/ring/sample.h"
#include "sys/proc.h"

enum {
    RING_PAGES = 64,   /* 10,000 switches between two drains */
    RECORD_BYTES = 64, /* more than any that a marker writes */
    MOST_DESCRIPTORS = 8192,
    INHERITANCE_BITS = 2,
};

static void close_rings(struct markers *markers)
{
    vec_each(ring, &markers->rings) {
        ring_unmap(ring);
        fd_close(&ring->fd);
    }
    vec_fini(&markers->rings);
}

/* The markers take at most half of what is free, so that they never crowd out an event. */
static size_t count_spare_descriptors(size_t reserved)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    int open_files = proc_open_files();
    if (open_files < 0 || limit.rlim_cur < (size_t)open_files + reserved)
        return 0;
    return min_u64((limit.rlim_cur - (size_t)open_files - reserved) / 2, MOST_DESCRIPTORS);
}

int markers_init(struct markers *markers, const struct cpuset *cpus, size_t reserved)
{
    size_t count = cpuset_count(cpus);
    *markers =
        (struct markers){cpus, .spare_descriptors = count_spare_descriptors(reserved + count)};
    if (markers->spare_descriptors < 2 * count)
        return 0;
    union perf_attr attr = perf_dummy();
    cpuset_each(cpu, cpus) {
        int fd = perf_open(&attr, (struct perf_site){.cpu = cpu}, -1);
        if (fd >= 0 && vec_push(&markers->rings, (struct ring){fd}) < 0) {
            close(fd);
            return -ENOMEM;
        }
    }
    size_t pages = ring_pages_within_budget(count, RING_PAGES);
    if (markers->rings.len < count ||
        ring_map_evenly(markers->rings.items, count, sizeof(struct ring), &pages, NULL) < 0)
        close_rings(markers);
    return 0;
}

void markers_fini(struct markers *markers)
{
    close_rings(markers);
    map_fini(&markers->by_id);
    map_fini(&markers->seen);
}

/* Returns 1 if the marker is open on every CPU, 0 if not, or -ENOMEM. */
static int open_marker(struct markers *markers, struct marker_pair *pair, pid_t tid,
                       enum inheritance proves)
{
    union perf_attr attr = perf_dummy();
    attr.f.inherit = attr.f.context_switch = attr.f.sample_id_all = 1;
    attr.f.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_IDENTIFIER;
    const struct ring *ring = markers->rings.items;
    cpuset_each(cpu, markers->cpus) {
        int fd = perf_open(&attr, (struct perf_site){.tid = tid, .cpu = cpu}, -1);
        if (fd < 0)
            return 0;
        if (vec_push(&pair->fds, fd) < 0) {
            close(fd);
            return -ENOMEM;
        }
        markers->spare_descriptors--;
        uint64_t id;
        if (ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0 ||
            ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring++->fd) < 0)
            return 0;
        TRY(map_put(&markers->by_id, id, pair->serial << INHERITANCE_BITS | proves));
    }
    return 1;
}

int markers_open_first(struct markers *markers, struct marker_pair *pair, pid_t tid)
{
    if (!markers->rings.len || markers->spare_descriptors < 2 * markers->rings.len)
        return 0;
    pair->serial = ++markers->serials;
    int rc = open_marker(markers, pair, tid, INHERITS_PART);
    if (rc <= 0)
        markers_close(markers, pair);
    return rc < 0 ? rc : 0;
}

int markers_open_second(struct markers *markers, struct marker_pair *pair, pid_t tid)
{
    if (pair->serial)
        TRY(open_marker(markers, pair, tid, INHERITS_ALL));
    return 0;
}

void markers_close(struct markers *markers, struct marker_pair *pair)
{
    markers->spare_descriptors += pair->fds.len;
    vec_each(fd, &pair->fds)
        fd_close(fd);
    vec_fini(&pair->fds);
    pair->serial = 0;
}

static uint64_t seen_key(uint32_t serial, pid_t tid)
{
    return (uint64_t)serial << 32 | (uint32_t)tid;
}

static int take_record(void *context, const struct perf_event_header *record)
{
    struct markers *markers = context;
    if (record->type != PERF_RECORD_SWITCH)
        return 0;
    struct cursor cursor = record_body(record);
    cursor_u32(&cursor);
    pid_t tid = (pid_t)cursor_u32(&cursor);
    uint32_t marker = map_get(&markers->by_id, cursor_u64(&cursor));
    if (marker == MAP_NONE)
        return 0;
    uint64_t key = seen_key(marker >> INHERITANCE_BITS, tid);
    if (map_get(&markers->seen, key) == INHERITS_ALL)
        return 0;
    return map_put(&markers->seen, key, marker & ((1 << INHERITANCE_BITS) - 1));
}

int markers_drain(struct markers *markers)
{
    vec_each(ring, &markers->rings) {
        uint64_t tail = ring->page->data_tail;
        int rc = ring_drain(ring, take_record, markers);
        if (rc == -ENOMEM)
            return rc;
        /* The kernel reports a loss only before its next record, so a full ring counts as one. */
        uint64_t used = __atomic_load_n(&ring->page->data_head, __ATOMIC_RELAXED) - tail;
        markers->overflowed |= rc < 0 || used + RECORD_BYTES > ring->size;
    }
    return 0;
}

enum inheritance markers_seen_on(const struct markers *markers, const struct marker_pair *pair,
                                 pid_t tid)
{
    uint32_t seen = map_get(&markers->seen, seen_key(pair->serial, tid));
    return seen == MAP_NONE ? INHERITS_NOTHING : seen;
}
