/*
 * A CPU-wide event freezes for good when its CPU goes offline. These calls notice that, keep what
 * it had counted, and open it again when the CPU is back.
 */
#pragma once

#include "lib/counter/set.h"

/* Starts watching. Returns a descriptor that is readable when a CPU may have changed, or -1. */
int hotplug_watch(struct counter_set *set);
/* Empties that descriptor, and says whether any of its messages was about a CPU. */
bool hotplug_notified(int fd);
/* Reopens what has frozen, with a note. It costs an interrupt on each watched CPU. */
int hotplug_refresh(struct counter_set *set, struct tally_error *err);

/* The same in separate steps, so that many sets can share one watch on each CPU. */

/* Opens only the descriptor. After -1, errno tells a shortage from a refusal. */
int hotplug_listen(void);
/*
 * Adds a watch for each of the CPUs that has none. Call it before their events are opened. It fails
 * only on a shortage.
 */
int hotplug_add_watches(cpu_watch_vec *watches, const struct cpuset *cpus);
/* Drops the watches of the CPUs that have been offline, and adds those CPUs to `frozen`. */
void hotplug_find_frozen(cpu_watch_vec *watches, struct cpuset *frozen);
/* Closes the set's events on the frozen CPUs, and opens them on those online that have none. */
int hotplug_reopen(struct counter_set *set, const struct cpuset *frozen, struct tally_error *err);
