/*
 * The kernel takes a task's events away when it executes a program that gains privilege, or that
 * its user cannot read. They keep the counts that they had, and nothing marks them as ended.
 */
#pragma once

#include "counter/notes.h"

/* Whether that happens if this process runs the command. */
bool unwatched_expected(const char *command);
void unwatched_note(struct notes *notes, const char *name);
