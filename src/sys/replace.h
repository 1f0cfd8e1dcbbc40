/*
 * Replacing a file atomically, so that it holds either the old contents or the new. A signal that
 * would end the process waits until the temporary file is gone.
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Whether replace_file() is likely to work. It changes nothing. */
int replace_check(const char *path, struct tally_error *err);
/* A link is followed, the mode is kept, and a device or pipe is only written to. */
int replace_file(const char *path, const struct buf *contents, struct tally_error *err);
/*
 * Replaces the contents of the file that *fd has open, and leaves *fd at their end. If a rename is
 * not possible, it reserves the space and writes in place. Returns 0 or a negative errno.
 */
int replace_contents(const char *path, int *fd, const struct buf *contents);
