/* The names of generated code in perf's recordings, from the files that its runtime left. */
#include "symbols/image/jit.h"
#include "sys/foreign.h"
#include "trace/symbolizer/internal.h"

int jit_take_dump(struct symbolizer *symbolizer, pid_t pid, const char *path)
{
    const struct image *image =
        image_get(symbolizer->images, &(struct file_identity){"//anon"}, pid);
    struct image_lookup *lookup = image ? image_lookup_of(symbolizer, image) : NULL;
    if (!lookup)
        return -ENOMEM;
    lookup->dump = arena_strdup(&symbolizer->arena, path);
    return 0;
}

/* Anybody can put a link in /tmp, and the lines of its target would show as names. */
static void open_runtime_file(struct symbolizer *symbolizer, const char *recorded, int *fd)
{
    struct path path;
    struct stat info;
    if (*fd >= 0 || !recorded || !(*symbolizer->paths.symfs || files_same_host(symbolizer)))
        return;
    *fd = foreign_open_unlinked(
        AT_FDCWD, path_printf(&path, "%s%s", symbolizer->paths.symfs, recorded), &info);
    error_keep_file_failure(failure_of(symbolizer), *fd < 0 ? errno : 0);
}

static int read_names(struct symbolizer *symbolizer, struct image *image,
                      struct image_lookup *lookup)
{
    struct jit *jit = image->jit;
    open_runtime_file(symbolizer, lookup->path, &jit->map);
    open_runtime_file(symbolizer, lookup->dump, &jit->dump);
    int rc = jit_refresh(image, &symbolizer->arena);
    /* The runtime behind a stream may still be running. */
    lookup->tried = symbolizer->reader->size;
    fd_close(&jit->map);
    fd_close(&jit->dump);
    return rc;
}

int jit_locate(struct symbolizer *symbolizer, struct code_location *location)
{
    struct image *image = location->image;
    if (has_stored_symbols(symbolizer))
        return 0;
    struct image_lookup *lookup = image_lookup_of(symbolizer, image);
    if (!lookup)
        return -ENOMEM;
    if (!image->jit) {
        const struct thread *leader = thread_get(symbolizer->processes, image->pid, image->pid);
        TRY(leader ? jit_open_files(image, leader->comm, -1, -1) : -ENOMEM);
        lookup->file = arena_printf(&symbolizer->arena, "[JIT] tid %d", image->pid);
        lookup->path = arena_printf(&symbolizer->arena, "/tmp/perf-%d.map", image->pid);
    }
    location->file = lookup->file;
    location->path = lookup->path;
    if (!name_location(location, &image->names, location->offset) && !lookup->tried) {
        TRY(read_names(symbolizer, image, lookup));
        name_location(location, &image->names, location->offset);
    }
    symbolizer->saw_python_names |= location->name && after_prefix(location->name, "py::");
    return 0;
}

void jit_add_notes(struct symbolizer *symbolizer)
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
