tally-annotate(1)

# NAME

tally-annotate - show the cost of each line or instruction of a function

# SYNOPSIS

*tally annotate* [_OPTION_]... [_FUNCTION_]

# DESCRIPTION

Reads a recording from *tally-record*(1) or perf, and prints the lines of
_FUNCTION_ that have a cost, with the surrounding source. Without _FUNCTION_ it
takes the one in which most time was spent. The recorded build must be on this
machine, with debug information. Python, Java and JavaScript need only their
source files.

A line's self cost is that of its own instructions, and of any code inlined
there. Its total also includes the functions that it called. Both are shown as
shares of the function's total.

_FUNCTION_ is a name as *tally-report*(1) shows it, or that of an inlined
function. If no name matches exactly, tally compares names without their scopes,
template arguments and parameters. Every match is shown, as are the compiler's
clones, such as _FUNCTION_.cold.

With *--asm* it prints instructions below their source lines and inlined calls,
and needs no debug information. Each hot loop gets a line with its share and its
vector width. GNU *objdump*(1) for the recording's architecture must be
installed. The kernel's code comes from /proc/kcore or a vmlinux. Python, Java,
JavaScript and other generated code have no instructions.

# OPTIONS

*-i*, *--input* _FILE_
	By default perf.data, or a pipe on stdin if there is no such file; - is stdin.

*-o*, *--output* _FILE_
	Write to _FILE_, not to stdout.

*--format* _FORMAT_
	text or json.

*-e*, *--event* _NAME_
	Show this event. The default is the first that has samples.

*--asm*
	Show instructions. If _FUNCTION_ has samples under a symbol of its own, its
	inlined copies are left out.

*--stdio*, *--stdio2*
	Show every instruction, in the layout of *perf annotate --stdio*. A function
	that has none gets its source lines.

*--all*
	As *--stdio*, for each function that has samples, the hottest first, and for
	each event unless *-e* names one. A function whose code cannot be read gets a
	note on stderr.

*--percent-limit* _N_; *-q*, *--quiet*
	With *--all*, leave out the functions below _N_%; or the notes.

*--objdump* _PROGRAM_
	Decode with _PROGRAM_. The default is x86_64-linux-gnu-objdump or
	aarch64-linux-gnu-objdump, and then objdump.

*--context* _N_
	The number of lines or instructions to show before and after each that has a
	cost; by default 3.

*--source-dir* _DIR_
	Look for source files below _DIR_ first, dropping leading components of each
	path until a file is found. Java's sources are also looked for in
	src/main/java and the like, below _DIR_ or the current folder.

*-s*, *--symbol* _FUNCTION_; *-l*; *--skip-missing*; *--skip-empty*
	Accepted as in perf.

*--show-plumbing*
	Keep the frames of interpreters and virtual machines, as in
	*tally-report*(1).

*--full-names*, *--no-demangle*, *--inline*, *--symfs*, *--kallsyms*, *-k*, *--vmlinux*, *--buildid-dir*
	As in *tally-report*(1). Inlined functions are always looked up.

*--time*, *--pid*, *--tid*, *-c*, *--comms*, *-C*, *--cpu*, *-d*, *--dsos*, *-S*, *--symbols*
	The filters of *tally-report*(1).

# UNDER THE NAME PERF

Unless *--asm* or *--format* is given, the default is *--stdio*, and with no
_FUNCTION_ it is *--all*.

# EXIT STATUS

0, or 125 on failure, as when the function has no samples, no line
information, or with *--asm* no code that can be read. If only the source text is missing, the lines are shown by number,
with a note, and the status is 0.

# EXAMPLES

```
tally annotate
tally annotate --asm
tally annotate --context 10 --format json main
```

# SEE ALSO

*tally*(1), *tally-record*(1), *tally-report*(1)
