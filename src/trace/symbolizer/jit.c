/* The names of generated code in perf's recordings, from the files that its runtime left. */
#include "symbols/image/jit.h"
#include "sys/foreign.h"
#include "trace/symbolizer/internal.h"

int generated_take_dump(struct symbolizer *symbolizer, pid_t pid, const char *path)
{
    const struct image *image =
        image_get(symbolizer->images, &(struct file_identity){"//anon"}, pid);
    struct sought *sought = image ? sought_of(symbolizer, image) : NULL;
    if (!sought)
        return -ENOMEM;
    sought->dump = arena_strdup(&symbolizer->arena, path);
    return 0;
}

/* Anybody can put a link in /tmp, and the lines of what it leads to would show as names. */
static void open_left(struct symbolizer *symbolizer, const char *recorded, int *fd)
{
    struct path path;
    struct stat info;
    if (*fd < 0 && recorded && (*symbolizer->paths.symfs || files_same_host(symbolizer)))
        *fd = foreign_open_unlinked(
            AT_FDCWD, path_printf(&path, "%s%s", symbolizer->paths.symfs, recorded), &info);
}

static int read_names(struct symbolizer *symbolizer, struct image *image, struct sought *sought)
{
    struct jit *jit = image->jit;
    open_left(symbolizer, sought->path, &jit->map);
    open_left(symbolizer, sought->dump, &jit->dump);
    int rc = jit_refresh(image, &symbolizer->arena);
    /* The runtime behind a stream may still be running. */
    sought->tried = symbolizer->reader->size;
    fd_close(&jit->map);
    fd_close(&jit->dump);
    return rc;
}

int generated_locate(struct symbolizer *symbolizer, struct code_location *location)
{
    struct image *image = location->image;
    if (has_stored_symbols(symbolizer))
        return 0;
    struct sought *sought = sought_of(symbolizer, image);
    if (!sought)
        return -ENOMEM;
    if (!image->jit) {
        const struct thread *leader = thread_get(symbolizer->processes, image->pid, image->pid);
        TRY(leader ? jit_open_files(image, leader->comm, -1, -1) : -ENOMEM);
        sought->file = arena_printf(&symbolizer->arena, "[JIT] tid %d", image->pid);
        sought->path = arena_printf(&symbolizer->arena, "/tmp/perf-%d.map", image->pid);
    }
    location->file = sought->file;
    location->path = sought->path;
    if (!name_location(location, &image->names, location->offset) && !sought->tried) {
        TRY(read_names(symbolizer, image, sought));
        name_location(location, &image->names, location->offset);
    }
    symbolizer->saw_python_names |= location->name && after_prefix(location->name, "py::");
    return 0;
}

void generated_tell(struct symbolizer *symbolizer)
{
    vec_each(image, &symbolizer->images->images) {
        const struct jit *jit = (*image)->jit;
        if (jit && !(*image)->names.symbols.len)
            notes_add(symbolizer->notes, JIT_UNNAMED_NOTE, jit->comm, jit_advice(jit));
        if (jit && jit->reused)
            notes_add(symbolizer->notes, JIT_REUSED_NOTE, jit->comm);
    }
    if (symbolizer->saw_python && !symbolizer->saw_python_names)
        notes_add(symbolizer->notes,
                  "Python's functions show only as its interpreter: run python 3.12 "
                  "or later with -X perf");
}
