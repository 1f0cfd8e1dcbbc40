tally-papi(7)

# NAME

tally-papi - run programs built against PAPI 7 on tally

# SYNOPSIS

```
LD_LIBRARY_PATH=PREFIX/lib/tally/papi PROGRAM
```

# DESCRIPTION

The folder _lib/tally/papi_ holds a library with the soname and the C and
Fortran functions of Debian's libpapi. A program that loads it counts through
libtally. It works on a CPU that PAPI has no table for, and with software events
where there is no PMU. The loader does not search the folder, so other programs
keep PAPI.

PAPI's own pages describe the calls. It has event sets, presets, native events,
multiplexing, attaching, threads, domains, inheritance, *PAPI_overflow*,
*PAPI_profil*, the high-level regions, rates, timers, enumeration and hardware
information. A native event may have PAPI's spelling, such as
_perf::TASK-CLOCK_, or libpfm4's, or any that *tally-list*(1) shows.

As in PAPI, *PAPI_DOM_ALL* includes the kernel only if the user may count it, and
a set that is attached to a CPU counts other tasks only with *PAPI_GRN_SYS*.

PAPI's other components, user-defined events and address ranges are left out.
Their calls return PAPI's error codes.

# ESTIMATES AND NEAR MATCHES

The _note_ that *PAPI_get_event_info* gives says how a preset differs from its
name, or why it cannot be counted. *papi_avail* prints it.

A count that shared its counter is scaled up to the whole time. *PAPI_state*
then includes *PAPI_MULTIPLEXING*, even if the program did not ask for it, and
the regions' JSON has _"state": "estimated"_ for its events.

# ENVIRONMENT

*PAPI_VERBOSE*
	If set, each event that is refused, or that has a note, gets a line on
	stderr.

*PAPI_EVENTS*
	The regions' events, with commas between them. _NAME=instant_ reports a
	reading in place of a difference. _NONE_ turns regions off.

*PAPI_MULTIPLEX*
	If 1, the regions' events may take turns on the counters.

*PAPI_OUTPUT_DIRECTORY*
	Where the folder _papi_hl_output_ goes; by default the working directory.

*PAPI_REPORT*
	If 1, the regions' JSON goes to stdout too.

*TALLY_EVENTS_DIR*
	The vendor's tables, which add native events, and presets that are made of
	them.

# SIGNALS

Overflows use SIGRTMIN+2. Its handler is installed by the first overflow or
profile, and stays.

# SEE ALSO

*libtally*(3), *tally-list*(1), *PAPI_library_init*(3), *papi_avail*(1)
