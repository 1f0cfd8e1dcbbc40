#include "views/tracks/tracks.h"

#include <inttypes.h>

enum {
    FIRST_GRAIN = 1000,
    TOO_MANY = 1, /* ends a walk */
};

/* Stretches arrive from the last to the first, so the slices are reversed afterwards. */
struct binner {
    struct track_set *set;
    size_t most;
    bool is_path;
    struct stretch held; /* it grows while the stretches before it are the same */
    size_t bin;          /* the first slice of the open bin */
    uint64_t bin_start, bin_end;
    struct interner index; /* of the open bin's slices, for the path */
};

static int compare_lengths(const void *left, const void *right)
{
    const struct slice *a = left;
    const struct slice *b = right;
    return COMPARE(a->ns, b->ns) ?: COMPARE(a->stretch.start, b->stretch.start);
}

static void close_bin(struct binner *b)
{
    size_t count = b->set->slices.len - b->bin;
    if (!count)
        return;
    struct slice *slices = b->set->slices.items + b->bin;
    qsort(slices, count, sizeof *slices, compare_lengths);
    for (size_t i = 0; i < count; i++) {
        slices[i].stretch.start = b->bin_start;
        slices[i].stretch.end = b->bin_end;
        slices[i].is_binned = count > 1 || slices->count > 1;
    }
    b->bin = b->set->slices.len;
    interner_fini(&b->index);
}

static bool is_alike(const struct stretch *a, const struct stretch *b)
{
    return a->thread == b->thread && a->stack == b->stack && a->state == b->state;
}

/* Finds the open bin's slice for the stretch, or adds an empty one. */
static int find_slice(struct binner *b, const struct stretch *stretch, size_t *at)
{
    const struct slice *slices = b->set->slices.items;
    size_t len = b->set->slices.len;
    if (b->is_path) {
        uint64_t hash = hash_word((uint64_t)stretch->thread << 32 | stretch->stack);
        hash = hash_word(hash + stretch->state);
        uint32_t known = interner_find(&b->index, hash, i, is_alike(&slices[i].stretch, stretch));
        *at = known == INTERNER_NONE ? len : known;
        if (*at == len)
            TRY(interner_add(&b->index, hash, (uint32_t)len));
    } else {
        for (*at = b->bin; *at < len && slices[*at].stretch.state != stretch->state;)
            ++*at;
    }
    return *at < len ? 0 : vec_push(&b->set->slices, (struct slice){*stretch});
}

static int add_held(struct binner *b)
{
    const struct stretch *stretch = &b->held;
    uint64_t ns = stretch->end - stretch->start;
    if (!ns)
        return 0;
    if (ns >= b->set->grain) {
        close_bin(b);
        b->bin++;
        return vec_push(&b->set->slices, (struct slice){*stretch, ns, ns, 1});
    }
    if (b->bin == b->set->slices.len)
        b->bin_end = stretch->end;
    b->bin_start = stretch->start;
    size_t at;
    TRY(find_slice(b, stretch, &at));
    struct slice *slice = &b->set->slices.items[at];
    slice->ns += ns;
    slice->count++;
    if (ns > slice->longest_ns) {
        slice->stretch = *stretch;
        slice->longest_ns = ns;
    }
    if (b->bin_end - b->bin_start >= b->set->grain)
        close_bin(b);
    return 0;
}

static int take_stretch(void *context, const struct stretch *stretch)
{
    struct binner *b = context;
    if (is_alike(&b->held, stretch) && b->held.wait == stretch->wait &&
        b->held.start == stretch->end) {
        b->held.start = stretch->start;
        return 0;
    }
    TRY(add_held(b));
    b->held = *stretch;
    return b->set->slices.len > b->most ? TOO_MANY : 0;
}

/* Walks the path, or else that thread. */
static int add_track(struct binner *b, const struct timeline *timeline, uint32_t thread)
{
    size_t first = b->set->slices.len;
    b->held = (struct stretch){.thread = TIMELINE_NONE};
    int rc = b->is_path
                 ? timeline_walk_path(timeline, take_stretch, b)
                 : timeline_walk(timeline, thread, timeline->start, timeline->end, take_stretch, b);
    if (rc)
        return rc;
    TRY(add_held(b));
    close_bin(b);
    struct slice *slices = b->set->slices.items;
    for (size_t last = b->set->slices.len; first + 1 < last; first++) {
        struct slice moved = slices[--last];
        slices[last] = slices[first];
        slices[first] = moved;
    }
    return 0;
}

static int try_grain(struct track_set *set, const struct timeline *timeline, bool is_path,
                     size_t most)
{
    struct binner b = {set, most, is_path};
    int rc = 0;
    set->slices.len = 0;
    for (uint32_t i = 0; !rc && i < (is_path ? 1 : timeline->threads.len); i++)
        if (is_path || timeline->threads.items[i].in_target)
            rc = add_track(&b, timeline, i);
    interner_fini(&b.index);
    return rc;
}

/* 1, 2, 5, 10 microseconds and so on. */
static uint64_t next_grain(uint64_t grain)
{
    uint64_t digit = grain;
    while (digit >= 10)
        digit /= 10;
    return !grain ? FIRST_GRAIN : digit == 2 ? grain / 2 * 5 : grain * 2;
}

/* A grain that is too fine fails early in its walk, so all tries cost little more than the last. */
static int build_set(struct track_set *set, const struct timeline *timeline, bool is_path,
                     size_t most)
{
    for (;; set->grain = next_grain(set->grain)) {
        bool is_last = set->grain > min_u64(timeline->end - timeline->start, UINT64_MAX / 4);
        int rc = try_grain(set, timeline, is_path, is_last ? SIZE_MAX : most);
        if (rc != TOO_MANY)
            return rc;
    }
}

int tracks_build(struct tracks *tracks, const struct timeline *timeline, size_t most)
{
    TRY(build_set(&tracks->threads, timeline, false, most));
    return build_set(&tracks->path, timeline, true, most);
}

void tracks_fini(struct tracks *tracks)
{
    vec_fini(&tracks->threads.slices);
    vec_fini(&tracks->path.slices);
}

static void describe_grain(uint64_t grain, const char *where, struct buf *out)
{
    if (grain % NS_PER_MS)
        buf_printf(out, "under %" PRIu64 " us %s", grain / 1000, where);
    else
        buf_printf(out, "under %" PRIu64 " ms %s", (uint64_t)(grain / NS_PER_MS), where);
}

void tracks_describe(const struct tracks *tracks, struct buf *out)
{
    if (!tracks->threads.grain && !tracks->path.grain)
        return;
    buf_puts(out, "to bound the size, stretches are merged with their neighbours if they are ");
    if (tracks->threads.grain)
        describe_grain(tracks->threads.grain, "in a thread", out);
    if (tracks->threads.grain && tracks->path.grain)
        buf_puts(out, " or ");
    if (tracks->path.grain)
        describe_grain(tracks->path.grain, "on the path", out);
    buf_puts(out, "; their sums are exact, but not their order");
}
