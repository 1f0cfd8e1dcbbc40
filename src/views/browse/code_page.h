/* The browser's page with one function's source and instructions. */
#pragma once

#include "views/annotate/assembly.h"

/* A zeroed struct is closed. */
struct code_page {
    uint32_t location; /* of the function */
    bool source_only;  /* what the user has chosen; it is also shown if there is no assembly */
    bool unfolded;
    struct styled_rows rows;
    /* The recording as it was read again, with offsets. It is kept for the next function. */
    struct profile offsets;
    struct loader *loader;
    struct replay_options replay;
};

struct browser;

/* These return 0 or -ENOMEM. Any other failure is shown on the page. */

/* Opens the page for the function under the cursor. */
int code_page_open(struct browser *b);
/* Makes its rows again, after a change of the profile or of the view. */
int code_page_build(struct browser *b);
/* Handles a key that is not a movement. */
int code_page_press(struct browser *b, int key);

void code_page_draw(struct browser *b, int height);
void code_page_fini(struct code_page *page);
