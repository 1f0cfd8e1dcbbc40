#include "cmd/serve/http.h"

#include <arpa/inet.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netinet/tcp.h>

#include "base/bounds.h"
#include "base/text.h"
#include "cmd/serve/exposition.h"

enum {
    ACCEPT_PAUSE_US = 100000,
};

/*
 * evhttp 2.1 limits neither its connections nor what it buffers while it replies, and each byte
 * restarts its timeout. So this file tracks each connection's stream too.
 */
struct http_client {
    struct http_server *http;
    struct bufferevent *stream; /* NULL if this slot is free */
    struct event *deadline;
    uint64_t last_use;  /* a sequence number of its last connection or request */
    bool wants_profile; /* in its last request */
};

struct http_server {
    struct prometheus_exporter *exporter;
    struct profile_requests *profiles;
    struct evhttp *server;
    struct http_client clients[LIMIT_CONNECTIONS];
    uint64_t uses;
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static bool parse_address(const char *text, union socket_address *address)
{
    const char *colon = strrchr(text, ':');
    size_t len = colon ? (size_t)(colon - text) : 0;
    bool v6 = len >= 2 && text[0] == '[' && text[len - 1] == ']';
    char host[INET6_ADDRSTRLEN] = "";
    uint64_t port;
    if (len >= sizeof host || !text_to_u64(colon ? colon + 1 : text, &port) || port > UINT16_MAX)
        return false;
    memcpy(host, text + v6, v6 ? len - 2 : len);
    if (v6) {
        address->v6 = (struct sockaddr_in6){AF_INET6, htons((uint16_t)port)};
        return inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1;
    }
    address->v4 = (struct sockaddr_in){AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
    return !len || streq(host, "localhost") || inet_pton(AF_INET, host, &address->v4.sin_addr) == 1;
}

static void print_address(const union socket_address *address, struct buf *out)
{
    char host[INET6_ADDRSTRLEN];
    if (address->any.sa_family == AF_INET6)
        buf_printf(out, "[%s]:%u", inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host),
                   ntohs(address->v6.sin6_port));
    else
        buf_printf(out, "%s:%u", inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host),
                   ntohs(address->v4.sin_port));
}

int http_listen(const char *text, struct buf *bound, struct tally_error *err)
{
    union socket_address address;
    if (!parse_address(text, &address))
        return error_set_hint(err, EINVAL, "as in 127.0.0.1:9753, [::1]:9753 or 0.0.0.0:9753",
                              "--listen takes a numeric address and a port, not '%.100s'", text);
    socklen_t size = address.any.sa_family == AF_INET6 ? sizeof address.v6 : sizeof address.v4;
    int on = 1;
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* Connections inherit TCP_NODELAY; without it a reply's tail waits 40 ms for an ACK. */
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0 ||
        bind(fd, &address.any, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, &address.any, &size) < 0) {
        fd_close(&fd);
        return error_set_hint(err, errno,
                              errno == EADDRINUSE ? "choose another port with --listen" : "",
                              "cannot listen on %.100s: %s", text, strerror(errno));
    }
    print_address(&address, bound);
    return fd;
}

/* evhttp clears a stream's callbacks when it is done with it. */
static bool is_open(const struct http_client *client)
{
    bufferevent_event_cb on_event = NULL;
    if (client->stream)
        bufferevent_getcb(client->stream, NULL, NULL, &on_event, NULL);
    return on_event != NULL;
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context)
{
    struct http_client *client = context;
    if (change->n_added && evbuffer_get_length(input) > (size_t)2 * LIMIT_REQUEST) {
        bufferevent_disable(client->stream, EV_READ);
        event_active(client->deadline, EV_TIMEOUT, 0);
    }
}

static void release(struct http_client *client)
{
    if (!client->stream)
        return;
    evbuffer_remove_cb(bufferevent_get_input(client->stream), on_input, client);
    profile_requests_drop(client->http->profiles, client->stream);
    if (is_open(client)) {
        client->http->exporter->connections_dropped++;
        bufferevent_trigger_event(client->stream, BEV_EVENT_READING | BEV_EVENT_TIMEOUT, 0);
    }
    event_del(client->deadline);
    bufferevent_decref(client->stream);
    client->stream = NULL;
}

static void on_deadline(int fd, short what, void *client)
{
    release(client);
}

static void renew(struct http_client *client, int seconds)
{
    client->last_use = ++client->http->uses;
    event_add(client->deadline, &(struct timeval){seconds});
}

/*
 * When all slots are taken, the least recently used is closed, so that idle clients cannot lock out
 * a scraper. One that waits for a profile is not idle.
 */
static struct bufferevent *on_connection(struct event_base *base, void *context)
{
    struct http_server *http = context;
    struct http_client *slot = http->clients;
    for (struct http_client *client = slot; client < http->clients + http->exporter->connections;
         client++) {
        if (!is_open(client)) {
            release(client);
            client->last_use = 0;
        } else if (profile_requests_has(http->profiles, client->stream)) {
            client->last_use = ++http->uses;
        }
        slot = client->last_use < slot->last_use ? client : slot;
    }
    release(slot);
    slot->stream = bufferevent_socket_new(base, -1, 0);
    if (!slot->stream)
        return NULL;
    bufferevent_incref(slot->stream);
    bufferevent_set_max_single_write(slot->stream, 1 << 20);
    evbuffer_add_cb(bufferevent_get_input(slot->stream), on_input, slot);
    slot->wants_profile = false;
    renew(slot, LIMIT_FIRST_REQUEST);
    return slot->stream;
}

static void on_accept_error(struct evconnlistener *listener, void *server);

static void resume_accepting(int fd, short what, void *listener)
{
    if (evconnlistener_enable(listener) < 0)
        on_accept_error(listener, NULL);
}

/* With no descriptor for a connection, the listener would stay readable and the loop spin. */
static void on_accept_error(struct evconnlistener *listener, void *server)
{
    if (event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume_accepting,
                        listener, &(struct timeval){0, ACCEPT_PAUSE_US}) == 0)
        evconnlistener_disable(listener);
}

static void make_room(struct http_server *http, const struct bufferevent *requester,
                      bool wants_profile)
{
    size_t unsent = 0;
    array_each(client, http->clients) {
        if (client->stream == requester) {
            client->wants_profile = wants_profile;
            renew(client, LIMIT_NEXT_REQUEST + (wants_profile ? LIMIT_PROFILE_SECONDS : 0));
        } else if (is_open(client)) {
            size_t own = evbuffer_get_length(bufferevent_get_output(client->stream));
            if (unsent + own > LIMIT_UNSENT)
                release(client);
            else
                unsent += own;
        } else {
            release(client);
        }
    }
}

static void free_page(const void *page, size_t size, void *context)
{
    free((void *)page);
}

static int add_page(struct prometheus_exporter *exporter, struct evbuffer *body)
{
    struct buf page = {0};
    struct tally_error err;
    if (exposition_scrape(exporter, &page, &err) < 0)
        exporter_fail(exporter, FAILED_READ, &err);
    else if (evbuffer_add_reference(body, page.data, page.len, free_page, NULL) == 0)
        return HTTP_OK;
    buf_fini(&page);
    return HTTP_INTERNAL;
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct http_server *http = context;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    bool profile = path && streq(path, PROFILE_PATH);
    make_room(http, evhttp_connection_get_bufferevent(evhttp_request_get_connection(request)),
              profile);
    if (profile) {
        profile_requests_take(http->profiles, request);
        return;
    }
    struct evbuffer *body = evhttp_request_get_output_buffer(request);
    bool metrics = path && streq(path, "/metrics");
    int status = metrics || (path && streq(path, "/")) ? HTTP_OK : HTTP_NOTFOUND;
    /* evhttp would send a body even for HEAD. */
    if (evhttp_request_get_command(request) == EVHTTP_REQ_GET) {
        if (metrics)
            status = add_page(http->exporter, body);
        else
            evbuffer_add_printf(body, "tally " TALLY_VERSION "; the counts are at /metrics%s\n",
                                http->profiles->profiler ? ", and profiles at " PROFILE_PATH : "");
    }
    evhttp_send_reply(request, status, NULL, NULL);
}

struct http_server *http_new(struct event_base *base, int socket,
                             struct prometheus_exporter *exporter,
                             struct profile_requests *profiles)
{
    struct http_server *http = calloc(1, sizeof *http);
    bool ready = http && (http->server = evhttp_new(base));
    for (size_t i = 0; ready && i < LIMIT_CONNECTIONS; i++) {
        struct http_client *client = &http->clients[i];
        *client = (struct http_client){http, .deadline = evtimer_new(base, on_deadline, client)};
        ready = client->deadline != NULL;
    }
    struct evhttp_bound_socket *bound =
        ready ? evhttp_accept_socket_with_handle(http->server, socket) : NULL;
    /* evhttp ignores a failure to add the listener to the loop, so try again and check. */
    if (!bound || evconnlistener_enable(evhttp_bound_socket_get_listener(bound)) < 0) {
        int code = errno;
        if (!bound)
            close(socket);
        http_free(http);
        errno = code;
        return NULL;
    }
    http->exporter = exporter;
    http->profiles = profiles;
    evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(bound), on_accept_error);
    evhttp_set_bevcb(http->server, on_connection, http);
    evhttp_set_gencb(http->server, on_request, http);
    evhttp_set_allowed_methods(http->server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_default_content_type(http->server, EXPOSITION_TYPE);
    evhttp_set_max_headers_size(http->server, LIMIT_REQUEST);
    evhttp_set_max_body_size(http->server, 0);
    evhttp_set_timeout(http->server, 2 * LIMIT_NEXT_REQUEST);
    return http;
}

bool http_owes_profile(const struct http_server *http)
{
    array_each(client, http->clients)
        if (client->wants_profile && is_open(client) &&
            (profile_requests_has(http->profiles, client->stream) ||
             evbuffer_get_length(bufferevent_get_output(client->stream))))
            return true;
    return false;
}

void http_free(struct http_server *http)
{
    if (!http)
        return;
    if (http->server)
        evhttp_free(http->server);
    array_each(client, http->clients) {
        release(client);
        if (client->deadline)
            event_free(client->deadline);
    }
    free(http);
}
