#include "stacks/hotspot/scopes.h"

#include "base/bounds.h"
#include "stacks/hotspot/compressed.h"

enum {
    WINDOW_BYTES = 512,
    MOST_FOLLOWED = 512, /* instructions */
    /* A loop's check for a stop, or a failed check's call, comes within so many. */
    NEAR_INSTRUCTIONS = 12,
};

struct pc_descriptor {
    int32_t offset;
    uint32_t scope, objects, flags;
};

struct code_window {
    struct remote *memory;
    const struct abi *abi;
    const struct code_blob *blob;
    uint64_t start, size;
    char bytes[WINDOW_BYTES];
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

static bool decode_at(struct code_window *window, uint64_t addr, struct instruction *instruction)
{
    if (addr < window->blob->code || addr >= window->blob->end)
        return false;
    uint64_t wanted = min_u64(LONGEST_INSTRUCTION, window->blob->end - addr);
    if (addr < window->start || addr + wanted > window->start + window->size) {
        window->start = addr;
        window->size = min_u64(WINDOW_BYTES, window->blob->end - addr);
        if (!remote_read(window->memory, addr, window->bytes, window->size))
            window->size = 0;
    }
    uint64_t skipped = addr - window->start;
    return window->abi->decode((struct cursor){window->bytes + skipped, window->size - skipped},
                               instruction);
}

/* A check that fails branches to a few instructions that call the JVM, and so says where it is. */
static uint32_t scope_of_trap(struct code_window *window, uint64_t addr)
{
    struct instruction instruction;
    for (int i = 0; i < NEAR_INSTRUCTIONS && decode_at(window, addr, &instruction); i++) {
        addr += instruction.size;
        if (instruction.flow != FLOW_NEXT)
            return instruction.flow == FLOW_CALL ? scope_at(window->blob, addr) : 0;
    }
    return 0;
}

uint32_t scope_after(const struct code_blob *blob, struct remote *memory, const struct abi *abi,
                     uint64_t addr)
{
    struct code_window window = {memory, abi, blob};
    struct code_window aside = window;
    struct instruction instruction;
    uint64_t at = addr;
    for (int left = MOST_FOLLOWED; left > 0 && decode_at(&window, at, &instruction); left--) {
        uint64_t target = at + (uint64_t)instruction.distance;
        at += instruction.size;
        bool branches = instruction.flow == FLOW_BRANCH;
        uint32_t scope = scope_at(blob, at)
                             ?: branches && target > at ? scope_of_trap(&aside, target)
                                                        : 0;
        if (scope)
            return scope;
        /* Whatever comes long after a loop may be another method's. */
        if (branches && target <= addr && left > NEAR_INSTRUCTIONS)
            left = NEAR_INSTRUCTIONS;
        if (instruction.flow == FLOW_JUMP)
            at = target;
        else if (instruction.flow >= FLOW_INDIRECT_JUMP && instruction.flow != FLOW_INDIRECT_CALL)
            break;
    }
    return 0;
}

void scope_add_frames(struct runtime_reader *reader, const struct vm_layout *layout,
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
            return;
        scope = outer;
    }
    reader->frames->len = first;
    const struct java_method *method = java_methods_find(methods, reader, layout, blob->method);
    runtime_add_frame(reader, method ? method->function : 0, 0, sp);
}
