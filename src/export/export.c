#include "export/export.h"

int export_pprof(const struct profile *profile, uint32_t event, struct buf *out)
{
    return -ENOSYS;
}

int export_firefox(const struct profile *profile, uint32_t event, struct buf *out)
{
    return -ENOSYS;
}
