#include "symbols/image/go_table.h"

#include "base/leb128.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum {
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_SP = 2,
    PCDATA_INLINE_INDEX = 2,
    FUNCDATA_INLINE_TREE = 3,
    MOST_VALUES = 1 << 16, /* of one function's table that are searched */
    CHECKED_FUNCTIONS = 512,
    ENOUGH_FITTING = 64,
};

static struct cursor from(struct cursor bytes, uint64_t offset)
{
    cursor_take(&bytes, offset);
    return bytes;
}

bool go_table_parse(struct go_table *table, struct cursor bytes)
{
    struct cursor head = bytes;
    struct {
        uint32_t magic;
        uint16_t zero;
        uint8_t quantum, word;
    } id;
    cursor_copy(&head, &id, sizeof id);
    if (head.failed || (id.magic != MAGIC_1_18 && id.magic != MAGIC_1_20) || id.zero ||
        (id.quantum != 1 && id.quantum != 4) || (id.word != 4 && id.word != 8))
        return false;
    *table = (struct go_table){id.magic == MAGIC_1_20, id.quantum, .data = {""}};
    table->count = cursor_word(&head, id.word);
    cursor_word(&head, id.word); /* the number of files */
    table->text = cursor_word(&head, id.word);
    struct cursor *parts[] = {&table->names, &table->units, &table->files, &table->values,
                              &table->functions};
    array_each(part, parts) {
        **part = from(bytes, cursor_word(&head, id.word));
        head.failed |= (*part)->failed;
    }
    return !head.failed && table->count && table->count < table->functions.left / 8;
}

/* NULL unless a name of a sensible length is there. */
static const char *text_at(struct cursor texts, uint32_t offset)
{
    struct cursor text = from(texts, offset);
    text.left = min_u64(text.left, LIMIT_STORED_NAME);
    const char *found = cursor_text(&text);
    return text.failed || !*found ? NULL : found;
}

static uint32_t u32_at(struct cursor bytes, uint64_t index, uint32_t otherwise)
{
    bytes = from(bytes, index * sizeof(uint32_t));
    uint32_t value = cursor_u32(&bytes);
    return bytes.failed ? otherwise : value;
}

bool go_table_function(const struct go_table *table, size_t index, struct go_function *function)
{
    struct cursor bytes =
        from(table->functions, u32_at(table->functions, 2 * index + 1, UINT32_MAX));
    struct {
        uint32_t entry, name, arguments, defer_return, frame_sizes, files, lines, pcdata_count,
            unit;
    } head;
    struct {
        uint8_t id, flags, unused, funcdata_count;
    } tail;
    cursor_copy(&bytes, &head, sizeof head);
    cursor_take(&bytes, table->has_start_lines ? sizeof(uint32_t) : 0);
    cursor_copy(&bytes, &tail, sizeof tail);
    if (bytes.failed)
        return false;
    *function = (struct go_function){
        text_at(table->names, head.name),
        table->text + head.entry,
        table->text + u32_at(table->functions, 2 * index + 2, 0),
        tail.flags & FLAG_TOP_FRAME,
        tail.flags & FLAG_WRITES_SP,
        head.frame_sizes,
        head.files,
        head.lines,
        head.pcdata_count > PCDATA_INLINE_INDEX ? u32_at(bytes, PCDATA_INLINE_INDEX, 0) : 0,
        head.unit,
        tail.funcdata_count > FUNCDATA_INLINE_TREE
            ? u32_at(bytes, (uint64_t)head.pcdata_count + FUNCDATA_INLINE_TREE, UINT32_MAX)
            : UINT32_MAX,
    };
    return function->name && function->start < function->end;
}

bool go_table_find(const struct go_table *table, uint64_t elf_vaddr, struct go_function *function)
{
    size_t low = 0;
    for (size_t high = table->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (table->text + u32_at(table->functions, 2 * middle, 0) <= elf_vaddr)
            low = middle + 1;
        else
            high = middle;
    }
    return low && go_table_function(table, low - 1, function) && function->start <= elf_vaddr &&
           elf_vaddr < function->end;
}

/* A table of values is pairs of varints: the value's change, zigzag coded, and for how far it
 * holds. */
struct value_walk {
    struct cursor bytes;
    uint64_t end; /* of the current value's range */
    uint32_t value;
    unsigned steps;
};

static struct value_walk values_of(const struct go_table *table, const struct go_function *function,
                                   uint32_t offset)
{
    return (struct value_walk){offset ? from(table->values, offset) : (struct cursor){""},
                               function->start, UINT32_MAX};
}

static bool next_value(const struct go_table *table, struct value_walk *walk)
{
    uint32_t change = (uint32_t)cursor_uleb(&walk->bytes);
    walk->value += change >> 1 ^ -(change & 1);
    walk->end += cursor_uleb(&walk->bytes) * table->quantum;
    return !walk->bytes.failed && (change || !walk->steps) && walk->steps++ < MOST_VALUES;
}

/* Negative if the table has none there. */
static int32_t value_at(const struct go_table *table, const struct go_function *function,
                        uint32_t offset, uint64_t elf_vaddr)
{
    for (struct value_walk walk = values_of(table, function, offset); next_value(table, &walk);)
        if (elf_vaddr < walk.end)
            return (int32_t)walk.value;
    return -1;
}

bool go_table_frame_size(const struct go_table *table, const struct go_function *function,
                         uint64_t elf_vaddr, uint32_t *size)
{
    int32_t value = value_at(table, function, function->frame_sizes, elf_vaddr);
    *size = (uint32_t)value;
    return value >= 0;
}

/* Gives the inlined function's name, and an address whose line is that of the call. */
static const char *inlined_call(const struct go_table *table, const struct go_function *function,
                                uint32_t index, uint64_t *call)
{
    size_t words = table->has_start_lines ? 4 : 5;
    size_t name_at = index * words + (table->has_start_lines ? 1 : 3);
    struct cursor tree = from(table->data, function->inline_tree);
    uint32_t name = u32_at(tree, name_at, UINT32_MAX);
    *call = function->start + u32_at(tree, name_at + 1, UINT32_MAX);
    bool starts_name = name < table->names.left && (!name || !table->names.at[name - 1]);
    return starts_name && *call < function->end ? text_at(table->names, name) : NULL;
}

size_t go_table_source(const struct go_table *table, uint64_t elf_vaddr,
                       struct source_frame *frames)
{
    struct go_function function;
    if (!go_table_find(table, elf_vaddr, &function))
        return 0;
    for (size_t count = 0; count < LIMIT_SOURCE_FRAMES; count++) {
        int32_t file = value_at(table, &function, function.files, elf_vaddr);
        int32_t line = value_at(table, &function, function.lines, elf_vaddr);
        int32_t inlined = value_at(table, &function, function.inlines, elf_vaddr);
        if (file < 0 || line < 0)
            return 0;
        frames[count] = (struct source_frame){
            inlined < 0 ? function.name
                        : inlined_call(table, &function, (uint32_t)inlined, &elf_vaddr),
            text_at(table->files,
                    u32_at(table->units, (uint64_t)function.unit + (uint32_t)file, UINT32_MAX)),
            (uint32_t)line};
        if (inlined < 0 || !frames[count].function)
            return inlined < 0 ? count + 1 : 0;
    }
    return 0;
}

/* Negative if it has none. Neighbouring values differ, so it is the first value or the second. */
static int32_t first_inlined_call(const struct go_table *table, const struct go_function *function)
{
    struct value_walk walk = values_of(table, function, function->inlines);
    while (walk.steps < 2 && next_value(table, &walk))
        if ((int32_t)walk.value >= 0)
            return (int32_t)walk.value;
    return -1;
}

bool go_table_data_fits(const struct go_table *table)
{
    size_t fitting = 0;
    for (size_t i = 0; i < min_u64(table->count, CHECKED_FUNCTIONS) && fitting < ENOUGH_FITTING;
         i++) {
        struct go_function function;
        int32_t index =
            go_table_function(table, i, &function) ? first_inlined_call(table, &function) : -1;
        if (index < 0)
            continue;
        /* A call lies in a function that was inlined earlier, or in none. */
        uint64_t call;
        if (!inlined_call(table, &function, (uint32_t)index, &call) ||
            value_at(table, &function, function.inlines, call) >= index)
            return false;
        fitting++;
    }
    return fitting;
}
