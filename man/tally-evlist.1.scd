tally-evlist(1)

# NAME

tally-evlist - list the events of a recording

# SYNOPSIS

*tally evlist* [_OPTION_]...

# DESCRIPTION

Prints the name of each event in a recording from *tally-record*(1) or perf, in
the layout of *perf evlist*.

# OPTIONS

*-i*, *--input* _FILE_
	By default perf.data, or a pipe on stdin if there is no such file; - is stdin.

*-F*, *--freq*
	Add each event's rate or period.

*-v*, *--verbose*
	Add each field of its perf_event_attr that is not 0.

*--trace-fields*
	Add the fields of a tracepoint's payload.

*-g*, *--group*
	Print the events of a group on one line, in braces. Not with the three
	options above.

# EXIT STATUS

0, or 125 on failure.

# EXAMPLES

```
tally evlist -F
tally record -o - ls | tally evlist -v -i -
```

# SEE ALSO

*tally*(1), *tally-record*(1), *tally-report*(1), *perf_event_open*(2)
