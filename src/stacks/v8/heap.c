#include "stacks/v8/heap.h"

#include "stacks/runtime/text.h"

enum {
    MAP_TYPE = 12,
    MOST_ARRAY_BYTES = 4 << 20,
    MOST_NAME_CHARACTERS = 1024,
    MOST_STRING_PARTS = 4096,
    MOST_PENDING_PARTS = 64,

    STRING_LENGTH = 12,
    STRING_FIRST = 16, /* its characters, or the string that has them */
    STRING_SECOND = 24,
    /* Bits of a string's type. */
    STRING_SHAPE = 7,
    STRING_ONE_BYTE = 8,
    STRING_UNCACHED = 16,
};

enum string_shape {
    SHAPE_SEQUENTIAL,
    SHAPE_JOINED,
    SHAPE_EXTERNAL,
    SHAPE_SLICED,
    SHAPE_FORWARDED = 5,
};

struct string_part {
    uint64_t string, skipped, length;
};

struct name_reading {
    struct v8_heap *heap;
    struct buf *to;
    uint64_t left;
};

uint64_t v8_field(struct v8_heap *heap, uint64_t object, uint64_t offset)
{
    return v8_is_object(object) ? remote_word(&heap->reader->memory, object - 1 + offset) : 0;
}

uint32_t v8_map_type(struct v8_heap *heap, uint64_t map)
{
    enum {
        FIRST_PROGRAM_TYPE = 1024
    };
    struct known_map *known = &heap->maps[(hash_word(map) >> 32) % ARRAY_LEN(heap->maps)];
    if (!v8_is_object(map))
        return V8_NO_TYPE;
    if (known->map == map)
        return known->type;
    /* The map of a map is its own map. */
    uint64_t meta = v8_field(heap, map, 0);
    uint16_t type;
    if (!meta || v8_field(heap, meta, 0) != meta ||
        !remote_read(&heap->reader->memory, map - 1 + MAP_TYPE, &type, sizeof type))
        return V8_NO_TYPE;
    if (type < FIRST_PROGRAM_TYPE)
        *known = (struct known_map){map, type};
    return type;
}

bool v8_read_bytes(struct v8_heap *heap, uint64_t array, struct buf *to)
{
    uint64_t length = v8_field(heap, array, V8_LENGTH);
    bool is_read = v8_is_object(array) && v8_is_smi(length) && v8_smi(length) <= MOST_ARRAY_BYTES &&
                   remote_read_buf(&heap->reader->memory, array - 1 + V8_ITEMS, v8_smi(length), to);
    return runtime_keep(heap->reader, to->failed ? -ENOMEM : 0) && is_read;
}

static uint64_t string_length(struct v8_heap *heap, uint64_t string)
{
    return v8_field(heap, string, STRING_LENGTH - 4) >> 32;
}

bool v8_string_each(struct v8_heap *heap, uint64_t string, v8_run_visitor *visit, void *context)
{
    struct string_part pending[MOST_PENDING_PARTS] = {{string, 0, string_length(heap, string)}};
    size_t count = 1;
    for (int step = 0; count && step < MOST_STRING_PARTS; step++) {
        struct string_part part = pending[--count];
        uint32_t type = v8_type(heap, part.string);
        uint32_t shape = type & STRING_SHAPE;
        uint64_t width = type & STRING_ONE_BYTE ? 1 : 2;
        if (type >= V8_FIRST_NONSTRING || count + 2 > MOST_PENDING_PARTS ||
            (shape == SHAPE_EXTERNAL && type & STRING_UNCACHED))
            return false;
        uint64_t first = shape == SHAPE_SEQUENTIAL ? 0 : v8_field(heap, part.string, STRING_FIRST);
        uint64_t second = shape == SHAPE_SEQUENTIAL || shape == SHAPE_FORWARDED
                              ? 0
                              : v8_field(heap, part.string, STRING_SECOND);
        if (shape == SHAPE_SEQUENTIAL || shape == SHAPE_EXTERNAL) {
            uint64_t addr = shape == SHAPE_EXTERNAL ? second : part.string - 1 + STRING_FIRST;
            if (part.length &&
                !visit(context, (struct v8_run){addr + part.skipped * width, part.length, width}))
                return false;
        } else if (shape == SHAPE_JOINED) {
            /* Only a flat string is sliced, so nothing is skipped in the second half. */
            uint64_t half = min_u64(string_length(heap, first), part.length);
            if (half < part.length)
                pending[count++] = (struct string_part){second, 0, part.length - half};
            pending[count++] = (struct string_part){first, part.skipped, half};
        } else {
            pending[count++] =
                (struct string_part){first, part.skipped + v8_smi(second), part.length};
        }
    }
    return !count;
}

static bool add_run(void *context, struct v8_run run)
{
    struct name_reading *reading = context;
    char bytes[2 * MOST_NAME_CHARACTERS];
    uint64_t length = min_u64(run.length, reading->left);
    reading->left -= length;
    if (length && !remote_read(&reading->heap->reader->memory, run.addr, bytes, length * run.width))
        return false;
    runtime_text_add(reading->to, (struct cursor){bytes, length * run.width}, run.width);
    return true;
}

bool v8_string_read(struct v8_heap *heap, uint64_t string, struct buf *to)
{
    return v8_string_each(heap, string, add_run,
                          &(struct name_reading){heap, to, MOST_NAME_CHARACTERS});
}
