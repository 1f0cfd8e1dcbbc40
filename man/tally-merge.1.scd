tally-merge(1)

# NAME

tally-merge - add up the results of a parallel job's ranks

# SYNOPSIS

*tally merge* [_OPTION_]... _FILE_...

# DESCRIPTION

Each _FILE_ is a result of *tally stat --format json* or of
*tally_region_begin*(3), or a directory of such files, named \*.json. For each
event, in the whole run and in each region, tally shows the sum, minimum, mean
and maximum of the counts, the imbalance, and the outlying ranks. Metrics are
computed from the sums.

If several ranks of one host measured the same CPU or cgroup event, it is
counted once.

tally warns on stderr about each rank that is missing, repeated, truncated or
failed, and merges the rest.

# OPTIONS

*--format* *text* | *json*
	In JSON each entry of *counters* has *event*, *sum*, *min*, *mean* and *max*.

*-o*, *--output* _FILE_
	Write to _FILE_, not to stdout. In its name %h, %p, %r and %% are as in
	*tally-stat*(1).

*--metric* _NAME_=_EXPR_
	Compute one more metric from the sums.

*--strict*
	Exit 125 if a rank is missing, repeated, truncated or failed.

# EXIT STATUS

0; or 125 if none of the files is a tally result, or on another failure.

# EXAMPLES

```
mpirun tally stat --format json -o run-%r.json ./app
tally merge run-*.json
```

# SEE ALSO

*tally*(1), *tally-stat*(1), *tally-report*(1)
