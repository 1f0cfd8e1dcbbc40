/*
 * A CPU-wide event freezes for good when its CPU goes offline. These calls notice that, keep what
 * it had counted, and open it again when the CPU is back.
 */
#pragma once

#include "counter/set.h"

/* Starts watching. Returns a descriptor that becomes readable when a CPU may have changed, or -1.
 */
int hotplug_watch(struct counter_set *set);
/* Empties that descriptor, and says whether any of its messages was about a CPU. */
bool hotplug_notified(int fd);
/* Reopens what has frozen, with a note. It costs an interrupt on each watched CPU. */
int hotplug_refresh(struct counter_set *set, struct tally_error *err);
