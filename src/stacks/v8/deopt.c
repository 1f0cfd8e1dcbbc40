#include "stacks/v8/deopt.h"

#include "base/bounds.h"
#include "base/leb128.h"

/* A description is a series of operations. These are their numbers in V8 13.6. */
enum {
    LAST_INTERPRETED_FRAME = 1,
    FIRST_BEGIN = 14,
    LAST_BEGIN = 15,
    REPEAT =
        44, /* so many operations of an earlier description; larger codes have the count in them */
};

static const uint8_t operand_counts[REPEAT + 1] = {6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3,
                                                   3, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
                                                   1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1};

enum {
    EXIT_BYTES = 4, /* a call that gives the code up */
    MOST_POINTS = 8192,
    MOST_OPERATIONS = 1 << 20, /* of all of them */
    CACHED_LITERALS = 64,
};

struct deopt_point {
    uint64_t bytecode_offset, description, exit;
};

struct deopt_operation {
    unsigned code;
    uint64_t operands[2];
};

struct deopt_reading {
    struct js_functions *functions;
    struct v8_heap *heap;
    struct v8_code *code;
    uint64_t literals;
    struct buf descriptions, points;
    size_t operations;
    struct {
        uint64_t literal; /* plus one */
        uint32_t function;
    } known[CACHED_LITERALS];
};

static void reading_fini(struct deopt_reading *reading)
{
    buf_fini(&reading->descriptions);
    buf_fini(&reading->points);
}

static struct deopt_operation take_operation(struct cursor *bytes)
{
    uint8_t code;
    cursor_copy(bytes, &code, 1);
    if (code > REPEAT)
        return (struct deopt_operation){REPEAT, {code - REPEAT - 1U}};
    struct deopt_operation operation = {bytes->failed ? FIRST_BEGIN : code};
    for (size_t i = 0; i < operand_counts[code]; i++) {
        uint64_t operand = cursor_uleb(bytes);
        if (i < ARRAY_LEN(operation.operands))
            operation.operands[i] = operand;
    }
    return operation;
}

static const struct js_function *function_of(struct deopt_reading *reading, uint64_t literal)
{
    struct js_functions *functions = reading->functions;
    __auto_type known = &reading->known[literal % CACHED_LITERALS];
    if (known->literal != literal + 1) {
        const struct js_function *function = js_function_of_shared(
            functions, reading->heap, v8_item(reading->heap, reading->literals, literal));
        if (!function)
            return NULL;
        known->literal = literal + 1;
        known->function = (uint32_t)(function - functions->functions.items);
    }
    return &functions->functions.items[known->function];
}

/* Frames come from the outermost, which is the compiled function's own. A sign is the lowest bit.
 */
static int add_frame(struct deopt_reading *reading, const struct deopt_operation *frame,
                     size_t depth, struct v8_place *place)
{
    struct v8_code *code = reading->code;
    const struct js_function *function = function_of(reading, frame->operands[1] >> 1);
    if (depth) {
        TRY(vec_push(&code->inlinings,
                     (struct v8_inlining){function ? function->number : 0, MAP_NONE,
                                          place->inlining, place->line}));
        place->inlining = (uint32_t)code->inlinings.len - 1;
    }
    uint32_t offset = frame->operands[0] & 1 ? 0 : (uint32_t)(frame->operands[0] >> 1);
    place->line = function ? lines_find(&function->lines, offset) : 0;
    return 0;
}

static struct cursor description_at(const struct deopt_reading *reading, uint64_t at,
                                    struct deopt_operation *begin)
{
    struct cursor bytes = {buf_text(&reading->descriptions), reading->descriptions.len};
    cursor_take(&bytes, at);
    *begin = take_operation(&bytes);
    return bytes;
}

static int read_place(struct deopt_reading *reading, uint64_t at, struct v8_place *place)
{
    struct deopt_operation begin;
    struct cursor own = description_at(reading, at, &begin);
    struct cursor earlier = description_at(reading, at - begin.operands[0], &begin);
    uint64_t repeats = 0;
    for (size_t depth = 0;
         depth < LIMIT_SOURCE_FRAMES && reading->operations++ < MOST_OPERATIONS;) {
        struct deopt_operation operation =
            repeats ? (struct deopt_operation){REPEAT, {repeats}} : take_operation(&own);
        struct deopt_operation same = take_operation(&earlier);
        if (operation.code == REPEAT) {
            repeats = operation.operands[0] - 1;
            operation = same;
        }
        if (operation.code == FIRST_BEGIN || operation.code == LAST_BEGIN)
            break;
        if (operation.code <= LAST_INTERPRETED_FRAME)
            TRY(add_frame(reading, &operation, depth++, place));
    }
    return 0;
}

static int add_place(struct deopt_reading *reading, uint64_t index, uint64_t offset)
{
    struct cursor points = {buf_text(&reading->points), reading->points.len};
    struct deopt_point point;
    cursor_take(&points, index * sizeof point);
    cursor_copy(&points, &point, sizeof point);
    struct v8_place place = {offset ? (uint32_t)offset : v8_smi(point.exit) + EXIT_BYTES};
    return points.failed ? 0
                         : read_place(reading, v8_smi(point.description), &place)
                               ?: vec_push(&reading->code->places, place);
}

static uint64_t take_number(struct cursor *bytes, size_t size)
{
    uint64_t value = 0;
    cursor_copy(bytes, &value, size);
    return value;
}

/* The table of safepoints follows the instructions. It says which point each call returns to. */
static int add_calls(struct deopt_reading *reading)
{
    struct remote *memory = &reading->heap->reader->memory;
    uint64_t table = reading->code->start + reading->code->size;
    struct {
        uint32_t slots, count, sizes, tagged_slots;
    } head;
    remote_read(memory, table, &head, sizeof head);
    size_t register_bytes = head.sizes >> 1 & 7;
    size_t pc_bytes = head.sizes >> 4 & 7;
    size_t index_bytes = head.sizes >> 7 & 7;
    size_t rest = pc_bytes + 1 + register_bytes;
    GUARD(buf_fini) struct buf bytes = {0};
    if (!(head.sizes & 1) || !pc_bytes || head.count > MOST_POINTS ||
        !remote_read_buf(memory, table + sizeof head, head.count * (pc_bytes + index_bytes + rest),
                         &bytes))
        return bytes.failed ? -ENOMEM : 0;
    for (struct cursor entries = {buf_text(&bytes), bytes.len}; entries.left;
         cursor_take(&entries, rest)) {
        uint64_t offset = take_number(&entries, pc_bytes);
        uint64_t index = take_number(&entries, index_bytes); /* plus one */
        TRY(index && offset ? add_place(reading, index - 1, offset) : 0);
    }
    return 0;
}

static int compare_places(const void *a, const void *b)
{
    return COMPARE(((const struct v8_place *)a)->offset, ((const struct v8_place *)b)->offset);
}

int v8_read_deopt_places(struct js_functions *functions, struct v8_heap *heap, uint64_t data,
                         struct v8_code *code)
{
    const struct v8_version *version = &v8_build_of(heap)->version;
    GUARD(reading_fini)
    struct deopt_reading reading = {functions, heap, code,
                                    v8_item(heap, data, version->data_literals)};
    uint64_t words = v8_smi(v8_field(heap, data, V8_LENGTH)) - (uint64_t)version->data_points;
    uint64_t count = words * sizeof(uint64_t) / sizeof(struct deopt_point);
    if (!version->data_points || count > MOST_POINTS ||
        !v8_read_bytes(heap, v8_item(heap, data, 0), &reading.descriptions) ||
        !remote_read_buf(&heap->reader->memory,
                         data - 1 + V8_ITEMS + sizeof(uint64_t) * version->data_points,
                         count * sizeof(struct deopt_point), &reading.points))
        return reading.points.failed ? -ENOMEM : 0;
    /* The points of the checks come first, and each has a call of its own at the code's end. */
    uint64_t checks = v8_smi(v8_item(heap, data, version->data_points - 2U));
    for (uint64_t i = 0; i < min_u64(checks, count); i++)
        TRY(add_place(&reading, i, 0));
    TRY(add_calls(&reading));
    vec_sort(&code->places, compare_places);
    return 0;
}
