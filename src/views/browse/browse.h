/* The interactive browser for a profile, on a terminal. */
#pragma once

#include "model/profile/profile.h"

struct browse_options {
    uint32_t event;
    bool no_children;     /* order by self, and show no totals */
    double percent_limit; /* rows with a smaller share are left out */
    const struct replay_options
        *replay; /* to read it again for instructions; NULL if it cannot be */
};

/* Whether stdin and stdout are a terminal that can show it. */
bool browse_possible(void);
/* Returns when the user leaves. */
int browse_profile(const struct profile *profile, const struct browse_options *options,
                   struct tally_error *err);
