#include "cli/cli.h"

int command_annotate(int argc, char **argv)
{
    struct tally_error err;
    error_write(&err, ENOSYS, "this version has no 'annotate' yet");
    return cli_fail(&err, NULL);
}
