tally_region_begin(3)

# NAME

tally_region_begin, tally_region_end, tally_region_report, TALLY_REGION - count
events in named parts of a program

# SYNOPSIS

```
#include <tally.h>

int tally_region_begin(const char *name);
int tally_region_end(const char *name);
int tally_region_report(const char *path, struct tally_error *error);

TALLY_REGION(name);
tally::region guard(name); // C++
```

# DESCRIPTION

*tally_region_begin*() and *tally_region_end*() count the calling thread's events
between them, and add those to the totals of _name_. Names are copied, and
compared as text. There is no set-up: a thread's first call opens its counters.
Threads have their own regions and need no pinning.

Regions nest, and end in the reverse order of their beginnings. Each has an
inclusive count, an exclusive one that leaves out nested regions, and the
minimum and maximum count of one call. A region that recurses adds to its
inclusive count only in its outermost call. The overhead of an empty region is
measured and reported, not subtracted.

*TALLY_REGION*() makes a region of the rest of the enclosing block; in C it needs
GCC or Clang. A *tally::region* lasts as long as the object. With both, _name_
must last as long as the region.

With *TALLY_DISABLE* defined before the header, everything on this page compiles
to nothing, the functions give 0, and the program needs no library. The arguments
of the functions and the macro are then not evaluated.

## The report

The report is made at *exit*(3) or the return from main, but not at *\_exit*(2),
an exec or a fatal signal. Calls that have not ended are left out, with a note.

*tally_region_report*() reports the totals so far, without resetting them. It
writes JSON to _path_ or, if _path_ is NULL, reports to the same destination as
the report at exit. Other threads may keep running meanwhile.

A forked child starts with no totals and no open regions, and makes its own
report.

# ENVIRONMENT

Both are read once, at the first call. *tally stat --regions* sets them.

*TALLY_EVENTS*
	Up to 32 events, in the syntax of *tally stat -e*. The default is
	duration_time, task-clock, page-faults, context-switches, cycles and
	instructions, without any that cannot be counted.

*TALLY_OUTPUT*
	The file for the report, as JSON. Without it, or if it cannot be written at
	exit, a table goes to stderr. Here and in _path_, %h, %p, %r and %% are as
	in *tally stat -o*. A forked child adds "._PID_" to a name without %p. Use
	%p if the program runs other programs that have regions, or they will share
	the file.

# RETURN VALUE

0, or a negative errno:

*-EINVAL*
	_name_ is NULL, or the name given to *tally_region_end*() is not this
	thread's innermost open region. The open regions stay open, and the report
	says how often this happened.

*-ENAMETOOLONG*
	_name_ is longer than 1,024 bytes.

*-EOVERFLOW*
	1,024 regions are open in this thread.

*-ENOSPC*
	This thread has used 65,536 names.

If a thread's counters cannot be opened, as after a mistake in *TALLY_EVENTS*,
each of its calls of *tally_region_begin*() returns the error of
*tally_counters_open*(3), and the report has the message.
*tally_region_report*() returns the error of writing the file.

# EXAMPLES

```
#include <stdio.h>
#include <tally.h>

int main(void)
{
    TALLY_REGION("main");
    for (int i = 0; i < 3; i++) {
        tally_region_begin("greet");
        puts("hello");
        tally_region_end("greet");
    }
    return 0;
}
```

# SEE ALSO

*libtally*(3), *tally-stat*(1)

In tally's source, docs/output.md describes the JSON.
