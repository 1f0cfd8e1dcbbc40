tally-serve(1)

# NAME

tally-serve - count continuously for Prometheus, and serve profiles

# SYNOPSIS

*tally serve* [_OPTION_]...

# DESCRIPTION

Counts events for the machine, for cgroups or for running tasks, and answers
*GET /metrics* with the running totals in Prometheus's text format. It runs
until a signal ends it, even after the tasks have exited.

With *--profile* it also answers *GET /debug/pprof/profile?seconds=*_N_ with a
CPU profile of the same target, for *go tool pprof*, Parca and Grafana Alloy.

Counters never decrease, even when events are multiplexed, a CPU goes offline
and comes back, or a cgroup is recreated under the same name. The server has
neither TLS nor passwords, and listens on loopback by default.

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
	Count every event in each cgroup that matches, including cgroups that are
	created later. Each level of a name is a shell glob, and a level of two
	stars stands for any number of levels. */* is the root, and so the whole
	machine. Events that cannot be counted per cgroup, such as energy, are
	counted once. Unlike in *tally-stat*(1), cgroups are not paired with events,
	and no name is a regular expression.

*-p*, *--pid* _PID_,...; *-t*, *--tid* _TID_,...; *-i*, *--no-inherit*
	Running processes or threads, with the tasks that they start unless *-i* is
	given.

*--tree*
	With *-p*, also the descendants that exist already, such as the workers
	of a pre-forking server.

## Breakdown

*-A*, *--no-aggr*; *--per-core*; *--per-die*; *--per-socket*; *--per-node*
	Add labels. *-A* adds *cpu*; *--per-core* adds *socket*, *die* and *core*;
	*--per-die* adds *socket* and *die*; *--per-socket* adds *socket*; and
	*--per-node* adds *numa_node*.

*--no-merge*
	Add the label *pmu*, with a series for each instance of a PMU.

## Serving

*--listen* _ADDR_:_PORT_
	A numeric address, with IPv6 in brackets. The default is 127.0.0.1:9753, and
	an empty _ADDR_ is 127.0.0.1. Port 0 takes a free port. The address is
	printed on stderr once counting has begun.

*--textfile* _FILE_; *-I*, *--interval* _MS_
	Replace _FILE_ atomically at the start, every _MS_ milliseconds (by default
	15000) and at the end. tally then listens only if *--listen* or *--profile*
	is given.

*--max-series* _N_
	The maximum number of event and metric series in a response; by default
	100000. Cgroups that do not fit are left out entirely, and counted in
	*tally_cgroups_left_out*.

## Profiles

*--profile*
	Answer */debug/pprof/profile* with the stacks of the next _N_ seconds: by
	default 30, and at most 300. Samples are of the CPU clock, whatever *-e*
	counts, and have the labels *process*, *pid*, *thread* and *cgroup*.
	Sampling begins with a request, and stops 10 seconds after the last reply.
	tally does not start if it may not sample the target.

*-F*, *--freq* _HZ_
	Samples for each second of CPU time; by default 19.

*--sampler* *auto*|*perf*|*bpf*|*pause*
	As in *tally-record*(1), except that *auto* never pauses the target.

# SERIES

*tally_events_total*
	The count of the event that the label *event* names. Where there is a label
	*unit*, it is in seconds, joules or bytes.

*tally_event_running_ratio*
	The share of the time since the last scrape in which the event was running
	on a counter. Below 1, that part of the count is an estimate.

*tally_event_level*
	The value of an event that is a gauge, not a count.

*tally_event_absent*
	1 for an event that has no count, with the labels *state* and *reason*.

*tally_metric*
	The metric that the label *metric* names, over the time since the last
	scrape, in base units.

*tally_metric_caveat*, *tally_metric_absent*
	1 for a metric whose value is qualified by the label *caveat*, or that has
	no value for the *reason* given.

The others give the exporter's health, and their HELP lines describe them.

# EXIT STATUS

0 after SIGTERM, SIGINT, SIGHUP or SIGQUIT. 125 is tally's own failure.

# EXAMPLES

```
tally serve -M ipc,watts --per-socket
tally serve -G '/,system.slice/*.service'
tally serve --listen 127.0.0.1:9000 -p 1234
tally serve --profile -p 1234
tally serve --textfile tally.prom
```

# SEE ALSO

*tally*(1), *tally-stat*(1), *tally-record*(1), *tally-list*(1), *tally-doctor*(1)
