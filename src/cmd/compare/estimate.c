#include "cmd/compare/estimate.h"

#include <math.h>

#include "metrics/statistics/moments.h"
#include "metrics/statistics/normal.h"

/* The promised error rate is 5%. The rest of it is a margin for noise that is far from normal. */
#define SHARED_RISK 0.02
#define RANKED_PAIRS 20

static void samples_fini(sample_vec *samples)
{
    vec_fini(samples);
}

/* Copies the samples that have a value. With `partners`, the partner must have one too. */
static int gather(const sample_vec *from, const sample_vec *partners, sample_vec *to)
{
    for (size_t i = 0; i < from->len; i++)
        if (isfinite(from->items[i]) &&
            (!partners || (i < partners->len && isfinite(partners->items[i]))))
            TRY(vec_push(to, from->items[i]));
    return 0;
}

static struct moments moments_of(const sample_vec *samples)
{
    struct moments moments = {0};
    vec_each(sample, samples)
        moments_add(&moments, *sample);
    return moments;
}

int estimate_summary(const sample_vec *samples, double step, struct sample_summary *summary)
{
    GUARD(samples_fini) sample_vec own = {0};
    *summary = (struct sample_summary){0, 0, NAN, NAN, NAN, NAN, NAN};
    TRY(gather(samples, NULL, &own));
    if (!own.len)
        return 0;
    struct moments all = moments_of(&own);
    struct median_mad middle = moments_median_mad(own.items, own.len);
    *summary = (struct sample_summary){own.len, 0,       middle.median, all.mean,
                                       all.min, all.max, middle.spread};
    vec_each(distance, &own)
        summary->outliers += *distance > OUTLIER_SPREADS * (summary->spread + step);
    return 0;
}

/* A trimmed mean, with the variance of that mean. */
struct trimmed_mean {
    double value, variance, dof;
};

/*
 * Tukey and McLaughlin's method. It trims a fifth from each end, but less from small samples,
 * because the middle three of five often agree by chance when the noise has two levels. Ties can
 * hide up to one step of noise, so that much variance is added.
 */
static struct trimmed_mean trimmed_mean_of(sample_vec *samples, double step)
{
    size_t count = samples->len;
    size_t cut = count < 4 ? 0 : min_u64(count / 5, (count - 4) / 3);
    moments_sort(samples->items, count);
    struct moments kept = {0};
    struct moments clamped = {0};
    for (size_t i = 0; i < count; i++) {
        size_t nearest = min_u64(max_u64(i, cut), count - cut - 1);
        moments_add(&clamped, samples->items[nearest]);
        if (nearest == i)
            moments_add(&kept, samples->items[i]);
    }
    double dof = (double)kept.count - 1;
    double squares = clamped.squares + (double)(count - 1) * step * step / 4;
    return (struct trimmed_mean){kept.mean, squares / (dof * (dof + 1)), dof};
}

/*
 * The trimmed mean of later - first. Paired samples leave their sorted differences in `later`.
 * Unpaired samples use Yuen's method with Welch's degrees of freedom.
 */
static struct trimmed_mean find_shift(sample_vec *first, sample_vec *later, bool paired,
                                      double step)
{
    if (paired) {
        for (size_t i = 0; i < later->len; i++)
            later->items[i] -= first->items[i];
        return trimmed_mean_of(later, step);
    }
    struct trimmed_mean a = trimmed_mean_of(first, step);
    struct trimmed_mean b = trimmed_mean_of(later, step);
    double variance = a.variance + b.variance;
    double parts = a.variance * a.variance / a.dof + b.variance * b.variance / b.dof;
    return (struct trimmed_mean){b.value - a.value, variance,
                                 parts > 0 ? variance * variance / parts + 1e-9 : a.dof};
}

/* How many averages of two sorted values, or of one with itself, are at most `limit`. */
static double count_averages(const sample_vec *sorted, double limit)
{
    double count = 0;
    for (size_t low = 0, end = sorted->len; low < end;) {
        if (sorted->items[low] + sorted->items[end - 1] <= 2 * limit)
            count += (double)(end - low++);
        else
            end--;
    }
    return count;
}

/*
 * Finds the Walsh average of that rank by bisection. It rounds in the given direction, so that a
 * tie at 0 stays inside the interval.
 */
static double find_average(const sample_vec *sorted, double rank, bool upwards)
{
    double low = sorted->items[0];
    double high = *vec_last(sorted);
    for (int i = 0; i < 60; i++) {
        double middle = (low + high) / 2;
        *(count_averages(sorted, middle) >= rank ? &high : &low) = middle;
    }
    return upwards ? high : low;
}

/*
 * Widens the bounds to Wilcoxon's, which hold for any noise because the order of runs is random.
 * Student's are too narrow when the trimming ends between two levels of noise. Small samples are
 * left alone, since one outlier would decide their ranks.
 */
static void widen_by_ranks(const sample_vec *differences, double risk, double *low, double *high)
{
    double n = (double)differences->len;
    if (n < RANKED_PAIRS)
        return;
    double averages = n * (n + 1) / 2;
    double reach = normal_quantile(risk / 2) * sqrt(averages * (2 * n + 1) / 12);
    double least = find_average(differences, averages / 2 - reach, false);
    double most = find_average(differences, averages / 2 + reach + 1, true);
    *low = least < *low ? least : *low;
    *high = most > *high ? most : *high;
}

/* The least distance between two samples that differ, or 0 if none do. */
static int find_step(const sample_vec *first, const sample_vec *later, double *step)
{
    GUARD(samples_fini) sample_vec all = {0};
    TRY(gather(first, NULL, &all));
    TRY(gather(later, NULL, &all));
    moments_sort(all.items, all.len);
    for (size_t i = 1; i < all.len; i++) {
        double gap = all.items[i] - all.items[i - 1];
        if (gap > 0 && (*step == 0 || gap < *step))
            *step = gap;
    }
    return 0;
}

/*
 * Whether neither side varied over so many runs that chance is ruled out. The worst case is a fair
 * coin that falls one way for each side, which has a probability of 2 in 2^runs.
 */
static bool is_exact(const struct moments *a, const struct moments *b, double risk)
{
    return a->min == a->max && b->min == b->max &&
           2 / (double)(1ULL << min_u64(a->count + b->count, 60)) <= risk / 2;
}

static void take_logarithms(sample_vec *samples)
{
    vec_each(sample, samples)
        *sample = log(*sample);
}

/* The ratio that a difference from `base` stands for. */
static double ratio_from(double base, double difference, bool may_be_negative)
{
    double ratio = difference == 0 ? 1 : 1 + difference / fabs(base);
    return ratio < 0 && !may_be_negative ? 0 : ratio;
}

int estimate_ratio(const struct ratio_input *input, struct estimate *estimate)
{
    GUARD(samples_fini) sample_vec first = {0};
    GUARD(samples_fini) sample_vec later = {0};
    *estimate = (struct estimate){.ratio = NAN, .low = NAN, .high = NAN};
    TRY(gather(input->first, input->paired ? input->later : NULL, &first));
    TRY(gather(input->later, input->paired ? input->first : NULL, &later));
    if (first.len < 2 || later.len < 2)
        return 0;
    struct moments a = moments_of(&first);
    struct moments b = moments_of(&later);
    double step = input->step;
    if (step == 0)
        TRY(find_step(&first, &later, &step));

    /*
     * Load multiplies a cost, so logarithms cancel it. If any sample is 0 or less, differences are
     * used.
     */
    bool logarithms = a.min > 0 && b.min > 0;
    if (logarithms) {
        take_logarithms(&first);
        take_logarithms(&later);
        step = log(1 + step / (a.mean < b.mean ? a.mean : b.mean));
    }
    struct trimmed_mean shift = find_shift(&first, &later, input->paired, step);
    estimate->known = true;
    estimate->exact = is_exact(&a, &b, input->risk);
    double margin =
        estimate->exact ? 0 : student_quantile(input->risk / 2, shift.dof) * sqrt(shift.variance);
    double changes[] = {shift.value - margin, shift.value, shift.value + margin};
    if (input->paired)
        widen_by_ranks(&later, input->risk, &changes[0], &changes[2]);
    estimate->at_resolution = changes[2] - changes[0] <= step / 5;
    if (changes[0] > 0 || changes[2] < 0)
        estimate->verdict = shift.value > 0 ? VERDICT_HIGHER : VERDICT_LOWER;

    double base = logarithms ? 0 : trimmed_mean_of(&first, 0).value;
    double *ratios[] = {&estimate->low, &estimate->ratio, &estimate->high};
    for (int i = 0; i < 3; i++) {
        double change = changes[i];
        *ratios[i] = logarithms ? exp(change) : ratio_from(base, change, a.min < 0 || b.min < 0);
    }
    return 0;
}

double estimate_risk(size_t comparisons)
{
    return SHARED_RISK / (double)max_u64(comparisons, 1);
}

/* Only the width counts. Stopping when the interval excludes 1 would inflate false positives. */
bool estimate_is_tight(const struct estimate *estimate, double precision)
{
    return estimate->at_resolution ||
           (isfinite(estimate->high) &&
            estimate->high - estimate->low <= 2 * precision * fabs(estimate->ratio));
}

const char *verdict_name(enum ratio_verdict verdict)
{
    static const char *const names[] = {"no-difference", "higher", "lower"};
    return names[verdict];
}
