#include "views/script/frames.h"

#include "base/escape.h"
#include "symbols/image/demangle.h"
#include "views/script/digits.h"
#include "views/script/fields.h"

enum {
    STYLE_FIELDS = FIELD_SYM | FIELD_SYMOFF | FIELD_DSO | FIELD_SRCLINE,
    STYLE_KERNEL = 1 << 27,
    STYLE_RETURN = 1 << 28,
    STYLE_MASK = STYLE_FIELDS | STYLE_STACK | STYLE_INLINED | STYLE_BRANCH,
    MOST_ENTRIES = 1 << 17,
    MOST_TEXT_BYTES = 16 << 20,
    ADDRESS_COLUMNS = 16,
};

struct frame_text {
    const struct image *image; /* NULL for the kernel, and where nothing is mapped */
    uint64_t at;
    unsigned style;
    uint32_t start, len;
};

void frames_fini(struct frame_printer *frames)
{
    vec_fini(&frames->entries);
    map_fini(&frames->index);
    buf_fini(&frames->texts);
}

void frames_forget(struct frame_printer *frames)
{
    frames->entries.len = 0;
    map_fini(&frames->index);
    buf_clear(&frames->texts);
}

/* One line of a stack, or what follows a lone address. */
struct frame_line {
    const struct code_location *location;
    uint64_t at; /* past location->offset, for a return address */
    const char *name;
    const struct source_frame *source;
    bool inlined;
};

static void add_symbol(const struct frame_printer *frames, const struct frame_line *line,
                       unsigned style, struct buf *out)
{
    GUARD(arena_fini) struct arena scratch = {0};
    if (!line->name) {
        /* Without a mapping, the file is a label: [unknown] or [guest]. */
        buf_puts(out, line->location->image ? "[unknown]" : line->location->file);
        return;
    }
    escape_terminal(out, frames->mangled || line->location->function
                             ? line->name
                             : demangle(line->name, frames->full_names, &scratch));
    out->failed |= scratch.failed;
    if (style & FIELD_SYMOFF) {
        buf_puts(out, "+0x");
        add_hex(out, line->at - line->location->start, 0);
    }
}

static void add_source(const struct frame_printer *frames, const struct frame_line *line,
                       struct buf *out)
{
    buf_puts(out, "\n  ");
    if (line->source && line->source->path) {
        const char *slash = frames->full_paths ? NULL : strrchr(line->source->path, '/');
        escape_terminal(out, slash ? slash + 1 : line->source->path);
        buf_putc(out, ':');
        add_decimal(out, line->source->line, 0, "");
        return;
    }
    escape_terminal(out, line->location->file);
    buf_putc(out, '[');
    add_hex(out, line->at, 0);
    buf_putc(out, ']');
}

static void add_line(const struct frame_printer *frames, const struct frame_line *line,
                     unsigned style, struct buf *out)
{
    const char *space = style & STYLE_BRANCH ? "" : " ";
    if (style & STYLE_STACK) {
        buf_putc(out, '\t');
        add_hex(out, line->at, ADDRESS_COLUMNS);
    }
    if (style & FIELD_SYM) {
        buf_puts(out, space);
        add_symbol(frames, line, style, out);
    }
    if (style & FIELD_DSO && !line->inlined) {
        buf_puts(out, space);
        buf_putc(out, '(');
        escape_terminal(out, line->location->path);
        buf_putc(out, ')');
    }
    if (style & FIELD_SRCLINE && line->location->image)
        add_source(frames, line, out);
    if (line->inlined)
        buf_puts(out, " (inlined)");
    if (style & STYLE_STACK)
        buf_putc(out, '\n');
}

static int describe(const struct frame_printer *frames, const struct process *process,
                    const struct stack_frame *frame, unsigned style, struct buf *out)
{
    /* A call that ends its function returns into the next one, which perf then blames. */
    struct code_location location;
    uint64_t back = frame->is_return_address && frame->addr;
    TRY(symbolizer_locate(frames->symbolizer, process, frame->addr - back,
                          frame->kind == FRAME_KERNEL, &location));
    if (back && !location.name) {
        back = 0;
        TRY(symbolizer_locate(frames->symbolizer, process, frame->addr, frame->kind == FRAME_KERNEL,
                              &location));
    }
    struct source_frame sources[LIMIT_SOURCE_FRAMES];
    size_t count = location.image && style & (FIELD_SRCLINE | STYLE_INLINED)
                       ? symbolizer_source(frames->symbolizer, &location, sources)
                       : 0;
    uint64_t at = location.image ? location.offset + back : frame->addr;
    size_t level = 0;
    for (; style & STYLE_INLINED && level + 1 < count; level++)
        add_line(
            frames,
            &(struct frame_line){&location, at, sources[level].function, &sources[level], true},
            style, out);
    add_line(frames,
             &(struct frame_line){&location, at, location.name, count ? &sources[level] : NULL},
             style, out);
    return 0;
}

static int remember(struct frame_printer *frames, uint64_t key, struct frame_text entry,
                    const char *text, size_t len)
{
    if (frames->entries.len >= MOST_ENTRIES || frames->texts.len >= MOST_TEXT_BYTES)
        frames_forget(frames);
    entry.start = (uint32_t)frames->texts.len;
    entry.len = (uint32_t)len;
    buf_add(&frames->texts, text, len);
    if (frames->texts.failed)
        return -ENOMEM;
    TRY(vec_push(&frames->entries, entry));
    return map_put(&frames->index, key, (uint32_t)frames->entries.len - 1);
}

void frames_add(struct frame_printer *frames, const struct process *process,
                const struct stack_frame *frame, unsigned style, struct buf *out)
{
    const struct mapping *mapping =
        frame->kind == FRAME_KERNEL ? NULL : process_find(process, frame->addr);
    struct frame_text wanted = {
        .image = mapping ? mapping->image : NULL,
        .at = mapping ? mapping_offset(mapping, frame->addr) : frame->addr,
        .style = (style & STYLE_MASK) | (frame->kind == FRAME_KERNEL ? STYLE_KERNEL : 0) |
                 (frame->is_return_address ? STYLE_RETURN : 0),
    };
    /* On a hash collision, the later address replaces the earlier. */
    uint64_t key = hash_word((uintptr_t)wanted.image ^ (uint64_t)wanted.style << 24) + wanted.at;
    uint32_t index = map_get(&frames->index, key);
    const struct frame_text *found = index == MAP_NONE ? NULL : &frames->entries.items[index];
    if (LIKELY(found && found->image == wanted.image && found->at == wanted.at &&
               found->style == wanted.style)) {
        buf_add(out, frames->texts.data + found->start, found->len);
        return;
    }
    size_t start = out->len;
    out->failed |= describe(frames, process, frame, style, out) < 0;
    /* A JIT reuses its addresses as time passes. */
    if (!out->failed && !(wanted.image && wanted.image->kind == IMAGE_JIT))
        out->failed = remember(frames, key, wanted, buf_text(out) + start, out->len - start) < 0;
}

void frames_add_mark(const char *mark, unsigned style, struct buf *out)
{
    buf_putc(out, '\t');
    add_hex(out, 0, ADDRESS_COLUMNS);
    if (style & FIELD_SYM)
        buf_printf(out, " %s", mark);
    if (style & FIELD_DSO)
        buf_puts(out, " ([unknown])");
    buf_putc(out, '\n');
}
