tally-compare(1)

# NAME

tally-compare - tell whether one command costs more than another

# SYNOPSIS

*tally compare* [_OPTION_]... '_COMMAND_'...

# DESCRIPTION

Runs the commands in rounds, each once a round and in a random order, so that a
change in the machine's load falls on all alike. For *wall-time*, *cpu-time*,
*peak-memory* and each event or metric it shows the median, the spread and the outliers.
For each command after the first it adds the ratio to the first, an interval,
and a verdict: higher, lower, no difference, or too noisy to tell. All the intervals hold together
with at least 95% confidence.

Each _COMMAND_ is one argument. It is split into words as a shell would split it,
with quotes and backslashes, and run with no shell; other shell syntax is an
error. It reads /dev/null, and its output is thrown away.

A run that fails stops the comparison, and the end of its stderr is shown. After
that or a signal, the whole rounds so far are reported.

# OPTIONS

## What to compare

*-e*, *--event* _LIST_
	Events, as in *tally-stat*(1). By default page-faults, cycles and
	instructions.

*-M*, *--metrics* _NAME_,..., *--metric* _NAME_=_EXPR_
	Metrics, which are worked out for each run. These and *--topdown*,
	*--td-level*, *--metric-no-group*, *--metric-no-threshold* and
	*--events-dir* are as in *tally-stat*(1).

## Runs

*-r*, *--repeat* _N_, *--runs* _N_
	Run each command _N_ times, from 2 to 100,000.

*--precision* _N_%
	Without *-r*, stop once each interval is within _N_% of its ratio; by
	default 1. The intervals that count are those of the gates, or with no gate
	those of the wall time and of what was asked for by name.

*--budget* _SECONDS_
	Without *-r*, stop after this long, but not before 2 rounds. The default is
	10 seconds and 5 rounds.

*-w*, *--warmup* _N_
	Rounds that are run first and not measured; by default 1.

*--prepare* _LINE_
	Run _LINE_ with /bin/sh before each run, unmeasured. Give it once for all
	the commands, or once for each.

*--shell*
	Run each command with /bin/sh -c. The figures then include the shell.

*--ignore-failure*
	Measure runs that fail like any other, with a note.

*--show-output*
	Pass the commands' stdout and stderr to tally's stderr.

## Output

*--format* _FORMAT_
	*text*, *json* or *markdown*.

*-o*, *--output* _FILE_
	Write to _FILE_, not to stdout. In its name %h, %p, %r and %% are as in
	*tally-stat*(1).

## In CI

*--fail-above* _EVENT_=_N_%
	Exit 1 if the whole interval of _EVENT_ lies more than _N_% above the
	reference. _EVENT_ may be a metric of *-M* or *--metric*. An event is counted
	even if *-e* does not name it. If it cannot
	be counted, or the baseline lacks it, the status is 125. May be repeated.

*--save* _FILE_
	Store the result, as the document of *--format json*. An earlier file is
	replaced in one step. It stays if the runs were cut short, or if it is also
	the baseline and a gate failed.

*--baseline* _FILE_
	Compare each command with a stored one: that with the same line, or else that
	in the same place if there are as many, or else the first. There is a warning
	if the file is from another kind of machine.

# EXIT STATUS

0, whatever the verdicts, or 1 if a gate of *--fail-above* tripped. A run that
fails gives its own status, or 128+_N_ if signal _N_ ended it or tally. 126 if a
command cannot be run, 127 if it is not found, and 125 for tally's own failures
and those of *--prepare*.

# EXAMPLES

```
tally compare 'gzip -1 -c /bin/ls' 'gzip -9 -c /bin/ls'
tally compare -r 10 --save base.json 'ls /usr/bin'
tally compare --baseline base.json --fail-above page-faults=5% 'ls /usr/bin'
```

# SEE ALSO

*tally*(1), *tally-stat*(1), *tally-diff*(1)
