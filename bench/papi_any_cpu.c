/*
 * PAPI refuses even software events on a CPU that libpfm does not know. This stands in front of
 * libpfm's function, and offers the raw PMU as the core one if no other has been seen before it.
 */
#include <dlfcn.h>
#include <perfmon/pfmlib.h>

pfm_err_t pfm_get_pmu_info(pfm_pmu_t pmu, pfm_pmu_info_t *output)
{
    static pfm_err_t (*real)(pfm_pmu_t, pfm_pmu_info_t *);
    static int has_core;
    if (!real)
        real = (__typeof__(real))dlsym(dlopen("libpfm.so.4", RTLD_LAZY), "pfm_get_pmu_info");
    pfm_err_t rc = real(pmu, output);
    if (rc != PFM_SUCCESS || !output->is_present)
        return rc;
    has_core |= output->type == PFM_PMU_TYPE_CORE;
    if (pmu == PFM_PMU_PERF_EVENT_RAW && !has_core)
        output->type = PFM_PMU_TYPE_CORE;
    return rc;
}
