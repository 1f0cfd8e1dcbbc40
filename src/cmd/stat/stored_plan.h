/* A plan whose series are the events of a recording, so that its counts make the usual rows. */
#pragma once

#include "target/selection/selection.h"
#include "trace/perfdata/counts.h"

/* Fills the selection's plan from the first round. The reader must outlast it. */
int stored_plan_build(struct selection *selection, const struct count_reader *counts);
/* Takes over what the latest round says of each event, and sets `was_on` for each. */
void stored_plan_update(struct plan *plan, const struct count_reader *counts, bool *was_on);
