/* What only the CPU can add to a sample: its last branches, and the details of a load or store. */
#pragma once

#include "lib/counter/plan.h"

enum {
    ACCESS_LOADS = 1 << 0,
    ACCESS_STORES = 1 << 1,
};

struct hardware_request {
    uint64_t branches;      /* PERF_SAMPLE_BRANCH_ bits; 0 for no branch stack */
    unsigned accesses;      /* ACCESS_ bits, for which tally chooses the events */
    uint64_t least_latency; /* of the loads to sample, in cycles; 0 for the default */
    bool weights, phys_addresses;
    size_t branch_depth; /* how many branches the CPU keeps, once the plan is made; 0 if unknown */
};

struct setup;

/* Adds the words of --branch-filter. */
int hardware_parse_branches(struct hardware_request *request, const char *text,
                            struct tally_error *err);
bool hardware_wants_branches(const struct setup *setup);
/* The first flag that only perf events on the CPU can serve, or NULL. */
const char *hardware_flag(const struct setup *setup);
/* Checks the flags against each other, and adds the events for loads and stores. */
int hardware_choose_events(struct setup *setup, struct tally_error *err);
/* Once the plan is made: fails if no event can give the branches that are asked for. */
int hardware_check_plan(struct setup *setup, struct tally_error *err);
void hardware_configure(const struct setup *setup, struct member *member);
/* Returns an error if the request explains why the kernel refused the series, and else 0. */
int hardware_explain_refusal(const struct setup *setup, const struct series *series,
                             struct tally_error *err);
