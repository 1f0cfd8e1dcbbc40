/* The normal distribution. It is written out because loading libm would slow every start. */
#pragma once

/* The chance of a standard normal value above z, for z from 0 up. */
double normal_tail(double z);
/* The z whose tail has this chance, from 1e-300 to 0.5. */
double normal_quantile(double tail);
