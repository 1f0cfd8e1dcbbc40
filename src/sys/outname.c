#include "sys/outname.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "sys/job.h"

int outname_expand(const char *pattern, struct buf *name, struct tally_error *err)
{
    for (const char *at = pattern; *at; at++) {
        struct utsname host;
        if (at[0] != '%' || !char_in(at[1], "hpr%"))
            buf_putc(name, *at);
        else if (*++at == '%')
            buf_putc(name, '%');
        else if (*at == 'p')
            buf_printf(name, "%d", getpid());
        else if (*at == 'r')
            buf_printf(name, "%" PRIu64, job_find().rank);
        else if (uname(&host) == 0)
            buf_puts(name, host.nodename);
    }
    return name->failed ? error_oom(err) : 0;
}
