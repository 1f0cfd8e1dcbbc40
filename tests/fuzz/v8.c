/*
 * V8's heap. The first byte chooses a version, and the rest is the process's memory. That begins
 * with what a frame would have: an instruction's address, a bytecode array and a closure.
 */
#include "stacks/v8/v8.h"

#include "fuzz.h"
#include "stacks/v8/code.h"

enum {
    MEMORY = 0x40000,
    BASELINE_KIND = 10,
};

/* Zeros follow the input. */
static size_t read_memory(void *context, uint64_t addr, void *to, size_t size)
{
    struct cursor memory = *(const struct cursor *)context;
    if (addr - MEMORY >= MEMORY || size > 2ULL * MEMORY - addr)
        return 0;
    memset(to, 0, size);
    cursor_take(&memory, min_u64(addr - MEMORY, memory.left));
    cursor_copy(&memory, to, min_u64(size, memory.left));
    return size;
}

/* Whether the instruction has a line, in a call that is inlined unless the code is baseline. */
static bool read_frame(struct v8_heap *heap, struct js_functions *functions, struct v8_codes *codes,
                       struct cursor frame, bool is_interrupted)
{
    struct runtime_reader *reader = heap->reader;
    struct callee callee = {.pc = cursor_u64(&frame), .is_interrupted = is_interrupted};
    uint64_t bytecode = cursor_u64(&frame);
    remote_begin(&reader->memory, 0);
    const struct js_function *function =
        js_function_of_bytecode(functions, heap, bytecode, cursor_u64(&frame));
    CHECK(!function || function->number - 1 < reader->functions->list.len);
    bool has_lines = function && lines_find(&function->lines, 0);
    const struct v8_code *code = v8_codes_find(codes, functions, heap, callee.pc);
    if (!code)
        return false;
    CHECK(callee.pc - code->start < code->size);
    vec_each(inlining, &code->inlinings) {
        size_t index = (size_t)(inlining - code->inlinings.items);
        CHECK(inlining->function <= reader->functions->list.len);
        CHECK(!index || inlining->caller < index);
    }
    struct v8_place place = v8_code_place(code, reader, &callee);
    CHECK(!place.inlining || place.inlining < code->inlinings.len);
    return has_lines && place.line && (place.inlining || code->kind == V8_BASELINE);
}

static bool run(struct cursor input, unsigned way)
{
    uint8_t version;
    cursor_copy(&input, &version, sizeof version);
    struct v8_build build = {v8_versions[version % V8_VERSIONS], .bytecode_count = 8};
    for (uint32_t i = 0; i < V8_CONSTANTS; i++)
        build.constants[i] = V8_FIRST_NONSTRING + i;
    build.constants[V8_BASELINE_KIND] = BASELINE_KIND;
    memset(build.bytecode_sizes, 1, sizeof build.bytecode_sizes);
    GUARD(runtime_functions_fini) struct runtime_functions named = {0};
    runtime_frame_vec frames = {0};
    struct runtime_reader reader = {.runtime = &v8_runtime,
                                    .build = &build,
                                    .memory = {.read = read_memory, .context = &input},
                                    .functions = &named,
                                    .frames = &frames};
    struct v8_heap heap = {&reader};
    GUARD(js_functions_fini) struct js_functions functions = {0};
    static struct v8_codes codes;
    bool is_read = read_frame(&heap, &functions, &codes, input, way);
    /* By now, what it has remembered is checked again. */
    reader.now += NS_PER_SEC;
    is_read &= read_frame(&heap, &functions, &codes, input, way);
    CHECK(!reader.failure);
    v8_codes_fini(&codes);
    return is_read;
}

const struct fuzz_target v8_target = {"v8", run, 2};
