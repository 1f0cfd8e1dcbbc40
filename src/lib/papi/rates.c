/* PAPI_ipc() and its kin: each call gives the counts and times since the thread's previous one. */
#include "lib/papi/own_set.h"

enum {
    RATE_EVENTS = 3
};

struct papi_span {
    long long counts[RATE_EVENTS];
    long long real_ns, cpu_ns;
};

static __thread struct {
    struct papi_own_set set;
    int codes[RATE_EVENTS]; /* 0 after the last */
    long long real_ns, cpu_ns;
} rate;

static int start(const int codes[RATE_EVENTS])
{
    TRY(library_use(PAPI_LOW_LEVEL_INITED));
    TRY(own_set_create(&rate.set));
    for (size_t i = 0; i < RATE_EVENTS && codes[i]; i++)
        TRY(PAPI_add_event(rate.set.handle, codes[i]));
    memcpy(rate.codes, codes, sizeof rate.codes);
    return PAPI_start(rate.set.handle);
}

/* The first call for these events starts them, and gives an empty span. */
static int take_span(const int codes[RATE_EVENTS], struct papi_span *span, float *real_seconds,
                     float *cpu_seconds)
{
    if (!real_seconds || !cpu_seconds)
        return fail(PAPI_EINVAL);
    bool goes_on = own_set_is_running(&rate.set) && !memcmp(codes, rate.codes, sizeof rate.codes);
    TRY(goes_on ? PAPI_accum(rate.set.handle, span->counts) : start(codes));
    long long real_ns = PAPI_get_real_nsec();
    long long cpu_ns = PAPI_get_virt_nsec();
    span->real_ns = goes_on ? real_ns - rate.real_ns : 0;
    span->cpu_ns = goes_on ? cpu_ns - rate.cpu_ns : 0;
    rate.real_ns = real_ns;
    rate.cpu_ns = cpu_ns;
    *real_seconds = (float)span->real_ns / NS_PER_SEC;
    *cpu_seconds = (float)span->cpu_ns / NS_PER_SEC;
    return PAPI_OK;
}

static float ratio(long long count, long long per)
{
    return per ? (float)count / (float)per : 0;
}

static int take_millions(int code, float *rtime, float *ptime, long long *count, float *per_second)
{
    if (!count || !per_second)
        return fail(PAPI_EINVAL);
    struct papi_span span = {0};
    TRY(take_span((int[RATE_EVENTS]){code}, &span, rtime, ptime));
    *count = span.counts[0];
    *per_second = 1000 * ratio(*count, span.cpu_ns);
    return PAPI_OK;
}

int PAPI_flips_rate(int event, float *rtime, float *ptime, long long *flpins, float *mflips)
{
    if (event != PAPI_FP_INS && event != PAPI_VEC_SP && event != PAPI_VEC_DP)
        return fail(PAPI_ENOEVNT);
    return take_millions(event, rtime, ptime, flpins, mflips);
}

int PAPI_flops_rate(int event, float *rtime, float *ptime, long long *flpops, float *mflops)
{
    if (event != PAPI_FP_OPS && event != PAPI_SP_OPS && event != PAPI_DP_OPS)
        return fail(PAPI_ENOEVNT);
    return take_millions(event, rtime, ptime, flpops, mflops);
}

int PAPI_ipc(float *rtime, float *ptime, long long *ins, float *ipc)
{
    if (!ins || !ipc)
        return fail(PAPI_EINVAL);
    struct papi_span span = {0};
    TRY(take_span((int[RATE_EVENTS]){PAPI_TOT_INS, PAPI_TOT_CYC}, &span, rtime, ptime));
    *ins = span.counts[0];
    *ipc = ratio(*ins, span.counts[1]);
    return PAPI_OK;
}

int PAPI_epc(int event, float *rtime, float *ptime, long long *ref, long long *core, long long *evt,
             float *epc)
{
    if (!ref || !core || !evt || !epc)
        return fail(PAPI_EINVAL);
    TRY(library_use(PAPI_LOW_LEVEL_INITED));
    bool has_reference = PAPI_query_event(PAPI_REF_CYC) == PAPI_OK;
    int codes[RATE_EVENTS] = {event ?: PAPI_TOT_INS, PAPI_TOT_CYC,
                              has_reference ? PAPI_REF_CYC : 0};
    struct papi_span span = {0};
    TRY(take_span(codes, &span, rtime, ptime));
    *evt = span.counts[0];
    *core = span.counts[1];
    *ref = span.counts[2]; /* 0 is PAPI's word for a CPU without reference cycles */
    *epc = ratio(*evt, *core);
    return PAPI_OK;
}

int PAPI_rate_stop(void)
{
    bool was_running = own_set_is_running(&rate.set);
    own_set_destroy(&rate.set);
    return was_running ? PAPI_OK : fail(PAPI_ENOEVNT);
}
