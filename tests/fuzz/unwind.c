/*
 * The unwinder, from a table to frames. The input has each function's call frame instructions after
 * a byte of length; the machine code, likewise; then two bytes each for the pc, the frame pointer
 * and the words of the stack.
 */
#include "fuzz.h"
#include "program.h"
#include "stacks/native/step.h"
#include "stacks/native/unwinder.h"
#include "symbols/image/binary.h"

#define BASE 0x400000ULL
#define STACK 0x7ffc00000000ULL

struct trace {
    enum stack_quality quality;
    size_t count;
    struct stack_frame frames[LIMIT_FRAMES];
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

static struct cursor take_sized(struct cursor *input)
{
    uint8_t len;
    cursor_copy(input, &len, sizeof len);
    struct cursor part = {input->at, min_u64(len, input->left)};
    cursor_take(input, part.left);
    return part;
}

/* A walk uses only this machine's decoder. */
static void check_decoders(struct cursor code)
{
    const struct abi *const abis[] = {&abi_x86_64, &abi_i386, &abi_arm64};
    for (; code.left; cursor_take(&code, 1)) {
        array_each(abi, abis) {
            struct instruction found;
            if (!(*abi)->decode(code, &found))
                continue;
            CHECK(found.size && found.size <= min_u64(code.left, LONGEST_INSTRUCTION));
            CHECK(found.effect_count <= ARRAY_LEN(found.effects));
            for (unsigned i = 0; i < found.effect_count; i++)
                CHECK(found.effects[i].number < ABI_REGISTERS &&
                      found.effects[i].base < ABI_REGISTERS);
        }
    }
}

static struct binary *take_program(struct cursor *input, int *failure)
{
    struct cursor instructions[PROGRAM_FUNCTIONS];
    array_each(function, instructions)
        *function = take_sized(input);
    struct cursor code = take_sized(input);
    check_decoders(code);
    struct buf file = {0};
    program_make(instructions, &file);
    CHECK(!file.failed);
    /* A step without a table needs a call before its return address: "call *%rax". */
    memcpy(file.data + PROGRAM_CODE, (const uint8_t[]){0xff, 0xd0}, 2);
    memcpy(file.data + PROGRAM_CODE + 2, code.at, code.left);
    return binary_open_memory(file.data, file.len, failure);
}

/* Those of the table, and one that has none. */
static void name_functions(struct image *image)
{
    for (uint64_t i = 0; i <= PROGRAM_FUNCTIONS; i++)
        CHECK(vec_push(&image->names.symbols,
                       (struct symbol){PROGRAM_CODE + i * PROGRAM_FUNCTION_BYTES, "f",
                                       PROGRAM_FUNCTION_BYTES}) == 0);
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

static void follow(struct unwinder *unwinder, const struct thread *thread, struct sample sample,
                   struct stack_copy copy, struct trace *trace)
{
    sample.stack = copy.bytes;
    sample.stack_size = copy.size;
    trace->quality = unwind(unwinder, thread, &sample, copy.saved, copy.saved_count, trace->frames,
                            &trace->count);
    CHECK(trace->count >= 1 && trace->count <= LIMIT_FRAMES);
    for (size_t i = 1; i < trace->count; i++)
        CHECK(trace->frames[i].addr - BASE <= PROGRAM_BYTES);
}

/* With less of the stack, a walk may be cut, but one that claims to be complete is the same. */
static void check_shorter(struct unwinder *unwinder, const struct thread *thread,
                          struct sample sample, struct stack_copy copy, const struct trace *whole)
{
    struct trace part;
    follow(unwinder, thread, sample, copy, &part);
    if (part.quality != STACK_COMPLETE)
        return;
    CHECK(part.count == whole->count);
    for (size_t i = 0; i < part.count; i++)
        CHECK(part.frames[i].addr == whole->frames[i].addr &&
              part.frames[i].sp == whole->frames[i].sp);
}

static bool check_walks(const struct thread *thread, struct sample sample, struct stack_copy copy)
{
    struct unwinder *unwinder = unwinder_new(NULL, NULL);
    CHECK(unwinder);
    struct trace whole;
    follow(unwinder, thread, sample, copy, &whole);
    if (whole.quality == STACK_COMPLETE) {
        struct stack_layout layout;
        struct saved_regs saved[LAYOUT_RETURNS];
        struct stack_copy thin = copy;
        unwinder_stack_layout(unwinder, &layout);
        stack_layout_trim(&layout, &thin, saved);
        CHECK(thin.size <= copy.size && thin.saved_count <= LAYOUT_RETURNS);
        check_shorter(unwinder, thread, sample, thin, &whole);
        for (; copy.size; copy.size /= 2)
            check_shorter(unwinder, thread, sample, copy, &whole);
    }
    unwinder_free(unwinder);
    return whole.quality == STACK_COMPLETE;
}

static bool run(struct cursor input, unsigned way)
{
    GUARD(image_table_fini) struct image_table images = {0};
    GUARD(process_table_fini) struct process_table processes = {0};
    struct image *image = image_get(&images, &(struct file_identity){"/app"}, 1);
    CHECK(image && (image->binary = take_program(&input, &images.failure)));
    name_functions(image);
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
    return complete;
}

const struct fuzz_target unwind_target = {"unwind", run, 1};
