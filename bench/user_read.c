/*
 * The instructions in one tally_counters_read() of one event, in user space and through the kernel.
 * For the guest with --icount --cpus 1 and kernel.perf_user_access=1, or any machine with a PMU.
 */
#include <inttypes.h>
#include <stdio.h>

#include <tally.h>

/*
 * The count between two reads covers one whole call, including its arguments. Taking the minimum of
 * many leaves out interrupts.
 */
static int show(const char *name, uint32_t flags, enum tally_read_path path)
{
    struct tally_options options = {.size = sizeof options, .flags = flags | TALLY_STRICT};
    struct tally_counters *counters;
    struct tally_error error;
    if (tally_counters_open("instructions", &options, &counters, &error) < 0) {
        fprintf(stderr, "user-read-cost: %s\n", error.message);
        return 1;
    }
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < 1000; i++) {
        struct tally_value first;
        struct tally_value second;
        tally_counters_read(counters, &first, 1);
        tally_counters_read(counters, &second, 1);
        if (second.raw - first.raw < least)
            least = second.raw - first.raw;
    }
    int wrong_path = tally_counters_read_path(counters) != path;
    if (wrong_path)
        fputs("user-read-cost: user-space reads are off; see kernel.perf_user_access\n", stderr);
    else
        printf("%s %" PRIu64 "\n", name, least);
    tally_counters_close(counters);
    return wrong_path;
}

int main(void)
{
    return show("user_read_instructions", 0, TALLY_READ_USER) |
           show("kernel_read_instructions", TALLY_NO_USER_READS, TALLY_READ_KERNEL);
}
