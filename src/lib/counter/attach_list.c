#include "lib/counter/attach_list.h"

#include "lib/counter/attach.h"
#include "sys/descendants.h"

void thread_listing_fini(struct thread_listing *listing)
{
    vec_fini(&listing->threads);
    vec_fini(&listing->ids);
}

static int add_thread(struct thread_listing *listing, pid_t pid, pid_t tid, struct tally_error *err)
{
    return vec_push(&listing->threads, (struct listed_thread){pid, tid}) < 0 ? error_oom(err) : 0;
}

/* Returns 1, or 0 if the process has ended. */
static int add_process(struct thread_listing *listing, pid_t pid, struct tally_error *err)
{
    GUARD(pid_vec_fini) pid_vec tids = {0};
    int rc = proc_threads_at_once(pid, &tids);
    /* It is listed even so, since it may have left children that are not. */
    if (rc == -ESRCH)
        return add_thread(listing, pid, pid, err);
    if (rc < 0)
        return error_set(err, -rc, "cannot list the threads of process %d: %s", pid, strerror(-rc));
    listing->complete &= rc > 0;
    vec_each(tid, &tids)
        TRY(add_thread(listing, pid, *tid, err));
    return 1;
}

static int add_named_thread(struct thread_listing *listing, pid_t tid, struct tally_error *err)
{
    struct proc_task task = {.pid = tid};
    TRY(error_if_shortage(err, proc_task(tid, &task)));
    return add_thread(listing, task.pid, tid, err);
}

static int update_ids(struct thread_listing *listing, const struct target *target)
{
    if (target_is_every_task(target)) {
        listing->ids.len = 0;
        return proc_processes(&listing->ids);
    }
    for (size_t i = listing->ids.len; i < attach_named_ids(target); i++)
        TRY(vec_push(&listing->ids, target->ids[i]));
    int complete = target->tree ? descendants_add(&listing->ids) : 1;
    listing->complete &= complete > 0;
    return complete;
}

int thread_listing_update(struct thread_listing *listing, const struct target *target,
                          struct tally_error *err)
{
    listing->threads.len = 0;
    listing->complete = true;
    int rc = update_ids(listing, target);
    if (rc < 0)
        return error_set(err, -rc, "cannot list /proc: %s", strerror(-rc));
    size_t kept = 0;
    vec_each(id, &listing->ids) {
        int running = target->kind == TARGET_PROCESSES ? add_process(listing, *id, err)
                                                       : add_named_thread(listing, *id, err);
        TRY(running);
        if (running || kept < attach_named_ids(target))
            listing->ids.items[kept++] = *id;
    }
    listing->ids.len = kept;
    return 0;
}
