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
static struct jit *read_growing(struct cursor input, size_t first, bool is_dump,
                                struct image_table *images, pid_t pid)
{
    const char *path = fuzz_file("names", (struct cursor){input.at, first});
    int fd = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
    struct image *image = image_get(images, &(struct file_identity){"//anon"}, pid);
    CHECK(fd >= 0 && image && jit_open(image, images, "app") == 0);
    struct jit *jit = image->jit;
    *(is_dump ? &jit->dump : &jit->map) = fd;
    jit->dump_has_times = true;
    CHECK(jit_refresh(jit, false) == 0);
    CHECK(buf_write(&(struct buf){(char *)input.at + first, input.left - first}, fd) == 0);
    CHECK(jit_refresh(jit, true) == 0);
    return jit;
}

static void check_same_name(struct jit *one, struct jit *other, uint64_t addr)
{
    const struct code_load *a = code_history_find(&one->history, addr, UINT64_MAX, &(uint64_t){0});
    const struct code_load *b =
        code_history_find(&other->history, addr, UINT64_MAX, &(uint64_t){0});
    CHECK(!a == !b);
    if (!a || !b)
        return;
    CHECK(addr - a->start < a->size && strlen(a->name ?: "") <= LIMIT_JIT_NAME);
    CHECK(a->start == b->start && a->size == b->size && streq(a->name ?: "", b->name ?: ""));
}

static size_t read_generated(struct cursor input, bool is_dump)
{
    GUARD(image_table_fini) struct image_table images = {0};
    struct jit *whole = read_growing(input, input.left, is_dump, &images, 1);
    struct jit *halves = read_growing(input, input.left / 2, is_dump, &images, 2);
    CHECK(halves->history.count == whole->history.count);
    /* Each address that the input gives, in either form. */
    for (size_t at = 0; at < min_u64(input.left, 4096); at++) {
        char text[sizeof(uint64_t) * 2 + 1] = "";
        memcpy(text, input.at + at, min_u64(input.left - at, sizeof text - 1));
        check_same_name(whole, halves,
                        is_dump ? cursor_u64(&(struct cursor){text, sizeof text})
                                : strtoull(text, NULL, 16));
    }
    return whole->history.count;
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
    return read_generated(input, false) + read_generated(input, true) + read_kernel(input, &arena);
}

const struct fuzz_target names_target = {"names", run, 1};
