#include "cli/cli.h"

int command_script(int argc, char **argv)
{
    struct tally_error err;
    error_write(&err, ENOSYS, "this version has no 'script' yet");
    return cli_fail(&err, NULL);
}
