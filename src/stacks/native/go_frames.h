/* Frames of Go functions, from the sizes in the program's own table. */
#pragma once

#include "stacks/native/rule.h"

/* RULE_NONE unless the address is in a Go function. With RULE_STEP it fills the row. */
enum unwind_rule_kind go_frame_row(struct binary *binary, const struct abi *abi, uint64_t elf_vaddr,
                                   bool is_call, struct cfi_row *row);
