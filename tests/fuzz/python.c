/*
 * CPython's frames. The first byte chooses a version. The rest is the process's memory, and in the
 * second way also what the sampler has copied.
 */
#include "stacks/python/python.h"

#include "base/bounds.h"
#include "fuzz.h"
#include "stacks/python/build.h"

enum {
    EVAL = 0x400000,
    STACK = 0x7000,
    FRAME_BYTES = 64,
    NATIVE_FRAMES = 4,
};

static bool read_frames(struct runtime_reader *reader, struct cursor snapshot)
{
    static struct stack_frame stack[LIMIT_FRAMES];
    for (uint64_t i = 0; i < NATIVE_FRAMES; i++)
        stack[i] = (struct stack_frame){EVAL + i % 2, STACK + i * FRAME_BYTES};
    struct sample sample = {.snapshot = snapshot.at, .snapshot_size = snapshot.left};
    reader->frames->len = 0;
    reader->is_cut = reader->is_missed = false;
    remote_begin(&reader->memory, 0);
    python_runtime.read_snapshot(reader, &sample, stack, NATIVE_FRAMES, true);
    CHECK(!reader->failure && !(reader->is_missed && reader->frames->len));
    bool is_cut = false;
    size_t count =
        runtime_frames_merge(reader->frames, stack, NATIVE_FRAMES, LIMIT_FRAMES, &is_cut);
    size_t native = 0;
    for (size_t i = 0; i < count; i++) {
        if (is_runtime_address(stack[i].addr))
            CHECK(runtime_address_function(stack[i].addr) - 1 < reader->functions->list.len);
        else
            CHECK(stack[i].sp == STACK + native++ * FRAME_BYTES);
    }
    CHECK(is_cut || (native == NATIVE_FRAMES && count == native + reader->frames->len));
    return reader->frames->len;
}

static bool run(struct cursor input, unsigned way)
{
    uint8_t version;
    cursor_copy(&input, &version, sizeof version);
    struct python_build build = {python_fixed_layout(9 + version % 4), EVAL, 1};
    build.layout.interpreters = FUZZ_MEMORY;
    /* As without the GIL, where each thread has its own bytecode. */
    build.layout.copies = version & 4 ? build.layout.texts[PYTHON_LINES] : 0;
    GUARD(runtime_functions_fini) struct runtime_functions functions = {0};
    runtime_frame_vec frames = {0};
    struct runtime_reader reader = {&python_runtime,
                                    &build,
                                    .state = calloc(1, python_runtime.state_size),
                                    .memory = {.read = fuzz_read_memory, .context = &input},
                                    .functions = &functions,
                                    .frames = &frames};
    CHECK(reader.state);
    struct python_walk walk = {build.layout};
    bool has_frames = way && read_frames(&reader, input);
    /* The second copy has no texts. */
    for (int copy = 0; copy < 2 && !way; copy++) {
        GUARD(buf_fini) struct buf snapshot = {0};
        python_walk_begin(&walk, FUZZ_MEMORY, 1, 0, 0);
        remote_begin(&reader.memory, 0);
        python_copy_frames(&walk, &reader.memory, &snapshot);
        has_frames = read_frames(&reader, (struct cursor){buf_text(&snapshot), snapshot.len});
    }
    python_runtime.fini(reader.state);
    free(reader.state);
    vec_fini(&frames);
    return has_frames;
}

const struct fuzz_target python_target = {"python", run, 2};
