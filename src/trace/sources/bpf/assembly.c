#include "trace/sources/bpf/assembly.h"

#include "base/bounds.h"
#include "trace/sources/bpf/piece.h"
#include "trace/sources/user_regs.h"

static void discard(struct stack_assembly *assembly)
{
    assembly->bytes.len = assembly->goroutine.len = assembly->snapshot.len = assembly->pieces = 0;
}

static void add_bytes(struct stack_assembly *assembly, const struct sample *piece,
                      struct cursor *raw)
{
    struct stack_piece header;
    cursor_copy(raw, &header, sizeof header);
    const void *bytes = cursor_take(raw, header.size);
    /* A copy is its snapshot, its goroutine and then its stack. The first two may be missing. */
    bool is_same = !assembly->pieces && header.sp == assembly->sp && piece->tid == assembly->tid;
    bool follows_snapshot = is_same && assembly->snapshot.len && !assembly->goroutine.len;
    bool follows_goroutine = is_same && assembly->goroutine.len;
    if (header.number == PIECE_OF_SNAPSHOT ? !header.offset || !follows_snapshot
        : header.number == PIECE_OF_GOROUTINE
            ? !follows_snapshot
            : !header.number && !follows_snapshot && !follows_goroutine) {
        discard(assembly);
        assembly->sp = header.sp;
        assembly->tid = piece->tid;
        assembly->follows_loss = false;
    }
    if (header.number == PIECE_OF_SNAPSHOT && !raw->failed) {
        if (header.offset == assembly->snapshot.len && header.offset < LIMIT_SNAPSHOT)
            buf_add(&assembly->snapshot, bytes, header.size);
        return;
    }
    if (header.number == PIECE_OF_GOROUTINE && !raw->failed) {
        buf_add(&assembly->goroutine, bytes, header.size);
        return;
    }
    if (raw->failed || header.number != assembly->pieces || header.sp != assembly->sp ||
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

static bool take_registers(struct stack_assembly *assembly, struct sample *piece,
                           struct cursor *raw)
{
    struct piece_sample described;
    cursor_copy(raw, &described, sizeof described);
    if (raw->failed)
        return false;
    struct user_regs_struct regs;
    _Static_assert(sizeof regs <= sizeof described.regs, "a piece has too few registers");
    memcpy(&regs, described.regs, sizeof regs);
    user_regs_sample(&regs, assembly->registers);
    piece->period = described.period;
    piece->register_abi =
        user_regs_are_compat(&regs) ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64;
    piece->registers = assembly->registers;
    return true;
}

bool stack_assembly_add(struct stack_assembly *assembly, struct sample *piece)
{
    struct cursor raw = {piece->raw, piece->raw_size};
    add_bytes(assembly, piece, &raw);
    if (!take_registers(assembly, piece, &raw))
        return false;
    piece->raw = NULL;
    piece->raw_size = 0;
    return true;
}

bool stack_assembly_add_switch(struct stack_assembly *assembly, struct sample *piece)
{
    _Static_assert(offsetof(struct switch_head, kind) == offsetof(struct stack_piece, number),
                   "a switch cannot be told from a piece");
    struct cursor raw = {piece->raw, piece->raw_size};
    struct switch_head head;
    cursor_copy(&raw, &head, sizeof head);
    if (raw.failed || head.kind < SWITCH_OF_USER || head.frames > SWITCH_FRAMES)
        return false;
    piece->raw_size = sizeof head;
    if (!take_registers(assembly, piece, &raw))
        return false;
    if (head.kind == SWITCH_OF_KERNEL) {
        piece->register_abi = PERF_SAMPLE_REGS_ABI_NONE;
        piece->registers = NULL;
    }
    piece->chain = assembly->chain;
    piece->chain_len = 1 + head.frames;
    cursor_copy(&raw, assembly->chain, piece->chain_len * sizeof *assembly->chain);
    return !raw.failed;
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
            sample->goroutine = assembly->goroutine.data;
            sample->goroutine_size = assembly->goroutine.len;
            sample->snapshot = assembly->snapshot.data;
            sample->snapshot_size = assembly->snapshot.len;
        }
    }
    discard(assembly);
    assembly->follows_loss = false;
    return !lost;
}
