#include "trace/perfdata/folder.h"

#include "base/bounds.h"
#include "sys/file.h"

enum {
    RECORDS_PER_TURN = 64, /* from one part, before the one that is furthest behind is sought */
};

struct folder_part {
    struct perfdata_reader reader;
    uint64_t time; /* of its latest record */
    bool ended;
};

struct folder {
    VEC(struct folder_part) parts;
    struct folder_part *current;
    unsigned turn_left;
};

/* Returns a descriptor. It does not wait for a FIFO. */
static int open_regular(int dir, const char *name, struct stat *status)
{
    int fd = openat(dir, name, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    int rc = fd < 0 || fstat(fd, status) < 0 ? -errno : S_ISREG(status->st_mode) ? fd : -EINVAL;
    if (rc < 0)
        fd_close(&fd);
    return rc;
}

static int cannot_read(const char *folder, const char *name, int rc, struct tally_error *err)
{
    return error_set(err, -rc, "cannot read %.200s/%.50s: %s", folder, name,
                     rc == -EINVAL ? "it is not a regular file" : strerror(-rc));
}

int folder_open_head(struct perfdata_reader *reader, struct stat *status, struct tally_error *err)
{
    int fd = open_regular(reader->fd, "data", status);
    if (fd == -ENOENT)
        return error_set(err, EISDIR, "cannot read %.200s: %s", reader->name, strerror(EISDIR));
    if (fd < 0)
        return cannot_read(reader->name, "data", fd, err);
    fd_close(&reader->fd);
    reader->fd = fd;
    return 0;
}

static bool is_part(const char *name)
{
    const char *number = after_prefix(name, "data.");
    return number && *number && !number[strspn(number, "0123456789")];
}

static int add_part(struct perfdata_reader *reader, int dir, const char *path, const char *name,
                    struct tally_error *err)
{
    struct folder *folder = reader->folder;
    if (folder->parts.len == LIMIT_CPUS)
        return error_set(err, E2BIG, "%.200s has over %d files of records", path, LIMIT_CPUS);
    struct stat status = {0};
    int fd = open_regular(dir, name, &status);
    if (fd < 0)
        return cannot_read(path, name, fd, err);
    if (vec_push(&folder->parts, (struct folder_part){.ended = false}) < 0) {
        close(fd);
        return error_oom(err);
    }
    return reader_open_part(&vec_last(&folder->parts)->reader, name, fd, (uint64_t)status.st_size,
                            err);
}

static int add_parts(struct perfdata_reader *reader, const char *path, struct tally_error *err)
{
    GUARD(string_vec_fini) string_vec names = {0};
    GUARD(fd_close) int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int rc = dir < 0 ? -errno : file_list(dir, ".", &reader->arena, &names);
    if (rc < 0)
        return error_set(err, -rc, "cannot read %.200s: %s", path, strerror(-rc));
    reader->folder = calloc(1, sizeof *reader->folder);
    if (!reader->folder)
        return error_oom(err);
    vec_each(name, &names)
        TRY(is_part(*name) ? add_part(reader, dir, path, *name, err) : 0);
    /* The parts are numbered from 0, and sorted. */
    size_t count = reader->folder->parts.len;
    const char *last = count ? vec_last(&reader->folder->parts)->reader.name : NULL;
    if (last && strtoull(last + strlen("data."), NULL, 10) >= count && !reader->damage)
        reader->damage = "some of its files are missing";
    return 0;
}

int folder_open(struct perfdata_reader *reader, const char *path, struct tally_error *err)
{
    struct cursor layout = reader_feature(reader, FEATURE_DIRECTORY);
    bool has_parts = cursor_u64(&layout) != 0;
    /* The head of a recording that was never finished does not say what it is. */
    if (!has_parts && !reader->damage)
        return 0;
    struct stat status;
    int rc = stat(path, &status) < 0 ? -errno : 0;
    TRY(error_if_shortage(err, rc));
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    struct path parent;
    if (rc == 0 && S_ISDIR(status.st_mode))
        TRY(add_parts(reader, path, err));
    else if (has_parts && streq(name, "data"))
        TRY(add_parts(reader, path_printf(&parent, "%.*s.", (int)(name - path), path), err));
    if (has_parts && !(reader->folder && reader->folder->parts.len))
        return error_set_hint(err, ENOTSUP, "name its folder, which also has data.0 and so on",
                              "%.200s is only the head of a recording made with --threads",
                              reader->name);
    return 0;
}

void folder_free(struct folder *folder)
{
    if (!folder)
        return;
    vec_each(part, &folder->parts)
        reader_close(&part->reader);
    vec_fini(&folder->parts);
    free(folder);
}

/* False if all have ended. */
static bool choose_part(struct folder *folder)
{
    folder->current = NULL;
    vec_each(part, &folder->parts)
        if (!part->ended && (!folder->current || part->time < folder->current->time))
            folder->current = part;
    folder->turn_left = folder->current ? RECORDS_PER_TURN : 0;
    return folder->current;
}

int folder_next(struct perfdata_reader *reader, const struct perf_event_header **record,
                struct tally_error *err)
{
    struct folder *folder = reader->folder;
    while (folder->turn_left || choose_part(folder)) {
        struct folder_part *part = folder->current;
        int rc = reader_next(&part->reader, record, err);
        TRY(rc);
        folder->turn_left = rc ? folder->turn_left - 1 : 0;
        part->ended = !rc;
        if (!rc && part->reader.damage && !reader->damage)
            reader->damage =
                arena_printf(&reader->arena, "in %s, %s", part->reader.name, part->reader.damage);
        /* The end of one part's round says nothing of the other parts. */
        if (!rc || (*record)->type == RECORD_FINISHED_ROUND)
            continue;
        if ((*record)->type < RECORD_ATTR)
            part->time = reader_time_of(reader, *record);
        return 1;
    }
    return 0;
}

void folder_add_progress(const struct folder *folder, uint64_t *done, uint64_t *size)
{
    for (size_t i = 0; folder && i < folder->parts.len; i++) {
        *done += folder->parts.items[i].reader.offset;
        *size += folder->parts.items[i].reader.size;
    }
}
