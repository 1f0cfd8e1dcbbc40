#include "trace/recorder/jit_files.h"

#include "symbols/image/running.h"
#include "sys/clock.h"
#include "sys/foreign.h"

enum {
    FILE_TIME_LAG_NS = 10000000, /* a file's time is that of the latest tick */
    SIGNED_BYTES = 1024,
    CLOCK_TRIES = 4,
};

/* The time on the records' clock that long ago; 0 if that is before the clock began. */
static uint64_t time_ago(const struct jit_files *files, uint64_t now, uint64_t ns)
{
    now -= (uint64_t)files->clock_offset;
    return now - min_u64(ns, now);
}

static uint64_t time_of_writing(const struct jit_files *files, const struct stat *info)
{
    uint64_t now;
    struct timespec date;
    /* A pause between the two clocks would make the writing seem earlier, so they are read again.
     */
    int tries = CLOCK_TRIES;
    do {
        now = clock_now();
        clock_gettime(CLOCK_REALTIME, &date);
    } while (--tries && clock_now() - now > NS_PER_MS);
    return time_ago(files, now,
                    timespec_ns(date) - min_u64(timespec_ns(info->st_mtim), timespec_ns(date)));
}

int jit_files_open(struct jit_files *files, const struct process *process, int *failure)
{
    *files = (struct jit_files){-1, process->pid, getuid(), .not_before = process->files_since};
    TRY(proc_time_namespace_offset(&files->clock_offset));
    struct proc_task task;
    if (error_keep_shortage(failure, proc_task(process->pid, &task)) == 0) {
        files->uid = task.uid;
        files->own_pid = task.inner_pid ?: process->pid;
    }
    uint64_t now = clock_now();
    if (!files->not_before)
        files->not_before = time_ago(files, now, running_age(process->pid, failure));
    struct path path;
    const char *places[] = {
        path_printf(&path, "/proc/%d/root/tmp", running_thread(process->pid, failure)), "/tmp"};
    for (size_t i = 0; files->folder < 0 && i < ARRAY_LEN(places); i++) {
        files->folder = open(places[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
        error_keep_file_failure(failure, files->folder < 0 ? errno : 0);
    }
    return 0;
}

void jit_files_close(struct jit_files *files, struct jit *jit)
{
    fd_close(&files->folder);
    fd_close(&jit->map);
    fd_close(&jit->dump);
}

/* Anybody can put anything in /tmp, so only a plain file of the process's own user will do. */
static void open_owned(const struct jit_files *files, int folder, const char *name, int *fd,
                       int *failure)
{
    struct stat info;
    if (*fd >= 0)
        return;
    *fd = foreign_open_unlinked(folder, name, &info);
    error_keep_file_failure(failure, *fd < 0 ? errno : 0);
    if (*fd >= 0 && info.st_uid != files->uid)
        fd_close(fd);
}

void jit_files_use_dump(struct jit_files *files, struct jit *jit, pid_t pid, const char *path,
                        int *failure)
{
    struct path inside;
    path_printf(&inside, "/proc/%d/root%s", running_thread(pid, failure), path);
    open_owned(files, AT_FDCWD, inside.text, &jit->dump, failure);
    open_owned(files, AT_FDCWD, path, &jit->dump, failure);
}

/* A hash of both ends of what has been read, which shows whether the map has been written anew. */
static uint64_t map_signature(const struct jit *jit, int *failure)
{
    size_t size = min_u64(jit->map_read, SIGNED_BYTES);
    const uint64_t places[] = {0, jit->map_read - size};
    uint64_t hash = HASH_START;
    array_each(place, places) {
        char bytes[SIGNED_BYTES];
        ssize_t got = pread(jit->map, bytes, size, (off_t)*place);
        error_keep_file_failure(failure, got < 0 ? errno : 0);
        hash = hash_bytes(hash, bytes, got < 0 ? 0 : (size_t)got);
    }
    return hash;
}

/* Sets how much of the map is to be read, and with what time. False if it has been deleted. */
static bool prepare_map(struct jit_files *files, struct jit *jit, uint64_t ended, int *failure)
{
    struct stat info;
    jit->map_size = 0;
    if (fstat(jit->map, &info) < 0) {
        error_keep_file_failure(failure, errno);
        return true;
    }
    uint64_t written = time_of_writing(files, &info);
    if (written + FILE_TIME_LAG_NS < files->not_before || (ended && written > ended))
        return info.st_nlink;
    if (timespec_ns(info.st_mtim) != files->map_modified &&
        map_signature(jit, failure) != files->map_signature) {
        jit->map_read = 0;
        jit->in_long_line = false;
    }
    files->map_modified = timespec_ns(info.st_mtim);
    jit->map_size = (uint64_t)info.st_size;
    jit->map_time = max_u64(jit->map_time, written);
    return info.st_nlink;
}

int jit_files_read(struct jit_files *files, struct jit *jit, uint64_t ended, int *failure)
{
    /* A map that has been deleted may have a successor. */
    for (int round = 0; round < 2; round++) {
        struct path name;
        if (files->folder >= 0)
            open_owned(files, files->folder, path_printf(&name, "perf-%d.map", files->own_pid),
                       &jit->map, failure);
        bool is_current = jit->map < 0 || prepare_map(files, jit, ended, failure);
        uint64_t before = jit->map_read;
        TRY(jit_refresh(jit, ended));
        if (jit->map_read != before)
            files->map_signature = map_signature(jit, failure);
        if (is_current)
            break;
        fd_close(&jit->map);
    }
    return 0;
}
