#include "symbols/process/address_space.h"

enum {
    BLOCK_MAPPINGS = 256,
    MOST_NEW_BLOCKS = 3, /* for what is left of two, and one mapping more */
};

/* Neighbouring mappings. It never changes once it is made. */
struct mapping_block {
    size_t users, len;
    struct mapping items[];
};

struct block_entry {
    uint64_t end; /* of the block's last mapping */
    struct mapping_block *block;
};

struct address_space {
    size_t users;
    VEC(struct block_entry) entries;
};

struct address_space *address_space_share(struct address_space *space)
{
    if (space)
        space->users++;
    return space;
}

bool address_space_is_shared(const struct address_space *space)
{
    return space && space->users > 1;
}

static void release_entries(const struct block_entry *entries, size_t count, size_t *held)
{
    *held -= count;
    for (size_t i = 0; i < count; i++) {
        struct mapping_block *block = entries[i].block;
        if (!--block->users) {
            *held -= block->len;
            free(block);
        }
    }
}

void address_space_release(struct address_space *space, size_t *held)
{
    if (!space || --space->users)
        return;
    release_entries(space->entries.items, space->entries.len, held);
    vec_fini(&space->entries);
    free(space);
}

/* Replaces a shared address space by a copy of its own. */
static int make_own(struct address_space **space, size_t *held)
{
    struct address_space *shared = *space;
    if (shared && shared->users == 1)
        return 0;
    size_t len = shared ? shared->entries.len : 0;
    struct address_space *own = malloc(sizeof *own);
    struct block_entry *entries = malloc((len + MOST_NEW_BLOCKS) * sizeof *entries);
    if (!own || !entries) {
        free(own);
        free(entries);
        return -ENOMEM;
    }
    for (size_t i = 0; i < len; i++) {
        entries[i] = shared->entries.items[i];
        entries[i].block->users++;
    }
    *own = (struct address_space){1, {entries, len, len + MOST_NEW_BLOCKS}};
    *held += len;
    address_space_release(shared, held);
    *space = own;
    return 0;
}

/* Lists what `low` has below the mapping, then the mapping, then what `high` has above it. */
static size_t surround(const struct mapping_block *low, struct mapping mapping,
                       const struct mapping_block *high, struct mapping *out)
{
    size_t count = 0;
    for (; count < low->len && low->items[count].start < mapping.start; count++) {
        out[count] = low->items[count];
        out[count].end = min_u64(out[count].end, mapping.start);
    }
    out[count++] = mapping;
    for (size_t i = vec_count_up_to(high, end, mapping.end); i < high->len; i++) {
        struct mapping above = high->items[i];
        uint64_t start = max_u64(above.start, mapping.end);
        out[count++] =
            (struct mapping){start, above.end, above.file_off + start - above.start, above.image};
    }
    return count;
}

/* Spreads the mappings over as few new blocks as possible. Returns their number, or 0 without
 * memory. */
static size_t make_blocks(const struct mapping *mappings, size_t count, struct block_entry *made,
                          size_t *held)
{
    size_t blocks = (count + BLOCK_MAPPINGS - 1) / BLOCK_MAPPINGS;
    for (size_t i = 0; i < blocks; i++) {
        size_t first = count * i / blocks;
        size_t len = count * (i + 1) / blocks - first;
        struct mapping_block *block = malloc(sizeof *block + len * sizeof *mappings);
        if (!block) {
            release_entries(made, i, held);
            return 0;
        }
        *block = (struct mapping_block){1, len};
        memcpy(block->items, mappings + first, len * sizeof *mappings);
        made[i] = (struct block_entry){mappings[first + len - 1].end, block};
        *held += 1 + len;
    }
    return blocks;
}

int address_space_map(struct address_space **space, struct mapping mapping, size_t *held)
{
    static const struct mapping_block empty = {0};
    TRY(make_own(space, held));
    __auto_type entries = &(*space)->entries;
    size_t len = entries->len;
    if (len + MOST_NEW_BLOCKS - 1 > entries->cap)
        TRY(vec_grow(&entries->items, &entries->cap, sizeof *entries->items));
    struct block_entry *items = entries->items;
    size_t first = len ? min_u64(vec_count_up_to(entries, end, mapping.start), len - 1) : 0;
    size_t after = min_u64(vec_count_up_to(entries, end, mapping.end) + 1, len);

    struct mapping mappings[2 * BLOCK_MAPPINGS + 1];
    size_t count = surround(len ? items[first].block : &empty, mapping,
                            len ? items[after - 1].block : &empty, mappings);
    struct block_entry made[MOST_NEW_BLOCKS];
    size_t blocks = make_blocks(mappings, count, made, held);
    if (!blocks)
        return -ENOMEM;
    release_entries(items + first, after - first, held);
    if (first + blocks != after)
        memmove(items + first + blocks, items + after, (len - after) * sizeof *items);
    memcpy(items + first, made, blocks * sizeof *items);
    entries->len = len - (after - first) + blocks;
    return 0;
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t addr)
{
    if (!space)
        return NULL;
    size_t index = vec_count_up_to(&space->entries, end, addr);
    if (index == space->entries.len)
        return NULL;
    const struct mapping_block *block = space->entries.items[index].block;
    const struct mapping *mapping = &block->items[vec_count_up_to(block, end, addr)];
    return mapping->start <= addr ? mapping : NULL;
}

void address_space_around(const struct address_space *space, uint64_t addr,
                          const struct mapping *near[2])
{
    near[0] = near[1] = NULL;
    if (!space || !space->entries.len)
        return;
    const struct block_entry *entries = space->entries.items;
    size_t index = min_u64(vec_count_up_to(&space->entries, end, addr), space->entries.len - 1);
    const struct mapping_block *block = entries[index].block;
    size_t below = vec_count_up_to(block, start, addr);
    if (below)
        near[0] = &block->items[below - 1];
    else if (index)
        near[0] = &entries[index - 1].block->items[entries[index - 1].block->len - 1];
    if (below < block->len)
        near[1] = &block->items[below];
    else if (index + 1 < space->entries.len)
        near[1] = entries[index + 1].block->items;
}

void address_space_mark_images(const struct address_space *space, uint64_t now)
{
    if (!space)
        return;
    vec_each(entry, &space->entries)
        for (size_t i = 0; i < entry->block->len; i++)
            entry->block->items[i].image->last_used = now;
}
