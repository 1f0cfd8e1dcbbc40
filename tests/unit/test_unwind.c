/* The unwinder, on made-up unwind tables and stacks whose frames are known by construction. */
#include <dwarf.h>

#include "program.h"
#include "stacks/native/step.h"
#include "stacks/native/unwinder.h"
#include "symbols/image/binary.h"
#include "unit.h"

#define BASE 0x400000ULL
#define STACK 0x7ffc00000000ULL
/* An address in one of the made-up functions, or with NO_TABLE in code that no table covers. */
#define AT(function, offset) \
    (BASE + PROGRAM_CODE + (function) * (uint64_t)PROGRAM_FUNCTION_BYTES + (offset))
#define SLOT(word) (STACK + 8ULL * (word))
#define CFI(...)                                                              \
    {                                                                         \
        (const char *)(const uint8_t[]){__VA_ARGS__}, sizeof(const uint8_t[]) \
        {                                                                     \
            __VA_ARGS__                                                       \
        }                                                                     \
    }
#define EXPECT(quality, ...) expect(quality, (const uint64_t[]){__VA_ARGS__, 0})

enum {
    LEAF,
    MIDDLE,
    ROOT,
    TRAMPOLINE,
    NO_TABLE = 8,
    STACK_WORDS = 4096,
};

static struct {
    struct image_table images;
    struct process_table processes;
    struct image *image;
    struct unwinder *unwinder;
    uint64_t pc, fp, stack[STACK_WORDS];
    uint64_t event_pc, interrupt_pc; /* of a precise sample */
    size_t first_word, words;        /* the part of `stack` that is copied */
    struct stack_frame frames[LIMIT_FRAMES];
} world;

/* ROOT is the outermost frame. A function with no instructions has only its return address. */
static void load(struct cursor leaf, struct cursor middle, struct cursor trampoline)
{
    struct buf file = {0};
    program_make((struct cursor[]){leaf, middle, CFI(DW_CFA_undefined, ARCH_RA), trampoline},
                 &file);
    world.image = image_get(&world.images, &(struct file_identity){"/app"}, 1);
    assert_non_null(world.image->binary =
                        binary_open_memory(file.data, file.len, &world.images.failure));
    struct mapping mapping = {BASE, BASE + PROGRAM_BYTES, 0, world.image};
    assert_int_equal(process_map(&world.processes, 1, mapping), 0);
    assert_non_null(world.unwinder = unwinder_new(NULL, NULL));
    world.words = STACK_WORDS;
}

/* Writes a direct call that ends at `end`. The rest of the code is zeros, which is no call. */
static void put_call(uint64_t end, uint64_t target)
{
    char *code = world.image->binary->memory + (end - BASE);
    code[-5] = '\xe8';
    memcpy(code - 4, &(uint32_t){(uint32_t)(target - end)}, sizeof(uint32_t));
}

static void name_functions(void)
{
    for (uint64_t i = 0; i < PROGRAM_FUNCTIONS; i++)
        assert_int_equal(vec_push(&world.image->names.symbols,
                                  (struct symbol){AT(i, 0) - BASE, "f", PROGRAM_FUNCTION_BYTES}),
                         0);
}

static const struct cursor plain = {""};

static int unload(void **state)
{
    unwinder_free(world.unwinder);
    process_table_fini(&world.processes);
    image_table_fini(&world.images);
    memset(&world, 0, sizeof world);
    return 0;
}

static struct stack_copy copied(void)
{
    return (struct stack_copy){SLOT(world.first_word), (const char *)&world.stack[world.first_word],
                               8 * (world.words - world.first_word)};
}

static void expect_from(struct stack_copy copy, enum stack_quality quality, const uint64_t *frames)
{
    uint64_t sampled[ARCH_REGISTERS];
    uint64_t position[ARCH_REGISTERS];
    for (size_t i = 0; i < ARCH_REGISTERS; i++)
        sampled[i] = i;
    arch_load(sampled, position);
    sampled[position[ARCH_PC]] = world.pc;
    sampled[position[ARCH_FP]] = world.fp;
    sampled[position[ARCH_SP]] = copy.start;
    const uint64_t chain[] = {(uint64_t)PERF_CONTEXT_USER, world.interrupt_pc};
    struct sample sample = {.ip = world.event_pc,
                            .chain = chain,
                            .chain_len = world.interrupt_pc ? 2 : 0,
                            .register_abi = PERF_SAMPLE_REGS_ABI_64,
                            .registers = sampled,
                            .stack = copy.bytes,
                            .stack_size = copy.size};
    size_t count;
    assert_int_equal((world.event_pc ? unwind_precise : unwind)(
                         world.unwinder, thread_get(&world.processes, 1, 1), &sample, copy.saved,
                         copy.saved_count, world.frames, &count),
                     quality);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(world.frames[i].addr, frames[i]);
    assert_int_equal(frames[count], 0);
}

static void expect(enum stack_quality quality, const uint64_t *frames)
{
    expect_from(copied(), quality, frames);
}

static void each_caller_is_given_by_an_address_in_its_call(void **state)
{
    load(plain, (struct cursor)CFI(DW_CFA_def_cfa_offset, 32), plain);
    world.pc = AT(LEAF, 3);
    world.stack[0] = AT(MIDDLE, 9);
    world.stack[4] = AT(ROOT, PROGRAM_FUNCTION_BYTES); /* a call that ends its function */
    EXPECT(STACK_COMPLETE, AT(LEAF, 3), AT(MIDDLE, 8), AT(ROOT, PROGRAM_FUNCTION_BYTES - 1));
    assert_int_equal(world.frames[0].sp, SLOT(0));
    assert_int_equal(world.frames[1].sp, SLOT(1));
    assert_int_equal(world.frames[2].sp, SLOT(5));
}

static void the_rule_is_that_of_the_instruction(void **state)
{
    /* A push at offset 0; an early return at 8, between a remembered state and its restoring. */
    load((struct cursor)CFI(DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 16, DW_CFA_advance_loc1,
                            7, DW_CFA_remember_state, DW_CFA_def_cfa_offset, 8, DW_CFA_advance_loc2,
                            1, 0, DW_CFA_restore_state),
         plain, plain);
    world.stack[0] = AT(ROOT, 11);
    world.stack[1] = AT(ROOT, 21);
    for (uint64_t offset = 0; offset < 12; offset++) {
        world.pc = AT(LEAF, offset);
        EXPECT(STACK_COMPLETE, world.pc, AT(ROOT, offset == 0 || offset == 8 ? 10 : 20));
    }
}

static void a_saved_register_is_restored_for_the_callers_rule(void **state)
{
    load((struct cursor)CFI(DW_CFA_def_cfa_offset, 16, DW_CFA_offset | ARCH_FP, 2,
                            DW_CFA_advance_loc | 4, DW_CFA_restore | ARCH_FP),
         (struct cursor)CFI(DW_CFA_def_cfa, ARCH_FP, 16), plain);
    world.fp = SLOT(20);
    world.stack[0] = SLOT(10);
    world.stack[1] = AT(MIDDLE, 5);
    world.stack[11] = AT(ROOT, 11);
    world.stack[21] = AT(ROOT, 21);
    world.pc = AT(LEAF, 0);
    EXPECT(STACK_COMPLETE, world.pc, AT(MIDDLE, 4), AT(ROOT, 10));
    world.pc = AT(LEAF, 4);
    EXPECT(STACK_COMPLETE, world.pc, AT(MIDDLE, 4), AT(ROOT, 20));
}

static void a_return_address_may_be_in_a_register(void **state)
{
    load((struct cursor)CFI(DW_CFA_register, ARCH_RA, ARCH_FP), plain, plain);
    world.pc = AT(LEAF, 0);
    world.fp = AT(ROOT, 7);
    EXPECT(STACK_COMPLETE, world.pc, AT(ROOT, 6));
}

static void a_stack_pointer_with_a_rule_is_not_the_cfa(void **state)
{
    load((struct cursor)CFI(DW_CFA_def_cfa_offset, 16, DW_CFA_offset | ARCH_SP, 2), plain, plain);
    world.pc = AT(LEAF, 0);
    world.stack[0] = SLOT(10);
    world.stack[1] = AT(MIDDLE, 5);
    world.stack[2] = AT(ROOT, 11);
    world.stack[10] = AT(ROOT, 21);
    EXPECT(STACK_COMPLETE, world.pc, AT(MIDDLE, 4), AT(ROOT, 20));
}

static void instructions_with_the_same_row_share_one_rule(void **state)
{
    load((struct cursor)CFI(DW_CFA_def_cfa_offset, 16),
         (struct cursor)CFI(DW_CFA_def_cfa_offset, 16), plain);
    uint64_t spent = 0;
    assert_ptr_equal(rule_at(world.image, &spent, AT(LEAF, 1) - BASE, WANT_INTERRUPTED),
                     rule_at(world.image, &spent, AT(MIDDLE, 2) - BASE, WANT_CALL));
}

static void expressions_are_evaluated(void **state)
{
    /* A realigned stack: the CFA is stored below the frame pointer, the return address 24 below it.
     */
    load((struct cursor)CFI(DW_CFA_def_cfa_expression, 3, DW_OP_breg0 + ARCH_FP, 0x78, DW_OP_deref,
                            DW_CFA_expression, ARCH_RA, 2, DW_OP_lit24, DW_OP_minus),
         plain, plain);
    world.pc = AT(LEAF, 0);
    world.fp = SLOT(6);
    world.stack[5] = SLOT(40);
    world.stack[37] = AT(ROOT, 7);
    EXPECT(STACK_COMPLETE, world.pc, AT(ROOT, 6));
}

static void a_popped_frame_pointer_is_not_loaded_again(void **state)
{
    load((struct cursor)CFI(DW_CFA_expression, ARCH_FP, 2, DW_OP_breg0 + ARCH_FP, 0),
         (struct cursor)CFI(DW_CFA_def_cfa, ARCH_FP, 16), plain);
    world.pc = AT(LEAF, 0);
    world.fp = SLOT(10);
    world.stack[0] = AT(MIDDLE, 5);
    world.stack[10] = SLOT(20);
    world.stack[11] = AT(ROOT, 11);
    world.stack[21] = AT(ROOT, 21);
    EXPECT(STACK_COMPLETE, world.pc, AT(MIDDLE, 4), AT(ROOT, 10));
}

static void a_pc_just_past_a_trap_takes_the_rule_of_the_trap(void **state)
{
    load((struct cursor)CFI(DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 16), plain, plain);
    name_functions();
    put_call(AT(ROOT, 7), AT(LEAF, 0));
    world.image->binary->memory[AT(LEAF, 1) - BASE] = '\xf4'; /* hlt */
    world.pc = AT(LEAF, 1);
    world.stack[0] = AT(ROOT, 7);
    world.stack[1] = 0x12345;
    EXPECT(STACK_COMPLETE, world.pc, AT(ROOT, 6));
}

static void an_interrupted_caller_has_no_return_address(void **state)
{
    load(plain, plain, (struct cursor)CFI(DW_CFA_def_cfa_offset, 64));
    world.pc = AT(LEAF, 0);
    world.stack[0] = AT(TRAMPOLINE, 1);
    world.stack[8] = AT(ROOT, 0);
    EXPECT(STACK_COMPLETE, world.pc, AT(TRAMPOLINE, 1), AT(ROOT, 0));
}

static void code_without_a_table_is_left_by_its_frame_pointer(void **state)
{
    load(plain, plain, plain);
    world.pc = AT(LEAF, 0);
    world.fp = SLOT(4);
    world.stack[0] = AT(NO_TABLE, 5);
    world.stack[5] = AT(ROOT, 7);
    put_call(AT(ROOT, 7), AT(NO_TABLE, 0));
    EXPECT(STACK_COMPLETE, world.pc, AT(NO_TABLE, 4), AT(ROOT, 6));
    world.fp = 12345;
    EXPECT(STACK_CUT, world.pc, AT(NO_TABLE, 4));
}

static void a_frame_pointer_must_lead_to_a_call_of_this_frame(void **state)
{
    load(plain, plain, plain);
    world.image->binary->memory[AT(MIDDLE, 0) - BASE] = '\xc3'; /* ret */
    world.pc = AT(NO_TABLE, 0);
    world.fp = SLOT(4);
    world.stack[5] = AT(ROOT, 7);
    EXPECT(STACK_CUT, world.pc);
    world.stack[5] = AT(ROOT, 17);
    put_call(AT(ROOT, 17), AT(MIDDLE, 0));
    EXPECT(STACK_CUT, world.pc);
}

static void a_generated_leaf_that_may_have_no_frame_is_cut(void **state)
{
    const uint64_t generated = 0x10000000;
    load(plain, plain, plain);
    struct image *image = image_get(&world.images, &(struct file_identity){"//anon"}, 1);
    struct mapping mapping = {generated, generated + 4096, generated, image};
    assert_int_equal(process_map(&world.processes, 1, mapping), 0);
    put_call(AT(ROOT, 7), AT(NO_TABLE, 0));
    world.pc = generated + 10;
    world.fp = SLOT(4);
    world.stack[4] = SLOT(8);
    world.stack[5] = generated + 200;
    world.stack[9] = AT(ROOT, 7);
    EXPECT(STACK_COMPLETE, world.pc, generated + 199, AT(ROOT, 6));
    world.stack[0] = generated + 100;
    EXPECT(STACK_CUT, world.pc);
}

static void an_address_that_is_not_code_ends_a_cut_stack(void **state)
{
    load(plain, plain, plain);
    world.pc = AT(LEAF, 0);
    world.stack[0] = AT(MIDDLE, 5);
    world.stack[1] = 0x1234;
    EXPECT(STACK_CUT, world.pc, AT(MIDDLE, 4));
}

static void a_stack_deeper_than_its_copy_is_cut(void **state)
{
    load(plain, plain, plain);
    world.pc = AT(LEAF, 0);
    world.stack[0] = AT(MIDDLE, 5);
    world.stack[1] = AT(ROOT, 5);
    world.words = 1;
    EXPECT(STACK_CUT, world.pc, AT(MIDDLE, 4));
}

static void a_cut_stack_takes_no_frames_from_an_earlier_one(void **state)
{
    load(plain, plain, plain);
    world.pc = AT(LEAF, 0);
    world.stack[0] = AT(MIDDLE, 5);
    world.stack[1] = AT(MIDDLE, 6);
    world.stack[2] = AT(ROOT, 7);
    EXPECT(STACK_COMPLETE, world.pc, AT(MIDDLE, 4), AT(MIDDLE, 5), AT(ROOT, 6));
    world.words = 2;
    EXPECT(STACK_CUT, world.pc, AT(MIDDLE, 4), AT(MIDDLE, 5));
}

static void signing_with_the_pc_takes_no_operand(void **state)
{
    load((struct cursor)CFI(0x2c, DW_CFA_def_cfa_offset, 16), plain, plain);
    world.pc = AT(LEAF, 0);
    world.stack[1] = AT(ROOT, 7);
    EXPECT(STACK_COMPLETE, world.pc, AT(ROOT, 6));
}

static void long_tables_are_run_only_so_often(void **state)
{
    enum {
        NOPS = 100000
    };
    static const char nops[NOPS];
    load((struct cursor){nops, NOPS}, plain, plain);
    uint64_t spent = LIMIT_UNWIND_WORK - NOPS / 2;
    assert_int_equal(rule_at(world.image, &spent, AT(LEAF, 0) - BASE, WANT_INTERRUPTED)->kind,
                     RULE_STEP);
    assert_int_equal(rule_at(world.image, &spent, AT(LEAF, 1) - BASE, WANT_INTERRUPTED)->kind,
                     RULE_NONE);
    assert_int_equal(rule_at(world.image, &spent, AT(MIDDLE, 1) - BASE, WANT_INTERRUPTED)->kind,
                     RULE_STEP);
}

static void a_precise_address_is_not_unwound_with_a_later_stack_pointer(void **state)
{
    load((struct cursor)CFI(DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 16), plain, plain);
    name_functions();
    put_call(AT(ROOT, 7), AT(LEAF, 0));
    put_call(AT(MIDDLE, 9), AT(ROOT, 0));
    world.pc = world.event_pc = AT(LEAF, 0);
    world.stack[0] = AT(MIDDLE, 9); /* what the function has pushed since */
    world.stack[1] = AT(ROOT, 7);
    EXPECT(STACK_CUT, world.pc);
    world.interrupt_pc = AT(LEAF, 4);
    EXPECT(STACK_COMPLETE, world.pc, AT(ROOT, 6));
}

static void a_precise_address_takes_the_callers_that_it_had(void **state)
{
    load(plain, plain, plain);
    name_functions();
    put_call(AT(ROOT, 7), AT(MIDDLE, 0));
    put_call(AT(MIDDLE, 9), AT(LEAF, 0));
    world.stack[0] = AT(MIDDLE, 9);
    world.stack[1] = AT(ROOT, 7);
    world.pc = world.event_pc = AT(MIDDLE, 2);
    world.interrupt_pc = AT(LEAF, 1); /* after a call */
    EXPECT(STACK_COMPLETE, world.pc, AT(ROOT, 6));
    world.first_word = 1;
    world.pc = world.event_pc = AT(LEAF, 3);
    world.interrupt_pc = AT(MIDDLE, 11); /* after a return */
    EXPECT(STACK_COMPLETE, world.pc, AT(MIDDLE, 11), AT(ROOT, 6));
    world.pc = world.event_pc = AT(TRAMPOLINE, 3); /* which nothing here calls */
    EXPECT(STACK_CUT, world.pc);
}

static void the_insides_of_large_outer_frames_need_not_be_copied(void **state)
{
    load(plain, (struct cursor)CFI(DW_CFA_def_cfa_offset, 0x80, 0x40), plain); /* 1,024 words */
    world.pc = AT(LEAF, 0);
    world.stack[0] = world.stack[1024] = world.stack[2048] = AT(MIDDLE, 5);
    world.stack[3072] = AT(ROOT, 7);
    const uint64_t frames[] = {world.pc,      AT(MIDDLE, 4), AT(MIDDLE, 4),
                               AT(MIDDLE, 4), AT(ROOT, 6),   0};
    expect(STACK_COMPLETE, frames);
    struct stack_layout layout;
    struct saved_regs saved[LAYOUT_RETURNS];
    struct stack_copy thin = copied();
    unwinder_stack_layout(world.unwinder, &layout);
    stack_layout_trim(&layout, &thin, saved);
    assert_true(thin.size < 2048);
    assert_int_equal(thin.saved_count, 3);
    expect_from(thin, STACK_COMPLETE, frames);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(each_caller_is_given_by_an_address_in_its_call, unload),
        cmocka_unit_test_teardown(the_rule_is_that_of_the_instruction, unload),
        cmocka_unit_test_teardown(a_saved_register_is_restored_for_the_callers_rule, unload),
        cmocka_unit_test_teardown(a_return_address_may_be_in_a_register, unload),
        cmocka_unit_test_teardown(a_stack_pointer_with_a_rule_is_not_the_cfa, unload),
        cmocka_unit_test_teardown(instructions_with_the_same_row_share_one_rule, unload),
        cmocka_unit_test_teardown(expressions_are_evaluated, unload),
        cmocka_unit_test_teardown(a_popped_frame_pointer_is_not_loaded_again, unload),
        cmocka_unit_test_teardown(a_pc_just_past_a_trap_takes_the_rule_of_the_trap, unload),
        cmocka_unit_test_teardown(an_interrupted_caller_has_no_return_address, unload),
        cmocka_unit_test_teardown(code_without_a_table_is_left_by_its_frame_pointer, unload),
        cmocka_unit_test_teardown(a_generated_leaf_that_may_have_no_frame_is_cut, unload),
        cmocka_unit_test_teardown(an_address_that_is_not_code_ends_a_cut_stack, unload),
        cmocka_unit_test_teardown(a_stack_deeper_than_its_copy_is_cut, unload),
        cmocka_unit_test_teardown(a_cut_stack_takes_no_frames_from_an_earlier_one, unload),
        cmocka_unit_test_teardown(signing_with_the_pc_takes_no_operand, unload),
        cmocka_unit_test_teardown(long_tables_are_run_only_so_often, unload),
        cmocka_unit_test_teardown(a_precise_address_is_not_unwound_with_a_later_stack_pointer,
                                  unload),
        cmocka_unit_test_teardown(a_precise_address_takes_the_callers_that_it_had, unload),
        cmocka_unit_test_teardown(a_frame_pointer_must_lead_to_a_call_of_this_frame, unload),
        cmocka_unit_test_teardown(the_insides_of_large_outer_frames_need_not_be_copied, unload),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
