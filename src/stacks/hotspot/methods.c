#include "stacks/hotspot/methods.h"

#include "base/bounds.h"
#include "stacks/hotspot/compressed.h"

enum {
    READ_DELAY_NS = 30000000 /* from a sample to the reading of what it refers to */
};

/* Where the parts of a method are. */
struct method_parts {
    uint64_t constant, pool, class_name, source_index;
    uint64_t name_index, code_size, size, flags;
    uint64_t class_mark;
};

void java_methods_fini(struct java_methods *methods)
{
    vec_each(method, &methods->methods)
        vec_fini(&method->lines);
    vec_fini(&methods->methods);
    map_fini(&methods->by_address);
    *methods = (struct java_methods){0};
}

/* A symbol's second half-word is a random hash, and its length follows. */
static uint64_t symbol_mark(struct remote *memory, uint64_t symbol)
{
    return remote_number(memory, symbol + 2, 4);
}

uint64_t java_class_mark(struct remote *memory, const struct vm_layout *layout, uint64_t class)
{
    uint64_t name = remote_word(memory, class + layout->class_name);
    return hash_word(name) + symbol_mark(memory, name);
}

static bool read_parts(struct remote *memory, const struct vm_layout *layout, uint64_t addr,
                       struct method_parts *parts)
{
    struct remote_struct constant;
    struct remote_struct pool;
    memory->failed = false;
    parts->constant = remote_word(memory, addr + layout->const_method);
    remote_read_struct(memory, parts->constant, layout->const_method_bytes, &constant);
    parts->pool = remote_field(&constant, layout->constants, 8);
    parts->name_index = remote_field(&constant, layout->name_index, 2);
    parts->code_size = remote_field(&constant, layout->code_size, 2);
    parts->size = remote_field(&constant, layout->const_size, 4) * sizeof(uint64_t);
    parts->flags = remote_field(&constant, layout->const_flags, 1);
    remote_read_struct(memory, parts->pool, layout->pool_bytes, &pool);
    parts->source_index = remote_field(&pool, layout->source_index, 2);
    parts->class_name =
        remote_word(memory, remote_field(&pool, layout->holder, 8) + layout->class_name);
    parts->class_mark = symbol_mark(memory, parts->class_name);
    return !memory->failed && parts->size >= layout->const_method_bytes + parts->code_size;
}

static void read_symbol(struct remote *memory, const struct vm_layout *layout, uint64_t symbol,
                        struct buf *text)
{
    remote_read_buf(memory, symbol + layout->symbol_body,
                    remote_number(memory, symbol + layout->symbol_length, 2), text);
}

static void read_pool_symbol(struct remote *memory, const struct vm_layout *layout, uint64_t pool,
                             uint64_t index, struct buf *text)
{
    read_symbol(memory, layout, remote_word(memory, pool + layout->pool_bytes + 8 * index), text);
}

static uint32_t name_method(struct runtime_reader *reader, const struct vm_layout *layout,
                            const struct method_parts *parts, uint32_t first_line)
{
    struct remote *memory = &reader->memory;
    GUARD(buf_fini) struct buf class = {0};
    GUARD(buf_fini) struct buf own = {0};
    GUARD(buf_fini) struct buf file = {0};
    read_symbol(memory, layout, parts->class_name, &class);
    read_pool_symbol(memory, layout, parts->pool, parts->name_index, &own);
    if (parts->source_index)
        read_pool_symbol(memory, layout, parts->pool, parts->source_index, &file);
    GUARD(buf_fini) struct buf name = {0};
    GUARD(buf_fini) struct buf source = {0};
    /* A hidden class, such as a lambda's, has its address in its name. */
    const char *path = buf_text(&class);
    const char *end = strstr(path, "+0x") ?: path + strlen(path);
    for (const char *at = path; at < end; at++)
        buf_putc(&name, (char)(*at == '/' ? '.' : *at));
    buf_printf(&name, ".%s", buf_text(&own));
    const char *slash = memrchr(path, '/', (size_t)(end - path));
    if (file.len)
        buf_printf(&source, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, file.data);
    bool is_short = class.failed || own.failed || file.failed || name.failed || source.failed;
    return runtime_keep(reader, is_short ? -ENOMEM : 0) && !memory->failed && class.len && own.len
               ? runtime_name_function(reader, name.data, buf_text(&source), first_line)
               : 0;
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct line_start *)a)->position,
                   ((const struct line_start *)b)->position);
}

/* Each step of the table is one byte if it is small, and otherwise two numbers after a mark. */
static int decode_lines(struct cursor table, uint64_t version, line_vec *lines)
{
    struct line_start start = {0};
    for (;;) {
        uint8_t step;
        cursor_copy(&table, &step, 1);
        if (!step)
            break;
        bool is_long = step == UINT8_MAX;
        start.position += is_long ? (uint32_t)compressed_take_signed(&table, version) : step >> 3U;
        start.line += is_long ? (uint32_t)compressed_take_signed(&table, version) : step & 7U;
        TRY(vec_push(lines, start));
    }
    vec_sort(lines, compare_starts);
    return 0;
}

static void describe_method(struct runtime_reader *reader, const struct vm_layout *layout,
                            const struct method_parts *parts, struct java_method *method)
{
    enum {
        HAS_LINES = 1,
        MOST_LINE_BYTES = 1 << 18
    };
    method->bytecode = parts->constant + layout->const_method_bytes;
    method->bytecode_size = (uint32_t)parts->code_size;
    method->lines.len = 0;
    GUARD(buf_fini) struct buf table = {0};
    uint64_t start = method->bytecode + parts->code_size;
    if (parts->flags & HAS_LINES)
        remote_read_buf(&reader->memory, start,
                        min_u64(parts->constant + parts->size - start, MOST_LINE_BYTES), &table);
    runtime_keep(reader, table.failed ? -ENOMEM
                                      : decode_lines((struct cursor){buf_text(&table), table.len},
                                                     layout->version, &method->lines));
    method->function = name_method(reader, layout, parts, lines_find(&method->lines, 0));
}

static struct java_method *find_entry(struct java_methods *methods, struct runtime_reader *reader,
                                      uint64_t addr)
{
    if (methods->bytes > LIMIT_RUNTIME_CACHE / 2)
        java_methods_fini(methods);
    uint32_t index = map_get(&methods->by_address, addr);
    if (index != MAP_NONE)
        return &methods->methods.items[index];
    methods->bytes += 2 * sizeof(struct java_method);
    return runtime_keep(reader, vec_push(&methods->methods, (struct java_method){0})
                                    ?: map_put(&methods->by_address, addr,
                                               (uint32_t)methods->methods.len - 1))
               ? vec_last(&methods->methods)
               : NULL;
}

static uint64_t identify(const struct method_parts *parts)
{
    const uint64_t words[] = {parts->constant,   parts->pool,         parts->class_name,
                              parts->class_mark, parts->source_index, parts->name_index,
                              parts->code_size,  parts->size};
    uint64_t identity = HASH_START;
    array_each(word, words)
        identity = hash_word(identity ^ *word);
    return identity;
}

static void refresh(struct java_methods *methods, struct runtime_reader *reader,
                    const struct vm_layout *layout, uint64_t addr, struct java_method *method)
{
    struct method_parts parts;
    method->checked_at = reader->now;
    if (!read_parts(&reader->memory, layout, addr, &parts)) {
        if (!reader->memory.is_gone) /* the last samples are unwound after the exit */
            method->function = 0;
        return;
    }
    uint64_t identity = identify(&parts);
    size_t before = method->lines.cap;
    if (!method->function || identity != method->identity)
        describe_method(reader, layout, &parts, method);
    if (method->identity && identity != method->identity)
        method->doubted_until = reader->now + READ_DELAY_NS;
    method->identity = identity;
    methods->bytes += (method->lines.cap - before) * sizeof *method->lines.items;
}

const struct java_method *java_methods_find(struct java_methods *methods,
                                            struct runtime_reader *reader,
                                            const struct vm_layout *layout, uint64_t addr)
{
    struct java_method *method = addr % 8 ? NULL : find_entry(methods, reader, addr);
    if (!method)
        return NULL;
    if (!method->function || method->checked_at < methods->stale_before ||
        reader->now - method->checked_at >= runtime_answer_life(reader))
        refresh(methods, reader, layout, addr, method);
    return method->function && reader->now >= method->doubted_until ? method : NULL;
}
