/*
 * From a data address to a global or static variable. The segments of a binary keep their
 * distances, so a mapping of its code tells where its variables are, even those of .bss.
 */
#pragma once

#include "symbols/process/address_space.h"

/* Where the address would be in the file, if `code` went on that far. It may wrap round. */
static inline uint64_t variable_offset(const struct mapping *code, uint64_t addr)
{
    return addr - code->start + code->file_off;
}

/* What a recording stores the image's variables under, each at its variable_offset(). */
static inline uint64_t variable_key(const struct image *image)
{
    return ~image->key;
}

/*
 * Finds the variable in the open binary of `code`. *variable is NULL if there is none; otherwise
 * *within is the address's distance from its start.
 */
int variable_find(const struct mapping *code, uint64_t addr, struct symbol **variable,
                  uint64_t *within);
