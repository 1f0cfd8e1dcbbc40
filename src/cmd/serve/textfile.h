/* The page as a file that a reader sees whole or not at all. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* On failure the earlier file is untouched. */
int textfile_write(const char *path, const struct buf *page, struct tally_error *err);
