/* Go's table of functions. The input's last bytes are also the inlined calls that it refers to. */
#include "fuzz.h"
#include "symbols/image/go_table.h"

enum {
    DATA_BYTES = 64,
    MOST_FUNCTIONS = 64,
};

/* Returns whether the address has an inlined call. */
static bool look_at(const struct go_table *table, uint64_t elf_vaddr)
{
    struct go_function function;
    struct source_frame frames[LIMIT_SOURCE_FRAMES];
    size_t count = go_table_source(table, elf_vaddr, frames);
    if (!go_table_find(table, elf_vaddr, &function)) {
        CHECK(!count);
        return false;
    }
    CHECK(function.start <= elf_vaddr && elf_vaddr < function.end);
    CHECK(!count || frames[count - 1].function == function.name);
    for (size_t i = 0; i < count; i++)
        CHECK(strlen(frames[i].function) && (!frames[i].path || strlen(frames[i].path)));
    uint32_t size;
    return go_table_frame_size(table, &function, elf_vaddr, &size) && count > 1;
}

static bool run(struct cursor input, unsigned way)
{
    struct go_table table;
    if (!go_table_parse(&table, input))
        return false;
    table.data = input;
    cursor_take(&table.data, input.left - min_u64(input.left, DATA_BYTES));
    bool has_inlined = false;
    for (size_t i = 0; i < min_u64(table.count, MOST_FUNCTIONS); i++) {
        struct go_function function;
        if (go_table_function(&table, i, &function))
            has_inlined |= look_at(&table, function.start) || look_at(&table, function.end - 1);
    }
    return go_table_data_fits(&table) && has_inlined;
}

const struct fuzz_target go_target = {"go", run, 1};
