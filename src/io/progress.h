/* A bar on stderr for work that takes long. It shows only on a terminal, and after a second. */
#pragma once

#include "base/util.h"

struct progress {
    bool wanted, shown;
    uint64_t next_draw;
};

void progress_start(struct progress *progress);
/* `share` is from 0 to 1, or negative if the end is not known. It reads the clock each time. */
void progress_show(struct progress *progress, double share, const char *text);
/* Call it before anything else is written to the terminal. A zeroed struct is hidden. */
void progress_hide(struct progress *progress);
