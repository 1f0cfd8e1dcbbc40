tally-diff(1)

# NAME

tally-diff - show how each function's cost changed between two recordings

# SYNOPSIS

*tally diff* [_OPTION_]... [_BEFORE_ [_AFTER_]]

# DESCRIPTION

Compares two recordings of the same work, by default perf.data.old and perf.data.
Functions pair by name, whatever their file. Each has its absolute change, and a
bound on what sampling alone could make of no change. The bound does not cover
the variation between runs.

# OPTIONS

*--format* *text* | *json* | *svg*
	*svg* is the later recording's flame graph, coloured by the change.

*-o*, *--output* _FILE_
	Write to _FILE_, not to stdout.

*-e*, *--event* _NAME_
	By default the first event that both have.

*--children*
	Count what each function called too.

*--percent-limit* _N_
	Leave out functions within their noise that have less than _N_% of both
	recordings. By default 1.

*--time*, *--pid*, *--tid*, *-c*, *--comms*, *-C*, *--cpu*, *-d*, *--dsos*, *-S*, *--symbols*
	The filters of *tally-report*(1), which apply to both recordings.

*--full-names*, *--no-demangle*, *--inline*, *--symfs*, *--kallsyms*, *-k*, *--vmlinux*, *--buildid-dir*
	As in *tally-report*(1), for both recordings.

# EXIT STATUS

0, or 125 on failure.

# EXAMPLES

```
tally diff old.data new.data
tally diff --format svg -o diff.svg
```

# SEE ALSO

*tally*(1), *tally-record*(1), *tally-report*(1)
