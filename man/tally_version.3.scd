tally_version(3)

# NAME

tally_version - the release of libtally that is running

# SYNOPSIS

```
#include <tally.h>

const char *tally_version(void);
```

# RETURN VALUE

A static string such as "0.1.0". With the shared library it may be later than
the release that the program was built against.

# SEE ALSO

*libtally*(3)
