#include "stacks/v8/code.h"

#include "base/leb128.h"
#include "stacks/runtime/landmarks.h"
#include "stacks/v8/deopt.h"

enum {
    WORD = 8,
    CODE_ALIGNMENT = 16,
    PAGE_BYTES = 4096,
    HEAP_PAGE_BYTES = 256 << 10,
    KIND_MASK = 15,
    PATTERN_KIND = 3,
    MOST_INLININGS = 4096,
    NO_CODE_LIFE_NS = 200000000,
};

static void clear(struct v8_code *code)
{
    vec_fini(&code->inlinings);
    vec_fini(&code->places);
}

void v8_codes_fini(struct v8_codes *codes)
{
    vec_each(code, &codes->codes)
        clear(code);
    vec_fini(&codes->codes);
    map_fini(&codes->by_start);
    memset(codes, 0, sizeof *codes);
}

/* Its index plus one. */
static uint32_t place_at(const void *context, uint64_t addr)
{
    const struct v8_code *code = context;
    size_t count = vec_count_up_to(&code->places, offset, addr - code->start);
    return count && code->places.items[count - 1].offset == addr - code->start ? (uint32_t)count
                                                                               : 0;
}

struct v8_place v8_code_place(const struct v8_code *code, struct runtime_reader *reader,
                              const struct callee *callee)
{
    uint64_t pc = callee->pc;
    size_t count = 0;
    if (!code->is_sparse)
        count = vec_count_up_to(&code->places, offset, pc - !callee->is_interrupted - code->start);
    else if (!callee->is_interrupted)
        count = place_at(code, pc);
    if (code->is_sparse && !count) {
        count = landmark_after(&(struct landmarks){&reader->memory, ARCH_ABI, code->start,
                                                   code->start + code->size, place_at, code},
                               pc);
        if (code->inlines)
            reader->caveat = "in JavaScript that Maglev has compiled, the innermost inlined "
                             "function and the line are estimated from the next check or call";
    }
    return count ? code->places.items[count - 1] : (struct v8_place){0};
}

static int add_inlining(struct v8_code *code, const struct js_function *function)
{
    return vec_push(&code->inlinings, (struct v8_inlining){function ? function->number : 0,
                                                           function ? function->script : MAP_NONE});
}

static int read_inlinings(struct js_functions *functions, struct v8_heap *heap, uint64_t data,
                          struct v8_code *code)
{
    const struct v8_version *version = &v8_build_of(heap)->version;
    uint64_t outer = v8_item(heap, data, version->data_shared);
    uint64_t literals = v8_item(heap, data, version->data_literals);
    TRY(add_inlining(code, js_function_of_shared(functions, heap, outer)));
    GUARD(buf_fini) struct buf bytes = {0};
    v8_read_bytes(heap, v8_item(heap, data, version->data_inlinings), &bytes);
    struct cursor table = {buf_text(&bytes), bytes.len};
    while (table.left && code->inlinings.len < MOST_INLININGS) {
        uint64_t source = cursor_u64(&table);
        int32_t literal = (int32_t)cursor_u64(&table); /* negative for a call of itself */
        uint32_t caller = v8_source_inlining(source);
        if (caller >= code->inlinings.len)
            break;
        TRY(add_inlining(
            code, js_function_of_shared(functions, heap,
                                        literal < 0 ? outer : v8_item(heap, literals, literal))));
        vec_last(&code->inlinings)->caller = caller;
        vec_last(&code->inlinings)->caller_line =
            v8_source_line(&functions->scripts, code->inlinings.items[caller].script, source);
    }
    return 0;
}

static int read_places(const struct js_functions *functions, struct cursor table,
                       struct v8_code *code)
{
    for (struct v8_position position = {-1}; v8_position_next(&table, &position);) {
        struct v8_place place = {position.code_offset < 0 ? 0 : (uint32_t)position.code_offset,
                                 v8_source_inlining(position.source)};
        if (place.inlining >= code->inlinings.len)
            break;
        place.line = v8_source_line(&functions->scripts,
                                    code->inlinings.items[place.inlining].script, position.source);
        TRY(vec_push(&code->places, place));
    }
    return 0;
}

/* The table has the size of the prologue's machine code, and then that of each bytecode's. */
static int read_baseline_places(struct v8_heap *heap, struct cursor table, struct v8_code *code)
{
    enum {
        PREFIXES =
            4 /* that widen the next one's operands: twice for an even one, else four times */
    };
    const struct v8_build *build = v8_build_of(heap);
    GUARD(buf_fini) struct buf bytes = {0};
    if (!build->bytecode_count ||
        !remote_read_buf(&heap->reader->memory, code->bytecode - 1 + build->version.bytecode_start,
                         v8_smi(v8_field(heap, code->bytecode, V8_LENGTH)), &bytes))
        return bytes.failed ? -ENOMEM : 0;
    TRY(vec_push(&code->places, (struct v8_place){0}));
    uint64_t offset = cursor_uleb(&table);
    for (size_t at = 0; at < bytes.len && table.left; offset += cursor_uleb(&table)) {
        TRY(vec_push(&code->places, (struct v8_place){(uint32_t)offset, 0, (uint32_t)at}));
        uint8_t first = (uint8_t)bytes.data[at];
        size_t scale = first < PREFIXES ? 1 + first % 2 : 0;
        at += scale > 0;
        uint8_t operation = (uint8_t)bytes.data[at];
        at += operation < build->bytecode_count
                  ? build->bytecode_sizes[scale * build->bytecode_count + operation]
                  : bytes.len;
    }
    return 0;
}

static int describe(struct js_functions *functions, struct v8_heap *heap,
                    const struct remote_struct *object, struct v8_code *code)
{
    const struct v8_version *version = &v8_build_of(heap)->version;
    uint64_t data = remote_field(object, version->code_data, WORD);
    if (code->kind == V8_OTHER || code->kind == V8_PATTERN)
        return 0;
    GUARD(buf_fini) struct buf bytes = {0};
    v8_read_bytes(heap, remote_field(object, version->code_positions, WORD), &bytes);
    struct cursor table = {buf_text(&bytes), bytes.len};
    if (code->kind == V8_BASELINE) {
        code->bytecode = js_find_bytecode(heap, data);
        return read_baseline_places(heap, table, code);
    }
    TRY(read_inlinings(functions, heap, data, code));
    code->inlines = code->inlinings.len > 1;
    code->is_sparse = !table.left;
    return code->is_sparse ? v8_read_deopt_places(functions, heap, data, code)
                           : read_places(functions, table, code);
}

/* Fills in the size, the identity and the kind. */
static void read_header(struct v8_heap *heap, struct remote_struct *object, struct v8_code *code)
{
    const struct v8_build *build = v8_build_of(heap);
    const struct v8_version *version = &build->version;
    uint64_t stream = code->start - version->stream_start + 1;
    uint64_t own = version->stream_code ? v8_field(heap, stream, version->stream_code) : stream;
    if (!v8_has_type(heap, stream, V8_STREAM_TYPE) ||
        !remote_read_struct(&heap->reader->memory, own - 1, 64, object) ||
        v8_map_type(heap, remote_field(object, 0, WORD)) != build->constants[V8_CODE_TYPE])
        return;
    uint64_t kind = remote_field(object, version->code_flags, 1) & KIND_MASK;
    uint64_t baseline = build->constants[V8_BASELINE_KIND];
    uint64_t data = remote_field(object, version->code_data, WORD);
    code->size = remote_field(object, version->code_size, 4);
    code->kind = kind == PATTERN_KIND ? V8_PATTERN
                 : kind < baseline    ? V8_OTHER
                 : kind == baseline   ? V8_BASELINE
                                      : V8_OPTIMIZED;
    uint64_t id = code->kind == V8_OPTIMIZED ? v8_item(heap, data, version->data_id) : data;
    code->identity = hash_word(id ^ code->size << 8 ^ kind) | 1;
}

static void refresh(struct v8_codes *codes, struct js_functions *functions, struct v8_heap *heap,
                    struct v8_code *code)
{
    struct remote_struct object;
    struct v8_code fresh = {code->start};
    read_header(heap, &object, &fresh);
    if (fresh.identity == code->identity || heap->reader->memory.is_gone)
        return;
    clear(code);
    *code = fresh;
    heap->doubted_at = heap->reader->now;
    if (code->identity)
        runtime_keep(heap->reader, describe(functions, heap, &object, code));
    codes->bytes += code->places.cap * sizeof *code->places.items +
                    code->inlinings.cap * sizeof *code->inlinings.items;
}

/* No table lists the code, so this looks back for the map that begins each piece. */
static uint64_t find_start(struct v8_codes *codes, struct v8_heap *heap, uint64_t addr)
{
    const struct v8_build *build = v8_build_of(heap);
    for (uint64_t end = addr / CODE_ALIGNMENT * CODE_ALIGNMENT; end % HEAP_PAGE_BYTES;) {
        uint64_t start = (end - 1) / PAGE_BYTES * PAGE_BYTES;
        uint64_t words[PAGE_BYTES / WORD];
        if (!remote_read(&heap->reader->memory, start, words, end - start))
            return 0;
        while (end > start) {
            end -= CODE_ALIGNMENT;
            uint64_t word = words[(end - start) / WORD];
            if (!codes->stream_map && v8_map_type(heap, word) == build->constants[V8_STREAM_TYPE])
                codes->stream_map = word;
            /* A process with worker threads may have several. */
            if (codes->stream_map &&
                word % HEAP_PAGE_BYTES == codes->stream_map % HEAP_PAGE_BYTES &&
                v8_map_type(heap, word) == build->constants[V8_STREAM_TYPE])
                return end + build->version.stream_start;
        }
    }
    return 0;
}

static uint32_t find_entry(struct v8_codes *codes, struct runtime_reader *reader, uint64_t start)
{
    uint32_t index = start ? map_get(&codes->by_start, start) : MAP_NONE;
    if (!start || index != MAP_NONE)
        return index;
    index = (uint32_t)codes->codes.len;
    codes->bytes += 2 * sizeof(struct v8_code);
    return runtime_keep(reader, vec_push(&codes->codes, (struct v8_code){start})
                                    ?: map_put(&codes->by_start, start, index))
               ? index
               : MAP_NONE;
}

static bool covers(const struct v8_code *code, uint64_t addr)
{
    return code->identity && addr - code->start < code->size;
}

struct v8_code *v8_codes_find(struct v8_codes *codes, struct js_functions *functions,
                              struct v8_heap *heap, uint64_t addr)
{
    struct runtime_reader *reader = heap->reader;
    uint64_t key = addr / CODE_ALIGNMENT;
    struct v8_slot *slot = &codes->slots[hash_word(key) >> (64 - V8_SLOT_BITS)];
    bool is_known = slot->key == key;
    if (is_known && slot->index == MAP_NONE && slot->time >= heap->doubted_at &&
        reader->now - slot->time < NO_CODE_LIFE_NS)
        return NULL;
    struct v8_code *known =
        is_known && slot->index < codes->codes.len && covers(&codes->codes.items[slot->index], addr)
            ? &codes->codes.items[slot->index]
            : NULL;
    if (known && v8_is_recent(heap, slot->time))
        return known;
    /* Freed code may keep its header, so the nearest one has to be sought again. */
    uint64_t start = find_start(codes, heap, addr);
    if (reader->memory.is_gone) /* the last samples are unwound after the exit */
        return known;
    *slot = (struct v8_slot){key, reader->now, find_entry(codes, reader, start)};
    if (slot->index == MAP_NONE)
        return NULL;
    struct v8_code *code = &codes->codes.items[slot->index];
    refresh(codes, functions, heap, code);
    return covers(code, addr) ? code : NULL;
}
