#include "sys/mounts.h"

#include <mntent.h>
#include <stdio.h>

#include "base/error.h"

int mounts_find(const char *type, const char *option, struct path *where)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return error_negate(errno);
    bool found = false;
    struct mntent mount;
    char line[2 * PATH_MAX];
    while (!found && getmntent_r(table, &mount, line, sizeof line)) {
        found = streq(mount.mnt_type, type) && (!option || hasmntopt(&mount, option));
        if (found)
            path_printf(where, "%s", mount.mnt_dir);
    }
    int rc = found ? 0 : ferror(table) ? error_negate(errno) : -ENOENT;
    endmntent(table);
    return rc;
}
