tally-explain(1)

# NAME

tally-explain - print what a stat command line would count and open

# SYNOPSIS

*tally explain* [_OPTION_]... [*--*] [_COMMAND_ [_ARGUMENT_]...]

# DESCRIPTION

Takes the options of *tally-stat*(1) and prints, on stdout, the plan that it
would run. No event is opened and no command is run. The plan starts with:

*Counted*
	The threads, children, CPUs or cgroups that are counted, and in which
	privilege levels.

*Duration*
	When counting starts and ends, and whether the command only sets the
	duration.

*Multiplexing*
	Whether the events need more counters than a PMU has. The kernel does not
	publish that number. For the CPU's own PMU it comes from CPUID or libpfm4;
	where it is unknown, the answer is *possible*.

*Passes*
	With *--no-multiplex*, how many runs are expected; the table gives each
	event's pass. If the number of counters is unknown, four are assumed. *stat*
	finds its passes by opening the events, so they may differ.

*Descriptors*
	How many perf events would be opened, and the hard limit on open files.

A table follows, with a line for each PMU on which an event opens: its scope,
*perf_event_attr* type and config, CPUs and group. In the column of CPUs, *any*
means one event that follows the task, and a list means one event on each listed
CPU.

Each metric follows with its formula, in which other metrics and this machine's
constants are expanded.

A raw event such as *r43003c* is decoded into its fields, and the equivalent
event is given. On x86 that includes the bits *usr*, *os*, *int* and *en* of the
event-select register, which the kernel ignores in a raw event.

Notes list the fallbacks that can be predicted from sysfs, *perf_event_paranoid*
and this user's capabilities. A refusal by a driver or a seccomp filter shows
only when the event is opened; *tally-list*(1) and *tally-doctor*(1) find those.

# OPTIONS

All those of *tally-stat*(1). Of the output options, only this has an effect:

*--format json*
	One document, with *schema*, *target*, *duration*, *descriptors*,
	*descriptor_limit*, *events*, *metrics*, *pmus* and *notes*. An event has
	*event*, *scope*, *unit*, *scale* and *opens*; and *state* and *reason* if
	it cannot be counted. Each entry of *opens* has *pmu*, *type*, *config*,
	*config1*, *config2*, *cpus*, *per_cpu*, *exclude* and *multiplexed* (null
	if unknown), with *config3*, *config4*, *group*, *leader* and *decoded* where they
	apply. *--no-multiplex* adds *passes*, and a *pass* to each entry of *opens*
	that is counted in only one pass. Configs are hexadecimal strings. A
	uprobe's file offset is its *config2*. A metric has *name*, *unit*,
	*formula* and *events*, with *pmu*, *threshold* and *reason* where they
	apply.

# ENVIRONMENT

*SYSFS_PATH*
	A directory to read in place of /sys, to explain a command line for another
	machine.

# EXIT STATUS

0, or 125 if the command line is wrong or tally fails.

# EXAMPLES

What is counted by default:

```
tally explain make -j8
```

A command that only sets the duration:

```
tally explain -a -C 0 -e cs sleep 1
```

The fields of an event-select value:

```
tally explain -e r43003c true
```

# SEE ALSO

*tally*(1), *tally-stat*(1), *tally-list*(1), *tally-doctor*(1)

In tally's source, docs/events.md describes the event language, and
docs/what-is-counted.md what the kernel does with a counter.
