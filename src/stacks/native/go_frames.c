#include "stacks/native/go_frames.h"

#include "symbols/image/binary.h"
#include "symbols/image/go_table.h"

/* Where the runtime keeps its stack pointer while it calls the vDSO. */
enum {
    X86_64_R12 = 12,
    ARM64_R20 = 20,
};

static bool is_named(const struct go_function *function, const char *name)
{
    const char *rest = after_prefix(function->name, "runtime.");
    return rest && streq(rest, name);
}

enum unwind_rule_kind go_frame_row(struct binary *binary, const struct abi *abi, uint64_t elf_vaddr,
                                   bool is_call, struct cfi_row *row)
{
    const struct go_table *table = go_table_of(binary, false);
    struct go_function function;
    uint32_t size;
    if (!table || !go_table_find(table, elf_vaddr, &function) ||
        !go_table_frame_size(table, &function, elf_vaddr, &size))
        return RULE_NONE;
    /* The scheduler, which mcall() enters, works for no goroutine. A signal's handler has a caller.
     */
    if ((function.is_outermost && !is_named(&function, "sigtramp")) ||
        (is_call && (is_named(&function, "mcall") || is_named(&function, "clone"))))
        return RULE_ROOT;
    *row = (struct cfi_row){{abi->sp, .offset = size + abi_call_bytes(abi)},
                            .return_register = abi->link};
    if (is_call && abi != &abi_i386 &&
        (is_named(&function, "nanotime1") || is_named(&function, "walltime") ||
         !strcmp(function.name, "time.now")))
        row->cfa.base = abi == &abi_x86_64 ? X86_64_R12 : ARM64_R20;
    /* What lies above the frame on the system stack is left over from earlier. */
    else if (function.switches_stack && elf_vaddr != function.start)
        return RULE_LOST;
    /* With a link register, a function saves that at the bottom of its frame. */
    if (!abi_has_link_register(abi) || size)
        row->registers[abi->link] = (struct register_rule){
            REGISTER_AT_OFFSET, (uint16_t)abi->link,
            .operand = abi_has_link_register(abi) ? -(int64_t)size : -(int64_t)abi->word};
    return RULE_STEP;
}
