/* Histograms of the addresses at which an event overflows, in the manner of profil(3). */
#include "lib/papi/overflow.h"

enum {
    SCALE_BITS = 17,     /* a scale of 1 << 17 gives each address its own bucket */
    CATCH_ALL_SCALE = 2, /* with no offset: one bucket for all that no other histogram takes */
    KNOWN_FLAGS = PAPI_PROFIL_RANDOM | PAPI_PROFIL_WEIGHTED | PAPI_PROFIL_COMPRESS |
                  PAPI_PROFIL_BUCKETS | PAPI_PROFIL_FORCE_SW,
};

static size_t bucket_size(int flags)
{
    return flags & PAPI_PROFIL_BUCKET_64 ? 8 : flags & PAPI_PROFIL_BUCKET_32 ? 4 : 2;
}

static void *find_bucket(const struct papi_watch *watch, uintptr_t address)
{
    size_t size = bucket_size(watch->histogram_flags);
    void *catch_all = NULL;
    for (int i = 0; i < watch->histogram_count; i++) {
        const PAPI_sprofil_t *histogram = &watch->histograms[i];
        uintptr_t start = (uintptr_t)histogram->pr_off;
        size_t buckets = histogram->pr_size / size;
        unsigned __int128 index =
            (unsigned __int128)(address - start) * histogram->pr_scale >> SCALE_BITS;
        if (buckets && !start && histogram->pr_scale == CATCH_ALL_SCALE)
            catch_all = histogram->pr_base;
        else if (address >= start && index < buckets)
            return (char *)histogram->pr_base + (size_t)index * size;
    }
    return catch_all;
}

/* A full bucket stays full. */
static uint64_t increased(struct papi_watch *watch, uint64_t count, uint64_t most, long long weight)
{
    int flags = watch->histogram_flags;
    if ((flags & PAPI_PROFIL_RANDOM) && rand_r(&watch->random_state) % 4 == 0)
        return count;
    if ((flags & PAPI_PROFIL_COMPRESS) && (uint64_t)rand_r(&watch->random_state) % 65536 < count)
        return count;
    return min_u64(add_saturating(count, flags & PAPI_PROFIL_WEIGHTED ? (uint64_t)weight : 1),
                   most);
}

void profil_add(struct papi_watch *watch, uintptr_t address, long long weight)
{
    void *bucket = find_bucket(watch, address);
    size_t size = bucket_size(watch->histogram_flags);
    if (bucket && size == 2)
        *(uint16_t *)bucket = (uint16_t)increased(watch, *(uint16_t *)bucket, UINT16_MAX, weight);
    else if (bucket && size == 4)
        *(uint32_t *)bucket = (uint32_t)increased(watch, *(uint32_t *)bucket, UINT32_MAX, weight);
    else if (bucket)
        *(uint64_t *)bucket = increased(watch, *(uint64_t *)bucket, UINT64_MAX, weight);
}

int PAPI_sprofil(PAPI_sprofil_t *histograms, int count, int handle, int code, int threshold,
                 int flags)
{
    if (threshold <= 0)
        return overflow_watch(handle, code, (struct papi_watch){threshold});
    if (flags & (PAPI_PROFIL_DATA_EAR | PAPI_PROFIL_INST_EAR))
        return fail(PAPI_ENOSUPP);
    if (!histograms || count <= 0 || (flags & ~KNOWN_FLAGS) ||
        __builtin_popcount((unsigned)(flags & PAPI_PROFIL_BUCKETS)) > 1)
        return fail(PAPI_EINVAL);
    for (int i = 0; i < count; i++)
        if (!histograms[i].pr_base && histograms[i].pr_size)
            return fail(PAPI_EINVAL);
    struct papi_watch watch = {threshold, flags & PAPI_PROFIL_FORCE_SW,
                               .histograms = calloc((size_t)count, sizeof *histograms),
                               .histogram_count = count, .histogram_flags = flags};
    if (!watch.histograms)
        return fail(PAPI_ENOMEM);
    memcpy(watch.histograms, histograms, (size_t)count * sizeof *histograms);
    return overflow_watch(handle, code, watch);
}

int PAPI_profil(void *buckets, unsigned size, vptr_t offset, unsigned scale, int handle, int code,
                int threshold, int flags)
{
    PAPI_sprofil_t histogram = {buckets, size, offset, scale};
    return PAPI_sprofil(&histogram, 1, handle, code, threshold, flags);
}
