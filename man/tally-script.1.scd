tally-script(1)

# NAME

tally-script - print each sample of a recording, as perf script does

# SYNOPSIS

*tally script* [_OPTION_]...

# DESCRIPTION

Prints the samples of a file from *tally-record*(1) or *perf-record*(1) in time
order, in perf's text format. Piped input is printed as it arrives. Notes on
lost records, cut stacks and missing symbols go to stderr.

# OPTIONS

*-i*, *--input* _FILE_
	By default perf.data; - is stdin.

*-F*, *--fields* _LIST_
	Print these fields, in the order of FIELDS. If every field is prefixed with
	+ or -, those fields are added or removed instead. With the prefix *hw:*,
	*sw:*, *trace:*, *raw:* or *break:*, the list applies only to that type of
	event, and an empty list hides those events. May be repeated.

*-G*, *--hide-call-graph*
	One line for each sample.

*--max-stack* _N_
	Only the _N_ innermost frames. By default all.

*--ns*
	Times in nanoseconds, not microseconds.

*--reltime*, *--deltatime*
	Times since the first line, or since the line before.

*--header*, *--header-only*
	Show the file's header, in lines that start with #.

*--show-task-events*, *--show-mmap-events*, *--show-switch-events*, *--show-lost-events*
	Also show fork, comm and exit records; mappings; context switches; and
	records that the kernel dropped. Of the filters, only *--cpu* applies to
	these.

*-D*, *--dump-raw-trace*
	Print every record as *tally-report*(1) does, in place of the samples' lines.
	It takes only *-i* and *--header*.

## Filters

*--time* _RANGE_
	START,END in seconds, where either may be omitted; or a part of the
	recording, such as 10%-20%.

*--pid* _PID_,..., *--tid* _TID_,..., *-c*, *--comms* _NAME_,...
	Only the samples of these processes or threads.

*-C*, *--cpu* _LIST_
	Only those on these CPUs.

*-d*, *--dsos* _FILE_,..., *-S*, *--symbols* _NAME_,...
	Only those that were running in these binaries or functions.

## Symbols

*--inline*, *--no-inline*
	Whether inlined calls have lines of their own. By default they do only in
	stacks from *perf record --call-graph dwarf*.

*--full-names*
	Keep parameters and template arguments.

*--no-demangle*
	Show mangled names.

*--full-source-path*
	Show full paths in *srcline*.

*--symfs* _DIR_, *--kallsyms* _FILE_, *-k*, *--vmlinux* _FILE_, *--buildid-dir* _DIR_
	Where to find symbols, as in *tally-report*(1).

# FIELDS

The defaults are comm, tid, cpu, time, period, event, ip, sym, symoff and dso,
if they were recorded. Raw events add the fields of memory accesses. A
tracepoint has the field trace, and no period. Its call stack is printed only if
no *-F* applies to it, or if *-F* asks for ip. Asking for a field that no event
has is an error.

*comm*, *pid*, *tid*, *cpu*
	The thread's name, its ids, and its CPU.

*misc*
	K for the kernel, U for user code.

*time*, *period*, *event*
	The sample's timestamp, its period, and its event.

*trace*
	A tracepoint's payload. One that cannot be decoded is shown in hex.

*addr*, *data_src*, *weight*, *ins_lat*
	A memory access: its address, source and latencies.

*ip*
	The sampled address or, if there is a call stack, a line for each frame. The
	next five fields need *ip*.

*sym*, *symoff*, *dso*, *srcline*
	The function, the offset in it, the binary, and the source line.

*cut*
	A last frame named [cut], where the outer frames are unknown, or [joined],
	where they are a guess. perf has no
	such field.

*uregs*
	The user registers.

*brstack*, *brstacksym*, *brstackoff*
	The latest branches, by address, by function, or by offset in the binary.

# UNDER THE NAME PERF

Generated code is in /tmp/perf-_PID_.map, not in [jit], and a space in the source
file of a Python, Java or JavaScript frame becomes an underscore. The programs
that read perf's text depend on both.

# EXIT STATUS

0, or 125 on failure, such as a full disk. A truncated file is read up to its
end, with a warning, and the status is 0. If the output pipe is closed, tally
ends without a message.

# EXAMPLES

```
tally script -F +pid --ns
tally script -G -F time,ip,sym --comms make
tally record -o - ls | tally script -i -
```

# SEE ALSO

*tally*(1), *tally-record*(1), *tally-report*(1)
