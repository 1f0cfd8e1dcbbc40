/* The /metrics endpoint, on libevent's server. No client can hold more than a bounded share. */
#pragma once

#include <event2/event.h>

#include "cmd/serve/exporter.h"

/* Returns a listening socket or a negative errno, and appends its address to `bound`. */
int http_listen(const char *text, struct buf *bound, struct tally_error *err);

/* Takes the socket, even if it fails for want of memory and returns NULL. */
struct http *http_new(struct event_base *base, int socket, struct exporter *exporter);
void http_free(struct http *http);
