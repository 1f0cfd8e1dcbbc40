tally-why(1)

# NAME

tally-why - tell where the elapsed time went, and who was waited for

# SYNOPSIS

*tally why* [_OPTION_]... [--] [_COMMAND_ [_ARGUMENT_]...]

*tally why* *--input* _FILE_ [_OPTION_]...

# DESCRIPTION

Records the target as *tally record --wall* does, and prints one screen on
standard output:

*Critical path*
	The chain of work and waits, through threads and processes, that set the
	elapsed time. Its rows add up to that time. An attached target has no single
	end, and so no such table.

*Waits*
	Blocked time by the program's own call, with its kind, its percentiles, and
	what the thread that ended it was doing meanwhile.

*Threads*
	Running, runnable and blocked time, and how many threads ran at once.

*Processes*
	The command line, start, duration, CPU time and time on the path of each.

Wake-ups need root, or *CAP_PERFMON* and a readable tracefs. Without them, who
ended a wait is inferred from forks, exits and switches, and is labelled so.

# OPTIONS

*-p*, *--pid* _PID_,...; *--tree*; *-t*, *--tid* _TID_,...; *-i*, *--no-inherit*
	Running processes or threads, as in *tally-stat*(1). _COMMAND_ then only sets
	the duration.

*-a*, *--all-cpus*; *-C*, *--cpu* _LIST_; *-G*, *--cgroup* _NAME_
	Whole CPUs, or a cgroup. _COMMAND_ then only sets the duration.

*--input* _FILE_
	Answer from a recording of *tally record --wall* or of *perf sched record*.
	*-* is standard input.

*--save* _FILE_
	Keep the recording. Otherwise it is a file with no name in *TMPDIR*.

*-F*, *--freq* _HZ_; *--sampler* _HOW_; *--call-graph* _HOW_; *-m*, *--mmap-pages* _N_
	As in *tally-record*(1).

*--format* *text* | *json* | *folded* | *svg* | *html* | *trace*; *-j*, *--json*
	*folded* and *svg* are the critical path as a profile. *html* adds each
	thread's states on a timeline. *trace* is Chrome's trace events, for Perfetto.

*-o*, *--output* _FILE_
	Write to _FILE_, not to standard output.

*--rows* _N_
	Show up to _N_ rows in each table, small ones and idle threads' waits included.

*--show-plumbing*
	Keep the frames of interpreters and virtual machines, as in
	*tally-report*(1).

*--full-names*, *--no-demangle*, *--inline*, *--symfs*, *--kallsyms*, *-k*, *--vmlinux*, *--buildid-dir*
	As in *tally-report*(1).

# EXIT STATUS

That of _COMMAND_; 128+N if signal N ended it, 126 if it cannot be run, and 127
if it is not found. 125 is tally's own failure.

# EXAMPLES

```
tally why ./app
tally why -p 1234 sleep 10
tally why --save why.data ./app && tally why --input why.data --format html -o why.html
```

# SEE ALSO

*tally*(1), *tally-record*(1), *tally-report*(1)
