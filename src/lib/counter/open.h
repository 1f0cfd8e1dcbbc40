/* Opening a plan's groups at their sites, with the fallbacks that the kernel's answers call for. */
#pragma once

#include "lib/counter/set.h"

/* Opens every task-scoped group on one task. -ESRCH, with no event left open, if it has ended. */
int open_task(struct counter_set *set, struct task *task, struct tally_error *err);

/* Opens the CPU-wide and cgroup groups: all of them, or those that follow the CPUs in `only`. */
int open_cpus(struct counter_set *set, const struct cpuset *only, struct tally_error *err);

/*
 * Keeps a command's events on the task that they were opened on. If a child inherits every event of
 * a context, the kernel may swap the two contexts at a switch, and the child would exit with the
 * originals. One event that is not inherited prevents that.
 */
int open_guards(struct counter_set *set, const struct task *holder, struct tally_error *err);
