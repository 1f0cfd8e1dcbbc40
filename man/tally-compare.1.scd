tally-compare(1)

# NAME

tally-compare - tell whether one command costs more than another

# SYNOPSIS

*tally compare* [_OPTION_]... '_COMMAND_'...

# DESCRIPTION

Runs the commands in rounds. Each round runs every command once, in a random
order, so that a change in the machine's load affects them all equally. For
*wall-time*, *cpu-time*, *peak-memory* and each event or metric it shows the
median, the spread and the outliers. For each command after the first it adds
the ratio to the first, a confidence interval, and a verdict: higher, lower, no
difference, or too noisy to tell. The joint confidence of all the intervals is
at least 95%.

Each _COMMAND_ is one argument. It is split into words as a shell would split it,
with quotes and backslashes, and run with no shell; other shell syntax is an
error. It reads /dev/null, and its output is thrown away.

A run that fails stops the comparison, and the end of its stderr is shown. After
a failure or a signal, tally reports the rounds that were completed.

# OPTIONS

## What to compare

*-e*, *--event* _LIST_
	Events, as in *tally-stat*(1). By default page-faults, cycles and
	instructions.

*-M*, *--metrics* _NAME_,..., *--metric* _NAME_=_EXPR_
	Metrics, which are computed for each run. These and *--topdown*,
	*--td-level*, *--metric-no-group*, *--metric-no-threshold* and
	*--events-dir* are as in *tally-stat*(1).

## Runs

*-r*, *--repeat* _N_, *--runs* _N_
	Run each command _N_ times, from 2 to 100,000.

*--precision* _N_%
	Without *-r*, stop once each interval is within _N_% of its ratio; by
	default 1. If there are *--fail-above* gates, only their intervals are
	considered. Otherwise tally considers those of the wall time and of the
	events and metrics that you named.

*--budget* _SECONDS_
	Without *-r*, stop after this long, but not before 2 rounds. The default is
	10 seconds and 5 rounds.

*-w*, *--warmup* _N_
	Rounds that are run first and not measured; by default 1.

*--prepare* _LINE_
	Run _LINE_ with /bin/sh before each run, unmeasured. Give it once for all
	the commands, or once for each.

*--shell*
	Run each command with /bin/sh -c. The results then include the shell.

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
	Set a gate: exit 1 if the whole interval of _EVENT_ lies more than _N_%
	above the reference, which is the first command or the baseline. _EVENT_ may
	be a metric of *-M* or *--metric*. An event is counted even if *-e* does not
	name it. If it cannot be counted, or the baseline lacks it, the status is
	125. May be repeated.

*--save* _FILE_
	Store the result, as the document of *--format json*. An existing file is
	replaced atomically. It is left unchanged if the runs were cut short, or if
	it is also the baseline and a gate failed.

*--baseline* _FILE_
	Compare each command with the stored command that has the same command line.
	If there is none, use the one in the same position when both lists have the
	same length, and otherwise the first. There is a warning if the file is from
	another kind of machine.

# EXIT STATUS

0, whatever the verdicts, or 1 if a gate of *--fail-above* tripped. If a run
fails, tally exits with that run's status. The status is 128+_N_ if signal _N_
ended the run or tally, 126 if a command cannot be run, 127 if it is not found,
and 125 if tally itself or *--prepare* fails.

# EXAMPLES

```
tally compare 'gzip -1 -c /bin/ls' 'gzip -9 -c /bin/ls'
tally compare -r 10 --save base.json 'ls /usr/bin'
tally compare --baseline base.json --fail-above page-faults=5% 'ls /usr/bin'
```

# SEE ALSO

*tally*(1), *tally-stat*(1), *tally-diff*(1)
