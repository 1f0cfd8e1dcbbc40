/* The HTTP requests for profiles, each from its query to its reply. */
#pragma once

#include <event2/http.h>

#include "cmd/serve/profiler.h"

#define PROFILE_PATH "/debug/pprof/profile"

struct pending_profile {
    struct evhttp_request *request; /* NULL if nobody waits for this job */
    uint64_t due;
};

struct profile_requests {
    struct prometheus_exporter *exporter;
    struct profiler *profiler;                      /* NULL without --profile */
    struct pending_profile pending[LIMIT_PROFILES]; /* one for each of the profiler's jobs */
    struct event *check;
    bool is_ending;
};

/* Call profile_requests_fini() even on failure, and before the HTTP server is freed. */
int profile_requests_init(struct profile_requests *requests, struct event_base *base,
                          struct prometheus_exporter *exporter, struct profiler *profiler);
void profile_requests_fini(struct profile_requests *requests);

/* Replies now or later. Until then its connection reads nothing more. */
void profile_requests_take(struct profile_requests *requests, struct evhttp_request *request);
/* Call it after SIGCHLD. */
void profile_requests_reply(struct profile_requests *requests);
bool profile_requests_has(const struct profile_requests *requests,
                          const struct bufferevent *stream);
/* Call it before closing a connection. */
void profile_requests_drop(struct profile_requests *requests, const struct bufferevent *stream);
/* Cuts the profiles short, and refuses new ones. */
void profile_requests_end(struct profile_requests *requests);
