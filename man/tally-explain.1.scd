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
	When counting starts and ends, and whether the command only sets that.

*Multiplexing*
	Whether the events need more counters than a PMU has. The kernel does not
	publish that number. For the CPU's own PMU it comes from CPUID or libpfm4;
	where it is unknown, the answer is *possible*.

*Passes*
	With *--no-multiplex*, how many runs are expected; the table gives each
	event's. Four counters are assumed where their number is unknown. *stat*
	tries the events on the kernel, so its passes may differ.

*Descriptors*
	How many perf events are opened, beside the hard limit on open files.

A table follows, with a line for each PMU on which an event opens: its scope,
*perf_event_attr* type and config, CPUs and group. In the column of CPUs, *any*
is one event that follows the task, and a list is one event on each CPU.

Each metric follows with its formula, in which other metrics and this machine's
constants are written out.

A raw event such as *r43003c* is taken apart into its fields, and the equivalent
event is given. On x86 that includes the bits *usr*, *os*, *int* and *en* of the
event-select register, which the kernel ignores in a raw event.

Notes give each fallback that follows from sysfs, *perf_event_paranoid* and this
user's capabilities. A refusal by a driver or a seccomp filter shows only on
opening; *tally-list*(1) and *tally-doctor*(1) find those.

# OPTIONS

All those of *tally-stat*(1). Of the output options, only this has an effect:

*--format json*
	One document, with *schema*, *target*, *duration*, *descriptors*,
	*descriptor_limit*, *events*, *metrics*, *pmus* and *notes*. An event has *event*,
	*scope*, *unit*, *scale* and *opens*; and *state* and *reason* if it cannot
	be counted. Each of its opens has *pmu*, *type*, *config*, *config1*,
	*config2*, *cpus*, *per_cpu*, *exclude* and *multiplexed* (null if
	unknown), with *config3*, *group*, *leader* and *decoded* where they apply.
	*--no-multiplex* adds *passes*, and a *pass* to the opens that are in only one.
	Configs are hexadecimal strings. A uprobe's file offset is its *config2*.
	A metric has *name*, *unit*, *formula* and *events*, with *pmu*, *threshold*
	and *reason* where they apply.

# ENVIRONMENT

*SYSFS_PATH*
	A folder to read in place of /sys, to explain a command line for another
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
