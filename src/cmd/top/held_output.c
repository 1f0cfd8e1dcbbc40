#include "cmd/top/held_output.h"

#include <fcntl.h>
#include <inttypes.h>

#include "io/sink.h"

enum {
    HELD_BYTES = 1 << 20,
    READ_BYTES = 1 << 16, /* all that a pipe holds */
};

static bool open_descriptors(struct held_output *held, bool in_browser)
{
    int *stdio = held->spawn.stdio;
    if (in_browser && (stdio[STDIN_FILENO] = open("/dev/null", O_RDONLY | O_CLOEXEC)) < 0)
        return false;
    int output = STDERR_FILENO;
    if (in_browser && isatty(STDERR_FILENO)) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) < 0)
            return false;
        held->fd = ends[0];
        output = stdio[STDERR_FILENO] = ends[1];
        if (fcntl(held->fd, F_SETFL, O_NONBLOCK) < 0)
            return false;
    }
    return (stdio[STDOUT_FILENO] = fcntl(output, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) >= 0;
}

int held_output_open(struct held_output *held, bool in_browser, struct tally_error *err)
{
    *held = (struct held_output){{{-1, -1, -1}, .ends_with_us = true}, .fd = -1};
    if (!open_descriptors(held, in_browser))
        return error_set(err, errno, "cannot redirect the command: %s", strerror(errno));
    return 0;
}

void held_output_close_child_fds(struct held_output *held)
{
    array_each(fd, held->spawn.stdio)
        fd_close(fd);
}

void held_output_read(struct held_output *held)
{
    char bytes[READ_BYTES];
    ssize_t len = held->fd < 0 ? -1 : read(held->fd, bytes, sizeof bytes);
    if (len == 0)
        fd_close(&held->fd);
    if (len <= 0)
        return;
    if (held->bytes.len >= 2 * (size_t)HELD_BYTES) {
        size_t cut = held->bytes.len - HELD_BYTES;
        memmove(held->bytes.data, held->bytes.data + cut, HELD_BYTES + 1);
        held->bytes.len = HELD_BYTES;
        held->dropped += cut;
    }
    buf_add(&held->bytes, bytes, (size_t)len);
}

int held_output_release(struct held_output *held, struct tally_error *err)
{
    held_output_close_child_fds(held);
    held_output_read(held);
    fd_close(&held->fd);
    if (held->dropped)
        say("tally: note: the first %" PRIu64 " bytes of the command's output were dropped; "
            "2>FILE keeps it all",
            held->dropped);
    int rc = buf_write(&held->bytes, STDERR_FILENO);
    buf_fini(&held->bytes);
    return error_if_shortage(err, rc);
}
