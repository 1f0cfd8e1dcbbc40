/* The functions of runtimes, which a recording lists by number. */
#include "trace/symbolizer/internal.h"

/* A recording can name any user, so it is believed only if it belongs to root. */
static int find_owner(const struct symbolizer *symbolizer, uid_t *owner)
{
    struct stat info = {.st_uid = geteuid()};
    if (!symbolizer->reader->is_live && fstat(symbolizer->reader->fd, &info) < 0)
        return -errno;
    *owner = info.st_uid;
    return 0;
}

int symbolizer_take_runtime_functions(struct symbolizer *symbolizer, struct cursor payload)
{
    enum {
        SHORTEST_ENTRY = 18 /* anything shorter is the record's padding */
    };
    uid_t owner = 0;
    TRY(find_owner(symbolizer, &owner));
    while (payload.left >= SHORTEST_ENTRY) {
        uint32_t number = cursor_u32(&payload);
        uint32_t runtime = cursor_u32(&payload);
        struct runtime_function function = {.first_line = cursor_u32(&payload)};
        uid_t author = cursor_u32(&payload);
        const char *name = cursor_text(&payload);
        const char *source = cursor_text(&payload);
        if (payload.failed || number != symbolizer->functions.len + 1 ||
            number > LIMIT_RUNTIME_FUNCTIONS)
            return -EBADMSG;
        /* A runtime of a later tally has its names, and no plumbing that this one knows. */
        function.runtime = runtime < RUNTIME_IDS ? (enum runtime_id)runtime : RUNTIME_NONE;
        function.author = owner ?: author;
        function.name = *name ? arena_strdup(&symbolizer->arena, name) : "[anonymous]";
        function.source = arena_strdup(&symbolizer->arena, source);
        const struct runtime_function *kept =
            arena_copy(&symbolizer->arena, &function, sizeof function);
        TRY(kept ? vec_push(&symbolizer->functions, kept) : -ENOMEM);
    }
    return 0;
}

int symbolizer_take_runtime_process(struct symbolizer *symbolizer, struct cursor payload)
{
    uint32_t runtime = cursor_u32(&payload);
    uint32_t pid = cursor_u32(&payload);
    return payload.failed ? -EBADMSG
                          : map_put(&symbolizer->read_runtimes, (uint64_t)runtime << 32 | pid, 0);
}

bool runtime_was_read(const struct symbolizer *symbolizer, enum runtime_id runtime, pid_t pid)
{
    return map_get(&symbolizer->read_runtimes, (uint64_t)runtime << 32 | (uint32_t)pid) != MAP_NONE;
}

int runtime_locate(struct symbolizer *symbolizer, uint64_t addr, struct code_location *location)
{
    uint64_t index = runtime_address_function(addr) - 1;
    if (index >= symbolizer->functions.len)
        return 0;
    const struct runtime_function *function = symbolizer->functions.items[index];
    location->image = image_runtime(symbolizer->images);
    if (!location->image)
        return -ENOMEM;
    const char *slash = strrchr(function->source, '/');
    location->function = function;
    location->name = function->name;
    location->path = *function->source ? function->source : location->image->identity.path;
    location->file = slash && slash[1] ? slash + 1 : location->path;
    return 0;
}

size_t runtime_source(const struct code_location *location, struct source_frame *frames)
{
    const struct runtime_function *function = location->function;
    frames[0] = (struct source_frame){function->name, function->source,
                                      runtime_address_line(location->offset), function->author};
    return *function->source != '\0';
}
