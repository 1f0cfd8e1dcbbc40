/*
 * The source of samples that needs no perf events. It watches the target's threads through /proc,
 * and stops each briefly with ptrace as its CPU time advances. docs/pause.md has the method.
 */
#pragma once

#include "trace/sources/source.h"

/*
 * With --wall, the samples of the setup's `switches` say by these bits of `misc` what they are.
 * With neither, one gives the stack of a wait that has begun.
 */
enum {
    PAUSED_WAITED = 1 << 12,    /* its period has been spent in the latest such wait */
    PAUSED_PREEMPTED = 1 << 13, /* its period has been spent waiting for a CPU, with this stack */
};

/* As perf_source_open(), also after that was refused. */
int pause_source_open(struct sample_source **source, struct setup *setup, pid_t child,
                      struct notes *notes, struct tally_error *err);
/* Whether the setup's target and events are ones that it can sample. */
bool pause_can_serve(const struct setup *setup);
/* Whether it can serve, and both may pause a child and may not use perf events at all. */
bool pause_is_only_way(const struct setup *setup);
/* Tries to pause a child. The error says why that fails, and what would allow it. */
int pause_probe(struct tally_error *err);
/* Fails if Yama lets this user pause only what tally starts. */
int pause_probe_attach(struct tally_error *err);

/*
 * Nothing is sampled until this is called. Call it once the command runs, with its pid or else 0,
 * and after any other code has set its handler of SIGTSTP.
 */
void pause_source_begin(struct sample_source *base, pid_t command);

struct pause_totals {
    uint64_t seen_ns, sampled_ns; /* of CPU time */
    uint64_t stops, stopped_ns;
};

struct pause_totals pause_source_totals(struct sample_source *source);
/* Names the tasks that could not be sampled so far, and says why. */
void pause_source_add_notes(struct sample_source *source, struct notes *notes);
