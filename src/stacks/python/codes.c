#include "stacks/python/codes.h"

#include "base/bounds.h"
#include "stacks/python/build.h"
#include "stacks/python/line_table.h"
#include "stacks/runtime/text.h"

struct late_texts {
    struct buf bytes[PYTHON_TEXTS];
};

void python_codes_fini(struct python_codes *codes)
{
    vec_each(code, &codes->codes)
        vec_fini(&code->lines);
    vec_fini(&codes->codes);
    map_fini(&codes->by_identity);
    *codes = (struct python_codes){0};
}

static void late_texts_fini(struct late_texts *late)
{
    array_each(bytes, late->bytes)
        buf_fini(bytes);
}

static long read_remote(void *remote, void *to, __u32 size, __u64 addr)
{
    return size && !remote_read(remote, addr, to, size);
}

/* They count only if the same code object is there both before and after. */
static void read_late(struct runtime_reader *reader, const struct python_entry *frame,
                      struct python_texts *texts, struct late_texts *late)
{
    struct python_walk walk;
    walk.layout = python_layout_at(reader->build, reader->bias);
    struct python_entry entry = *frame;
    struct python_texts found = *texts;
    if (python_load_code(read_remote, &reader->memory, &walk, &entry) ||
        entry.identity != frame->identity)
        return;
    for (entry.text = 0; entry.text < PYTHON_TEXTS; entry.text++) {
        struct buf *bytes = &late->bytes[entry.text];
        if (found.bytes[entry.text].at)
            continue;
        uint64_t addr = python_find_text(read_remote, &reader->memory, &walk, &entry);
        if (addr && remote_read_buf(&reader->memory, addr, entry.number, bytes)) {
            found.bytes[entry.text] = (struct cursor){buf_text(bytes), bytes->len};
            found.widths[entry.text] = entry.width;
        }
        runtime_keep(reader, bytes->failed ? -ENOMEM : 0);
    }
    if (!python_load_code(read_remote, &reader->memory, &walk, &entry) &&
        entry.identity == frame->identity)
        *texts = found;
}

static void name_code(struct runtime_reader *reader, const struct python_entry *frame,
                      const struct python_texts *texts, struct python_code *code)
{
    GUARD(buf_fini) struct buf name = {0};
    GUARD(buf_fini) struct buf file = {0};
    runtime_text_add(&name, texts->bytes[PYTHON_NAME], texts->widths[PYTHON_NAME]);
    runtime_text_add(&file, texts->bytes[PYTHON_FILE], texts->widths[PYTHON_FILE]);
    code->is_shim = streq(buf_text(&name), "__init__") && streq(buf_text(&file), "__init__");
    /* Every file has a <module>, and many have a <lambda>. */
    if (buf_text(&name)[0] == '<')
        buf_printf(&name, " (%s)", basename(buf_text(&file)));
    if (runtime_keep(reader, name.failed || file.failed ? -ENOMEM : 0) && !code->is_shim)
        code->function = runtime_name_function(reader, name.len ? name.data : "<unnamed>",
                                               buf_text(&file), (uint32_t)frame->first_line);
}

static void describe_code(struct runtime_reader *reader, const struct python_entry *frame,
                          struct python_texts *texts, struct python_code *code)
{
    const struct python_build *build = reader->build;
    GUARD(late_texts_fini) struct late_texts late = {0};
    const struct cursor *bytes = texts->bytes;
    if (!bytes[PYTHON_NAME].at || !bytes[PYTHON_FILE].at || !bytes[PYTHON_LINES].at)
        read_late(reader, frame, texts, &late);
    code->function = 0;
    code->lines.len = 0;
    if (bytes[PYTHON_NAME].at && bytes[PYTHON_FILE].at)
        name_code(reader, frame, texts, code);
    if (bytes[PYTHON_LINES].at)
        runtime_keep(reader, python_lines_decode(build->layout.minor, bytes[PYTHON_LINES],
                                                 (uint32_t)frame->first_line, &code->lines));
}

/* 0 if there are none. */
static uint64_t hash_texts(const struct python_texts *texts)
{
    uint64_t hash = 0;
    array_each(bytes, texts->bytes)
        hash = bytes->at ? hash_bytes(hash ^ HASH_START, bytes->at, bytes->left) : hash;
    return hash;
}

const struct python_code *python_codes_find(struct python_codes *codes,
                                            struct runtime_reader *reader,
                                            const struct python_entry *frame,
                                            struct python_texts *texts)
{
    if (codes->bytes > LIMIT_RUNTIME_CACHE)
        python_codes_fini(codes);
    uint32_t index = map_get(&codes->by_identity, frame->identity);
    bool is_new = index == MAP_NONE;
    if (is_new) {
        index = (uint32_t)codes->codes.len;
        if (!runtime_keep(reader, vec_push(&codes->codes, (struct python_code){0})
                                      ?: map_put(&codes->by_identity, frame->identity, index)))
            return NULL;
    }
    struct python_code *code = &codes->codes.items[index];
    uint64_t hash = hash_texts(texts);
    if (is_new || (hash && hash != code->texts_hash) || (!code->function && !code->is_shim)) {
        size_t before = code->lines.cap;
        code->texts_hash = hash;
        describe_code(reader, frame, texts, code);
        codes->bytes += (code->lines.cap - before) * sizeof *code->lines.items;
        codes->bytes += is_new ? 2 * sizeof *code : 0;
    }
    return code;
}
