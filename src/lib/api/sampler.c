/* The public sampler: one event, a ring for each CPU or thread, and decoded samples. */
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <time.h>

#include "base/bounds.h"
#include "lib/api/handle.h"
#include "lib/counter/rate.h"
#include "lib/ring/sample.h"

enum {
    DEFAULT_PAGES = 64,
    KNOWN_FIELDS = TALLY_SAMPLE_FRAMES | TALLY_SAMPLE_ADDRESS,
};

struct sampler_ring {
    struct ring ring;
    const struct open_event *opened; /* the ring's owner; other events of its CPU write here too */
};

struct tally_sampler {
    struct api_handle handle;
    struct tally_sampling sampling;
    uint64_t sample_type;
    VEC(const struct open_event *) events;
    VEC(struct sampler_ring) rings;
    int epoll;
    uint64_t *frames;
    struct tally_sampler_totals totals; /* `lost` is that of the LOST records */
    tally_sample_fn *visit;
    void *context;
};

static int choose_rate(struct tally_sampler *sampler, struct rate *rate, struct tally_error *err)
{
    const struct resolved_event *event = sampler->handle.events.events.items;
    *rate = (struct rate){sampler->sampling.period, sampler->sampling.frequency};
    if (!rate->period && !rate->frequency)
        *rate = (struct rate){event->period, event->frequency};
    if (rate->period && rate->frequency)
        return error_set_hint(err, EINVAL, "set one of them to 0",
                              "a period and a frequency cannot be combined");
    if (rate->period > INT64_MAX)
        return error_set(err, EINVAL, "the period must be below 2^63");
    *rate = rate_clamp(*rate, event, &sampler->handle.notes);
    return error_if_shortage(err, -rate->shortage);
}

static int configure(struct tally_sampler *sampler, struct tally_error *err)
{
    const struct tally_sampling *sampling = &sampler->sampling;
    struct plan *plan = &sampler->handle.plan;
    if (plan->events->events.len != 1)
        return error_set(err, EINVAL, "a sampler takes one event, not %zu",
                         plan->events->events.len);
    const struct series *series = plan->series.items;
    if (series->event->source != SOURCE_PERF || series_is_system_wide(series))
        return error_set(err, EOPNOTSUPP, "%s can be counted but not sampled", series->name);
    if (sampling->pages > LIMIT_SAMPLER_PAGES || (sampling->pages & (sampling->pages - 1)))
        return error_set(err, EINVAL, "`pages` must be a power of two up to %d",
                         LIMIT_SAMPLER_PAGES);
    if (sampling->fields & ~(unsigned)KNOWN_FIELDS)
        return error_set(err, EINVAL, "libtally " TALLY_VERSION " does not know that sample field");
    struct rate rate;
    TRY(choose_rate(sampler, &rate, err));

    sampler->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
                           (sampling->fields & TALLY_SAMPLE_FRAMES ? PERF_SAMPLE_CALLCHAIN : 0) |
                           (sampling->fields & TALLY_SAMPLE_ADDRESS ? PERF_SAMPLE_ADDR : 0);
    vec_each(group, &plan->groups) {
        vec_each(member, &group->members) {
            if (plan_series_of(plan, member)->hidden)
                continue;
            struct perf_event_attr *attr = &member->attr.f;
            attr->sample_type = sampler->sample_type;
            rate_apply(rate, attr);
            attr->read_format = group->members.len == 1 ? PERF_READ_LOST : 0;
            attr->use_clockid = 1;
            attr->clockid = CLOCK_MONOTONIC;
        }
    }
    return 0;
}

static int add_open_events(struct tally_sampler *sampler, const open_event_vec *events)
{
    vec_each(opened, events) {
        if (plan_series_of(&sampler->handle.plan, opened->member)->hidden)
            continue;
        TRY(vec_push(&sampler->events, opened));
        bool shared = false;
        vec_each(mapped, &sampler->rings)
            shared |= opened->cpu >= 0 && mapped->opened->cpu == opened->cpu;
        if (!shared)
            TRY(vec_push(&sampler->rings, (struct sampler_ring){{opened->fd}, opened}));
    }
    return 0;
}

static int map_rings(struct tally_sampler *sampler, struct tally_error *err)
{
    size_t count = sampler->rings.len;
    size_t asked = sampler->sampling.pages;
    size_t pages = asked ? asked : ring_pages_within_budget(count, DEFAULT_PAGES);
    TRY(ring_map_evenly(sampler->rings.items, count, sizeof(struct sampler_ring), &pages, err));
    if (pages < asked)
        notes_add(&sampler->handle.notes,
                  "the rings have %zu pages, which is what 'ulimit -l' allows", pages);
    return sampler->handle.notes.arena.failed ? error_oom(err) : 0;
}

static int connect_open_events(struct tally_sampler *sampler, struct tally_error *err)
{
    sampler->epoll = epoll_create1(EPOLL_CLOEXEC);
    int rc = sampler->epoll;
    vec_each(opened, &sampler->events) {
        vec_each(mapped, &sampler->rings)
            if (rc >= 0 && mapped->opened != *opened && (*opened)->cpu >= 0 &&
                mapped->opened->cpu == (*opened)->cpu)
                rc = ioctl((*opened)->fd, PERF_EVENT_IOC_SET_OUTPUT, mapped->opened->fd);
        /* Edge-triggered, since the event of a thread that has ended stays readable for ever. */
        struct epoll_event interest = {.events = EPOLLIN | EPOLLET};
        if (rc >= 0)
            rc = epoll_ctl(sampler->epoll, EPOLL_CTL_ADD, (*opened)->fd, &interest);
    }
    return rc < 0 ? error_set(err, errno, "cannot connect the rings: %s", strerror(errno)) : 0;
}

static int open_sampler(struct tally_sampler *sampler, const char *event,
                        const struct tally_options *options, const struct tally_sampling *sampling,
                        struct tally_error *err)
{
    struct api_handle *handle = &sampler->handle;
    TRY(handle_plan(handle, event, options, true, err));
    TRY(handle_copy_in(&sampler->sampling, sizeof *sampling, sampling, "tally_sampling", err));
    TRY(configure(sampler, err));
    TRY(handle_open(handle, err));
    vec_each(series, &handle->plan.series)
        if (series->absent.reason && !series->hidden)
            return handle_refusal(series, &series->absent, err);
    /* Attached events are already running, and have no ring yet. */
    counter_set_switch(&handle->set, NULL, false);

    int rc = add_open_events(sampler, &handle->set.cpu_events);
    vec_each(task, &handle->set.tasks)
        rc = rc < 0 ? rc : add_open_events(sampler, &task->events);
    sampler->frames = sampler->sample_type & PERF_SAMPLE_CALLCHAIN ? malloc(UINT16_MAX) : NULL;
    if (rc < 0 || (!sampler->frames && (sampler->sample_type & PERF_SAMPLE_CALLCHAIN)))
        return error_oom(err);
    TRY(map_rings(sampler, err));
    TRY(connect_open_events(sampler, err));
    if (!(handle->options.flags & TALLY_STOPPED))
        counter_set_switch(&handle->set, NULL, true);
    return counter_set_check(&handle->set, err);
}

int tally_sampler_open(const char *event, const struct tally_options *options,
                       const struct tally_sampling *sampling, struct tally_sampler **sampler,
                       struct tally_error *error)
{
    if (!sampler)
        return error_set(error, EINVAL, "there is nowhere to put the sampler");
    *sampler = calloc(1, sizeof **sampler);
    if (!*sampler)
        return error_oom(error);
    (*sampler)->epoll = -1;
    int rc = open_sampler(*sampler, event, options, sampling, error);
    if (rc < 0) {
        tally_sampler_close(*sampler);
        *sampler = NULL;
    }
    return rc;
}

static bool is_forked(const struct tally_sampler *sampler)
{
    return sampler->handle.set.owner != getpid();
}

int tally_sampler_close(struct tally_sampler *sampler)
{
    if (!sampler)
        return 0;
    vec_each(mapped, &sampler->rings) {
        if (is_forked(sampler))
            mapped->ring.page = NULL; /* fork() does not copy the mapping */
        ring_unmap(&mapped->ring);
    }
    fd_close(&sampler->epoll);
    vec_fini(&sampler->rings);
    vec_fini(&sampler->events);
    free(sampler->frames);
    handle_fini(&sampler->handle);
    free(sampler);
    return 0;
}

int tally_sampler_start(struct tally_sampler *sampler)
{
    return sampler ? handle_switch(&sampler->handle, true) : -EINVAL;
}

int tally_sampler_stop(struct tally_sampler *sampler)
{
    return sampler ? handle_switch(&sampler->handle, false) : -EINVAL;
}

int tally_sampler_fd(const struct tally_sampler *sampler)
{
    return sampler ? sampler->epoll : -EINVAL;
}

static int deliver(struct tally_sampler *sampler, const struct perf_event_header *record)
{
    struct sample sample;
    TRY(sample_decode(record, &sampler->events.items[0]->member->attr.f, &sample));
    struct tally_sample decoded = {
        .ip = sample.ip,
        .time_ns = sample.time,
        .period = sample.period,
        .address = sample.address,
        .frames = sampler->frames,
        .cpu = sample.cpu,
        .pid = (int32_t)sample.pid,
        .tid = (int32_t)sample.tid,
        .in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL,
    };
    for (size_t i = 0; i < sample.chain_len; i++)
        if (sample.chain[i] < (uint64_t)PERF_CONTEXT_MAX)
            sampler->frames[decoded.frame_count++] = sample.chain[i];
    sampler->totals.samples++;
    return sampler->visit(&decoded, sampler->context);
}

static int take_record(void *context, const struct perf_event_header *record)
{
    struct tally_sampler *sampler = context;
    const uint64_t *words = (const void *)record; /* of a LOST record: header, id, count */
    if (record->type == PERF_RECORD_LOST && record->size >= 3 * sizeof *words)
        sampler->totals.lost += words[2];
    sampler->totals.throttled += record->type == PERF_RECORD_THROTTLE;
    return record->type == PERF_RECORD_SAMPLE ? deliver(sampler, record) : 0;
}

int tally_sampler_drain(struct tally_sampler *sampler, tally_sample_fn *visit, void *context)
{
    if (!sampler || !visit)
        return -EINVAL;
    if (is_forked(sampler))
        return -EPERM;
    struct epoll_event ready[64];
    while (epoll_wait(sampler->epoll, ready, ARRAY_LEN(ready), 0) == ARRAY_LEN(ready))
        continue;
    sampler->visit = visit;
    sampler->context = context;
    vec_each(mapped, &sampler->rings) {
        int rc = ring_drain(&mapped->ring, take_record, sampler);
        if (rc)
            return rc;
    }
    return 0;
}

int tally_sampler_get_totals(const struct tally_sampler *sampler,
                             struct tally_sampler_totals *totals)
{
    if (!sampler)
        return -EINVAL;
    struct tally_sampler_totals ours = sampler->totals;
    uint64_t lost = 0;
    ours.lost_is_exact = 1;
    vec_each(opened, &sampler->events) {
        struct sampled_reading reading = {0};
        ours.lost_is_exact &= ((*opened)->member->attr.f.read_format & PERF_READ_LOST) &&
                              read((*opened)->fd, &reading, sizeof reading) == sizeof reading;
        lost += reading.lost;
    }
    if (ours.lost_is_exact)
        ours.lost = lost;
    return handle_copy_out(totals, &ours, sizeof ours);
}

const char *tally_sampler_note(const struct tally_sampler *sampler, size_t index)
{
    return sampler ? handle_note(&sampler->handle, index) : NULL;
}
