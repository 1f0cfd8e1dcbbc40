#include "cli/cli.h"

int command_top(int argc, char **argv)
{
    struct tally_error err;
    error_write(&err, ENOSYS, "this version has no 'top' yet");
    return cli_fail(&err, NULL);
}
