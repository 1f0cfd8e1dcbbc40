tally-top(1)

# NAME

tally-top - show where the time is going now

# SYNOPSIS

*tally top* [_OPTION_]... [--] [_COMMAND_ [_ARGUMENT_]...]

# DESCRIPTION

Samples running tasks, a command, CPUs or a cgroup, and shows the latest samples
by function and as a call tree. With no target and no command, it samples every
CPU. It writes no file, and ends when its target does. With a target, _COMMAND_
only sets how long to run.

The results cover a sliding window, by default the last ten refreshes. The first
line gives its length.

On a terminal it opens the browser of *tally-report*(1), where *?* lists the
keys. *a* shows a function's source and assembly, and keeps them up to date.
*p* freezes the display while sampling continues, *r* discards the samples
so far, and *q* quits and sends _COMMAND_ SIGTERM. _COMMAND_ reads /dev/null.
tally holds back its terminal output, and shows at least the last megabyte of it
afterwards.

Elsewhere, it prints a table on stdout at each refresh. Notes and the output of
_COMMAND_ go to stderr.

Through a link named *perf*, it samples at 4000 Hz, refreshes every 2 seconds,
and has stacks only with *-g* or *--call-graph*.

# OPTIONS

## Sampling

*-e*, *--event* _LIST_; *--filter* _EXPR_; *--all-user*; *--all-kernel*
	The events, as in *tally-record*(1). The default is cycles, or else
	cpu-clock. perf's *-K* is *--all-user*, and its *-U* is *--all-kernel*.

*--events-dir* _DIR_
	Take further events from the kernel's pmu-events JSON, as in
	*tally-stat*(1).

*-F*, *--freq* _HZ_; *-c*, *--count* _PERIOD_; *-m*, *--mmap-pages* _N_
	The rate, by default 999 samples per second, and the size of each ring
	buffer.

*--wall*
	Also the time spent waiting and preempted.

*--sampler* *auto* | *perf* | *bpf* | *pause*
	How samples are taken. *bpf* copies only the live part of each stack, up
	to 512 KiB. *perf* has the kernel copy a fixed amount, and needs no BPF.
	*pause* stops threads briefly with ptrace, and needs no perf events.
	*auto*, the default, takes the first of these that is allowed.

*--call-graph* *dwarf*[,_BYTES_] | *fp*[,_FRAMES_] | *lbr* | *none*; *-g*, *--stacks*
	How call stacks are collected. They are on by default.

## Target

*-p*, *--pid* _PID_,...; *-t*, *--tid* _TID_,...
	Running processes, or threads.

*--tree*
	With *-p*, also the descendants that exist already, such as the workers
	of a pre-forking server.

*-u*, *--uid* _USER_
	The running processes of a user.

*-a*, *--all-cpus*; *-C*, *--cpu* _LIST_
	Every CPU, or those listed.

*-G*, *--cgroup* _NAME_,...
	One cgroup for all the events, or one for each.

*-i*, *--no-inherit*
	Leave out the threads and processes that the target starts.

## Refreshing

*-d*, *--delay* _SECS_
	The time between refreshes, at least 0.1. The default is 1.

*--window* _N_
	Show the samples of the last _N_ refreshes, up to 1000. The default is 10.

*-z*, *--zero*
	The same as *--window 1*: each sample shows once.

*--refreshes* _N_
	Stop after _N_ refreshes, and send _COMMAND_ SIGTERM.

## Showing

*-b*, *--stdio*
	Print tables, even on a terminal. perf's *-b*, for branch stacks, is not
	offered.

*-s*, *--sort* _KEY_,...
	Print tables in perf's layout, with the keys of *tally-report*(1). The
	columns are self, samples and the keys.

*-E*, *--entries* _N_
	List _N_ functions. The default is 20 in a table, and all in the browser.

*--percent-limit* _P_
	Omit entries below _P_ percent.

*--no-children*
	No totals in the list of functions. perf's *--children*, *--tui* and *-n*
	are accepted, and select the defaults.

*--show-plumbing*
	Keep the frames of interpreters and virtual machines, as in
	*tally-report*(1).

*--fold-kernel*
	Show the kernel's frames of each stack as one, such as [kernel: read], as in
	*tally-report*(1).

*--full-names*
	Keep the parameters and template arguments of C++ and Rust names.

*--comms* _NAME_,...; *--dsos* _FILE_,...; *--symbols* _NAME_,...
	Only the samples of threads with these names, or running in these binaries
	or functions.

# EXIT STATUS

0 after *q* or *--refreshes*, and 128+N if signal N ended it. If _COMMAND_ ends
first, its status; 126 if it cannot be run, and 127 if it is not found. 125 is
tally's own failure.

# EXAMPLES

```
tally top
tally top -p 1234
tally top --wall ./client
tally top -b -z --refreshes 5 -G system.slice
```

# SEE ALSO

*tally*(1), *tally-record*(1), *tally-report*(1), *tally-doctor*(1)
