#include "stacks/native/go_frames.h"

#include "symbols/image/binary.h"
#include "symbols/image/go_table.h"

enum {
    X86_CALL_BYTES = 5,
    ARM64_CALL_BYTES = 4,
    ARM64_INJECTED_BYTES = 16, /* in which a signal's handler saves the link register */
};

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

/* Whether the direct call that ends at `last_byte` gives up the goroutine. */
static bool calls_scheduler(const struct binary *binary, const struct go_table *table,
                            const struct abi *abi, uint64_t last_byte)
{
    char bytes[X86_CALL_BYTES];
    size_t size = abi_has_link_register(abi) ? ARM64_CALL_BYTES : X86_CALL_BYTES;
    uint64_t start = last_byte + 1 - size;
    uint64_t file_off;
    struct instruction call;
    struct go_function callee;
    return binary_to_offset(binary, start, &file_off) &&
           binary_read(binary, file_off, bytes, size) &&
           abi->decode((struct cursor){bytes, size}, &call) && call.flow == FLOW_CALL &&
           go_table_find(table, start + (uint64_t)call.distance, &callee) &&
           (is_named(&callee, "gopreempt_m") || is_named(&callee, "goschedImpl") ||
            is_named(&callee, "preemptPark"));
}

/* The scheduler works for no goroutine. mcall() enters it, and so does newstack() to preempt. */
static bool is_root(const struct binary *binary, const struct go_table *table,
                    const struct abi *abi, const struct go_function *function, uint64_t elf_vaddr,
                    bool is_call)
{
    if (function->is_outermost)
        return !is_named(function, "sigtramp"); /* a signal's handler has a caller */
    return is_call &&
           (is_named(function, "mcall") || is_named(function, "clone") ||
            (is_named(function, "newstack") && calls_scheduler(binary, table, abi, elf_vaddr)));
}

/* A signal's handler fakes a call of these, at the instruction that was interrupted. */
static bool is_injected(const struct go_function *function)
{
    return is_named(function, "asyncPreempt") || is_named(function, "sigpanic") ||
           is_named(function, "sigpanic0");
}

static struct cfi_row frame_row(const struct abi *abi, unsigned base, uint32_t size)
{
    struct cfi_row row = {{base, .offset = size + abi_call_bytes(abi)},
                          .return_register = abi->link};
    /* With a link register, a function saves that at the bottom of its frame. */
    int64_t below = abi_has_link_register(abi) ? size : abi->word;
    if (below)
        row.registers[abi->link] =
            (struct register_rule){REGISTER_AT_OFFSET, (uint16_t)abi->link, .operand = -below};
    return row;
}

/* The interrupted function may be a leaf, whose own return address was in the link register. */
static struct cfi_row injected_arm64_row(const struct abi *abi, uint32_t size)
{
    int64_t depth = (int64_t)size + ARM64_INJECTED_BYTES;
    struct cfi_row row = {{abi->sp, .offset = depth}, .return_register = abi->pc};
    row.registers[abi->pc] =
        size
            ? (struct register_rule){REGISTER_AT_OFFSET, (uint16_t)abi->pc, .operand = -depth}
            : (struct register_rule){REGISTER_IN_REGISTER, (uint16_t)abi->pc, .operand = abi->link};
    row.registers[abi->link] = (struct register_rule){REGISTER_AT_OFFSET, (uint16_t)abi->link,
                                                      .operand = -ARM64_INJECTED_BYTES};
    return row;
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
    if (is_root(binary, table, abi, &function, elf_vaddr, is_call))
        return (struct unwind_rule){RULE_ROOT};
    /* Past its system call, the kernel is restoring the registers. No return address is there. */
    if (after_prefix(function.name, "runtime.sigreturn"))
        return (struct unwind_rule){RULE_LOST};
    struct unwind_rule rule = {RULE_STEP, .abi = abi, .knows_frame = true,
                               .is_signal = is_injected(&function)};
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
    *row = rule.is_signal && abi_has_link_register(abi) ? injected_arm64_row(abi, size)
                                                        : frame_row(abi, base, size);
    return rule;
}
