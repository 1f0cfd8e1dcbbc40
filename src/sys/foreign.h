/*
 * Opening a path that somebody else chose: one from a recording, from debug information or from
 * another process. Merely opening a device or a FIFO could do anything, so it is never done.
 * Each returns a descriptor for reading, or -1; errno is EINVAL for the wrong kind of file.
 */
#pragma once

#include <sys/stat.h>

#include "sys/file.h"

enum {
    NOBODY = 65534 /* the user and the group that own nothing */
};

/* Any regular file, those of /proc and /sys included: for the paths of tally or of its user. */
int open_regular(const char *path, struct stat *info);
/* A file of stored data. Reading one of the kernel's can block, drain it or reach a device. */
int foreign_open(const char *path, struct stat *info);
/* The same in a folder that anybody may write to, so no link of either kind will do. */
int foreign_open_unlinked(int dir, const char *path, struct stat *info);
/* As foreign_open(), but root gets only a file that `user` can reach, and owns or anybody reads. */
int foreign_open_as(uid_t user, const char *path, struct stat *info);

/* An open file's path, with links resolved. If it is empty, errno says why. */
const char *descriptor_path(int fd, struct path *path);
