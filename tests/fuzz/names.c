/* Lists of names: a JIT's perf map, a jitdump, and kallsyms. Each input is read as all three. */
#include <fcntl.h>

#include "base/bounds.h"
#include "fuzz.h"
#include "symbols/image/jit.h"
#include "symbols/image/kallsyms.h"

static void check_table(const struct symtab *table)
{
    vec_each(symbol, &table->symbols) {
        CHECK(symbol == table->symbols.items || symbol[-1].start < symbol->start);
        CHECK(symtab_find(table, symbol->start) == symbol);
        CHECK(strlen(symbol->name) <= LIMIT_JIT_NAME);
    }
}

/* The runtime has written only the first bytes when the file is first read. */
static void read_growing(struct cursor input, size_t first, bool is_dump, struct image *image,
                         struct arena *arena)
{
    const char *path = fuzz_file("names", (struct cursor){input.at, first});
    int fd = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
    CHECK(fd >= 0 && jit_open_files(image, "app", is_dump ? -1 : fd, is_dump ? fd : -1) == 0);
    CHECK(jit_refresh(image, arena) == 0);
    CHECK(buf_write(&(struct buf){(char *)input.at + first, input.left - first}, fd) == 0);
    CHECK(jit_refresh(image, arena) == 0);
    check_table(&image->names);
    jit_close(image->jit);
}

static size_t read_generated(struct cursor input, bool is_dump, struct arena *arena)
{
    struct image whole = {IMAGE_JIT};
    struct image halves = {IMAGE_JIT};
    read_growing(input, input.left, is_dump, &whole, arena);
    read_growing(input, input.left / 2, is_dump, &halves, arena);
    size_t count = whole.names.symbols.len;
    CHECK(halves.names.symbols.len == count);
    for (size_t i = 0; i < count; i++) {
        const struct symbol *a = &whole.names.symbols.items[i];
        const struct symbol *b = &halves.names.symbols.items[i];
        CHECK(a->start == b->start && a->size == b->size && streq(a->name, b->name));
    }
    vec_fini(&whole.names.symbols);
    vec_fini(&halves.names.symbols);
    return count;
}

static size_t read_kernel(struct cursor input, struct arena *arena)
{
    struct kallsyms list = {0};
    struct symtab table = {0};
    kallsyms_use(&list, open(fuzz_file("names", input), O_RDONLY | O_CLOEXEC), arena);
    while (!list.ended)
        CHECK(kallsyms_read_more(&list, &table, arena) >= 0);
    kallsyms_close(&list);
    check_table(&table);
    size_t count = table.symbols.len;
    vec_fini(&table.symbols);
    return count;
}

static bool run(struct cursor input, unsigned way)
{
    GUARD(arena_fini) struct arena arena = {0};
    return read_generated(input, false, &arena) + read_generated(input, true, &arena) +
           read_kernel(input, &arena);
}

const struct fuzz_target names_target = {"names", run, 1};
