/* perf's --control protocol: commands on one descriptor, a five-byte reply to each on another. */
#pragma once

#include "base/bounds.h"
#include "base/error.h"

struct control {
    int commands, replies; /* -1 if absent */
    bool owned;
    char pending[LIMIT_CONTROL_LINE + 1];
    size_t len;
};

/* "fifo:CTL[,ACK]" or "fd:N[,M]"; NULL for no control. */
int control_open(struct control *control, const char *spec, struct tally_error *err);
void control_close(struct control *control);

/* Returns whether the command is known. `argument` is NULL if there is none. */
typedef bool control_handler(void *context, const char *command, const char *argument);

/* Handles what has arrived. Each command is answered: "ack" if it is known, else "nak". */
void control_serve(struct control *control, control_handler *handle, void *context);

/* The value of -D -1: the events stay off until --control enables them. */
enum {
    DELAY_UNTIL_ENABLED = -1
};

/* Fails if nothing could ever enable the events. `spec` is --control's argument, or NULL. */
int control_check_delay(int64_t delay_ms, const char *spec, struct tally_error *err);
