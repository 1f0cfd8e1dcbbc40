/*
 * Touches 1,000 pages between two reads, then in a region, then in a nested one. Nothing of the
 * library is warmed up, so a fault that it takes at the wrong moment shows in the counts.
 */
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <tally.h>

enum {
    PAGES = 1000
};

static volatile char *next;
static size_t page_size;

static void touch(void)
{
    for (int i = 0; i < PAGES; i++, next += page_size)
        *next = 1;
}

int main(void)
{
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    size_t size = page_size * PAGES * 5;
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, size, MADV_NOHUGEPAGE);
    next = pages;
    touch();

    struct tally_counters *set;
    struct tally_value before[2] = {0};
    struct tally_value after[2] = {0};
    if (tally_counters_open("page-faults,task-clock", NULL, &set, NULL) < 0)
        return 1;
    tally_counters_read(set, before, 2);
    touch();
    tally_counters_read(set, after, 2);
    printf("%" PRIu64 "\n", after[0].raw - before[0].raw);
    tally_counters_close(set);

    tally_region_begin("alone");
    touch();
    tally_region_end("alone");

    TALLY_REGION("outer");
    touch();
    TALLY_REGION("inner");
    touch();
    return 0;
}
