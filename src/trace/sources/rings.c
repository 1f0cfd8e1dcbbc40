/* Setting up and taking down a capture. */
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "trace/sources/capture.h"

static struct capture_ring *ring_for(const struct capture *capture, const struct open_event *cell)
{
    vec_each(ring, &capture->rings)
        if (ring->cpu == cell->cpu &&
            ring->ring.small == (cell->member->series == capture->sideband))
            return ring;
    return NULL;
}

static int add_cell(struct capture *capture, const struct open_event *cell)
{
    size_t source = 0;
    while (source < capture->sources.len && capture->sources.items[source] != cell->member)
        source++;
    if (source == capture->sources.len)
        TRY(vec_push(&capture->sources, cell->member));
    uint64_t id;
    if (ioctl(cell->fd, PERF_EVENT_IOC_ID, &id) < 0)
        return -errno;
    TRY(map_put(&capture->by_id, id, (uint32_t)source));
    TRY(vec_push(&capture->cells, cell));
    if (ring_for(capture, cell))
        return 0;
    return vec_push(
        &capture->rings,
        (struct capture_ring){{cell->fd, cell->member->series == capture->sideband}, cell->cpu});
}

static int add_cells(struct capture *capture, const struct plan *plan, const cell_vec *cells)
{
    vec_each(cell, cells) {
        const struct series *series = plan_series_of(plan, cell->member);
        if (!series->hidden && series_opens(series))
            TRY(add_cell(capture, cell));
    }
    return 0;
}

int capture_open(struct capture *capture, const struct counter_set *set, uint32_t sideband,
                 size_t pages, struct tally_error *err)
{
    *capture =
        (struct capture){.sideband = sideband, .pages = pages, .lock = PTHREAD_MUTEX_INITIALIZER};
    capture->clock_offset = (uint64_t)proc_clock_offset();
    capture->ready = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    capture->stop = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    capture->outlines = calloc(OUTLINES, sizeof *capture->outlines);
    int rc = capture->ready < 0 || capture->stop < 0 || !capture->outlines
                 ? -errno
                 : add_cells(capture, set->plan, &set->cpu_cells);
    vec_each(task, &set->tasks)
        rc = rc < 0 ? rc : add_cells(capture, set->plan, &task->cells);
    if (rc < 0)
        return error_set(err, -rc, "cannot set up the rings: %s", strerror(-rc));

    TRY(ring_map_evenly(capture->rings.items, capture->rings.len, sizeof(struct capture_ring),
                        &capture->pages, err));
    vec_each(cell, &capture->cells) {
        int owner = ring_for(capture, *cell)->ring.fd;
        if (owner != (*cell)->fd && ioctl((*cell)->fd, PERF_EVENT_IOC_SET_OUTPUT, owner) < 0)
            return error_set(err, errno, "cannot connect the rings: %s", strerror(errno));
    }
    return 0;
}

void capture_fini(struct capture *capture)
{
    if (!capture->pages)
        return;
    capture_stop(capture);
    vec_each(ring, &capture->rings)
        ring_unmap(&ring->ring);
    fd_close(&capture->ready);
    fd_close(&capture->stop);
    capture_free_queue(capture);
    free(capture->outlines);
    vec_fini(&capture->rings);
    vec_fini(&capture->cells);
    vec_fini(&capture->sources);
    map_fini(&capture->by_id);
    capture->pages = 0;
}

bool capture_lost(const struct capture *capture, uint64_t *lost)
{
    *lost = 0;
    vec_each(cell, &capture->cells) {
        struct sampled_reading reading;
        if ((*cell)->member->series == capture->sideband)
            continue;
        if (!((*cell)->member->attr.f.read_format & PERF_READ_LOST) ||
            read((*cell)->fd, &reading, sizeof reading) != sizeof reading)
            return false;
        *lost += reading.lost;
    }
    return true;
}
