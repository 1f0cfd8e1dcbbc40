#include "sys/probe.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "sys/file.h"
#include "sys/perf.h"
#include "sys/proc.h"
#include "sys/tracefs.h"

#define GROUP_PREFIX "tally_"
#define NAME_FORMAT GROUP_PREFIX "%d/p%" PRIxPTR

static const char *list_file(bool in_kernel)
{
    return in_kernel ? "kprobe_events" : "uprobe_events";
}

static int write_command(int tracefs, bool in_kernel, const char *command)
{
    /* Without O_APPEND this would erase everybody's probes. */
    GUARD(fd_close) int fd = openat(tracefs, list_file(in_kernel), O_WRONLY | O_APPEND | O_CLOEXEC);
    return fd < 0 || write(fd, command, strlen(command)) < 0 ? -errno : 0;
}

int probe_find_file(const char *name, struct path *real, struct tally_error *err)
{
    static const char libraries[] = "/usr/lib/x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu:"
                                    "/lib/x86_64-linux-gnu:/lib/aarch64-linux-gnu:"
                                    "/usr/lib64:/usr/lib:/usr/local/lib";
    struct path path;
    const char *folders[] = {secure_getenv("PATH"), libraries};
    path_printf(&path, "%s", name);
    errno = 0;
    bool located = strchr(name, '/') || file_exists(name);
    for (size_t i = 0; !located && !error_is_shortage(errno) && i < ARRAY_LEN(folders); i++)
        located = path_search(&path, folders[i], name, F_OK);
    if (!located) {
        TRY(error_if_shortage(err, -errno));
        path_printf(&path, "%s", name);
    }
    struct stat info;
    if (!realpath(path.text, real->text) || stat(real->text, &info) < 0)
        return error_set(err, errno, "cannot probe '%.200s': %s", name, strerror(errno));
    if (!S_ISREG(info.st_mode))
        return error_set(err, EINVAL, "cannot probe '%.200s': it is not a file", name);
    return 0;
}

bool probe_can_stop_swaps(void)
{
    return perf_kernel_is_from("6.12");
}

/* Returns 1 or 0, or a negative errno for a shortage. 1 if the kernel does not list its symbols. */
static int kernel_has_symbol(const char *name)
{
    GUARD(buf_fini) struct buf symbols = {0};
    int rc = file_read_all(AT_FDCWD, "/proc/kallsyms", &symbols);
    if (rc < 0)
        return error_is_shortage(-rc) ? rc : 1;
    size_t len = strlen(name);
    const char *text = buf_text(&symbols);
    for (const char *at = text; len && (at = strstr(at, name)); at++)
        if (at > text && at[-1] == ' ' && (at[len] == '\n' || at[len] == '\t'))
            return 1;
    return 0;
}

const char *probe_strerror(const struct probe *probe, int code)
{
    if (!probe->in_kernel)
        return code == EINVAL ? "the offset is not that of an instruction in it" : strerror(code);
    /* An unknown name is ENOENT or EINVAL, depending on the version and on the way in. */
    int exists = code == EINVAL ? kernel_has_symbol(probe->where) : code != ENOENT;
    if (exists < 0)
        return strerror(-exists);
    if (!exists)
        return "it has no such function, or has inlined it everywhere";
    if (code == EADDRNOTAVAIL)
        return "several functions have that name";
    if (code == EINVAL || code == EILSEQ)
        return "that place is closed to probes, or is not the start of an instruction";
    return strerror(code);
}

static int write_refused(bool in_kernel, int code, struct tally_error *err)
{
    return error_set_hint(err, EACCES, code == EROFS ? "mount tracefs read-write" : "run as root",
                          "a probe that follows new tasks needs write access to %s in tracefs",
                          list_file(in_kernel));
}

int probe_check(int tracefs, bool in_kernel, struct tally_error *err)
{
    if (faccessat(tracefs, list_file(in_kernel), W_OK, AT_EACCESS) == 0)
        return 0;
    TRY(error_if_shortage(err, -errno));
    return write_refused(in_kernel, errno, err);
}

/* A definition under a name that exists adds a place to that event. */
static int define_place(int tracefs, const struct probe *probe, uintptr_t key, int file,
                        struct probe_place at)
{
    struct path place;
    if (probe->in_kernel)
        path_printf(&place, "%s+%" PRIu64, probe->where, at.offset);
    else if (at.semaphore)
        path_printf(&place, "/proc/self/fd/%d:0x%" PRIx64 "(0x%" PRIx64 ")", file, at.offset,
                    at.semaphore);
    else
        path_printf(&place, "/proc/self/fd/%d:0x%" PRIx64, file, at.offset);
    struct path text;
    path_printf(&text, "%c:" NAME_FORMAT " %s%s%s\n", probe->on_return ? 'r' : 'p', getpid(), key,
                place.text, probe->fetch ? " " : "", probe->fetch ?: "");
    return write_command(tracefs, probe->in_kernel, text.text);
}

int probe_define(int tracefs, const struct probe *probe, uintptr_t key, uint64_t *id,
                 struct tally_error *err)
{
    /* Through a descriptor, since a definition has no way to quote a path. */
    GUARD(fd_close) int file = probe->in_kernel ? -1 : open(probe->where, O_PATH | O_CLOEXEC);
    if (!probe->in_kernel && file < 0)
        TRY(error_if_shortage(err, -errno));
    int rc =
        define_place(tracefs, probe, key, file,
                     probe->place_count ? *probe->places : (struct probe_place){probe->offset});
    for (size_t i = 1; rc == 0 && i < probe->place_count; i++)
        if ((rc = define_place(tracefs, probe, key, file, probe->places[i])) < 0)
            probe_remove(tracefs, probe, key);
    if (rc == -EACCES || rc == -EPERM || rc == -EROFS)
        return write_refused(probe->in_kernel, -rc, err);
    if (rc < 0)
        return error_set(err, -rc, "the kernel cannot probe %.200s: %s", probe->where,
                         probe_strerror(probe, -rc));

    struct path text;
    int64_t number = 0;
    rc = file_read_int(tracefs, path_printf(&text, "events/" NAME_FORMAT "/id", getpid(), key),
                       &number);
    *id = (uint64_t)number;
    if (rc == 0)
        return 0;
    probe_remove(tracefs, probe, key);
    return tracefs_refusal(-rc, text.text, err);
}

void probe_remove(int tracefs, const struct probe *probe, uintptr_t key)
{
    struct path text;
    write_command(tracefs, probe->in_kernel,
                  path_printf(&text, "-:" NAME_FORMAT "\n", getpid(), key));
}

/* False if a shortage hides the answer: a later sweep removes what this one leaves. */
static bool has_ended(pid_t pid)
{
    struct proc_task task;
    int rc = proc_task(pid, &task);
    return rc == 0 ? task.ended : !error_is_shortage(-rc);
}

static size_t sweep_list(int tracefs, bool in_kernel)
{
    GUARD(buf_fini) struct buf list = {0};
    file_read_all(tracefs, list_file(in_kernel), &list);
    size_t busy = 0;
    for (const char *at = buf_text(&list); (at = strstr(at, ":" GROUP_PREFIX));) {
        const char *name = ++at;
        char *end;
        long pid = strtol(name + strlen(GROUP_PREFIX), &end, 10);
        if (pid <= 0 || !after_prefix(end, "/p") || !has_ended((pid_t)pid))
            continue;
        struct path text;
        path_printf(&text, "-:%.*s\n", (int)strcspn(name, " \n"), name);
        busy += write_command(tracefs, in_kernel, text.text) == -EBUSY;
    }
    return busy;
}

size_t probe_sweep(int tracefs)
{
    return sweep_list(tracefs, false) + sweep_list(tracefs, true);
}
