/*
 * Follows the paths through a function's machine code, stepping over its calls. Along each path it
 * knows the registers in terms of their values where the search began.
 */
#pragma once

#include "stacks/native/code.h"

enum {
    PATH_STORES = 20,
};

struct path_value {
    enum {
        VALUE_UNKNOWN,
        VALUE_SUM,    /* base + addend */
        VALUE_LOADED, /* the word at base + slot, plus addend */
    } kind : 8;
    uint8_t base;
    int32_t slot, addend;
};

/* The base that stands for the stack pointer just after it was first given an unknown value. */
static inline unsigned path_realigned_base(const struct abi *abi)
{
    return abi->pc;
}

struct code_path {
    uint64_t file_off;
    struct path_value registers[ABI_REGISTERS];
    struct path_store {
        struct path_value address, value;
    } stores[PATH_STORES];
    unsigned store_count;
    struct path_value sp_at_call; /* at the latest; unknown if there was none */
    bool after_call;              /* nothing but padding has followed that call */
    unsigned calls;
    bool selects_clone, has_cloned;
    bool may_realign; /* path_realigned_base() is still free */
};

enum path_outcome {
    PATH_FOUND,
    PATH_NONE,    /* every path has been followed to its end */
    PATH_UNKNOWN, /* some could not be */
};

/* Each of these fills `path`, if it finds one, with the state before its last instruction. */

/* To the instruction that holds `goal`. */
enum path_outcome path_to(struct code *code, uint64_t from, uint64_t goal, struct code_path *path);
/* To a return or a tail call at which the stack pointer and the return address are known. */
enum path_outcome path_to_return(struct code *code, uint64_t from, bool after_call,
                                 struct code_path *path);
/* To a return or a jump that follows a move to another frame's stack pointer. */
enum path_outcome path_to_stack_switch(struct code *code, uint64_t from, bool after_call,
                                       struct code_path *path);

/* Where a path that ends at a return finds its return address. */
struct path_value path_return_address(const struct abi *abi, const struct code_path *path);

static inline bool path_value_is(struct path_value value, unsigned base, int64_t addend)
{
    return value.kind == VALUE_SUM && value.base == base && value.addend == addend;
}
