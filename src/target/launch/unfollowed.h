/*
 * The kernel takes a task's events away when it executes a program that gains privilege, or that
 * its user cannot read. They keep the counts that they had, and nothing marks them as ended.
 */
#pragma once

#include "lib/counter/set.h"

/*
 * If the command will lose its events, makes them come from rusage or marks them absent. Call it
 * before opening. It fails only on a shortage.
 */
int unfollowed_predict(struct plan *plan, const char *command, struct tally_error *err);
/* Adds a note if the counts of a whole run suggest that a descendant lost its events. */
void unfollowed_detect(const struct counter_set *set, const struct count *counts, size_t len);
/* Adds a note that the named task lost its events. */
void unfollowed_note(struct notes *notes, const char *name);
