/* The child that runs libtraceevent for payloads.h. */
#pragma once

#include "views/script/payloads.h"

enum {
    ANSWER_BYTES = 8 << 20,
};

/* The parent trusts none of it. */
struct answers {
    volatile size_t count;
    char texts[ANSWER_BYTES]; /* one after another, terminated */
};

/* How an answer begins. */
enum verdict {
    VERDICT_TEXT = 't',
    VERDICT_NO_FORMAT = 'f',
    VERDICT_OUTSIDE = 'o', /* a field is not within the sample */
};

/* Answers the holes from `first` on, until there is no more room. Exits 0 unless it failed. */
_Noreturn void decoder_run(const struct payloads *payloads, size_t first);
