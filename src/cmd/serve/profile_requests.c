#include "cmd/serve/profile_requests.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/keyvalq_struct.h>
#include <poll.h>
#include <signal.h>

#include "base/text.h"
#include "sys/clock.h"

enum {
    DEFAULT_SECONDS = 30, /* as in Go's net/http/pprof */
    CHECK_US = 500000,
    STATUS_GONE = 410,
    STATUS_TOO_MANY = 429,
    STATUS_TOO_LATE = 504,
};

static struct bufferevent *stream_of(struct evhttp_request *request)
{
    return evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
}

static void send_error(struct evhttp_request *request, int status, const struct tally_error *err)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", "text/plain; charset=utf-8");
    evhttp_add_header(headers, "X-Go-Pprof", "1"); /* pprof then shows the text */
    if (evhttp_request_get_command(request) == EVHTTP_REQ_GET)
        evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s%s%s\n", err->message,
                            err->hint[0] ? "; " : "", err->hint);
    evhttp_send_reply(request, status, status == STATUS_TOO_MANY ? "Too Many Requests" : NULL,
                      NULL);
}

static void send_profile(struct evhttp_request *request, const struct buf *body)
{
    /* The format itself is gzip, so there is no Content-Encoding. */
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                      "application/octet-stream");
    evbuffer_add(evhttp_request_get_output_buffer(request), buf_text(body), body->len);
    evhttp_send_reply(request, HTTP_OK, NULL, NULL);
}

/* evhttp frees a request only after a reply, even if nobody will read it. */
static void give_up(struct profile_requests *requests, size_t slot, enum profile_outcome outcome)
{
    struct tally_error err;
    error_write(&err, ETIMEDOUT, "%s",
                outcome == OUTCOME_FAILED
                    ? "the profile was not ready in time"
                    : "the connection or the server ended before the profile");
    profiler_kill(&requests->profiler->jobs[slot]);
    requests->exporter->profiles.outcomes[outcome]++;
    if (outcome == OUTCOME_FAILED)
        exporter_fail(requests->exporter, FAILED_PROFILE, &err);
    struct evhttp_request *request = requests->pending[slot].request;
    requests->pending[slot].request = NULL;
    send_error(request, STATUS_TOO_LATE, &err);
}

/* evhttp notices a hang-up only when it reads or writes. */
static void check_pending(int fd, short what, void *context)
{
    struct profile_requests *requests = context;
    for (size_t slot = 0; slot < LIMIT_PROFILES; slot++) {
        const struct pending_profile *pending = &requests->pending[slot];
        if (!pending->request)
            continue;
        struct pollfd client = {bufferevent_getfd(stream_of(pending->request)), POLLRDHUP};
        if (poll(&client, 1, 0) > 0)
            give_up(requests, slot, OUTCOME_ABANDONED);
        else if (clock_now() > pending->due)
            give_up(requests, slot, OUTCOME_FAILED);
        else
            event_add(requests->check, &(struct timeval){0, CHECK_US});
    }
}

int profile_requests_init(struct profile_requests *requests, struct event_base *base,
                          struct prometheus_exporter *exporter, struct profiler *profiler)
{
    *requests = (struct profile_requests){exporter, profiler,
                                          .check = evtimer_new(base, check_pending, requests)};
    return requests->check ? 0 : -ENOMEM;
}

void profile_requests_fini(struct profile_requests *requests)
{
    for (size_t slot = 0; slot < LIMIT_PROFILES; slot++)
        if (requests->pending[slot].request)
            give_up(requests, slot, OUTCOME_ABANDONED);
    if (requests->check)
        event_free(requests->check);
}

/* Other parameters are ignored, as Go does, since a scraper may add its own to every request. */
static bool parse_seconds(struct evhttp_request *request, uint64_t *seconds)
{
    struct evkeyvalq query;
    const char *text = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
    bool is_valid = evhttp_parse_query_str(text ?: "", &query) == 0;
    const char *value = evhttp_find_header(&query, "seconds");
    *seconds = DEFAULT_SECONDS;
    is_valid = is_valid && (!value || text_to_u64(value, seconds));
    evhttp_clear_headers(&query);
    return is_valid && *seconds >= 1 && *seconds <= LIMIT_PROFILE_SECONDS;
}

/* Returns an HTTP status, and fills the error unless it is HTTP_OK. */
static int start(struct profile_requests *requests, struct evhttp_request *request,
                 struct tally_error *err)
{
    uint64_t seconds;
    if (!requests->profiler) {
        error_write(err, ENOENT, "profiles are off; start 'tally serve' with --profile");
        return HTTP_NOTFOUND;
    }
    if (!parse_seconds(request, &seconds)) {
        error_write(err, EINVAL, "the query must be seconds=N, with a whole number from 1 to %d",
                    LIMIT_PROFILE_SECONDS);
        return HTTP_BADREQUEST;
    }
    if (requests->is_ending) {
        error_write(err, EAGAIN, "tally was told to end");
        return HTTP_SERVUNAVAIL;
    }
    if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD) {
        send_profile(request, &(struct buf){0});
        return HTTP_OK;
    }
    struct profile_job *job;
    int rc = profiler_start(requests->profiler, seconds, &job, err);
    if (rc < 0)
        return rc == -EBUSY ? STATUS_TOO_MANY : HTTP_INTERNAL;
    requests->pending[job - requests->profiler->jobs] = (struct pending_profile){
        request, clock_now() + (seconds + LIMIT_PROFILE_DELAY) * NS_PER_SEC};
    bufferevent_disable(stream_of(request), EV_READ);
    check_pending(-1, 0, requests);
    return HTTP_OK;
}

static void refuse(struct profile_requests *requests, struct evhttp_request *request, int status,
                   const struct tally_error *err)
{
    bool failed = status == HTTP_INTERNAL;
    requests->exporter->profiles.outcomes[failed ? OUTCOME_FAILED : OUTCOME_REFUSED]++;
    if (failed)
        exporter_fail(requests->exporter, FAILED_PROFILE, err);
    send_error(request, status, err);
}

void profile_requests_take(struct profile_requests *requests, struct evhttp_request *request)
{
    struct tally_error err;
    int status = start(requests, request, &err);
    if (status != HTTP_OK)
        refuse(requests, request, status, &err);
}

static int status_of(int rc)
{
    return rc == -ESRCH ? STATUS_GONE : rc == -EAGAIN ? HTTP_SERVUNAVAIL : HTTP_INTERNAL;
}

void profile_requests_reply(struct profile_requests *requests)
{
    for (size_t slot = 0; requests->profiler && slot < LIMIT_PROFILES; slot++) {
        struct tally_error err;
        GUARD(buf_fini) struct buf body = {0};
        int rc = profiler_collect(requests->profiler, &requests->profiler->jobs[slot], &body, &err);
        struct evhttp_request *request = requests->pending[slot].request;
        if (rc == 0 || !request)
            continue;
        requests->pending[slot].request = NULL;
        if (rc < 0) {
            refuse(requests, request, status_of(rc), &err);
        } else {
            requests->exporter->profiles.outcomes[OUTCOME_SERVED]++;
            send_profile(request, &body);
        }
    }
}

static int find_slot(const struct profile_requests *requests, const struct bufferevent *stream)
{
    for (int slot = 0; slot < LIMIT_PROFILES; slot++)
        if (requests->pending[slot].request && stream_of(requests->pending[slot].request) == stream)
            return slot;
    return -1;
}

bool profile_requests_has(const struct profile_requests *requests, const struct bufferevent *stream)
{
    return find_slot(requests, stream) >= 0;
}

void profile_requests_drop(struct profile_requests *requests, const struct bufferevent *stream)
{
    int slot = find_slot(requests, stream);
    if (slot >= 0)
        give_up(requests, (size_t)slot, OUTCOME_ABANDONED);
}

void profile_requests_end(struct profile_requests *requests)
{
    requests->is_ending = true;
    for (size_t slot = 0; slot < LIMIT_PROFILES; slot++)
        if (requests->pending[slot].request)
            kill(requests->profiler->jobs[slot].pid, SIGTERM);
}
