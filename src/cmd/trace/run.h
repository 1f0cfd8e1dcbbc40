/* Runs a trace: a live recording, whose samples become lines or sums between its steps. */
#pragma once

#include "cmd/cli/input_options.h"
#include "io/sink.h"
#include "trace/sources/setup.h"
#include "trace/syscalls/table.h"

struct trace_request {
    struct setup setup; /* its sampler says whether BPF may be used */
    struct input_options input;
    struct syscall_table table;
    uint64_t least_ns, rows;
    bool has_lines, has_summary, only_failures, is_json;
    bool has_list, stacks_chosen;
};

/* Sets the status that tally should exit with, also on failure. */
int trace_run(struct trace_request *request, struct sink *sink, int *status,
              struct tally_error *err);
