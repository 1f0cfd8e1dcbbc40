/*
 * Copies the frames of a thread of CPython while that thread stands still, in BPF or in a pause.
 * The copy is a series of entries. Now and then it includes a function's names and lines, since
 * the function, or its process, may be gone by the time the copy is read. This header must compile
 * for BPF too, so each step is small and all its state is in one struct.
 */
#pragma once

#include "stacks/goroutine.h"

#define PYTHON_INLINE static inline __attribute__((always_inline))

enum {
    PYTHON_STRUCT_BYTES = 256, /* every field that is read lies within them */
    PYTHON_TEXT_BYTES = 4096,  /* a longer table of lines is read later, from the running process */
    PYTHON_MOST_FRAMES = 2048,
    PYTHON_MOST_STEPS = 16384,
    PYTHON_NUMBERED_MINOR = 12, /* from it on, `shape` is the serial number co_version */
    PYTHON_SEEN_SLOTS = 2048,
    PYTHON_HINT_SLOTS = 512,
    PYTHON_SEEN_LIFE_SHIFT = 27, /* 134 ms, so that a lost sample costs few others their names */
};

enum python_text {
    PYTHON_NAME,
    PYTHON_FILE,
    PYTHON_LINES,
    PYTHON_TEXTS
};

/* Where a build has its fields. An offset of a field that it lacks is 0. */
struct python_layout {
    __u64 interpreters; /* the address of their list's head */
    __u16 minor;
    __u16 next_interpreter, threads;
    __u16 next_thread, thread_id, current, cframe_current, cframe_previous;
    __u16 frame_bytes, previous, code, position, is_entry, owner, copy_index;
    __u16 code_bytes, shape, first_line, texts[PYTHON_TEXTS], bytecode, copies;
    __u16 length, state, kind_shift, ascii_data, compact_data, bytes_data;
};

/* An exec changes these, and a fork keeps them. So a new worker's first sample has its frames. */
struct python_key {
    __u64 code_start, code_end, stack_start;
};

struct python_program {
    struct python_key key;
    struct python_layout layout;
};

enum python_entry_kind {
    PYTHON_ENTRY_FRAME,
    PYTHON_ENTRY_ANCHOR, /* one call of the interpreter runs the frames since the last anchor */
    PYTHON_ENTRY_TEXT,   /* of the last frame's function; its bytes follow, padded to 8 */
    PYTHON_ENTRY_END,
    PYTHON_ENTRY_CUT,
};

struct python_entry {
    __u8 kind;
    __u8 text, width; /* which text it is, and the bytes in each character */
    __u8 unused;
    __u32 number;   /* a frame's offset in its bytecode, or the size of a text */
    __u64 addr;     /* of a frame's code object, or of an anchor on the machine's stack */
    __u64 identity; /* tells a code object from earlier ones at its address */
    __u64 first_line;
};

enum python_stage {
    PYTHON_AT_INTERPRETER,
    PYTHON_AT_THREAD,
    PYTHON_AT_FRAME,
    PYTHON_AT_TEXT,
    PYTHON_AT_ANCHOR,
    PYTHON_IS_DONE,
};

struct python_walk {
    struct python_layout layout;
    __u64 thread_pointer, salt;
    __u64 interpreter, thread, frame, cframe;
    __u64 texts[PYTHON_TEXTS];
    __u32 stage, frames, text, is_entry;
    __u64 bytes[PYTHON_STRUCT_BYTES / sizeof(__u64) + 1];
    __u64 seen[PYTHON_SEEN_SLOTS];
    __u64 hints[PYTHON_HINT_SLOTS]; /* where threads' states were last found */
};

PYTHON_INLINE __u64 python_mix(__u64 hash, __u64 word)
{
    return (hash ^ hash >> 29 ^ word) * 0x9e3779b97f4a7c15ULL;
}

/*
 * `thread_pointer` is any address in the first page of the thread's control block. `stack_start`
 * tells the process from itself before an exec, when it may have had code at the same addresses.
 */
PYTHON_INLINE void python_walk_begin(struct python_walk *walk, __u64 thread_pointer, __u64 pid,
                                     __u64 stack_start, __u64 time)
{
    walk->thread_pointer = thread_pointer;
    walk->salt = python_mix(python_mix(0, stack_start), pid << 32 ^ time >> PYTHON_SEEN_LIFE_SHIFT);
    walk->interpreter = walk->frames = 0;
    walk->stage = PYTHON_AT_INTERPRETER;
}

/* The aligned word around that offset in the latest struct, from the offset on. */
PYTHON_INLINE __u64 python_field(const struct python_walk *walk, __u64 offset)
{
    return walk->bytes[offset % PYTHON_STRUCT_BYTES / 8] >> offset % 8 * 8;
}

PYTHON_INLINE long python_load(memory_reader *read, void *context, struct python_walk *walk,
                               __u64 addr, __u64 size)
{
    return read(context, walk->bytes, (__u32)((size - 1) % PYTHON_STRUCT_BYTES + 1), addr);
}

/* 0 if it cannot be read. */
PYTHON_INLINE __u64 python_word(memory_reader *read, void *context, __u64 addr)
{
    __u64 word = 0;
    read(context, &word, sizeof word, addr);
    return word;
}

/* Fills in the entry from its `text`, and returns the address of the bytes, or 0. */
PYTHON_INLINE __u64 python_find_text(memory_reader *read, void *context, struct python_walk *walk,
                                     struct python_entry *entry)
{
    enum {
        IS_COMPACT = 8,
        IS_ASCII = 16
    };
    const struct python_layout *layout = &walk->layout;
    __u64 object = entry->text == PYTHON_NAME   ? walk->texts[PYTHON_NAME]
                   : entry->text == PYTHON_FILE ? walk->texts[PYTHON_FILE]
                                                : walk->texts[PYTHON_LINES];
    int is_bytes = entry->text == PYTHON_LINES;
    if (python_load(read, context, walk, object, (is_bytes ? layout->length : layout->state) + 8U))
        return 0;
    __u64 state =
        is_bytes ? 1 | IS_COMPACT : python_field(walk, layout->state) >> layout->kind_shift % 64;
    __u64 length = python_field(walk, layout->length);
    entry->width = state & 7;
    entry->number = (__u32)length * entry->width;
    if (!(state & IS_COMPACT) || length >> 28)
        return 0;
    return object + (is_bytes           ? layout->bytes_data
                     : state & IS_ASCII ? layout->ascii_data
                                        : layout->compact_data);
}

/* Generated names tend to differ at their ends. */
PYTHON_INLINE __u64 python_mix_ending(memory_reader *read, void *context, struct python_walk *walk,
                                      __u64 hash, __u8 text)
{
    enum {
        WORDS = 8
    };
    struct python_entry entry = {.text = text};
    __u64 addr = python_find_text(read, context, walk, &entry);
    __u32 size = entry.number < 8 * WORDS ? entry.number : 8 * WORDS;
    for (int i = 0; i < WORDS; i++)
        walk->bytes[i] = 0;
    if (addr && size)
        python_load(read, context, walk, addr + entry.number - size, size);
    for (int i = 0; i < WORDS; i++)
        hash = python_mix(hash, walk->bytes[i]);
    return hash;
}

/*
 * Fills in the entry's `identity` and `first_line`, and the walk's `texts`. Returns 0 on success.
 * A code object and its texts often take the very addresses of those that were just freed.
 */
PYTHON_INLINE long python_load_code(memory_reader *read, void *context, struct python_walk *walk,
                                    struct python_entry *entry)
{
    const struct python_layout *layout = &walk->layout;
    if (python_load(read, context, walk, entry->addr, layout->code_bytes))
        return -1;
    entry->first_line = (__u32)python_field(walk, layout->first_line);
    __u64 hash = python_mix(python_mix(0, entry->addr),
                            entry->first_line << 32 | (__u32)python_field(walk, layout->shape));
    for (int i = 0; i < PYTHON_TEXTS; i++) {
        walk->texts[i] = python_field(walk, layout->texts[i]);
        hash = python_mix(hash, walk->texts[i]);
    }
    if (layout->minor < PYTHON_NUMBERED_MINOR)
        for (int i = 0; i < PYTHON_TEXTS; i++)
            hash = python_mix_ending(read, context, walk, hash, (__u8)i);
    entry->identity = hash;
    return 0;
}

PYTHON_INLINE __u32 python_finish(struct python_walk *walk, struct python_entry *entry, __u8 kind)
{
    walk->stage = PYTHON_IS_DONE;
    entry->kind = kind;
    return sizeof *entry;
}

PYTHON_INLINE __u64 *python_hint(struct python_walk *walk)
{
    __u64 hash = python_mix(walk->interpreter, walk->thread_pointer);
    return &walk->hints[(hash >> 40) % PYTHON_HINT_SLOTS];
}

/* Whether that is this thread's state, and still in the interpreter's list, past its head. */
PYTHON_INLINE int python_hint_holds(memory_reader *read, void *context, struct python_walk *walk,
                                    __u64 thread)
{
    enum {
        PREVIOUS = 0,
        INTERPRETER = 16
    };
    const struct python_layout *layout = &walk->layout;
    return thread && !python_load(read, context, walk, thread, layout->thread_id + 8U) &&
           walk->thread_pointer - python_field(walk, layout->thread_id) < 4096 &&
           python_field(walk, INTERPRETER) == walk->interpreter &&
           python_word(read, context, python_field(walk, PREVIOUS) + layout->next_thread) == thread;
}

PYTHON_INLINE __u32 python_take_interpreter(memory_reader *read, void *context,
                                            struct python_walk *walk, struct python_entry *entry)
{
    const struct python_layout *layout = &walk->layout;
    walk->interpreter = python_word(read, context,
                                    walk->interpreter ? walk->interpreter + layout->next_interpreter
                                                      : layout->interpreters);
    if (!walk->interpreter)
        return python_finish(walk, entry, PYTHON_ENTRY_END);
    walk->thread = *python_hint(walk);
    if (!python_hint_holds(read, context, walk, walk->thread))
        walk->thread = python_word(read, context, walk->interpreter + layout->threads);
    walk->stage = PYTHON_AT_THREAD;
    return 0;
}

/* A thread that has entered a subinterpreter has a state in each. The newest comes first. */
PYTHON_INLINE __u32 python_take_thread(memory_reader *read, void *context, struct python_walk *walk)
{
    const struct python_layout *layout = &walk->layout;
    if (!walk->thread || python_load(read, context, walk, walk->thread, layout->thread_id + 8U)) {
        walk->stage = PYTHON_AT_INTERPRETER;
        return 0;
    }
    __u64 thread = walk->thread;
    walk->thread = python_field(walk, layout->next_thread);
    if (walk->thread_pointer - python_field(walk, layout->thread_id) >= 4096)
        return 0;
    walk->frame = walk->cframe = python_field(walk, layout->current);
    if (layout->cframe_previous)
        walk->frame = python_word(read, context, walk->cframe + layout->cframe_current);
    if (walk->frame) {
        *python_hint(walk) = thread;
        walk->stage = PYTHON_AT_FRAME;
    }
    return 0;
}

PYTHON_INLINE __u32 python_take_frame(memory_reader *read, void *context, struct python_walk *walk,
                                      struct python_entry *entry)
{
    enum {
        OWNED_BY_C = 3,
        REFERENCE_TAG = 3
    };
    const struct python_layout *layout = &walk->layout;
    __u64 frame = walk->frame;
    if (!frame) {
        walk->stage = PYTHON_AT_INTERPRETER;
        return 0;
    }
    if (++walk->frames > PYTHON_MOST_FRAMES)
        return python_finish(walk, entry, PYTHON_ENTRY_CUT);
    walk->stage = PYTHON_IS_DONE; /* without its last entry, a copy is not used */
    if (python_load(read, context, walk, frame, layout->frame_bytes))
        return 0;
    walk->frame = python_field(walk, layout->previous);
    if (layout->owner && (__u8)python_field(walk, layout->owner) >= OWNED_BY_C) {
        walk->stage = PYTHON_AT_FRAME;
        entry->kind = PYTHON_ENTRY_ANCHOR;
        entry->addr = frame;
        return sizeof *entry;
    }
    walk->is_entry = layout->is_entry ? (__u8)python_field(walk, layout->is_entry) : 0;
    __u64 position = python_field(walk, layout->position);
    __u64 copy_index = (__u32)python_field(walk, layout->copy_index);
    entry->addr = python_field(walk, layout->code) & ~(__u64)REFERENCE_TAG;
    if (python_load_code(read, context, walk, entry))
        return 0;
    /* Without the GIL, each thread runs its own copy of the bytecode. */
    if (layout->copies)
        position -=
            python_word(read, context, python_field(walk, layout->copies) + 8 + 8 * copy_index);
    else if (layout->bytecode)
        position -= entry->addr + layout->bytecode;
    entry->number = (__u32)position;
    __u64 key = entry->identity ^ walk->salt;
    __u64 *seen = &walk->seen[(key >> 40) % PYTHON_SEEN_SLOTS];
    walk->text = 0;
    walk->stage = *seen != key     ? PYTHON_AT_TEXT
                  : walk->is_entry ? PYTHON_AT_ANCHOR
                                   : PYTHON_AT_FRAME;
    *seen = key;
    return sizeof *entry;
}

PYTHON_INLINE __u32 python_take_text(memory_reader *read, void *context, struct python_walk *walk,
                                     struct python_entry *entry)
{
    entry->kind = PYTHON_ENTRY_TEXT;
    entry->text = (__u8)walk->text++;
    if (walk->text == PYTHON_TEXTS)
        walk->stage = walk->is_entry ? PYTHON_AT_ANCHOR : PYTHON_AT_FRAME;
    __u64 addr = python_find_text(read, context, walk, entry);
    __u32 size = *(volatile __u32 *)&entry->number % PYTHON_TEXT_BYTES;
    if (!addr || size != entry->number || read(context, entry + 1, size, addr))
        return 0;
    return (__u32)sizeof *entry + (size + 7) / 8 * 8;
}

/* 3.11 has no frames of its own on the machine's stack, but a second list there. */
PYTHON_INLINE __u32 python_take_anchor(memory_reader *read, void *context, struct python_walk *walk,
                                       struct python_entry *entry)
{
    entry->kind = PYTHON_ENTRY_ANCHOR;
    entry->addr = walk->cframe;
    walk->cframe = python_word(read, context, walk->cframe + walk->layout.cframe_previous);
    /* A call of the interpreter that is just starting or ending leaves the two lists at odds. */
    int agree =
        python_word(read, context, walk->cframe + walk->layout.cframe_current) == walk->frame;
    walk->stage = agree ? PYTHON_AT_FRAME : PYTHON_IS_DONE;
    return sizeof *entry;
}

/*
 * Call it until the stage is PYTHON_IS_DONE, at most PYTHON_MOST_STEPS times. There must be
 * PYTHON_TEXT_BYTES of room after the entry. Returns how many bytes it has written.
 */
PYTHON_INLINE __u32 python_step(memory_reader *read, void *context, struct python_walk *walk,
                                struct python_entry *entry)
{
    *entry = (struct python_entry){PYTHON_ENTRY_FRAME};
    switch (walk->stage) {
    case PYTHON_AT_INTERPRETER:
        return python_take_interpreter(read, context, walk, entry);
    case PYTHON_AT_THREAD:
        return python_take_thread(read, context, walk);
    case PYTHON_AT_FRAME:
        return python_take_frame(read, context, walk, entry);
    case PYTHON_AT_TEXT:
        return python_take_text(read, context, walk, entry);
    case PYTHON_AT_ANCHOR:
        return python_take_anchor(read, context, walk, entry);
    default:
        return 0;
    }
}
