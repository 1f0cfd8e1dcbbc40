/* Finds the instructions by which a call of a function can end. */
#pragma once

#include "trace/probes/sites.h"

struct found_site {
    uint64_t file_off;
    unsigned roles;
};

typedef VEC(struct found_site) found_site_vec;

/*
 * Adds the function's entry and then its exits. The image's names must be loaded. Returns -ENOEXEC
 * unless all of its bytes are instructions, since a probe in data would change that data.
 */
int function_sites(struct image *image, uint64_t start, found_site_vec *sites);
/* Adds the instruction after each direct call in the image of one of these functions. */
int caller_sites(struct image *image, const struct map *starts, found_site_vec *sites);
