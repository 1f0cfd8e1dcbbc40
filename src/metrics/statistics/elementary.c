#include "metrics/statistics/elementary.h"

#define LOG_OF_TWO 0.6931471805599453

/* A short series for a small part of x, then squaring. */
double elementary_exp(double x)
{
    int halvings = 0;
    for (; __builtin_fabs(x) > 0.5 && halvings < 1100; halvings++)
        x /= 2;
    double sum = 1;
    for (int k = 18; k > 0; k--)
        sum = 1 + sum * x / k;
    while (halvings--)
        sum *= sum;
    return sum;
}

/* Powers of two are taken out, and the rest is twice the series of artanh. */
double elementary_log(double x)
{
    int twos = 0;
    for (; x > 1.5 && twos < 1100; twos++)
        x /= 2;
    for (; x < 0.75 && twos > -1100; twos--)
        x *= 2;
    double y = (x - 1) / (x + 1);
    double sum = 0;
    for (int k = 23; k > 0; k -= 2)
        sum = 1.0 / k + sum * y * y;
    return 2 * y * sum + twos * LOG_OF_TWO;
}
