/* Finds the cgroups that match some globs, and signals when they may have changed. */
#pragma once

#include "sys/cgroup.h"

struct found_cgroup {
    const char *name; /* below the hierarchy's root; "/" for the root */
    uint64_t inode;   /* distinguishes it from an earlier cgroup of that name */
};

typedef VEC(int) inotify_watch_vec;

struct cgroup_finder {
    struct path root;
    struct arena arena;
    string_vec globs;
    int fd; /* readable when a cgroup may have come or gone; -1 if inotify is unavailable */
    inotify_watch_vec watches;

    /* From the latest finder_scan(). */
    struct arena names;
    VEC(struct found_cgroup) found; /* in order of name, each once */
    bool unwatched;                 /* some change would not show on `fd` */
};

/* Each list holds globs with commas between. Call finder_fini() even on failure. */
int finder_init(struct cgroup_finder *finder, const string_vec *lists, struct tally_error *err);
void finder_fini(struct cgroup_finder *finder);
/* On failure `found` may lack cgroups that are there. */
int finder_scan(struct cgroup_finder *finder, struct tally_error *err);

/* In these two, a name is below the hierarchy's root, which is "". */

/* Whether a glob matches the cgroup or one of its ancestors. */
bool finder_covers(const struct cgroup_finder *finder, const char *name);

static inline bool cgroup_is_within(const char *name, const char *outer)
{
    const char *rest = after_prefix(name, outer);
    return rest && (!*outer || !*rest || *rest == '/');
}
