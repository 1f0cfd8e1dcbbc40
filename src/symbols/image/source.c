#include "symbols/image/source.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <sys/stat.h>

#include "base/bounds.h"
#include "base/buf.h"
#include "symbols/image/debug_file.h"
#include "symbols/image/dwarf_open.h"
#include "symbols/image/elf_limits.h"
#include "symbols/image/go_table.h"
#include "symbols/image/line_table.h"
#include "symbols/image/split_dwarf.h"

/* A range of addresses, and the unit or the function that it belongs to. */
struct address_range {
    uint64_t start, end;
    uint32_t owner;
};

typedef VEC(struct address_range) address_range_vec;

struct compile_unit {
    Dwarf_Die die;
    const struct split_unit *split; /* has the entries, if `die` is only a skeleton */
    bool indexed, has_lines;
    address_range_vec functions;
};

struct debug_info {
    Dwarf *dwarf, *shared;
    const struct binary *owner; /* the binary or its debug file */
    struct binary *shared_file;
    struct split_files *split_files;
    enum source_fault fault;
    struct line_sections line_sections;
    uint64_t line_bytes_left, path_bytes_left;
    bool refuses_tables;         /* the search for the cost of one has used up its allowance */
    struct map line_tables_read; /* by offset */
    uid_t author;                /* root only if each of its files is root's */
    VEC(struct compile_unit) units;
    VEC(Dwarf_Die) functions;
    address_range_vec spans; /* of the units */
    struct arena arena;
    string_vec paths;
    struct map path_by_name; /* by the address of libdw's string */
};

void debug_info_free(struct debug_info *source)
{
    if (!source)
        return;
    vec_each(unit, &source->units)
        vec_fini(&unit->functions);
    vec_fini(&source->units);
    vec_fini(&source->functions);
    vec_fini(&source->spans);
    vec_fini(&source->paths);
    map_fini(&source->path_by_name);
    map_fini(&source->line_tables_read);
    split_files_free(source->split_files);
    arena_fini(&source->arena);
    dwarf_end(source->dwarf);
    dwarf_end(source->shared);
    binary_close(source->shared_file);
    free(source);
}

static int compare_spans(const void *left, const void *right)
{
    return COMPARE(((const struct address_range *)left)->start,
                   ((const struct address_range *)right)->start);
}

static int add_spans(address_range_vec *spans, Dwarf_Die *die, const struct split_unit *split,
                     size_t owner)
{
    /* Linkers leave what they have discarded at address 0 or 1. */
    for (struct range_walk walk = {die, split}; range_walk_next(&walk);)
        if (walk.start > 1 && walk.start < walk.end)
            TRY(vec_push(spans, (struct address_range){walk.start, walk.end, (uint32_t)owner}));
    return 0;
}

static bool holds_address(Dwarf_Die *die, const struct split_unit *split, uint64_t elf_vaddr)
{
    for (struct range_walk walk = {die, split}; range_walk_next(&walk);)
        if (walk.start <= elf_vaddr && elf_vaddr < walk.end)
            return true;
    return false;
}

static const struct address_range *find_span(const address_range_vec *spans, uint64_t elf_vaddr)
{
    size_t low = vec_count_up_to(spans, start, elf_vaddr);
    return low && elf_vaddr < spans->items[low - 1].end ? &spans->items[low - 1] : NULL;
}

/* Left to itself, libdw would open whatever the link names, of whatever build. */
static bool attach_shared(struct debug_info *source, const struct binary *owner,
                          const struct search_paths *paths)
{
    const char *name;
    const void *id;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(source->dwarf, &name, &id);
    if (size <= 0)
        return size == 0;
    source->shared_file = debug_file_shared(owner, paths, name, id, (size_t)size);
    if (source->shared_file)
        source->shared = dwarf_open(source->shared_file, &source->arena);
    if (source->shared_file && !source->author)
        source->author = source->shared_file->author;
    if (!source->shared || dwelf_dwarf_gnu_debugaltlink(source->shared, &name, &id) != 0)
        return false;
    dwarf_setalt(source->dwarf, source->shared);
    return true;
}

/* From the units themselves, since clang writes no .debug_aranges. */
static int index_units(struct debug_info *source)
{
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(source->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
        size_t before = source->spans.len;
        TRY(die.addr ? add_spans(&source->spans, &die, NULL, source->units.len) : 0);
        if (source->spans.len > before)
            TRY(vec_push(&source->units, (struct compile_unit){die}));
    }
    vec_sort(&source->spans, compare_spans);
    return 0;
}

static struct cursor section_bytes(struct debug_info *source, const char *name)
{
    const Elf_Data *data = dwarf_section(source->owner, name, &source->arena);
    return data ? (struct cursor){data->d_buf, data->d_size} : (struct cursor){""};
}

/* True tables do not overlap, so together they are no larger than their section. */
static void find_line_tables(struct debug_info *source)
{
    source->line_sections = (struct line_sections){
        section_bytes(source, ".debug_line"), section_bytes(source, ".debug_str"),
        section_bytes(source, ".debug_line_str"),
        elf_getident(source->owner->elf, NULL)[EI_DATA] == ELFDATA2MSB};
    source->path_bytes_left = elf_growth_limit(source->owner->size);
    source->line_bytes_left =
        min_u64(min_u64(source->line_sections.tables.left, LIMIT_LINE_TABLES),
                LIMIT_LINE_TABLES_BASE + LIMIT_LINE_TABLES_GROWTH * source->owner->size);
}

/* libdw keeps each table that it has read, in up to 60 times its size. */
static bool admit_line_table(struct debug_info *source, struct compile_unit *unit)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (dwarf_formudata(dwarf_attr(&unit->die, DW_AT_stmt_list, &attribute), &offset) != 0)
        return false;
    if (map_get(&source->line_tables_read, offset) != MAP_NONE)
        return true;
    if (source->refuses_tables)
        return false;
    struct line_table table;
    if (!line_table_find(&source->line_sections, offset, &table))
        return false;
    if (table.body.left > source->line_bytes_left) {
        source->fault = SOURCE_TOO_MANY_LINES;
        return false;
    }
    source->line_bytes_left -= table.body.left;
    const char *folder = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
    uint64_t path_bytes =
        line_table_path_bytes(&source->line_sections, table, folder, source->path_bytes_left);
    if (path_bytes > source->path_bytes_left) {
        source->fault =
            path_bytes == LINE_TABLE_DAMAGED ? SOURCE_UNREADABLE : SOURCE_TOO_MANY_LINES;
        source->refuses_tables = true;
        return false;
    }
    source->path_bytes_left -= path_bytes;
    source->arena.failed |= map_put(&source->line_tables_read, offset, 0) < 0;
    return true;
}

static struct debug_info *source_of(struct image *image)
{
    struct binary *binary = image->binary;
    if (!binary || binary->source)
        return binary ? binary->source : NULL;
    struct debug_info *source = binary->source = calloc(1, sizeof *source);
    error_keep_file_failure(binary->failure, source ? 0 : ENOMEM);
    if (!source || binary_changed(binary))
        return source;
    if (!binary_has_dwarf(binary))
        debug_file_find(image);
    const struct binary *owner = binary_has_dwarf(binary) ? binary : binary->debug;
    source->author = owner && !binary->author ? owner->author : binary->author;
    source->dwarf = owner ? dwarf_open(owner, &source->arena) : NULL;
    source->owner = owner;
    if (!source->dwarf || !attach_shared(source, owner, binary->paths)) {
        source->fault = source->dwarf                      ? SOURCE_SHARED_FILE_MISSING
                        : owner && binary_has_dwarf(owner) ? SOURCE_UNREADABLE
                                                           : SOURCE_SOUND;
        return source;
    }
    find_line_tables(source);
    errno = 0;
    error_keep_file_failure(binary->failure, -index_units(source));
    dwarf_keep_failure(binary);
    return source;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded
static int index_functions(struct debug_info *source, struct compile_unit *unit, Dwarf_Die *parent,
                           unsigned depth)
{
    Dwarf_Die die;
    if (depth > LIMIT_DWARF_DEPTH || dwarf_child(parent, &die) != 0)
        return 0;
    do {
        int tag = dwarf_tag(&die);
        size_t before = unit->functions.len;
        if (tag == DW_TAG_subprogram)
            TRY(add_spans(&unit->functions, &die, unit->split, source->functions.len));
        if (unit->functions.len > before)
            TRY(vec_push(&source->functions, die));
        if (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
            tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
            tag == DW_TAG_enumeration_type || tag == DW_TAG_lexical_block)
            TRY(index_functions(source, unit, &die, depth + 1));
    } while (dwarf_siblingof(&die, &die) == 0);
    return 0;
}

/* Moves to the block or the inlined call inside it that holds the address. */
static bool descend(Dwarf_Die *scope, const struct split_unit *split, uint64_t elf_vaddr)
{
    Dwarf_Die die;
    for (int rc = dwarf_child(scope, &die); rc == 0; rc = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
             tag == DW_TAG_try_block || tag == DW_TAG_catch_block) &&
            holds_address(&die, split, elf_vaddr)) {
            *scope = die;
            return true;
        }
    }
    return false;
}

static void index_unit(struct debug_info *source, const struct image *image,
                       struct compile_unit *unit)
{
    unit->indexed = true;
    unit->has_lines = admit_line_table(source, unit);
    if (is_skeleton_unit(&unit->die)) {
        if (!source->split_files)
            source->split_files = split_files_new(image, source->owner);
        source->arena.failed |= !source->split_files;
        unit->split = source->split_files ? split_unit_find(source->split_files, &unit->die) : NULL;
        if (!unit->split)
            source->fault = SOURCE_SPLIT_FILE_MISSING;
    }
    Dwarf_Die root = unit->split ? unit->split->die : unit->die;
    source->arena.failed |= index_functions(source, unit, &root, 0) < 0;
    vec_sort(&unit->functions, compare_spans);
}

/* The function and the inlined calls that hold the address, outermost first. */
static size_t find_calls(struct debug_info *source, struct compile_unit *unit, uint64_t elf_vaddr,
                         Dwarf_Die *calls)
{
    const struct address_range *span = find_span(&unit->functions, elf_vaddr);
    if (!span || source->arena.failed)
        return 0;
    size_t count = 0;
    Dwarf_Die scope = calls[count++] = source->functions.items[span->owner];
    while (count < LIMIT_SOURCE_FRAMES && descend(&scope, unit->split, elf_vaddr))
        if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
            calls[count++] = scope;
    return count;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *name_of(Dwarf_Die *die)
{
    const char *name = text_of(die, DW_AT_linkage_name);
    if (!name)
        name = text_of(die, DW_AT_MIPS_linkage_name);
    /* In C it is an assembler's alias, such as __GI_memcpy. */
    return name && (after_prefix(name, "_Z") || after_prefix(name, "_R"))
               ? name
               : text_of(die, DW_AT_name);
}

/* Drops each "." and "NAME/..", unless a link makes the shorter path lead elsewhere. */
static const char *tidy_path(const char *path, struct arena *arena)
{
    GUARD(buf_fini) struct buf tidy = {0};
    size_t names = 0;
    for (const char *at = path; *(at += strspn(at, "/")); at += strcspn(at, "/")) {
        size_t len = strcspn(at, "/");
        bool is_up = len == 2 && after_prefix(at, "..");
        if (is_up && names) {
            names--;
            tidy.len = (size_t)((char *)memrchr(tidy.data, '/', tidy.len) - tidy.data);
            tidy.data[tidy.len] = '\0';
        } else if (len > 1 || *at != '.') {
            buf_printf(&tidy, "/%.*s", (int)len, at);
            names += !is_up;
        }
        arena->failed |= tidy.failed;
        if (tidy.failed)
            return path;
    }
    if (!tidy.len)
        return path;
    const char *text = buf_text(&tidy) + (path[0] != '/');
    struct stat was;
    struct stat is;
    int before = errno; /* which may be a failure of libdw's */
    bool moved = strstr(path, "..") && stat(path, &was) == 0 &&
                 (stat(text, &is) < 0 || was.st_dev != is.st_dev || was.st_ino != is.st_ino);
    errno = errno == ENOMEM ? errno : before;
    return moved ? path : arena_strdup(arena, text);
}

static const char *whole_path(struct debug_info *source, struct compile_unit *unit,
                              const char *name)
{
    if (!name)
        return NULL;
    uint32_t index = map_get(&source->path_by_name, (uintptr_t)name);
    if (index < source->paths.len)
        return source->paths.items[index];
    const char *folder = name[0] != '/' ? text_of(&unit->die, DW_AT_comp_dir) : NULL;
    /* libdw has already joined some names to the folder; a relative folder would appear twice. */
    bool is_whole = !folder || (after_prefix(name, folder) && name[strlen(folder)] == '/');
    const char *path = tidy_path(
        is_whole ? name : arena_printf(&source->arena, "%s/%s", folder, name), &source->arena);
    source->arena.failed |=
        vec_push(&source->paths, path) < 0 ||
        map_put(&source->path_by_name, (uintptr_t)name, (uint32_t)source->paths.len - 1) < 0;
    return path;
}

static struct source_frame call_site(struct debug_info *source, struct compile_unit *unit,
                                     Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file;
    Dwarf_Word line = 0;
    Dwarf_Files *files;
    const char *name = NULL;
    dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line);
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) == 0 &&
        unit->has_lines && dwarf_getsrcfiles(&unit->die, &files, NULL) == 0)
        name = dwarf_filesrc(files, file, NULL, NULL);
    return (struct source_frame){NULL, whole_path(source, unit, name), (uint32_t)line};
}

static size_t find_frames(struct debug_info *source, const struct image *image, uint64_t file_off,
                          struct source_frame *frames)
{
    uint64_t elf_vaddr;
    const struct address_range *span = binary_to_vaddr(image->binary, file_off, &elf_vaddr)
                                           ? find_span(&source->spans, elf_vaddr)
                                           : NULL;
    if (!span)
        return 0;
    struct compile_unit *unit = &source->units.items[span->owner];
    if (!unit->indexed)
        index_unit(source, image, unit);
    Dwarf_Line *line = unit->has_lines ? dwarf_getsrc_die(&unit->die, elf_vaddr) : NULL;
    int number = 0;
    dwarf_lineno(line, &number);
    frames[0] =
        (struct source_frame){NULL, whole_path(source, unit, dwarf_linesrc(line, NULL, NULL)),
                              (uint32_t)number, source->author};
    Dwarf_Die calls[LIMIT_SOURCE_FRAMES];
    size_t count = find_calls(source, unit, elf_vaddr, calls);
    for (size_t i = 0; i < count; i++) {
        if (i)
            frames[i] = call_site(source, unit, &calls[count - i]);
        frames[i].author = source->author;
        frames[i].function = name_of(&calls[count - 1 - i]);
    }
    return count ? count : line != NULL;
}

static size_t go_source_at(struct binary *binary, uint64_t file_off, struct source_frame *frames)
{
    const struct go_table *table = binary ? go_table_of(binary, true) : NULL;
    uint64_t elf_vaddr;
    size_t count = table && binary_to_vaddr(binary, file_off, &elf_vaddr)
                       ? go_table_source(table, elf_vaddr, frames)
                       : 0;
    for (size_t i = 0; i < count; i++)
        frames[i].author = binary->author;
    return count;
}

size_t source_at(struct image *image, uint64_t file_off, struct source_frame *frames)
{
    size_t count = go_source_at(image->binary, file_off, frames);
    if (count)
        return count;
    struct debug_info *source = source_of(image);
    /* An index that could not be finished is not safe to search. */
    if (!source || *image->binary->failure)
        return 0;
    errno = 0;
    count = find_frames(source, image, file_off, frames);
    dwarf_keep_failure(image->binary);
    error_keep_file_failure(image->binary->failure, source->arena.failed ? ENOMEM : 0);
    return count;
}

enum source_fault source_fault_of(const struct image *image)
{
    return image->binary && image->binary->source ? image->binary->source->fault : SOURCE_SOUND;
}
