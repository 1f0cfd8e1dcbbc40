/* Replacing a file in one step, so that it always holds either all the old or all the new. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Whether replace_file() is likely to work. It changes nothing. */
int replace_check(const char *path, struct tally_error *err);
/* A link is followed, the mode is kept, and a device or pipe is only written to. */
int replace_file(const char *path, const struct buf *contents, struct tally_error *err);
/*
 * Gives the file that *fd has open new contents, and leaves *fd at their end. It is written in
 * place, once there is room, where a new file could not stand in for it. 0 or a negative errno.
 */
int replace_contents(const char *path, int *fd, const struct buf *contents);
