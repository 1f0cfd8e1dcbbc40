tally-stat(1)

# NAME

tally-stat - count events for a command, running tasks, CPUs or cgroups

# SYNOPSIS

*tally stat* [_OPTION_]... [*--*] [_COMMAND_ [_ARGUMENT_]...]

*tally stat record* [_OPTION_]... [*--*] [_COMMAND_ [_ARGUMENT_]...]

*tally stat report* [_OPTION_]...

# DESCRIPTION

Runs _COMMAND_, counts events in it and in every thread and process that it
starts, and prints the counts on stderr. Options end at the first argument that
is not an option. The command's standard streams, signal dispositions, limits
and environment are as they would be without tally.

With *-p*, *-t*, *-a*, *-C* or a cgroup, those are counted and a command only
sets the duration. With neither a target nor a command, every CPU is counted
until Ctrl-C.

Each count has a state:

*counted*
	The event was counted the whole time.

*estimated*
	It was multiplexed, and is scaled up to the whole time. Or it is one task's
	share of a total that this kernel cannot split exactly.

*never-scheduled*
	It was opened but never counted.

*not-supported*
	This machine or kernel lacks it.

*not-permitted*
	This user may not count it.

An event in one of the last three states has a reason in place of a count, and
the other events are still counted. A user who may not count the kernel gets
user mode alone, with *:u* after the event's name.

# OPTIONS

## Events

*-e, --event* _LIST_
	The events, separated by commas; may be repeated. An event is a name from
	*tally-list*(1), a tracepoint such as *sched:sched_switch* (globs work), a
	raw code such as *r1a8*, or _PMU_/_TERM_=_VALUE_,.../. Modifiers follow a
	colon: *u*, *k* and *h* for user, kernel and hypervisor mode; *G* and *H*
	for guest and host; *I* to leave out idle time; *D* to pin; *p* for
	precision. Events in braces are a group, counted over the same time; with
	*:W* a group that does not fit is split.

	The default is task-clock (cpu-clock for CPUs and cgroups),
	context-switches, cpu-migrations, page-faults, cycles, instructions,
	branches and branch-misses.

*--filter* _EXPR_
	Count only those hits of the tracepoints in the preceding *-e* that match
	_EXPR_, in the kernel's filter syntax.

*-d, --detailed*
	Add the loads and misses of the level 1 data cache and the last-level
	cache. Twice: also the instruction cache and TLBs. Three times: also
	prefetches.

*-n, --null*
	Count no events, and give only the times.

*-g, --group*
	Put all the events in one group.

*--cputype* _PMU_
	On a hybrid CPU, count on one kind of core, such as *atom* or *cpu_core*.
	The rows are named for it. Not with metrics.

*--all-user*
	Count in user mode only.

*--all-kernel*
	Count in the kernel only.

*--strict*
	Exit with 125 if an event or a metric has no value, or needed a fallback
	such as counting only user mode. The counts are still printed. An estimate
	is not a failure.

## Metrics

With *-M*, *--metric*, *--topdown* or *--td-level*, and no *-e*, only the
metrics' events are counted. A metric that cannot be computed has no value, and
a note says why. In tally's source, docs/metrics.md has the built-in metrics and
the language of formulas.

*-M, --metrics* _NAME_,...
	Compute these metrics, or groups of them. *tally list metric* shows them.

*--metric* _NAME_=_EXPR_
	Define a metric and compute it, as in
	*--metric 'cpi = cycles / instructions'*.

*--topdown*
	Divide the CPU's pipeline slots into top-down categories, and name the
	bottleneck.

*--td-level* _N_
	The same, to level 1 or 2. By default level 2 is included where it needs no
	further counter.

*--metric-no-group*
	Do not put a metric's events in a group.

*--metric-only*
	Print only the metrics, side by side, with one line for each interval,
	cgroup and row of a breakdown. If no metrics were asked for, the columns are
	the derived metrics, such as IPC. CSV begins with a header line. *--format
	json* still includes the counts.

*--metric-no-threshold*
	Do not test thresholds, nor count the events that only they need.

*--events-dir* _DIR_
	Load events and metrics from the kernel's tools/perf/pmu-events/arch/_ARCH_,
	or from a directory or file of your own in that form. It may be repeated.

## Target

*-i, --no-inherit*
	Leave out the threads and processes that the target starts.

*-p, --pid* _PID_,...
	Count running processes, with all their threads, until they end. They are
	neither stopped nor traced. Spaces and newlines also separate PIDs, so the
	output of *pgrep*(1) can be passed.

*--tree*
	With *-p*, also the descendants that exist already, such as the workers
	of a pre-forking server. The count lasts until they have all ended. Without
	this option, a note says how many are left out.

*-t, --tid* _TID_,...
	Count running threads, until they end. Not with *-p*.

*-a, --all-cpus*
	Count every task on every online CPU.

*-C, --cpu* _LIST_
	Count every task on these CPUs, such as 0,2-3. *-p* and *-t* override *-a*
	and *-C*.

*-G, --cgroup* _NAME_,...
	Count the tasks of a cgroup (v2 or v1), given by name or path. It applies to
	the events named since the previous *-G*, or, if there are none, to all the
	events that follow. A single name applies to all of those events. Several
	names are paired with the events in order, and an empty name leaves its
	event counting every task.

*--for-each-cgroup* _LIST_
	Count every event in each cgroup. An item that is not a cgroup is taken as
	an extended regular expression, matched from the start of the name.

## Breakdown

*--per-thread*
	A row for each thread. For a command, those that have exited are included.

*--per-process*
	A row for each process.

*-A, --no-aggr*
	A row for each CPU. With *--per-thread* or *--per-process*, a matrix of
	tasks by CPUs.

*--per-core*
	A row for each core.

*--per-cluster*
	A row for each cluster of cores.

*--per-cache*[=_LEVEL_]
	A row for each cache of a level from *L1* to *L4*, by default the last.

*--per-die*
	A row for each die.

*--per-socket*
	A row for each socket.

*--per-node*
	A row for each NUMA node.

*--no-merge*
	A row for each PMU that counts an event, such as each memory controller or
	each core type, in place of their sum.

*--regions*
	Also show the regions that the command marks with *tally_region_begin*(3),
	counted with the same events. This sets *TALLY_EVENTS*, *TALLY_OUTPUT* and
	*TALLY_STAT_OUTPUT* for the command. Not with *-r*.

## Running

*-I, --interval-print* _MS_
	Print the change every _MS_ milliseconds, and for the final partial
	interval.

*--interval-count* _N_
	Stop after _N_ intervals, as *--timeout* does.

*--interval-clear*
	Clear the screen before each interval.

*--summary*
	Print the totals after the intervals.

*--no-csv-summary*
	In CSV, print those totals without the leading field "summary".

*-r, --repeat* _N_
	Run _N_ times, or with 0 until Ctrl-C. Each count is the mean of the runs,
	followed by the standard error of that mean as a percentage. A last run that
	a signal cuts short is left out.

*--table*
	With *-r*, list each run's elapsed time.

*-D, --delay* _MS_
	Start counting after _MS_ milliseconds, or with -1 when *--control* says
	so. Intervals and the timeout run from the end of a timed delay. The
	elapsed time is the time during which counting was on.

*--timeout* _MS_
	Stop counting after _MS_ milliseconds, and send the command SIGTERM.

*--control* *fifo:*_CTL_[,_ACK_] | *fd:*_N_[,_M_]
	Read commands, one per line, from an existing fifo or an open file
	descriptor: *enable* [_EVENT_], *disable* [_EVENT_], *evlist* and *ping*.
	Each gets a reply of five bytes on the second fifo or file descriptor:
	"ack", or "nak" for an unknown command, then a newline and a NUL. *snapshot*
	and *stop* are acknowledged and do nothing.

*--pre* _LINE_
	Run a shell command before each run. If it fails, tally stops.

*--post* _LINE_
	The same, after each run.

*--no-multiplex*
	Run the command as many times as it takes to count every event in full. A
	group, and a metric's events, stay in one pass where they fit. Software
	events are counted in every pass, and averaged. tally refuses to make more
	than one pass with *-I*, with *--regions*, or with a per-task breakdown of a
	command.

*-S, --sync*
	Call *sync*(2) before each run.

## Output

*-x, --field-separator* _SEP_
	Print CSV with the fields of *perf-stat*(1). \\t stands for a tab.

*-j, --json-output*
	Print one JSON object per line, with the keys of *perf-stat*(1).

*--format* *text* | *csv* | *json*
	The table (the default); the same as *-x,*; or one JSON document.

*-o, --output* _FILE_
	Write to _FILE_. In its name %h is the host, %p tally's pid, %r the MPI or
	Slurm rank and %% a percent sign. "-" is stderr. An existing file is kept if
	the command cannot be started. If writing fails, the counts go to stderr.

*--append*
	Add to _FILE_ rather than replace it.

*--log-fd* _N_
	Write to the open file descriptor _N_.

*-B, --big-num*
	Group the table's digits, as the locale does, even when not on a terminal.

*--no-big-num*
	Never group digits.

*--no-scale*
	Show multiplexed counts as the kernel counted them.

*-q, --quiet*
	Print nothing on stderr but errors. A file still gets the counts.

*-v, --verbose*
	First print the plan on stderr, as *tally-explain*(1) shows it.

*--scale*, *--hybrid-merge*, *--bpf-counters*, *--pfm-events* _LIST_
	Accepted for scripts written for perf. tally always scales and merges, takes
	the same counts without BPF, and reads libpfm4's names in *-e* too.

*-h, --help*
	List the options.

# RECORD AND REPORT

*stat record* also stores each reading, in a form that *perf-stat*(1) reads. It
takes the options above, apart from *-r*, *-n*, *--no-multiplex* and
*--regions*. After the word *record*, *-o* names the recording, by default
perf.data. With "-" it goes to stdout, and no counts are printed. An earlier
file is renamed to end in ".old".

*stat report* prints the counts of such a recording, tally's or perf's, on
stderr. It takes *-x*, *-j*, *-o*, *--summary*, the breakdowns by CPU if the
recording has each CPU's counts, and:

*-i, --input* _FILE_
	The recording; by default perf.data. "-" is stdin.

If PATH has a program named record or report, *tally stat* counts that. Under
the name perf, it takes *--* before it.

# UNDER THE NAME PERF

Through a link named perf, the table has perf's heading and closing lines, and a
row for each default event. *-j* has perf's keys, and a text or CSV file begins
with "# started on". If the counts go to a stderr that is no terminal, notes
that only explain a row are left out. *stat record* writes to a stdout that is a
pipe. A usage error gives status 129. Any other
failure gives 255, as does a command for which nothing may be counted.

# SIGNALS

SIGINT, SIGTERM, SIGHUP and SIGQUIT end the count, and the counts are printed.
SIGHUP and SIGQUIT stay ignored if tally was started with them ignored.

With a command, tally passes the signal on and waits for the command to end. If
the command ignores that signal it is sent SIGTERM. If it is still running after
5 seconds, tally prints the counts with a note and leaves it running.

Ctrl-C at a terminal reaches the command directly. tally sends no further
signal, and counts for as long as the command keeps running. A command that has
left the foreground process group gets the signal from tally.

# EXIT STATUS

The command's own status, or with *-r* that of the first run that failed.
Otherwise:

*0*
	The attached tasks ended, or *--timeout* or *--interval-count* ended the
	count.

*125*
	tally failed: a usage error, an unknown event, a target for which the user
	may count no event, a failed *--pre* or *--post*, results that could not be
	written, or *--strict*.

*126*
	The command could not be run.

*127*
	The command was not found.

*128+N*
	Signal N ended the command, or ended a count that had no command.

# ENVIRONMENT

*LC_ALL*, *LC_NUMERIC*, *LANG*
	The separators in grouped digits. CSV and JSON ignore the locale.

*OMPI_COMM_WORLD_RANK*, *PMIX_RANK*, *PMI_RANK*, *SLURM_PROCID*
	The first of these that holds a number gives the rank for %r in *-o*. If
	none does, the rank is 0.

*PERF_CPUID*
	Overrides the CPU's ID when a vendor's table is chosen, as in perf.

*TALLY_EVENTS_DIR*
	Colon-separated paths that are used if there is no *--events-dir*.

*TMPDIR*
	Where *--regions* collects the processes' reports. The default is /tmp.

See *tally*(1) for *NO_COLOR* and *SYSFS_PATH*.

# EXAMPLES

What a command costs, and which of its processes cost it:

```
tally stat sort -o /dev/null /etc/passwd
tally stat --per-process -e task-clock,page-faults sh -c 'ls | wc'
```

Means and spread over ten runs, as JSON in a file:

```
tally stat -r 10 --format json -o ls.json ls
```

A running process, five times a second for a second:

```
sleep 5 &
tally stat -I 200 --interval-count 5 -p $!
```

Store the intervals, and show them later as CSV:

```
tally stat record -I 100 -e page-faults sleep 0.3
tally stat report -x,
```

Writes to stdout alone (as root):

```
tally stat -e syscalls:sys_enter_write --filter 'fd == 1' echo hello
```

Only the part of a script between two marks:

```
mkfifo ctl ack
tally stat -D -1 --control fifo:ctl,ack -e page-faults sh -c '
    echo enable >ctl; head -c 5 ack >/dev/null
    ls
    echo disable >ctl; head -c 5 ack >/dev/null'
```

# SEE ALSO

*tally*(1), *tally-list*(1), *tally-explain*(1), *tally-doctor*(1),
*libtally*(3)

In tally's source, docs/output.md describes the formats, docs/stat.md the
fallbacks, and docs/perf.md the differences from *perf-stat*(1).
