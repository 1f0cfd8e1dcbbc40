/*
 * Whether the command has ever been refused memory or a descriptor, or has met a failing disk.
 * Much of it goes on without what it could not get: a name, a debug file, a file of sysfs. So do
 * libelf and libdw. Rather than have each such place tell a shortage from an absence, wrap.c sees
 * them all, and the command ends with an error. Any thread may call these.
 */
#pragma once

#include "io/sink.h"

void shortage_note(int code);
int shortage_check(struct tally_error *err);
bool shortage_is_of_memory(void);
/* While this is on, a lack of memory in this thread ends the process: some libraries crash on it.
 */
void shortage_make_fatal(bool fatal);
/*
 * Holds this thread's allocations to so many bytes in all, for a library that reads a stranger's
 * file and sets itself no limit. Those beyond fail, and are no shortage. The end gives the bytes
 * that are left, which are negative if any did.
 */
void shortage_begin_ration(int64_t bytes);
int64_t shortage_end_ration(void);
bool shortage_may_allocate(size_t bytes);
/* The user has been told of it. */
void shortage_forget(void);
/* Says so on stderr, which takes no memory. */
void shortage_say_out_of_memory(void);
/* Keeps results that may be incomplete from taking the place of earlier ones. */
void shortage_protect(struct sink *sink);
