#include "target/launch/unfollowed.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "lib/counter/fallback.h"
#include "sys/clock.h"
#include "sys/privilege.h"

#define WHY "the kernel stops following a program that gains privilege or cannot be read"
#define FIX "use a plain, readable copy of it, or run tally with the privilege that it gains"

/*
 * rusage also includes time that the events do not cover, such as the child's time before its exec.
 */
#define RUSAGE_MARGIN_NS (20 * NS_PER_MS)

/* Each of these tests returns 1, 0, or the negative errno of a shortage. */

static int no_unless_shortage(void)
{
    return error_is_shortage(errno) ? -errno : 0;
}

static int adds_capability(const char *path)
{
    struct vfs_ns_cap_data file = {0};
    if (getxattr(path, "security.capability", &file, sizeof file) < 0)
        return no_unless_shortage();
    if (geteuid() == 0)
        return 0;
    struct capabilities own = capabilities_read();
    uint64_t permitted = file.data[0].permitted | (uint64_t)file.data[1].permitted << 32;
    uint64_t inheritable = file.data[0].inheritable | (uint64_t)file.data[1].inheritable << 32;
    return ((permitted | (inheritable & own.inheritable)) & ~own.permitted) != 0;
}

static int asks_for_privilege(const char *path, const struct stat *info)
{
    bool setuid = (info->st_mode & S_ISUID) && info->st_uid != geteuid();
    bool setgid =
        (info->st_mode & S_ISGID) && (info->st_mode & S_IXGRP) && info->st_gid != getegid();
    return setuid || setgid ? 1 : adds_capability(path);
}

/* The kernel grants no privilege to a script, on a nosuid mount, or under no_new_privs. */
static int gains_privilege(const char *path, const struct stat *info)
{
    int asks = asks_for_privilege(path, info);
    if (asks <= 0)
        return asks;
    GUARD(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char start[2];
    ssize_t len = fd < 0 ? -1 : read(fd, start, sizeof start);
    struct statvfs mount;
    if (len < 0 || fstatvfs(fd, &mount) < 0)
        return no_unless_shortage();
    return len == sizeof start && memcmp(start, "#!", 2) != 0 && !(mount.f_flag & ST_NOSUID) &&
           prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0;
}

static int is_unreadable(const char *path, const struct stat *info)
{
    if ((info->st_mode & S_IROTH) || access(path, R_OK) == 0)
        return 0;
    return errno == EACCES ? 1 : no_unless_shortage();
}

static int will_lose_events(const char *command)
{
    struct path found;
    if (!strchr(command, '/') && !path_search(&found, getenv("PATH"), command, X_OK))
        return no_unless_shortage();
    const char *path = strchr(command, '/') ? command : found.text;
    struct stat info;
    if (stat(path, &info) < 0)
        return no_unless_shortage();
    int loses = is_unreadable(path, &info) ?: gains_privilege(path, &info);
    if (loses <= 0)
        return loses;
    int64_t stays_dumpable = 0;
    int rc = file_read_int(AT_FDCWD, "/proc/sys/fs/suid_dumpable", &stays_dumpable);
    return error_is_shortage(-rc) ? rc : stays_dumpable != 1;
}

int unfollowed_predict(struct plan *plan, const char *command, struct tally_error *err)
{
    int loses = plan->target.kind == TARGET_COMMAND ? will_lose_events(command) : 0;
    if (loses <= 0)
        return error_if_shortage(err, loses);
    plan->lost_at_exec = true;
    const char *reason =
        arena_printf(&plan->arena, "%.200s is hidden from perf events: " WHY, command);
    fallback_refuse_tasks(plan, (struct absence){TALLY_NOT_PERMITTED, reason, FIX});
    return plan_check(plan, err);
}

void unfollowed_detect(const struct counter_set *set, const struct count *counts, size_t len)
{
    if (!set->plan->target.has_rusage || !set->has_usage)
        return;
    uint64_t followed_ns = 0;
    for (size_t i = 0; i < len; i++) {
        const struct series *series = &set->plan->series.items[counts[i].series];
        /* A series with a clock has the enabled time of only some CPUs. */
        if (series_follows_tasks(series) && !series->clock_cpus)
            followed_ns = max_u64(followed_ns, counts[i].reading.enabled);
    }
    /*
     * Compare with half of the user time alone, since events miss the kernel's work after an exit.
     */
    if (followed_ns && followed_ns + RUSAGE_MARGIN_NS < timeval_ns(set->usage.ru_utime) / 2)
        notes_add(set->notes, "the events ran for under half of the user time, so they lack some "
                              "task: " WHY "; " FIX);
}

void unfollowed_note(struct notes *notes, const char *name)
{
    notes_add(notes, "%s and what it starts are missing from the events, since " WHY "; " FIX,
              name);
}
