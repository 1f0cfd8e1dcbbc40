tally-merge(1)

# NAME

tally-merge - add up the results of a parallel job's ranks

# SYNOPSIS

*tally merge* [_OPTION_]... _FILE_...

# DESCRIPTION

Each _FILE_ is from *tally stat --format json* or from *tally_region_begin*(3), or
is a folder of such files, named \*.json. For each event, of the whole run and of
each region, it shows the sum, least, mean and largest count, the imbalance, and
the outlying ranks. Metrics are computed from the sums.

An event of CPUs or cgroups that several ranks of one host measured counts once.

A missing, repeated, cut or failed rank is named on stderr, and the rest is
merged.

# OPTIONS

*--format* *text* | *json*
	In JSON each entry of *counters* has *event*, *sum*, *min*, *mean* and *max*.

*-o*, *--output* _FILE_
	Write to _FILE_, not to stdout. In its name %h, %p, %r and %% are as in
	*tally-stat*(1).

*--metric* _NAME_=_EXPR_
	Compute one more metric from the sums.

*--strict*
	Exit 125 if a rank is missing, repeated, cut or failed.

# EXIT STATUS

0; or 125 if no file is a result, or on another failure.

# EXAMPLES

```
mpirun tally stat --format json -o run-%r.json ./app
tally merge run-*.json
```

# SEE ALSO

*tally*(1), *tally-stat*(1), *tally-report*(1)
