/* The names of a binary's functions, by file offset. */
#include "image/binary.h"
#include "sys/file.h"

#define DEBUG_ROOT "/usr/lib/debug"

/* Of several names for one function, the one that a programmer would have typed. */
static uint32_t rank_of(const GElf_Sym *symbol, const char *name)
{
    uint32_t plainness = 8 - (uint32_t)min_u64(strspn(name, "_"), 7);
    return (symbol->st_size > 0) << 24 | (GELF_ST_BIND(symbol->st_info) != STB_LOCAL) << 20 |
           plainness << 12 | (4095 - (uint32_t)min_u64(strlen(name), 4094));
}

static int add_symbols(struct image *image, Elf *elf, struct arena *arena)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Sym symbol;
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            int type = GELF_ST_TYPE(symbol.st_info);
            uint64_t file_off;
            if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF ||
                !binary_to_offset(image->binary, symbol.st_value, &file_off))
                continue;
            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
            if (!name || !*name)
                continue;
            if (strchr(name, '@'))
                name = arena_strndup(arena, name, strcspn(name, "@"));
            TRY(vec_push(
                &image->names.symbols,
                (struct symbol){file_off, name, (uint32_t)symbol.st_size, rank_of(&symbol, name)}));
        }
    }
    return 0;
}

static struct binary *open_if_same_build(const struct binary *binary, const char *path)
{
    struct binary *debug = binary_open_path(path);
    if (debug && debug->build_id_size == binary->build_id_size &&
        !memcmp(debug->build_id, binary->build_id, binary->build_id_size))
        return debug;
    binary_close(debug);
    return NULL;
}

/* Only a build id can show that a debug file is of this very build. */
static struct binary *find_debug_file(const struct image *image)
{
    const struct binary *binary = image->binary;
    GElf_Shdr header;
    if (binary->build_id_size < 2 || binary_section(binary, ".symtab", &header))
        return NULL;
    GUARD(buf_fini) struct buf name = {0};
    for (size_t i = 0; i < binary->build_id_size; i++)
        buf_printf(&name, i ? "%02x" : "%02x/", binary->build_id[i]);
    struct path path;
    struct binary *debug = open_if_same_build(
        binary, path_printf(&path, DEBUG_ROOT "/.build-id/%s.debug", buf_text(&name)));

    Elf_Scn *section = binary_section(binary, ".gnu_debuglink", &header);
    Elf_Data *link = section && !debug ? elf_getdata(section, NULL) : NULL;
    if (!link || !link->d_buf || !memchr(link->d_buf, 0, link->d_size))
        return debug;
    static const char places[][2][16] = {{"", ""}, {"", ".debug/"}, {DEBUG_ROOT, ""}};
    int folder_len = (int)(image_name(image) - image->identity.path);
    array_each(place, places)
        if (!debug)
            debug = open_if_same_build(binary, path_printf(&path, "%s%.*s%s%s", (*place)[0],
                                                           folder_len, image->identity.path,
                                                           (*place)[1], (char *)link->d_buf));
    return debug;
}

/* In stripped code, the index of the unwind table still tells where each function begins. */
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

int binary_load_names(struct image *image, struct arena *arena)
{
    struct binary *binary = image->binary;
    if (!binary || binary->names_loaded)
        return 0;
    binary->names_loaded = true;
    if (binary_changed(binary))
        return 0;
    TRY(add_symbols(image, binary->elf, arena));
    binary->debug = find_debug_file(image);
    if (binary->debug)
        TRY(add_symbols(image, binary->debug->elf, arena));
    vec_each(segment, &binary->segments)
        if (segment->p_type == PT_GNU_EH_FRAME)
            TRY(add_unnamed(image, segment));
    symtab_sort(&image->names);
    return 0;
}
