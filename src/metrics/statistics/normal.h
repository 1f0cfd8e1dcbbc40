/* Tails and quantiles of the normal distribution and of Student's t. */
#pragma once

/* The probability that a standard normal value exceeds z. */
double normal_tail(double z);
/* The z whose upper tail has this probability, which may be from 1e-300 to 0.5. */
double normal_quantile(double tail);
/*
 * The same for Student's t, for a tail up to 0.1. The degrees of freedom are rounded down, to at
 * most 200.
 */
double student_quantile(double tail, double dof);
