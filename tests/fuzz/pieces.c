/* The pieces of stacks that the BPF sampler writes, and the kernel's answers about its symbols. */
#include <stdio.h>

#include "base/bounds.h"
#include "fuzz.h"
#include "stacks/native/arch.h"
#include "symbols/image/kernel_lookup.h"
#include "trace/sources/bpf/assembly.h"
#include "trace/sources/bpf/piece.h"

enum {
    BASE = 0x7000,
    UNREAD = 0xff,
};

/* Each thread's stack has its own bytes, so that a byte in the wrong place shows. */
static unsigned char byte_at(uint32_t tid, uint64_t addr)
{
    return (unsigned char)((addr * 7 + tid) % UNREAD);
}

static void add_piece(struct stack_assembly *assembly, uint32_t tid, uint64_t sp,
                      struct cursor *input)
{
    struct {
        struct stack_piece header;
        unsigned char bytes[256 + sizeof(struct piece_sample)];
    } raw = {{sp}};
    uint8_t numbers[5] = {0};
    cursor_copy(input, numbers, sizeof numbers);
    raw.header.number = numbers[0] % 4;
    raw.header.offset = (uint32_t)numbers[1] << numbers[2] % 25;
    raw.header.size = numbers[3];
    if (numbers[0] >> 7)
        raw.header.number = PIECE_OF_SNAPSHOT;
    for (size_t i = 0; i < raw.header.size; i++)
        raw.bytes[i] = byte_at(tid, sp + raw.header.offset + i);
    struct sample piece = {
        .tid = tid, .raw = &raw, .raw_size = (uint32_t)(sizeof raw - 2UL * numbers[4])};
    bool has_room =
        piece.raw_size >= sizeof raw.header + raw.header.size + sizeof(struct piece_sample);
    CHECK(stack_assembly_add(assembly, &piece) == has_room);
    CHECK(!has_room || (piece.registers && !piece.raw_size));
}

static bool take_sample(struct stack_assembly *assembly, uint32_t tid, uint64_t sp)
{
    uint64_t registers[ARCH_REGISTERS] = {[ARCH_SAMPLED_SP] = sp};
    struct sample sample = {.tid = tid, .register_abi = 2, .registers = registers};
    CHECK(stack_assembly_take(assembly, &sample) || !sample.stack_size);
    CHECK(sample.stack_size <= LIMIT_LIVE_STACK);
    for (size_t i = 0; i < sample.stack_size; i++) {
        unsigned char byte = (unsigned char)sample.stack[i];
        CHECK(byte == UNREAD || byte == byte_at(tid, sp + i));
    }
    for (size_t i = 0; i < sample.snapshot_size && sp == assembly->sp; i++)
        CHECK((unsigned char)sample.snapshot[i] == byte_at(tid, sp + i));
    /* A copy serves one sample only. */
    struct sample again = {.tid = tid, .register_abi = 2, .registers = registers};
    CHECK(stack_assembly_take(assembly, &again) && !again.stack_size);
    return sample.stack_size;
}

static bool assemble(struct cursor input)
{
    GUARD(stack_assembly_fini) struct stack_assembly assembly = {0};
    bool taken = false;
    while (input.left && !input.failed) {
        uint8_t step = 0;
        cursor_copy(&input, &step, sizeof step);
        uint32_t tid = step >> 2 & 1;
        uint64_t sp = BASE + 8 * (uint64_t)(step >> 3 & 3);
        if (step % 4 == 0)
            taken |= take_sample(&assembly, tid, sp);
        else if (step % 4 == 1)
            stack_assembly_see_loss(&assembly);
        else
            add_piece(&assembly, tid, sp, &input);
    }
    return taken;
}

static bool run(struct cursor input, unsigned way)
{
    if (way == 0)
        return assemble(input);
    char text[256];
    snprintf(text, sizeof text, "%s", input.at);
    struct symbol symbol;
    bool parsed = kernel_lookup_parse(text, BASE, &symbol);
    CHECK(!parsed || (symbol.start <= BASE && BASE - symbol.start < symbol.size));
    return parsed;
}

const struct fuzz_target pieces_target = {"pieces", run, 2};
