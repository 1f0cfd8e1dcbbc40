#include "trace/sources/alloc/unseen.h"

#include "base/error.h"
#include "sys/clock.h"
#include "sys/file.h"

enum {
    LOOK_SHARE = 100, /* looking takes one part in this many of the time */
    LEAST_GAP_MS = 40,
    MOST_LOOKED_AT = 4096,
};

bool maps_have_segment(const char *text, int segment)
{
    for (const char *name = text; (name = strstr(name, " /SYSV00000000")); name++) {
        const char *inode = name;
        while (inode > text && inode[-1] == ' ')
            inode--;
        while (inode > text && inode[-1] != ' ')
            inode--;
        if (strtol(inode, NULL, 10) == segment)
            return true;
    }
    return false;
}

static int add_children(pid_t pid, pid_vec *pids)
{
    GUARD(pid_vec_fini) pid_vec tids = {0};
    TRY(error_if_shortage(NULL, proc_threads(pid, &tids)));
    vec_each(tid, &tids) {
        struct path path;
        GUARD(buf_fini) struct buf list = {0};
        path_printf(&path, "/proc/%d/task/%d/children", pid, *tid);
        TRY(error_if_shortage(NULL, file_read_all(AT_FDCWD, path.text, &list)));
        char *at = list.data;
        for (long child; list.len && (child = strtol(at, &at, 10)) > 0;)
            TRY(vec_push(pids, (pid_t)child));
    }
    return 0;
}

enum {
    UNREADABLE = 1,
    ABSENT,
};

/* Returns one of those, 0, or a shortage. A process that is ending has no mappings. */
static int lacks_segment(pid_t pid, int segment)
{
    struct path path;
    GUARD(buf_fini) struct buf maps = {0};
    int rc = file_read_all(AT_FDCWD, path_printf(&path, "/proc/%d/maps", pid), &maps);
    if (rc < 0)
        return error_if_shortage(NULL, rc) ?: rc == -EACCES ? UNREADABLE : 0;
    return maps.len && !maps_have_segment(maps.data, segment) ? ABSENT : 0;
}

static int convict(struct unseen_programs *unseen, pid_t pid, int lacks)
{
    bool is_suspect = false;
    vec_each(suspect, &unseen->suspects)
        is_suspect |= *suspect == pid;
    if (is_suspect && lacks == ABSENT)
        TRY(vec_push(&unseen->detached, pid));
    if (!is_suspect || unseen->count == NOTE_NAMES)
        return 0;
    char *name = unseen->names[unseen->count];
    TRY(proc_comm(pid, name));
    unseen->is_unreadable[unseen->count] = lacks == UNREADABLE;
    size_t first = 0;
    while (!streq(unseen->names[first], name))
        first++;
    unseen->count += first == unseen->count && !streq(name, "?");
    return 0;
}

int unseen_look(struct unseen_programs *unseen, int segment)
{
    uint64_t start = clock_now();
    unseen->detached.len = 0;
    if (start < unseen->due)
        return 0;
    GUARD(pid_vec_fini) pid_vec pids = {0};
    TRY(add_children(getpid(), &pids));
    size_t suspects = 0;
    for (size_t i = 0; i < pids.len && i < MOST_LOOKED_AT; i++) {
        pid_t pid = pids.items[i];
        TRY(add_children(pid, &pids));
        int lacks = lacks_segment(pid, segment);
        TRY(lacks > 0 ? convict(unseen, pid, lacks) : lacks);
        if (lacks)
            pids.items[suspects++] = pid;
    }
    unseen->suspects.len = 0;
    for (size_t i = 0; i < suspects; i++)
        TRY(vec_push(&unseen->suspects, pids.items[i]));
    uint64_t end = clock_now();
    unseen->due = end + max_u64((end - start) * LOOK_SHARE, LEAST_GAP_MS * NS_PER_MS);
    return 0;
}

void unseen_add_notes(const struct unseen_programs *unseen, struct notes *notes)
{
    for (size_t i = 0; i < unseen->count; i++)
        notes_add(notes,
                  unseen->is_unreadable[i]
                      ? "%s may not be read by this user, so its allocations may be missing: it is "
                        "set-ID, has another user, or has made itself undumpable"
                      : "%s ran without tally's library, so its allocations are missing: it may be "
                        "static or set-ID, have another user, or have lost LD_PRELOAD",
                  unseen->names[i]);
}

void unseen_fini(struct unseen_programs *unseen)
{
    vec_fini(&unseen->suspects);
    vec_fini(&unseen->detached);
}
