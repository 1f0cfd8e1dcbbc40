tally-latency(1)

# NAME

tally-latency - time a function's calls, and tell what the slow ones did

# SYNOPSIS

*tally latency* [_OPTION_]... _PATH_:_FUNCTION_... [--] [_COMMAND_ [_ARGUMENT_]...]

# DESCRIPTION

Puts uprobes on the entry and the return instructions of each function, and
records the target as *tally record --wall* does. It prints the number of calls,
their percentiles and histogram, and the time inside the slow calls by stack, on
and off the CPU. It needs root.

_PATH_:_FUNCTION_
	A symbol, a name as *tally-report*(1) shows it, or a glob. A _PATH_ with no
	slash is also looked for in *PATH* and among the system's libraries.

*usdt:*_PATH_:[_PROVIDER_:]_BEGIN_.._END_
	The time from one USDT probe to another in the same thread. One name alone
	is a stem, as _query_ is of _query\_\_start_ and _query\_\_done_.

*region:*_PATH_:_NAME_
	The regions of *libtally*(3) that match a name or a glob. _PATH_ is the
	library, or a program that links it statically.

A call that *longjmp*(3), an exception or a panic ends has no duration, and is
counted apart. The probes' cost is measured and stated, and is not subtracted.

# OPTIONS

*-p*, *--pid* _PID_,...; *--tree*; *-t*, *--tid* _TID_,...; *-i*, *--no-inherit*
	Running processes or threads, as in *tally-stat*(1). _COMMAND_ then only sets
	the duration.

*-a*, *--all-cpus*; *-C*, *--cpu* _LIST_; *-G*, *--cgroup* _NAME_
	Whole CPUs, or a cgroup. _COMMAND_ then only sets the duration.

*--slower-than* _TIME_
	A call is slow if it takes this long; the unit is *ns*, *us*, *ms* or *s*.
	By default it is about the 99th percentile, or three times the median if
	that is more and some call reaches it.

*-F*, *--freq* _HZ_
	Samples a second of running code. The default is 1999.

*--call-graph* _HOW_; *-m*, *--mmap-pages* _N_
	As in *tally-record*(1).

*--format* *text*|*json*; *-j*, *--json*
	The format of the answer.

*-o*, *--output* _FILE_
	Write the answer there, and not to standard output.

*--rows* _N_
	Show up to _N_ causes for each function in the text. The default is 8.

*--show-plumbing*
	Keep the frames of interpreters and virtual machines.

*-h*, *--help*
	Print a summary of the options.

# EXIT STATUS

That of _COMMAND_; 128+N if signal N ended it, 126 if it cannot be run, and 127
if it is not found. 125 is tally's own failure.

# EXAMPLES

```
tally latency ./app:main -- ./app
tally latency --slower-than 1500us --format json ./app:main -- ./app
```

# SEE ALSO

*tally*(1), *tally-record*(1), *tally-why*(1)
