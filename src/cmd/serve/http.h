/* The endpoints, on libevent's server. Each client's memory and time are bounded. */
#pragma once

#include <event2/event.h>

#include "cmd/serve/profile_requests.h"

/* Returns a listening socket or a negative errno, and appends its address to `bound`. */
int http_listen(const char *text, struct buf *bound, struct tally_error *err);

/* Takes ownership of the socket, even if it fails. After NULL, errno says why. */
struct http_server *http_new(struct event_base *base, int socket,
                             struct prometheus_exporter *exporter,
                             struct profile_requests *profiles);
void http_free(struct http_server *http);
/* Whether a client still waits for a profile, or for the rest of one. */
bool http_owes_profile(const struct http_server *http);
