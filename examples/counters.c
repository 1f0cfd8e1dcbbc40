/*
 * Counts what a piece of code costs: here, 1,000 page faults.
 *
 *   cc counters.c -o counters $(pkg-config --cflags --libs tally) && ./counters
 */
#include <stdio.h>
#include <string.h>
#include <tally.h>

#include "pages.h"

enum {
    EVENTS = 3
};

static int measure(const struct tally_counters *counters, struct tally_value change[EVENTS])
{
    struct tally_value before[EVENTS];
    struct tally_value after[EVENTS];
    struct pages pages = pages_map(1000);

    int rc = tally_counters_read(counters, before, EVENTS);
    pages_touch(pages);
    if (rc == 0)
        rc = tally_counters_read(counters, after, EVENTS);

    pages_unmap(pages);
    return rc < 0 ? rc : tally_counters_diff(counters, before, after, change, EVENTS);
}

static void print(const struct tally_counters *counters, const struct tally_value values[EVENTS])
{
    for (size_t i = 0; i < EVENTS; i++) {
        struct tally_event_info info = {.size = sizeof info};
        tally_counters_describe(counters, i, &info);
        /* An event that cannot be counted here does not fail the open. Its state says so. */
        if (values[i].state == TALLY_COUNTED || values[i].state == TALLY_ESTIMATED)
            printf("%-16s %.0f %s\n", info.name, values[i].value, info.unit);
        else
            printf("%-16s %s: %s\n", info.name, tally_state_name(values[i].state), info.reason);
    }
}

int main(void)
{
    struct tally_error error;
    struct tally_counters *counters;
    if (tally_counters_open("page-faults,task-clock,instructions", NULL, &counters, &error) < 0) {
        fprintf(stderr, "%s\n%s\n", error.message, error.hint);
        return 1;
    }

    struct tally_value change[EVENTS];
    int rc = measure(counters, change);
    if (rc == 0)
        print(counters, change);
    else
        fprintf(stderr, "cannot read the counters: %s\n", strerror(-rc));
    tally_counters_close(counters);
    return rc < 0;
}
