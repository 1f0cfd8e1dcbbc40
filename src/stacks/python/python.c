#include "stacks/python/python.h"

#include "stacks/python/codes.h"

enum {
    ANCHORED_MINOR = 11, /* before it, each frame has a call of the interpreter to itself */
    BLOCK_BYTES = 1024,
    BLOCKS = 32,
};

/* The walk's reads are small and near each other, and the thread waits for each system call. */
struct block_cache {
    struct remote *memory;
    uint64_t starts[BLOCKS];
    char bytes[BLOCKS][BLOCK_BYTES];
};

static void free_state(void *state)
{
    python_codes_fini(state);
}

static long read_cached(void *context, void *to, __u32 size, __u64 addr)
{
    struct block_cache *cache = context;
    for (size_t done = 0; done < size;) {
        uint64_t offset = (addr + done) % BLOCK_BYTES;
        uint64_t start = addr + done - offset;
        size_t slot = hash_word(start) >> 32 & (BLOCKS - 1);
        if (!start || cache->starts[slot] != start) {
            bool is_read = remote_read(cache->memory, start, cache->bytes[slot], BLOCK_BYTES);
            cache->starts[slot] = is_read ? start : 0;
            if (!is_read)
                return -1;
        }
        size_t part = min_u64(size - done, BLOCK_BYTES - offset);
        memcpy((char *)to + done, cache->bytes[slot] + offset, part);
        done += part;
    }
    return 0;
}

void python_copy_frames(struct python_walk *walk, struct remote *memory, struct buf *snapshot)
{
    struct {
        struct python_entry entry;
        char text[PYTHON_TEXT_BYTES];
    } room = {0};
    struct block_cache cache = {memory};
    for (int step = 0; step < PYTHON_MOST_STEPS && walk->stage != PYTHON_IS_DONE; step++)
        buf_add(snapshot, (const char *)&room, python_step(read_cached, &cache, walk, &room.entry));
}

static struct python_texts take_texts(struct cursor *snapshot)
{
    struct python_texts texts = {0};
    for (;;) {
        struct cursor rest = *snapshot;
        struct python_entry entry;
        cursor_copy(&rest, &entry, sizeof entry);
        if (entry.kind != PYTHON_ENTRY_TEXT || entry.text >= PYTHON_TEXTS)
            return texts;
        const char *bytes = cursor_take(&rest, ((size_t)entry.number + 7) / 8 * 8);
        texts.bytes[entry.text] = (struct cursor){bytes, bytes ? entry.number : 0};
        texts.widths[entry.text] = entry.width;
        *snapshot = rest;
    }
}

static void take_frame(struct runtime_reader *reader, const struct python_entry *entry,
                       struct cursor *snapshot)
{
    const struct python_build *build = reader->build;
    struct python_texts texts = take_texts(snapshot);
    const struct python_code *code = python_codes_find(reader->state, reader, entry, &texts);
    if (!code || code->is_shim)
        return;
    /* A frame that has not started is just before its bytecode. 3.10 counts instructions. */
    uint32_t offset = (int32_t)entry->number < 0 ? 0 : entry->number;
    uint32_t line = lines_find(&code->lines, build->layout.minor == 10 ? 2 * offset : offset);
    runtime_add_frame(reader, code->function, line, UINT64_MAX);
}

static bool is_eval(const struct runtime_reader *reader, const struct stack_frame *frame)
{
    const struct python_build *build = reader->build;
    return frame->addr - reader->bias - build->eval_start < build->eval_size;
}

/* The compiler moves the interpreter's rare paths out of its symbol, but they keep its frame. */
static bool has_eval_frame(const struct runtime_reader *reader, const struct stack_frame *frame,
                           uint64_t size)
{
    enum {
        NEAR = 8 << 20
    };
    const struct python_build *build = reader->build;
    return is_eval(reader, frame) ||
           (frame[1].sp - frame->sp == size &&
            frame->addr - reader->bias - build->eval_start + NEAR < 2ULL * NEAR);
}

static size_t count_evals(const struct runtime_reader *reader, const struct stack_frame *native,
                          size_t count, uint64_t size)
{
    size_t evals = 0;
    for (size_t i = 0; i + 1 < count; i++)
        evals += has_eval_frame(reader, &native[i], size);
    return evals;
}

/*
 * Gives the frames from `first` on their calls of the interpreter. The innermost call may not have
 * made its frame the current one yet.
 */
static void place_by_count(struct runtime_reader *reader, size_t first,
                           const struct stack_frame *native, size_t count, bool is_complete)
{
    size_t wanted = reader->frames->len - first;
    uint64_t size = UINT64_MAX;
    size_t evals = count_evals(reader, native, count, size);
    if (is_complete && evals < wanted) {
        for (size_t i = 1; i + 1 < count; i++)
            size = is_eval(reader, &native[i]) ? native[i + 1].sp - native[i].sp : size;
        evals = count_evals(reader, native, count, size);
    }
    size_t skipped = evals > wanted ? evals - wanted : 0;
    size_t doubled = is_complete && evals < wanted ? wanted - evals : 0;
    struct runtime_frame *frame = reader->frames->items + first;
    for (size_t i = 0; i + 1 < count; i++) {
        if (!has_eval_frame(reader, &native[i], size))
            continue;
        for (size_t n = skipped ? 0 : 1 + doubled; n > 0; n--, doubled = 0)
            frame++->sp = native[i].sp;
        skipped -= skipped > 0;
    }
}

static void read_snapshot(struct runtime_reader *reader, const struct sample *sample,
                          const struct stack_frame *native, size_t count, bool is_complete)
{
    const struct python_build *build = reader->build;
    runtime_frame_vec *frames = reader->frames;
    size_t first = frames->len;
    size_t unplaced = first;
    struct cursor snapshot = {sample->snapshot, sample->snapshot_size};
    struct python_entry entry;
    for (;;) {
        cursor_copy(&snapshot, &entry, sizeof entry);
        if (snapshot.failed || entry.kind > PYTHON_ENTRY_ANCHOR)
            break;
        if (entry.kind == PYTHON_ENTRY_FRAME)
            take_frame(reader, &entry, &snapshot);
        while (entry.kind == PYTHON_ENTRY_ANCHOR && unplaced < frames->len)
            frames->items[unplaced++].sp = entry.addr;
    }
    bool has_anchors = build->layout.minor >= ANCHORED_MINOR;
    reader->is_cut |= entry.kind == PYTHON_ENTRY_CUT;
    /* The sample can fall between two stores that link a generator's frame. */
    reader->is_missed |=
        entry.kind != PYTHON_ENTRY_CUT &&
        (entry.kind != PYTHON_ENTRY_END || (has_anchors && unplaced < frames->len));
    if (reader->is_missed)
        frames->len = first;
    else if (!has_anchors && frames->len > first)
        place_by_count(reader, first, native, count, is_complete && !reader->is_cut);
    /* A thread that runs no Python code has lost nothing. */
    if (frames->len == first)
        reader->is_missed |= count_evals(reader, native, count, UINT64_MAX) > 0;
}

const struct runtime python_runtime = {
    RUNTIME_PYTHON,
    "Python",
    "PyEval_EvalFrameEx",
    sizeof(struct python_build),
    sizeof(struct python_codes),
    python_describe,
    free_state,
    .read_snapshot = read_snapshot,
};
