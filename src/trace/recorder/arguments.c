#include "trace/recorder/arguments.h"

#include "base/bounds.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "trace/perfdata/waits.h"

enum {
    MOST_TRIES = 32
};

struct pending_arguments {
    pid_t pid;
    unsigned tries_left;
    uint64_t exec_time, read_time;
    struct buf section; /* empty until it has been read */
};

static void discard(struct pending_arguments *one)
{
    buf_fini(&one->section);
    *one = (struct pending_arguments){0};
}

void argument_store_see_loss(struct argument_store *store)
{
    vec_each(one, &store->pending)
        discard(one);
    store->command = 0;
}

void argument_store_fini(struct argument_store *store)
{
    argument_store_see_loss(store);
    vec_fini(&store->pending);
}

/* The last argument may have been cut, or overwritten by a program that sets its title. */
static int keep(struct pending_arguments *one, const char *bytes, size_t size, uint64_t time)
{
    size = min_u64(size, LIMIT_STORED_ARGUMENTS - 1);
    bool is_ended = !bytes[size - 1];
    struct arguments_section header = {one->exec_time, (uint32_t)one->pid,
                                       (uint32_t)size + !is_ended};
    buf_add(&one->section, (const char *)&header, sizeof header);
    buf_add(&one->section, bytes, size);
    buf_repeat(&one->section, '\0', !is_ended);
    one->read_time = time;
    one->tries_left = 0;
    if (!one->section.failed)
        return 0;
    discard(one);
    return -ENOMEM;
}

int argument_store_expect(struct argument_store *store, pid_t pid, uint64_t time)
{
    /* The record of an exec comes before the kernel has set up the arguments. */
    TRY(vec_push(&store->pending, (struct pending_arguments){pid, time ? MOST_TRIES : 1, time}));
    if (pid != store->command)
        return 0;
    store->command = 0;
    GUARD(buf_fini) struct buf known = {0};
    for (char *const *word = store->command_argv; *word; word++)
        buf_add(&known, *word, strlen(*word) + 1);
    if (known.failed)
        return -ENOMEM;
    return known.len ? keep(vec_last(&store->pending), buf_text(&known), known.len, time) : 0;
}

int argument_store_expect_again(struct argument_store *store, pid_t pid, uint64_t time)
{
    vec_each(one, &store->pending)
        if (one->pid == pid && one->exec_time == time)
            return 0;
    return vec_push(&store->pending, (struct pending_arguments){pid, 1, time});
}

static int read_one(struct pending_arguments *one, uint64_t clock_offset)
{
    struct path path;
    char bytes[LIMIT_STORED_ARGUMENTS];
    GUARD(fd_close)
    int fd = open(path_printf(&path, "/proc/%d/cmdline", one->pid), O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, bytes, sizeof bytes);
    one->tries_left = size < 0 ? 0 : one->tries_left - 1;
    if (size < 0)
        return error_if_shortage(NULL, -errno);
    return size ? keep(one, bytes, (size_t)size, clock_now() - clock_offset) : 0;
}

int argument_store_read(struct argument_store *store, uint64_t clock_offset)
{
    vec_each(one, &store->pending)
        if (one->tries_left)
            TRY(read_one(one, clock_offset));
    return 0;
}

void argument_store_see(struct argument_store *store, const struct sideband *change, uint64_t time)
{
    bool ends_program =
        change->is_exec || (change->type == PERF_RECORD_EXIT && change->tid == change->pid);
    if (!ends_program)
        return;
    vec_each(one, &store->pending)
        if (one->pid == change->pid && one->exec_time < time &&
            (!one->section.len || time <= one->read_time))
            discard(one);
}

void argument_store_write(struct argument_store *store, uint64_t time)
{
    size_t kept = 0;
    vec_each(one, &store->pending) {
        if (one->section.len && one->read_time <= time) {
            write_section(store->writer, SECTION_ARGUMENTS, 0, one->section.data, one->section.len);
            discard(one);
        }
        if (one->section.len || one->tries_left)
            store->pending.items[kept++] = *one;
    }
    store->pending.len = kept;
}
