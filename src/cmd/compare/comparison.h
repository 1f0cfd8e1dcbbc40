/* What `tally compare` measures, its samples, and what they show. A zeroed struct is empty. */
#pragma once

#include "cmd/compare/estimate.h"
#include "cmd/compare/platform.h"
#include "lib/counter/notes.h"

/* The quantities that every comparison begins with. */
enum {
    WALL_TIME,
    CPU_TIME,
    PEAK_MEMORY,
    OWN_QUANTITIES,
};

struct compared_quantity {
    const char *name; /* as counted */
    const char *unit;
    double step;           /* as in struct ratio_input */
    bool asked;            /* the user named it, or it is the wall time */
    bool estimated;        /* in some run */
    struct absence absent; /* why some run gave no value */
};

/* One quantity of one command. */
struct quantity_samples {
    sample_vec samples; /* one for each round */
    struct sample_summary summary;
    struct estimate estimate; /* against the command's reference */
};

struct compared_command {
    const char *line;
    char label[32];
    bool saved; /* it is from the baseline */
    char *const *argv, *const *prepare;
    const char *prepare_line;
    const struct compared_command *reference; /* NULL if it is compared with nothing */
    struct quantity_samples *measures;        /* one for each quantity */
    uint64_t failures;
};

typedef VEC(struct compared_command) compared_command_vec;

/* --fail-above */
struct gate {
    const char *name;
    double percent;
    size_t quantity;
};

enum gate_state {
    GATE_PASSED,
    GATE_UNDECIDED, /* the interval reaches both sides of the limit */
    GATE_TRIPPED,
    GATE_UNMEASURED,
};

enum end_reason {
    ENDED_BY_RUNS,
    ENDED_BY_PRECISION,
    ENDED_BY_TIME,
    ENDED_BY_SIGNAL,
    ENDED_BY_FAILURE,
};

struct comparison {
    struct arena arena;
    struct notes notes;
    struct platform platform;
    VEC(struct compared_quantity) quantities;
    compared_command_vec commands, saved;
    VEC(struct gate) gates;
    const char *baseline; /* its path, or NULL */
    size_t rounds, warmups;
    size_t intervals; /* how many confidence intervals share the risk of error */
    uint64_t elapsed_ns;
    enum end_reason end_reason;
};

void comparison_fini(struct comparison *comparison);
/* Allocates a command's measures. Call it once all the quantities have been added. */
int comparison_add_measures(struct comparison *comparison, struct compared_command *compared);

/* Works out every estimate from the samples so far. */
int comparison_estimate(struct comparison *comparison);
/*
 * Whether the intervals are tight: those of the gates or, with no gate, of every quantity that was
 * asked for.
 */
int comparison_is_tight(struct comparison *comparison, double precision, bool *tight);
/* Computes the estimates and the summaries, and adds notes on how far they can be trusted. */
int comparison_finish(struct comparison *comparison);

enum gate_state gate_state(const struct gate *gate, const struct compared_command *command);
const char *gate_state_name(enum gate_state state);
/* The worst state of any gate for any command. */
enum gate_state comparison_gate_state(const struct comparison *comparison);
