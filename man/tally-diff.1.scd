tally-diff(1)

# NAME

tally-diff - show how each function's cost changed between two recordings

# SYNOPSIS

*tally diff* [_OPTION_]... [_BEFORE_ [_AFTER_]...]

*tally diff* [_OPTION_]... (*--before* _FILE_)... (*--after* _FILE_)...

# DESCRIPTION

Compares two recordings of the same work, by default perf.data.old and
perf.data. Functions are matched by name, regardless of their file, unless a
recording has that name in several files of Python, Java or JavaScript. For each
function, tally shows the absolute change, and a bound on the change that
sampling noise alone could cause. The bound covers the variation between runs
only if there are several recordings on a side.

# OPTIONS

*--before* _FILE_, *--after* _FILE_
	The recording of one run. Repeat the options to compare the means of several
	runs. Not with *--format svg* or *html*, unless there is one on each side.

*--format* *text* | *json* | *markdown* | *svg* | *html*
	*markdown* has up to 50 rows, unless *--percent-limit* is 0.
	*svg* is the later recording's flame graph, coloured by the change.
	*html* is an interactive page of both graphs and the table.

*-o*, *--output* _FILE_
	Write to _FILE_, not to stdout.

*-e*, *--event* _NAME_
	By default the first event that both have.

*--children*
	Include the cost of each function's callees.

*--percent-limit* _N_
	Omit a function if its change is within the noise and it has less than _N_%
	of the cost in both recordings. By default 1.

*--lines*
	Compare source lines. Both binaries must still be found, with their debug
	information. Lines are paired by their distance from the function's first.

*--fail-above* _LIMIT_
	_LIMIT_ is _N_% or _FUNCTION_=_N_%.
	Exit 1 if the total cost, or that of _FUNCTION_, has risen by more than _N_%
	plus the noise. It may be repeated. A function that no recording has is an
	error.

*--show-plumbing*
	Keep the frames of interpreters and virtual machines, as in
	*tally-report*(1).

*--fold-kernel*
	Compare the kernel's time by system call, page fault and interrupt, as in
	*tally-report*(1).

*--time*, *--pid*, *--tid*, *-c*, *--comms*, *-C*, *--cpu*, *-d*, *--dsos*, *-S*, *--symbols*
	The filters of *tally-report*(1), which apply to both recordings.

*--full-names*, *--no-demangle*, *--inline*, *--symfs*, *--kallsyms*, *-k*, *--vmlinux*, *--buildid-dir*
	As in *tally-report*(1), for both recordings.

## perf's layout

Three or more recordings, or any of these options, give the table of *perf diff*:
each row's share of the first recording, and a column for each of the others.
Rows are matched by their keys, and each event has a table. There is no bound on
the noise. The first options above do not apply, except *-o* and *-e*.

*--compute* *delta-abs* | *delta* | *ratio* | *wdiff:*_W1_,_W2_
	The change of the share, sorted by its size, which is the default; the same
	sorted with its sign; the period divided by the baseline's; or the period
	times _W2_, less the baseline's times _W1_.

*--order* _N_
	Sort by the column of recording _N_, where 0 is the baseline. By default 1.

*-s*, *--sort* _KEY_,...
	The keys of *tally-report*(1). By default dso,sym.

*-b*, *--baseline-only*
	Only the rows that the baseline has.

*-p*, *--period*; *-F*, *--formula*
	Add columns with the periods, or with the computation.

*-t*, *--field-separator* _SEP_; *--percentage* _OF_; *-q*, *--quiet*
	As in *tally-report*(1).

# UNDER THE NAME PERF

The layout is always perf's. *-c* is *--compute*, *-o* is *--order* and *-C* is
*--comms*.

# EXIT STATUS

0, or 1 if a gate of *--fail-above* tripped, or 125 on failure.

# EXAMPLES

```
tally diff old.data new.data
tally diff --compute ratio old.data new.data perf.data
tally diff --format svg -o diff.svg
```

# SEE ALSO

*tally*(1), *tally-record*(1), *tally-report*(1)
