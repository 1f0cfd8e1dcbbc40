/*
 * The units that -gsplit-dwarf leaves in .dwo files, or that dwp has packed into one. libdw would
 * open whatever path a unit names, and 0.188 cannot read a .dwp. So tally finds the file, and gives
 * libdw each unit as if it were a file of its own.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/cursor.h"
#include "symbols/image/binary.h"

struct split_files;

struct split_unit {
    Dwarf_Die die;
    /* libdw cannot read a range list without the unit's skeleton. These are for doing so. */
    struct cursor entries, addresses, range_lists;
    uint64_t base_address;
    uint8_t address_size;
    bool is_dwarf5;
};

/* `owner` has the skeletons: the image's binary or its debug file. NULL without memory. */
struct split_files *split_files_new(const struct image *image, const struct binary *owner);
void split_files_free(struct split_files *files);

bool is_skeleton_unit(Dwarf_Die *unit);
/* NULL if no file has that unit. The result lasts as long as `files`. */
const struct split_unit *split_unit_find(struct split_files *files, Dwarf_Die *skeleton);

/* Iterates over the address ranges of an entry, in a split unit or, if that is NULL, in any other.
 */
struct range_walk {
    Dwarf_Die *die;
    const struct split_unit *split;
    Dwarf_Addr start, end; /* of the current range */
    Dwarf_Addr base;
    ptrdiff_t at;
    struct cursor list;
};

bool range_walk_next(struct range_walk *walk);
