#include "stacks/hotspot/scopes.h"

#include "base/bounds.h"
#include "stacks/hotspot/compressed.h"
#include "stacks/runtime/landmarks.h"

struct pc_descriptor {
    int32_t offset;
    uint32_t scope, objects, flags;
};

uint32_t scope_at(const struct code_blob *blob, uint64_t addr)
{
    const struct buf *table = &blob->tables[BLOB_PCS];
    struct {
        const struct pc_descriptor *items;
        size_t len;
    } pcs = {(const void *)table->data, table->len / sizeof *pcs.items};
    int32_t offset = (int32_t)(addr - blob->code);
    size_t count = vec_count_up_to(&pcs, offset, offset);
    return count && pcs.items[count - 1].offset == offset ? pcs.items[count - 1].scope : 0;
}

static uint32_t described_at(const void *blob, uint64_t addr)
{
    return scope_at(blob, addr);
}

uint32_t scope_after(const struct code_blob *blob, struct remote *memory, const struct abi *abi,
                     uint64_t addr)
{
    return landmark_after(
        &(struct landmarks){memory, abi, blob->code, blob->end, described_at, blob}, addr);
}

bool scope_add_frames(struct runtime_reader *reader, const struct vm_layout *layout,
                      struct java_methods *methods, const struct code_blob *blob, uint32_t scope,
                      uint64_t sp)
{
    const struct buf *scopes = &blob->tables[BLOB_SCOPES];
    const struct buf *metadata = &blob->tables[BLOB_METADATA];
    size_t first = reader->frames->len;
    for (int depth = 0; scope && depth < LIMIT_SOURCE_FRAMES; depth++) {
        struct cursor bytes = {buf_text(scopes), scopes->len};
        cursor_take(&bytes, scope);
        uint32_t outer = compressed_take(&bytes, layout->version);
        struct cursor words = {buf_text(metadata), metadata->len};
        cursor_take(&words, (compressed_take(&bytes, layout->version) - 1) * sizeof(uint64_t));
        uint64_t addr = cursor_u64(&words);
        uint32_t position = compressed_take(&bytes, layout->version); /* 0 is the method's entry */
        const struct java_method *method = java_methods_find(methods, reader, layout, addr);
        if (bytes.failed || !method || (!outer && addr != blob->method))
            break;
        runtime_add_frame(reader, method->function,
                          lines_find(&method->lines, position - (position > 0)), sp);
        if (!outer)
            return true;
        scope = outer;
    }
    reader->frames->len = first;
    const struct java_method *method =
        scope ? NULL : java_methods_find(methods, reader, layout, blob->method);
    if (method)
        runtime_add_frame(reader, method->function, 0, sp);
    return method;
}
