#include "stacks/v8/v8.h"

#include "base/bounds.h"
#include "stacks/v8/code.h"

enum {
    WORD = 8,
    MOST_ARGUMENTS = 1 << 16,
    /* Only a full collection frees code, and it keeps a thread out of JavaScript for longer. */
    SHORTEST_COLLECTION_NS = 2500000,
    BUILTIN_DEPTH = 3, /* native frames that a function may call without entering the engine */
};

/* The words below a frame's pointer, from the lowest. */
struct js_frame {
    uint64_t offset, bytecode; /* of an interpreted one */
    uint64_t arguments, closure;
    uint64_t context; /* or, in a frame of the engine's own, twice its type */
};

struct v8_engine {
    struct v8_heap heap;
    struct js_functions functions;
    struct v8_codes codes;
    uint64_t ran_at[16];     /* when each thread, by its id, was last seen to run JavaScript */
    uint64_t interpreter_pc; /* where a bytecode's handler returns to */
};

static void free_state(void *state)
{
    struct v8_engine *engine = state;
    js_functions_fini(&engine->functions);
    v8_codes_fini(&engine->codes);
}

/* Words below the stack pointer are 0. */
static struct js_frame load_frame(struct unwind_state state)
{
    uint64_t words[sizeof(struct js_frame) / WORD] = {0};
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        state_load(&state, state.registers[state.abi->fp] - sizeof words + WORD * i, &words[i]);
    struct js_frame frame;
    memcpy(&frame, words, sizeof frame);
    return frame;
}

static bool is_marked(const struct js_frame *frame)
{
    return frame->context && frame->context < MOST_ARGUMENTS;
}

/* Only by its looks. */
static bool is_interpreted(const struct js_frame *frame)
{
    return v8_is_object(frame->context) && v8_is_object(frame->closure) &&
           frame->arguments < MOST_ARGUMENTS && v8_is_object(frame->bytecode) &&
           v8_is_smi(frame->offset);
}

/* Leaving it out would make its caller call its callee. */
static void add_frame(struct runtime_reader *reader, uint32_t function, uint32_t line, uint64_t sp)
{
    reader->is_missed |= !function;
    runtime_add_frame(reader,
                      function ?: runtime_name_function(reader, "[unreadable JavaScript]", "", 0),
                      line, sp);
}

static void add_interpreted(struct v8_engine *engine, const struct callee *callee,
                            const struct unwind_state *state, const struct js_frame *frame)
{
    struct runtime_reader *reader = engine->heap.reader;
    const struct v8_build *build = reader->build;
    /* It counts from the array's tagged address, and is one less at the function's entry. */
    uint64_t first = build->version.bytecode_start - 1U;
    uint64_t offset = v8_smi(frame->offset);
    if (!is_interpreted(frame) || offset + 1 < first)
        return;
    const struct js_function *function =
        js_function_of_bytecode(&engine->functions, &engine->heap, frame->bytecode, frame->closure);
    if (function && !callee->is_interrupted)
        engine->interpreter_pc = callee->pc;
    /* A builtin has such a frame too, but with other things in it. */
    if (!function && callee->pc != engine->interpreter_pc &&
        !v8_has_type(&engine->heap, frame->bytecode, V8_BYTECODE_TYPE) && !reader->memory.is_gone)
        return;
    /* A bytecode's handler stores the offset only before it calls something. */
    const uint64_t *registers = state->registers;
    uint64_t current = registers[build->constants[V8_OFFSET_REGISTER] % ARCH_REGISTERS];
    if (reader->depth == 1 && !reader->frames->len && function &&
        current - first < function->bytecode_size &&
        registers[build->constants[V8_ARRAY_REGISTER] % ARCH_REGISTERS] == frame->bytecode)
        offset = current;
    add_frame(reader, function ? function->number : 0,
              function
                  ? lines_find(&function->lines, offset < first ? 0 : (uint32_t)(offset - first))
                  : 0,
              state_sp(state));
}

static void add_compiled(struct v8_engine *engine, const struct v8_code *code,
                         const struct callee *callee, const struct js_frame *frame, uint64_t sp)
{
    struct runtime_reader *reader = engine->heap.reader;
    if (code->kind == V8_PATTERN) {
        runtime_add_frame(reader, runtime_name_function(reader, "[regular expression]", "", 0), 0,
                          sp);
        return;
    }
    struct v8_place place = v8_code_place(code, reader, callee);
    if (code->kind == V8_BASELINE) {
        const struct js_function *function = js_function_of_bytecode(
            &engine->functions, &engine->heap, code->bytecode, frame->closure);
        add_frame(reader, function ? function->number : 0,
                  function && code->places.len ? lines_find(&function->lines, place.line) : 0, sp);
        return;
    }
    /* Each call's caller comes before it. */
    for (bool is_last = !code->inlinings.len; !is_last;) {
        const struct v8_inlining *inlining = &code->inlinings.items[place.inlining];
        add_frame(reader, inlining->function, place.line, sp);
        is_last = !place.inlining;
        place = (struct v8_place){0, inlining->caller, inlining->caller_line};
    }
}

enum ownership {
    FRAME_IS_OWN,
    FRAME_IS_OTHERS,
    FRAME_IS_UNCLEAR, /* its closure has moved */
};

static enum ownership ownership_of(struct v8_engine *engine, struct v8_code *code,
                                   const struct js_frame *frame)
{
    if (code->kind == V8_BASELINE)
        return frame->bytecode == code->bytecode ? FRAME_IS_OWN : FRAME_IS_OTHERS;
    if (code->kind != V8_OPTIMIZED || !code->inlinings.len || !v8_is_object(frame->closure))
        return FRAME_IS_UNCLEAR;
    if (frame->closure == code->closure)
        return FRAME_IS_OWN;
    struct v8_heap *heap = &engine->heap;
    const struct js_function *function = js_function_of_shared(
        &engine->functions, heap,
        v8_field(heap, frame->closure, v8_build_of(heap)->version.function_shared));
    if (!function)
        return FRAME_IS_UNCLEAR;
    if (function->number != code->inlinings.items[0].function)
        return FRAME_IS_OTHERS;
    code->closure = frame->closure;
    return FRAME_IS_OWN;
}

/* Code is read after the sample, when another function's may have taken its place. */
static bool confirm(struct v8_engine *engine, struct v8_code *code, const struct js_frame *frame)
{
    return code->kind != V8_OPTIMIZED || code->closure ||
           ownership_of(engine, code, frame) == FRAME_IS_OWN;
}

static bool is_generated(const struct callee *callee, uint64_t addr)
{
    const struct mapping *mapping = process_find(callee->process, addr);
    return mapping && mapping->image && mapping->image->kind == IMAGE_JIT;
}

static struct v8_code *code_at(struct v8_engine *engine, const struct callee *callee, uint64_t addr)
{
    return is_generated(callee, addr)
               ? v8_codes_find(&engine->codes, &engine->functions, &engine->heap, addr)
               : NULL;
}

/* Whether the address follows a call in the code that has the frame. */
static bool returns_to(struct v8_engine *engine, const struct callee *callee, uint64_t addr,
                       const struct js_frame *frame)
{
    if (addr && addr == engine->interpreter_pc)
        return is_interpreted(frame);
    struct v8_code *code = code_at(engine, callee, addr - 1);
    return code && ownership_of(engine, code, frame) == FRAME_IS_OWN &&
           process_code_check_call(callee->code, callee->process, addr, callee->pc) >= CALL_UNSEEN;
}

/* While a call moves arguments, its return address is in a register. */
static bool leave_frameless(struct v8_engine *engine, const struct callee *callee,
                            const struct js_frame *frame, struct unwind_state *state)
{
    for (unsigned pushed = 0; pushed < 2; pushed++) {
        struct unwind_state caller = *state;
        if (step_without_frame(&caller, pushed) &&
            returns_to(engine, callee, state_pc(&caller), frame)) {
            *state = caller;
            return true;
        }
    }
    for (size_t i = 0; callee->is_interrupted && i < ARCH_REGISTERS; i++) {
        if (i != state->abi->pc && returns_to(engine, callee, state->registers[i], frame)) {
            state->registers[state->abi->pc] = state->registers[i];
            state->registers[state->abi->sp] += WORD;
            state->return_slot = 0;
            return true;
        }
    }
    return false;
}

/* Its instructions need not show it: a builtin makes a baseline frame, and arguments are dropped.
 */
static bool has_callers_frame(struct v8_engine *engine, const struct callee *callee,
                              const struct js_frame *frame, const struct unwind_state *state)
{
    /* A caller has at least its context, its closure, a count and a receiver there. */
    if (engine->heap.reader->depth > 1 ||
        state->registers[state->abi->fp] - state_sp(state) < 4ULL * WORD)
        return false;
    struct v8_code *code = code_at(engine, callee, callee->pc - !callee->is_interrupted);
    return code && (callee->is_interrupted || code->kind == V8_BASELINE) &&
           ownership_of(engine, code, frame) == FRAME_IS_OTHERS;
}

static enum caller_outcome find_caller(struct v8_engine *engine, const struct callee *callee,
                                       const struct js_frame *frame, bool is_frameless,
                                       struct unwind_state *state)
{
    const struct unwind_state own = *state;
    enum caller_outcome outcome = is_frameless ? CALLER_UNKNOWN : caller_find(callee, state);
    if (outcome != CALLER_UNKNOWN || state->ran_out)
        return outcome;
    *state = own;
    if (is_frameless || callee->is_interrupted)
        return leave_frameless(engine, callee, frame, state) ? CALLER_TENTATIVE : CALLER_UNKNOWN;
    /* A frame that has called C++ is marked, and its code need not show where it ends. */
    return is_marked(frame) && step_by_frame_pointer(state) ? CALLER_TENTATIVE : CALLER_UNKNOWN;
}

static void add_generated(struct v8_engine *engine, const struct callee *callee,
                          const struct unwind_state *state, const struct js_frame *frame,
                          bool has_frame)
{
    uint64_t sp = state_sp(state);
    struct runtime_reader *reader = engine->heap.reader;
    const struct v8_build *build = reader->build;
    if (has_frame && frame->context == 2ULL * build->constants[V8_WASM_FRAME]) {
        runtime_add_frame(reader, runtime_name_function(reader, "[WebAssembly]", "", 0), 0, sp);
        return;
    }
    struct v8_code *code = v8_codes_find(&engine->codes, &engine->functions, &engine->heap,
                                         callee->pc - !callee->is_interrupted);
    if (has_frame && is_marked(frame) && !(code && code->kind == V8_PATTERN))
        return;
    /* Code that has taken over in a loop keeps the interpreter's words in its frame. */
    size_t before = reader->frames->len;
    if (code && has_frame && !confirm(engine, code, frame))
        add_frame(reader, 0, 0, sp);
    else if (code && code->kind != V8_OTHER)
        add_compiled(engine, code, callee, frame, sp);
    else if (has_frame)
        add_interpreted(engine, callee, state, frame);
    if (!code && reader->frames->len == before && has_frame && v8_is_object(frame->context) &&
        v8_is_object(frame->closure) && frame->arguments < MOST_ARGUMENTS)
        add_frame(reader, 0, 0, sp);
}

static void notice_collection(struct v8_engine *engine)
{
    const struct runtime_reader *reader = engine->heap.reader;
    uint64_t *ran_at = &engine->ran_at[(size_t)reader->memory.tid % ARRAY_LEN(engine->ran_at)];
    if (reader->frames->len || reader->depth > BUILTIN_DEPTH)
        return;
    if (reader->now - *ran_at > SHORTEST_COLLECTION_NS)
        engine->heap.doubted_at = reader->now;
    *ran_at = reader->now;
}

static bool visit_frame(struct runtime_reader *reader, const struct callee *callee,
                        struct unwind_state *state, enum caller_outcome *outcome)
{
    struct v8_engine *engine = reader->state;
    const struct unwind_rule *rule = callee->rule;
    /* V8's own code has no unwind table. */
    if (rule->kind != RULE_NONE && (rule->kind != RULE_STEP || rule->check == CHECK_NOTHING))
        return false;
    engine->heap.reader = reader;
    if (engine->functions.bytes + engine->functions.scripts.bytes + engine->codes.bytes >
        LIMIT_RUNTIME_CACHE)
        free_state(engine);
    notice_collection(engine);
    const struct unwind_state own = *state;
    struct js_frame frame = load_frame(own);
    bool is_frameless = has_callers_frame(engine, callee, &frame, &own);
    *outcome = find_caller(engine, callee, &frame, is_frameless, state);
    bool has_frame = *outcome <= CALLER_TENTATIVE
                         ? state->registers[own.abi->fp] != own.registers[own.abi->fp]
                         : !callee->is_interrupted && !is_frameless;
    if (is_generated(callee, callee->pc - !callee->is_interrupted))
        add_generated(engine, callee, &own, &frame, has_frame);
    else if (has_frame)
        add_interpreted(engine, callee, &own, &frame);
    return true;
}

const struct runtime v8_runtime = {
    RUNTIME_V8,
    "JavaScript",
    "v8dbg_SmiTag",
    sizeof(struct v8_build),
    sizeof(struct v8_engine),
    v8_describe,
    free_state,
    .visit = visit_frame,
};
