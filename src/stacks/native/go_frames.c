#include "stacks/native/go_frames.h"

#include "symbols/image/binary.h"
#include "symbols/image/go_table.h"

/* Where the runtime keeps its stack pointer while it calls the vDSO. */
enum {
    X86_64_R12 = 12,
    ARM64_R20 = 20,
    PROLOGUE_BYTES = 24, /* within which it copies the stack pointer there */
};

static bool is_named(const struct go_function *function, const char *name)
{
    const char *rest = after_prefix(function->name, "runtime.");
    return rest && streq(rest, name);
}

static enum rule_resume resume_of(const struct go_function *function)
{
    if (is_named(function, "systemstack") || is_named(function, "asmcgocall"))
        return RESUME_OWN_FRAME;
    if (is_named(function, "morestack"))
        return RESUME_CALLER;
    bool calls_vdso = is_named(function, "nanotime1") || is_named(function, "walltime") ||
                      streq(function->name, "time.now");
    return calls_vdso && function->switches_stack ? RESUME_FROM_REGISTER : RESUME_NEVER;
}

struct unwind_rule go_frame_rule(struct binary *binary, const struct abi *abi, uint64_t elf_vaddr,
                                 bool is_call, struct cfi_row *row)
{
    const struct go_table *table = go_table_of(binary, false);
    struct go_function function;
    uint32_t size;
    if (!table || !go_table_find(table, elf_vaddr, &function) ||
        !go_table_frame_size(table, &function, elf_vaddr, &size))
        return (struct unwind_rule){RULE_NONE};
    /* The scheduler, which mcall() enters, works for no goroutine. A signal's handler has a caller.
     */
    if ((function.is_outermost && !is_named(&function, "sigtramp")) ||
        (is_call && (is_named(&function, "mcall") || is_named(&function, "clone"))))
        return (struct unwind_rule){RULE_ROOT};
    struct unwind_rule rule = {RULE_STEP, .abi = abi, .knows_frame = true};
    if (function.switches_stack && elf_vaddr != function.start) {
        /* What lies above such a frame on the system stack is left over from earlier. */
        rule.resumes = abi == &abi_i386 ? RESUME_NEVER : resume_of(&function);
        bool has_set_register = rule.resumes == RESUME_FROM_REGISTER && size &&
                                elf_vaddr - function.start >= PROLOGUE_BYTES;
        if (!rule.resumes || !(is_call || has_set_register))
            return (struct unwind_rule){RULE_LOST};
        rule.check = CHECK_PROOF;
    }
    unsigned base = rule.resumes != RESUME_FROM_REGISTER ? abi->sp
                    : abi == &abi_x86_64                 ? X86_64_R12
                                                         : ARM64_R20;
    *row = (struct cfi_row){{base, .offset = size + abi_call_bytes(abi)},
                            .return_register = abi->link};
    /* With a link register, a function saves that at the bottom of its frame. */
    int64_t below = abi_has_link_register(abi) ? size : abi->word;
    if (below)
        row->registers[abi->link] =
            (struct register_rule){REGISTER_AT_OFFSET, (uint16_t)abi->link, .operand = -below};
    return rule;
}
