/* Notes on a plan: which events are absent or substituted, and why. */
#pragma once

#include "base/notes.h"
#include "lib/counter/plan.h"

/* One line for each reason that events are absent, and one for each kind of fallback. */
void notes_add_plan(struct notes *notes, const struct plan *plan);
/* One line for each of these caveats that the series has, and one for its event's own. */
void notes_add_caveats(struct notes *notes, const struct series *series, unsigned caveats);
/* As notes_add_plan(), for an absence that shows only in the results. */
void notes_add_absence(struct notes *notes, const string_vec *events,
                       const struct absence *absence);

/* Appends the ways in which a series differs from the request, if any. */
void notes_describe_series(const struct series *series, struct buf *out);
/* "reason; fix" */
const char *absence_text(const struct absence *absence, struct arena *arena);
/* "not-supported", as in JSON. */
extern const char *const state_names[]; /* by state, and then NULL */
const char *state_name(enum tally_state state);
/* The reverse. A name that it does not know is taken for "counted". */
enum tally_state state_named(const char *name);
