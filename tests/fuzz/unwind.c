/*
 * The unwinder, from a table to frames. The input has each function's call frame instructions after
 * a byte of length; then two bytes each for the pc, the frame pointer and the words of the stack.
 */
#include "fuzz.h"
#include "program.h"
#include "stacks/native/step.h"
#include "stacks/native/walk.h"
#include "symbols/image/binary.h"

#define BASE 0x400000ULL
#define STACK 0x7ffc00000000ULL

struct trace {
    enum stack_quality quality;
    size_t count;
    uint64_t frames[LIMIT_FRAMES];
};

/* Random words would nearly never be addresses. */
static uint64_t take_word(struct cursor *input)
{
    uint8_t pair[2];
    cursor_copy(input, pair, sizeof pair);
    switch (pair[0] % 4) {
    case 1:
        return BASE + PROGRAM_CODE + pair[1];
    case 2:
        return STACK + 8ULL * (pair[0] / 4 << 8 | pair[1]);
    default:
        return (uint64_t)(int8_t)pair[1] << pair[0] / 4;
    }
}

static struct binary *take_program(struct cursor *input)
{
    struct cursor instructions[PROGRAM_FUNCTIONS];
    array_each(function, instructions) {
        uint8_t len;
        cursor_copy(input, &len, sizeof len);
        *function = (struct cursor){input->at, min_u64(len, input->left)};
        cursor_take(input, function->left);
    }
    struct buf file = {0};
    program_make(instructions, &file);
    return binary_open_memory(file.data, file.len);
}

static void take_registers(struct cursor *input, uint64_t *sampled)
{
    uint64_t order[ARCH_REGISTERS];
    for (size_t i = 0; i < ARCH_REGISTERS; i++)
        sampled[i] = i;
    arch_load(sampled, order);
    sampled[order[ARCH_PC]] = take_word(input);
    sampled[order[ARCH_FP]] = take_word(input);
    sampled[order[ARCH_SP]] = STACK;
}

static void follow(struct walker *walker, const struct thread *thread, struct sample sample,
                   struct stack_copy copy, struct trace *trace)
{
    sample.stack = copy.bytes;
    sample.stack_size = copy.size;
    trace->quality = walk(walker, thread, &sample, copy.islands, copy.island_count, trace->frames,
                          &trace->count);
    CHECK(trace->count >= 1 && trace->count <= LIMIT_FRAMES);
    for (size_t i = 1; i < trace->count; i++)
        CHECK(trace->frames[i] - BASE <= PROGRAM_BYTES);
}

/* With less of the stack, a walk may be cut, but one that claims to be complete is the same. */
static void check_shorter(struct walker *walker, const struct thread *thread, struct sample sample,
                          struct stack_copy copy, const struct trace *whole)
{
    struct trace part;
    follow(walker, thread, sample, copy, &part);
    if (part.quality == STACK_COMPLETE)
        CHECK(part.count == whole->count &&
              memcmp(part.frames, whole->frames, part.count * sizeof *part.frames) == 0);
}

static bool check_walks(const struct thread *thread, struct sample sample, struct stack_copy copy)
{
    struct walker *walker = walker_new(NULL, NULL);
    CHECK(walker);
    struct trace whole;
    follow(walker, thread, sample, copy, &whole);
    if (whole.quality == STACK_COMPLETE) {
        struct outline outline;
        struct island islands[OUTLINE_MARKS];
        struct stack_copy thin = copy;
        walker_outline(walker, &outline);
        outline_thin(&outline, &thin, islands);
        CHECK(thin.size <= copy.size && thin.island_count <= OUTLINE_MARKS);
        check_shorter(walker, thread, sample, thin, &whole);
        for (; copy.size; copy.size /= 2)
            check_shorter(walker, thread, sample, copy, &whole);
    }
    walker_free(walker);
    return whole.quality == STACK_COMPLETE;
}

static bool run(struct cursor input, unsigned way)
{
    GUARD(image_table_fini) struct image_table images = {0};
    GUARD(process_table_fini) struct process_table processes = {0};
    struct image *image = image_get(&images, &(struct file_identity){"/app"}, 1);
    CHECK(image && (image->binary = take_program(&input)));
    CHECK(process_map(&processes, 1, (struct mapping){BASE, BASE + PROGRAM_BYTES, 0, image}) == 0);
    uint64_t registers[ARCH_REGISTERS];
    take_registers(&input, registers);
    size_t words = input.left / 2;
    uint64_t *stack = calloc(max_u64(words, 1), sizeof *stack);
    CHECK(stack);
    for (size_t i = 0; i < words; i++)
        stack[i] = take_word(&input);

    bool complete = check_walks(
        thread_get(&processes, 1, 1),
        (struct sample){.register_abi = PERF_SAMPLE_REGS_ABI_64, .registers = registers},
        (struct stack_copy){STACK, (const char *)stack, words * sizeof *stack});
    free(stack);
    rules_free(image->rules);
    binary_close(image->binary);
    return complete;
}

const struct fuzz_target unwind_target = {"unwind", run, 1};
