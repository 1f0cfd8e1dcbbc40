#include "trace/sources/bpf/assembly.h"

#include "base/bounds.h"
#include "stacks/native/arch.h"
#include "trace/sources/bpf/piece.h"

static void discard(struct stack_assembly *assembly)
{
    assembly->bytes.len = assembly->pieces = 0;
}

void stack_assembly_add(struct stack_assembly *assembly, const struct sample *piece)
{
    struct cursor raw = {piece->raw, piece->raw_size};
    struct stack_piece header;
    cursor_copy(&raw, &header, sizeof header);
    const void *bytes = cursor_take(&raw, header.size);
    if (!header.number) {
        discard(assembly);
        assembly->sp = header.sp;
        assembly->tid = piece->tid;
        assembly->follows_loss = false;
    }
    if (raw.failed || header.number != assembly->pieces || header.sp != assembly->sp ||
        piece->tid != assembly->tid || header.offset < assembly->bytes.len ||
        (size_t)header.offset + header.size > LIMIT_LIVE_STACK) {
        discard(assembly);
        return;
    }
    /* A page that could not be read may be swapped out. Zeros would pass for the end of a stack. */
    buf_repeat(&assembly->bytes, (char)0xff, header.offset - assembly->bytes.len);
    buf_add(&assembly->bytes, bytes, header.size);
    assembly->pieces++;
}

void stack_assembly_see_loss(struct stack_assembly *assembly)
{
    discard(assembly);
    assembly->follows_loss = true;
}

bool stack_assembly_take(struct stack_assembly *assembly, struct sample *sample)
{
    bool has_stack = sample->register_abi;
    bool lost = has_stack && assembly->follows_loss;
    if (has_stack && sample->tid == assembly->tid && !assembly->bytes.failed) {
        /* A precise sample's sp can be a little above the interrupt's. */
        uint64_t offset = sample->registers[ARCH_SAMPLED_SP] - assembly->sp;
        if (offset < assembly->bytes.len) {
            sample->stack = assembly->bytes.data + offset;
            sample->stack_size = assembly->bytes.len - offset;
        }
    }
    discard(assembly);
    assembly->follows_loss = false;
    return !lost;
}
