/* The child that runs libtraceevent for payloads.h. */
#pragma once

#include "views/script/payloads.h"

enum {
    DECODED_BYTES = 8 << 20,
    DECODER_OUT_OF_MEMORY = 3, /* an exit status */
};

/* The parent trusts none of it. */
struct decoded_payloads {
    volatile size_t count;
    char texts[DECODED_BYTES]; /* one after another, terminated */
};

/* The first byte of each text. */
enum decode_status {
    DECODED_TEXT = 't',
    DECODED_NO_FORMAT = 'f',
    DECODED_OUTSIDE = 'o', /* a field is not within the sample */
};

/* Decodes the payloads from `first` on, until there is no more room. Exits 0 unless it failed. */
_Noreturn void decoder_run(const struct payloads *payloads, size_t first);
