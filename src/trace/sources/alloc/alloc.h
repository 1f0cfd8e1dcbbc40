/*
 * The source for --alloc: a library in the program samples allocations by bytes, and hands over
 * registers and stack bytes. Each sample's raw data is a struct alloc_change that has been checked.
 * recorder/allocations.h turns them into the two events. docs/allocations.md has the method.
 */
#pragma once

#include "trace/preload/channel.h"
#include "trace/sources/source.h"

enum alloc_event {
    EVENT_ALLOC_BYTES,
    EVENT_LIVE_BYTES,
};

/* Refuses the options and targets that --alloc cannot serve. */
int alloc_check_setup(const struct setup *setup, struct tally_error *err);
/* As perf_source_open(). It changes the environment, so call it before the command is forked. */
int alloc_source_open(struct sample_source **source, struct setup *setup, struct notes *notes,
                      struct tally_error *err);
/* Once the source has stopped: says what it could not see. */
void alloc_source_add_notes(struct sample_source *base, struct notes *notes);
