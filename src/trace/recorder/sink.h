/*
 * The last stage of the recorder: samples and the other records go to a writer, with the symbols
 * that they need. The writer's output is a file, a pipe, or a stream that a replay reads at once.
 */
#pragma once

#include "stacks/runtime/functions.h"
#include "trace/perfdata/writer.h"
#include "trace/recorder/stack_builder.h"
#include "trace/recorder/symbol_store.h"

struct record_sink {
    struct writer *writer;
    struct symbol_store symbols;
    struct runtime_functions functions; /* the runtimes' readers add to it */
    size_t functions_written;
    uint64_t *chain;
    bool kernel_announced;
    uint64_t now; /* the recorder keeps it at the time of the latest record */

    uint64_t samples, stacks[STACK_QUALITIES];
    uint64_t first_period; /* the sum of the first event's periods */
    uint64_t lost, throttled;
};

/* Call record_sink_fini() even on failure. */
int record_sink_init(struct record_sink *sink, struct writer *writer, struct recorded_tasks *tasks,
                     struct notes *notes);
void record_sink_fini(struct record_sink *sink);

/* `event` is an index in the writer's events. The stack takes the place of the sample's chain. */
int record_sink_sample(struct record_sink *sink, uint32_t event, const struct thread *thread,
                       struct sample *sample, uint16_t cpu_mode, struct call_stack stack);
/* Call it after tasks_apply(). */
void record_sink_sideband(struct record_sink *sink, const struct sideband *change);
/*
 * Records that tally reads this process's runtime itself, so that no note advises a perf map. It
 * holds until the next exec, and not for children. A shortage fails the next flush.
 */
void record_sink_follow_runtime(struct record_sink *sink, enum runtime_id runtime, pid_t pid);
/* Writes all the runtimes' functions again. A writer that holds its records gets them only so. */
int record_sink_restate_functions(struct record_sink *sink);
void record_sink_loss(struct record_sink *sink, uint64_t count);
void record_sink_throttle(struct record_sink *sink);
/* Makes the output hold everything so far. */
int record_sink_flush(struct record_sink *sink, bool is_last);
