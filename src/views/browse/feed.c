#include "views/browse/feed.h"

#include <poll.h>

#include "sys/clock.h"

bool feed_wait(struct feed *feed, int keys, bool *hung_up)
{
    struct pollfd fds[2 + FEED_FDS] = {{keys, POLLIN},
                                       {feed->signals ? feed->signals->fd : -1, POLLIN}};
    for (size_t i = 0; i < FEED_FDS; i++)
        fds[2 + i] = (struct pollfd){feed->serve ? feed->fds[i] : -1, POLLIN};
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    sigdelset(&mask, SIGWINCH);
    uint64_t now = clock_now();
    struct timespec left = ns_timespec(feed->due > now ? feed->due - now : 0);
    ppoll(fds, ARRAY_LEN(fds), feed->due == UINT64_MAX ? NULL : &left, &mask);

    if (feed->signals)
        signals_drain(feed->signals, &feed->signal);
    if (hung_up)
        *hung_up = fds[0].revents & (POLLHUP | POLLERR | POLLNVAL);
    bool ready = clock_now() >= feed->due;
    for (size_t i = 0; i < FEED_FDS; i++)
        ready |= fds[2 + i].revents != 0;
    return ready;
}
