#include "io/sink.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/escape.h"
#include "sys/outname.h"
#include "sys/output.h"
#include "sys/replace.h"

static int borrow(struct sink *sink, struct tally_error *err)
{
    int flags = sink->fd == STDERR_FILENO ? O_WRONLY : fcntl(sink->fd, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY)
        return error_set(err, EBADF, "descriptor %d is not open for writing", sink->fd);
    return 0;
}

/* Opening a FIFO waits for its reader. */
static int open_existing(const struct output *old, int flags, const sigset_t *waiting_mask)
{
    if (!waiting_mask || !old->exists || !S_ISFIFO(old->info.st_mode))
        return output_open(old, flags);
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, waiting_mask, &blocked);
    int fd = output_open(old, flags);
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    return fd;
}

int sink_open(struct sink *sink, const char *path, int fd, bool append, struct tally_error *err)
{
    return sink_open_masked(sink, path, fd, append, NULL, err);
}

int sink_open_masked(struct sink *sink, const char *path, int fd, bool append,
                     const sigset_t *waiting_mask, struct tally_error *err)
{
    *sink = (struct sink){.fd = fd};
    /* Opening these anew would empty a file that the shell has redirected them to. */
    if (path && (streq(path, "-") || streq(path, "/dev/stderr")))
        sink->fd = STDERR_FILENO; /* as perf has it */
    else if (path && streq(path, "/dev/stdout"))
        sink->fd = STDOUT_FILENO;
    else if (path)
        sink->owned = true;
    if (!sink->owned)
        return borrow(sink, err);

    sink->fd = -1;
    TRY(outname_expand(path, &sink->name, err));
    const char *name = buf_text(&sink->name);
    int flags = append ? O_APPEND : 0;
    sink->fd = open(name, flags | O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    sink->created = sink->fd >= 0;
    if (sink->created || errno != EEXIST)
        return sink->created ? 0 : output_failure(name, -errno, err);
    struct output old;
    TRY(output_find(&old, name, err));
    sink->fd = open_existing(&old, flags, waiting_mask);
    sink->stale = !append;
    return sink->fd < 0 ? output_failure(name, sink->fd, err) : 0;
}

void sink_write(struct sink *sink, const struct buf *buf)
{
    if (sink->failure)
        return;
    sink->failure = buf->failed   ? ENOMEM
                    : sink->stale ? -replace_contents(buf_text(&sink->name), &sink->fd, buf)
                                  : -buf_write(buf, sink->fd);
    if (!sink->failure)
        sink->stale = sink->created = false;
}

void sink_flush(struct sink *sink, struct buf *buf)
{
    sink_write(sink, buf);
    if (sink->failure && sink->fd != STDERR_FILENO)
        buf_write(buf, STDERR_FILENO);
    buf_clear(buf);
}

int sink_close(struct sink *sink, struct tally_error *err)
{
    if (sink->created)
        unlink(buf_text(&sink->name));
    if (sink->owned && sink->fd >= 0 && close(sink->fd) < 0 && !sink->failure)
        sink->failure = errno;
    if (!sink->owned)
        buf_printf(&sink->name, "descriptor %d", sink->fd);
    int rc = 0;
    if (sink->failure)
        rc = error_set(err, sink->failure, "cannot write the results to %.200s: %s",
                       buf_text(&sink->name), strerror(sink->failure));
    buf_fini(&sink->name);
    *sink = (struct sink){.fd = -1};
    return rc;
}

void say(const char *format, ...)
{
    char text[LIMIT_SAID_LINE];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    char storage[4 * sizeof text]; /* an escaped byte takes at most four */
    struct buf line = BUF_IN(storage);
    escape_terminal(&line, text);
    buf_putc(&line, '\n');
    buf_write(&line, STDERR_FILENO);
}
