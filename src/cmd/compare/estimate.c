#include "cmd/compare/estimate.h"

#include <math.h>

#include "metrics/statistics/moments.h"
#include "metrics/statistics/normal.h"

/* Of the 5% that is promised, the rest is kept for noise that is far from normal. */
#define SHARED_RISK 0.02
#define RANKED_PAIRS 20

static void samples_fini(sample_vec *samples)
{
    vec_fini(samples);
}

/* Copies the samples that were measured, and whose partners were, if there are partners. */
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

int estimate_summary(const sample_vec *samples, double step, struct summary *summary)
{
    GUARD(samples_fini) sample_vec own = {0};
    *summary = (struct summary){0, 0, NAN, NAN, NAN, NAN, NAN};
    TRY(gather(samples, NULL, &own));
    if (!own.len)
        return 0;
    struct moments all = moments_of(&own);
    struct middle middle = moments_middle(own.items, own.len);
    *summary =
        (struct summary){own.len, 0, middle.median, all.mean, all.min, all.max, middle.spread};
    vec_each(distance, &own)
        summary->outliers += *distance > OUTLIER_SPREADS * (summary->spread + step);
    return 0;
}

/* A trimmed mean, with the variance of that mean. */
struct centre {
    double value, variance, freedom;
};

/*
 * Tukey and McLaughlin's method. A fifth goes from each end, but less of a few samples: the middle
 * three of five often agree by chance where the noise has two levels. Ties hide up to a step of
 * noise, so that much is added.
 */
static struct centre find_centre(sample_vec *samples, double step)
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
    double freedom = (double)kept.count - 1;
    double squares = clamped.squares + (double)(count - 1) * step * step / 4;
    return (struct centre){kept.mean, squares / (freedom * (freedom + 1)), freedom};
}

/*
 * The centre of later - first. Pairs leave their sorted differences in `later`. Without pairs it is
 * Yuen's, with Welch's degrees of freedom.
 */
static struct centre find_shift(sample_vec *first, sample_vec *later, bool paired, double step)
{
    if (paired) {
        for (size_t i = 0; i < later->len; i++)
            later->items[i] -= first->items[i];
        return find_centre(later, step);
    }
    struct centre a = find_centre(first, step);
    struct centre b = find_centre(later, step);
    double variance = a.variance + b.variance;
    double parts = a.variance * a.variance / a.freedom + b.variance * b.variance / b.freedom;
    return (struct centre){b.value - a.value, variance,
                           parts > 0 ? variance * variance / parts + 1e-9 : a.freedom};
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

/* It errs by a hair, and in the direction that is asked for, so that a tie at 0 stays inside. */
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
 * Widens the bounds to Wilcoxon's, which the random order makes true for any noise. Student's are
 * too narrow where the trimming ends between two levels of it. Of few pairs, though, one outlier
 * would decide the ranks.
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

/* The most that chance does is a fair coin, which falls one way for each side: 2 in 2^runs. */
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

int estimate_ratio(const struct question *question, struct estimate *estimate)
{
    GUARD(samples_fini) sample_vec first = {0};
    GUARD(samples_fini) sample_vec later = {0};
    *estimate = (struct estimate){.ratio = NAN, .low = NAN, .high = NAN};
    TRY(gather(question->first, question->paired ? question->later : NULL, &first));
    TRY(gather(question->later, question->paired ? question->first : NULL, &later));
    if (first.len < 2 || later.len < 2)
        return 0;
    struct moments a = moments_of(&first);
    struct moments b = moments_of(&later);
    double step = question->step;
    if (step == 0)
        TRY(find_step(&first, &later, &step));

    /* Load multiplies a cost, so logarithms cancel it. A 0 has none, and then differences serve. */
    bool logarithms = a.min > 0 && b.min > 0;
    if (logarithms) {
        take_logarithms(&first);
        take_logarithms(&later);
        step = log(1 + step / (a.mean < b.mean ? a.mean : b.mean));
    }
    struct centre shift = find_shift(&first, &later, question->paired, step);
    estimate->known = true;
    estimate->exact = is_exact(&a, &b, question->risk);
    double margin = estimate->exact ? 0
                                    : student_quantile(question->risk / 2, shift.freedom) *
                                          sqrt(shift.variance);
    double changes[] = {shift.value - margin, shift.value, shift.value + margin};
    if (question->paired)
        widen_by_ranks(&later, question->risk, &changes[0], &changes[2]);
    estimate->at_resolution = changes[2] - changes[0] <= step / 5;
    if (changes[0] > 0 || changes[2] < 0)
        estimate->verdict = shift.value > 0 ? VERDICT_HIGHER : VERDICT_LOWER;

    double base = logarithms ? 0 : find_centre(&first, 0).value;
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

/* The width decides, and never whether the interval holds 1: to stop on that would favour chance.
 */
bool estimate_is_tight(const struct estimate *estimate, double precision)
{
    return estimate->at_resolution ||
           (isfinite(estimate->high) &&
            estimate->high - estimate->low <= 2 * precision * fabs(estimate->ratio));
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"no-difference", "higher", "lower"};
    return names[verdict];
}
