/*
 * Writes samples as `perf record --call-graph dwarf -o -` would, and their true stacks as text.
 * The text has a line for each sample, and a line "map START END OFFSET PATH" for each mapping.
 * A copy of the vDSO goes to RECORDING.vdso.
 */
#pragma once

#include "shadow.h"

enum {
    LARGEST_COPY = 32768
};

void writer_open(const char *recording_path, const char *truth_path, pid_t pid, size_t copy_size);
void writer_add_sample(pid_t tid, const struct cpu_state *cpu, const struct shadow_stack *stack);
void writer_close(void);
