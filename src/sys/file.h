/* Reading the kernel's small text files, and where sysfs is. */
#pragma once

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/arena.h"
#include "base/bounds.h"
#include "base/buf.h"
#include "base/vec.h"

/* A path buffer for the stack. A path that is too long is left empty, so opening it fails. */
struct path {
    char text[PATH_MAX];
};

const char *path_printf(struct path *path, const char *format, ...) PRINTF_LIKE(2, 3);
/* The same, below /sys or what SYSFS_PATH puts in its place. */
const char *path_sysfs(struct path *path, const char *format, ...) PRINTF_LIKE(2, 3);
bool sysfs_is_substituted(void);

/* After false from either of these, errno tells a shortage from an absence. */
bool file_exists(const char *path);
bool fd_is_pipe(int fd);
/* Finds a file in the first of "a:b:c" where access() allows `mode`. `folders` may be NULL. */
bool path_search(struct path *path, const char *folders, const char *name, int mode);

static inline bool file_is_same(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_dev == b->st_dev;
}

/*
 * Reads a whole file as text, without the white space round it. Returns -EFBIG if it does not fit
 * and -EILSEQ if it holds a NUL. `dir` is a directory descriptor or AT_FDCWD.
 */
int file_read(int dir, const char *path, char *text, size_t size);
/* -EINVAL if the file is not one number. */
int file_read_int(int dir, const char *path, int64_t *value);
/* Appends a file of up to LIMIT_PROC_FILE bytes. */
int file_read_all(int dir, const char *path, struct buf *out);
int file_read_rest(int fd, struct buf *out);
/* The reason for one of the errors above, for a message. */
const char *file_strerror(int rc);

/* Appends the names in a directory, hidden ones left out, and sorts them. */
int file_list(int dir, const char *path, struct arena *arena, string_vec *names);

/* Finds "KEY value" at the start of a line and returns where the value starts, or NULL. */
const char *file_field(const char *text, const char *key);
