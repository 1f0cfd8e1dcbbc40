/*
 * The statistics of a comparison: Student's interval for a trimmed mean of logarithms. It needs few
 * runs and resists outliers. A sample that is NaN was not measured.
 */
#pragma once

#include "base/vec.h"

typedef VEC(double) sample_vec;

struct sample_summary {
    size_t count, outliers;
    double median, mean, min, max;
    double spread; /* as in struct median_mad */
};

enum ratio_verdict {
    VERDICT_NO_DIFFERENCE,
    VERDICT_HIGHER,
    VERDICT_LOWER,
};

struct estimate {
    bool known;              /* each side had at least two samples */
    bool exact;              /* neither side varied, over enough runs to rule out chance */
    bool at_resolution;      /* the interval is within a tenth of a step of the count */
    double ratio, low, high; /* later / first; infinite for a rise from 0 */
    enum ratio_verdict verdict;
};

struct ratio_input {
    const sample_vec *first, *later;
    bool paired; /* samples of one index come from one round */
    double step; /* the least change that can be measured; 0 if only the samples can tell */
    double risk; /* the chance that the interval may miss the truth */
};

/* These return 0 or -ENOMEM. */
int estimate_summary(const sample_vec *samples, double step, struct sample_summary *summary);
int estimate_ratio(const struct ratio_input *input, struct estimate *estimate);

/* The risk to allow each interval, so that all of them hold together with 95% confidence. */
double estimate_risk(size_t comparisons);
/* Whether more runs would add little. `precision` is a share, such as 0.01. */
bool estimate_is_tight(const struct estimate *estimate, double precision);
const char *verdict_name(enum ratio_verdict verdict);
