#include "target/launch/control.h"

#include <poll.h>
#include <sys/stat.h>

#include "base/text.h"
#include "sys/file.h"

static int open_fifo(const char *path, int *fd, struct tally_error *err)
{
    /* Read-write: the open does not wait for the other side, and a client may come and go. */
    *fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
    struct stat info;
    if (*fd >= 0 && fstat(*fd, &info) == 0 && S_ISFIFO(info.st_mode))
        return 0;
    int rc = *fd < 0 ? error_set(err, errno, "cannot open the control fifo %.200s: %s", path,
                                 strerror(errno))
                     : error_set(err, EINVAL, "%.200s is not a fifo", path);
    if (rc == -ENOENT)
        error_hint(err, "make it with 'mkfifo %.200s'", path);
    return rc;
}

static int adopt_fd(const char *text, int *fd, struct tally_error *err)
{
    uint64_t number;
    if (!text_to_u64(text, &number) || number > INT_MAX || fcntl((int)number, F_GETFD) < 0)
        return error_set(err, EBADF, "--control: '%.40s' is not an open descriptor", text);
    *fd = (int)number;
    return 0;
}

int control_open(struct control *control, const char *spec, struct tally_error *err)
{
    *control = (struct control){.commands = -1, .replies = -1};
    if (!spec)
        return 0;
    const char *fifos = after_prefix(spec, "fifo:");
    const char *ends = fifos ? fifos : after_prefix(spec, "fd:");
    if (!ends || !*ends)
        return error_set(err, EINVAL, "--control takes fifo:CTL[,ACK] or fd:N[,M], not '%.100s'",
                         spec);
    control->owned = fifos != NULL;
    int (*open_end)(const char *, int *, struct tally_error *) = fifos ? open_fifo : adopt_fd;
    size_t len = strcspn(ends, ",");
    struct path first;
    TRY(open_end(path_printf(&first, "%.*s", (int)len, ends), &control->commands, err));
    return ends[len] && ends[len + 1] ? open_end(ends + len + 1, &control->replies, err) : 0;
}

void control_close(struct control *control)
{
    if (control->owned) {
        fd_close(&control->commands);
        fd_close(&control->replies);
    }
}

static void answer(const struct control *control, char *line, control_handler *handle,
                   void *context)
{
    char *rest = NULL;
    const char *command = strtok_r(line, " \t\r", &rest);
    if (!command)
        return;
    bool known = handle(context, command, strtok_r(NULL, " \t\r", &rest));
    /* A client that never reads its replies must not stall the count. */
    struct pollfd room = {.fd = control->replies, .events = POLLOUT};
    if (control->replies >= 0 && poll(&room, 1, 0) > 0)
        TEMP_FAILURE_RETRY(write(control->replies, known ? "ack\n" : "nak\n", 5));
}

void control_serve(struct control *control, control_handler *handle, void *context)
{
    size_t room = sizeof control->pending - 1 - control->len;
    ssize_t got = read(control->commands, control->pending + control->len, room);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        control->commands = -1; /* only an fd: descriptor reaches end of file */
    if (got <= 0)
        return;
    size_t len = control->len + (size_t)got;
    size_t start = 0;
    for (size_t i = 0; i < len; i++) {
        if (control->pending[i] == '\n' || !control->pending[i]) {
            control->pending[i] = '\0';
            answer(control, control->pending + start, handle, context);
            start = i + 1;
        }
    }
    control->len = len - start;
    memmove(control->pending, control->pending + start, control->len);
    control->pending[control->len] = '\0';
    /* The last command needs no newline, unless the buffer was full and more of it may follow. */
    if ((size_t)got < room || !start) {
        answer(control, control->pending, handle, context);
        control->len = 0;
    }
}

int control_check_delay(int64_t delay_ms, const char *spec, struct tally_error *err)
{
    if (delay_ms == DELAY_UNTIL_ENABLED && !spec)
        return error_set_hint(err, EINVAL, "add --control fifo:PATH",
                              "with -D -1 and no --control, counting would never start");
    return 0;
}
