#include <inttypes.h>

#include "stacks/native/rule.h"
#include "symbols/image/jit.h"
#include "trace/names/state.h"
#include "trace/perfdata/sideband.h"

struct stored {
    uint64_t key;
    struct symtab names;
    bool sorted;
};

const char *place_label(const struct code_location *place, struct arena *arena)
{
    return place->image ? arena_printf(arena, "%s+0x%" PRIx64, place->file, place->start)
                        : "[unknown]";
}

struct namer *namer_new(const struct name_options *options, struct reader *reader,
                        struct image_table *images, struct process_table *processes,
                        struct notes *notes)
{
    struct namer *namer = malloc(sizeof *namer);
    if (!namer)
        return NULL;
    *namer = (struct namer){options, reader, images, processes, notes};
    const char *cache = options->buildid_dir ? options->buildid_dir : getenv("PERF_BUILDID_DIR");
    const char *home = getenv("HOME");
    namer->paths.symfs = options->symfs ? options->symfs : "";
    namer->paths.cache = cache ? cache : arena_printf(&namer->arena, "%s/.debug", home ? home : "");
    return namer;
}

void namer_free(struct namer *namer)
{
    vec_each(stored, &namer->stored)
        vec_fini(&stored->names.symbols);
    vec_each(image, &namer->images->images) {
        rules_free((*image)->rules);
        binary_close((*image)->binary);
        jit_close((*image)->jit);
    }
    array_each(paths, namer->lacking)
        vec_fini(paths);
    array_each(paths, namer->lacking_lines)
        vec_fini(paths);
    kernel_free(namer->kernel);
    embedded_free(namer->embedded);
    vec_fini(&namer->stored);
    vec_fini(&namer->ids);
    vec_fini(&namer->sought);
    map_fini(&namer->stored_by_key);
    map_fini(&namer->id_by_path);
    arena_fini(&namer->arena);
    free(namer);
}

struct sought *sought_of(struct namer *namer, const struct image *image)
{
    while (namer->sought.len <= image->index)
        if (vec_push(&namer->sought, (struct sought){0}) < 0)
            return NULL;
    return &namer->sought.items[image->index];
}

void namer_expect_sections(struct namer *namer)
{
    namer->by_tally = true;
}

int namer_take_section(struct namer *namer, struct cursor payload)
{
    enum {
        SHORTEST_ENTRY = 21 /* anything shorter is the record's padding */
    };
    while (payload.left >= SHORTEST_ENTRY) {
        uint64_t key = cursor_u64(&payload);
        struct symbol symbol = {.start = cursor_u64(&payload)};
        symbol.size = cursor_u32(&payload);
        const char *name = cursor_text(&payload);
        symbol.name = *name ? arena_strdup(&namer->arena, name) : NULL;
        if (map_get(&namer->stored_by_key, key) == MAP_NONE) {
            TRY(vec_push(&namer->stored, (struct stored){key}));
            TRY(map_put(&namer->stored_by_key, key, (uint32_t)namer->stored.len - 1));
        }
        struct stored *stored = &namer->stored.items[map_get(&namer->stored_by_key, key)];
        stored->sorted = false;
        namer->saw_python_names |= after_prefix(name, "py::") != NULL;
        if (!payload.failed)
            TRY(vec_push(&stored->names.symbols, symbol));
    }
    return 0;
}

int namer_take_record(struct namer *namer, const struct perf_event_header *record)
{
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    bool is_mapping = record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2;
    struct sideband change;
    if (record->type == RECORD_BUILD_ID)
        return files_take_id(namer, record);
    if (record->type == PERF_RECORD_KSYMBOL || (is_mapping && mode == PERF_RECORD_MISC_KERNEL))
        return kernel_take_record(namer, record);
    if (is_mapping && sideband_decode(record, &change) > 0 && jit_is_dump(change.file.path))
        return generated_take_dump(namer, change.pid, change.file.path);
    return 0;
}

static bool name_from_sections(struct namer *namer, struct code_location *place)
{
    uint32_t index = map_get(&namer->stored_by_key, place->image->key);
    if (index == MAP_NONE)
        return false;
    struct stored *stored = &namer->stored.items[index];
    if (!stored->sorted)
        symtab_sort(&stored->names);
    stored->sorted = true;
    return place_name(place, &stored->names, place->at);
}

void namer_let_kernel_wait(struct namer *namer)
{
    namer->kernel_can_wait = true;
}

int namer_retry(struct namer *namer, struct code_location *place)
{
    if (!place->image || name_from_sections(namer, place))
        return 0;
    if (place->image->kind == IMAGE_KERNEL)
        return kernel_retry(namer, place);
    return place->image->kind == IMAGE_JIT ? generated_locate(namer, place) : 0;
}

void namer_open(struct namer *namer, struct image *image)
{
    struct sought *sought = sought_of(namer, image);
    if (!sought || sought->tried || (image->kind != IMAGE_FILE && image->kind != IMAGE_VDSO))
        return;
    sought->tried = true;
    sought->lack = files_open(namer, image);
}

static int name_from_file(struct namer *namer, struct code_location *place)
{
    struct image *image = place->image;
    namer_open(namer, image);
    TRY(binary_load_names(image, &namer->arena));
    if (place_name(place, &image->names, place->at))
        return 0;
    struct sought *sought = sought_of(namer, image);
    if (!sought)
        return -ENOMEM;
    if (sought->told)
        return 0;
    sought->told = true;
    /* Nobody can install the vDSO's local names, and tally's recorder has told of a lost file. */
    if (image->binary && image->kind == IMAGE_FILE && !binary_has_symbols(image->binary))
        sought->lack = LACK_STRIPPED;
    else if (namer->by_tally || image->kind == IMAGE_VDSO)
        return 0;
    return sought->lack ? vec_push(&namer->lacking[sought->lack], image->identity.path) : 0;
}

static int name_in_process(struct namer *namer, const struct mapping *mapping, uint64_t addr,
                           struct code_location *place)
{
    struct image *image = mapping->image;
    if (name_from_sections(namer, place))
        return 0;
    if (image->kind == IMAGE_JIT)
        return generated_locate(namer, place);
    TRY(embedded_locate(namer, image->identity.path, addr, mapping->start, place));
    /* A 32-bit process has another vDSO than the one that goes by this name. */
    if (place->name || (image->kind == IMAGE_VDSO && addr <= UINT32_MAX))
        return 0;
    return name_from_file(namer, place);
}

int namer_locate(struct namer *namer, const struct process *process, uint64_t addr, bool in_kernel,
                 struct code_location *place)
{
    const struct mapping *mapping = in_kernel ? NULL : process_find(process, addr);
    struct image *image = in_kernel ? image_kernel(namer->images) : mapping ? mapping->image : NULL;
    uint64_t at = mapping ? mapping_offset(mapping, addr) : addr;
    *place = (struct code_location){image, at, "[unknown]", "[unknown]", NULL, at};
    if (!image)
        return in_kernel ? -ENOMEM : 0;
    place->file = image_name(image);
    place->path = image->identity.path;
    if (!mapping) {
        name_from_sections(namer, place);
        return kernel_locate(namer, place);
    }
    TRY(name_in_process(namer, mapping, addr, place));
    namer->saw_python |= place->name && streq(place->name, "_PyEval_EvalFrameDefault");
    return 0;
}

size_t namer_source(struct namer *namer, const struct code_location *place,
                    struct source_frame *frames)
{
    if (!place->image)
        return 0;
    if (place->image->kind == IMAGE_KERNEL)
        return kernel_source(namer, place->at, frames);
    namer_open(namer, place->image);
    struct sought *sought = sought_of(namer, place->image);
    /* In perf's recordings the note on its names has said as much. */
    if (namer->by_tally && place->image->kind == IMAGE_FILE && !place->image->binary && sought &&
        !sought->told_of_lines)
        sought->told_of_lines =
            vec_push(&namer->lacking_lines[sought->lack], place->image->identity.path) == 0;
    return source_at(place->image, place->at, frames);
}

const char *namer_why_no_source(struct namer *namer, const struct code_location *place)
{
    const struct image *image = place->image;
    const struct sought *sought = image ? sought_of(namer, image) : NULL;
    if (!sought || image->kind == IMAGE_JIT)
        return "only code from an ELF file has them";
    if (image->kind == IMAGE_KERNEL)
        return "give --vmlinux FILE, with debug information; code in modules has no lines";
    if (!image->binary)
        return lack_words(sought->lack);
    return "it has no debug information for this code; build it with -g, or install its debug "
           "symbols (-dbgsym, -debuginfo)";
}

void namer_finish(struct namer *namer)
{
    files_tell(namer);
    generated_tell(namer);
}
