/* The cost of a function's source lines. */
#pragma once

#include "io/table.h"
#include "model/profile/profile.h"

#define LISTING_KEEP (KEEP_LINES | KEEP_INLINED)

/* Code that was inlined at a line counts as that line's self cost. */
struct line_cost {
    const struct function *function; /* it has the source file */
    uint32_t line;
    uint64_t samples, self, total;
    size_t last_weight; /* the last weight that was added, so that recursion counts once */
};

/* One function in one binary. Its lines are in order, by source file. */
struct annotated_function {
    struct line_cost whole;
    size_t first, count;
};

/* A zeroed struct is empty. */
struct listing {
    const struct profile *profile;
    uint32_t event;
    uint64_t period;
    VEC(struct annotated_function) functions; /* largest first */
    VEC(struct line_cost) lines;
};

/*
 * Lists the functions with that name, or the hottest if it is NULL. The profile must have been read
 * with LISTING_KEEP. It fails if no function matches, or if none has source lines.
 */
int listing_init(struct listing *listing, const struct profile *profile, uint32_t event,
                 const char *name, struct tally_error *err);
void listing_fini(struct listing *listing);

struct listing_options {
    const char *source_dir; /* if NULL, only the paths in the debug information are tried */
    uint32_t context;       /* how many lines to show around each that has a cost */
    struct look look;
};

/* These read the source files, and fail only for a shortage or a disk error. */
int listing_to_text(const struct listing *listing, const struct listing_options *options,
                    struct buf *out, struct tally_error *err);
int listing_to_json(const struct listing *listing, const struct listing_options *options,
                    struct buf *out, struct tally_error *err);
