#include "shadow.h"

#include <err.h>
#include <inttypes.h>

#include "memory.h"

static const struct shadow_frame *innermost(const struct shadow_stack *stack)
{
    return stack->depth ? &stack->frames[stack->depth - 1] : NULL;
}

uint64_t shadow_hash(const struct shadow_stack *stack, uint64_t pc)
{
    uint64_t hash = ((stack->depth ? innermost(stack)->path : 0) ^ pc) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

static struct shadow_frame running_frame(const struct shadow_stack *stack, enum shadow_kind kind,
                                         uint64_t addr, const struct cpu_state *cpu)
{
    const struct shadow_frame *caller = innermost(stack);
    bool is_linked = caller && cpu->sp <= cpu->fp && cpu->fp < caller->sp &&
                     memory_word(cpu->fp + cpu->word, cpu->word) == caller->addr;
    return (struct shadow_frame){addr, cpu->sp, shadow_hash(stack, addr), kind, is_linked};
}

static void push(struct shadow_stack *stack, enum shadow_kind kind, uint64_t addr,
                 const struct cpu_state *cpu)
{
    if (stack->depth == SHADOW_DEPTH)
        errx(1, "the stack is too deep");
    struct shadow_frame frame = running_frame(stack, kind, addr, cpu);
    stack->frames[stack->depth++] = frame;
}

void shadow_step(struct shadow_stack *stack, enum instruction done, const struct cpu_state *before,
                 const struct cpu_state *after)
{
    const struct shadow_frame *caller = innermost(stack);
    bool is_back = caller && after->pc == caller->addr;
    if (done == INSTRUCTION_CALL) {
        push(stack, SHADOW_RETURN, cpu_return_address(after), before);
    } else if (done == INSTRUCTION_SYSTEM_CALL) {
        stack->depth -= is_back && caller->kind == SHADOW_INSTRUCTION; /* sigreturn */
    } else if (done == INSTRUCTION_RETURN && is_back) {
        stack->depth--;
    } else if (done == INSTRUCTION_RETURN && (!caller || after->sp >= caller->sp)) {
        /* A return that leaves the frame in place is a jump, as at the end of i386's lazy binding.
         * Any other means that the shadow stack is wrong. */
        errx(1, "the return from %" PRIx64 " to %" PRIx64 " matches no call", before->pc,
             after->pc);
    }
}

void shadow_enter_handler(struct shadow_stack *stack, const struct cpu_state *interrupted,
                          const struct cpu_state *handler)
{
    push(stack, SHADOW_INSTRUCTION, interrupted->pc, interrupted);
    push(stack, SHADOW_TRAMPOLINE, cpu_return_address(handler), handler);
}

bool shadow_in_handler(const struct shadow_stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++)
        if (stack->frames[i].kind == SHADOW_INSTRUCTION)
            return true;
    return false;
}

void shadow_print(const struct shadow_stack *stack, const struct cpu_state *cpu, size_t copied,
                  FILE *out)
{
    struct shadow_frame leaf = running_frame(stack, SHADOW_INSTRUCTION, cpu->pc, cpu);
    for (size_t i = stack->depth + 1; i-- > 0;) {
        const struct shadow_frame *frame = i == stack->depth ? &leaf : &stack->frames[i];
        bool is_outside = i && stack->frames[i - 1].sp - cpu->sp > copied;
        fprintf(out, "%" PRIx64 ":%c%s%s%c", frame->addr, frame->kind, frame->is_linked ? "f" : "",
                is_outside ? "o" : "", i ? ' ' : '\n');
    }
}
