/* A whole ELF file: its names, stubs, source lines and unwind rules, and a probe's function. */
#include "symbols/image/binary.h"

#include "fuzz.h"
#include "stacks/native/function_end.h"
#include "stacks/native/rule.h"
#include "symbols/image/elf_symbol.h"
#include "symbols/image/source.h"

enum {
    SYMBOLS_VISITED = 16,
    BYTES_VISITED = 96,
};

static void visit(struct image *image, uint64_t *spent, uint64_t file_off)
{
    struct source_frame frames[LIMIT_SOURCE_FRAMES];
    size_t count = source_at(image, file_off, frames);
    CHECK(count <= LIMIT_SOURCE_FRAMES);
    for (size_t i = 0; i < count; i++) /* so that ASan sees each string read to its end */
        CHECK(strlen(frames[i].function ?: "") + strlen(frames[i].path ?: "") < SIZE_MAX / 2);
    for (enum rule_wanted wanted = 0; wanted < WANT_KINDS; wanted++)
        CHECK(rule_at(image, spent, file_off, wanted) == rule_at(image, spent, file_off, wanted));
}

static bool check_names(struct image *image)
{
    uint64_t spent = 0;
    bool is_named = false;
    vec_each(symbol, &image->names.symbols) {
        size_t index = (size_t)(symbol - image->names.symbols.items);
        CHECK(!index || symbol[-1].start < symbol->start);
        CHECK(symtab_find(&image->names, symbol->start) == symbol);
        CHECK(function_at(image, symbol->start) == symbol);
        is_named |= symbol->name && strlen(symbol->name);
        for (size_t at = 0; index < SYMBOLS_VISITED && at < min_u64(symbol->size, BYTES_VISITED);
             at += 4)
            visit(image, &spent, symbol->start + at);
    }
    return is_named;
}

static bool run(struct cursor input, unsigned way)
{
    const char *path = fuzz_file("app", input);
    uint64_t file_off;
    struct tally_error err = {0};
    check_error(elf_symbol_offset(path, "outer", &file_off, &err), &err);

    GUARD(image_table_fini) struct image_table images = {0};
    struct image *image = image_get(&images, &(struct file_identity){path}, 1);
    CHECK(image);
    image->binary = binary_open_path(path, &images.failure);
    CHECK(binary_load_names(image) == 0);
    bool is_named = check_names(image);
    return is_named;
}

const struct fuzz_target binary_target = {"binary", run, 1};
