/* What waitid() says about a traced task. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* gVisor reports a tracee's stop as a death by this signal, which does not exist. */
static inline bool wait_info_hides_stop(const siginfo_t *info)
{
    return info->si_code == CLD_KILLED && info->si_status == 0x7f;
}

static inline bool wait_info_is_stop(const siginfo_t *info)
{
    return info->si_code == CLD_TRAPPED || info->si_code == CLD_STOPPED ||
           wait_info_hides_stop(info);
}
