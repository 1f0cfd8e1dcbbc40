/* The normal distribution and Student's, written out because loading libm would slow every start.
 */
#pragma once

/* The chance of a standard normal value above z, for z from 0 up. */
double normal_tail(double z);
/* The z whose tail has this chance, from 1e-300 to 0.5. */
double normal_quantile(double tail);
/* The same for Student's t, for a tail up to 0.1. The freedom is rounded down, to at most 200. */
double student_quantile(double tail, double freedom);
