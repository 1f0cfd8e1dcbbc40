/* Address spaces beside a plain array that says what each address holds. */
#include "symbols/process/address_space.h"
#include "unit.h"

enum {
    ADDRESSES = 6000,
    PROCESSES = 4,
};

struct model {
    struct address_space *space;
    uint64_t offsets[ADDRESSES]; /* 0 where nothing is mapped */
};

static uint64_t below(uint64_t *seed, uint64_t limit)
{
    *seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return (*seed >> 33) % limit;
}

static void check(const struct model *space)
{
    for (uint64_t addr = 0; addr < ADDRESSES; addr++) {
        const struct mapping *mapping = address_space_find(space->space, addr);
        assert_int_equal(mapping ? mapping_offset(mapping, addr) : 0, space->offsets[addr]);
    }
}

static void maps_and_forks_agree_with_an_array(void **state)
{
    static struct model spaces[PROCESSES];
    struct image image = {0};
    uint64_t seed = 1;
    size_t held = 0;
    size_t most_held = 0;
    for (uint64_t step = 1; step <= 100000; step++) {
        struct model *space = &spaces[below(&seed, PROCESSES)];
        if (!below(&seed, 500)) {
            const struct model *parent = &spaces[below(&seed, PROCESSES)];
            struct address_space *inherited = address_space_share(parent->space);
            address_space_release(space->space, &held);
            memmove(space->offsets, parent->offsets, sizeof space->offsets);
            space->space = inherited;
            array_each(each, spaces)
                check(each);
        }
        uint64_t start = below(&seed, ADDRESSES);
        uint64_t size = 1 + below(&seed, below(&seed, 1000) ? 4 : ADDRESSES / 2);
        struct mapping mapping = {start, min_u64(start + size, ADDRESSES), step << 16, &image};
        assert_int_equal(address_space_map(&space->space, mapping, &held), 0);
        for (uint64_t addr = start; addr < mapping.end; addr++)
            space->offsets[addr] = mapping.file_off + addr - start;
        most_held = max_u64(most_held, held);
    }
    array_each(space, spaces) {
        check(space);
        address_space_release(space->space, &held);
    }
    assert_true(most_held > ADDRESSES); /* so each had many blocks */
    assert_int_equal(held, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(maps_and_forks_agree_with_an_array)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
