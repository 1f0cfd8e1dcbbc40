/*
 * A JVM's frames. The input is its memory. That begins with the variables which describe its
 * tables, then two sets of a pc and a frame pointer, one for each way, and then a thread's stack.
 */
#include "stacks/hotspot/hotspot.h"

#include "base/bounds.h"
#include "fuzz.h"
#include "stacks/hotspot/vmstructs.h"

enum {
    VARIABLES = sizeof(struct hotspot_build) / sizeof(uint64_t),
    REGISTERS = FUZZ_MEMORY + sizeof(struct hotspot_build),
    STACK = FUZZ_MEMORY + 256,
    STACK_BYTES = 256,
    SEED_FRAMES = 3, /* an inlined method, a compiled one and an interpreted one */
};

static void walk(struct runtime_reader *reader, const struct process *process, unsigned way)
{
    static struct process_code code;
    static const struct unwind_rule no_rule = {.kind = RULE_NONE};
    char stack[STACK_BYTES];
    remote_begin(&reader->memory, 0);
    remote_read(&reader->memory, STACK, stack, sizeof stack);
    struct unwind_state state = {&abi_x86_64, .stack = {STACK, stack, sizeof stack}};
    state.registers[state.abi->pc] = remote_word(&reader->memory, REGISTERS + 16ULL * way);
    state.registers[state.abi->fp] = remote_word(&reader->memory, REGISTERS + 16ULL * way + 8);
    state.registers[state.abi->sp] = STACK;
    reader->frames->len = 0;
    enum caller_outcome outcome = CALLER_FOUND;
    for (size_t depth = 0; depth < STACK_BYTES && outcome != CALLER_UNKNOWN; depth++) {
        uint64_t sp = state_sp(&state);
        size_t before = reader->frames->len;
        struct callee callee = {&code, process, &no_rule, state_pc(&state),
                                .is_interrupted = way && !depth};
        if (!hotspot_runtime.visit(reader, &callee, &state, &outcome))
            break;
        CHECK(!reader->failure && state_sp(&state) >= sp);
        for (size_t i = before; i < reader->frames->len; i++) {
            const struct runtime_frame *frame = &reader->frames->items[i];
            CHECK(frame->sp == sp && !reader->refusal.len);
            CHECK(runtime_address_function(frame->addr) - 1 < reader->functions->list.len);
        }
    }
}

static bool run(struct cursor input, unsigned way)
{
    struct image generated = {IMAGE_JIT};
    GUARD(process_table_fini) struct process_table processes = {0};
    CHECK(!process_map(&processes, 1,
                       (struct mapping){FUZZ_MEMORY, 2ULL * FUZZ_MEMORY, 0, &generated}));
    uint64_t variables[VARIABLES];
    for (size_t i = 0; i < VARIABLES; i++)
        variables[i] = FUZZ_MEMORY + i * sizeof *variables;
    struct hotspot_build build;
    memcpy(&build, variables, sizeof build);
    GUARD(runtime_functions_fini) struct runtime_functions functions = {0};
    runtime_frame_vec frames = {0};
    struct runtime_reader reader = {&hotspot_runtime,
                                    &build,
                                    .state = calloc(1, hotspot_runtime.state_size),
                                    .memory = {.read = fuzz_read_memory, .context = &input},
                                    .functions = &functions,
                                    .frames = &frames};
    CHECK(reader.state);
    /* The second walk checks again what the first has kept. */
    for (int round = 0; round < 2 && !reader.refusal.len; round++) {
        reader.now += NS_PER_SEC;
        walk(&reader, process_by_pid(&processes, 1), way);
    }
    bool is_whole = frames.len >= SEED_FRAMES && runtime_address_line(frames.items[0].addr);
    hotspot_runtime.fini(reader.state);
    free(reader.state);
    buf_fini(&reader.refusal);
    vec_fini(&frames);
    return is_whole;
}

const struct fuzz_target hotspot_target = {"hotspot", run, 2};
