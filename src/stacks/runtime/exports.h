/* The symbols and the constants that a runtime's binary defines. Stripping keeps exported ones. */
#pragma once

#include "symbols/image/binary.h"

typedef void export_visitor(void *context, const char *name, const GElf_Sym *symbol);

/* Much faster than a search. False only if it has no such symbol. */
bool exports_may_have(const struct binary *binary, const char *name);
/* Those that start with the prefix. With `all`, the binary's private symbols too, if it has them.
 */
void exports_each(const struct binary *binary, const char *prefix, bool all, export_visitor *visit,
                  void *context);
/* A zeroed symbol if there is none. */
GElf_Sym exports_find(const struct binary *binary, const char *name);
/* The initial value of a variable. */
bool exports_read(const struct binary *binary, uint64_t elf_vaddr, void *to, size_t size);
/* Whether it is 64-bit code for the machine that tally runs on. */
bool exports_are_native(const struct binary *binary);
