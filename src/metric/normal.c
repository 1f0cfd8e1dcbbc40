#include "metric/normal.h"

#define ROOT_OF_TWO_PI 2.5066282746310002

/* e to the power of -x, for x from 0 up: a short series for a small part of x, then squaring. */
static double decay(double x)
{
    int halvings = 0;
    for (; x > 0.5 && halvings < 64; halvings++)
        x /= 2;
    double sum = 1;
    for (int k = 18; k > 0; k--)
        sum = 1 - sum * x / k;
    while (halvings--)
        sum *= sum;
    return sum;
}

double normal_tail(double z)
{
    double density = decay(z * z / 2) / ROOT_OF_TWO_PI;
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
