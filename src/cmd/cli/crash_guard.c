#include "cmd/cli/crash_guard.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>

#include "base/util.h"

static sigjmp_buf escape;

static void on_fault(int number)
{
    siglongjmp(escape, 1);
}

/* The descriptor that the next open() will give. */
static int next_descriptor(void)
{
    GUARD(fd_close) int fd = open("/", O_PATH | O_CLOEXEC);
    return fd;
}

static int call_or_escape(int (*call)(void), bool *crashed)
{
    if (sigsetjmp(escape, true) == 0)
        return call();
    *crashed = true;
    return -1;
}

int crash_guard_call(int (*call)(void), bool *crashed)
{
    int file = next_descriptor();
    struct sigaction before;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault}, &before);
    int rc = call_or_escape(call, crashed);
    sigaction(SIGSEGV, &before, NULL);
    if (*crashed)
        fd_close(&file);
    return rc;
}
