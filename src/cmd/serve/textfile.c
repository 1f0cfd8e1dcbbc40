#include "cmd/serve/textfile.h"

#include <stdio.h>
#include <sys/stat.h>

#include "sys/file.h"

static int fill(int fd, const struct buf *page)
{
    /* node_exporter runs as another user. */
    int rc = fchmod(fd, 0644) < 0 ? -errno : buf_write(page, fd);
    return close(fd) < 0 && rc == 0 ? -errno : rc;
}

int textfile_write(const char *path, const struct buf *page, struct tally_error *err)
{
    struct stat info;
    if (lstat(path, &info) == 0 && !S_ISREG(info.st_mode))
        return error_set(err, EINVAL, "--textfile would replace %.200s, which is no regular file",
                         path);
    /* node_exporter reads every name that ends in .prom, which this one does not. */
    struct path draft;
    path_printf(&draft, "%s.XXXXXX", path);
    int fd = mkostemp(draft.text, O_CLOEXEC);
    int rc = fd < 0 ? -errno : fill(fd, page);
    if (rc == 0 && rename(draft.text, path) < 0)
        rc = -errno;
    if (rc < 0 && fd >= 0)
        unlink(draft.text);
    return rc < 0 ? error_set(err, -rc, "cannot write %.200s: %s", path, strerror(-rc)) : 0;
}
