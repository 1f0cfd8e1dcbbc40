#include "symbols/image/jit.h"

#include <sys/stat.h>

#include "base/bounds.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/text.h"
#include "sys/foreign.h"

enum {
    DUMP_MAGIC = 0x4a695444,
    DUMP_CODE_LOAD = 0,
};

/* After a failed call: a file that is absent or forbidden is no error, but a shortage is. */
static int shortage_if(bool failed)
{
    int code = 0;
    error_keep_file_failure(&code, failed ? errno : 0);
    return -code;
}

int jit_open_files(struct image *image, const char *comm, int map, int dump)
{
    struct jit *jit = image->jit = malloc(sizeof *jit);
    if (!jit) {
        fd_close(&map);
        fd_close(&dump);
        return -ENOMEM;
    }
    *jit = (struct jit){-1, image->pid, getuid(), .map = map, .dump = dump};
    strncpy(jit->comm, comm, sizeof jit->comm - 1);
    return 0;
}

int jit_open(struct image *image, const char *comm)
{
    TRY(jit_open_files(image, comm, -1, -1));
    struct jit *jit = image->jit;
    struct proc_task task;
    int rc = proc_task(image->pid, &task);
    if (error_is_shortage(-rc))
        return rc;
    if (rc == 0) {
        jit->uid = task.uid;
        jit->own_pid = task.inner_pid ? task.inner_pid : image->pid;
    }
    struct path path;
    jit->folder =
        open(path_printf(&path, "/proc/%d/root/tmp", image->pid), O_PATH | O_DIRECTORY | O_CLOEXEC);
    TRY(shortage_if(jit->folder < 0));
    if (jit->folder < 0)
        jit->folder = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return shortage_if(jit->folder < 0);
}

void jit_close(struct jit *jit)
{
    if (!jit)
        return;
    fd_close(&jit->folder);
    fd_close(&jit->map);
    fd_close(&jit->dump);
    vec_fini(&jit->unnamed);
    free(jit);
}

/* Anybody can put anything in /tmp, so only a plain file of the process's own user will do. */
static int open_owned(const struct jit *jit, int folder, const char *name, int *fd)
{
    struct stat info;
    if (*fd >= 0)
        return 0;
    *fd = foreign_open_unlinked(folder, name, &info);
    TRY(shortage_if(*fd < 0));
    if (*fd >= 0 && info.st_uid != jit->uid)
        fd_close(fd);
    return 0;
}

bool jit_is_dump(const char *path)
{
    const char *name = strrchr(path, '/');
    return name && text_glob("/jit-[0-9]*.dump", name);
}

int jit_use_dump(struct jit *jit, pid_t pid, const char *path)
{
    struct path inside;
    TRY(open_owned(jit, AT_FDCWD, path_printf(&inside, "/proc/%d/root%s", pid, path), &jit->dump));
    return open_owned(jit, AT_FDCWD, path, &jit->dump);
}

static int add_name(struct image *image, uint64_t addr, uint64_t size, const char *name, size_t len,
                    struct arena *arena)
{
    if (!size || !len)
        return 0;
    name = arena_strndup(arena, name, min_u64(len, LIMIT_JIT_NAME));
    /* Code that took the place of other code wins. */
    uint32_t newest = ++image->jit->loads;
    return vec_push(&image->names.symbols,
                    (struct symbol){addr, name, (uint32_t)min_u64(size, UINT32_MAX), newest});
}

/* "START SIZE name", in hexadecimal. */
static int add_line(struct image *image, char *line, struct arena *arena)
{
    uint64_t addr = strtoull(line, &line, 16);
    uint64_t size = strtoull(line, &line, 16);
    line += strspn(line, " \t");
    return add_name(image, addr, size, line, strcspn(line, "\r"), arena);
}

/* The last line may be half written. */
static int read_map(struct image *image, struct arena *arena)
{
    struct jit *jit = image->jit;
    char text[16 * LIMIT_JIT_NAME + 1];
    ssize_t got;
    while ((got = pread(jit->map, text, sizeof text - 1, (off_t)jit->map_read)) > 0) {
        char *line = text;
        for (char *end; (end = memchr(line, '\n', (size_t)(text + got - line))); line = end + 1) {
            *end = '\0';
            TRY(jit->in_long_line ? 0 : add_line(image, line, arena));
            jit->in_long_line = false;
        }
        if (line == text && (size_t)got < sizeof text - 1)
            break;
        if (line == text) {
            text[got] = '\0';
            TRY(jit->in_long_line ? 0 : add_line(image, line, arena));
            jit->in_long_line = true;
            line += got;
        }
        jit->map_read += (uint64_t)(line - text);
        /* A sparse file can have a hole of terabytes. */
        off_t data = jit->in_long_line ? lseek(jit->map, (off_t)jit->map_read, SEEK_DATA) : 0;
        if (data < 0 && errno == ENXIO)
            break;
        jit->map_read = max_u64(jit->map_read, data < 0 ? 0 : (uint64_t)data);
    }
    return shortage_if(got < 0);
}

static int read_dump(struct image *image, struct arena *arena)
{
    struct jit *jit = image->jit;
    uint32_t header[3]; /* magic, version, size */
    ssize_t got = jit->dump_read ? 0 : pread(jit->dump, header, sizeof header, 0);
    if (got == sizeof header && header[0] == DUMP_MAGIC)
        jit->dump_read = header[2];
    char bytes[64 + LIMIT_JIT_NAME];
    while (jit->dump_read &&
           (got = pread(jit->dump, bytes, sizeof bytes, (off_t)jit->dump_read)) > 0) {
        struct cursor cursor = {bytes, (size_t)got, false};
        uint32_t kind = cursor_u32(&cursor);
        uint32_t size = cursor_u32(&cursor);
        if (cursor.failed || size < 16 || (size_t)got < min_u64(size, sizeof bytes))
            break;
        cursor.left = min_u64(cursor.left, size - sizeof kind - sizeof size);
        cursor_take(&cursor, 24); /* the time, the pid and tid, and the address of the mapping */
        uint64_t addr = cursor_u64(&cursor);
        uint64_t code_size = cursor_u64(&cursor);
        cursor_u64(&cursor);
        if (kind == DUMP_CODE_LOAD && !cursor.failed)
            TRY(add_name(image, addr, code_size, cursor.at, strnlen(cursor.at, cursor.left),
                         arena));
        jit->dump_read += size;
    }
    return shortage_if(got < 0);
}

int jit_refresh(struct image *image, struct arena *arena)
{
    struct jit *jit = image->jit;
    struct path name;
    size_t before = image->names.symbols.len;
    if (jit->folder >= 0)
        TRY(open_owned(jit, jit->folder, path_printf(&name, "perf-%d.map", jit->own_pid),
                       &jit->map));
    if (jit->map >= 0)
        TRY(read_map(image, arena));
    if (jit->dump >= 0)
        TRY(read_dump(image, arena));
    size_t after = image->names.symbols.len;
    struct symtab known = {{image->names.symbols.items, before}};
    for (size_t i = before; i < after; i++)
        jit->reused |= symtab_find(&known, image->names.symbols.items[i].start) != NULL;
    if (after > before)
        symtab_sort(&image->names);
    jit->reused |= image->names.symbols.len < after;
    return 0;
}

const char *jit_advice(const struct jit *jit)
{
    if (after_prefix(jit->comm, "node"))
        return "run node with --perf-basic-prof";
    if (after_prefix(jit->comm, "java"))
        return "run java with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
               "-XX:+DumpPerfMapAtExit";
    if (after_prefix(jit->comm, "python"))
        return "run python with -X perf";
    if (after_prefix(jit->comm, "dotnet"))
        return "set DOTNET_PerfMapEnabled=1";
    return "have it write /tmp/perf-PID.map or a jitdump";
}
