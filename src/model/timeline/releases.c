#include "model/timeline/releases.h"

uint64_t lock_of(const struct timeline *timeline, const struct wait *wait)
{
    return wait->object != TIMELINE_NONE ? 1ULL << 32 | wait->object
                                         : 2ULL << 32 | timeline->sites.items[wait->stack].node;
}

static int compare_releases(const void *left, const void *right)
{
    const struct lock_release *a = left;
    const struct lock_release *b = right;
    return COMPARE(a->lock, b->lock) ?: COMPARE(a->time, b->time);
}

int releases_find(release_vec *releases, const struct timeline *timeline)
{
    vec_each(thread, &timeline->threads) {
        vec_each(wait, &thread->waits)
            if (wait_has_waker(wait) && wait_kind_of(timeline, wait) == WAIT_LOCK)
                TRY(vec_push(releases,
                             (struct lock_release){lock_of(timeline, wait), wait->woken, wait}));
    }
    vec_sort(releases, compare_releases);
    return 0;
}

const struct wait *releases_next(const release_vec *releases, uint64_t lock, uint64_t time)
{
    size_t first = vec_count_up_to(releases, lock, lock - 1);
    size_t count = vec_count_up_to(releases, lock, lock) - first;
    if (!count)
        return NULL;
    const release_vec own = {releases->items + first, count};
    size_t next = vec_count_up_to(&own, time, time);
    return next < count ? own.items[next].wait : NULL;
}
