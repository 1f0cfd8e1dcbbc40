/* libFuzzer's way in. usage: fuzz --target=NAME [LIBFUZZER OPTION]... [CORPUS]... */
#include <pthread.h>
#include <signal.h>

#include "base/hash.h"
#include "fuzz.h"

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const struct fuzz_target *target;

/* The decoder of tracepoints is a child so that it may crash, which is no finding. */
static void let_child_die(void)
{
    static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    array_each(number, signals)
        signal(*number, SIG_DFL);
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    target = fuzz_start(*argc > 1 ? after_prefix((*argv)[1], "--target=") ?: "" : "");
    pthread_atfork(NULL, NULL, let_child_die);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    /* From the bytes, so that an input is a plain file that tally itself can be given. */
    uint64_t hash = hash_word(hash_bytes(HASH_START + size, bytes, min_u64(size, 2048)));
    fuzz_run(target, bytes, size, (unsigned)(hash >> 32) % target->ways);
    return 0;
}
