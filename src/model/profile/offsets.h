/* Profiles with KEEP_OFFSETS, whose locations say where in its binary each instruction is. */
#pragma once

#include "model/profile/profile.h"

/* The binary that a location's `mapping` stands for. It lasts as long as the loader. */
struct image *loader_image(const struct loader *loader, uint32_t mapping);

/*
 * Gives an array for profile_replace_locations() that merges the instructions of each function. It
 * adds the locations that this needs. The caller frees the array, even after an error.
 */
int profile_whole_functions(struct profile *profile, uint32_t **replacements);

/*
 * Fills an empty profile with the stacks of another, as if read with KEEP_LINES and KEEP_INLINED,
 * but with their offsets. Debug information is slow to read, so only the functions that are true in
 * `wanted` get their lines; all do if it is NULL. The result borrows the other's strings.
 */
int profile_with_lines(struct profile *lined, const struct profile *profile, struct loader *loader,
                       const bool *wanted);
