tally-doctor(1)

# NAME

tally-doctor - find what can be counted here, and why the rest cannot

# SYNOPSIS

*tally doctor* [*--format json*]

# DESCRIPTION

Tries each kind of counting as this user. For each that does not work, it prints
the cause and the smallest fix. It changes no setting and leaves nothing behind.

A line's status is *ok*, *limited*, *no*, or *info* for a plain fact. These are
the checks, under the names that they have in JSON:

*machine*, *user*
	The kernel, the hypervisor, this user's capabilities and
	*kernel.perf_event_paranoid*.

*system-call*
	Whether *perf_event_open*(2) reaches the kernel, or a seccomp filter or
	sandbox stops it.

*own-processes*, *kernel-mode*, *system-wide*, *cgroups*
	What the paranoid level and the capabilities allow.

*hardware*
	Whether the CPU's PMU is there, and how many general counters it has.

*holders*
	What else may hold counters: the NMI watchdog, the msr module, and
	processes with perf events open. Only root sees other users' processes.

*user-reads*
	Whether *libtally*(3) can read a counter with no system call.

*vendor-names*
	Whether libpfm4 is installed and knows this CPU model.

*other-pmus*, *energy*
	The other PMUs that the kernel registers, and whether RAPL can be read.

*tracepoints*, *uprobes*, *kprobes*
	Whether tracefs is accessible, and whether probes can be created.

*kernel-symbols*
	Whether /proc/kallsyms shows addresses.

*locked-memory*
	How large a ring buffer fits on each CPU.

*sampler-bpf*, *sampler-perf*, *sampler-pause*
	Whether each *--sampler* of *tally-record*(1) works. By default it takes the
	first of these that does. The last needs no perf events, only the right to
	trace the target; it is *limited* if Yama allows that only for a command.

A sysctl applies to every user of the machine. To allow only one program to
count, give it *CAP_PERFMON*; that is enough up to paranoid level 2.

# OPTIONS

*--format* *text*|*json*; *-j*, *--json*
	JSON has *schema* and *checks*. A check has *name*, *title*, *status* and
	*detail*, and *fix* if there is one.

*-h*, *--help*
	Print the usage.

# EXIT STATUS

0, whatever it finds; 125 if tally fails.

# EXAMPLES

```
tally doctor
tally doctor --format json
```

# SEE ALSO

*tally*(1), *tally-stat*(1), *tally-list*(1), *tally-explain*(1),
*perf_event_open*(2)
