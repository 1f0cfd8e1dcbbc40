libtally(3)

# NAME

libtally - count and sample performance events from inside a program

# SYNOPSIS

```
#include <tally.h>

cc program.c $(pkg-config --cflags --libs tally)
```

# DESCRIPTION

libtally has three parts, and none needs initialising.

Counters
	*tally_counters_open*(3), *tally_counters_close*(3),
	*tally_counters_size*(3), *tally_counters_start*(3),
	*tally_counters_stop*(3), *tally_counters_reset*(3),
	*tally_counters_read*(3), *tally_counters_diff*(3),
	*tally_counters_read_path*(3), *tally_counters_describe*(3),
	*tally_counters_note*(3), *tally_state_name*(3)

Named regions
	*tally_region_begin*(3), *tally_region_end*(3), *tally_region_report*(3)

Sampling
	*tally_sampler_open*(3), *tally_sampler_close*(3), *tally_sampler_start*(3),
	*tally_sampler_stop*(3), *tally_sampler_fd*(3), *tally_sampler_drain*(3),
	*tally_sampler_get_totals*(3), *tally_sampler_note*(3)

*tally_version*(3) tells which release is running.

The library starts no thread, installs no signal handler and never exits. It
prints only the regions' report. No function is safe in a signal handler.

## Errors

A function that returns int returns 0 or a negative errno, and leaves *errno*
itself unspecified. Functions that can explain an error also fill a struct that
the caller owns. The struct holds nothing to free, and the pointer to it may be
NULL.

```
struct tally_error {
    int code;          /* the errno, positive */
    int column;        /* of the fault in the event list, from 1; or 0 */
    int length;        /* of the faulty text */
    char message[500];
    char hint[512];    /* the smallest fix; may be empty */
};
```

## Extensible structs

In a struct that begins with _size_, set _size_ to its sizeof, and set the
members that you do not need to 0. The program then works with later releases.
It also works with earlier releases, unless it sets a member that they lack; the
call then returns *-E2BIG*.

# ENVIRONMENT

*TALLY_EVENTS*, *TALLY_OUTPUT*
	See *tally_region_begin*(3).

*SYSFS_PATH*
	A directory to read in place of /sys.

A set-user-ID or set-group-ID program ignores all three.

# EXAMPLES

```
#include <stdio.h>
#include <tally.h>

int main(void)
{
    struct tally_error error;
    struct tally_counters *counters;
    if (tally_counters_open("page-faults", NULL, &counters, &error) < 0) {
        fprintf(stderr, "%s\\n", error.message);
        return 1;
    }

    puts("the work to be measured");

    struct tally_value faults;
    tally_counters_read(counters, &faults, 1);
    printf("%.0f (%s)\\n", faults.value, tally_state_name(faults.state));
    return tally_counters_close(counters);
}
```

# SEE ALSO

*tally*(1), *tally-list*(1), *tally-doctor*(1), *perf_event_open*(2)
