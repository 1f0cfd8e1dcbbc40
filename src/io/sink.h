/* Where results go. If they cannot be written there, they go to stderr, so nothing is lost. */
#pragma once

#include <signal.h>

#include "base/buf.h"
#include "base/error.h"

struct sink {
    int fd;
    struct buf name;
    bool owned;
    bool created; /* we created the file, and it is still empty */
    bool stale;   /* the file still has its earlier contents */
    int failure;  /* the errno of the first write that failed */
};

/*
 * Opens a path with % patterns, or uses `fd` if the path is NULL. An existing file keeps its
 * contents until a write succeeds.
 */
int sink_open(struct sink *sink, const char *path, int fd, bool append, struct tally_error *err);
/*
 * For a caller that has blocked signals, so that none can leave a new, empty file behind.
 * `waiting_mask` applies while it waits for a FIFO's reader.
 */
int sink_open_masked(struct sink *sink, const char *path, int fd, bool append,
                     const sigset_t *waiting_mask, struct tally_error *err);
/* Writes the buffer and empties it. */
void sink_flush(struct sink *sink, struct buf *buf);
/* Writes the buffer, and does not fall back to stderr. */
void sink_write(struct sink *sink, const struct buf *buf);
/* Reports a write that failed. */
int sink_close(struct sink *sink, struct tally_error *err);

/* Writes a line to stderr, escaped for a terminal. It needs no memory. */
void say(const char *format, ...) PRINTF_LIKE(1, 2);
