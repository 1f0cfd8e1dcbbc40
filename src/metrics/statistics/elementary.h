/* exp() and log(), written out because loading libm would slow every start. */
#pragma once

double elementary_exp(double x);
/* For a finite x above 0. */
double elementary_log(double x);
