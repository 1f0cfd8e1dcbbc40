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
static double student_tail(double t, int dof)
{
    double x = dof / (dof + t * t);
    double beta = dof % 2 ? M_PI : 2;
    double power = dof % 2 ? sqrt(x) : x;
    for (int k = 2 - dof % 2; k < dof; k += 2) {
        beta *= k / (k + 1.0);
        power *= x;
    }
    double sum = 0;
    double term = 1;
    for (int k = dof; term > 1e-12; k += 2) {
        sum += term;
        term *= x * (k + 1) / (k + 2);
    }
    return power * sqrt(1 - x) * sum / (dof * beta);
}

double student_quantile(double tail, double dof)
{
    /*
     * The series converges slowly for many degrees of freedom, and beyond 200 the result changes by
     * under 1%.
     */
    int whole = dof > 200 ? 200 : dof < 1 ? 1 : (int)dof;
    double low = 1;
    double high = 1 / tail;
    for (int i = 0; i < 30; i++) {
        double middle = sqrt(low * high);
        *(student_tail(middle, whole) > tail ? &low : &high) = middle;
    }
    return high;
}
