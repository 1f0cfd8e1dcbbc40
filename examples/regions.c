/*
 * Names the phases of a program. The report comes at exit: "fill" has 3 calls and 3,000 page
 * faults, and "load" has those and 500 of its own.
 *
 *   cc regions.c -o regions $(pkg-config --cflags --libs tally)
 *   TALLY_EVENTS=page-faults,task-clock ./regions
 *   tally stat --regions -e page-faults ./regions
 *
 * With -DTALLY_DISABLE the regions are compiled away, and the program needs no library.
 */
#include <tally.h>

#include "pages.h"

static void use_memory(size_t count)
{
    struct pages pages = pages_map(count);
    pages_touch(pages);
    pages_unmap(pages);
}

static void fill(void)
{
    TALLY_REGION("fill"); /* until the end of the block, however it is left */
    use_memory(1000);
}

int main(void)
{
    tally_region_begin("load");
    use_memory(500);
    for (int i = 0; i < 3; i++)
        fill();
    tally_region_end("load");
    return 0;
}
