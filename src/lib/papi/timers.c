/* Real time is the wall clock's; virtual time is the calling thread's CPU time. */
#include "lib/api/cpu_access.h"
#include "lib/papi/hardware.h"
#include "sys/clock.h"

static long long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (long long)timespec_ns(time);
}

static long long cycles_in(clockid_t clock)
{
    int mhz = hardware_mhz();
    long long ns = now(clock);
    return mhz ? ns / 1000 * mhz + ns % 1000 * mhz / 1000 : fail(PAPI_ENOSUPP);
}

long long PAPI_get_real_nsec(void)
{
    return now(CLOCK_REALTIME);
}

long long PAPI_get_real_usec(void)
{
    return now(CLOCK_REALTIME) / 1000;
}

/* Arm's timer is far slower than its cores, so its own ticks serve only if their rate is unknown.
 */
long long PAPI_get_real_cyc(void)
{
    return CPU_TICKS_ARE_SHORT && hardware_mhz() ? cycles_in(CLOCK_MONOTONIC)
                                                 : (long long)cpu_ticks();
}

long long PAPI_get_virt_nsec(void)
{
    return now(CLOCK_THREAD_CPUTIME_ID);
}

long long PAPI_get_virt_usec(void)
{
    return now(CLOCK_THREAD_CPUTIME_ID) / 1000;
}

long long PAPI_get_virt_cyc(void)
{
    return cycles_in(CLOCK_THREAD_CPUTIME_ID);
}
