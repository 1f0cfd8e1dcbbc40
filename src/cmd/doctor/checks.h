/* What works here for this user, found by trying. Nothing on the machine is changed. */
#pragma once

#include "lib/event/event.h"

enum check_status {
    CHECK_OK,
    CHECK_LIMITED,
    CHECK_FAILED,
    CHECK_INFO, /* a fact that the other checks depend on */
};

struct doctor_check {
    const char *id, *title;
    enum check_status status;
    const char *detail; /* for a failure, its cause */
    const char *fix;    /* "" if there is none */
};

struct doctor_report {
    struct event_list list; /* its arena holds every string */
    VEC(struct doctor_check) checks;
};

/* The report must not be moved; call doctor_report_fini() even on failure. */
int doctor_run_checks(struct doctor_report *report, struct tally_error *err);
void doctor_report_fini(struct doctor_report *report);
