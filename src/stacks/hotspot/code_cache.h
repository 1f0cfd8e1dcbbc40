/* The JVM's generated code: the interpreter, stubs and compiled methods. */
#pragma once

#include "stacks/hotspot/vmstructs.h"

enum {
    MOST_HEAPS = 4,
    BLOB_SLOT_BITS = 13,
};

/* The tables of a compiled method. */
enum blob_table {
    BLOB_PCS,
    BLOB_SCOPES,
    BLOB_METADATA,
    BLOB_TABLES
};

struct code_blob {
    uint64_t start, end, code;
    uint64_t frame_bytes;
    uint64_t frame_complete; /* the address from which it has its frame; UINT64_MAX for never */
    uint64_t identity, checked_at;

    /* Of a compiled method. */
    uint64_t method;
    uint64_t deopt_handlers[2]; /* that take the place of a return address */
    uint64_t original_pc;       /* the offset in the frame at which that is then kept */
    struct buf tables[BLOB_TABLES];
};

enum codelet_kind {
    CODELET_PLAIN,  /* the frame pointer is that of a whole frame throughout */
    CODELET_ENTERS, /* it builds a method's frame */
    CODELET_LEAVES, /* it may take one down */
};

/* A zeroed struct is empty. */
struct code_cache {
    struct code_heap {
        uint64_t low, high, segments, shift;
    } heaps[MOST_HEAPS];
    uint64_t call_stub_return; /* where calls from C return to */
    uint64_t interpreter_start, interpreter_end;
    VEC(struct codelet) codelets;

    struct map by_start;
    VEC(struct code_blob) blobs;
    size_t bytes;
    uint64_t stale_before; /* what was checked earlier has to be checked again */
    struct blob_slot {
        uint64_t addr, identity;
        uint32_t index;
    } slots[1 << BLOB_SLOT_BITS];
};

/* False until the JVM has generated its interpreter. */
bool code_cache_read(struct code_cache *cache, struct runtime_reader *reader,
                     const struct vm_layout *layout);
void code_cache_fini(struct code_cache *cache);
/* Frees the blobs if they take too much memory. Call it while no pointer to one is held. */
void code_cache_trim(struct code_cache *cache);

const struct code_heap *code_cache_heap(const struct code_cache *cache, uint64_t addr);
/* NULL if there is none. The pointer lasts until the next call. */
const struct code_blob *code_cache_blob(struct code_cache *cache, struct runtime_reader *reader,
                                        const struct vm_layout *layout, uint64_t addr);

static inline bool code_cache_interprets(const struct code_cache *cache, uint64_t addr)
{
    return addr >= cache->interpreter_start && addr < cache->interpreter_end;
}

enum codelet_kind code_cache_codelet(const struct code_cache *cache, uint64_t addr);
