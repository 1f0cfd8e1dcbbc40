/* Finding where a file system is mounted. */
#pragma once

#include "sys/file.h"

/* Finds the first mount of that type with that option, which may be NULL. -ENOENT if none. */
int mounts_find(const char *type, const char *option, struct path *where);
