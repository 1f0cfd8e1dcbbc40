/* Finding cgroups, v2 or v1, in the hierarchy that perf events use. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "sys/file.h"

struct cgroup {
    const char *name; /* for rows: as typed, or as matched */
    const char *path;
};

typedef VEC(const struct cgroup *) cgroup_vec;

/* Where the hierarchy is mounted. */
int cgroup_root(struct path *root, struct tally_error *err);

/* By name below the hierarchy's root ("web.slice", "/"), or by the path of its directory. */
int cgroup_find(const char *name, struct arena *arena, const struct cgroup **cgroup,
                struct tally_error *err);

/* Appends the cgroup of that name, or else all whose names match it as a regular expression. */
int cgroup_match(const char *pattern, struct arena *arena, cgroup_vec *found,
                 struct tally_error *err);
