/*
 * Samples every tenth page fault, to learn which of two buffers takes them: 100 samples fall in
 * the one of 1,000 pages, and 300 in the one of 3,000.
 *
 *   cc sampling.c -o sampling $(pkg-config --cflags --libs tally) && ./sampling
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <tally.h>

#include "pages.h"

enum {
    BUFFERS = 2
};

struct buffer {
    const char *name;
    struct pages pages;
    uint64_t samples;
};

static int attribute(const struct tally_sample *sample, void *context)
{
    struct buffer *buffers = context;
    for (size_t i = 0; i < BUFFERS; i++)
        if (sample->address - (uintptr_t)buffers[i].pages.start < buffers[i].pages.bytes)
            buffers[i].samples++;
    return 0;
}

int main(void)
{
    struct buffer buffers[BUFFERS] = {{"small", pages_map(1000), 0}, {"large", pages_map(3000), 0}};
    struct tally_sampling sampling = {
        .size = sizeof sampling, .period = 10, .fields = TALLY_SAMPLE_ADDRESS};
    struct tally_error error;
    struct tally_sampler *sampler;
    if (tally_sampler_open("page-faults", NULL, &sampling, &sampler, &error) < 0) {
        fprintf(stderr, "%s\n%s\n", error.message, error.hint);
        return 1;
    }

    for (size_t i = 0; i < BUFFERS; i++)
        pages_touch(buffers[i].pages);

    /* These samples fit the ring. A longer run drains whenever tally_sampler_fd() is readable. */
    tally_sampler_stop(sampler);
    struct tally_sampler_totals totals = {.size = sizeof totals};
    int rc = tally_sampler_drain(sampler, attribute, buffers);
    if (rc == 0)
        rc = tally_sampler_get_totals(sampler, &totals);
    tally_sampler_close(sampler);
    if (rc < 0) {
        fprintf(stderr, "cannot read the samples: %s\n", strerror(-rc));
        return 1;
    }

    for (size_t i = 0; i < BUFFERS; i++)
        printf("%-6s %" PRIu64 "\n", buffers[i].name, buffers[i].samples);
    printf("%-6s %" PRIu64 "\n", "lost", totals.lost);
    return 0;
}
