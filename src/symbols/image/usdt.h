/* The probes that <sys/sdt.h> describes in a file's notes. */
#pragma once

#include "base/cursor.h"
#include "symbols/image/binary.h"
#include "sys/probe.h"

/* Its strings borrow the note's bytes. The addresses are as the linker saw them. */
struct usdt_note {
    const char *provider, *name;
    uint64_t address, base, semaphore;
};

/* Reads the next probe of a .note.stapsdt section. False at the end, or at damage. */
bool usdt_next(struct cursor *notes, size_t word, struct usdt_note *note);

/*
 * Adds every place of the probe `name`, which may be none. A NULL provider is any. `near`, if not
 * NULL, is offered the other probes as PROVIDER:NAME.
 */
struct nearest;
int usdt_places(const struct binary *binary, const char *provider, const char *name,
                probe_place_vec *places, struct nearest *near);
/* The same for a path, where finding none is an error. */
int usdt_find(const char *path, const char *provider, const char *name, probe_place_vec *places,
              struct tally_error *err);
