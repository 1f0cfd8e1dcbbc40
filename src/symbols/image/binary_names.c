/* The names of a binary's functions, by file offset. */
#include "base/cursor.h"
#include "symbols/image/debug_file.h"
#include "symbols/image/go_table.h"
#include "symbols/image/plt.h"

/*
 * Of several names for one function, a recording of tally's has the one that a programmer would
 * have typed. perf has another order: not weak, global, fewest underscores, longest, first.
 */
static uint32_t rank_of(const GElf_Sym *symbol, const char *name, bool prefers_perf_aliases)
{
    int binding = GELF_ST_BIND(symbol->st_info);
    uint32_t plainness = 8 - (uint32_t)min_u64(strspn(name, "_"), 7);
    uint32_t visibility = prefers_perf_aliases
                              ? (uint32_t)(binding != STB_WEAK) + (binding == STB_GLOBAL)
                              : binding != STB_LOCAL;
    uint32_t len =
        (uint32_t)min_u64(prefers_perf_aliases ? strlen(name) : strcspn(name, "@"), 4094);
    return (uint32_t)(symbol->st_size > 0) << 24 | visibility << 20 | plainness << 12 |
           (prefers_perf_aliases ? len : 4095 - len);
}

/* Assembly often leaves the type out. Arm's $x and $d only say what kind of bytes follow. */
static bool is_code(Elf *elf, const GElf_Sym *symbol, const char *name)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    if (type != STT_NOTYPE)
        return true;
    GElf_Shdr header;
    return name[0] != '$' && name[0] != '.' &&
           gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &header) &&
           (header.sh_flags & SHF_EXECINSTR) && symbol->st_value - header.sh_addr < header.sh_size;
}

static int add_table(struct image *image, struct binary *from, Elf_Scn *section, size_t strings,
                     struct arena *arena)
{
    const struct binary *binary = image->binary;
    uint64_t thumb_bit = binary_machine(binary) == EM_ARM;
    Elf_Data *data = binary_data(from, section);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        uint64_t file_off;
        if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
            symbol.st_shndx == SHN_UNDEF ||
            (binary->only_section && symbol.st_shndx != binary->only_section) ||
            !binary_to_offset(binary, symbol.st_value & ~thumb_bit, &file_off))
            continue;
        const char *name = binary_string(from, strings, symbol.st_name);
        if (!name || !*name || !is_code(from->elf, &symbol, name) ||
            !binary_admits_name(from, name))
            continue;
        uint32_t rank = rank_of(&symbol, name, binary->prefers_perf_aliases);
        if (strchr(name, '@'))
            name = arena_strndup(arena, name, strcspn(name, "@"));
        TRY(vec_push(&image->names.symbols,
                     (struct symbol){file_off, name, (uint32_t)symbol.st_size, rank}));
    }
    return 0;
}

static int add_symbols(struct image *image, struct binary *from, unsigned type, struct arena *arena)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; from && (section = elf_nextscn(from->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == type)
            return add_table(image, from, section, header.sh_link, arena);
    return 0;
}

static int add_go_functions(struct image *image)
{
    struct binary *binary = image->binary;
    const struct go_table *table = binary_has_symbols(binary) ? NULL : go_table_of(binary, false);
    for (size_t i = 0; table && i < table->count; i++) {
        struct go_function function;
        uint64_t file_off;
        if (go_table_function(table, i, &function) &&
            binary_to_offset(binary, function.start, &file_off) &&
            binary_admits_name(binary, function.name))
            TRY(vec_push(&image->names.symbols,
                         (struct symbol){file_off, function.name,
                                         (uint32_t)(function.end - function.start), 1}));
    }
    return 0;
}

/* In stripped code, the index of the unwind table still shows where each function begins. */
static int add_unnamed(struct image *image, const GElf_Phdr *index)
{
    /* Version 1, and the encodings that every linker uses: 32-bit offsets from the index itself. */
    static const uint8_t usual[] = {1, 0x1b, 0x03, 0x3b};
    struct {
        uint8_t format[4];
        uint32_t frames, count;
    } header;
    const struct binary *binary = image->binary;
    if (!binary_read(binary, index->p_offset, &header, sizeof header) ||
        memcmp(header.format, usual, sizeof usual) != 0 || header.count > index->p_filesz / 8)
        return 0;
    for (uint64_t done = 0; done < header.count;) {
        int32_t pairs[1024][2];
        size_t count = min_u64(header.count - done, ARRAY_LEN(pairs));
        if (!binary_read(binary, index->p_offset + sizeof header + done * sizeof *pairs, pairs,
                         count * sizeof *pairs))
            return 0;
        for (size_t i = 0; i < count; i++) {
            uint64_t file_off;
            if (binary_to_offset(binary, index->p_vaddr + (uint64_t)(int64_t)pairs[i][0],
                                 &file_off))
                TRY(vec_push(&image->names.symbols, (struct symbol){.start = file_off}));
        }
        done += count;
    }
    return 0;
}

/* A static program has no such index, so the table itself is read, in its usual encoding. */
static int add_unnamed_from_table(struct image *image)
{
    GElf_Shdr header;
    Elf_Scn *section = binary_section(image->binary, ".eh_frame", &header);
    const Elf_Data *data = section ? binary_data(image->binary, section) : NULL;
    if (!data)
        return 0;
    for (struct cursor table = {data->d_buf, data->d_size}; table.left;) {
        uint32_t size = cursor_u32(&table);
        uint64_t field = header.sh_addr + (data->d_size - table.left) + 4;
        struct cursor entry = {cursor_take(&table, size), size};
        if (!entry.at || !cursor_u32(&entry))
            continue;
        uint64_t start = field + (uint64_t)(int64_t)(int32_t)cursor_u32(&entry);
        struct symbol range = {.size = cursor_u32(&entry)};
        if (range.size && binary_to_offset(image->binary, start, &range.start))
            TRY(vec_push(&image->names.symbols, range));
    }
    return 0;
}

static int add_ranges(struct image *image)
{
    vec_each(segment, &image->binary->segments)
        if (segment->p_type == PT_GNU_EH_FRAME)
            return add_unnamed(image, segment);
    return add_unnamed_from_table(image);
}

/* The last symbol has no successor, so it ends with its segment. */
static void size_last(struct image *image)
{
    struct symbol *last = image->names.symbols.len ? vec_last(&image->names.symbols) : NULL;
    vec_each(segment, &image->binary->segments)
        if (last && !last->size && segment->p_type == PT_LOAD &&
            last->start - segment->p_offset < segment->p_filesz)
            last->size =
                (uint32_t)min_u64(segment->p_offset + segment->p_filesz - last->start, UINT32_MAX);
}

bool binary_symbol_vaddr(const struct binary *binary, const char *name, uint64_t *elf_vaddr)
{
    GElf_Shdr header;
    Elf_Scn *section = binary_section(binary, ".symtab", &header);
    Elf_Data *data = section ? binary_data(binary, section) : NULL;
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *own = binary_string(binary, header.sh_link, symbol.st_name);
        *elf_vaddr = symbol.st_value;
        if (own && streq(own, name))
            return true;
    }
    return false;
}

bool binary_has_symbols(const struct binary *binary)
{
    return binary_has(binary, ".symtab") || (binary->debug && binary_has(binary->debug, ".symtab"));
}

int binary_load_names(struct image *image)
{
    struct binary *binary = image->binary;
    if (!binary || binary->names_loaded)
        return 0;
    binary->names_loaded = true;
    if (binary_changed(binary))
        return 0;
    struct arena *arena = binary->arena;
    /* A partly stripped table, as after `strip -x`, comes with a link to the whole. */
    if (!binary_has(binary, ".symtab") || binary_has(binary, ".gnu_debuglink"))
        debug_file_find(image);
    TRY(add_symbols(image, binary->debug, SHT_SYMTAB, arena));
    TRY(add_symbols(image, binary, SHT_SYMTAB, arena));
    TRY(add_symbols(image, binary, SHT_DYNSYM, arena));
    TRY(add_go_functions(image));
    TRY(add_ranges(image));
    struct symtab *names = &image->names;
    symtab_order(names);
    TRY(plt_add_names(binary, names, arena));
    symtab_sort(names);
    size_last(image);
    return arena->failed ? -ENOMEM : 0;
}
