/* The symbols that simpleperf puts in its recordings, in their first form and as protobuf. */
#include "base/leb128.h"
#include "trace/symbolizer/internal.h"

enum simpleperf_file_type {
    TYPE_KERNEL,
    TYPE_MODULE,
    TYPE_ELF,
    TYPE_DEX,
    TYPE_SYMBOL_MAP,
};

#define NO_OFFSET UINT64_MAX

struct simpleperf_file {
    const char *path;
    uint32_t type;
    uint64_t least_vaddr;
    uint64_t offset; /* of that address: in the file, or for a module in its memory */
    struct symtab names;
};

struct simpleperf_symbols {
    VEC(struct simpleperf_file) files;
    struct map by_path;
};

void simpleperf_free(struct simpleperf_symbols *simpleperf)
{
    if (!simpleperf)
        return;
    vec_each(file, &simpleperf->files)
        vec_fini(&file->names.symbols);
    vec_fini(&simpleperf->files);
    map_fini(&simpleperf->by_path);
    free(simpleperf);
}

static int read_plain(struct cursor entry, struct simpleperf_file *file, struct arena *arena)
{
    file->path = cursor_text(&entry);
    file->type = cursor_u32(&entry);
    file->least_vaddr = cursor_u64(&entry);
    for (uint32_t count = cursor_u32(&entry); count && !entry.failed; count--) {
        struct symbol symbol = {.start = cursor_u64(&entry)};
        symbol.size = cursor_u32(&entry);
        symbol.name = cursor_text(&entry);
        if (*symbol.name)
            TRY(vec_push(&file->names.symbols, symbol));
    }
    if (entry.left >= sizeof(uint64_t))
        file->offset = cursor_u64(&entry);
    return 0;
}

struct proto_field {
    uint64_t number, value;
    struct cursor bytes;
};

static bool next_field(struct cursor *message, struct proto_field *field)
{
    enum {
        VARINT = 0,
        FIXED_64 = 1,
        SIZED = 2
    };
    uint64_t tag = cursor_uleb(message);
    unsigned kind = tag & 7;
    *field =
        (struct proto_field){tag >> 3, kind == VARINT || kind == SIZED ? cursor_uleb(message) : 0};
    size_t size = kind == VARINT ? 0 : kind == SIZED ? field->value : kind == FIXED_64 ? 8 : 4;
    field->bytes = (struct cursor){cursor_take(message, size), size};
    return !message->failed;
}

/* Its fields are the address, the size and the name. */
static int read_symbol(struct cursor message, struct simpleperf_file *file, struct arena *arena)
{
    struct symbol symbol = {0};
    for (struct proto_field field; next_field(&message, &field);) {
        if (field.number == 1)
            symbol.start = field.value;
        else if (field.number == 2)
            symbol.size = (uint32_t)field.value;
        else if (field.number == 3 && field.bytes.left)
            symbol.name = arena_strndup(arena, field.bytes.at, field.bytes.left);
    }
    return symbol.name ? vec_push(&file->names.symbols, symbol) : 0;
}

static int read_message(struct cursor message, struct simpleperf_file *file, struct arena *arena)
{
    enum {
        PATH = 1,
        TYPE,
        LEAST_VADDR,
        SYMBOL,
        OF_ELF = 6,
        OF_MODULE
    };
    for (struct proto_field field, inner; next_field(&message, &field);) {
        if (field.number == PATH)
            file->path = arena_strndup(arena, field.bytes.at, field.bytes.left);
        else if (field.number == TYPE)
            file->type = (uint32_t)field.value;
        else if (field.number == LEAST_VADDR)
            file->least_vaddr = field.value;
        else if (field.number == SYMBOL)
            TRY(read_symbol(field.bytes, file, arena));
        else if (field.number == OF_ELF || field.number == OF_MODULE)
            file->offset = next_field(&field.bytes, &inner) ? inner.value : 0;
    }
    return 0;
}

static int read_files(struct symbolizer *symbolizer, unsigned feature)
{
    struct simpleperf_symbols *simpleperf = symbolizer->simpleperf;
    for (struct cursor all = reader_feature(symbolizer->reader, feature); all.left;) {
        uint32_t size = cursor_u32(&all);
        struct cursor entry = {cursor_take(&all, size), size};
        if (all.failed || !size)
            break;
        TRY(vec_push(&simpleperf->files, (struct simpleperf_file){"", .offset = NO_OFFSET}));
        struct simpleperf_file *file = vec_last(&simpleperf->files);
        TRY((feature == FEATURE_SIMPLEPERF_FILES ? read_plain : read_message)(entry, file,
                                                                              &symbolizer->arena));
        symtab_sort(&file->names);
        TRY(map_put(&simpleperf->by_path, hash_text(file->path),
                    (uint32_t)simpleperf->files.len - 1));
    }
    return 0;
}

static uint64_t vaddr_in(const struct simpleperf_file *file, uint64_t addr, uint64_t mapped_at,
                         uint64_t file_off)
{
    bool has_offset = file->offset != NO_OFFSET;
    switch (file->type) {
    case TYPE_MODULE:
        return addr - mapped_at - (has_offset ? file->offset : 0) + file->least_vaddr;
    case TYPE_ELF:
        /* What ART has compiled is listed by its address. */
        if (strstr(file->path, "_jit_app_cache") || strstr(file->path, "_jit_zygote_cache"))
            return addr;
        return (has_offset ? file_off - file->offset : addr - mapped_at) + file->least_vaddr;
    case TYPE_DEX:
        return file_off;
    default:
        return addr;
    }
}

int simpleperf_locate(struct symbolizer *symbolizer, const char *path, uint64_t addr,
                      uint64_t mapped_at, struct code_location *location)
{
    if (!symbolizer->simpleperf) {
        symbolizer->simpleperf = calloc(1, sizeof *symbolizer->simpleperf);
        TRY(symbolizer->simpleperf ? read_files(symbolizer, FEATURE_SIMPLEPERF_FILES) : -ENOMEM);
        TRY(read_files(symbolizer, FEATURE_SIMPLEPERF_FILES2));
    }
    const struct simpleperf_symbols *simpleperf = symbolizer->simpleperf;
    uint32_t index =
        simpleperf->files.len ? map_get(&simpleperf->by_path, hash_text(path)) : MAP_NONE;
    if (index < simpleperf->files.len) {
        const struct simpleperf_file *file = &simpleperf->files.items[index];
        if (streq(file->path, path))
            name_location(location, &file->names,
                          vaddr_in(file, addr, mapped_at, location->offset));
    }
    return 0;
}

bool simpleperf_has_names(const struct symbolizer *symbolizer)
{
    return symbolizer->simpleperf && symbolizer->simpleperf->files.len;
}
