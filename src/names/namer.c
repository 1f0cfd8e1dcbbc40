#include "names/namer.h"

#include "unwind/rule.h"

struct stored {
    uint64_t key;
    struct symtab names;
    bool sorted;
};

struct namer {
    struct image_table *images;
    struct arena arena;
    VEC(struct stored) stored;
    struct map by_key;
};

struct namer *namer_new(const struct name_options *options, struct reader *reader,
                        struct image_table *images, struct process_table *processes,
                        struct notes *notes)
{
    struct namer *namer = calloc(1, sizeof *namer);
    if (namer)
        namer->images = images;
    return namer;
}

void namer_free(struct namer *namer)
{
    vec_each(stored, &namer->stored)
        vec_fini(&stored->names.symbols);
    vec_each(image, &namer->images->images)
        rules_free((*image)->rules);
    vec_fini(&namer->stored);
    map_fini(&namer->by_key);
    arena_fini(&namer->arena);
    free(namer);
}

int namer_take_section(struct namer *namer, struct cursor payload)
{
    enum {
        SHORTEST_ENTRY = 21 /* anything shorter is the record's padding */
    };
    while (payload.left >= SHORTEST_ENTRY) {
        uint64_t key = cursor_u64(&payload);
        struct symbol symbol = {.start = cursor_u64(&payload)};
        symbol.size = cursor_u32(&payload);
        const char *name = cursor_text(&payload);
        symbol.name = *name ? arena_strdup(&namer->arena, name) : NULL;
        if (map_get(&namer->by_key, key) == MAP_NONE) {
            TRY(vec_push(&namer->stored, (struct stored){key}));
            TRY(map_put(&namer->by_key, key, (uint32_t)namer->stored.len - 1));
        }
        struct stored *stored = &namer->stored.items[map_get(&namer->by_key, key)];
        stored->sorted = false;
        if (!payload.failed)
            TRY(vec_push(&stored->names.symbols, symbol));
    }
    return 0;
}

int namer_take_record(struct namer *namer, const struct perf_event_header *record)
{
    return 0;
}

int namer_retry(struct namer *namer, struct place *place)
{
    uint32_t index = place->image ? map_get(&namer->by_key, place->image->key) : MAP_NONE;
    if (index == MAP_NONE)
        return 0;
    struct stored *stored = &namer->stored.items[index];
    if (!stored->sorted)
        symtab_sort(&stored->names);
    stored->sorted = true;
    const struct symbol *symbol = symtab_find(&stored->names, place->at);
    if (symbol) {
        place->name = symbol->name;
        place->start = symbol->start;
    }
    return 0;
}

int namer_locate(struct namer *namer, const struct process *process, uint64_t addr, bool in_kernel,
                 struct place *place)
{
    const struct mapping *mapping = in_kernel ? NULL : process_find(process, addr);
    struct image *image = in_kernel ? image_kernel(namer->images) : mapping ? mapping->image : NULL;
    uint64_t at = mapping ? mapping_offset(mapping, addr) : addr;
    *place = (struct place){image,
                            at,
                            image ? image_name(image) : "[unknown]",
                            image ? image->identity.path : "[unknown]",
                            NULL,
                            at};
    return namer_retry(namer, place);
}

void namer_open(struct namer *namer, struct image *image)
{
}

size_t namer_source(struct namer *namer, const struct place *place, struct source_frame *frames)
{
    return place->image ? source_at(place->image, place->at, frames) : 0;
}
