#include "sys/outname.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "base/text.h"

static uint64_t job_rank(void)
{
    /* The MPI launcher's come first: mpirun inside an allocation inherits one SLURM_PROCID. */
    static const char variables[][24] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                         "SLURM_PROCID"};
    array_each(variable, variables) {
        const char *value = getenv(*variable);
        uint64_t rank;
        if (value && text_to_u64(value, &rank))
            return rank;
    }
    return 0;
}

int outname_expand(const char *pattern, struct buf *name, struct tally_error *err)
{
    for (const char *at = pattern; *at; at++) {
        struct utsname host;
        if (at[0] != '%' || !at[1] || !strchr("hpr%", at[1]))
            buf_putc(name, *at);
        else if (*++at == '%')
            buf_putc(name, '%');
        else if (*at == 'p')
            buf_printf(name, "%d", getpid());
        else if (*at == 'r')
            buf_printf(name, "%" PRIu64, job_rank());
        else if (uname(&host) == 0)
            buf_puts(name, host.nodename);
    }
    return name->failed ? error_oom(err) : 0;
}
