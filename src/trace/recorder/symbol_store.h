/* Stores the symbol of every sampled address in the recording, so that it can be read anywhere. */
#pragma once

#include "base/notes.h"
#include "stacks/frame.h"
#include "symbols/image/kallsyms.h"
#include "symbols/image/kernel_lookup.h"
#include "trace/recorder/jit_store.h"

enum {
    SEEN_ADDRESS_SLOTS = 8192,
    UNREAD_PATHS_SHOWN = 3,
};

/* One note lists them all. */
struct unread_files {
    const char *shown[UNREAD_PATHS_SHOWN];
    struct map paths; /* a set of their hashes */
    bool noted;
};

struct symbol_store {
    struct writer *writer;
    struct recorded_tasks *tasks;
    struct notes *notes;
    struct seen_address {
        uint64_t addr, version;
    } * seen;                       /* a cache of the addresses that need no more work */
    struct unread_files unread[2];  /* the second is for those beyond the limits */
    VEC(uint64_t) kernel_addresses; /* that wait for the next flush */
    struct kernel_lookup lookup;
    struct kallsyms kallsyms; /* for the names that the lookup does not give */
    struct buf section;
    struct jit_store jit;
    int failure; /* a negative errno that the next flush returns */
};

/* Call symbol_store_fini() even on failure. */
int symbol_store_init(struct symbol_store *store, struct writer *writer,
                      struct recorded_tasks *tasks, struct notes *notes);
void symbol_store_fini(struct symbol_store *store);
/* Writes what has been added. JIT code that has no name yet is tried again until `is_last`. */
int symbol_store_flush(struct symbol_store *store, uint64_t now, bool is_last);

/* From now on each name is stored again when it is next needed. */
void symbol_store_begin_part(struct symbol_store *store);

/* The name of a function of the kernel, or "". It stores nothing in the recording. */
int symbol_store_name_kernel(struct symbol_store *store, uint64_t addr, const char **name);

/* Stores the name of the global or static variable at a data address, if there is one. */
int symbol_store_add_variable(struct symbol_store *store, const struct process *process,
                              uint64_t addr);

/* For symbol_store_add(). */
int symbol_store_add_unseen(struct symbol_store *store, const struct process *process,
                            const struct stack_frame *frame);

static inline int symbol_store_add(struct symbol_store *store, const struct process *process,
                                   const struct stack_frame *frame)
{
    struct seen_address seen = {frame->addr, frame->kind == FRAME_KERNEL ? 0 : process->version};
    struct seen_address *slot =
        &store->seen[(hash_word(seen.addr + seen.version) >> 32) % SEEN_ADDRESS_SLOTS];
    if (LIKELY(slot->addr == seen.addr && slot->version == seen.version))
        return 0;
    *slot = seen;
    return symbol_store_add_unseen(store, process, frame);
}
