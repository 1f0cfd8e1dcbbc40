/*
 * Temporary buffers and arenas whose contents are copied elsewhere. When one goes out of scope, it
 * passes its `failed` on to the flag of the object that owns the work, on every path out:
 *
 *     SCRATCH_BUF(label, out->failed);
 */
#pragma once

#include "base/arena.h"
#include "base/buf.h"

struct scratch_link {
    const bool *failed;
    bool *owner_failed;
};

static inline void scratch_link_fini(const struct scratch_link *link)
{
    *link->owner_failed |= *link->failed;
}

/* Guards run in reverse order, so the link reads the flag before the scratch is freed. */
#define SCRATCH(type, name, owner_failed)      \
    GUARD(type##_fini) struct type name = {0}; \
    __attribute__((unused))                    \
    GUARD(scratch_link_fini) struct scratch_link name##_link = {&(name).failed, &(owner_failed)}

#define SCRATCH_BUF(name, owner_failed) SCRATCH(buf, name, owner_failed)
#define SCRATCH_ARENA(name, owner_failed) SCRATCH(arena, name, owner_failed)
