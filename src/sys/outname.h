/* The % patterns in the name of an output file. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* %h is the host, %p the pid, %r the MPI or Slurm rank (0 outside a job), %% a percent sign. */
int outname_expand(const char *pattern, struct buf *name, struct tally_error *err);
