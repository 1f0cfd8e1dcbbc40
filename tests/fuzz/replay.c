/* Runs a target on files, without libFuzzer. usage: fuzz-replay TARGET FILE... */
#include <stdio.h>

#include "fuzz.h"
#include "sys/file.h"

int main(int argc, char **argv)
{
    FILE *verdicts = fdopen(dup(STDOUT_FILENO), "w");
    CHECK(verdicts);
    const struct fuzz_target *target = fuzz_start(argc > 1 ? argv[1] : "");
    for (int i = 2; i < argc; i++) {
        GUARD(buf_fini) struct buf input = {0};
        int rc = file_read_all(AT_FDCWD, argv[i], &input);
        if (rc < 0) {
            fprintf(stderr, "cannot read %s: %s\n", argv[i], file_strerror(rc));
            return 2;
        }
        /* The name goes first, so that a crash leaves it as the last word. */
        fprintf(verdicts, "%s ", argv[i]);
        fflush(verdicts);
        bool accepted = false;
        for (unsigned way = 0; way < target->ways; way++)
            accepted |= fuzz_run(target, buf_text(&input), input.len, way);
        fputs(accepted ? "accepted\n" : "refused\n", verdicts);
    }
    return fclose(verdicts) != 0;
}
