tally(1)

# NAME

tally - tell what a program costs, from the kernel's performance counters

# SYNOPSIS

*tally* _COMMAND_ [_OPTION_]...

*tally* *--help* | *--version* | *--licenses*

# DESCRIPTION

tally counts events through Linux's *perf_event_open*(2): processor time, page
faults, cycles, instructions, cache misses, tracepoints, and whatever else the
machine offers. Each count is labelled with how it was obtained. An event that
cannot be counted is shown with the reason, never as 0. tally also samples those
events, to show which functions they fall in.

A program can count parts of itself with *libtally*(3).

# COMMANDS

*stat*
	Count events for a command, running tasks, CPUs or cgroups. See
	*tally-stat*(1).

*why*
	Tell where the elapsed time went, and who was waited for. See *tally-why*(1).

*trace*
	Show a program's system calls, or sum them up. See *tally-trace*(1).

*latency*
	Time a function's calls, and tell what the slow ones did. See *tally-latency*(1).

*compare*
	Tell whether one command costs more than another. See *tally-compare*(1).

*record*
	Sample a command, running tasks, CPUs or a cgroup, with call stacks. See
	*tally-record*(1).

*report*
	Show where the samples of a recording fell. See *tally-report*(1).

*annotate*
	Show the cost of each line or instruction of a function. See *tally-annotate*(1).

*diff*
	Show how each function's cost changed between two recordings. See
	*tally-diff*(1).

*script*
	Print each sample of a recording, as perf script does. See *tally-script*(1).

*top*
	Show where the time goes, live. See *tally-top*(1).

*merge*
	Add up the results of a parallel job's ranks. See *tally-merge*(1).

*serve*
	Count continuously, for Prometheus. See *tally-serve*(1).

*list*
	Show this machine's events, and which of them you can use. See
	*tally-list*(1).

*explain*
	Show what a *stat* command line would count, without running it. See
	*tally-explain*(1).

*evlist*
	List the events of a recording. See *tally-evlist*(1).

*buildid-list*
	List the build IDs of the binaries in a recording. See *tally-buildid-list*(1).

*doctor*
	Find out what works here, and how to fix what does not. See
	*tally-doctor*(1).

*help* [_COMMAND_]
	List the commands, or one command's options, as *--help* does.

# OPTIONS

*-h*, *--help*
	List the commands.

*-v*, *--version*
	Print the version.

*--licenses*
	Print tally's licence, the notices of the libraries that are linked into it,
	and how to link it with other versions of them.

# UNDER THE NAME PERF

Started through a link named perf, tally takes perf's defaults and layouts, so
that programs which run perf can run it. Each command's page says what changes.

*perf version*, *perf --version*
	Print "perf version 6.1.0-tally-_VERSION_". With *--build-options*, or as
	*perf -vv*, also list which of perf's features tally has.

*perf check feature* [*-q*] _NAME_,...
	Exit 0 if that list has all of these features, and otherwise 1.

*perf --list-cmds*
	List the commands on one line.

Under either name, *--no-pager* before the command changes nothing, and a command
that only perf has gives an error that says what does its job.

# EXIT STATUS

Every command exits with 125 when tally itself fails, including on a usage
error. Otherwise, a command that runs a workload exits with the workload's
status; *tally-stat*(1) has the details.

# ENVIRONMENT

*NO_COLOR*
	If set and not empty, tally uses no colour. *TERM*=dumb has the same effect.

*SYSFS_PATH*
	A directory to read in place of /sys.

*TALLY_EVENTS_DIR*
	A directory of vendors' events and metrics, as for *--events-dir*.

# EXAMPLES

```
tally doctor
tally list fault
tally stat ls
tally record make && tally report
```

# SEE ALSO

*tally-stat*(1), *tally-record*(1), *tally-report*(1), *tally-list*(1),
*tally-explain*(1), *tally-doctor*(1), *libtally*(3), *perf_event_open*(2)
