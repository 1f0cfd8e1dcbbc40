tally-serve(1)

# NAME

tally-serve - count continuously, for Prometheus

# SYNOPSIS

*tally serve* [_OPTION_]...

# DESCRIPTION

Counts events for the machine, for cgroups or for running tasks, and answers
*GET /metrics* with the running totals in Prometheus's text format. It goes on
until a signal ends it, even after the tasks have exited.

Counters never go back: not when events are multiplexed, a CPU leaves and
returns, or a cgroup is made again under its name. It has neither TLS nor
passwords, and listens on loopback unless told otherwise.

# OPTIONS

## Events

*-e*, *--event* _LIST_; *--filter* _EXPR_; *-d*, *--detailed*; *--all-user*; *--all-kernel*
	The events, and their default, as in *tally-stat*(1).

## Metrics

*-M*, *--metrics* _NAME_,...; *--metric* _NAME_=_EXPR_; *--topdown*; *--td-level* _N_
	Metrics, as in *tally-stat*(1). Their events are served too.

*--metric-no-group*; *--metric-no-threshold*; *--events-dir* _DIR_
	As in *tally-stat*(1).

## Target

*-a*, *--all-cpus*; *-C*, *--cpu* _LIST_
	Every CPU, which is the default, or those listed.

*-G*, *--cgroup* _GLOB_,...; *--for-each-cgroup* _GLOB_,...
	Every event in each cgroup that matches, now or later. Each level of a name
	is a shell glob, and a level of two stars stands for any number of levels.
	*/* is the root, and so the whole machine. Events that no cgroup can own,
	such as energy, are counted once. Unlike in *tally-stat*(1), cgroups are not
	paired with events, and no name is a regular expression.

*-p*, *--pid* _PID_,...; *-t*, *--tid* _TID_,...; *-i*, *--no-inherit*
	Running processes or threads, with the tasks that they start unless *-i* is
	given.

## Breakdown

*-A*, *--no-aggr*; *--per-core*; *--per-die*; *--per-socket*; *--per-node*
	Add the label *cpu*; *socket*, *die* and *core*; *socket* and *die*;
	*socket*; or *numa_node*.

*--no-merge*
	Add the label *pmu*, with a series for each instance of a PMU.

## Serving

*--listen* _ADDR_:_PORT_
	A numeric address, with IPv6 in brackets. The default is 127.0.0.1:9753, and
	an empty _ADDR_ is 127.0.0.1. Port 0 takes a free port. The address is
	printed on stderr once counting has begun.

*--textfile* _FILE_; *-I*, *--interval* _MS_
	Replace _FILE_ atomically at the start, every _MS_ milliseconds (by default
	15000) and at the end. It then listens only if *--listen* is given.

*--max-series* _N_
	The most series of events and metrics on a page; by default 100000. Cgroups
	that do not fit are left out whole, and counted in *tally_cgroups_left_out*.

# SERIES

*tally_events_total*
	The count of the event that the label *event* names. Where there is a label
	*unit*, it is in seconds, joules or bytes.

*tally_event_running_ratio*
	The share of the time since the last scrape in which the event had a
	counter. Below 1, that part of the count is an estimate.

*tally_event_level*
	An event that is a level and not a count.

*tally_event_absent*
	1 for an event that has no figure, with the labels *state* and *reason*.

*tally_metric*
	The metric that the label *metric* names, over the time since the last
	scrape, in base units.

*tally_metric_caveat*, *tally_metric_absent*
	1 for a metric whose value is qualified by the label *caveat*, or that has
	none for the *reason* given.

The others give the exporter's health, and their HELP lines describe them.

# EXIT STATUS

0 after SIGTERM, SIGINT, SIGHUP or SIGQUIT. 125 is tally's own failure.

# EXAMPLES

```
tally serve -M ipc,watts --per-socket
tally serve -G '/,system.slice/*.service'
tally serve --listen 127.0.0.1:9000 -p 1234
tally serve --textfile tally.prom
```

# SEE ALSO

*tally*(1), *tally-stat*(1), *tally-list*(1), *tally-doctor*(1)
