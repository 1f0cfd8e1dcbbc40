#include "sys/cgroup.h"

#include <linux/magic.h>
#include <regex.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/text.h"
#include "sys/mounts.h"

int cgroup_root(struct path *root, struct tally_error *err)
{
    /* A v1 mount takes the controller away from v2, so it comes first. */
    int rc = mounts_find("cgroup", "perf_event", root);
    if (rc == -ENOENT)
        rc = mounts_find("cgroup2", NULL, root);
    if (rc == 0)
        return 0;
    TRY(error_if_shortage(err, rc));
    return error_set_hint(err, ENODEV, "sudo mount -t cgroup2 none /sys/fs/cgroup",
                          "no cgroup hierarchy with the perf_event controller is mounted");
}

/* After false, errno tells a shortage from an absence. */
static bool is_cgroup(const char *path)
{
    errno = 0;
    struct statfs fs;
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode) && statfs(path, &fs) == 0 &&
           (fs.f_type == CGROUP2_SUPER_MAGIC || fs.f_type == CGROUP_SUPER_MAGIC);
}

static const struct cgroup *new_cgroup(struct arena *arena, const char *name, const char *path)
{
    struct cgroup cgroup = {arena_strdup(arena, name), arena_strdup(arena, path)};
    return arena->failed ? NULL : arena_copy(arena, &cgroup, sizeof cgroup);
}

/* Lists the name of every cgroup below the root, parents before their children. */
static int list_all(const char *root, struct arena *arena, string_vec *names)
{
    for (size_t next = 0; next <= names->len; next++) {
        const char *parent = next ? names->items[next - 1] : "";
        struct path path;
        GUARD(dir_close) DIR *dir = opendir(path_printf(&path, "%s/%s", root, parent));
        for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
            if (entry->d_type != DT_DIR || streq(entry->d_name, ".") || streq(entry->d_name, ".."))
                continue;
            TRY(vec_push(names,
                         arena_printf(arena, "%s%s%s", parent, next ? "/" : "", entry->d_name)));
        }
        if (error_is_shortage(errno))
            return -errno;
        if (arena->failed)
            return -ENOMEM;
    }
    string_vec_sort(names);
    return 0;
}

static int not_found(const char *root, const char *name, struct tally_error *err)
{
    GUARD(arena_fini) struct arena arena = {0};
    GUARD(string_vec_fini) string_vec names = {0};
    struct nearest nearest = {.word = name + (name[0] == '/')};
    const char *nested = NULL;
    TRY(error_if_shortage(err, list_all(root, &arena, &names)));
    vec_each(known, &names) {
        const char *last = strrchr(*known, '/');
        if (last && streq(last + 1, name))
            nested = *known;
        nearest_offer(&nearest, *known);
    }
    error_write(err, ENOENT, "there is no cgroup '%.200s' in %s", name, root);
    if (nested || nearest.best[0])
        error_hint(err, "did you mean '%s'?", nested ? nested : nearest.best);
    return -ENOENT;
}

int cgroup_find(const char *name, struct arena *arena, const struct cgroup **cgroup,
                struct tally_error *err)
{
    struct path root;
    struct path path;
    TRY(cgroup_root(&root, err));
    bool found = is_cgroup(path_printf(&path, "%s/%s", root.text, name + (name[0] == '/')));
    if (!found && !error_is_shortage(errno))
        found = is_cgroup(path_printf(&path, "%s", name));
    if (!found) {
        TRY(error_if_shortage(err, -errno));
        return not_found(root.text, name, err);
    }
    *cgroup = new_cgroup(arena, name, path.text);
    return *cgroup ? 0 : error_oom(err);
}

static int add_matches(const regex_t *regex, struct arena *arena, cgroup_vec *found)
{
    struct path root;
    GUARD(string_vec_fini) string_vec names = {0};
    TRY(cgroup_root(&root, NULL));
    TRY(list_all(root.text, arena, &names));
    vec_each(name, &names) {
        errno = 0; /* glibc gives REG_NOMATCH when it runs out of memory */
        if (regexec(regex, *name, 0, NULL, 0) != 0) {
            TRY(error_if_shortage(NULL, -errno));
            continue;
        }
        struct path path;
        const struct cgroup *cgroup =
            new_cgroup(arena, *name, path_printf(&path, "%s/%s", root.text, *name));
        if (!cgroup)
            return -ENOMEM;
        TRY(vec_push(found, cgroup));
    }
    return 0;
}

int cgroup_match(const char *pattern, struct arena *arena, cgroup_vec *found,
                 struct tally_error *err)
{
    const struct cgroup *cgroup = NULL;
    int rc = cgroup_find(pattern, arena, &cgroup, err);
    if (rc == 0)
        return vec_push(found, cgroup) < 0 ? error_oom(err) : 0;
    if (rc != -ENOENT || !strpbrk(pattern, "*+?[(|^$"))
        return rc;

    regex_t regex;
    const char *anchored = arena_printf(arena, "^(%s)", pattern + (pattern[0] == '/'));
    int fault = arena->failed ? REG_ESPACE : regcomp(&regex, anchored, REG_EXTENDED | REG_NOSUB);
    if (fault == REG_ESPACE)
        return error_oom(err);
    if (fault)
        return error_set(err, EINVAL, "'%.200s' is neither a cgroup nor a regular expression",
                         pattern);
    size_t before = found->len;
    rc = add_matches(&regex, arena, found);
    regfree(&regex);
    TRY(error_if_shortage(err, rc));
    return found->len > before ? 0 : error_set(err, ENOENT, "no cgroup matches '%.200s'", pattern);
}
