#include "symbols/image/elf_symbol.h"

#include "base/text.h"
#include "symbols/image/binary.h"

enum {
    VERSION_HIDDEN = 0x8000 /* marks name@VERSION as against the default, name@@VERSION */
};

struct symbol_search {
    const char *name;
    GElf_Sym best;
    int rank; /* of `best`; 0 while nothing is found */
    bool ambiguous;
    bool imported, has_symtab;
    const char *mangled; /* a C++ or Rust symbol that holds the name */
    struct nearest nearest;
};

static void release(struct binary **binary)
{
    binary_close(*binary);
}

static Elf_Data *find_versions(const struct binary *binary)
{
    Elf *elf = binary->elf;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_GNU_versym)
            return binary_data(binary, section);
    return NULL;
}

static void consider(struct symbol_search *search, const GElf_Sym *symbol, const char *name,
                     bool old_version)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    const char *rest = after_prefix(name, search->name);
    bool same = rest && (!*rest || *rest == '@');
    if (symbol->st_shndx == SHN_UNDEF) {
        search->imported |= same;
        return;
    }
    if (type != STT_FUNC && type != STT_GNU_IFUNC && !(same && type == STT_NOTYPE))
        return;
    if (!same) {
        /* The compiler's copies have names such as parse.constprop.0. */
        if ((rest && *rest == '.') ||
            (!search->mangled && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R') &&
             strstr(name, search->name)))
            search->mangled = name;
        nearest_offer(&search->nearest, name);
        return;
    }
    old_version |= rest[0] == '@' && rest[1] != '@';
    int rank = old_version ? 1 : 2 + (GELF_ST_BIND(symbol->st_info) != STB_LOCAL);
    if (rank == search->rank && symbol->st_value != search->best.st_value)
        search->ambiguous = true;
    if (rank > search->rank) {
        search->best = *symbol;
        search->rank = rank;
        search->ambiguous = false;
    }
}

static void search_tables(struct binary *binary, struct symbol_search *search)
{
    Elf *elf = binary->elf;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        search->has_symtab |= header.sh_type == SHT_SYMTAB;
        Elf_Data *data = binary_data(binary, section);
        Elf_Data *versions = header.sh_type == SHT_DYNSYM ? find_versions(binary) : NULL;
        GElf_Sym symbol;
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            const char *name = binary_string(binary, header.sh_link, symbol.st_name);
            GElf_Versym version = 0;
            if (versions)
                gelf_getversym(versions, i, &version);
            if (name && binary_admits_name(binary, name))
                consider(search, &symbol, name, version & VERSION_HIDDEN);
        }
    }
}

static bool is_loaded_code(const struct binary *binary, uint64_t elf_vaddr)
{
    vec_each(segment, &binary->segments)
        if (segment->p_type == PT_LOAD && elf_vaddr - segment->p_vaddr < segment->p_filesz)
            return !binary->only_section && (segment->p_flags & PF_X);
    return false;
}

static int not_found(const char *path, const struct symbol_search *search, struct tally_error *err)
{
    error_write(err, ENOENT, "%.200s has no function '%.200s'", path, search->name);
    if (search->imported)
        error_hint(err,
                   "it only calls it; probe the library that defines it, as in uprobe:libc.so.6:%s",
                   search->name);
    else if (search->mangled || search->nearest.best[0])
        error_hint(err, "did you mean '%s'?",
                   search->mangled ? search->mangled : search->nearest.best);
    else if (!search->has_symtab)
        error_hint(err, "the file is stripped; use an unstripped build, or give a file offset");
    return -ENOENT;
}

int elf_open_to_probe(const char *path, int *failure, struct binary **binary,
                      struct tally_error *err)
{
    *binary = binary_open_path(path, failure);
    if (*failure) {
        binary_close(*binary);
        *binary = NULL;
        error_shortage(err, *failure);
        return error_negate(*failure);
    }
    if (*binary)
        return 0;
    if (errno == ENOEXEC)
        return error_set(err, ENOEXEC, "%.200s is not an ELF program or library", path);
    return error_set(err, errno, "cannot read %.200s: %s", path,
                     errno == EFBIG ? BINARY_EXCESSIVE : strerror(errno));
}

int elf_symbol_offset(const char *path, const char *name, uint64_t *file_off,
                      struct tally_error *err)
{
    int failure = 0;
    GUARD(release) struct binary *binary = NULL;
    int rc = elf_open_to_probe(path, &failure, &binary, err);
    if (!binary)
        return rc;
    struct symbol_search search = {.name = name, .nearest.word = name};
    search_tables(binary, &search);
    if (failure)
        return error_shortage(err, failure);
    if (!search.rank)
        return not_found(path, &search, err);
    if (search.ambiguous)
        return error_set_hint(err, EINVAL, "give the file offset of the one that you mean",
                              "%.200s has several functions named '%.200s'", path, name);
    if (GELF_ST_TYPE(search.best.st_info) == STT_GNU_IFUNC)
        return error_set_hint(
            err, EDOM, "probe the implementation that it chooses, or its caller",
            "'%.200s' is an indirect function: its symbol is a resolver that runs "
            "once, so the count would be false",
            name);
    if (!is_loaded_code(binary, search.best.st_value) ||
        !binary_to_offset(binary, search.best.st_value, file_off))
        return error_set(err, ENOEXEC, "'%.200s' is not in the code that %.200s loads", name, path);
    return 0;
}
