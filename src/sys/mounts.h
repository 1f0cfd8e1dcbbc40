/* Finding where a file system is mounted. */
#pragma once

#include "sys/file.h"

/* The first mount of that type which, unless `option` is NULL, has that mount option. */
bool mounts_find(const char *type, const char *option, struct path *where);
