tally-trace(1)

# NAME

tally-trace - show a program's system calls, or sum them up

# SYNOPSIS

*tally trace* [_OPTION_]... [--] [_COMMAND_ [_ARGUMENT_]...]

# DESCRIPTION

Traces the target's system calls without stopping it. Each call gets a line on
standard output when it returns: its start and its duration in milliseconds,
its thread, its arguments and its result. Paths, and the name of the first
descriptor, are read at the call.

With *-s* there are three tables instead:

*By call*
	Calls, errors by name, total time and percentiles. Counts are exact, or a
	note says how many are missing. Percentiles are within 4%.

*By file or socket*
	Calls, errors, time and bytes, for each call on each file. These are exact too.

*By stack*
	Calls and time, estimated from a random sample of the calls.

It needs root, or CAP_BPF and CAP_PERFMON with a readable tracefs. Without BPF
it reads the kernel's *raw_syscalls* tracepoints, which give no paths and no
files' names, and a note says so.

# OPTIONS

*-p*, *--pid* _PID_,...; *--tree*; *-t*, *--tid* _TID_,...; *-a*, *--all-cpus*; *-C*, *--cpu* _LIST_; *-G*, *--cgroup* _NAME_,...; *-i*, *--no-inherit*
	The target, as in *tally-stat*(1). *-C* takes the calls that return on those
	CPUs. *-G* works without BPF.

*-e*, *--event* _LIST_
	Only these calls: names or globs, separated by commas. A list that begins
	with *!* leaves its calls out. A later *-e* amends the first.

*--duration* _MS_
	Only calls that take at least _MS_ milliseconds, such as 0.5.

*--failure*
	Only calls that fail. This and *--duration* apply to the summary too.

*--sampler* _HOW_
	*bpf* fails where BPF cannot be used, *perf* uses only tracepoints, and
	*auto*, the default, prefers BPF.

*--call-graph* _HOW_
	How *-s* takes stacks: *dwarf*[,_BYTES_], *fp* or *none*. Without BPF the
	default is *none*, and the others take the stack of every call.

*-m*, *--mmap-pages* _N_
	Each CPU's ring buffer, in pages or with K or M.

*-s*, *--summary*; *--errno-summary*
	The tables, and no lines.

*-S*, *--with-summary*
	The lines, and then the first two tables.

*--format* _FORMAT_; *-j*, *--json*
	*text* or *json*. JSON has every row.

*-o*, *--output* _FILE_
	Write to _FILE_, not to standard output.

*--rows* _N_
	Up to _N_ files and _N_ stacks in the text. The default is 10.

# EXIT STATUS

That of _COMMAND_; 128+N if signal N ended it, 126 if it cannot be run, and 127
if it is not found. 125 is tally's own failure.

# EXAMPLES

```
tally trace -s ./app
tally trace -e 'open*' --failure ./app
tally trace --duration 10 -p 1234 sleep 10
```

# SEE ALSO

*tally*(1), *tally-why*(1), *tally-record*(1)
