#include "stacks/hotspot/code_cache.h"

#include "base/bounds.h"

enum {
    MOST_CODELETS = 1024,
    MOST_TABLE_BYTES = 4 << 20,
    MOST_FRAME_WORDS = 1 << 17,
    FREE_SEGMENT = 0xff,
};

struct codelet {
    uint64_t start;
    enum codelet_kind kind;
};

static void free_tables(struct code_blob *blob)
{
    array_each(table, blob->tables)
        buf_fini(table);
}

static void free_blobs(struct code_cache *cache)
{
    vec_each(blob, &cache->blobs)
        free_tables(blob);
    vec_fini(&cache->blobs);
    map_fini(&cache->by_start);
    cache->by_start = (struct map){0};
    cache->bytes = 0;
}

void code_cache_fini(struct code_cache *cache)
{
    free_blobs(cache);
    vec_fini(&cache->codelets);
}

void code_cache_trim(struct code_cache *cache)
{
    if (cache->bytes > LIMIT_RUNTIME_CACHE / 2)
        free_blobs(cache);
}

static enum codelet_kind kind_of(const char *description)
{
    if (after_prefix(description, "method entry point"))
        return CODELET_ENTERS;
    /* Such as "ireturn" and "throw exception entrypoints"; but not "return entry points". */
    return !strstr(description, "entry points") &&
                   (strstr(description, "return") || strstr(description, "exception"))
               ? CODELET_LEAVES
               : CODELET_PLAIN;
}

static void read_codelets(struct code_cache *cache, struct runtime_reader *reader,
                          const struct vm_layout *layout, uint64_t start, uint64_t end)
{
    struct remote *memory = &reader->memory;
    cache->codelets.len = 0;
    while (start < end && cache->codelets.len < MOST_CODELETS && !memory->failed) {
        char description[128];
        remote_read_text(memory, remote_word(memory, start + layout->codelet_description),
                         description, sizeof description);
        if (!runtime_keep(
                reader, vec_push(&cache->codelets, (struct codelet){start, kind_of(description)})))
            return;
        start += remote_number(memory, start + layout->codelet_size, 4);
    }
}

bool code_cache_read(struct code_cache *cache, struct runtime_reader *reader,
                     const struct vm_layout *layout)
{
    struct remote *memory = &reader->memory;
    uint64_t array = remote_word(memory, layout->heaps_at);
    uint64_t count = remote_number(memory, array + layout->array_length, 4);
    uint64_t items = remote_word(memory, array + layout->array_data);
    for (uint64_t i = 0; i < min_u64(count, MOST_HEAPS); i++) {
        uint64_t heap = remote_word(memory, items + 8 * i);
        cache->heaps[i] = (struct code_heap){
            remote_word(memory, heap + layout->heap_memory + layout->space_low),
            remote_word(memory, heap + layout->heap_memory + layout->space_high),
            remote_word(memory, heap + layout->heap_segments + layout->space_low),
            remote_number(memory, heap + layout->heap_shift, 4) % 32};
    }
    cache->call_stub_return = remote_word(memory, layout->call_stub_return_at);
    uint64_t queue = remote_word(memory, layout->interpreter_at);
    uint64_t start = remote_word(memory, queue + layout->queue_buffer);
    uint64_t end = start + remote_number(memory, queue + layout->queue_end, 4);
    /* Once it is complete, the JVM gives back the rest of its room. */
    if (remote_number(memory, queue + layout->queue_limit, 4) != end - start)
        return false;
    read_codelets(cache, reader, layout, start, end);
    cache->interpreter_start = start;
    cache->interpreter_end = end;
    return !memory->failed && cache->codelets.len;
}

enum codelet_kind code_cache_codelet(const struct code_cache *cache, uint64_t addr)
{
    size_t count = vec_count_up_to(&cache->codelets, start, addr);
    return count ? cache->codelets.items[count - 1].kind : CODELET_ENTERS;
}

const struct code_heap *code_cache_heap(const struct code_cache *cache, uint64_t addr)
{
    array_each(heap, cache->heaps)
        if (addr >= heap->low && addr < heap->high)
            return heap;
    return NULL;
}

/* Each segment's byte says how many to go back, until that of its block's first, which is 0. */
static uint64_t find_start(struct remote *memory, const struct vm_layout *layout,
                           const struct code_heap *heap, uint64_t addr)
{
    uint64_t segment = (addr - heap->low) >> heap->shift;
    for (uint64_t back = 1; back && !memory->failed; segment -= back) {
        back = remote_number(memory, heap->segments + segment, 1);
        if (back == FREE_SEGMENT || back > segment)
            return 0;
    }
    return memory->failed ? 0 : heap->low + (segment << heap->shift) + layout->block_bytes;
}

struct span {
    uint64_t start, end;
};

static void locate_tables(const struct vm_layout *layout, const struct remote_struct *header,
                          struct code_blob *blob, struct span spans[BLOB_TABLES])
{
    uint64_t pcs = remote_field(header, layout->pcs_offset, 4);
    if (!layout->has_data_apart) {
        uint64_t scopes = remote_field(header, layout->scopes_begin, 8);
        spans[BLOB_PCS] = (struct span){blob->start + pcs,
                                        blob->start + remote_field(header, layout->pcs_end, 4)};
        spans[BLOB_SCOPES] = (struct span){scopes, blob->start + pcs};
        spans[BLOB_METADATA] =
            (struct span){blob->start + remote_field(header, layout->metadata_offset, 4), scopes};
        blob->deopt_handlers[0] = remote_field(header, layout->deopt_begin, 8);
        blob->deopt_handlers[1] = remote_field(header, layout->deopt_mh_begin, 8);
        return;
    }
    uint64_t fixed = remote_field(header, layout->immutable, 8);
    uint64_t changing = remote_field(header, layout->mutable, 8);
    uint64_t scopes = fixed + remote_field(header, layout->scopes_offset, 4);
    spans[BLOB_PCS] = (struct span){fixed + pcs, scopes};
    spans[BLOB_SCOPES] =
        (struct span){scopes, fixed + remote_field(header, layout->immutable_size, 4)};
    spans[BLOB_METADATA] =
        (struct span){changing + remote_field(header, layout->relocation_size, 4),
                      changing + remote_field(header, layout->mutable_size, 4)};
    blob->deopt_handlers[0] = blob->start + remote_field(header, layout->deopt_offset, 4);
    blob->deopt_handlers[1] = blob->start + remote_field(header, layout->deopt_mh_offset, 4);
}

/* Fills in all but the tables. */
static bool read_header(struct remote *memory, const struct vm_layout *layout,
                        struct code_blob *blob, struct span spans[BLOB_TABLES])
{
    struct remote_struct header;
    bool is_narrow = layout->has_data_apart;
    if (!remote_read_struct(memory, blob->start, layout->nmethod_bytes, &header))
        return false;
    uint64_t words = remote_field(&header, layout->frame_size, 4);
    uint64_t complete = remote_field(&header, layout->frame_complete, is_narrow ? 2 : 4);
    blob->end = blob->start + remote_field(&header, layout->blob_size, 4);
    blob->code = is_narrow ? blob->start + remote_field(&header, layout->code_offset, 4)
                           : remote_field(&header, layout->code_begin, 8);
    blob->frame_bytes = words < MOST_FRAME_WORDS ? words * sizeof(uint64_t) : 0;
    blob->frame_complete = complete >> (is_narrow ? 15 : 31) ? UINT64_MAX : blob->code + complete;
    uint64_t id = 0;
    if (remote_field(&header, layout->header_size, 2) == layout->nmethod_bytes) {
        id = remote_field(&header, layout->compile_id, 4);
        blob->method = remote_field(&header, layout->method, 8);
        blob->original_pc = remote_field(&header, layout->original_pc, 4);
        locate_tables(layout, &header, blob, spans);
    }
    blob->identity = hash_word(hash_word(blob->end ^ id << 40) ^ blob->frame_bytes) | 1;
    return blob->code >= blob->start && blob->code < blob->end;
}

static void refresh(struct code_cache *cache, struct runtime_reader *reader,
                    const struct vm_layout *layout, struct code_blob *blob)
{
    struct code_blob fresh = {blob->start, .checked_at = blob->checked_at = reader->now};
    struct span spans[BLOB_TABLES] = {0};
    bool is_read = read_header(&reader->memory, layout, &fresh, spans);
    /* The last samples are unwound after the exit. */
    if (is_read ? fresh.identity == blob->identity : reader->memory.is_gone)
        return;
    for (size_t i = 0; is_read && i < BLOB_TABLES; i++) {
        uint64_t size = spans[i].end - spans[i].start;
        is_read = size <= MOST_TABLE_BYTES &&
                  remote_read_buf(&reader->memory, spans[i].start, size, &fresh.tables[i]);
        runtime_keep(reader, fresh.tables[i].failed ? -ENOMEM : 0);
        cache->bytes += fresh.tables[i].cap;
    }
    free_tables(blob);
    *blob = fresh;
    blob->identity = is_read ? fresh.identity : 0;
}

static struct code_blob *find_entry(struct code_cache *cache, struct runtime_reader *reader,
                                    uint64_t start)
{
    uint32_t index = map_get(&cache->by_start, start);
    if (index != MAP_NONE)
        return &cache->blobs.items[index];
    cache->bytes += 2 * sizeof(struct code_blob);
    return runtime_keep(reader,
                        vec_push(&cache->blobs, (struct code_blob){start})
                            ?: map_put(&cache->by_start, start, (uint32_t)cache->blobs.len - 1))
               ? vec_last(&cache->blobs)
               : NULL;
}

const struct code_blob *code_cache_blob(struct code_cache *cache, struct runtime_reader *reader,
                                        const struct vm_layout *layout, uint64_t addr)
{
    const struct code_heap *heap = code_cache_heap(cache, addr);
    if (!heap)
        return NULL;
    /* A segment belongs to one block. */
    uint64_t segment = addr >> heap->shift;
    struct blob_slot *slot = &cache->slots[hash_word(segment) >> (64 - BLOB_SLOT_BITS)];
    struct code_blob *blob = slot->addr == segment && slot->index < cache->blobs.len
                                 ? &cache->blobs.items[slot->index]
                                 : NULL;
    /* A freed block keeps its header, so the map of segments has to be asked again too. */
    if (!blob || blob->identity != slot->identity || blob->checked_at < cache->stale_before ||
        reader->now - blob->checked_at >= runtime_answer_life(reader)) {
        reader->memory.failed = false;
        uint64_t start = find_start(&reader->memory, layout, heap, addr);
        if (!start && !(reader->memory.is_gone && blob && blob->identity == slot->identity))
            return NULL;
        blob = start ? find_entry(cache, reader, start) : blob;
        if (!blob)
            return NULL;
        refresh(cache, reader, layout, blob);
        *slot = (struct blob_slot){segment, blob->identity, (uint32_t)(blob - cache->blobs.items)};
    }
    return blob->identity && addr >= blob->code && addr < blob->end ? blob : NULL;
}
