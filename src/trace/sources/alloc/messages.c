#include "trace/sources/alloc/messages.h"

#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>

#include "base/bounds.h"
#include "stacks/native/arch.h"
#include "stacks/python/python.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "trace/sources/alloc/unseen.h"
#include "trace/sources/pause/procfs.h"

enum {
    MAPS_SHARE = 50, /* unless they must be read, they take one part in this many of the time */
    BATCH_BYTES = 1 << 20,
    ADDRESS_BITS = 57,
    MOST_PIDS = 1 << 22,
};

_Static_assert((int)ARCH_REGISTERS <= (int)CHANNEL_REGISTERS, "a message holds the registers");

static void sender_fini(struct sender *sender)
{
    mappings_fini(&sender->mappings);
    vec_fini(&sender->threads);
    map_fini(&sender->by_tid);
    *sender = (struct sender){0};
}

void alloc_reader_fini(struct alloc_reader *reader)
{
    vec_each(sender, &reader->senders)
        sender_fini(sender);
    vec_fini(&reader->senders);
    map_fini(&reader->by_pid);
    buf_fini(&reader->maps);
    buf_fini(&reader->snapshot);
    output_fini(&reader->output);
}

static int write_change(void *context, const struct sideband *change)
{
    struct alloc_reader *reader = context;
    int rc = output_sideband(&reader->output, change);
    reader->time = source_clock(reader->output.source);
    return rc;
}

/* The first thread comes first in the list, and ends last. */
static int end_sender(struct alloc_reader *reader, struct sender *sender)
{
    pid_t pid = sender->pid;
    int rc = 0;
    for (size_t i = 0; !rc && i < sender->threads.len; i++)
        rc = write_change(reader,
                          &(struct sideband){PERF_RECORD_EXIT, pid,
                                             sender->threads.items[sender->threads.len - 1 - i].tid,
                                             pid, pid});
    sender_fini(sender);
    return rc;
}

static struct sender *find_sender(const struct alloc_reader *reader, pid_t pid)
{
    uint32_t index = map_get(&reader->by_pid, (uint64_t)pid);
    struct sender *sender = index == MAP_NONE ? NULL : &reader->senders.items[index];
    return sender && sender->pid == pid ? sender : NULL;
}

static struct sender *add_sender(struct alloc_reader *reader, const struct alloc_message *message)
{
    uint32_t index = 0;
    while (index < reader->senders.len && reader->senders.items[index].pid)
        index++;
    struct sender *sender = vec_reach(&reader->senders, index);
    if (!sender || map_put(&reader->by_pid, (uint64_t)message->pid, index) < 0)
        return NULL;
    *sender = (struct sender){message->pid, message->program};
    return sender;
}

static int name_thread(struct alloc_reader *reader, struct sender *sender, pid_t tid,
                       const char *comm)
{
    pid_t pid = sender->pid;
    uint32_t index = map_get(&sender->by_tid, (uint64_t)tid);
    bool is_new = index == MAP_NONE;
    if (is_new) {
        index = (uint32_t)sender->threads.len;
        TRY(vec_push(&sender->threads, (struct sending_thread){tid}));
        TRY(map_put(&sender->by_tid, (uint64_t)tid, index));
        TRY(write_change(reader, &(struct sideband){PERF_RECORD_FORK, pid, tid, index ? pid : 0,
                                                    index ? pid : 0}));
    }
    struct sending_thread *thread = &sender->threads.items[index];
    if (!is_new && streq(thread->comm, comm))
        return 0;
    memcpy(thread->comm, comm, COMM_SIZE);
    return write_change(reader, &(struct sideband){PERF_RECORD_COMM, pid, tid, .comm = comm,
                                                   .is_exec = is_new && !index});
}

static int introduce(struct alloc_reader *reader, struct sender *sender,
                     const struct alloc_message *message)
{
    GUARD(fd_close) int fd = -1;
    char text[TASK_FILE_BYTES];
    struct task_state state;
    int rc = task_file_read(&fd, sender->pid, message->tid, "stat", text);
    TRY(error_if_shortage(NULL, rc));
    if (rc == 0 && task_state_parse(text, &state))
        sender->key = (struct python_key){state.layout.code_start, state.layout.code_end,
                                          state.layout.stack_start};
    char comm[COMM_SIZE] = "";
    TRY(proc_comm(sender->pid, comm));
    sender->is_known = true;
    if (message->flags & MESSAGE_OWN_MALLOC && !reader->own_malloc[0])
        memcpy(reader->own_malloc, comm, COMM_SIZE);
    return name_thread(reader, sender, sender->pid, comm);
}

static int read_mappings(struct alloc_reader *reader, struct sender *sender,
                         const struct alloc_message *message)
{
    uint64_t start = clock_now();
    buf_clear(&reader->maps);
    GUARD(fd_close) int fd = task_file_open(sender->pid, message->tid, "maps");
    int rc = fd < 0 ? fd : file_read_rest(fd, &reader->maps);
    uint64_t end = clock_now();
    sender->mappings_due = end + max_u64((end - start) * MAPS_SHARE, 20 * NS_PER_MS);
    /* A message may give any pid, such as its own in another namespace. */
    if (rc < 0 || !maps_have_segment(buf_text(&reader->maps), reader->segment))
        return error_if_shortage(NULL, rc);
    TRY(sender->is_known ? 0 : introduce(reader, sender, message));
    TRY(mappings_update(&sender->mappings, sender->pid, reader->maps.data, write_change, reader));
    /* The recorder opens the new files and finds an interpreter, while the process still waits. */
    return reader->output.builder.batch && reader->output.builder.maps_code ? reader->settle(reader)
                                                                            : 0;
}

static int copy_python(struct alloc_reader *reader, const struct sender *sender,
                       const struct alloc_message *message, struct sample *sample)
{
    if (!queue_find_python(&reader->output.source->queue, &sender->key, &reader->walk.layout))
        return 0;
    __atomic_store_n(&reader->channel->watched[sender->program % CHANNEL_WATCHED], 1,
                     __ATOMIC_RELAXED);
    struct remote memory = {message->tid};
    remote_begin(&memory, message->tid);
    python_walk_begin(&reader->walk, message->thread_pointer, sample->pid, sender->key.stack_start,
                      clock_now());
    buf_clear(&reader->snapshot);
    python_copy_frames(&reader->walk, &memory, &reader->snapshot);
    sample->snapshot = reader->snapshot.data;
    sample->snapshot_size = reader->snapshot.len;
    return reader->snapshot.failed ? -ENOMEM : 0;
}

static int write_sample_of(struct alloc_reader *reader, const struct alloc_message *message,
                           struct sample *sample)
{
    struct pause_output *output = &reader->output;
    if (!output->builder.batch && !batch_begin(&output->builder, &output->source->queue))
        return -ENOMEM;
    /* The kernel pads raw data so that it and its size fill whole words. */
    char raw[sizeof message->change + sizeof(uint32_t)] = {0};
    sample->raw = memcpy(raw, &message->change, sizeof message->change);
    sample->raw_size = sizeof raw;
    uint64_t time =
        min_u64(message->time - output->source->clock_offset, source_clock(reader->output.source));
    sample->time = reader->time = max_u64(reader->time, time);
    batch_add_sample(&output->builder, &output->on_cpu, sample, PERF_RECORD_MISC_USER);
    sample->raw = NULL;
    return output->builder.batch->len > BATCH_BYTES ? reader->settle(reader) : 0;
}

static bool is_sound(const struct alloc_message *message)
{
    const struct alloc_change *change = &message->change;
    if (change->kind >= ALLOC_KINDS || change->slot > NO_SLOT || message->pid <= 0 ||
        message->pid > MOST_PIDS ||
        (change->address | change->size | change->interval | change->old_address |
         change->old_size) >>
            ADDRESS_BITS)
        return false;
    return change->kind >= ALLOC_FREE ||
           (change->size && message->tid > 0 && message->tid <= MOST_PIDS &&
            message->stack_size <= CHANNEL_STACK_BYTES && message->caller &&
            !(message->caller >> ADDRESS_BITS));
}

static int take_allocation(struct alloc_reader *reader, struct sender *sender,
                           const struct alloc_message *message, bool is_waiting)
{
    if (sender && sender->program != message->program) {
        TRY(end_sender(reader, sender));
        sender = NULL;
    }
    sender = sender ?: add_sender(reader, message);
    if (!sender)
        return -ENOMEM;
    /* A thread that does not wait gets here first only if it overtook the one that does. */
    if (is_waiting ? message->flags & MESSAGE_NEW_CODE || clock_now() >= sender->mappings_due
                   : !sender->is_known && clock_now() >= sender->mappings_due)
        TRY(read_mappings(reader, sender, message));
    if (!sender->is_known) {
        reader->unplaced++;
        return 0;
    }
    TRY(name_thread(reader, sender, message->tid, message->comm));
    struct sample sample = {.ip = message->caller - 1,
                            .pid = (uint32_t)message->pid,
                            .tid = (uint32_t)message->tid,
                            .period = __atomic_load_n(&reader->is_enabled, __ATOMIC_RELAXED),
                            .register_abi = PERF_SAMPLE_REGS_ABI_64,
                            .registers = message->registers,
                            .stack = reader->stack,
                            .stack_size = message->stack_size};
    TRY(is_waiting ? copy_python(reader, sender, message, &sample) : 0);
    return write_sample_of(reader, message, &sample);
}

static int take_cell(struct alloc_reader *reader, const struct channel_cell *cell, bool is_waiting)
{
    struct alloc_message message = cell->message;
    __asm__ volatile("" ::: "memory"); /* what is checked is the copy */
    message.comm[COMM_SIZE - 1] = '\0';
    if (!is_sound(&message)) {
        reader->damaged++;
        return 0;
    }
    struct sender *sender = find_sender(reader, message.pid);
    if (message.change.kind < ALLOC_FREE) {
        memcpy(reader->stack, cell->stack, message.stack_size);
        return take_allocation(reader, sender, &message, is_waiting);
    }
    bool is_exec = message.change.kind == ALLOC_EXEC;
    if (!sender || !sender->is_known || (sender->program == message.program) == is_exec)
        return 0;
    uint32_t pid = (uint32_t)message.pid;
    TRY(write_sample_of(reader, &message, &(struct sample){.pid = pid, .tid = pid}));
    return is_exec ? end_sender(reader, sender) : 0;
}

struct ready_cell {
    uint64_t sequence;
    uint32_t index;
    bool is_awaited;
};

static int compare_cells(const void *left, const void *right)
{
    const struct ready_cell *a = left;
    const struct ready_cell *b = right;
    return COMPARE(a->sequence, b->sequence);
}

int alloc_reader_drain(struct alloc_reader *reader)
{
    struct channel *channel = reader->channel;
    struct ready_cell ready[CHANNEL_CELLS];
    int count = 0;
    uint64_t end = __atomic_load_n(&channel->sequence, __ATOMIC_SEQ_CST);
    for (uint32_t i = 0; i < CHANNEL_CELLS; i++) {
        int32_t state = __atomic_load_n(&channel->states[i], __ATOMIC_ACQUIRE);
        if (state >= 0)
            continue;
        ready[count] = (struct ready_cell){channel->cells[i].message.change.sequence, i,
                                           state == CELL_AWAITED};
        count += ready[count].sequence < end;
    }
    qsort(ready, (size_t)count, sizeof *ready, compare_cells);
    for (const struct ready_cell *cell = ready; cell < ready + count; cell++) {
        TRY(take_cell(reader, &channel->cells[cell->index], cell->is_awaited));
        __atomic_store_n(&channel->states[cell->index], CELL_FREE, __ATOMIC_RELEASE);
        if (cell->is_awaited)
            syscall(SYS_futex, &channel->states[cell->index], FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
    }
    return count;
}

static bool is_gone(pid_t pid)
{
    return kill(pid, 0) < 0 && errno == ESRCH;
}

int alloc_reader_sweep(struct alloc_reader *reader)
{
    array_each(state, reader->channel->states) {
        int32_t pid = __atomic_load_n(state, __ATOMIC_ACQUIRE);
        if (pid > 0 && find_sender(reader, pid) && is_gone(pid))
            __atomic_compare_exchange_n(state, &pid, CELL_FREE, false, __ATOMIC_SEQ_CST,
                                        __ATOMIC_RELAXED);
    }
    vec_each(sender, &reader->senders)
        sender->has_ended = sender->pid && sender->is_known && is_gone(sender->pid);
    TRY(alloc_reader_drain(reader)); /* their last messages */
    vec_each(sender, &reader->senders)
        TRY(sender->has_ended ? end_sender(reader, sender) : 0);
    return 0;
}

int alloc_reader_see_exec(struct alloc_reader *reader, pid_t pid)
{
    struct sender *sender = find_sender(reader, pid);
    if (!sender || !sender->is_known)
        return 0;
    struct alloc_message message = {.change.kind = ALLOC_EXEC, .time = clock_now()};
    TRY(write_sample_of(reader, &message,
                        &(struct sample){.pid = (uint32_t)pid, .tid = (uint32_t)pid}));
    return end_sender(reader, sender);
}
