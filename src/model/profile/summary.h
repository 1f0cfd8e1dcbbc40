/* What was recorded and how far to trust it, in the words that every view uses. */
#pragma once

#include "model/profile/profile.h"

/* "make -j8 on HOST (Linux 6.1, x86_64), 2.4 s"; nothing is escaped. */
void summary_origin(const struct profile *profile, struct buf *out);
/* "1585 samples of cpu-clock, standing for 1.587 s" */
void summary_event(const struct profile *profile, uint32_t event, struct buf *out);
/* "stacks 99.8% complete, 0.1% joined, 0.1% cut; 0 lost; 3.0% unnamed; kernel not sampled" */
void summary_trust(const struct profile *profile, uint32_t event, struct buf *out);
