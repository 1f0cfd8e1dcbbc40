/* The options that `record` and `top` share. */
#pragma once

#include "cmd/cli/selection_options.h"
#include "trace/sources/setup.h"

enum {
    OPT_CALL_GRAPH = CLI_LONG_ONLY,
    OPT_WALL,
    OPT_SAMPLER,
    OPT_AFTER_SAMPLING, /* the first id that a command may use for its own */
};

extern const struct cli_choice sampler_choices[];

/* Rows for a command's table of options. */
// clang-format off
#define SAMPLING_OPTIONS \
    {.help = "Sampling"}, \
    {'e', "event", "LIST", "events to sample; by default cycles, or else cpu-clock"}, \
    {OPT_FILTER, "filter", "EXPR", "filter for the tracepoints of the -e before it"}, \
    EVENTS_DIR_OPTION, \
    {'F', "freq", "HZ", "samples a second, or 'max'; by default 999, as perf 4000"}, \
    {'c', "count", "PERIOD", "a sample every PERIOD events"}, \
    {OPT_WALL, "wall", NULL, "also the time spent waiting and preempted"}, \
    {OPT_SAMPLER, "sampler", "HOW", .choices = sampler_choices}, \
    {OPT_CALL_GRAPH, "call-graph", "HOW", "dwarf[,BYTES] (tally's default), fp[,FRAMES], lbr or none"}, \
    {'g', "stacks", NULL, "call stacks; under the name perf, off without it and fp with it"}, \
    {OPT_ALL_USER, "all-user", NULL, "sample in user mode only"}, \
    {OPT_ALL_KERNEL, "all-kernel", NULL, "sample in the kernel only"}, \
    {'m', "mmap-pages", "N", "each CPU's ring, in pages or with B, K, M or G"}

#define USER_OPTION {'u', "uid", "USER", "the running processes of a user"}
// clang-format on

/* setup_init(), with perf's defaults under the name perf. */
void sampling_init(struct setup *setup, char **argv);
/* For a mode that has whole stacks under either name, unless --call-graph says otherwise. */
void sampling_keep_stacks(struct setup *setup);
/* Also handles the selection's options. The caller first handles any letter that it redefines. */
int sampling_handle(struct setup *setup, const struct cli_option *option, const char *text,
                    struct tally_error *err);
