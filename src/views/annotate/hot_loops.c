/* The facts about each loop that matters. */
#include <inttypes.h>

#include "views/annotate/assembly.h"

enum {
    HOT_LOOP_PERCENT = 5
};

struct loop_sum {
    struct hot_loop facts;
    uint64_t own_total;
    bool is_vector; /* so the instructions that suit scalars too count as vector ones */
};

static void count_vector(struct hot_loop *loop, const struct decoded_instruction *decoded)
{
    uint16_t bits = decoded->vector_bits;
    loop->vector_moves += decoded->only_moves;
    if (!loop->vectors++ || bits < loop->least_bits)
        loop->least_bits = bits;
    if (bits > loop->most_bits)
        loop->most_bits = bits;
}

static void count_instruction(struct loop_sum *sum, const struct code_range *range, uint32_t index)
{
    const struct decoded_instruction *decoded = &range->decoded.items[index];
    struct hot_loop *loop = &sum->facts;
    if (!loop->instructions++)
        loop->first = index;
    loop->last = index;
    loop->samples += range->instructions[index].samples;
    loop->self += range->instructions[index].self;
    sum->own_total += range->instructions[index].total;
    loop->calls += decoded->flow == FLOW_CALL;
    loop->scalar_floats += decoded->is_scalar_float;
    if (decoded->vector_bits && !decoded->suits_scalars)
        count_vector(loop, decoded);
    sum->is_vector = loop->vectors > (loop->scalar_floats ? loop->vector_moves : 0);
}

static void add_inner(struct hot_loop *outer, const struct hot_loop *inner)
{
    outer->has_inner = true;
    outer->samples += inner->samples;
    outer->self += inner->self;
    outer->first = inner->first < outer->first ? inner->first : outer->first;
    outer->last = inner->last > outer->last ? inner->last : outer->last;
}

static bool is_hot(const struct loop_sum *sum, uint64_t whole)
{
    return percent_of(sum->own_total, whole) >= HOT_LOOP_PERCENT;
}

static int compare_loops(const void *left, const void *right)
{
    const struct hot_loop *a = left;
    const struct hot_loop *b = right;
    return COMPARE(a->first, b->first) ?: COMPARE(b->last, a->last);
}

int range_find_loops(struct code_range *range, uint64_t whole)
{
    GUARD(loop_forest_fini) struct loop_forest forest = {0};
    GUARD(arena_fini) struct arena arena = {0};
    TRY(loop_forest_init(&forest, &range->decoded));
    struct loop_sum *sums = arena_new(&arena, struct loop_sum, forest.parents.len + 1);
    if (!sums)
        return -ENOMEM;
    const uint32_t *innermost = forest.innermost.items;
    for (uint32_t i = 0; i < range->decoded.len; i++)
        if (innermost[i] != NO_LOOP)
            count_instruction(&sums[innermost[i]], range, i);
    for (uint32_t i = 0; i < range->decoded.len; i++) {
        const struct decoded_instruction *decoded = &range->decoded.items[i];
        if (innermost[i] != NO_LOOP && sums[innermost[i]].is_vector && decoded->vector_bits &&
            decoded->suits_scalars)
            count_vector(&sums[innermost[i]].facts, decoded);
    }
    for (size_t i = 0; i < forest.parents.len; i++) {
        if (forest.parents.items[i] != NO_LOOP)
            add_inner(&sums[forest.parents.items[i]].facts, &sums[i].facts);
        if (is_hot(&sums[i], whole))
            TRY(vec_push(&range->loops, sums[i].facts));
    }
    for (uint32_t i = 0; i < range->decoded.len; i++)
        range->instructions[i].in_hot_loop =
            innermost[i] != NO_LOOP && is_hot(&sums[innermost[i]], whole);
    vec_sort(&range->loops, compare_loops);
    return 0;
}

void hot_loop_describe(const struct code_range *range, const struct hot_loop *loop, uint64_t whole,
                       struct buf *out)
{
    buf_printf(out, "loop %" PRIx64 "-%" PRIx64 ": %.2f%% self, %u instruction%s",
               range->decoded.items[loop->first].address, range->decoded.items[loop->last].address,
               percent_of(loop->self, whole), loop->instructions, plural(loop->instructions));
    if (loop->has_inner)
        buf_puts(out, " around inner loops");
    if (loop->calls)
        buf_printf(out, ", %u call%s", loop->calls, plural(loop->calls));
    if (!loop->vectors) {
        buf_puts(out, "; scalar");
        return;
    }
    buf_printf(out, "; %u vector, ", loop->vectors);
    if (loop->most_bits == VECTOR_SCALABLE)
        buf_puts(out, "scalable (SVE)");
    else if (loop->least_bits < loop->most_bits)
        buf_printf(out, "%u to %u bits", loop->least_bits, loop->most_bits);
    else
        buf_printf(out, "%u bits", loop->most_bits);
    if (loop->vector_moves == loop->vectors)
        buf_puts(out, ", only loads and stores");
    if (loop->scalar_floats)
        buf_printf(out, "; %u scalar floating-point", loop->scalar_floats);
}
