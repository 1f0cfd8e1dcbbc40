#include "trace/sources/pause/mappings.h"

#include "base/bounds.h"
#include "base/hash.h"

enum {
    HEAP_STACK_BYTES = 64 << 10 /* of a goroutine or a fiber, whose top no mapping marks */
};

struct mappings_update {
    const struct known_mappings *before;
    struct known_mappings after;
    sideband_visitor *visit;
    void *context;
};

void mappings_fini(struct known_mappings *mappings)
{
    vec_fini(&mappings->regions);
}

const struct known_region *mappings_find(const struct known_mappings *mappings, uint64_t addr)
{
    size_t count = vec_count_up_to(&mappings->regions, start, addr);
    const struct known_region *region = count ? &mappings->regions.items[count - 1] : NULL;
    return region && addr < region->end ? region : NULL;
}

/* Debian 12's gVisor gives the vDSO no name, so it would pass for generated code. */
static struct sideband with_vdso_named(const struct sideband *below, struct sideband mapping)
{
    if (below->size && streq(below->file.path, "[vvar]") &&
        below->start + below->size == mapping.start && !mapping.is_data &&
        streq(mapping.file.path, "//anon"))
        mapping.file.path = "[vdso]";
    return mapping;
}

static int take_mapping(void *context, const struct sideband *below, const struct sideband *listed)
{
    struct mappings_update *update = context;
    const struct sideband named = with_vdso_named(below, *listed);
    const struct sideband *mapping = &named;
    bool is_guarded = below->size && !below->protection && !below->file.inode &&
                      below->start + below->size == mapping->start;
    struct known_region region = {
        mapping->start, mapping->start + mapping->size,
        hash_word(hash_text(mapping->file.path) ^ mapping->file.inode) + mapping->file_off,
        !mapping->is_data, is_guarded || streq(mapping->file.path, "[stack]")};
    /* The kernel lists them in several reads, between which they can change. */
    if (region.end <= region.start ||
        (update->after.regions.len && region.start < vec_last(&update->after.regions)->end))
        return 0;
    TRY(vec_push(&update->after.regions, region));
    const struct known_region *old = mappings_find(update->before, region.start);
    bool is_known = old && old->is_code && old->start == region.start && old->end == region.end &&
                    old->identity == region.identity;
    return region.is_code && !is_known
               ? existing_code(below, mapping, update->visit, update->context)
               : 0;
}

int mappings_update(struct known_mappings *mappings, pid_t pid, char *text, sideband_visitor *visit,
                    void *context)
{
    struct mappings_update update = {mappings, .visit = visit, .context = context};
    int rc = existing_mappings(pid, text, take_mapping, &update);
    mappings_fini(mappings);
    *mappings = update.after;
    return rc;
}

size_t mappings_stack_size(const struct known_mappings *mappings, uint64_t sp)
{
    const struct known_region *region = mappings_find(mappings, sp);
    if (!region)
        return LIMIT_LIVE_STACK;
    if (region->end - sp <= LIMIT_LIVE_STACK)
        return region->end - sp;
    return region->is_stack ? LIMIT_LIVE_STACK : HEAP_STACK_BYTES;
}
