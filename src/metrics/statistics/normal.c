#include "metrics/statistics/normal.h"

#include <math.h>

#include "metrics/statistics/elementary.h"

#define ROOT_OF_TWO_PI 2.5066282746310002

double normal_tail(double z)
{
    double density = elementary_exp(-z * z / 2) / ROOT_OF_TWO_PI;
    double sum = z;
    if (z >= 3) {
        /* Laplace's continued fraction, which keeps its digits far out. */
        for (int k = 60; k > 0; k--)
            sum = z + k / sum;
        return density / sum;
    }
    double term = z;
    for (int k = 3; k < 100; k += 2) {
        term *= z * z / k;
        sum += term;
    }
    return 0.5 - density * sum;
}

double normal_quantile(double tail)
{
    double low = 0;
    double high = 38;
    for (int i = 0; i < 50; i++) {
        double middle = (low + high) / 2;
        *(normal_tail(middle) > tail ? &low : &high) = middle;
    }
    return high;
}

/* Half the incomplete beta function I(x; freedom / 2, 1 / 2), by its power series in x. */
static double student_tail(double t, int freedom)
{
    double x = freedom / (freedom + t * t);
    double beta = freedom % 2 ? M_PI : 2;
    double power = freedom % 2 ? __builtin_sqrt(x) : x;
    for (int k = 2 - freedom % 2; k < freedom; k += 2) {
        beta *= k / (k + 1.0);
        power *= x;
    }
    double sum = 0;
    double term = 1;
    for (int k = freedom; term > 1e-12; k += 2) {
        sum += term;
        term *= x * (k + 1) / (k + 2);
    }
    return power * __builtin_sqrt(1 - x) * sum / (freedom * beta);
}

double student_quantile(double tail, double freedom)
{
    /* The series slows as the freedom grows, and past 200 the result falls by only 1% more. */
    int whole = freedom > 200 ? 200 : freedom < 1 ? 1 : (int)freedom;
    double low = 1;
    double high = 1 / tail;
    for (int i = 0; i < 30; i++) {
        double middle = __builtin_sqrt(low * high);
        *(student_tail(middle, whole) > tail ? &low : &high) = middle;
    }
    return high;
}
