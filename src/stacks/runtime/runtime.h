/*
 * What a runtime's folder provides: a reader that finds the frames of interpreted or generated code
 * in a running process. A reader gives a frame only when it is sure of it. One thread at a time.
 */
#pragma once

#include "lib/ring/sample.h"
#include "stacks/frame.h"
#include "stacks/native/caller.h"
#include "stacks/runtime/functions.h"
#include "stacks/runtime/remote.h"
#include "symbols/image/binary.h"

struct runtime_frame {
    uint64_t addr; /* from runtime_address() */
    uint64_t sp;   /* an address in the native frame that executes it */
    bool is_whole; /* it holds even if the native stack is cut before that frame */
};

/* Innermost first. */
typedef VEC(struct runtime_frame) runtime_frame_vec;

/* One runtime in one process. */
struct runtime_reader {
    const struct runtime *runtime;
    const void *build; /* what describe() has found */
    uint64_t bias;     /* add it to the binary's own addresses */
    void *state;       /* the runtime's own, zeroed at first */
    struct remote memory;
    struct runtime_functions *functions;
    uid_t author;
    struct buf refusal; /* once it has a text, such as "version 2.7", the reader is not called */
    const char *caveat; /* a note on how far its frames can be trusted, once that matters */
    int failure;        /* the errno of a shortage */

    /* Of the current sample. */
    uint64_t now;
    size_t depth; /* of the native frame that is being visited */
    runtime_frame_vec *frames;
    bool is_cut;    /* it has more frames than the reader may give */
    bool is_missed; /* it has frames that the reader could not be sure of */
};

struct runtime {
    enum runtime_id id;
    const char *name;
    const char *mark; /* a symbol that only this runtime defines */
    size_t build_size, state_size;
    /* Reads a binary that has the mark, into a zeroed `build` that is copied byte by byte. For one
     * that it does not know, it says what that is, and returns false. */
    bool (*describe)(const struct binary *binary, void *build, struct buf *refusal);
    void (*fini)(void *state);

    /*
     * A runtime has one of these two. The first is for one whose frames are on the machine's stack.
     * It sees each native frame, and returns true if it has also moved the state to the caller, or
     * knows that there is none to find.
     */
    bool (*visit)(struct runtime_reader *reader, const struct callee *callee,
                  struct unwind_state *state, enum caller_outcome *outcome);
    /* For one whose frames the sampler has copied, to the sample's `snapshot`. */
    void (*read_snapshot)(struct runtime_reader *reader, const struct sample *sample,
                          const struct stack_frame *native, size_t count, bool is_complete);
};

/* How long a reader trusts what it has read. The frame that runs must be right soonest. */
static inline uint64_t runtime_answer_life(const struct runtime_reader *reader)
{
    return (reader->frames->len ? 200 : 20) * NS_PER_MS;
}

/* The number of a function, for runtime_address(); or 0. The reader's members fill in the rest. */
uint32_t runtime_name_function(struct runtime_reader *reader, const char *name, const char *source,
                               uint32_t first_line);
void runtime_add_frame(struct runtime_reader *reader, uint32_t function, uint32_t line,
                       uint64_t sp);
/* Keeps a negative errno as the reader's failure. Returns whether there was none. */
bool runtime_keep(struct runtime_reader *reader, int rc);

/*
 * Puts each of the runtime's frames before the native frame that executes it. `native` has room for
 * `most` frames. Returns the new count, and sets *is_cut if some had to be left out.
 */
size_t runtime_frames_merge(const runtime_frame_vec *frames, struct stack_frame *native,
                            size_t count, size_t most, bool *is_cut);
