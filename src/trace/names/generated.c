/* The names of generated code in perf's recordings, from the files that its runtime left. */
#include "symbols/image/jit.h"
#include "sys/foreign.h"
#include "trace/names/state.h"

int generated_take_dump(struct namer *namer, pid_t pid, const char *path)
{
    const struct image *image = image_get(namer->images, &(struct file_identity){"//anon"}, pid);
    struct sought *sought = image ? sought_of(namer, image) : NULL;
    if (!sought)
        return -ENOMEM;
    sought->dump = arena_strdup(&namer->arena, path);
    return 0;
}

/* Anybody can put a link in /tmp, and the lines of what it leads to would show as names. */
static void open_left(struct namer *namer, const char *recorded, int *fd)
{
    struct path path;
    struct stat info;
    if (*fd < 0 && recorded && (*namer->paths.symfs || files_same_host(namer)))
        *fd = foreign_open_unlinked(
            AT_FDCWD, path_printf(&path, "%s%s", namer->paths.symfs, recorded), &info);
}

static int read_names(struct namer *namer, struct image *image, struct sought *sought)
{
    struct jit *jit = image->jit;
    open_left(namer, sought->path, &jit->map);
    open_left(namer, sought->dump, &jit->dump);
    int rc = jit_refresh(image, &namer->arena);
    /* The runtime behind a stream may still be running. */
    sought->tried = namer->reader->size;
    fd_close(&jit->map);
    fd_close(&jit->dump);
    return rc;
}

int generated_locate(struct namer *namer, struct code_location *place)
{
    struct image *image = place->image;
    if (namer->by_tally)
        return 0;
    struct sought *sought = sought_of(namer, image);
    if (!sought)
        return -ENOMEM;
    if (!image->jit) {
        const struct thread *leader = thread_get(namer->processes, image->pid, image->pid);
        TRY(leader ? jit_open_files(image, leader->comm, -1, -1) : -ENOMEM);
        sought->file = arena_printf(&namer->arena, "[JIT] tid %d", image->pid);
        sought->path = arena_printf(&namer->arena, "/tmp/perf-%d.map", image->pid);
    }
    place->file = sought->file;
    place->path = sought->path;
    if (!place_name(place, &image->names, place->at) && !sought->tried) {
        TRY(read_names(namer, image, sought));
        place_name(place, &image->names, place->at);
    }
    namer->saw_python_names |= place->name && after_prefix(place->name, "py::");
    return 0;
}

void generated_tell(struct namer *namer)
{
    vec_each(image, &namer->images->images) {
        const struct jit *jit = (*image)->jit;
        if (jit && !(*image)->names.symbols.len)
            notes_add(namer->notes, JIT_UNNAMED_NOTE, jit->comm, jit_advice(jit));
        if (jit && jit->reused)
            notes_add(namer->notes, JIT_REUSED_NOTE, jit->comm);
    }
    if (namer->saw_python && !namer->saw_python_names)
        notes_add(namer->notes, "Python's functions show only as its interpreter: run python 3.12 "
                                "or later with -X perf");
}
