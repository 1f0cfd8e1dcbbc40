/* The cgroups that match some globs, and word of when that may have changed. */
#pragma once

#include "sys/cgroup.h"

struct found_cgroup {
    const char *name; /* below the hierarchy's root; "/" for the root */
    uint64_t inode;   /* tells it from an earlier one of that name */
};

typedef VEC(int) watch_vec;

struct finder {
    struct path root;
    struct arena arena;
    string_vec globs;
    int fd; /* readable when a cgroup may have come or gone; -1 if inotify cannot be had */
    watch_vec watches;

    /* From the latest finder_scan(). */
    struct arena names;
    VEC(struct found_cgroup) found; /* in order of name, each once */
    bool unwatched;                 /* some change would not show on `fd` */
};

/* Each list holds globs with commas between. Call finder_fini() even on failure. */
int finder_init(struct finder *finder, const string_vec *lists, struct tally_error *err);
void finder_fini(struct finder *finder);
/* On failure `found` may lack cgroups that are there. */
int finder_scan(struct finder *finder, struct tally_error *err);
