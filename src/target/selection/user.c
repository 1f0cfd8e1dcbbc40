#include "target/selection/user.h"

#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/text.h"
#include "sys/file.h"

/* Not getpwnam(), whose modules the static build cannot load. */
static int find_uid(const char *user, uint64_t *uid, struct tally_error *err)
{
    if (text_to_u64(user, uid) && *uid < UINT32_MAX)
        return 0;
    FILE *file = fopen("/etc/passwd", "re");
    TRY(file ? 0 : error_if_shortage(err, -errno));
    const struct passwd *entry = NULL;
    while (file && (entry = fgetpwent(file)) && !streq(entry->pw_name, user))
        continue;
    *uid = entry ? entry->pw_uid : 0;
    if (file)
        fclose(file);
    return entry ? 0
                 : error_set_hint(err, ENOENT, "give the number, which 'id -u NAME' prints",
                                  "/etc/passwd has no user '%.100s'", user);
}

int user_processes(const char *user, pid_vec *pids, struct tally_error *err)
{
    uint64_t uid;
    TRY(find_uid(user, &uid, err));
    GUARD(pid_vec_fini) pid_vec all = {0};
    int rc = proc_processes(&all);
    if (rc < 0)
        return error_set(err, -rc, "cannot list /proc: %s", strerror(-rc));
    vec_each(pid, &all) {
        /* Unlike the folder, its files are root's if only root may measure the process. */
        struct path path;
        struct stat info;
        path_printf(&path, "/proc/%d%s", *pid, geteuid() ? "/maps" : "");
        if (*pid != getpid() && stat(path.text, &info) == 0 && info.st_uid == uid &&
            vec_push(pids, *pid) < 0)
            return error_oom(err);
    }
    return pids->len ? 0 : error_set(err, ESRCH, "the user %.100s has no running process", user);
}
