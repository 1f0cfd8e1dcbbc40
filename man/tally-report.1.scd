tally-report(1)

# NAME

tally-report - show where the samples of a recording fell

# SYNOPSIS

*tally report* [_OPTION_]... [_FILE_]...

# DESCRIPTION

Reads a recording from *tally-record*(1), perf or simpleperf. On a terminal it
opens an interactive browser, in which *?* lists the keys and *a* shows a
function's source and assembly. Elsewhere it prints
text. Several recordings are merged by function, and notes that differ only in
their numbers are merged into one that gives ranges.

A sample's weight is its period: nanoseconds for clock events and *--wall*.

# OPTIONS

*-i*, *--input* _FILE_
	By default perf.data, or a pipe on stdin if there is no such file; - is stdin.
	The folder of *perf record --threads* is read too.

*--format* _FORMAT_
	See FORMATS.

*-o*, *--output* _FILE_
	Write to _FILE_, not to stdout.

*-e*, *--event* _NAME_
	Only this event.

*--callers* _FUNCTION_, *--callees* _FUNCTION_
	Show the tree of the function's callers, or of its callees. Here and in *-S*,
	parse and Parser.parse both find pkg.Parser.parse.

*--no-children*
	Show only self cost, and so only the functions that were running.

*--percent-limit* _N_
	Omit entries below _N_%. With *--format html*, only from the table.

*--source*
	With *--format html*, put the source lines that have samples, and five lines
	around each, in the page. Whoever gets the page can read them.

*--source-dir* _DIR_
	Look for source files below _DIR_ first, as *tally-annotate*(1) does.

*--max-stack* _N_
	Keep only the _N_ innermost frames. A deeper stack is put under [cut].

*--fold-kernel*
	Show the kernel's frames of each stack as one, named for the way into the
	kernel: [kernel: fdatasync], [kernel: page fault], [kernel: interrupt], or
	else [kernel]. Marks such as [waiting] stay.

*--show-plumbing*
	Keep the frames of the interpreter or the virtual machine in stacks that have
	Python, Java or JavaScript functions. By default they are folded away, and
	the interpreter's time is the function's own.

*--header*, *--header-only*
	Show the file's header: when and where it was recorded, its events, and the
	times of its first and last samples.

## The file itself

Each reads one recording, and takes no filter.

*--stats*
	The number of records of each type, and of each event's samples.

*--tasks*
	The tree of processes and threads, with their last names.

*-D*, *--dump-raw-trace*
	Every record in the file's order, with its offset, its bytes and its decoded
	fields, and then the numbers of *--stats*. A compressed record has offset 0.

## Other tables

Each reads one recording and writes text or JSON. Text shows the first rows,
unless *--percent-limit*, *--stdio*, *-q* or *-t* is given. Except with
*--cache-lines*, *--sort* takes comm, pid, tid, tgid, cpu and the keys below.

*-b*, *--branch-stack*
	The taken branches of *tally record -b*, with their mispredictions and the
	mean cycles since the branch before. The keys are dso_from, symbol_from,
	addr_from, srcline_from, the same with \_to, mispredict and cycles.

*--mem-mode*
	The accesses of *tally record --mem* or *-d*, weighted by latency if they
	have one. The keys are those of *--group*, and op, mem, snoop, tlb, locked,
	local_weight, variable, symbol_daddr, dso_daddr, daddr and phys_daddr.

*--cache-lines*
	The cache lines that *tally record --mem* found modified in another core's
	cache, with the offsets, threads and code that touch each.

*--group*
	A column for each event of a group, or of a recording that declares none.
	The keys are dso, sym, symoff and srcline.

## perf's layout

*--stdio*
	The columns and call graphs of perf report. The options below imply it,
	except *-n* and *-g none*.

*-s*, *--sort* _KEY_,...
	comm, pid or tid (the thread), tgid (the process), cpu, dso, sym, srcline,
	srcfile. By default comm,dso,sym.

*-F*, *--fields* _FIELD_,...
	The columns: overhead_children, overhead, overhead_sys, overhead_us, sample,
	period, and keys of *--sort*. If overhead is missing or the order is another
	than that, the rows are sorted by the columns from left to right.

*-H*, *--hierarchy*
	A level for each key, with the sum of the self costs below it.
	*--percent-limit* applies at each level.

*--symbol-filter* _TEXT_
	Only the rows of functions whose names contain _TEXT_.

*-T*, *--threads*
	After the tables, show each thread's counts from *tally record --stat*. It
	needs one recording in a file, and takes no filter.

*--full-source-path*
	Show source files with their folders.

*--show-cpu-utilization*, *--showcpuutilization*
	Add columns for the parts of the self cost in the kernel and in user space.
	Time off the CPU is in neither.

*-g*, *--call-graph* [_HOW_]
	A list of: graph, fractal, flat, folded or none; the minimum percentage,
	followed by the maximum number of paths; caller or callee; function or
	srcline; percent, period or count. By default graph,0.5.

*-n*, *--show-nr-samples*; *--show-total-period*
	Add a column with the number of samples, or with the sum of their periods.

*-t*, *--field-separator* _SEP_
	Print _SEP_ between the columns. Where the first character of _SEP_ occurs
	in a value, it is replaced by a dot.

*--percentage* *absolute* | *relative*
	Make percentages relative to all samples, or to those that pass the filters.

*-q*, *--quiet*
	Print no comment lines.

*--stdio-color* [*always* | *never* | *auto*]
	When to use colour. It does not imply *--stdio*.

perf's *-f*, *-v*, *--no-group*, *--skip-empty* and *--no-branch-stack* change nothing.

## Filters

*--time* _RANGE_
	_START_,_END_ in seconds; +_START_,+_END_ in seconds from the recording's
	start; a part such as 10%-20%; or a slice such as 10%/2.

*--pid* _PID_,...; *--tid* _TID_,...; *-c*, *--comms* _NAME_,...
	Samples of these processes, threads, or thread names.

*-C*, *--cpu* _LIST_
	Samples on these CPUs.

*-d*, *--dsos* _FILE_,...; *-S*, *--symbols* _NAME_,...
	Samples running in these binaries or functions.

## Symbols

tally's recordings contain their symbols. Source lines, and the symbols of other
recordings, come from files on this machine. Only files of the recorded build
are used.

*--inline*
	Show inlined functions too. Without it, a note says when the hottest
	functions are mostly inlined code.

*--full-names*
	Keep parameters and template arguments.

*--no-demangle*
	Show mangled names.

*--symfs* _DIR_
	Look for binaries below _DIR_.

*--kallsyms* _FILE_; *-k*, *--vmlinux* _FILE_
	The recorded kernel's /proc/kallsyms, or its image.

*--buildid-dir* _DIR_
	perf's build ID cache; by default ~/.debug.

# UNDER THE NAME PERF

Text has perf's layout, with every row and with names of any length. A word is
the _TEXT_ of *--symbol-filter*, and not a recording. Without *-i*, a pipe on
stdin is read even if perf.data exists, as it is by every command that reads a
recording.

# FORMATS

*text*
	A summary of what was recorded and what limits its accuracy, then a table of
	functions and a call tree for each event. Self is the share of the weight
	with the function as the leaf, and Total is the share with the function
	anywhere in the stack.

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

*pprof*
	For pprof, with addresses, mappings and build IDs. The main program has the
	addresses that *nm*(1) shows, so pprof can disassemble it. *--inline* adds
	source lines.

*firefox*
	For the Firefox Profiler.

A report that exceeds 256 MiB leaves out later events and call graphs, with a
note; *pprof* and *firefox* then hold only the event of *-e*.

# MARKS

*[cut]*
	The root of a stack whose outer frames are unknown.

*[waiting]*, *[preempted]*
	The leaf frame of off-CPU time.

*[unknown]*
	An address in no known mapping.

_FILE_+0x_OFFSET_
	Code without a symbol.

# EXIT STATUS

0, or 125 on failure. A truncated file is read up to its end, with a warning,
and the status is 0.

# EXAMPLES

```
tally report --no-children
tally report --format folded -o stacks.txt
tally record -o - ls | tally report -i -
```

# SEE ALSO

*tally*(1), *tally-record*(1), *tally-annotate*(1), *tally-diff*(1),
*tally-script*(1)
