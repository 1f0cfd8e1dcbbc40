tally_counters_describe(3)

# NAME

tally_counters_describe, tally_counters_note, tally_state_name - names, units and
reasons to show beside counts

# SYNOPSIS

```
#include <tally.h>

int tally_counters_describe(const struct tally_counters *counters,
                            size_t index, struct tally_event_info *info);
const char *tally_counters_note(const struct tally_counters *counters,
                                size_t index);
const char *tally_state_name(enum tally_state state);
```

# DESCRIPTION

*tally_counters_describe*() fills _info_ for the value at _index_ of a read. Set
its _size_ first. The call reads the counters and may allocate, so keep it out of
measured code.

```
struct tally_event_info {
    size_t size;       /* sizeof(struct tally_event_info) */
    const char *name;  /* these three live as long as the counters */
    const char *unit;  /* "" for a plain count */
    const char *scope; /* "task", "cpu" or "cgroup" */
    enum tally_state state;
    uint32_t reserved;
    char reason[512];  /* why there is no count, and the fix */
    char note[512];    /* how the count differs from what was asked */
};
```

_name_ is as it was typed, with *:u* added if only user mode could be counted.
_reason_ and _note_ may be empty.

*tally_counters_note*() returns the note at _index_, counting from 0. These are
the notes that *tally-stat*(1) would print under the table. They are valid until
the counters are closed.

# RETURN VALUE

*tally_counters_describe*() returns 0, or *-EINVAL* for a NULL argument, an
_index_ past the end, or an unset _size_. It returns *-ENOMEM*, *-EMFILE* or
*-ENFILE* if memory or file descriptors ran out.

*tally_counters_note*() returns NULL after the last line.

*tally_state_name*() returns "counted", "estimated", "never-scheduled",
"not-supported" or "not-permitted".

# SEE ALSO

*libtally*(3), *tally_counters_open*(3), *tally_counters_read*(3)
