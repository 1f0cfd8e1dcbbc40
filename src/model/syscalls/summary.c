#include "model/syscalls/summary.h"

void syscall_summary_fini(struct syscall_summary *summary)
{
    vec_each(row, &summary->calls) {
        durations_fini(&row->durations);
        vec_fini(&row->by_error);
    }
    vec_fini(&summary->calls);
    vec_fini(&summary->files);
    vec_fini(&summary->stacks);
    map_fini(&summary->by_number);
    map_fini(&summary->by_stack);
    interner_fini(&summary->by_file);
    arena_fini(&summary->arena);
}

static const char *name_of(struct syscall_summary *summary, uint32_t number)
{
    const char *known = syscall_type_of(summary->table, number)->name;
    if (known)
        return known;
    GUARD(buf_fini) struct buf name = {0};
    syscall_put_name(summary->table, number, &name);
    summary->arena.failed |= name.failed;
    return arena_strdup(&summary->arena, buf_text(&name));
}

static int count_errors(struct syscall_sum *row, unsigned error, uint64_t calls)
{
    row->errors += calls;
    vec_each(known, &row->by_error) {
        if (known->error == error) {
            known->calls += calls;
            return 0;
        }
    }
    return vec_push(&row->by_error, (struct error_count){error, calls});
}

static int add_time(void *context, const struct call_time_key *key, const struct call_time_sum *sum)
{
    struct syscall_summary *summary = context;
    if (!sum->calls)
        return 0;
    uint32_t index = map_get(&summary->by_number, key->number);
    if (index == MAP_NONE) {
        index = (uint32_t)summary->calls.len;
        TRY(vec_push(&summary->calls,
                     (struct syscall_sum){name_of(summary, key->number), key->number}));
        TRY(map_put(&summary->by_number, key->number, index));
    }
    struct syscall_sum *row = &summary->calls.items[index];
    row->calls += sum->calls;
    row->total_ns += sum->total_ns;
    if (key->error)
        TRY(count_errors(row, key->error, sum->calls));
    if (key->bucket == UNTIMED_BUCKET)
        return 0;
    uint64_t others = sum->calls - 1;
    TRY(durations_add(&row->durations, sum->max_ns));
    return others
               ? durations_add_many(&row->durations, (sum->total_ns - sum->max_ns) / others, others)
               : 0;
}

int syscall_summary_add(struct syscall_summary *summary, const struct call_head *call)
{
    struct call_time_key key = {call->number, (uint16_t)traced_call_error(summary->table, call),
                                call->flags & CALL_UNTIMED ? UNTIMED_BUCKET : 0};
    return add_time(summary, &key, &(struct call_time_sum){1, call->duration, call->duration});
}

static int add_file(void *context, uint32_t number, const char *name,
                    const struct call_file_sum *sum)
{
    struct syscall_summary *summary = context;
    if (!name) {
        summary->unfiled += sum->calls;
        return 0;
    }
    const struct file_sum *rows = summary->files.items;
    uint64_t hash = hash_text(name) + number;
    uint32_t index = interner_find(&summary->by_file, hash, i,
                                   rows[i].number == number && streq(rows[i].name, name));
    if (index == INTERNER_NONE) {
        index = (uint32_t)summary->files.len;
        TRY(vec_push(&summary->files, (struct file_sum){arena_strdup(&summary->arena, name),
                                                        name_of(summary, number), number}));
        TRY(interner_add(&summary->by_file, hash, index));
    }
    struct call_file_sum *total = &summary->files.items[index].sum;
    total->calls += sum->calls;
    total->errors += sum->errors;
    total->total_ns += sum->total_ns;
    total->results += sum->results;
    return 0;
}

int syscall_summary_collect(struct syscall_summary *summary, const struct syscall_tracer *tracer)
{
    return syscall_tracer_visit(tracer, &(struct sum_visitor){add_time, add_file, summary});
}

static int add_stack(struct syscall_summary *summary, struct stack_sum part)
{
    uint64_t key = (uint64_t)part.node << 32 | part.number;
    uint32_t index = map_get(&summary->by_stack, key);
    if (index == MAP_NONE) {
        part.call = name_of(summary, part.number);
        return map_put(&summary->by_stack, key, (uint32_t)summary->stacks.len)
                   ?: vec_push(&summary->stacks, part);
    }
    struct stack_sum *row = &summary->stacks.items[index];
    row->samples += part.samples;
    row->calls += part.calls;
    row->total_ns += part.total_ns;
    return 0;
}

int syscall_summary_add_stack(struct syscall_summary *summary, const struct call_head *call,
                              uint32_t pin)
{
    uint64_t weight = call->weight ?: 1;
    return add_stack(
        summary, (struct stack_sum){NULL, call->number, pin, 1, weight, weight * call->duration});
}

static int compare_calls(const void *left, const void *right)
{
    const struct syscall_sum *a = left;
    const struct syscall_sum *b = right;
    return COMPARE(b->total_ns, a->total_ns) ?: strcmp(a->name, b->name);
}

static int compare_errors(const void *left, const void *right)
{
    const struct error_count *a = left;
    const struct error_count *b = right;
    return COMPARE(b->calls, a->calls) ?: COMPARE(a->error, b->error);
}

static int compare_files(const void *left, const void *right)
{
    const struct file_sum *a = left;
    const struct file_sum *b = right;
    return COMPARE(b->sum.total_ns, a->sum.total_ns) ?: strcmp(a->name, b->name);
}

static int compare_stacks(const void *left, const void *right)
{
    const struct stack_sum *a = left;
    const struct stack_sum *b = right;
    return COMPARE(b->total_ns, a->total_ns) ?: COMPARE(a->node, b->node);
}

int syscall_summary_finish(struct syscall_summary *summary, const struct profile *profile)
{
    /* Two pins may have become one node. The rows are added again in place. */
    size_t count = summary->stacks.len;
    summary->stacks.len = 0;
    map_fini(&summary->by_stack);
    for (size_t i = 0; i < count; i++) {
        struct stack_sum row = summary->stacks.items[i];
        row.node = profile->pinned.items[row.node];
        TRY(add_stack(summary, row));
    }
    vec_sort(&summary->calls, compare_calls);
    vec_each(row, &summary->calls)
        vec_sort(&row->by_error, compare_errors);
    vec_sort(&summary->files, compare_files);
    vec_sort(&summary->stacks, compare_stacks);
    return summary->arena.failed ? -ENOMEM : 0;
}
