#include "launch/unwatched.h"

#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "counter/fallback.h"

#define WHY "the kernel stops following a program that gains privilege or cannot be read"
#define FIX "run tally with that privilege"

static bool asks_for_privilege(const char *path, const struct stat *info)
{
    return ((info->st_mode & S_ISUID) && info->st_uid != geteuid()) ||
           ((info->st_mode & S_ISGID) && (info->st_mode & S_IXGRP) && info->st_gid != getegid()) ||
           (getxattr(path, "security.capability", NULL, 0) > 0 && geteuid() != 0);
}

/* Not for a script, on a nosuid mount, or under no_new_privs. */
static bool is_granted_it(const char *path)
{
    GUARD(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char start[2];
    struct statvfs mount;
    return read(fd, start, sizeof start) == sizeof start && memcmp(start, "#!", 2) != 0 &&
           fstatvfs(fd, &mount) == 0 && !(mount.f_flag & ST_NOSUID) &&
           prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0;
}

static bool is_expected(const char *command)
{
    struct path found;
    if (!strchr(command, '/') && !path_search(&found, getenv("PATH"), command, X_OK))
        return false;
    const char *path = strchr(command, '/') ? command : found.text;
    struct stat info;
    if (stat(path, &info) < 0)
        return false;
    bool unreadable = !(info.st_mode & S_IROTH) && access(path, R_OK) < 0 && errno == EACCES;
    if (!unreadable && !(asks_for_privilege(path, &info) && is_granted_it(path)))
        return false;
    int64_t stays_dumpable = 0;
    file_read_int(AT_FDCWD, "/proc/sys/fs/suid_dumpable", &stays_dumpable);
    return stays_dumpable != 1;
}

void unwatched_foresee(struct plan *plan, const char *command)
{
    if (plan->target.kind != TARGET_COMMAND || !is_expected(command))
        return;
    const char *reason =
        arena_printf(&plan->arena, "%.200s is hidden from perf events: " WHY, command);
    fallback_refuse_tasks(plan, (struct absence){TALLY_NOT_PERMITTED, reason ? reason : WHY, FIX});
}

void unwatched_note(struct notes *notes, const char *name)
{
    notes_add(notes, "%s and what it starts are missing from the events, since " WHY "; " FIX,
              name);
}
