#include "browse/browse.h"

bool browse_possible(void)
{
    return false;
}

int browse_profile(const struct profile *profile, const struct browse_options *options,
                   struct tally_error *err)
{
    return error_set(err, ENOSYS, "this version has no browser yet");
}
