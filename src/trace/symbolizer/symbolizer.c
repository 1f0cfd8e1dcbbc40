#include <inttypes.h>

#include "stacks/native/function_end.h"
#include "symbols/process/variable.h"
#include "trace/symbolizer/internal.h"

struct stored_symbols {
    uint64_t key;
    struct symtab names;
    bool sorted;
};

const char *code_location_label(const struct code_location *location, struct arena *arena)
{
    return location->image ? arena_printf(arena, "%s+0x%" PRIx64, location->file, location->start)
                           : location->file;
}

struct symbolizer *symbolizer_new(const struct symbolizer_options *options,
                                  struct perfdata_reader *reader, struct image_table *images,
                                  struct process_table *processes, struct notes *notes)
{
    struct symbolizer *symbolizer = malloc(sizeof *symbolizer);
    if (!symbolizer)
        return NULL;
    *symbolizer = (struct symbolizer){options, reader, images, processes, notes};
    const char *cache = options->buildid_dir ? options->buildid_dir : getenv("PERF_BUILDID_DIR");
    const char *home = getenv("HOME");
    symbolizer->paths.symfs = options->symfs ? options->symfs : "";
    symbolizer->paths.cache =
        cache ? cache : arena_printf(&symbolizer->arena, "%s/.debug", home ? home : "");
    return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    vec_each(stored, &symbolizer->stored)
        vec_fini(&stored->names.symbols);
    array_each(paths, symbolizer->missing_names)
        vec_fini(paths);
    array_each(paths, symbolizer->missing_lines)
        vec_fini(paths);
    array_each(paths, symbolizer->source_faults)
        vec_fini(paths);
    jit_stored_fini(symbolizer);
    vec_fini(&symbolizer->functions);
    map_fini(&symbolizer->read_runtimes);
    vec_fini(&symbolizer->writers_born);
    map_fini(&symbolizer->writer_by_pid);
    kernel_free(symbolizer->kernel);
    simpleperf_free(symbolizer->simpleperf);
    vec_fini(&symbolizer->stored);
    vec_fini(&symbolizer->ids);
    vec_fini(&symbolizer->lookups);
    map_fini(&symbolizer->stored_by_key);
    interner_fini(&symbolizer->id_by_path);
    arena_fini(&symbolizer->arena);
    free(symbolizer);
}

struct image_lookup *image_lookup_of(struct symbolizer *symbolizer, const struct image *image)
{
    struct image_lookup *lookup = vec_reach(&symbolizer->lookups, image->index);
    error_keep_file_failure(failure_of(symbolizer), lookup ? 0 : ENOMEM);
    return lookup;
}

int symbolizer_take_section(struct symbolizer *symbolizer, struct cursor payload)
{
    enum {
        SHORTEST_ENTRY = 21 /* anything shorter is the record's padding */
    };
    while (payload.left >= SHORTEST_ENTRY) {
        uint64_t key = cursor_u64(&payload);
        struct symbol symbol = {.start = cursor_u64(&payload)};
        symbol.size = cursor_u32(&payload);
        const char *name = cursor_text(&payload);
        symbol.name = *name ? arena_strdup(&symbolizer->arena, name) : NULL;
        if (map_get(&symbolizer->stored_by_key, key) == MAP_NONE) {
            TRY(vec_push(&symbolizer->stored, (struct stored_symbols){key}));
            TRY(map_put(&symbolizer->stored_by_key, key, (uint32_t)symbolizer->stored.len - 1));
        }
        struct stored_symbols *stored =
            &symbolizer->stored.items[map_get(&symbolizer->stored_by_key, key)];
        stored->sorted = false;
        symbolizer->saw_python_names |= after_prefix(name, "py::") != NULL;
        if (!payload.failed)
            TRY(vec_push(&stored->names.symbols, symbol));
    }
    return 0;
}

int symbolizer_take_record(struct symbolizer *symbolizer, const struct perf_event_header *record)
{
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    bool is_mapping = record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2;
    struct sideband change;
    if (record->type == RECORD_BUILD_ID)
        return files_take_id(symbolizer, record);
    if (record->type == PERF_RECORD_KSYMBOL || (is_mapping && mode == PERF_RECORD_MISC_KERNEL))
        return kernel_take_record(symbolizer, record);
    if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return 0;
    return sideband_decode(record, &change) > 0 ? jit_take_change(symbolizer, record, &change) : 0;
}

int symbolizer_scan(struct symbolizer *symbolizer, record_scanner *visit, void *context)
{
    GUARD(reader_close) struct perfdata_reader reader;
    const struct perf_event_header *record;
    struct tally_error err;
    int rc = reader_open(&reader, symbolizer->reader->name, symbolizer->reader->fd, &err);
    while (rc >= 0 && (rc = reader_next(&reader, &record, &err)) > 0)
        TRY(visit(symbolizer, &reader, record, context));
    error_keep_file_failure(failure_of(symbolizer), -rc);
    return 0;
}

struct symtab *stored_names(struct symbolizer *symbolizer, uint64_t key)
{
    uint32_t index = map_get(&symbolizer->stored_by_key, key);
    if (index == MAP_NONE)
        return NULL;
    struct stored_symbols *stored = &symbolizer->stored.items[index];
    if (!stored->sorted)
        symtab_sort(&stored->names);
    stored->sorted = true;
    return &stored->names;
}

static bool name_from_sections(struct symbolizer *symbolizer, struct code_location *location)
{
    struct symtab *names = stored_names(symbolizer, location->image->key);
    return names && name_location(location, names, location->offset);
}

int symbolizer_variable(struct symbolizer *symbolizer, const struct mapping *code, uint64_t addr,
                        const char **name, uint64_t *within)
{
    const struct symtab *stored = stored_names(symbolizer, variable_key(code->image));
    struct symbol *variable = stored ? symtab_find(stored, variable_offset(code, addr)) : NULL;
    if (variable) {
        *within = variable_offset(code, addr) - variable->start;
    } else {
        symbolizer_open(symbolizer, code->image);
        TRY(variable_find(code, addr, &variable, within));
    }
    *name = variable ? variable->name : NULL;
    return 0;
}

void symbolizer_defer_kernel(struct symbolizer *symbolizer)
{
    symbolizer->kernel_can_wait = true;
}

int symbolizer_retry(struct symbolizer *symbolizer, struct code_location *location)
{
    if (!location->image || name_from_sections(symbolizer, location))
        return 0;
    if (location->image->kind == IMAGE_KERNEL)
        return kernel_retry(symbolizer, location);
    return location->own_code ? jit_locate_again(symbolizer, location, &(uint64_t){0}) : 0;
}

void symbolizer_open(struct symbolizer *symbolizer, struct image *image)
{
    struct image_lookup *lookup = image_lookup_of(symbolizer, image);
    if (!lookup || lookup->tried || (image->kind != IMAGE_FILE && image->kind != IMAGE_VDSO))
        return;
    lookup->tried = true;
    lookup->reason = files_open(symbolizer, image);
}

/* A symbol that begins inside another takes over from there. */
static uint64_t end_of(const struct symtab *table, const struct symbol *symbol)
{
    uint64_t end = symbol->start + symbol_size(symbol);
    return symbol == vec_last(&table->symbols) ? end : min_u64(end, symbol[1].start);
}

static int name_from_file(struct symbolizer *symbolizer, struct code_location *location)
{
    struct image *image = location->image;
    symbolizer_open(symbolizer, image);
    TRY(binary_load_names(image));
    const struct symbol *symbol = function_at(image, location->offset);
    if (symbol && symbol->name) {
        location->name = symbol->name;
        location->start = symbol->start;
        bool has_one_source = image->kind == IMAGE_FILE && !symbolizer->stored.len &&
                              !has_stored_symbols(symbolizer) && !simpleperf_has_names(symbolizer);
        location->end = has_one_source ? end_of(&image->names, symbol) : 0;
        return 0;
    }
    if (symbol)
        location->start = symbol->start;
    struct image_lookup *lookup = image_lookup_of(symbolizer, image);
    if (!lookup)
        return -ENOMEM;
    if (lookup->reported || symbolizer->is_peeking)
        return 0;
    lookup->reported = true;
    /* Nobody can install the vDSO's local names, and tally's recorder has its own note for a
     * missing file. */
    if (image->binary && image->kind == IMAGE_FILE && !binary_has_symbols(image->binary))
        lookup->reason = MISSING_STRIPPED;
    else if (has_stored_symbols(symbolizer) || image->kind == IMAGE_VDSO)
        return 0;
    return lookup->reason
               ? vec_push(&symbolizer->missing_names[lookup->reason], image->identity.path)
               : 0;
}

static int name_in_process(struct symbolizer *symbolizer, const struct process *process,
                           const struct mapping *mapping, uint64_t addr,
                           struct code_location *location)
{
    struct image *image = mapping->image;
    /* A 32-bit process has another vDSO than the one that goes by this name. */
    bool is_other_vdso = image->kind == IMAGE_VDSO && addr <= UINT32_MAX;
    if (!is_other_vdso && name_from_sections(symbolizer, location))
        return 0;
    if (image->kind == IMAGE_JIT)
        return jit_locate(symbolizer, process, location);
    TRY(simpleperf_locate(symbolizer, image->identity.path, addr, mapping->start, location));
    location->name_may_come &= !is_other_vdso;
    return location->name || is_other_vdso ? 0 : name_from_file(symbolizer, location);
}

int symbolizer_locate(struct symbolizer *symbolizer, const struct process *process, uint64_t addr,
                      bool in_kernel, struct code_location *location)
{
    const struct mapping *mapping = in_kernel ? NULL : process_find(process, addr);
    struct image *image = in_kernel ? image_kernel(symbolizer->images)
                          : mapping ? mapping->image
                                    : NULL;
    uint64_t at = mapping ? mapping_offset(mapping, addr) : addr;
    const char *label = addr == GUEST_ADDRESS ? "[guest]" : "[unknown]";
    *location = (struct code_location){image, at, label, label, NULL, at};
    if (UNLIKELY(!in_kernel && is_runtime_address(addr)) && !image)
        return runtime_locate(symbolizer, addr, location);
    if (!image)
        return in_kernel ? -ENOMEM : 0;
    location->file = image_name(image);
    location->path = image->identity.path;
    location->name_may_come =
        has_stored_symbols(symbolizer) || image->kind == IMAGE_JIT || in_kernel;
    if (!mapping) {
        name_from_sections(symbolizer, location);
        TRY(kernel_locate(symbolizer, location));
    } else {
        TRY(name_in_process(symbolizer, process, mapping, addr, location));
    }
    location->name_may_come &= !location->name;
    if (mapping && location->name && streq(location->name, "_PyEval_EvalFrameDefault")) {
        symbolizer->saw_python |= !runtime_was_read(symbolizer, RUNTIME_PYTHON, process->pid);
        location->end = 0; /* so that each process is asked about */
    }
    return 0;
}

int symbolizer_peek(struct symbolizer *symbolizer, const struct process *process, uint64_t addr,
                    struct code_location *location)
{
    symbolizer->is_peeking = true;
    int rc = symbolizer_locate(symbolizer, process, addr, false, location);
    symbolizer->is_peeking = false;
    return rc;
}

size_t symbolizer_source(struct symbolizer *symbolizer, const struct code_location *location,
                         struct source_frame *frames)
{
    if (!location->image)
        return 0;
    if (location->function)
        return runtime_source(location, frames);
    if (location->image->kind == IMAGE_KERNEL)
        return kernel_source(symbolizer, location->offset, frames);
    symbolizer_open(symbolizer, location->image);
    struct image_lookup *lookup = image_lookup_of(symbolizer, location->image);
    /* For perf's recordings, the note on missing names already gives the reason. */
    if (has_stored_symbols(symbolizer) && location->image->kind == IMAGE_FILE &&
        !location->image->binary && lookup && !lookup->reported_lines) {
        lookup->reported_lines = true;
        error_keep_file_failure(
            failure_of(symbolizer),
            -vec_push(&symbolizer->missing_lines[lookup->reason], location->image->identity.path));
    }
    size_t count = source_at(location->image, location->offset, frames);
    enum source_fault fault = source_fault_of(location->image);
    if (lookup && fault > lookup->reported_fault) {
        lookup->reported_fault = fault;
        error_keep_file_failure(failure_of(symbolizer), -vec_push(&symbolizer->source_faults[fault],
                                                                  location->image->identity.path));
    }
    return count;
}

const char *symbolizer_why_no_source(struct symbolizer *symbolizer,
                                     const struct code_location *location)
{
    const struct image *image = location->image;
    const struct image_lookup *lookup = image ? image_lookup_of(symbolizer, image) : NULL;
    if (location->function)
        return "its runtime names no source file for it";
    if (!lookup || image->kind == IMAGE_JIT)
        return "only code from an ELF file has them";
    if (image->kind == IMAGE_KERNEL)
        return "give --vmlinux FILE, with debug information; code in modules has no lines";
    if (!image->binary)
        return missing_reason_text(lookup->reason);
    enum source_fault fault = source_fault_of(image);
    if (fault && fault != SOURCE_SPLIT_FILE_MISSING)
        return source_fault_text(fault);
    return "it has no debug information for this code; build it with -g, or install its debug "
           "symbols (-dbgsym, -debuginfo)";
}

void symbolizer_finish(struct symbolizer *symbolizer)
{
    files_add_notes(symbolizer);
    jit_add_notes(symbolizer);
}

size_t symbolizer_build_id(struct symbolizer *symbolizer, const struct image *image,
                           uint8_t id[BUILD_ID_BYTES])
{
    const struct file_identity *identity = image->kind == IMAGE_KERNEL
                                               ? kernel_identity(symbolizer) ?: &image->identity
                                               : &image->identity;
    /* An open file has been matched with the recording, and knows the length of a padded ID. */
    if (image->binary && image->binary->build_id_size) {
        memcpy(id, image->binary->build_id, BUILD_ID_BYTES);
        return image->binary->build_id_size;
    }
    struct build_id recorded = files_recorded_id(symbolizer, identity);
    memcpy(id, recorded.bytes, BUILD_ID_BYTES);
    return recorded.size;
}

int symbolizer_failure(const struct symbolizer *symbolizer)
{
    return symbolizer->arena.failed ? ENOMEM : image_table_failure(symbolizer->images);
}
