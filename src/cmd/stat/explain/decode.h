/* Decodes a raw event-select value, such as r43003c, into its fields. */
#pragma once

#include "lib/event/event.h"

struct decoded_field {
    const char *name;
    uint64_t value;
    const char *meaning; /* "" unless it is a bit that the kernel sets by itself */
};

struct decoded_event {
    VEC(struct decoded_field) fields;
    uint64_t unknown;       /* bits that no field covers */
    const char *equivalent; /* the same event in terms and modifiers */
    const char *known_as;   /* its name; NULL if it has none */
    bool has_control_bits;
};

/* Returns 1 with the result, 0 if the event is not of the form rNNN, or an error. */
int decode_raw(struct event_list *list, const struct resolved_event *event,
               const struct event_part *part, struct decoded_event *decoded,
               struct tally_error *err);
void decoded_fini(struct decoded_event *decoded);
