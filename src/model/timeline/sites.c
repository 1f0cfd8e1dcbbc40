#include "model/timeline/sites.h"

/*
 * Functions of the kernel and the C library that tell what is waited for, without their leading
 * underscores. A star matches any ending.
 */
static const struct {
    const char *name, *functions;
} kinds[] = {
    [WAIT_CHILD] = {"child", "pthread_join pthread_clockjoin* pthread_timedjoin* do_wait wait4 "
                             "waitpid waitid wait wait_for_vfork_done vfork posix_spawn*"},
    [WAIT_CONDITION] = {"condition", "pthread_cond_* pthread_barrier_wait"},
    [WAIT_DISK] = {"disk", "io_schedule* folio_wait_* wait_on_page_* jbd2_* vfs_fsync* do_fsync "
                           "submit_bio_wait blk_mq_* xfs_log_force* balance_dirty_pages* "
                           "ksys_sync fsync fdatasync sync msync io_getevents do_io_getevents"},
    [WAIT_LOCK] = {"lock", "futex_* do_futex lll_lock_wait* pthread_mutex_* pthread_rwlock_* "
                           "sem_wait sem_timedwait mutex_lock* rwsem_* flock locks_lock_* "
                           "fcntl_setlk do_semtimedop"},
    [WAIT_PIPE] = {"pipe", "pipe_read pipe_write pipe_wait* anon_pipe_* fifo_open eventfd_read"},
    [WAIT_SOCKET] = {"socket", "sock_recvmsg sock_sendmsg sock_read_iter sock_write_iter "
                               "sk_wait_data sk_stream_wait_* skb_wait_for_* unix_stream_* "
                               "unix_dgram_* unix_accept inet_csk_accept inet_stream_connect recv "
                               "recvfrom recvmsg send sendto sendmsg accept accept4 connect"},
    [WAIT_TERMINAL] = {"terminal", "n_tty_read n_tty_write"},
    [WAIT_TIMER] = {"timer", "do_nanosleep hrtimer_nanosleep timerfd_read* clock_nanosleep "
                             "nanosleep usleep sleep"},
    [WAIT_POLL] = {"poll", "ep_poll do_epoll_wait do_sys_poll do_select io_cqring_wait epoll_wait "
                           "epoll_pwait* poll ppoll select pselect"},
    [WAIT_SIGNAL] = {"signal", "sigsuspend do_sigtimedwait sigtimedwait sigwait* signalfd_read* "
                               "pause do_signal_stop ptrace_stop"},
    [WAIT_OTHER] = {"other", "read write readv writev pread64 pwrite64 syscall* ioctl"},
};

const char *wait_kind_name(enum wait_kind kind)
{
    return kinds[kind].name;
}

/* Without glibc's prefixes. Its length leaves out a symbol version or a compiler's suffix. */
static const char *plain_name(const char *name, size_t *len)
{
    static const char *const prefixes[] = {"GI_", "libc_"};
    name += strspn(name, "_");
    array_each(prefix, prefixes) {
        name = after_prefix(name, *prefix) ?: name;
        name += strspn(name, "_");
    }
    *len = strcspn(name, ".@");
    return name;
}

static bool is_listed(const char *list, const char *name, size_t len)
{
    while (*list) {
        size_t size = strcspn(list, " *");
        bool is_prefix = list[size] == '*';
        if ((is_prefix ? len >= size : len == size) && memcmp(list, name, size) == 0)
            return true;
        list += size + strspn(list + size, " *");
    }
    return false;
}

/* False if the function says nothing. */
static bool find_kind(const char *function, enum wait_kind *kind)
{
    size_t len;
    const char *name = plain_name(function, &len);
    for (*kind = 0; *kind <= WAIT_OTHER; ++*kind)
        if (is_listed(kinds[*kind].functions, name, len))
            return true;
    return false;
}

static bool is_interpreted(const struct location_info *location)
{
    return location->function && location->function->of_runtime;
}

bool location_is_system(const struct location_info *location)
{
    static const char files[] = "libc.so* libc-2.* libpthread* librt* ld-* libgcc_s* libstdc++* "
                                "libc++* libgomp* libomp* [vdso] libjvm.so libjava.so libnio.so "
                                "libnet.so libnode.so* libuv.so*";
    /* What is linked into the program itself: a static C library, and C++'s, Rust's and Go's. */
    static const char names[] =
        "__* _start _IO_* _dl_* _exit std::* core::* <std::* runtime.* runtime/* syscall.* "
        "internal/* sync.* os.* net.* time.* start_thread clone clone3";
    if (is_interpreted(location))
        return location->function->is_standard;
    return location->kind != LOCATION_CODE || location->in_kernel ||
           is_listed(files, location->file, strlen(location->file)) ||
           is_listed(names, location->name, strlen(location->name));
}

bool location_is_startup(const struct location_info *location)
{
    static const char names[] = "_start __libc_start_* start_thread clone clone3 __clone*";
    return !is_interpreted(location) && is_listed(names, location->name, strlen(location->name));
}

const char *location_public_name(const struct location_info *location)
{
    static const char *const names[][2] = {
        {"__pthread_clockjoin_ex", "pthread_join"},
        {"__new_sem_wait_slow", "sem_wait"},
        {"__pthread_mutex_unlock_usercnt", "pthread_mutex_unlock"},
    };
    array_each(pair, names)
        if (after_prefix(location->name, (*pair)[0]))
            return (*pair)[1];
    return NULL;
}

struct call_site call_site_of(const struct profile *profile, uint32_t node)
{
    const struct stack_node *nodes = profile->stacks.nodes.items;
    struct call_site site = {NO_NODE, WAIT_OTHER};
    uint32_t call = NO_NODE;
    for (; nodes[node].parent != NO_NODE; node = nodes[node].parent) {
        struct location_info location = profile_leaf(profile, node);
        enum wait_kind kind = WAIT_OTHER;
        bool is_telling = !is_interpreted(&location) && find_kind(location.name, &kind);
        /* A static C library's functions are known only by their names, so just the innermost. */
        if (!location_is_system(&location) && !(is_telling && site.node == call))
            return (struct call_site){call == NO_NODE ? node : call, site.kind, site.is_join};
        site.is_join |= is_telling && kind == WAIT_CHILD && strstr(location.name, "join");
        if (is_telling && kind < site.kind)
            site.kind = kind;
        if (location.kind == LOCATION_CODE && !location.in_kernel) {
            call = node;
            site.node = site.node == NO_NODE ? node : site.node;
        }
    }
    return (struct call_site){site.node == NO_NODE ? node : site.node, site.kind, site.is_join};
}
