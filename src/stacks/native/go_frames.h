/* Frames of Go functions, from the sizes in the program's own table. */
#pragma once

#include "stacks/native/rule.h"

/* RULE_NONE unless the address is in a Go function. With RULE_STEP, the row has the rest. */
struct unwind_rule go_frame_rule(struct binary *binary, const struct abi *abi, uint64_t elf_vaddr,
                                 bool is_call, struct cfi_row *row);
