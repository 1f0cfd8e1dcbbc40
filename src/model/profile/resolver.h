/* From addresses, threads and marks to a profile's functions, each of which is named once. */
#pragma once

#include "model/profile/profile.h"

enum {
    ADDRESS_SLOT_BITS = 16,
    ADDRESS_WAYS = 4, /* the slots from its home on in which an address may be */
    KERNEL_VERSION = 1,
    ROOT_SLOTS = 256,
    SEVERAL = 1 << 30, /* in a code: the rest is a position in `inlined` */
};

/* A zeroed struct needs only `profile` and `replay`. */
struct function_table {
    struct profile *profile;
    struct replay *replay;
    struct map by_identity, by_symbol;
    VEC(struct known_symbol) symbols;
    VEC(uint32_t) inlined;       /* lists of functions, outermost first, that NO_NODE ends */
    VEC(struct awaited) awaited; /* unnamed code that the recording may still name */
    struct address_slot {
        uint64_t addr;
        uint32_t version, code; /* the version is never 0 */
    } addresses[(1 << ADDRESS_SLOT_BITS) + ADDRESS_WAYS];
    struct root_slot {
        const struct thread *thread;
        char comm[COMM_SIZE];
        int32_t tid, cpu; /* a new thread may have the address of one that was freed */
        uint32_t function;
    } roots[ROOT_SLOTS];
};

void function_table_fini(struct function_table *table);

/* Finds a function in a profile, or adds a copy. functions_index() fills the map for those it has.
 */
int function_intern(struct profile *profile, struct map *by_identity, struct function function,
                    uint32_t *index);
int functions_index(const struct profile *profile, struct map *by_identity);

int function_of_thread(struct function_table *table, const struct replayed_sample *hit,
                       uint32_t *function);
int function_of_mark(struct function_table *table, const char *mark, uint32_t *function);

static inline size_t address_home(uint64_t addr, uint32_t version)
{
    return hash_word(addr + version) >> (64 - ADDRESS_SLOT_BITS);
}

int code_search(struct function_table *table, const struct process *process,
                struct address_slot wanted, uint32_t *code);

static inline uint32_t address_version(const struct process *process, bool in_kernel)
{
    return in_kernel ? KERNEL_VERSION : (uint32_t)process->version + KERNEL_VERSION + 1;
}

/* Starts to fetch what code_at() will need, so that the misses of a stack's frames overlap. */
static inline void code_expect(const struct function_table *table, const struct process *process,
                               uint64_t addr, bool in_kernel)
{
    __builtin_prefetch(&table->addresses[address_home(addr, address_version(process, in_kernel))]);
}

/* A code is a function's index, or has SEVERAL set. */
static inline int code_at(struct function_table *table, const struct process *process,
                          uint64_t addr, bool in_kernel, uint32_t *code)
{
    uint32_t version = address_version(process, in_kernel);
    const struct address_slot *slot = &table->addresses[address_home(addr, version)];
    if (UNLIKELY(slot->addr != addr || slot->version != version))
        return code_search(table, process, (struct address_slot){addr, version}, code);
    *code = slot->code;
    return 0;
}

/*
 * Asks again for the names that were missing. If any has come, returns 1 with an array that the
 * caller frees, in which each function has the one that takes its place.
 */
int functions_retry(struct function_table *table, uint32_t **renamed);
/* Puts those in the stacks, and joins the stacks that then read the same. */
int profile_rename(struct profile *profile, const uint32_t *renamed);
