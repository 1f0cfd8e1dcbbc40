#include "cmd/serve/serve.h"

#include "cmd/serve/exposition.h"
#include "cmd/serve/http.h"
#include "cmd/serve/textfile.h"
#include "io/sink.h"
#include "lib/counter/gauge.h"
#include "lib/counter/hotplug.h"
#include "target/launch/signals.h"

/* During a burst of changes, the cgroups are scanned at most this often. */
#define SETTLE_NS (10 * NS_PER_MS)

struct serve_loop {
    const struct serve_options *options;
    struct signals signals;
    struct prometheus_exporter exporter;
    struct event_base *base;
    VEC(struct event *) events;
    struct event *cgroups_changed, *cgroups_settled;
    struct profiler profiler;
    struct profile_requests profiles;
    struct http_server *http;
    int socket;
};

/* evhttp crashes if an allocation fails, so libevent's allocations end the process instead. */
static void *reallocate_or_exit(void *old, size_t size)
{
    void *memory = realloc(old, size);
    if (memory || !size)
        return memory;
    say("tally: out of memory");
    _exit(EXIT_TALLY_FAILED);
}

static void *allocate_or_exit(size_t size)
{
    return reallocate_or_exit(NULL, size);
}

static struct timeval ns_timeval(uint64_t ns)
{
    return (struct timeval){(time_t)(ns / NS_PER_SEC), (suseconds_t)(ns % NS_PER_SEC / 1000)};
}

static void on_signal(int fd, short what, void *context)
{
    struct serve_loop *server = context;
    int number = signals_next(&server->signals).number;
    if (number == SIGCHLD)
        profile_requests_reply(&server->profiles);
    else if (number)
        event_base_loopbreak(server->base);
}

static void on_uevent(int fd, short what, void *exporter)
{
    if (hotplug_notified(fd))
        exporter_follow_cpus(exporter);
}

static void on_cgroups_changed(int fd, short what, void *context)
{
    struct serve_loop *server = context;
    exporter_follow_cgroups(&server->exporter);
    struct timeval pause = ns_timeval(SETTLE_NS);
    event_add(server->cgroups_settled, &pause);
}

/* Waits for inotify or, if inotify could miss a change, for one second. */
static void await_cgroups(int fd, short what, void *context)
{
    struct serve_loop *server = context;
    event_add(server->cgroups_changed,
              server->exporter.finder.unwatched ? &(struct timeval){1} : NULL);
}

static void on_gauges_due(int fd, short what, void *set)
{
    gauges_poll(set);
}

static int write_textfile(struct serve_loop *server, struct tally_error *err)
{
    GUARD(buf_fini) struct buf page = {0};
    TRY(exposition_scrape(&server->exporter, &page, err));
    return textfile_write(server->options->textfile, &page, err);
}

static void on_textfile_due(int fd, short what, void *context)
{
    struct serve_loop *server = context;
    struct tally_error err;
    if (write_textfile(server, &err) < 0)
        exporter_fail(&server->exporter, FAILED_TEXTFILE, &err);
}

static struct event *new_event(struct serve_loop *server, int fd, short flags,
                               event_callback_fn call, void *context)
{
    struct event *event =
        event_new(server->base, fd, (short)(flags | (fd >= 0 ? EV_READ : 0)), call, context);
    if (!event || vec_push(&server->events, event) == 0)
        return event;
    event_free(event);
    return NULL;
}

/* Calls back whenever the descriptor is readable, or else once in each period. */
static int repeat(struct serve_loop *server, int fd, uint64_t period_ns, event_callback_fn call,
                  void *context)
{
    if (fd < 0 && !period_ns)
        return 0;
    struct event *event = new_event(server, fd, EV_PERSIST, call, context);
    struct timeval period = ns_timeval(period_ns);
    return event && event_add(event, period_ns ? &period : NULL) == 0 ? 0 : error_negate(errno);
}

static int add_events(struct serve_loop *server)
{
    struct prometheus_exporter *exporter = &server->exporter;
    struct counter_set *set = collector_set(&exporter->target);
    TRY(repeat(server, server->signals.fd, 0, on_signal, server));
    TRY(repeat(server, exporter->hotplug, 0, on_uevent, exporter));
    TRY(repeat(server, -1, gauges_period_ns(set), on_gauges_due, set));
    if (server->options->textfile)
        TRY(repeat(server, -1, server->options->interval_ms * NS_PER_MS, on_textfile_due, server));
    server->cgroups_changed = new_event(server, exporter->finder.fd, 0, on_cgroups_changed, server);
    server->cgroups_settled = new_event(server, -1, 0, await_cgroups, server);
    if (!server->cgroups_changed || !server->cgroups_settled)
        return -ENOMEM;
    await_cgroups(-1, 0, server);
    if (server->socket < 0)
        return 0;
    TRY(profile_requests_init(&server->profiles, server->base, exporter,
                              server->options->profiles ? &server->profiler : NULL));
    server->http = http_new(server->base, server->socket, exporter, &server->profiles);
    server->socket = -1;
    return server->http ? 0 : error_negate(errno);
}

/* Gives the clients what has been sampled so far. A second signal ends this too. */
static void send_last_profiles(struct serve_loop *server)
{
    struct event_base *base = server->base;
    profile_requests_end(&server->profiles);
    if (event_base_loopexit(base, &(struct timeval){LIMIT_LAST_REPLY}) < 0)
        return;
    while (http_owes_profile(server->http) && event_base_loop(base, EVLOOP_ONCE) == 0 &&
           !event_base_got_exit(base) && !event_base_got_break(base))
        continue;
}

static int run(struct serve_loop *server, const char *address, struct tally_error *err)
{
    const struct serve_options *options = server->options;
    if (options->profiles)
        TRY(profiler_init(&server->profiler, &server->exporter, &options->profile, err));
    int rc = add_events(server);
    if (rc < 0)
        return error_set(err, -rc, "cannot set up the event loop: %s", strerror(-rc));
    if (options->textfile) {
        TRY(write_textfile(server, err));
        say("tally: writing %s", options->textfile);
    }
    if (options->profiles)
        say("tally: profiles are at http://%s" PROFILE_PATH, address);
    if (options->listen)
        say("tally: serving http://%s/metrics", address);
    if (event_base_dispatch(server->base) < 0)
        return error_set(err, errno, "cannot wait: %s", strerror(errno));
    if (options->profiles)
        send_last_profiles(server);
    return options->textfile ? write_textfile(server, err) : 0;
}

/* The cheap steps that can fail come first, since there may be many events to open. */
static int start(struct serve_loop *server, struct serve_options *options, struct tally_error *err)
{
    GUARD(buf_fini) struct buf address = {0};
    TRY(signals_init(&server->signals, err));
    if (options->listen) {
        server->socket = http_listen(options->listen, &address, err);
        TRY(address.failed ? error_oom(err) : server->socket);
    }
    event_set_mem_functions(allocate_or_exit, reallocate_or_exit, free);
    server->base = event_base_new();
    if (!server->base)
        return error_set(err, errno, "cannot make an event loop: %s", strerror(errno));
    int rc = exporter_init(&server->exporter, &options->selection, &options->cgroups,
                           options->max_series, err);
    if (rc == 0)
        rc = run(server, buf_text(&address), err);
    profile_requests_fini(&server->profiles);
    http_free(server->http);
    profiler_fini(&server->profiler);
    vec_each(event, &server->events)
        event_free(*event);
    event_base_free(server->base);
    exporter_fini(&server->exporter);
    return rc;
}

int serve_run(struct serve_options *options, struct tally_error *err)
{
    struct serve_loop server = {.options = options, .socket = -1};
    int rc = start(&server, options, err);
    vec_fini(&server.events);
    fd_close(&server.socket);
    signals_fini(&server.signals);
    return rc;
}
