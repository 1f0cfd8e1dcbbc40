#include "stacks/python/build.h"

#include "stacks/runtime/exports.h"

enum {
    OLDEST_MINOR = 9,
    DESCRIBED_MINOR = 13, /* the first that has a table of its own offsets */
    NEWEST_MINOR = 14,
    CANDIDATE_LEVEL = 0xc, /* the layout is fixed from the first release candidate on */
    TABLE_WORDS = 96,
};

#define OBJECTS(ascii, compact)                                                                   \
    .length = 16, .state = 32, .kind_shift = 2, .ascii_data = (ascii), .compact_data = (compact), \
    .bytes_data = 32, .next_thread = 8

/* From the headers of each version, which are the same for x86-64 and arm64. */
static const struct python_layout older[] = {
    {32, .minor = 9, OBJECTS(48, 72), .threads = 8, .thread_id = 176, .current = 24, .previous = 24,
     .code = 32, .position = 104, .shape = 32, .first_line = 40, .texts = {112, 104, 120}},
    {32, .minor = 10, OBJECTS(48, 72), .threads = 8, .thread_id = 176, .current = 24,
     .previous = 24, .code = 32, .position = 96, .shape = 32, .first_line = 40,
     .texts = {112, 104, 120}},
    {40, .minor = 11, OBJECTS(48, 72), .threads = 16, .thread_id = 152, .current = 56,
     .cframe_current = 8, .cframe_previous = 16, .previous = 48, .code = 32, .position = 56,
     .is_entry = 68, .shape = 16, .first_line = 72, .texts = {128, 112, 136}, .bytecode = 184},
    {40, .minor = 12, OBJECTS(40, 56), .threads = 72, .thread_id = 136, .current = 56,
     .cframe_previous = 8, .previous = 8, .position = 56, .owner = 70, .shape = 92,
     .first_line = 68, .texts = {128, 112, 136}, .bytecode = 192},
};

#define FIELD(name, ...)                      \
    {                                         \
        offsetof(struct python_layout, name), \
        {                                     \
            __VA_ARGS__                       \
        }                                     \
    }

/* Which word of _Py_DebugOffsets has each field, in 3.13 and in 3.14. */
static const struct {
    size_t offset;
    uint8_t words[NEWEST_MINOR - DESCRIBED_MINOR + 1];
} described[] = {
    FIELD(next_interpreter, 8, 8),
    FIELD(threads, 9, 9),
    FIELD(next_thread, 21, 24),
    FIELD(thread_id, 24, 27),
    FIELD(current, 23, 26),
    FIELD(previous, 29, 32),
    FIELD(code, 30, 33),
    FIELD(position, 31, 34),
    FIELD(owner, 33, 36),
    FIELD(copy_index, 0, 38),
    FIELD(texts[PYTHON_FILE], 35, 40),
    FIELD(texts[PYTHON_NAME], 37, 42),
    FIELD(texts[PYTHON_LINES], 38, 43),
    FIELD(first_line, 39, 44),
    FIELD(bytecode, 43, 48),
    FIELD(copies, 0, 49),
    FIELD(bytes_data, 66, 76),
    FIELD(state, 68, 78),
    FIELD(length, 69, 79),
    FIELD(ascii_data, 70, 80),
};

static bool read_table(const struct binary *binary, uint64_t runtime, struct python_layout *layout)
{
    enum {
        FREE_THREADED = 2,
        INTERPRETERS = 5,
        FIRST_LINE_TO_VERSION = 24,
    };
    uint64_t words[TABLE_WORDS];
    if (!exports_read(binary, runtime, words, sizeof words) || memcmp(words, "xdebugpy", 8) != 0)
        return false;
    array_each(field, described) {
        unsigned word = field->words[layout->minor - DESCRIBED_MINOR];
        if (word && words[word] > UINT16_MAX)
            return false;
        memcpy((char *)layout + field->offset, &(uint16_t){word ? (uint16_t)words[word] : 0}, 2);
    }
    layout->interpreters = words[INTERPRETERS];
    layout->shape = layout->first_line + FIRST_LINE_TO_VERSION;
    layout->compact_data = layout->ascii_data + 16;
    layout->kind_shift = words[FREE_THREADED] && layout->minor > DESCRIBED_MINOR ? 8 : 2;
    return true;
}

static uint16_t bytes_for(const uint16_t *offsets, size_t count)
{
    uint64_t last = 0;
    for (size_t i = 0; i < count; i++)
        last = max_u64(last, offsets[i]);
    return (uint16_t)min_u64(last / 8 * 8 + 8, UINT16_MAX);
}

static bool set_sizes(struct python_layout *layout)
{
    const uint16_t frame[] = {layout->previous, layout->code,  layout->position,
                              layout->is_entry, layout->owner, layout->copy_index};
    const uint16_t code[] = {layout->first_line,          layout->shape,
                             layout->texts[PYTHON_NAME],  layout->texts[PYTHON_FILE],
                             layout->texts[PYTHON_LINES], layout->copies};
    layout->frame_bytes = bytes_for(frame, ARRAY_LEN(frame));
    layout->code_bytes = bytes_for(code, ARRAY_LEN(code));
    return layout->frame_bytes <= PYTHON_STRUCT_BYTES &&
           layout->code_bytes <= PYTHON_STRUCT_BYTES && layout->thread_id < PYTHON_STRUCT_BYTES &&
           layout->current < layout->thread_id && layout->next_thread < layout->thread_id;
}

struct python_layout python_fixed_layout(unsigned minor)
{
    struct python_layout layout = older[minor - OLDEST_MINOR];
    set_sizes(&layout);
    return layout;
}

/* As PY_VERSION_HEX has it. Before 3.11 only the functions that it has tell; 0 is older than 3.9.
 */
static uint64_t read_version(const struct binary *binary)
{
    uint64_t version = 0;
    GElf_Sym symbol = exports_find(binary, "Py_Version");
    if (symbol.st_value)
        exports_read(binary, symbol.st_value, &version, sizeof version);
    else if (exports_find(binary, "Py_NewRef").st_value)
        version = 0x030a00f0;
    else if (exports_find(binary, "PyCMethod_New").st_value)
        version = 0x030900f0;
    return version;
}

static bool refuse(struct buf *refusal, uint64_t version, const char *kind)
{
    buf_printf(refusal, "%sversion %u.%u", kind, (unsigned)(version >> 24 & 0xff),
               (unsigned)(version >> 16 & 0xff));
    return false;
}

bool python_describe(const struct binary *binary, void *build, struct buf *refusal)
{
    struct python_build *own = build;
    uint64_t version = exports_are_native(binary) ? read_version(binary) : 0;
    unsigned minor = version >> 16 & 0xff;
    if (!version) {
        buf_puts(refusal, exports_are_native(binary) ? "a version before 3.9" : "a 32-bit build");
        return false;
    }
    if (version >> 24 != 3 || minor < OLDEST_MINOR || minor > NEWEST_MINOR)
        return refuse(refusal, version, "");
    if ((version >> 4 & 0xf) < CANDIDATE_LEVEL)
        return refuse(refusal, version, "a preview of ");
    uint64_t runtime = exports_find(binary, "_PyRuntime").st_value;
    own->layout.minor = (uint16_t)minor;
    if (minor < DESCRIBED_MINOR)
        own->layout = python_fixed_layout(minor);
    /* With Py_TRACE_REFS, every object had two more words. */
    bool is_known = minor < DESCRIBED_MINOR ? !exports_find(binary, "_Py_ForgetReference").st_value
                                            : read_table(binary, runtime, &own->layout);
    own->layout.interpreters += runtime;
    GElf_Sym eval = exports_find(binary, "_PyEval_EvalFrameDefault");
    own->eval_start = eval.st_value;
    own->eval_size = eval.st_size;
    return (is_known && runtime && set_sizes(&own->layout)) ||
           refuse(refusal, version, "an unusual build of ");
}

struct python_layout python_layout_at(const struct python_build *build, uint64_t bias)
{
    struct python_layout layout = build->layout;
    layout.interpreters += bias;
    return layout;
}
