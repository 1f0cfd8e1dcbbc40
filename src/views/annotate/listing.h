/* The cost of a function's source lines. */
#pragma once

#include "model/profile/profile.h"
#include "views/annotate/rows.h"

#define LISTING_KEEP (KEEP_LINES | KEEP_INLINED)

/* Code that was inlined at a line counts as that line's self cost. */
struct line_cost {
    const struct function *function; /* it has the source file */
    uint32_t line;
    uint64_t samples, self, total;
    size_t last_weight; /* the last weight that was added, so that recursion counts once */
};

/* An offset in a binary at which a function has a cost; only with KEEP_OFFSETS. */
struct code_site {
    struct line_cost cost;
    uint32_t function_index, mapping;
    uint64_t offset;
    bool is_inlined;
};

/* One function in one binary. Its lines are in order, by source file. */
struct annotated_function {
    struct line_cost whole;
    size_t first, count;
    size_t first_site, site_count; /* in order, by binary and offset */
};

/* A zeroed struct is empty. */
struct listing {
    const struct profile *profile;
    uint32_t event;
    uint64_t period;
    VEC(struct annotated_function) functions; /* largest first */
    VEC(struct line_cost) lines;
    VEC(struct code_site) sites;
};

/*
 * Lists the functions with that name, or the hottest if it is NULL. Unless `file` is NULL they must
 * be in that binary. It fails if none matches. Lines need a profile with LISTING_KEEP.
 */
int listing_init(struct listing *listing, const struct profile *profile, uint32_t event,
                 const char *name, const char *file, struct tally_error *err);
/* Fails, with the reason, if no function has source lines. */
int listing_check(const struct listing *listing, struct tally_error *err);
void listing_fini(struct listing *listing);

struct listing_options {
    const char *source_dir; /* if NULL, only the paths in the debug information are tried */
    uint32_t context;       /* how many lines to show around each that has a cost */
    /* If set, it adds members to the JSON object of the function with that index. */
    void (*put_more)(const void *more, size_t function, struct json *json);
    const void *more;
};

/* What the recording is, and its notes. */
void listing_add_heading(const struct listing *listing, struct styled_rows *rows);
void listing_add_title(const struct listing *listing, const struct line_cost *whole,
                       struct styled_rows *rows);

/* These read the source files, and fail only for a shortage or a disk error. */
int listing_to_rows(const struct listing *listing, const struct listing_options *options,
                    struct styled_rows *rows, struct tally_error *err);
int listing_to_json(const struct listing *listing, const struct listing_options *options,
                    struct buf *out, struct tally_error *err);
