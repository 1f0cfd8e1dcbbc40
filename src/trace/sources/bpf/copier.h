/*
 * The BPF sampler's side of a source of perf events. The events lose their fixed copy of the stack.
 * A program copies the live stack instead, through a bpf-output event that owns the CPU's ring
 * buffer, and the kernel then writes the sample as usual, unless the last piece stands for it.
 */
#pragma once

#include <sys/utsname.h>

#include "lib/counter/set.h"
#include "sys/bpf.h"
#include "trace/sources/bpf/assembly.h"
#include "trace/sources/bpf/piece.h"
#include "trace/sources/source.h"

/* The part for one CPU. After stack_copier_open_output(), only the source's thread uses it. */
struct copier_output {
    int fd;
    uint64_t id;
    uint64_t pieces_discounted; /* lost pieces that have been taken out of a LOST record */
    uint64_t stackless;         /* samples that count as lost, since their stacks were */
    struct stack_assembly assembly;
};

/* A zeroed struct has nothing loaded. */
struct stack_copier {
    struct loaded_bpf on_overflow, on_trace, on_switch;
    struct copy_settings settings;
    union perf_attr output_attr, switch_attr;
    struct record_origin output_origin;  /* of its LOST records */
    struct record_origin sampled_origin; /* of the samples that the program writes */
    struct record_origin switch_origin;  /* of those that `on_switch` writes */
    struct repeat_log *logs;             /* its own, by CPU; NULL if it is not loaded */
    uint32_t log_count;
};

/* Whether the setup has a tracepoint or a probe, whose program would run for every task. */
bool stack_copier_would_trace(const struct setup *setup);
/* Whether that kernel is too old for the programs to read a stack safely. */
bool stack_copier_can_hang(const struct utsname *system);
/* For doctor: does the sampler work here? */
int stack_copier_probe(struct tally_error *err);

/* Loads the programs that the setup's events need. Call stack_copier_fini() even on failure. */
int stack_copier_init(struct stack_copier *copier, const struct setup *setup,
                      struct tally_error *err);
void stack_copier_fini(struct stack_copier *copier);

/* Adapts the events, and the setup's size of a stack. Call it after each setup_fit_rings(). */
int stack_copier_prepare(struct stack_copier *copier, struct setup *setup, struct tally_error *err);
/* Gives the events their fixed copy back, in rings of that size. */
void stack_copier_withdraw(struct setup *setup, size_t pages);
/* Attaches to an open tracepoint or probe. `is_first` is for the first of the member's events. */
int stack_copier_attach(const struct stack_copier *copier, const struct open_event *event,
                        bool is_first, struct tally_error *err);
/* Call copier_output_close() even on failure. */
int stack_copier_open_output(const struct stack_copier *copier, int cpu,
                             struct copier_output *output, struct tally_error *err);
void copier_output_close(struct copier_output *output);

/* Takes a record of the output's ring. `origin` is NULL for one of the output's own. */
void stack_copier_take(const struct stack_copier *copier, struct copier_output *output,
                       const struct record_origin *origin, const struct perf_event_header *record,
                       struct batch_builder *builder);
/* Takes the switches that the program has only logged. Call it before draining the ring. */
void stack_copier_take_repeats(const struct stack_copier *copier, int cpu,
                               struct batch_builder *builder);
/* For the recorder's thread. */
int stack_copier_add_python(struct stack_copier *copier, const struct python_program *program);
/* Lifts the bound on stacks near `sp` whose top is not known. For the recorder's thread. */
void stack_copier_deepen(struct stack_copier *copier, uint64_t sp);
