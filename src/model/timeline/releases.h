/* Each wake-up of a thread that waited for a lock. Whoever releases a lock next holds it now. */
#pragma once

#include "model/timeline/timeline.h"

struct lock_release {
    uint64_t lock, time;
    const struct wait *wait;
};

/* A zeroed struct is empty. */
typedef VEC(struct lock_release) release_vec;

/* Its variable, or else its call site. */
uint64_t lock_of(const struct timeline *timeline, const struct wait *wait);
int releases_find(release_vec *releases, const struct timeline *timeline);
/* The first wait for the lock that a thread ended after that time, or NULL. */
const struct wait *releases_next(const release_vec *releases, uint64_t lock, uint64_t time);
