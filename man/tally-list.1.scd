tally-list(1)

# NAME

tally-list - show this machine's events and metrics, and whether you can use them

# SYNOPSIS

*tally list* [_OPTION_]... [_PATTERN_]...

# DESCRIPTION

With no pattern, prints an overview: a line for each kind of event and each
family of PMUs. With patterns, prints each event that any of them matches, and
the type, CPUs, terms and capabilities of each PMU that matches.

Letter case is ignored. A pattern is one of:

- a substring to find in names and descriptions;
- a glob for the whole of a name or description;
- the name of a PMU, or of a group of metrics;
- a kind: *hardware* (*hw*), *cache*, *software* (*sw*), *tool*, *pmu*,
  *tracepoint*, *vendor* (*pfm*), *preset*, *metric* or *metricgroup*.

Each event is opened, without being enabled, to see whether this user can count
it for a command. Tracepoints are slow to close, so tally opens only one
system-call tracepoint and one other, and applies their results to the rest. A
PMU may accept an event that it does not implement, and then count 0.

The scope is *task* if the event can follow a task, and *system-wide* if its PMU
counts for a whole package or device. The column *usable* says:

*yes*
	It can be counted.

*user only*
	It can be counted in user mode, but not in the kernel.

*from rusage*
	It cannot be opened, but *tally stat* takes a command's count from
	*getrusage*(2).

*needs terms*
	Each *?* in its description must be given a value.

*no*
	It cannot be counted.

Each cause is given once below the table, with its fix.

Metrics are matched by name and group. A metric is as usable as the least usable
of its events. It is *invalid* if its definition has an error.

Through a link named perf, the list is perf's: a line for each event and metric
that this machine can count, or with *-j* an array of objects with perf's keys.

# OPTIONS

*--format* *text*|*json*; *-j*, *--json*
	JSON has the members *schema*, *events*, *metrics*, *metric_groups*, *pmus*
	and *notes*, and with no pattern holds every event. An event has *event*, *kind*, *pmu*, *scope*
	(*task* or *cpu*), *unit*, *usable*, *status* and *description*, and
	*alias* and *reason* where it has them. The status is *usable*,
	*user-only*, *rusage*, *needs-terms*, *not-supported* or *not-permitted*.
	A metric has *name*, *unit*, *groups*, *source*, *usable*, *status* and
	*description*, and *pmu*, *reason*, *formula* and *threshold* where it has
	them.

*--raw-dump*
	Print only names, on one line. What this machine cannot count is left out.

*--no-desc*
	Print perf's list, without descriptions.

*-o*, *--output* _FILE_
	Write to _FILE_, not to stdout.

*--events-dir* _DIR_
	Take further events and metrics from the kernel's pmu-events JSON, as in
	*tally-stat*(1).

*-h*, *--help*
	Print the usage.

# ENVIRONMENT

*SYSFS_PATH*
	A directory to read in place of /sys. Its events are still tried on the
	running kernel.

# EXIT STATUS

0, even if nothing matches; 125 if tally fails.

# EXAMPLES

```
tally list
tally list fault
tally list 'sched:*'
tally list metric
tally list --raw-dump software
tally list --format json software
```

# SEE ALSO

*tally*(1), *tally-stat*(1), *tally-explain*(1), *tally-doctor*(1)

In tally's source, docs/events.md describes the event language.
