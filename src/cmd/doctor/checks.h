/* What works here for this user, found by trying. Nothing on the machine is changed. */
#pragma once

#include "lib/event/event.h"

enum health {
    HEALTH_OK,
    HEALTH_LIMITED,
    HEALTH_FAILED,
    HEALTH_INFO, /* a fact that the other checks depend on */
};

struct check {
    const char *id, *title;
    enum health health;
    const char *detail; /* for a failure, its cause */
    const char *fix;    /* "" if there is none */
};

struct checkup {
    struct event_list list; /* its arena holds every string */
    VEC(struct check) checks;
};

/* The checkup must not be moved; call checkup_fini() even on failure. */
int checkup_run(struct checkup *checkup);
void checkup_fini(struct checkup *checkup);
