#include "symbols/image/symtab.h"

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct symbol *)left)->start, ((const struct symbol *)right)->start);
}

/* A stable radix sort, several times as fast as qsort() on a large program. False without memory.
 */
static bool sort_by_start(struct symbol *symbols, size_t count)
{
    enum {
        BITS = 11,
        MASK = (1 << BITS) - 1
    };
    struct symbol *spare = malloc(count * sizeof *spare);
    if (!spare)
        return false;
    uint64_t varying = 0;
    for (size_t i = 0; i < count; i++)
        varying |= symbols[i].start ^ symbols[0].start;
    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += BITS) {
        size_t places[MASK + 2] = {0};
        for (size_t i = 0; i < count; i++)
            places[(symbols[i].start >> shift & MASK) + 1]++;
        for (size_t i = 1; i <= MASK; i++)
            places[i] += places[i - 1];
        for (size_t i = 0; i < count; i++)
            spare[places[symbols[i].start >> shift & MASK]++] = symbols[i];
        memcpy(symbols, spare, count * sizeof *spare);
    }
    free(spare);
    return true;
}

void symtab_order(struct symtab *table)
{
    struct symbol *symbols = table->symbols.items;
    size_t sorted = 1;
    while (sorted < table->symbols.len && symbols[sorted - 1].start <= symbols[sorted].start)
        sorted++;
    if (sorted < table->symbols.len && !sort_by_start(symbols, table->symbols.len))
        vec_sort(&table->symbols, compare_starts);
    size_t kept = 0;
    vec_each(symbol, &table->symbols) {
        if (!kept || symbols[kept - 1].start != symbol->start)
            symbols[kept++] = *symbol;
        else if (symbol->rank > symbols[kept - 1].rank)
            symbols[kept - 1] = *symbol;
    }
    table->symbols.len = kept;
}

void symtab_sort(struct symtab *table)
{
    symtab_order(table);
    struct symbol *symbols = table->symbols.items;
    size_t kept = 0;
    vec_each(symbol, &table->symbols) {
        struct symbol *last = kept ? &symbols[kept - 1] : NULL;
        /* A label or a range of the unwind table inside a named function is only part of it. */
        if (last && last->name && (!symbol->name || !symbol->size) &&
            symbol->start - last->start < last->size)
            continue;
        if (last && !last->size)
            last->size = (uint32_t)min_u64(symbol->start - last->start, UINT32_MAX);
        symbol->size_is_guessed |= !symbol->size;
        symbols[kept++] = *symbol;
    }
    table->symbols.len = kept;
}

struct symbol *symtab_find(const struct symtab *table, uint64_t at)
{
    size_t low = vec_count_up_to(&table->symbols, start, at);
    struct symbol *symbol = low ? &table->symbols.items[low - 1] : NULL;
    return symbol && at - symbol->start < symbol_size(symbol) ? symbol : NULL;
}
