/* Puts the pieces of a stack together again, for the sample that follows them in a ring buffer. */
#pragma once

#include "base/buf.h"
#include "lib/ring/sample.h"
#include "stacks/native/arch.h"
#include "trace/sources/bpf/piece.h"

/* One for each ring buffer. A zeroed struct is empty. */
struct stack_assembly {
    struct buf bytes;               /* from the sp on; its `failed` is the owner's to check */
    struct buf goroutine, snapshot; /* likewise */
    uint64_t sp;
    uint32_t tid;
    uint32_t pieces;
    bool follows_loss;
    uint64_t registers[ARCH_REGISTERS]; /* of the latest piece that stood for a sample */
    uint64_t chain[1 + SWITCH_FRAMES];  /* of the latest switch */
};

static inline void stack_assembly_fini(struct stack_assembly *assembly)
{
    buf_fini(&assembly->bytes);
    buf_fini(&assembly->goroutine);
    buf_fini(&assembly->snapshot);
}

/*
 * `piece` is a sample of the bpf-output event. If it stands for a sample of the workload, this
 * makes it that sample, as yet without its stack, and returns true.
 */
bool stack_assembly_add(struct stack_assembly *assembly, struct sample *piece);
/*
 * The same for a sample of that event that stands for a switch. Its raw data become its
 * struct switch_head. Try this first.
 */
bool stack_assembly_add_switch(struct stack_assembly *assembly, struct sample *piece);
/* Records were lost, so the next sample may not be the one that the pieces belong to. */
void stack_assembly_see_loss(struct stack_assembly *assembly);
/*
 * Lends the sample its stack, until the next call, if the pieces are of its thread and its sp.
 * Returns false if it gets none because they were lost.
 */
bool stack_assembly_take(struct stack_assembly *assembly, struct sample *sample);
