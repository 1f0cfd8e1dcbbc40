tally_counters_open(3)

# NAME

tally_counters_open, tally_counters_close, tally_counters_size,
tally_counters_start, tally_counters_stop, tally_counters_reset - open and
control a set of counters

# SYNOPSIS

```
#include <tally.h>

int tally_counters_open(const char *events,
                        const struct tally_options *options,
                        struct tally_counters **counters,
                        struct tally_error *error);
int tally_counters_close(struct tally_counters *counters);
size_t tally_counters_size(const struct tally_counters *counters);
int tally_counters_start(struct tally_counters *counters);
int tally_counters_stop(struct tally_counters *counters);
int tally_counters_reset(struct tally_counters *counters);
```

# DESCRIPTION

*tally_counters_open*() opens _events_, a list in the syntax of *tally stat -e*,
and starts counting. On failure it stores NULL in _counters_. An event that this
machine or user cannot count does not make the call fail: its values have a
state that says so, and *tally_counters_describe*(3) has the reason. A uprobe
must be given by offset, since the library looks up no symbols.

NULL _options_ mean the calling thread.

```
struct tally_options {
    size_t size;        /* sizeof(struct tally_options) */
    enum tally_target target;
    uint32_t flags;
    int64_t pid;
    const char *cpus;   /* such as "0,2-3"; NULL for all */
    const char *cgroup; /* a name or a path */
    const char *filter; /* for the list's tracepoints */
};
```

_target_ is one of these. Of _pid_, _cpus_ and _cgroup_, those that the target
does not use must be 0.

*TALLY_THIS_THREAD*
	The calling thread alone.

*TALLY_THIS_PROCESS*
	All the caller's threads, and the threads and processes that they start.

*TALLY_PROCESS*
	The same for the process _pid_.

*TALLY_THREAD*
	The thread _pid_ alone.

*TALLY_CPUS*
	Every task on _cpus_.

*TALLY_CGROUP*
	The tasks of _cgroup_ on _cpus_.

_flags_ combines any of these.

*TALLY_STOPPED*
	Do not count until *tally_counters_start*().

*TALLY_STRICT*
	Fail if an event is missing, or would need a fallback such as counting only
	user mode.

*TALLY_NO_INHERIT*
	For a process, count only the threads that it has now.

*TALLY_NO_USER_READS*
	Always read through the kernel.

*tally_counters_size*() gives the number of values in a read. They are in the
order of the list, with each glob expanded to all its matches.

*tally_counters_stop*() pauses the counters, and *tally_counters_start*()
resumes from the same counts. *tally_counters_reset*() sets the counts and times
to 0, and neither starts nor stops them.

*tally_counters_close*() frees the set, and accepts NULL.

## Threads and fork

Any thread may use a set. Start, stop, reset and close must not run at the same
time as another call on that set.

A forked child may read and close the sets that it inherits. They keep counting
the parent's target, and the child cannot start or stop them.

# RETURN VALUE

*tally_counters_size*() returns 0 for NULL. The others return 0 or a negative
errno, among them:

*-EINVAL*
	A NULL argument, a malformed list, or options that conflict.

*-ENOENT*
	An unknown event or cgroup.

*-ESRCH*
	There is no task _pid_.

*-E2BIG*
	More than 1,024 events, or an option that this release lacks.

*-EMFILE*
	Too few file descriptors. The library does not raise the limit.

*-ENOMEM*, *-EMFILE*, *-ENFILE*
	A start or stop could not read an event that comes from a file, such as
	another process's *user_time*. Starts, stops and reads then fail until
	*tally_counters_reset*().

*-EACCES*, *-EOPNOTSUPP*
	With *TALLY_STRICT*, an event is not permitted, or not supported.

*-EPERM*
	A forked child tried to start or stop the set.

# SEE ALSO

*libtally*(3), *tally_counters_read*(3), *tally_counters_describe*(3),
*tally-stat*(1)
