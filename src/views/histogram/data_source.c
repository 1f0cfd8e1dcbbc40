#include "views/histogram/data_source.h"

#include <linux/perf_event.h>

/* Older headers lack these. */
enum {
    SNOOP_EXTENSION_SHIFT = 38,
    SNOOP_FORWARDED = 1 << 0,
    SNOOP_PEER = 1 << 1, /* Arm's word for a transfer from another cache */
};

bool source_is_load(uint64_t source)
{
    return source & PERF_MEM_OP_LOAD;
}

bool source_is_store(uint64_t source)
{
    return source & PERF_MEM_OP_STORE;
}

bool source_is_contended(uint64_t source)
{
    return source >> PERF_MEM_SNOOP_SHIFT & PERF_MEM_SNOOP_HITM ||
           source >> SNOOP_EXTENSION_SHIFT & SNOOP_PEER;
}

const char *source_operation(uint64_t source)
{
    if (source_is_load(source))
        return "load";
    if (source_is_store(source))
        return "store";
    if (source & PERF_MEM_OP_PFETCH)
        return "prefetch";
    return source & PERF_MEM_OP_EXEC ? "fetch" : NULL;
}

const char *source_snoop(uint64_t source)
{
    uint64_t bits = source >> PERF_MEM_SNOOP_SHIFT;
    uint64_t more = source >> SNOOP_EXTENSION_SHIFT;
    if (bits & PERF_MEM_SNOOP_HITM)
        return "HitM";
    if (more & (SNOOP_PEER | SNOOP_FORWARDED))
        return more & SNOOP_PEER ? "Peer" : "Fwd";
    if (bits & (PERF_MEM_SNOOP_HIT | PERF_MEM_SNOOP_MISS))
        return bits & PERF_MEM_SNOOP_HIT ? "Hit" : "Miss";
    return bits & PERF_MEM_SNOOP_NONE ? "None" : NULL;
}

const char *source_tlb(uint64_t source)
{
    static const char *const hits[] = {"hit", "L1 hit", "L2 hit", "L1 or L2 hit"};
    static const char *const misses[] = {"miss", "L1 miss", "L2 miss", "L1 or L2 miss"};
    uint64_t bits = source >> PERF_MEM_TLB_SHIFT;
    if (!(bits & (PERF_MEM_TLB_HIT | PERF_MEM_TLB_MISS)))
        return NULL;
    return (bits & PERF_MEM_TLB_HIT ? hits : misses)[bits / PERF_MEM_TLB_L1 & 3];
}

const char *source_locked(uint64_t source)
{
    uint64_t bits = source >> PERF_MEM_LOCK_SHIFT;
    if (bits & PERF_MEM_LOCK_LOCKED)
        return "yes";
    return bits & PERF_MEM_LOCK_NA ? NULL : "no";
}

/* Drivers give the level as a number, or as bits in the older way, or both. */
const char *source_level(uint64_t source, struct buf *scratch)
{
    static const char *const by_number[16] = {
        NULL,  "L1",  "L2",    "L3",      "L4",  "L2 MHB", "memory-side cache", "L0", "uncached",
        "CXL", "I/O", "cache", "LFB/MAB", "RAM", "PMEM"};
    static const char *const by_bit[] = {"L1",           "LFB/MAB",    "L2",         "L3",
                                         "RAM",          "remote RAM", "remote RAM", "remote cache",
                                         "remote cache", "I/O",        "uncached"};
    uint64_t bits = source >> PERF_MEM_LVL_SHIFT;
    const char *numbered = by_number[source >> PERF_MEM_LVLNUM_SHIFT & 0xf];
    buf_clear(scratch);
    if (numbered) {
        buf_puts(scratch, source >> PERF_MEM_REMOTE_SHIFT & 1 ? "remote " : "");
        buf_puts(scratch, numbered);
    }
    for (size_t i = 0; !numbered && i < ARRAY_LEN(by_bit); i++)
        if (bits & (uint64_t)PERF_MEM_LVL_L1 << i)
            buf_join(scratch, " or ", by_bit[i]);
    if (bits & (PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS))
        buf_join(scratch, " ", bits & PERF_MEM_LVL_HIT ? "hit" : "miss");
    return scratch->len ? buf_text(scratch) : NULL;
}
