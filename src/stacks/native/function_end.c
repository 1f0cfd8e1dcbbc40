#include "stacks/native/function_end.h"

#include "base/bounds.h"
#include "stacks/native/code.h"
#include "symbols/image/binary.h"

/* Up to the first instruction that nothing before it leads to. In doubt, the size stays. */
static uint32_t true_size(const struct image *image, const struct symbol *symbol)
{
    struct code code;
    code_init(&code, image, &(uint64_t){0});
    uint64_t furthest = 0;
    struct instruction instruction;
    for (uint64_t at = 0; code.abi && at < symbol->size; at += instruction.size) {
        if (code.decoded >= LIMIT_UNWIND_INSTRUCTIONS ||
            !code_decode(&code, symbol->start + at, &instruction) ||
            instruction.flow == FLOW_INDIRECT_JUMP)
            break;
        uint64_t target = at + (uint64_t)instruction.distance;
        if ((instruction.flow == FLOW_BRANCH || instruction.flow == FLOW_JUMP) &&
            target < symbol->size)
            furthest = max_u64(furthest, target);
        bool stops = instruction.flow == FLOW_JUMP || instruction.flow >= FLOW_LINKED_JUMP;
        if (stops && furthest <= at)
            return (uint32_t)min_u64(at + instruction.size, symbol->size);
    }
    return symbol->size;
}

struct symbol *function_at(struct image *image, uint64_t file_off)
{
    struct symbol *symbol = symtab_find(&image->names, file_off);
    if (!symbol || !symbol->size_is_guessed || !symbol->name)
        return symbol;
    symbol->size_is_guessed = false;
    if (image->binary && !binary_has_symbols(image->binary) && !binary_changed(image->binary))
        symbol->size = true_size(image, symbol);
    return symtab_find(&image->names, file_off);
}
