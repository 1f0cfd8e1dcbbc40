/* Notes on what a recording cannot show, and on how to make a better one. */
#pragma once

#include "trace/recorder/session.h"

/* Adds the notes whose text is final, so that a live view can show them before the end. */
void advice_add_running(struct recording *r);
/* Adds those for a file that ends while the recording goes on. */
void advice_add_at_switch(struct recording *r);
void advice_add_closing(struct recording *r);
