#include "metrics/statistics/normal.h"

#include <math.h>

double normal_tail(double z)
{
    return erfc(z / M_SQRT2) / 2;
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
    double power = freedom % 2 ? sqrt(x) : x;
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
    return power * sqrt(1 - x) * sum / (freedom * beta);
}

double student_quantile(double tail, double freedom)
{
    /* The series slows as the freedom grows, and past 200 the result falls by only 1% more. */
    int whole = freedom > 200 ? 200 : freedom < 1 ? 1 : (int)freedom;
    double low = 1;
    double high = 1 / tail;
    for (int i = 0; i < 30; i++) {
        double middle = sqrt(low * high);
        *(student_tail(middle, whole) > tail ? &low : &high) = middle;
    }
    return high;
}
