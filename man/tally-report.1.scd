tally-report(1)

# NAME

tally-report - show where the samples of a recording fell

# SYNOPSIS

*tally report* [_OPTION_]... [_FILE_]...

# DESCRIPTION

Reads a recording from *tally-record*(1), perf or simpleperf. On a terminal it
opens a browser, in which *?* lists the keys. Elsewhere it prints text. Several
recordings are merged by function, and their notes that differ only in figures
become one, with ranges.

A sample's weight is its period: nanoseconds for clock events and *--wall*.

# OPTIONS

*-i*, *--input* _FILE_
	By default perf.data, or a pipe on stdin if there is no such file; - is stdin.

*--format* _FORMAT_
	See FORMATS.

*-o*, *--output* _FILE_
	Write to _FILE_, not to stdout.

*-e*, *--event* _NAME_
	Only this event.

*--callers* _FUNCTION_, *--callees* _FUNCTION_
	The tree of what called it, or of what it called.

*--no-children*
	Only the functions that were running, and their own share.

*--percent-limit* _N_
	Leave out what has less than _N_%.

*--max-stack* _N_
	Only the _N_ innermost frames. A stack that had more is under [cut].

*--header*, *--header-only*
	Show what the file says of itself.

## perf's layout

*--stdio*
	The columns and call graphs of perf report. The options below imply it,
	except *-n* and *-g none*.

*-s*, *--sort* _KEY_,...
	comm, pid or tid (the thread), tgid (the process), cpu, dso, sym, srcline,
	srcfile. By default comm,dso,sym.

*-F*, *--fields* _FIELD_,...
	The columns, in this order: overhead_children, overhead, sample, period, and
	keys of *--sort*. overhead must be among them.

*-g*, *--call-graph* [_HOW_]
	A list of: graph, fractal, flat, folded or none; the least percentage, and
	then the most paths; caller or callee; function or srcline; percent, period
	or count. By default graph,0.5.

*-n*, *--show-nr-samples*; *--show-total-period*
	A column of samples; a column of periods.

*-t*, *--field-separator* _SEP_
	Between the columns. In a value, its first character becomes a dot.

*--percentage* *absolute* | *relative*
	Shares are of all samples, or of what the filters leave.

*-q*, *--quiet*
	No comments.

*--stdio-color* [*always* | *never* | *auto*]
	When to use colour. It does not imply *--stdio*.

perf's *-f*, *-v*, *--no-group*, *--skip-empty* and *--no-branch-stack* change nothing.

## Filters

*--time* _RANGE_
	_START_,_END_ in seconds; a part such as 10%-20%; or a slice such as 10%/2.

*--pid* _PID_,...; *--tid* _TID_,...; *-c*, *--comms* _NAME_,...
	Samples of these processes, threads, or names of threads.

*-C*, *--cpu* _LIST_
	Samples on these CPUs.

*-d*, *--dsos* _FILE_,...; *-S*, *--symbols* _NAME_,...
	Samples running in these binaries or functions.

## Names

tally's recordings carry their names. For others, and for source lines, names
come from files on this machine, and only from those of the recorded build.

*--inline*
	Show inlined functions too.

*--full-names*
	Keep parameters and template arguments.

*--no-demangle*
	Names as the linker has them.

*--symfs* _DIR_
	Look for binaries below _DIR_.

*--kallsyms* _FILE_; *-k*, *--vmlinux* _FILE_
	The recorded kernel's /proc/kallsyms, or its image.

*--buildid-dir* _DIR_
	perf's cache of binaries; by default ~/.debug.

# FORMATS

*text*
	What was recorded and how far to trust it; then for each event a table of
	functions and the call tree. Self is the share with the function as the leaf,
	and Total with it anywhere in the stack.

*json*
	One object: *schema* (1), *lost*, *throttled*, *filtered*, *incomplete*,
	*stacks* (complete, joined, cut, unchecked), *events* (event, samples, period,
	unit), *profiles* (event, period, functions) and *notes*. A function has name,
	file, kernel, samples, self and total.

*folded*
	A line for each stack of one event, "comm;root;...;leaf WEIGHT".

*svg*
	A flame graph of one event.

*html*
	One page that works offline: a flame graph, a table and a timeline.

*pprof*, *firefox*
	For pprof and for the Firefox Profiler.

A report that passes 256 MiB leaves out later events and call graphs, with a
note; *pprof* and *firefox* then hold only the event of *-e*.

# MARKS

*[cut]*
	The root of a stack whose outer frames are unknown.

*[waiting]*, *[preempted]*
	The leaf of time off the CPU.

*[unknown]*
	An address in no known mapping.

_FILE_+0x_OFFSET_
	Code without a name.

# EXIT STATUS

0, or 125 on failure. A cut file is read as far as it goes, with a warning, and
the status is 0.

# EXAMPLES

```
tally report --no-children
tally report --format folded -o stacks.txt
tally record -o - ls | tally report -i -
```

# SEE ALSO

*tally*(1), *tally-record*(1), *tally-annotate*(1), *tally-diff*(1),
*tally-script*(1)
