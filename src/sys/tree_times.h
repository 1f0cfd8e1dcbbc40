/*
 * The CPU time of some processes and their descendants, from /proc. A process's time moves to its
 * parent when that waits for it, so each reading is compared with the last, process by process.
 * What a process used after the last reading is missed if no process of the tree waits for it.
 */
#pragma once

#include "base/map.h"
#include "sys/proc.h"

struct tree_member {
    pid_t pid;
    struct proc_stat stat;
    struct cpu_times counted; /* what the total has of the time of its children that have ended */
};

/* A zeroed struct has not been read. */
struct tree_times {
    VEC(struct tree_member) members; /* at the last reading */
    struct map by_pid;
    struct cpu_times total; /* it never falls */
};

/*
 * Brings the total up to date. The first call takes the roots, and later ones follow them. Returns
 * -ESRCH if a process has gone together with all its ancestors, since its time is then unknown.
 */
int tree_times_update(struct tree_times *tree, const pid_t *roots, size_t count);
void tree_times_fini(struct tree_times *tree);
