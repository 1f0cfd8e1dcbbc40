#include "trace/sources/alloc/launch.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "base/hash.h"
#include "sys/foreign.h"
#include "trace/sources/alloc/alloc.h"

extern const unsigned char preload_bytes[];
extern const unsigned long preload_bytes_size;

#define OTHER_WAY "'tally record -e page-faults' shows where it first touches memory"

int alloc_check_setup(const struct setup *setup, struct tally_error *err)
{
    const struct selection *selection = &setup->selection;
    if (!selection->argv || selection->pids.len || selection->tids.len)
        return error_set_hint(err, EINVAL, "have tally start the program, or else " OTHER_WAY,
                              "--alloc preloads a library, so it needs a command to start and "
                              "cannot attach to a running program");
    const char *other = setup->wall                                ? "--wall"
                        : selection->event_options.len             ? "-e"
                        : setup->frequency                         ? "-F"
                        : setup->sampler != SAMPLER_AUTO           ? "--sampler"
                        : setup->addresses                         ? "-d"
                        : setup->cpus                              ? "--sample-cpu"
                        : setup->stacks == STACKS_BY_FRAME_POINTER ? "--call-graph fp"
                        : setup->stacks == STACKS_BY_BRANCHES      ? "--call-graph lbr"
                                                                   : hardware_flag(setup);
    if (other)
        return error_set_hint(err, EINVAL, "it has its own events; -c sets the bytes per sample",
                              "--alloc cannot be combined with %s", other);
    if (setup->period >> 40)
        return error_set(err, EINVAL, "with --alloc, -c must be below 1 TiB");
    return 0;
}

/* The dynamic linker has no interpreter either, but unlike a static PIE it has a name. */
static bool has_soname(int fd, const Elf64_Phdr *dynamic)
{
    Elf64_Dyn entries[64];
    ssize_t size = pread(fd, entries, sizeof entries, (off_t)dynamic->p_offset);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *entries && entries[i].d_tag != DT_NULL; i++)
        if (entries[i].d_tag == DT_SONAME)
            return true;
    return false;
}

static bool is_static(int fd, const Elf64_Ehdr *header)
{
    for (size_t i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment;
        if (pread(fd, &segment, sizeof segment, (off_t)(header->e_phoff + i * sizeof segment)) !=
                sizeof segment ||
            segment.p_type == PT_INTERP ||
            (segment.p_type == PT_DYNAMIC && has_soname(fd, &segment)))
            return false;
    }
    return true;
}

static bool gains_privilege(const char *path)
{
    struct stat info;
    struct statvfs mount;
    if (stat(path, &info) < 0 || !S_ISREG(info.st_mode) ||
        (statvfs(path, &mount) == 0 && mount.f_flag & ST_NOSUID))
        return false;
    return (info.st_mode & S_ISUID && info.st_uid != getuid()) ||
           (info.st_mode & S_ISGID && info.st_gid != getgid()) ||
           (getuid() && getxattr(path, "security.capability", NULL, 0) > 0);
}

int launch_check_command(const char *command, struct tally_error *err)
{
    struct path found;
    if (!strchr(command, '/') && !path_search(&found, getenv("PATH"), command, X_OK))
        return error_if_shortage(err, -errno);
    const char *path = strchr(command, '/') ? command : found.text;
    if (gains_privilege(path))
        return error_set_hint(err, EPERM, "run a copy of the file, or run tally as its owner",
                              "--alloc cannot preload its library into '%.200s', which is set-ID "
                              "or has capabilities",
                              command);
    struct stat info;
    GUARD(fd_close) int fd = foreign_open(path, &info);
    if (fd < 0)
        return error_if_shortage(err, -errno);
    Elf64_Ehdr header;
    if (read(fd, &header, sizeof header) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return 0;
    if (header.e_ident[EI_CLASS] != ELFCLASS64)
        return error_set_hint(err, ENOEXEC, OTHER_WAY,
                              "--alloc has no library for '%.200s', a 32-bit program", command);
    if (is_static(fd, &header))
        return error_set_hint(err, ENOEXEC, "link it dynamically, or else " OTHER_WAY,
                              "--alloc cannot preload its library into '%.200s', which is "
                              "statically linked",
                              command);
    return 0;
}

static bool is_shared(const struct stat *info)
{
    return info->st_mode & (S_IWGRP | S_IWOTH);
}

static bool holds_library(int dir, const char *name)
{
    struct stat info;
    GUARD(fd_close) int fd = foreign_open_unlinked(dir, name, &info);
    GUARD(buf_fini) struct buf bytes = {0};
    return fd >= 0 && info.st_uid == geteuid() && !is_shared(&info) &&
           (size_t)info.st_size == preload_bytes_size && file_read_rest(fd, &bytes) >= 0 &&
           bytes.len == preload_bytes_size && memcmp(bytes.data, preload_bytes, bytes.len) == 0;
}

static int write_library(int dir, const char *name)
{
    struct path draft;
    path_printf(&draft, "%s.%d", name, getpid());
    unlinkat(dir, draft.text, 0);
    GUARD(fd_close)
    int fd = openat(dir, draft.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0)
        return -errno;
    errno = ENOSPC;
    if (write(fd, preload_bytes, preload_bytes_size) == (ssize_t)preload_bytes_size &&
        fchmod(fd, 0644) == 0 && renameat(dir, draft.text, dir, name) == 0)
        return 0;
    int rc = -errno;
    unlinkat(dir, draft.text, 0);
    return rc;
}

/*
 * Whether no other user can rename a part of this path, which has no links. In a user namespace
 * the owner of / stands for root.
 */
static int check_ancestors(const char *path)
{
    struct stat top;
    if (stat("/", &top) < 0)
        return -errno;
    for (size_t end = 1; end <= strlen(path); end++) {
        if (end > 1 && path[end] && path[end] != '/')
            continue;
        struct path part;
        struct stat info;
        if (lstat(path_printf(&part, "%.*s", (int)end, path), &info) < 0)
            return -errno;
        if (!S_ISDIR(info.st_mode) ||
            (info.st_uid && info.st_uid != geteuid() && info.st_uid != top.st_uid) ||
            (is_shared(&info) && !(info.st_mode & S_ISVTX)))
            return -EPERM;
        /* Once a cleaner has emptied /tmp, anyone can make root's folder there. */
        if (!path[end] && !geteuid() && is_shared(&info))
            return -EPERM;
    }
    return 0;
}

/* No other user may be able to replace the file. LD_PRELOAD has no way to quote its name. */
static int store_in(const char *named, struct path *library)
{
    char parent[PATH_MAX];
    if (!named || named[0] != '/')
        return -EINVAL;
    if (!realpath(named, parent))
        return -errno;
    if (strpbrk(parent, " :$") || strlen(parent) > PATH_MAX / 2)
        return -EINVAL;
    TRY(check_ancestors(parent));
    struct stat info;
    struct path folder;
    if (mkdir(path_printf(&folder, "%s/tally-%u", parent, geteuid()), 0755) < 0 && errno != EEXIST)
        return -errno;
    GUARD(fd_close) int dir = open(folder.text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct statvfs mount;
    if (dir < 0 || fstat(dir, &info) < 0 || fstatvfs(dir, &mount) < 0)
        return -errno;
    if (info.st_uid != geteuid() || is_shared(&info) || mount.f_flag & ST_NOEXEC)
        return -EPERM;
    fchmod(dir, 0755); /* despite the umask, for a descendant that changes its user */
    uint64_t hash = 0;
    for (size_t i = 0; i < preload_bytes_size; i++)
        hash = hash_word(hash ^ hash >> 32 ^ preload_bytes[i]);
    path_printf(library, "%s/libtally-alloc-%016" PRIx64 ".so", folder.text, hash);
    const char *name = strrchr(library->text, '/') + 1;
    return holds_library(dir, name) ? 0 : write_library(dir, name);
}

/* The file stays, since a program that outlives tally passes LD_PRELOAD on to its children. */
static int store_library(struct path *library, struct tally_error *err)
{
    struct path cache;
    const char *const parents[] = {
        getenv("XDG_CACHE_HOME"),
        geteuid() ? path_printf(&cache, "%.2000s/.cache", getenv("HOME") ?: "") : "/var/cache",
        getenv("TMPDIR"), geteuid() ? "/tmp" : "/run", geteuid() ? "/dev/shm" : getenv("HOME")};
    int rc = 0;
    array_each(parent, parents) {
        rc = store_in(*parent, library);
        if (rc == 0 || error_is_shortage(-rc))
            return error_if_shortage(err, rc);
    }
    return error_set_hint(err, -rc,
                          "set XDG_CACHE_HOME to a folder that allows exec, and that no other user "
                          "can change or move",
                          "--alloc has nowhere to store its library: %s", strerror(-rc));
}

static int prepend(const char *name, const char *value)
{
    GUARD(buf_fini) struct buf text = {0};
    const char *old = getenv(name) ?: "";
    buf_printf(&text, "%s%s%s", value, *old ? ":" : "", old);
    return text.failed ? -1 : setenv(name, text.data, 1);
}

int launch_set_environment(int segment, uint64_t token, struct tally_error *err)
{
    struct path library;
    TRY(store_library(&library, err));
    char channel[32];
    snprintf(channel, sizeof channel, "%x:%" PRIx64, (unsigned)segment, token);
    /* AddressSanitizer ends a program in which it is not the first library. */
    if (prepend("LD_PRELOAD", library.text) < 0 || setenv(CHANNEL_VARIABLE, channel, 1) < 0 ||
        prepend("ASAN_OPTIONS", "verify_asan_link_order=0") < 0)
        return error_oom(err);
    return 0;
}
