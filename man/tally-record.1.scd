tally-record(1)

# NAME

tally-record - sample a program, with full call stacks

# SYNOPSIS

*tally record* [_OPTION_]... [--] [_COMMAND_ [_ARGUMENT_]...]

# DESCRIPTION

Samples a command, running tasks, CPUs or a cgroup into a perf.data file, for
*tally-report*(1) or perf. Programs need no frame pointers and no debug
information. With a target, _COMMAND_ only sets how long to sample. With neither,
the whole machine is sampled until tally is interrupted.

The file has mode 0600 and holds the symbols of the sampled code, but no stack
memory. If tally is killed, all but the last second is readable. Readers warn
that such a recording is incomplete, as they do after a full disk.

A note gives an estimate of the CPU time that sampling cost the workload, when
that is more than a few percent.

JIT code is symbolized from /tmp/perf-PID.map or a jitdump file. If there is
neither, a note gives the flag that makes the runtime write one.

Through a link named *perf*, the defaults are perf's; see AS PERF.

# OPTIONS

## Sampling

*-e*, *--event* _LIST_
	Events to sample, written as for *tally-stat*(1). The default is cycles, or
	cpu-clock if no PMU has overflow interrupts. There cpu-clock also takes the
	place of cycles in _LIST_, with a note, and a period is in nanoseconds.

	The terms *max-stack=*_FRAMES_, *call-graph=dwarf*|*fp*|*no* and
	*stack-size=*_BYTES_ are about one event's stacks, as in cs/max-stack=8/.
	All events that have stacks get them in the same way. Where stacks are off,
	*max-stack* turns them on for its event, by frame pointer.

*--filter* _EXPR_
	A filter for the tracepoints of the *-e* before it.

*--events-dir* _DIR_
	Take further events from the kernel's pmu-events JSON, as in
	*tally-stat*(1).

*-F*, *--freq* _HZ_
	Samples per second, or *max*. The default is 999, or every hit of a
	tracepoint, probe or breakpoint. A rate above the kernel's limit is lowered.

*--strict-freq*
	Fail where the rate of *-F* would be lowered.

*-c*, *--count* _PERIOD_
	A sample every _PERIOD_ events. A clock's period is at least 10000 ns.
	Not with *-F*.

*--wall*
	Also record time spent waiting and preempted, weighted by its duration. That
	time has no call stacks if the user may not sample the kernel, or if the
	wait began before sampling did. Not with *-e*.

*--sampler* *auto* | *perf* | *bpf* | *pause*
	How samples are taken. *bpf* copies only the live part of each stack, up
	to 512 KiB. *perf* has the kernel copy a fixed amount, and needs no BPF.
	*pause* stops threads briefly with ptrace, and needs no perf events.
	*auto*, the default, takes the first of these that is allowed.

*--call-graph* *dwarf*[,_BYTES_] | *fp*[,_FRAMES_] | *lbr* | *none*
	*dwarf*, the default, unwinds a copy of _BYTES_ of the stack, by default
	all of it up to 512 KiB; with the *perf* sampler 63480, or 32768 at high
	rates or with small ring buffers. *fp* has the
	kernel follow frame pointers, and tally cannot verify those stacks. *lbr*
	takes up to 32 callers from the branch records of an Intel CPU, also unverified.

*-g*, *--stacks*
	Changes nothing, since stacks are on by default, except under the name perf.

*--user-callchains*, *--kernel-callchains*
	Keep only the user's frames of each stack, or only the kernel's.

*--switch-events*
	Record each context switch too.

*-s*, *--stat*
	Record each thread's count of each event when it exits, for *report -T*. The
	kernel gives it only for threads that inherit the events; a note says which
	have none.

*--sample-cpu*
	Record the CPU of each sample too, for *tally report --sort cpu* and *-C*.
	Samples of CPUs, cgroups and tracepoints always have it.

*--all-user*, *--all-kernel*
	Sample only in user mode, or only in the kernel.

*--alloc*
	Sample the command's allocations by bytes, as the events *alloc-bytes* (all
	that was allocated) and *live-bytes* (what each process still had when it
	ended). It covers *malloc*(3) and its family, C++ *new* and anonymous
	*mmap*(2), and needs neither privilege nor perf events. The figures are
	estimates, and a note gives their error.

	*-c* sets the mean bytes between samples, and *-c 1* takes every block. By
	default that grows from 4 KiB to 512 KiB as a program allocates.

	It preloads a library, so a static, set-ID, 32-bit or running program is
	refused. The library is kept in _tally-UID_ under *$XDG_CACHE_HOME*,
	_~/.cache_ (for root, _/var/cache_) or _/tmp_.

## Branches and memory

Recording of branches, loads and stores has been tested only against models of
Intel's and AMD's drivers. Except *-d*, these options exclude *--wall*.

*-b*, *--branch-any*
	Record the last branches taken before each sample of a hardware event, for
	*tally report -b*.

*-j*, *--branch-filter* _KIND_,...
	Only such branches: any, any_call, any_ret, call, ind_call, ind_jmp, cond,
	in_tx, no_tx, abort_tx or stack; at the levels u, k or hv, by default the
	event's. no_flags, no_cycles, save_type, hw_index and priv are as in perf.

*--mem*
	Sample loads and stores with Intel's PEBS or AMD's IBS, as perf mem record
	does, for *tally report --mem-mode* and *--cache-lines*. It implies *-d*,
	*-W* and *--sample-cpu*.

*--mem-type* *load* | *store*
	As *--mem*, but only one of the two. Intel only.

*--ldlat* _CYCLES_
	With *--mem*, sample only loads slower than this; by default 30. Intel only.

*-d*, *--data*
	Record the data address and its source too, with the mappings of data and
	the names of the sampled variables. Page faults have one on any machine.

*-W*, *--weight*
	Record the latency too, where the event has one.

*--phys-data*
	Record the physical address too. It needs the right to sample the kernel.

## Target

*-i*, *--no-inherit*
	Leave out the threads and processes that the target starts.

*-p*, *--pid* _PID_,...
	Running processes.

*--tree*
	With *-p*, also the descendants that exist already, such as the workers
	of a pre-forking server.

*-u*, *--uid* _USER_
	The running processes of a user, by a name in /etc/passwd or by number, and
	those that they start.

*--per-thread*
	The same as *-i*, which is its effect in perf.

*--synth* *all* | *task* | *no*
	What is recorded of tasks that run already: their names and mappings, only
	their names, or nothing. Without mappings their code has no names, and their
	stacks cannot be unwound.

*-t*, *--tid* _TID_,...
	Running threads.

*-a*, *--all-cpus*
	Every CPU.

*-C*, *--cpu* _LIST_
	These CPUs, such as 0,2-3.

*-G*, *--cgroup* _NAME_,...
	One cgroup for all the events, or one for each.

## Running

*-D*, *--delay* _MS_
	Start sampling after _MS_ milliseconds; -1 waits for *--control*.

*--control* fifo:_CTL_[,_ACK_] | fd:_N_[,_M_]
	Take the commands *enable* [_EVENT_], *disable* [_EVENT_], *evlist*, *ping*
	and *stop*.

*-m*, *--mmap-pages* _N_
	The size of each CPU's ring buffer, in pages or with B, K, M or G, rounded
	up to a power of two. Ring buffers shrink to fit the locked-memory limit.

*--dry-run*
	Check the options and the names of the events, and run nothing.

## Output

*-o*, *--output* _FILE_
	By default perf.data. An existing file is renamed to _FILE_.old. %h, %p and
	%r are as in *tally-stat*(1). With -, the recording goes to stdout and the
	command's output to stderr.

*-z*, *--compression-level*[=_N_]
	Compress with zstd, at a level from 1, the default, to 22; 0 is none. *-z3*
	and *-z=3* work too.

*--compress*
	The same as *-z*.

*-v*, *--verbose*
	Print the events and the sampler once sampling has begun.

*-q*, *--quiet*
	Print nothing but errors.

## Long recordings

A _SIZE_ ends in B, K, M or G. Each file can be read alone. *--overwrite* and
*--switch-output* cannot be combined with *--alloc*.

*--overwrite*
	Keep only the latest samples, in memory, and write them when the file ends.
	It keeps as many bytes as *--max-size* says, or else as the ring buffers of
	all CPUs hold. If tally is killed, they are lost.

*--max-size* _SIZE_
	Without *--overwrite*, stop when the file has this size, and end _COMMAND_
	with SIGTERM, as perf does. tally then exits as _COMMAND_ does, usually with
	143.

*--switch-output*[=*signal* | _SIZE_ | _TIME_]
	End the file and begin another at each SIGUSR2, and also when it has grown
	by _SIZE_, or after each _TIME_, which ends in s, m, h or d. Commas join
	several. It implies *--timestamp-filename*.

*--switch-max-files* _N_
	Keep only the latest _N_ of the files that this run has finished.

*--timestamp-filename*
	Rename a finished file to _FILE_.YYYYMMDDhhmmsscc, in local time.

# AS PERF

Through a link named *perf*:

- The rate is 4000 Hz.
- There are no stacks without *-g*, which is *--call-graph fp*. *--wall* and
  *--alloc* keep theirs.
- *-t* implies *-i*.
- Without *-o*, the recording goes to stdout if that is a pipe.
- The closing lines are perf's.
- After SIGINT or SIGTERM, tally finishes the file and dies of that signal.

Under either name, perf's *--off-cpu* is *--wall*. These ask for what tally does
anyway: *-N*, *-B*, *-T*, *-P*, *-R*, *-k mono*, *--buildid-all*,
*--buildid-mmap*, *--no-bpf-event*, *--sample-identifier*,
*--timestamp-boundary* and *--tail-synthesize*. These tune how perf writes its
file, and change nothing: *--aio*, *--threads*, *--affinity*, *--mmap-flush*,
*--no-buffering*, *--proc-map-timeout* and *--num-thread-synthesize*.

# STACKS

The summary line gives the number of lost records, and the share of each kind of
stack.

*complete*
	Unwound to the first frame of the thread or the fiber.

*joined*
	Only in recordings by tally 0.1.0, which guessed the outer frames from an
	earlier stack. Reports put the stack under [joined].

*cut*
	The outer frames are unknown. Reports put the stack under [cut].

# EXIT STATUS

That of the command, or 128+N if signal N ended it; 126 if it cannot be run, and
127 if it is not found. 125 is tally's own failure, such as a full disk.

# EXAMPLES

```
tally record make && tally report
tally record --wall ./client
tally record --alloc ls && tally report
tally record -p 1234 sleep 10
tally record -e page-faults -c 1 ls
tally record --overwrite --max-size 10M make
```

# NOTES

Sampling on cycles has run only on an emulated arm64 PMU.

# SEE ALSO

*tally*(1), *tally-report*(1), *tally-stat*(1), *tally-doctor*(1)
