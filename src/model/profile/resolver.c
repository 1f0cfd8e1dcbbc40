#include "model/profile/resolver.h"

#include "stacks/runtime/plumbing.h"
#include "symbols/image/binary.h"
#include "symbols/image/debug_file.h"
#include "symbols/image/demangle.h"
#include "symbols/image/short_names.h"

/* A symbol, or one offset of it if lines or inlined calls are kept. Processes share the entry. */
struct resolved_symbol {
    const struct image *image;
    const char *name, *file;
    uint64_t offset;
    uint32_t resolved; /* to locations without addresses */
};

/* What tells one mapping from another, and what is needed to find its build ID. */
struct mapping_origin {
    struct image *image;
    const char *path;
    uint64_t start, limit, file_offset;
    uint64_t addr; /* the first that fell in it */
};

struct unnamed_location {
    struct code_location code;
    uint32_t location;
};

void resolver_fini(struct location_resolver *resolver)
{
    vec_fini(&resolver->symbols);
    vec_fini(&resolver->origins);
    interner_fini(&resolver->symbol_index);
    interner_fini(&resolver->origin_index);
    vec_fini(&resolver->inline_lists);
    vec_fini(&resolver->unnamed);
}

int resolve_root(struct location_resolver *resolver, const struct replayed_sample *sampled,
                 uint32_t *location)
{
    struct profile *profile = resolver->profile;
    const struct thread *thread = sampled->thread;
    bool by_cpu = profile->keep & KEEP_CPUS && profile->events.items[sampled->event].has_cpus;
    int32_t cpu = by_cpu ? (int32_t)sampled->sample.cpu : -1;
    struct root_slot *slot =
        &resolver->roots[((uint32_t)thread->tid * 7 + (uint32_t)cpu) % ROOT_CACHE_SLOTS];
    if (slot->thread != thread || slot->tid != thread->tid || slot->cpu != cpu ||
        memcmp(slot->comm, thread->comm, sizeof slot->comm) != 0) {
        struct label_set labels = {thread->comm, .pid = -1, .tid = -1, .cpu = cpu};
        if (profile->keep & KEEP_THREADS) {
            labels.pid = (int32_t)sampled->sample.pid;
            labels.tid = thread->tid;
        }
        TRY(intern_root(&profile->table, labels, &profile->arena, &slot->location));
        slot->thread = thread;
        slot->tid = thread->tid;
        slot->cpu = cpu;
        memcpy(slot->comm, thread->comm, sizeof slot->comm);
    }
    *location = slot->location;
    return 0;
}

/* The function at a place, still with its mangled name, which is NULL if it has none. */
static struct function function_at(const struct code_location *code)
{
    if (!code->image)
        return (struct function){.file = "", .path = "", .unnamed = true};
    const struct runtime_function *own = code->function;
    if (own)
        return (struct function){code->name,
                                 .file = code->file,
                                 .path = code->path,
                                 .of_runtime = true,
                                 .is_standard =
                                     own->runtime &&
                                     plumbing_is_standard(own->runtime, own->name, own->source),
                                 .first_line = own->first_line};
    return (struct function){code->name, .file = code->file, .path = code->path,
                             .in_kernel = code->image->kind == IMAGE_KERNEL,
                             .unnamed = !code->name};
}

const char *profile_shown_name(const struct profile *profile, const char *symbol,
                               struct arena *arena)
{
    return profile->keep & KEEP_MANGLED ? symbol
                                        : demangle(symbol, profile->keep & KEEP_PARAMETERS, arena);
}

/* Gives the function the names that are shown, and interns it. */
static int add_function(struct profile *profile, struct function function,
                        const struct code_location *code, uint32_t *index)
{
    GUARD(arena_fini) struct arena scratch = {0};
    bool full = profile->keep & KEEP_PARAMETERS;
    if (function.unnamed)
        function.name = code_location_label(code, &scratch);
    else if (!function.of_runtime)
        function.name = profile_shown_name(profile, function.name, &scratch);
    if (code->image && code->image->kind == IMAGE_JIT && !(profile->keep & KEEP_MANGLED))
        function.name = name_without_tier(function.name, &scratch);
    function.brief =
        full || function.of_runtime ? function.name : name_brief(function.name, &scratch);
    if (scratch.failed)
        return -ENOMEM;
    return intern_function(&profile->table, function, &profile->arena, index);
}

/* A runtime's frame has its line in place of an address. */
static bool keeps_lines(const struct profile *profile, const struct code_location *code)
{
    return profile->keep & KEEP_LINES ||
           (code->function && profile->keep & (KEEP_ADDRESSES | KEEP_OFFSETS));
}

/* 0 unless the function begins in that source file. */
static uint32_t find_first_line(struct location_resolver *resolver, struct code_location code,
                                const char *path)
{
    struct source_frame sources[LIMIT_SOURCE_FRAMES];
    code.offset = code.start;
    size_t count = symbolizer_source(resolver->replay->symbolizer, &code, sources);
    const struct source_frame *outer = count ? &sources[count - 1] : NULL;
    return outer && outer->path && path && streq(outer->path, path) ? outer->line : 0;
}

/* Adds a location for each source frame that is kept, and a list of them. */
static int add_inline_list(struct location_resolver *resolver, const struct code_location *code,
                           const struct source_frame *sources, size_t count, uint32_t *resolved)
{
    struct profile *profile = resolver->profile;
    if (resolver->inline_lists.len >= INLINE_LIST)
        return -ENOMEM;
    *resolved = INLINE_LIST | (uint32_t)resolver->inline_lists.len;
    /* Without inlined calls, the outer function gets the line of the instruction itself. */
    size_t kept = profile->keep & KEEP_INLINED ? count : 1;
    for (size_t i = kept; i-- > 0;) {
        struct function function = function_at(code);
        struct location_line line = {.inlined = i + 1 < kept};
        if (line.inlined) {
            function.name = sources[i].function ?: "[inlined]";
            function.unnamed = false;
        }
        if (keeps_lines(profile, code)) {
            function.source = sources[i].path;
            function.source_author = sources[i].author;
            line.number = sources[i].line;
        }
        if (profile->keep & KEEP_FIRST_LINES && !code->function && !line.inlined)
            function.first_line = find_first_line(resolver, *code, function.source);
        uint32_t location;
        TRY(add_function(profile, function, code, &line.function));
        TRY(intern_code(&profile->table, NO_MAPPING, 0, &line, 1, &location));
        TRY(vec_push(&resolver->inline_lists, location));
    }
    return vec_push(&resolver->inline_lists, NO_LOCATION);
}

static int retry_name_later(struct location_resolver *resolver, const struct code_location *code,
                            uint32_t location)
{
    return code->name_may_come
               ? vec_push(&resolver->unnamed, (struct unnamed_location){*code, location})
               : 0;
}

static int add_symbol(struct location_resolver *resolver, const struct code_location *code,
                      uint32_t *resolved)
{
    struct profile *profile = resolver->profile;
    struct symbolizer *symbolizer = resolver->replay->symbolizer;
    struct source_frame sources[LIMIT_SOURCE_FRAMES];
    size_t count = code->image && (keeps_lines(profile, code) || profile->keep & KEEP_INLINED)
                       ? symbolizer_source(symbolizer, code, sources)
                       : 0;
    if (count)
        return add_inline_list(resolver, code, sources, count, resolved);
    struct function function = function_at(code);
    if (profile->keep & KEEP_LINES)
        function.why_no_source = symbolizer_why_no_source(symbolizer, code);
    struct location_line line = {0};
    TRY(add_function(profile, function, code, &line.function));
    TRY(intern_code(&profile->table, NO_MAPPING, 0, &line, 1, resolved));
    return retry_name_later(resolver, code, *resolved);
}

static bool same_text(const char *a, const char *b)
{
    return a == b || (a && b && streq(a, b));
}

static bool same_symbol(const struct resolved_symbol *a, const struct resolved_symbol *b)
{
    return a->image == b->image && a->offset == b->offset && same_text(a->name, b->name) &&
           same_text(a->file, b->file);
}

static int resolve_symbol(struct location_resolver *resolver, const struct code_location *code,
                          uint32_t *resolved)
{
    struct resolved_symbol symbol = {code->image, code->name, code->file};
    if (code->image)
        symbol.offset =
            resolver->profile->keep & (KEEP_LINES | KEEP_INLINED) ? code->offset : code->start;
    uint64_t hash = hash_word(symbol.offset) + (code->image ? code->image->key : 0);
    uint32_t index = interner_find(&resolver->symbol_index, hash, i,
                                   same_symbol(&resolver->symbols.items[i], &symbol));
    if (index == INTERNER_NONE) {
        index = (uint32_t)resolver->symbols.len;
        TRY(add_symbol(resolver, code, &symbol.resolved));
        TRY(vec_push(&resolver->symbols, symbol));
        TRY(interner_add(&resolver->symbol_index, hash, index));
    }
    *resolved = resolver->symbols.items[index].resolved;
    return 0;
}

static bool same_origin(const struct mapping_origin *a, const struct mapping_origin *b)
{
    return a->image == b->image && a->start == b->start && a->limit == b->limit &&
           a->file_offset == b->file_offset && streq(a->path, b->path);
}

static int resolve_mapping(struct location_resolver *resolver, const struct process *process,
                           uint64_t addr, const struct code_location *code, uint32_t *index)
{
    struct mapping_origin origin = {code->image, code->path, .limit = UINT64_MAX, .addr = addr};
    const char *anchor = "";
    if (resolver->profile->keep & KEEP_OFFSETS) {
        origin.addr = code->offset;
    } else if (code->image->kind == IMAGE_KERNEL) {
        struct kernel_mapping range = symbolizer_kernel_mapping(resolver->replay->symbolizer, addr);
        if (range.start && range.start <= addr && addr < range.end) {
            origin.start = range.start;
            origin.limit = range.end;
            anchor = range.anchor ?: "";
        }
    } else {
        const struct mapping *range = process_find(process, addr);
        origin.start = range->start;
        origin.limit = range->end;
        origin.file_offset = range->file_off;
    }
    uint64_t hash = hash_word(hash_word(origin.start) + origin.limit) + code->image->key;
    *index = interner_find(&resolver->origin_index, hash, i,
                           same_origin(&resolver->origins.items[i], &origin));
    if (*index != INTERNER_NONE)
        return 0;
    *index = (uint32_t)resolver->origins.len;
    struct profile *profile = resolver->profile;
    /* As in perf, the kernel's path ends with the symbol at its start: "[kernel.kallsyms]_text". */
    const char *path = arena_printf(&profile->arena, "%s%s", code->path, anchor);
    TRY(vec_push(
        &profile->table.mappings,
        (struct profile_mapping){path, "", origin.start, origin.limit, origin.file_offset}));
    TRY(vec_push(&resolver->origins, origin));
    return interner_add(&resolver->origin_index, hash, *index);
}

/* Replaces what the symbol resolved to by one location that has the address and all the lines. */
static int add_address(struct location_resolver *resolver, const struct process *process,
                       uint64_t addr, const struct code_location *code, uint32_t *resolved)
{
    struct location_table *table = &resolver->profile->table;
    bool has_source = *resolved & INLINE_LIST;
    const uint32_t single[] = {*resolved, NO_LOCATION};
    const uint32_t *list =
        has_source ? &resolver->inline_lists.items[*resolved ^ INLINE_LIST] : single;
    struct location_line lines[LIMIT_SOURCE_FRAMES];
    size_t first = ARRAY_LEN(lines);
    for (; *list != NO_LOCATION; list++)
        lines[--first] = table->lines.items[table->locations.items[*list].first_line];
    uint32_t mapping = NO_MAPPING;
    bool by_offset = resolver->profile->keep & KEEP_OFFSETS;
    /* A 32-bit process has another vDSO than the one that its image would open. */
    if (code->image && !(by_offset && code->image->kind == IMAGE_VDSO && addr <= UINT32_MAX))
        TRY(resolve_mapping(resolver, process, addr, code, &mapping));
    /* Generated code cannot be read, and in `top` its addresses would pile up. */
    if (by_offset)
        addr = mapping == NO_MAPPING || code->image->kind == IMAGE_JIT ? 0 : code->offset;
    size_t known = table->locations.len;
    TRY(intern_code(table, mapping, addr, lines + first, ARRAY_LEN(lines) - first, resolved));
    return *resolved < known || has_source ? 0 : retry_name_later(resolver, code, *resolved);
}

/* Fills the slots near the offset whose first byte is in its function. */
static void add_spans(struct location_resolver *resolver, const struct code_location *code,
                      uint32_t resolved)
{
    enum {
        REACH = 8 * SPAN_BYTES
    };
    struct span_slot span = {code->image->index + 1, (uint32_t)code->start,
                             (uint32_t)(code->end - code->start), resolved};
    uint64_t first = code->offset - min_u64(code->offset - code->start, REACH);
    uint64_t end = min_u64(code->end, code->offset + REACH);
    for (uint64_t at = first + -first % SPAN_BYTES; at < end; at += SPAN_BYTES) {
        size_t slot = span_slot_of((struct image_offset){at, span.image});
        resolver->spans[slot] = span;
    }
    resolver->has_spans = true;
}

static int resolve_uncached(struct location_resolver *resolver, const struct process *process,
                            const struct stack_frame *frame, uint32_t *resolved)
{
    uint64_t addr = frame_instruction(frame);
    struct code_location code;
    TRY(symbolizer_locate(resolver->replay->symbolizer, process, addr, frame->kind == FRAME_KERNEL,
                          &code));
    TRY(resolve_symbol(resolver, &code, resolved));
    if (code.end && code.end <= UINT32_MAX &&
        !(resolver->profile->keep & (KEEP_LINES | KEEP_INLINED | KEEP_ADDRESSES | KEEP_OFFSETS)))
        add_spans(resolver, &code, *resolved);
    return resolver->profile->keep & (KEEP_ADDRESSES | KEEP_OFFSETS) && !code.function
               ? add_address(resolver, process, addr, &code, resolved)
               : 0;
}

int resolve_frame_slowly(struct location_resolver *resolver, const struct process *process,
                         const struct stack_frame *frame, uint32_t *resolved)
{
    struct address_slot wanted = {frame_instruction(frame), address_space(process, frame)};
    struct address_slot *first =
        &resolver->addresses[address_first_slot(wanted.addr, wanted.space)];
    struct address_slot *slot = first;
    while (slot < first + ADDRESS_CACHE_WAYS - 1 && slot->space &&
           (slot->addr != wanted.addr || slot->space != wanted.space))
        slot++;
    if (slot->addr == wanted.addr && slot->space == wanted.space)
        wanted = *slot;
    else
        TRY(resolve_uncached(resolver, process, frame, &wanted.resolved));
    /* The entry moves to its first slot, where resolve_frame() looks. */
    *slot = *first;
    *first = wanted;
    *resolved = wanted.resolved;
    return 0;
}

static uint32_t *new_identity_array(size_t count)
{
    uint32_t *array = calloc(count, sizeof *array);
    for (size_t i = 0; array && i < count; i++)
        array[i] = (uint32_t)i;
    return array;
}

int resolver_retry_names(struct location_resolver *resolver, uint32_t **replacements)
{
    struct profile *profile = resolver->profile;
    size_t kept = 0;
    *replacements = NULL;
    vec_each(unnamed, &resolver->unnamed) {
        struct code_location *code = &unnamed->code;
        uint64_t start = code->start;
        TRY(symbolizer_retry(resolver->replay->symbolizer, code));
        if (!code->name && code->start == start) {
            resolver->unnamed.items[kept++] = *unnamed;
            continue;
        }
        if (!*replacements && !(*replacements = new_identity_array(profile->table.locations.len)))
            return -ENOMEM;
        struct location old = profile->table.locations.items[unnamed->location];
        struct location_line line = {0};
        TRY(add_function(profile, function_at(code), code, &line.function));
        TRY(intern_code(&profile->table, old.mapping, old.address, &line, 1,
                        &(*replacements)[unnamed->location]));
    }
    resolver->unnamed.len = kept;
    if (*replacements) {
        memset(resolver->addresses, 0, sizeof resolver->addresses);
        memset(resolver->spans, 0, sizeof resolver->spans);
    }
    return *replacements != NULL;
}

struct image *resolver_image(const struct location_resolver *resolver, uint32_t mapping)
{
    return resolver->origins.items[mapping].image;
}

static uint64_t load_bias_of(const struct mapping_origin *origin)
{
    const struct binary *binary = origin->image->binary;
    uint64_t file_off = origin->addr - origin->start + origin->file_offset;
    uint64_t elf_vaddr;
    return binary && binary_to_vaddr(binary, file_off, &elf_vaddr) ? origin->addr - elf_vaddr : 0;
}

void resolver_complete_mappings(struct location_resolver *resolver)
{
    struct profile *profile = resolver->profile;
    struct symbolizer *symbolizer = resolver->replay->symbolizer;
    if (profile->keep & KEEP_OFFSETS)
        return;
    for (size_t i = 0; i < resolver->origins.len; i++) {
        const struct mapping_origin *origin = &resolver->origins.items[i];
        struct profile_mapping *mapping = &profile->table.mappings.items[i];

        struct build_id_text text;
        if (origin->image->kind == IMAGE_KERNEL) {
            struct kernel_mapping range = symbolizer_kernel_mapping(symbolizer, origin->addr);
            build_id_text(&text, range.build_id, range.build_id_size);
        } else {
            symbolizer_open(symbolizer, origin->image);
            mapping->load_bias = load_bias_of(origin);
            uint8_t id[BUILD_ID_BYTES];
            build_id_text(&text, id, symbolizer_build_id(symbolizer, origin->image, id));
        }
        if (!streq(mapping->build_id, text.text))
            mapping->build_id = arena_strdup(&profile->arena, text.text);
    }
}
