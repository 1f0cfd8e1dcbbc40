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
    STYLE_USED = 1 << 29,
    LEAST_BITS = 10,
    MOST_BITS = 18,
    CACHE_LINE = 64, /* which no slot straddles */
    FRAMES_PER_GROUP = 32,
    MOST_TEXT_BYTES = 16 << 20,
    TEXT_PADDING = 16, /* the most that the arena adds */
    ADDRESS_COLUMNS = 16,
};

struct frame_place {
    uint64_t at;
    uint32_t image; /* as in struct image_offset; 0 for the kernel too */
    unsigned style; /* 0 marks a free slot */
};

struct frame_text {
    struct frame_place place;
    const char *text;
    uint32_t len;
};

void frames_fini(struct frame_printer *frames)
{
    free(frames->slots);
    arena_fini(&frames->texts);
    vec_fini(&frames->insertions);
}

void frames_forget(struct frame_printer *frames)
{
    free(frames->slots);
    frames->slots = NULL;
    frames->count = frames->bits = 0;
}

bool frames_are_full(const struct frame_printer *frames)
{
    return frames->text_bytes >= MOST_TEXT_BYTES;
}

void frames_drop_texts(struct frame_printer *frames)
{
    frames_forget(frames);
    arena_fini(&frames->texts);
    frames->text_bytes = 0;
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

/* perf's clients know generated code by its map's name, and drop a frame whose file has a space. */
static void add_file(const struct frame_printer *frames, const struct code_location *location,
                     struct buf *out)
{
    if (frames->as_perf && location->image && location->image->kind == IMAGE_JIT &&
        *location->path == '[') {
        buf_printf(out, "/tmp/perf-%d.map", location->image->pid);
        return;
    }
    size_t at = out->len;
    escape_terminal(out, location->path);
    for (; frames->as_perf && location->function && at < out->len; at++)
        if (out->data[at] == ' ')
            out->data[at] = '_';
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
        add_file(frames, line->location, out);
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

static inline struct frame_place place_of(struct frame_printer *frames,
                                          const struct process *process,
                                          const struct stack_frame *frame, unsigned style)
{
    uint64_t addr = frame->addr;
    style = (style & STYLE_MASK) | STYLE_USED | (frame->is_return_address ? STYLE_RETURN : 0);
    if (frame->kind == FRAME_KERNEL)
        return (struct frame_place){addr, 0, style | STYLE_KERNEL};
    struct image_offset found = mapping_cache_find(&frames->mappings, process, addr);
    return (struct frame_place){found.offset, found.image, style};
}

static inline size_t first_slot(const struct frame_printer *frames, struct frame_place place)
{
    return hash_word(place.at + ((uint64_t)place.image << 24)) >> (64 - frames->bits);
}

/* The place's slot, or the free one where it belongs. */
static inline struct frame_text *find(const struct frame_printer *frames, struct frame_place place)
{
    size_t at = first_slot(frames, place);
    for (const struct frame_place *held; (held = &frames->slots[at].place)->style;
         at = (at + 1) & (((size_t)1 << frames->bits) - 1))
        if (held->at == place.at && held->image == place.image && held->style == place.style)
            break;
    return &frames->slots[at];
}

static int make_room(struct frame_printer *frames)
{
    if (frames->count == 1 << (MOST_BITS - 1))
        frames_forget(frames);
    struct frame_text *old = frames->slots;
    size_t old_len = old ? (size_t)1 << frames->bits : 0;
    if (frames->count < old_len / 2)
        return 0;
    unsigned bits = old ? frames->bits + 2 : LEAST_BITS;
    struct frame_text *slots = aligned_alloc(CACHE_LINE, sizeof *slots << bits);
    if (!slots)
        return -ENOMEM;
    frames->slots = memset(slots, 0, sizeof *slots << bits);
    frames->bits = bits;
    for (size_t i = 0; i < old_len; i++)
        if (old[i].place.style)
            *find(frames, old[i].place) = old[i];
    free(old);
    return 0;
}

static int remember(struct frame_printer *frames, struct frame_place place, const char *text,
                    size_t len)
{
    TRY(make_room(frames));
    const char *copy = arena_copy(&frames->texts, text, len);
    if (!copy)
        return -ENOMEM;
    *find(frames, place) = (struct frame_text){place, copy, (uint32_t)len};
    frames->text_bytes += len + TEXT_PADDING;
    frames->count++;
    return 0;
}

/* The place's text, or NULL. */
static inline const struct frame_text *recall(const struct frame_printer *frames,
                                              struct frame_place place)
{
    const struct frame_text *slot = frames->slots ? find(frames, place) : NULL;
    return slot && slot->place.style ? slot : NULL;
}

void frames_add(struct frame_printer *frames, const struct process *process,
                const struct stack_frame *frame, unsigned style, struct buf *out)
{
    struct frame_place place = place_of(frames, process, frame, style);
    const struct frame_text *found = recall(frames, place);
    if (LIKELY(found)) {
        buf_add(out, found->text, found->len);
        return;
    }
    /* A JIT reuses its addresses as time passes. */
    bool lasts = !place.image || process_find(process, frame->addr)->image->kind != IMAGE_JIT;
    size_t start = out->len;
    out->failed |= describe(frames, process, frame, style, out) < 0;
    if (!out->failed && lasts)
        out->failed = remember(frames, place, buf_text(out) + start, out->len - start) < 0;
}

/* Inserts frames up to the first whose text is not kept, and returns how many. */
static size_t insert_known(struct frame_printer *frames, const struct process *process,
                           const struct stack_frame *stack, size_t count, unsigned style,
                           struct buf *out)
{
    struct frame_place places[FRAMES_PER_GROUP];
    for (size_t i = 0; i < count; i++) {
        places[i] = place_of(frames, process, &stack[i], style);
        __builtin_prefetch(&frames->slots[first_slot(frames, places[i])]);
    }
    for (size_t i = 0; i < count; i++) {
        const struct frame_text *found = recall(frames, places[i]);
        if (!found)
            return i;
        out->failed |= vec_push(&frames->insertions, (struct insertion){found->text, found->len,
                                                                        (uint32_t)out->len}) < 0;
    }
    return count;
}

void frames_add_stack(struct frame_printer *frames, const struct process *process,
                      const struct stack_frame *stack, size_t depth, unsigned style,
                      struct buf *out)
{
    for (size_t done = 0; done < depth;) {
        size_t end = min_u64(depth, done + FRAMES_PER_GROUP);
        if (frames->inserts && frames->slots)
            done += insert_known(frames, process, stack + done, end - done, style, out);
        while (done < end)
            frames_add(frames, process, &stack[done++], style, out);
    }
}

void frames_prefetch(struct frame_printer *frames, const struct process *process,
                     const struct stack_frame *frame)
{
    if (frames->slots)
        __builtin_prefetch(&frames->slots[first_slot(frames, place_of(frames, process, frame, 0))]);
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
