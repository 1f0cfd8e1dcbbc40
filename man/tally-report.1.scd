tally-report(1)

# NAME

tally-report - show where the samples of a recording fell

# SYNOPSIS

*tally report* [_OPTION_]...

# DESCRIPTION

Reads a file from *tally-record*(1). The names are in the file, so the sampled
programs are not needed. Another tool's recording is shown without names, by file
and offset, and its copies of stacks are not unwound.

A sample's weight is its period: nanoseconds for clock events and *--wall*.

# OPTIONS

*-i*, *--input* _FILE_
	By default perf.data; - is stdin.

*--format* *text* | *folded* | *json*
	See FORMATS. The default is *text*.

*-o*, *--output* _FILE_
	Write to _FILE_, not to stdout.

*--no-children*
	In the table, only the functions that were running, and their own share.

perf's *--stdio*, *--children*, *-n* and *-g none* ask for what the table does
anyway, and are accepted.

# FORMATS

*text*
	The shares of complete, joined and cut stacks, the loss and the notes; then
	a table for each event, or one for *--wall*. Self is the share with the
	function as the leaf, and Total with it anywhere in the stack.

*folded*
	A line for each stack, "comm;root;...;leaf WEIGHT", for flame graphs. Of
	several events, the first that has samples is shown; of *--wall*, all.

*json*
	One object: *schema* (1), *lost*, *throttled*, *incomplete*, *stacks*
	(complete, joined, cut), *events* (event, samples, period, unit), *profiles*
	(event, period, functions) and *notes*. A function has name, file, kernel,
	samples, self and total.

# MARKS

*[cut]*
	The root of a stack whose outer frames are unknown.

*[waiting]*, *[preempted]*
	The leaf of time off the CPU.

*[unknown]*
	An address in no known mapping.

_FILE_+0x_OFFSET_
	Code without a name.

# EXIT STATUS

0, or 125 on failure. A cut file is read as far as it goes, with a warning, and
the status is 0.

# EXAMPLES

```
tally report --no-children
tally report --format folded -o stacks.txt
tally record -o - ls | tally report -i -
```

# SEE ALSO

*tally*(1), *tally-record*(1)
