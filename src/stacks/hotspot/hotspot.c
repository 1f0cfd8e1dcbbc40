#include "stacks/hotspot/hotspot.h"

#include "stacks/hotspot/scopes.h"

enum {
    SITE_SLOT_BITS = 12,
    RETRY_NS = 10000000,
    EPOCH_EVERY_NS = 4000000,
    WORD = 8,
    /* In words below an interpreted frame's pointer. */
    SENDER_SP_SLOT = 1,
    METHOD_SLOT = 3,
    POSITION_SLOT = ARCH_HAS_LINK_REGISTER ? 9 : 8,
    FIXED_FRAME_BYTES = POSITION_SLOT * WORD,
    /* Registers of the interpreter: r13 or x22; and on x86-64, rax and rbx. */
    POSITION_REGISTER = ARCH_HAS_LINK_REGISTER ? 22 : 13,
    RAX = 0,
    RBX = 3,
    MOST_ARGUMENT_BYTES = 1 << 20, /* between a frame's own stack pointer and its callee's */
};

struct jvm {
    bool has_layout, has_code, has_exact_scopes;
    uint64_t retry_at;
    uint64_t epoch, epoch_read_at;
    struct vm_layout layout;
    struct code_cache code;
    struct java_methods methods;
    /* What has been learnt from the instructions around an address. */
    struct site {
        uint64_t key, blob;
        uint32_t answer;
    } sites[1 << SITE_SLOT_BITS];
};

/* The frame that is being left. */
struct visit {
    struct runtime_reader *reader;
    struct jvm *jvm;
    const struct callee *callee;
    struct unwind_state *state;
};

static void free_state(void *state)
{
    struct jvm *jvm = state;
    code_cache_fini(&jvm->code);
    java_methods_fini(&jvm->methods);
}

static const struct code_blob *blob_at(const struct visit *visit, uint64_t addr)
{
    return code_cache_blob(&visit->jvm->code, visit->reader, &visit->jvm->layout, addr);
}

static bool follows_call(struct remote *memory, uint64_t addr)
{
    uint64_t before = remote_word(memory, addr - WORD);
    if (ARCH_HAS_LINK_REGISTER) /* bl or blr */
        return before >> 58 == 0x25 || (before >> 32 & 0xfffffc1f) == 0xd63f0000;
    return (before >> 24 & 0xff) == 0xe8 || (before >> 48 & 0xf8ff) == 0xd0ff;
}

/* The scope of an interrupted instruction, or whether a return address follows a call. */
static uint32_t ask_code(const struct visit *visit, const struct code_blob *blob, uint64_t addr,
                         bool is_return)
{
    struct remote *memory = &visit->reader->memory;
    uint64_t key = addr << 1 | is_return;
    struct site *site = &visit->jvm->sites[hash_word(key) >> (64 - SITE_SLOT_BITS)];
    if (site->key != key || site->blob != blob->identity)
        *site = (struct site){key, blob->identity,
                              is_return ? follows_call(memory, addr)
                                        : scope_after(blob, memory, visit->state->abi, addr)};
    return site->answer;
}

static bool is_deopt_handler(const struct code_blob *blob, uint64_t addr)
{
    return blob->method && (addr == blob->deopt_handlers[0] || addr == blob->deopt_handlers[1]);
}

static bool is_return_address(const struct visit *visit, uint64_t addr, bool may_be_native)
{
    const struct code_cache *code = &visit->jvm->code;
    const struct callee *callee = visit->callee;
    if (code_cache_interprets(code, addr) || addr == code->call_stub_return)
        return true;
    if (!code_cache_heap(code, addr)) {
        /* A return probe's trampoline has no call before it. */
        return may_be_native && process_code_check_call(callee->code, callee->process, addr,
                                                        callee->pc) >= CALL_UNSEEN;
    }
    const struct code_blob *blob = blob_at(visit, addr);
    return blob && (scope_at(blob, addr) || is_deopt_handler(blob, addr) ||
                    ask_code(visit, blob, addr, true));
}

/* Moves to the caller, if that stands where a call returns to. */
static bool accept(const struct visit *visit, struct unwind_state *caller, bool may_be_native)
{
    if (state_sp(caller) < state_sp(visit->state) ||
        !is_return_address(visit, state_pc(caller), may_be_native))
        return false;
    caller->sp_is_guess = caller->by_frame_pointer = false;
    *visit->state = *caller;
    return true;
}

/* For the few instructions at which a frame is only in registers. */
static bool accept_registers(const struct visit *visit, uint64_t pc, uint64_t sp)
{
    struct unwind_state caller = *visit->state;
    caller.registers[caller.abi->pc] = pc;
    caller.registers[caller.abi->sp] = sp;
    return sp - state_sp(visit->state) < MOST_ARGUMENT_BYTES && accept(visit, &caller, false);
}

static uint64_t frame_slot(struct unwind_state *state, uint64_t words_below)
{
    uint64_t word = 0;
    state_load(state, state->registers[state->abi->fp] - words_below * WORD, &word);
    return word;
}

/* A compiled caller's frame has been extended for the arguments, so its own sp is given. */
static bool leave_by_frame_pointer(const struct visit *visit, uint64_t sender_sp)
{
    struct unwind_state caller = *visit->state;
    /* A method handle's linker has dropped its last argument since that was noted. */
    if (!step_by_frame_pointer(&caller) ||
        sender_sp + WORD - state_sp(&caller) >= MOST_ARGUMENT_BYTES)
        return false;
    caller.registers[caller.abi->sp] = max_u64(sender_sp, state_sp(&caller));
    return accept(visit, &caller, false);
}

/* The interpreter is making a frame, or has just taken one down. The time is the caller's. */
static bool leave_partial_frame(const struct visit *visit, enum codelet_kind kind)
{
    struct unwind_state *state = visit->state;
    uint64_t sp = state_sp(state);
    uint64_t fp = state->registers[state->abi->fp];
    uint64_t r13 = state->registers[POSITION_REGISTER];
    uint64_t top = 0;
    state_load(state, sp, &top);
    if (kind == CODELET_ENTERS && fp - sp < FIXED_FRAME_BYTES && fp != sp)
        return leave_by_frame_pointer(visit, frame_slot(state, SENDER_SP_SLOT));
    if (ARCH_HAS_LINK_REGISTER)
        return false;
    if (kind == CODELET_LEAVES)
        return accept_registers(visit, r13, state->registers[RBX]) ||
               accept_registers(visit, top, state->registers[RBX]);
    return fp == sp ? leave_by_frame_pointer(visit, r13)
                    : accept_registers(visit, top, r13) ||
                          accept_registers(visit, state->registers[RAX], r13);
}

static bool leave_interpreter(const struct visit *visit)
{
    struct jvm *jvm = visit->jvm;
    struct unwind_state *state = visit->state;
    uint64_t position = frame_slot(state, POSITION_SLOT);
    const struct java_method *method =
        state->registers[state->abi->fp] - FIXED_FRAME_BYTES < state_sp(state)
            ? NULL
            : java_methods_find(&jvm->methods, visit->reader, &jvm->layout,
                                frame_slot(state, METHOD_SLOT));
    if (visit->callee->is_interrupted) {
        uint64_t current = state->registers[POSITION_REGISTER];
        enum codelet_kind kind = code_cache_codelet(&jvm->code, visit->callee->pc);
        if (method && current - method->bytecode <= method->bytecode_size)
            position = current;
        else if (kind != CODELET_PLAIN)
            return leave_partial_frame(visit, kind);
    }
    if (!method)
        return false;
    position -= method->bytecode;
    runtime_add_frame(
        visit->reader, method->function,
        lines_find(&method->lines, position < method->bytecode_size ? (uint32_t)position : 0),
        state_sp(state));
    return leave_by_frame_pointer(visit, frame_slot(state, SENDER_SP_SLOT));
}

static bool leave_by_size(const struct visit *visit, uint64_t bytes, bool may_be_native)
{
    struct unwind_state caller = *visit->state;
    int32_t size = (int32_t)bytes;
    return size >= 2 * WORD &&
           step_from_generated(&caller, (struct generated_frame){GENERATED_BY_SP, size, size - WORD,
                                                                 size - 2 * WORD}) &&
           accept(visit, &caller, may_be_native);
}

static struct generated_frame read_frame(const struct visit *visit)
{
    const struct callee *callee = visit->callee;
    return generated_frame_at(&callee->code->generated, visit->state->abi, callee->process,
                              callee->pc, !callee->is_interrupted);
}

static bool leave_as_read(const struct visit *visit, struct generated_frame frame,
                          bool may_be_native)
{
    struct unwind_state caller = *visit->state;
    return (frame.kind == GENERATED_BY_SP
                ? step_from_generated(&caller, frame)
                : frame.kind == GENERATED_BY_FP && step_by_frame_pointer(&caller)) &&
           accept(visit, &caller, may_be_native);
}

static bool leave_without_frame(const struct visit *visit)
{
    struct unwind_state caller = *visit->state;
    return step_without_frame(&caller, 0) && accept(visit, &caller, false);
}

/* A method that passes an exception on ends in "pop %rbp; jmp", which leads to no return. */
static bool leave_without_return(const struct visit *visit, const struct code_blob *blob)
{
    enum {
        POP_RBP = 0x5d,
        JUMP = 0xe9,
        JUMP_BYTES = 5
    };
    uint64_t pc = visit->callee->pc;
    uint64_t bytes = ARCH_HAS_LINK_REGISTER ? 0 : remote_word(&visit->reader->memory, pc - 1);
    uint64_t target = pc + JUMP_BYTES + (uint64_t)(int32_t)(bytes >> 16);
    if ((uint16_t)bytes == (JUMP << 8 | POP_RBP) && (target < blob->code || target >= blob->end))
        return leave_without_frame(visit);
    return leave_by_size(visit, (uint8_t)(bytes >> 8) == POP_RBP ? 2ULL * WORD : blob->frame_bytes,
                         false);
}

static bool leave_compiled(const struct visit *visit, const struct code_blob *blob)
{
    struct jvm *jvm = visit->jvm;
    uint64_t pc = visit->callee->pc;
    uint64_t sp = state_sp(visit->state);
    uint64_t bytes = blob->frame_bytes;
    bool is_interrupted = visit->callee->is_interrupted;
    bool has_frame = !is_interrupted || pc >= blob->frame_complete;
    if (!is_interrupted && is_deopt_handler(blob, pc))
        state_load(visit->state, sp + blob->original_pc, &pc);
    uint32_t scope = is_interrupted ? 0 : scope_at(blob, pc);
    bool is_exact = scope;
    if (!scope && has_frame)
        scope = ask_code(visit, blob, pc, false);
    if (scope && !is_exact && !jvm->has_exact_scopes)
        visit->reader->caveat =
            "in compiled Java, the innermost inlined method and its line are estimated from the "
            "next safepoint; -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints makes the "
            "JVM describe other instructions too";
    if (!scope_add_frames(visit->reader, &jvm->layout, &jvm->methods, blob, scope, sp))
        return false;
    if (!is_interrupted)
        return leave_by_size(visit, bytes, false) || leave_as_read(visit, read_frame(visit), false);
    /* Only its instructions tell whether it has begun to take its frame down. */
    struct generated_frame frame = read_frame(visit);
    return (frame.kind == GENERATED_BY_SP && (uint64_t)frame.size <= bytes &&
            leave_as_read(visit, frame, false)) ||
           (has_frame && leave_without_return(visit, blob));
}

/* The barrier at a method's entry pushes -1 before it makes its frame. */
static bool leave_entry_barrier(const struct visit *visit)
{
    struct unwind_state caller = *visit->state;
    return step_by_frame_pointer(&caller) && caller.return_word == UINT64_MAX &&
           step_without_frame(&caller, 0) && accept(visit, &caller, false);
}

static enum caller_outcome leave_stub(const struct visit *visit, const struct code_blob *blob)
{
    bool is_interrupted = visit->callee->is_interrupted;
    if ((!is_interrupted && leave_by_size(visit, blob->frame_bytes, false)) ||
        leave_as_read(visit, read_frame(visit), true) || leave_entry_barrier(visit))
        return CALLER_FOUND;
    /* A stub that only jumps on has no frame. Most others begin by saving the frame pointer. */
    if (is_interrupted && (!blob->frame_bytes || visit->callee->pc == blob->code) &&
        leave_without_frame(visit))
        return CALLER_TENTATIVE;
    return !is_interrupted && leave_as_read(visit, (struct generated_frame){GENERATED_BY_FP}, false)
               ? CALLER_TENTATIVE
               : CALLER_UNKNOWN;
}

static enum caller_outcome leave(const struct visit *visit)
{
    uint64_t pc = visit->callee->pc;
    const struct code_cache *code = &visit->jvm->code;
    if (code_cache_interprets(code, pc))
        return leave_interpreter(visit) ? CALLER_FOUND : CALLER_UNKNOWN;
    if (pc == code->call_stub_return)
        return leave_as_read(visit, (struct generated_frame){GENERATED_BY_FP}, true)
                   ? CALLER_FOUND
                   : CALLER_UNKNOWN;
    const struct code_blob *blob = blob_at(visit, pc);
    /* A method handle's linker is compiled as a method, but it has no frame and only jumps on. */
    if (blob && (!blob->method || !blob->frame_bytes))
        return leave_stub(visit, blob);
    return blob && leave_compiled(visit, blob) ? CALLER_FOUND : CALLER_UNKNOWN;
}

static bool prepare(struct runtime_reader *reader, struct jvm *jvm)
{
    if (reader->now < jvm->retry_at)
        return false;
    jvm->retry_at = reader->now + RETRY_NS;
    if (!jvm->has_layout) {
        jvm->has_layout = vm_layout_read(reader, &jvm->layout);
        jvm->has_exact_scopes =
            jvm->has_layout && vm_flag_is_set(reader, &jvm->layout, "DebugNonSafepoints");
    }
    jvm->has_code = jvm->has_layout && code_cache_read(&jvm->code, reader, &jvm->layout);
    return jvm->has_code;
}

/* It changes when a class may have taken the memory of one that a collection has unloaded. */
static uint64_t read_epoch(struct remote *memory, const struct vm_layout *layout)
{
    uint64_t collections =
        remote_number(memory, remote_word(memory, layout->java_heap_at) + layout->collections, 4);
    if (!collections)
        return 0;
    /* Even the newest loader and its class are often where the last ones were. */
    uint64_t loader = remote_word(memory, layout->newest_loader_at);
    uint64_t class = remote_word(memory, loader + layout->newest_class);
    return hash_word(loader + collections) ^ java_class_mark(memory, layout, class);
}

static void watch_unloading(struct runtime_reader *reader, struct jvm *jvm)
{
    if (reader->now - jvm->epoch_read_at < EPOCH_EVERY_NS)
        return;
    uint64_t epoch = read_epoch(&reader->memory, &jvm->layout);
    jvm->epoch_read_at = reader->now;
    if (!reader->memory.is_gone && epoch != jvm->epoch) {
        jvm->epoch = epoch;
        jvm->code.stale_before = jvm->methods.stale_before = reader->now;
    }
}

static bool visit_frame(struct runtime_reader *reader, const struct callee *callee,
                        struct unwind_state *state, enum caller_outcome *outcome)
{
    struct jvm *jvm = reader->state;
    if (callee->rule->kind != RULE_NONE)
        return false;
    if (!jvm->has_code) {
        const struct mapping *mapping = process_find(callee->process, callee->pc);
        if (!mapping || mapping->image->kind != IMAGE_JIT)
            return false;
        reader->is_missed |= !prepare(reader, jvm);
    }
    if (!jvm->has_code || !code_cache_heap(&jvm->code, callee->pc))
        return false;
    code_cache_trim(&jvm->code);
    watch_unloading(reader, jvm);
    *outcome = leave(&(struct visit){reader, jvm, callee, state});
    reader->is_missed |= *outcome == CALLER_UNKNOWN && !state->ran_out;
    return true;
}

const struct runtime hotspot_runtime = {
    RUNTIME_HOTSPOT,    "Java",           "gHotSpotVMStructs", sizeof(struct hotspot_build),
    sizeof(struct jvm), hotspot_describe, free_state,          .visit = visit_frame,
};
