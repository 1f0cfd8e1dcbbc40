tally_counters_read(3)

# NAME

tally_counters_read, tally_counters_diff, tally_counters_read_path - read a set
of counters

# SYNOPSIS

```
#include <tally.h>

int tally_counters_read(const struct tally_counters *counters,
                        struct tally_value *values, size_t count);
int tally_counters_diff(const struct tally_counters *counters,
                        const struct tally_value *before,
                        const struct tally_value *after,
                        struct tally_value *change, size_t count);
enum tally_read_path
tally_counters_read_path(const struct tally_counters *counters);
```

# DESCRIPTION

*tally_counters_read*() stores each event's count since the open or the last
reset in _values_, which has room for _count_. It takes no lock and allocates
nothing. Several threads, and forked children, may call it at once.

```
struct tally_value {
    uint64_t raw;   /* as the kernel counted it */
    double value;   /* scaled for multiplexing and to the event's unit */
    uint64_t time_enabled_ns;
    uint64_t time_running_ns;
    enum tally_state state;
    uint32_t reserved;
};
```

Clocks are in nanoseconds. _state_ is *TALLY_COUNTED* for an exact count, and
*TALLY_ESTIMATED* for one that was multiplexed and is scaled up to the whole
time. With *TALLY_NEVER_SCHEDULED*, *TALLY_NOT_SUPPORTED* and
*TALLY_NOT_PERMITTED* there is no count: _raw_ is 0 and _value_ is NaN.

*tally_counters_diff*() stores the difference between two reads in _change_,
which may be the same array as either input. It scales a multiplexed count by
the enabled and running times between the two reads, which subtracting two
estimates would not do. An event that is a gauge rather than a count keeps its
later value.

*tally_counters_read_path*() tells how a read by the calling thread would be made
at this moment:

*TALLY_READ_USER*
	With *rdpmc* on x86-64 or *mrs* on arm64, and no system call. The events
	must be hardware events, the target must be *TALLY_THIS_THREAD*, the caller
	must be the thread that opened the set, and the kernel must allow it: see
	/sys/bus/event_source/devices/cpu/rdpmc on x86-64 and the sysctl
	kernel.perf_user_access on arm64.

*TALLY_READ_KERNEL*
	With *read*(2). Every read falls back to this automatically.

*TALLY_READ_MIXED*
	Some events are read in user space, and the others with *read*(2).

# RETURN VALUE

*tally_counters_read*() and *tally_counters_diff*() return 0, or:

*-EINVAL*
	An argument is NULL.

*-ENOSPC*
	_count_ is below *tally_counters_size*(3).

*-ERANGE*
	A count in _after_ is below that in _before_: they are swapped, or a reset
	came between them.

*-ENOMEM*, *-EMFILE*, *-ENFILE*
	Memory or file descriptors ran out while the counters were read.

# NOTES

The arm64 path has run only under emulation, and the x86-64 path only against a
synthetic mmap page. *TALLY_NO_USER_READS* turns both off.

# SEE ALSO

*libtally*(3), *tally_counters_open*(3), *tally_counters_describe*(3)
