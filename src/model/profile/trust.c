#include "model/profile/trust.h"

#include <inttypes.h>

double trust_share(uint64_t part, uint64_t whole)
{
    double percent = 100.0 * (double)part / (double)whole;
    if (part && percent < 0.1)
        return 0.1;
    return part < whole && percent > 99.9 ? 99.9 : percent;
}

void trust_describe(const uint64_t stacks[STACK_QUALITIES], uint64_t lost, uint64_t throttled,
                    struct buf *out)
{
    uint64_t unwound = stacks[STACK_COMPLETE] + stacks[STACK_JOINED];
    uint64_t checked = unwound + stacks[STACK_CUT];
    if (unwound || (checked && !stacks[STACK_UNCHECKED]))
        buf_printf(out, "stacks %.1f%% complete, %.1f%% joined, %.1f%% cut; ",
                   trust_share(stacks[STACK_COMPLETE], checked),
                   trust_share(stacks[STACK_JOINED], checked),
                   trust_share(stacks[STACK_CUT], checked));
    else if (checked)
        buf_printf(out, "stacks %.1f%% cut, the rest unchecked; ",
                   trust_share(checked, checked + stacks[STACK_UNCHECKED]));
    buf_printf(out, "%" PRIu64 " lost", lost);
    if (throttled)
        buf_printf(out, ", throttled %" PRIu64 " time%s", throttled, plural(throttled));
}
