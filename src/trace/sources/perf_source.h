/* Samples from perf events, through their ring buffers. */
#pragma once

#include "trace/sources/source.h"

/* As sample_source_open(). The kernel copies a fixed amount of stack with each sample. */
int perf_source_open(struct sample_source **source, struct setup *setup, pid_t child,
                     struct notes *notes, struct tally_error *err);
/* The same, but a BPF program copies the live stack. After a failure, the setup suits the other. */
int bpf_source_open(struct sample_source **source, struct setup *setup, pid_t child,
                    struct notes *notes, struct tally_error *err);
