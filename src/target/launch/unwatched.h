/*
 * The kernel takes a task's events away when it executes a program that gains privilege, or that
 * its user cannot read. They keep the counts that they had, and nothing marks them as ended.
 */
#pragma once

#include "lib/counter/set.h"

/* If that will happen to the command, its events come from rusage or are absent. Before opening. */
void unwatched_foresee(struct plan *plan, const char *command);
/* Adds a note if the counts of a whole run show that it has happened to a descendant. */
void unwatched_suspect(const struct counter_set *set, const struct count *counts, size_t len);
/* It has happened to a task. */
void unwatched_note(struct notes *notes, const char *name);
