#include "stacks/runtime/landmarks.h"

enum {
    WINDOW_BYTES = 512,
    MOST_FOLLOWED = 512, /* instructions */
    /* A loop's check for a stop, or a failed check's call, comes within so many. */
    NEAR_INSTRUCTIONS = 12,
};

struct code_window {
    const struct landmarks *code;
    uint64_t start, size;
    char bytes[WINDOW_BYTES];
};

static bool decode_at(struct code_window *window, uint64_t addr, struct instruction *instruction)
{
    if (addr < window->code->start || addr >= window->code->end)
        return false;
    uint64_t wanted = min_u64(LONGEST_INSTRUCTION, window->code->end - addr);
    if (addr < window->start || addr + wanted > window->start + window->size) {
        window->start = addr;
        window->size = min_u64(WINDOW_BYTES, window->code->end - addr);
        if (!remote_read(window->code->memory, addr, window->bytes, window->size))
            window->size = 0;
    }
    uint64_t skipped = addr - window->start;
    return window->code->abi->decode(
        (struct cursor){window->bytes + skipped, window->size - skipped}, instruction);
}

/* A check that fails branches to a few instructions that call the runtime, and so says where it is.
 */
static uint32_t follow_trap(struct code_window *window, uint64_t addr)
{
    struct instruction instruction;
    for (int i = 0; i < NEAR_INSTRUCTIONS && decode_at(window, addr, &instruction); i++) {
        addr += instruction.size;
        if (instruction.flow != FLOW_NEXT)
            return instruction.flow == FLOW_CALL || instruction.flow == FLOW_INDIRECT_CALL
                       ? window->code->at(window->code->context, addr)
                       : 0;
    }
    return 0;
}

uint32_t landmark_after(const struct landmarks *landmarks, uint64_t addr)
{
    struct code_window window = {landmarks};
    struct code_window aside = window;
    struct instruction instruction;
    uint64_t at = addr;
    for (int left = MOST_FOLLOWED; left > 0 && decode_at(&window, at, &instruction); left--) {
        uint64_t target = at + (uint64_t)instruction.distance;
        at += instruction.size;
        bool branches = instruction.flow == FLOW_BRANCH;
        uint32_t found = landmarks->at(landmarks->context, at)
                             ?: branches && target > at ? follow_trap(&aside, target)
                                                        : 0;
        if (found)
            return found;
        /* Whatever comes long after a loop may be another function's. */
        if (branches && target <= addr && left > NEAR_INSTRUCTIONS)
            left = NEAR_INSTRUCTIONS;
        if (instruction.flow == FLOW_JUMP)
            at = target;
        else if (instruction.flow >= FLOW_INDIRECT_JUMP && instruction.flow != FLOW_INDIRECT_CALL)
            break;
    }
    return 0;
}
