/* The child process that takes profiles, and what it and the server say to each other. */
#pragma once

#include "cmd/serve/profile_taker.h"

/* A request is a uint64_t of seconds, or 0 for a trial. SIGCHLD announces each answer. */
struct profile_answer {
    int rc;
    struct tally_error err;      /* if `rc` is negative; otherwise the profile is in the file */
    uint64_t cpu_ns, peak_bytes; /* of the worker so far */
};

/*
 * Answers the requests on the socket, until none has come for a while or its recording has to end.
 * It then shuts the socket for reading, so a request is either answered or cannot be sent.
 * It closes every other descriptor but the standard ones.
 */
void profile_worker_run(const struct profile_target *target, const struct profile_options *options,
                        int socket, int file);
