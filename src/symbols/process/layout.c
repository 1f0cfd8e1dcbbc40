#include "symbols/process/layout.h"

enum {
    BLOCK_MAPPINGS = 256,
    MOST_NEW_BLOCKS = 3, /* for what is left of two, and one mapping more */
};

/* Neighbouring mappings. It never changes once it is made. */
struct block {
    size_t users, len;
    struct mapping items[];
};

struct entry {
    uint64_t end; /* of the block's last mapping */
    struct block *block;
};

struct layout {
    size_t users;
    VEC(struct entry) entries;
};

struct layout *layout_share(struct layout *layout)
{
    if (layout)
        layout->users++;
    return layout;
}

bool layout_is_shared(const struct layout *layout)
{
    return layout && layout->users > 1;
}

static void release_entries(const struct entry *entries, size_t count, size_t *held)
{
    *held -= count;
    for (size_t i = 0; i < count; i++) {
        struct block *block = entries[i].block;
        if (!--block->users) {
            *held -= block->len;
            free(block);
        }
    }
}

void layout_release(struct layout *layout, size_t *held)
{
    if (!layout || --layout->users)
        return;
    release_entries(layout->entries.items, layout->entries.len, held);
    vec_fini(&layout->entries);
    free(layout);
}

/* Puts a layout that has no other user in its place. */
static int make_own(struct layout **layout, size_t *held)
{
    struct layout *shared = *layout;
    if (shared && shared->users == 1)
        return 0;
    size_t len = shared ? shared->entries.len : 0;
    struct layout *own = malloc(sizeof *own);
    struct entry *entries = malloc((len + MOST_NEW_BLOCKS) * sizeof *entries);
    if (!own || !entries) {
        free(own);
        free(entries);
        return -ENOMEM;
    }
    for (size_t i = 0; i < len; i++) {
        entries[i] = shared->entries.items[i];
        entries[i].block->users++;
    }
    *own = (struct layout){1, {entries, len, len + MOST_NEW_BLOCKS}};
    *held += len;
    layout_release(shared, held);
    *layout = own;
    return 0;
}

/* What is below the mapping in one block, the mapping, and what is above it in the other. */
static size_t surround(const struct block *low, struct mapping mapping, const struct block *high,
                       struct mapping *out)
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

/* Shares the mappings out among as few new blocks as will hold them. 0 without memory. */
static size_t make_blocks(const struct mapping *mappings, size_t count, struct entry *made,
                          size_t *held)
{
    size_t blocks = (count + BLOCK_MAPPINGS - 1) / BLOCK_MAPPINGS;
    for (size_t i = 0; i < blocks; i++) {
        size_t first = count * i / blocks;
        size_t len = count * (i + 1) / blocks - first;
        struct block *block = malloc(sizeof *block + len * sizeof *mappings);
        if (!block) {
            release_entries(made, i, held);
            return 0;
        }
        *block = (struct block){1, len};
        memcpy(block->items, mappings + first, len * sizeof *mappings);
        made[i] = (struct entry){mappings[first + len - 1].end, block};
        *held += 1 + len;
    }
    return blocks;
}

int layout_map(struct layout **layout, struct mapping mapping, size_t *held)
{
    static const struct block empty = {0};
    TRY(make_own(layout, held));
    __auto_type entries = &(*layout)->entries;
    size_t len = entries->len;
    if (len + MOST_NEW_BLOCKS - 1 > entries->cap)
        TRY(vec_grow(&entries->items, &entries->cap, sizeof *entries->items));
    struct entry *items = entries->items;
    size_t first = len ? min_u64(vec_count_up_to(entries, end, mapping.start), len - 1) : 0;
    size_t after = min_u64(vec_count_up_to(entries, end, mapping.end) + 1, len);

    struct mapping mappings[2 * BLOCK_MAPPINGS + 1];
    size_t count = surround(len ? items[first].block : &empty, mapping,
                            len ? items[after - 1].block : &empty, mappings);
    struct entry made[MOST_NEW_BLOCKS];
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

const struct mapping *layout_find(const struct layout *layout, uint64_t addr)
{
    if (!layout)
        return NULL;
    size_t index = vec_count_up_to(&layout->entries, end, addr);
    if (index == layout->entries.len)
        return NULL;
    const struct block *block = layout->entries.items[index].block;
    const struct mapping *mapping = &block->items[vec_count_up_to(block, end, addr)];
    return mapping->start <= addr ? mapping : NULL;
}
