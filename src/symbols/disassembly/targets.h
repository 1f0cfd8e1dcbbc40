/* What a binary's global offset table points to, which names the calls that go through it. */
#pragma once

#include "symbols/image/binary.h"

struct slot_target {
    const char *name;   /* of a symbol that the loader looks up; it lasts as long as the binary */
    uint64_t elf_vaddr; /* otherwise, an address in this binary; 0 if there is neither */
};

struct slot_target binary_slot_target(const struct binary *binary, uint64_t slot_vaddr);
