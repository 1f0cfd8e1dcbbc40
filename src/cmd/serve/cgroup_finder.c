#include "cmd/serve/cgroup_finder.h"

#include <fnmatch.h>
#include <sys/inotify.h>

/* A directory, and what is left of a glob to match below it. */
struct glob_step {
    const char *name, *rest;
    uint64_t inode;
};

struct glob_scan {
    struct cgroup_finder *finder;
    VEC(struct glob_step) steps;
    inotify_watch_vec watches;
};

static int add_glob(struct cgroup_finder *finder, const char *text, struct tally_error *err)
{
    if (finder->arena.failed)
        return error_oom(err);
    if (!*text)
        return error_set_hint(err, EINVAL, "the root is '/'", "a cgroup's name is empty");
    const char *below = after_prefix(text, finder->root.text);
    GUARD(buf_fini) struct buf glob = {0};
    for (const char *at = below && (*below == '/' || !*below) ? below : text;
         *(at += strspn(at, "/")); at += strcspn(at, "/")) {
        const char *part = arena_strndup(&finder->arena, at, strcspn(at, "/"));
        if (streq(part, ".") || streq(part, ".."))
            return error_set(err, EINVAL, "the cgroup '%.200s' has '%s' in it", text, part);
        buf_join(&glob, "/", part);
    }
    if (glob.failed || vec_push(&finder->globs, arena_strdup(&finder->arena, buf_text(&glob))) < 0)
        return error_oom(err);
    return 0;
}

int finder_init(struct cgroup_finder *finder, const string_vec *lists, struct tally_error *err)
{
    *finder = (struct cgroup_finder){.fd = -1};
    if (!lists->len)
        return 0;
    TRY(cgroup_root(&finder->root, err));
    vec_each(list, lists) {
        const char *at = *list;
        do {
            size_t len = strcspn(at, ",");
            TRY(add_glob(finder, arena_strndup(&finder->arena, at, len), err));
            at += len;
        } while (*at++);
    }
    finder->fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    return finder->arena.failed ? error_oom(err) : 0;
}

void finder_fini(struct cgroup_finder *finder)
{
    fd_close(&finder->fd);
    vec_fini(&finder->globs);
    vec_fini(&finder->watches);
    vec_fini(&finder->found);
    arena_fini(&finder->arena);
    arena_fini(&finder->names);
}

/* systemd's names hold backslashes, which must match themselves. */
static bool matches(const char *part, const char *name)
{
    return streq(part, name) || fnmatch(part, name, FNM_NOESCAPE) == 0;
}

/* Copies the first level of a name or a glob, and returns the others. */
static const char *split_level(const char *text, struct path *level)
{
    size_t len = strcspn(text, "/");
    path_printf(level, "%.*s", (int)len, text);
    return text + len + (text[len] == '/');
}

static bool glob_covers(const char *glob, const char *name)
{
    /* After a mismatch, the latest ** takes one more level. */
    const char *after_stars = NULL;
    const char *retry = NULL;
    while (*glob) {
        struct path part;
        struct path level;
        const char *glob_rest = split_level(glob, &part);
        const char *name_rest = split_level(name, &level);
        if (streq(part.text, "**")) {
            glob = after_stars = glob_rest;
            retry = name;
        } else if (*name && matches(part.text, level.text)) {
            glob = glob_rest;
            name = name_rest;
        } else if (retry && *retry) {
            glob = after_stars;
            name = retry = split_level(retry, &level);
        } else {
            return false;
        }
    }
    return true;
}

bool finder_covers(const struct cgroup_finder *finder, const char *name)
{
    vec_each(glob, &finder->globs)
        if (glob_covers(*glob, name))
            return true;
    return false;
}

static int list_children(struct glob_scan *scan, struct glob_step step)
{
    struct cgroup_finder *finder = scan->finder;
    struct path path;
    path_printf(&path, "%s/%s", finder->root.text, step.name);
    /* The watch comes first, so that no cgroup falls between it and the listing. */
    int watch = inotify_add_watch(finder->fd, path.text, IN_CREATE | IN_DELETE | IN_MOVE);
    if (watch >= 0)
        TRY(vec_push(&scan->watches, watch));
    else if (errno != ENOENT && errno != EACCES)
        finder->unwatched = true;
    GUARD(dir_close) DIR *dir = opendir(path.text);
    if (!dir)
        return errno == ENOENT || errno == ENODEV || errno == EACCES ? 0 : -errno;

    size_t len = strcspn(step.rest, "/");
    const char *part = arena_strndup(&finder->names, step.rest, len);
    const char *rest = streq(part, "**") ? step.rest : step.rest + len + (step.rest[len] == '/');
    for (const struct dirent *entry; (entry = dir_next(dir));) {
        const char *child = entry->d_name;
        if (entry->d_type != DT_DIR || streq(child, ".") || streq(child, "..") ||
            !matches(part, child))
            continue;
        const char *name =
            arena_printf(&finder->names, "%s%s%s", step.name, *step.name ? "/" : "", child);
        TRY(vec_push(&scan->steps, (struct glob_step){name, rest, entry->d_ino}));
    }
    return errno == ENOENT || errno == ENODEV ? 0 : -errno;
}

static int take_step(struct glob_scan *scan, struct glob_step step)
{
    if (!*step.rest)
        return vec_push(&scan->finder->found,
                        (struct found_cgroup){*step.name ? step.name : "/", step.inode});
    /* ** matches any number of levels, including none. */
    const char *after = streq(step.rest, "**") ? "" : after_prefix(step.rest, "**/");
    if (after)
        TRY(vec_push(&scan->steps, (struct glob_step){step.name, after, step.inode}));
    return list_children(scan, step);
}

static int compare_watches(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

/*
 * Removes stale watches: the kernel keeps the watch of a removed cgroup, and with it the cgroup's
 * inode.
 */
static void replace_watches(struct cgroup_finder *finder, inotify_watch_vec *fresh)
{
    vec_sort(fresh, compare_watches);
    vec_each(old, &finder->watches)
        if (!fresh->len || !bsearch(old, fresh->items, fresh->len, sizeof *old, compare_watches))
            inotify_rm_watch(finder->fd, *old);
    vec_fini(&finder->watches);
    finder->watches = *fresh;
}

static int compare_found(const void *a, const void *b)
{
    return strcmp(((const struct found_cgroup *)a)->name, ((const struct found_cgroup *)b)->name);
}

static void drop_repeats(struct cgroup_finder *finder)
{
    vec_sort(&finder->found, compare_found);
    size_t kept = 0;
    vec_each(found, &finder->found)
        if (!kept || compare_found(found, &finder->found.items[kept - 1]))
            finder->found.items[kept++] = *found;
    finder->found.len = kept;
}

int finder_scan(struct cgroup_finder *finder, struct tally_error *err)
{
    char notices[4096];
    while (finder->fd >= 0 && read(finder->fd, notices, sizeof notices) > 0)
        continue;
    arena_fini(&finder->names);
    finder->found.len = 0;
    finder->unwatched = false;
    struct glob_scan scan = {finder};
    int rc = 0;
    vec_each(glob, &finder->globs)
        rc = rc ? rc : vec_push(&scan.steps, (struct glob_step){"", *glob});
    for (size_t i = 0; rc == 0 && i < scan.steps.len; i++)
        rc = take_step(&scan, scan.steps.items[i]);
    vec_fini(&scan.steps);
    replace_watches(finder, &scan.watches);
    drop_repeats(finder);
    rc = finder->names.failed ? -ENOMEM : rc;
    finder->unwatched |= rc < 0;
    return rc < 0 ? error_set(err, -rc, "cannot list the cgroups: %s", strerror(-rc)) : 0;
}
