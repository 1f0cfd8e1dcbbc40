/*
 * Opening an untrusted path: one from a recording, from debug information or from another process.
 * Devices and FIFOs are never opened, since that alone can have side effects. Each function returns
 * a descriptor for reading, or -1; errno is EINVAL for the wrong kind of file.
 */
#pragma once

#include <sys/stat.h>

#include "sys/file.h"

enum {
    NOBODY = 65534 /* the user and the group that own nothing */
};

/* Opens any regular file, even in /proc or /sys. It is for tally's and its user's own paths. */
int open_regular(const char *path, struct stat *info);
/* Refuses the kernel's pseudo-files too, since a read could block, drain one or reach a device. */
int foreign_open(const char *path, struct stat *info);
/* The same for a world-writable folder: it refuses symbolic and hard links. */
int foreign_open_unlinked(int dir, const char *path, struct stat *info);
/*
 * Like foreign_open(), but root opens the file as `user`, who must own it unless it is
 * world-readable.
 */
int foreign_open_as(uid_t user, const char *path, struct stat *info);

/* An open file's path, with links resolved. If it is empty, errno says why. */
const char *descriptor_path(int fd, struct path *path);
