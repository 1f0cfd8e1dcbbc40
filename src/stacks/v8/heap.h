/* Objects in V8's heap. A word is a small integer in its upper half, or a pointer plus one. */
#pragma once

#include "stacks/runtime/runtime.h"
#include "stacks/v8/build.h"

enum {
    V8_LENGTH = 8, /* of any array */
    V8_ITEMS = 16,
    V8_FIRST_NONSTRING = 128,
    V8_NO_TYPE = 1 << 16,
};

/* Set `reader`, and zero the rest. */
struct v8_heap {
    struct runtime_reader *reader;
    /* The maps of the engine's own types never move. */
    struct known_map {
        uint64_t map;
        uint32_t type;
    } maps[64];
    uint64_t doubted_at; /* the collector may have reused any address before this time */
};

/* Whether what was read at that time may be used without reading it again. */
static inline bool v8_is_recent(const struct v8_heap *heap, uint64_t time)
{
    return time >= heap->doubted_at && heap->reader->now - time < runtime_answer_life(heap->reader);
}

static inline bool v8_is_object(uint64_t word)
{
    return word % 8 == 1 && word >> 16 && !(word >> 48);
}

static inline bool v8_is_smi(uint64_t word)
{
    return !(uint32_t)word;
}

static inline uint32_t v8_smi(uint64_t word)
{
    return (uint32_t)(word >> 32);
}

static inline const struct v8_build *v8_build_of(const struct v8_heap *heap)
{
    return heap->reader->build;
}

/* 0 unless `object` is one. */
uint64_t v8_field(struct v8_heap *heap, uint64_t object, uint64_t offset);
/* That of the objects which have the map, or V8_NO_TYPE. */
uint32_t v8_map_type(struct v8_heap *heap, uint64_t map);

static inline uint32_t v8_type(struct v8_heap *heap, uint64_t object)
{
    return v8_map_type(heap, v8_field(heap, object, 0));
}

static inline bool v8_has_type(struct v8_heap *heap, uint64_t object, enum v8_constant type)
{
    return v8_type(heap, object) == v8_build_of(heap)->constants[type];
}

/* Of an array of words. A weak reference is given as an ordinary one. */
static inline uint64_t v8_item(struct v8_heap *heap, uint64_t array, uint64_t index)
{
    return v8_field(heap, array, V8_ITEMS + sizeof(uint64_t) * index) & ~2ULL;
}

/* The contents of an array of bytes. */
bool v8_read_bytes(struct v8_heap *heap, uint64_t array, struct buf *to);

/* Characters that lie together. */
struct v8_run {
    uint64_t addr, length, width;
};

/* Returns false to stop. */
typedef bool v8_run_visitor(void *context, struct v8_run run);

/* Gives the parts of a string in order. False if it is none, or not all could be given. */
bool v8_string_each(struct v8_heap *heap, uint64_t string, v8_run_visitor *visit, void *context);
/* Appends a short string, as UTF-8. */
bool v8_string_read(struct v8_heap *heap, uint64_t string, struct buf *to);
