/* What the public counters and samplers share: options turned into a plan and an open set. */
#pragma once

#include "lib/counter/set.h"

/* It points into itself, so it must not be moved. */
struct api_handle {
    struct tally_options options;
    struct event_list events;
    struct cpuset *cpus;
    pid_t id;
    struct plan plan;
    struct notes notes;
    struct counter_set set;
};

/*
 * Copies a size-prefixed struct from the caller, who may be older or newer than the library. NULL
 * gives the defaults. Members that the library does not know must be 0.
 */
int handle_copy_in(void *ours, size_t our_size, const void *theirs, const char *type,
                   struct tally_error *err);
/* Copies a struct to the caller, as far as the caller's size allows. */
int handle_copy_out(void *theirs, const void *ours, size_t our_size);

/* Call handle_fini() even on failure. Between these two, the plan's attrs may be changed. */
int handle_plan(struct api_handle *handle, const char *events, const struct tally_options *options,
                bool sampled, struct tally_error *err);
int handle_open(struct api_handle *handle, struct tally_error *err);
void handle_fini(struct api_handle *handle);

/* -EPERM in a forked child, whose descriptors are the parent's events. */
int handle_switch(struct api_handle *handle, bool on);
const char *handle_note(const struct api_handle *handle, size_t index);
/* The error for a series that has no figure. */
int handle_refusal(const struct series *series, const struct absence *absence,
                   struct tally_error *err);
