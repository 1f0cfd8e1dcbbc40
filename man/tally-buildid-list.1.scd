tally-buildid-list(1)

# NAME

tally-buildid-list - list the build IDs of the binaries in a recording

# SYNOPSIS

*tally buildid-list* [_OPTION_]...

# DESCRIPTION

Prints the build ID and the path of each binary that a recording names, sorted
by path. A binary whose ID the recording does not have is left out. The IDs say
which debug files give the recording its source lines on another machine.

# OPTIONS

*-i*, *--input* _FILE_
	By default perf.data, or a pipe on stdin if there is no such file; - is stdin.
	If _FILE_ is an ELF file, print its own ID.

*-H*, *--with-hits*
	Only the binaries that are in some sample's stack, with spaces where the ID
	is not known.

*-k*, *--kernel*
	Print the ID of the running kernel, and read no file.

# EXIT STATUS

0, or 125 on failure, as when the ELF file or the kernel has no build ID.

# EXAMPLES

```
tally buildid-list --with-hits
tally buildid-list -i /bin/sh
```

# SEE ALSO

*tally*(1), *tally-record*(1), *tally-report*(1)
