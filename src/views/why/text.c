/* One screen: the critical path, the waits, the threads and the processes. */
#include <inttypes.h>

#include "views/why/why.h"
#include "views/why/words.h"

enum {
    PATH_ROWS = 7,
    WAIT_ROWS = 4,
    THREAD_ROWS = 5,
    PROCESS_ROWS = 5,
    MOST_LEVELS = 6, /* of the number of running threads */
    LEAST_COLUMNS = 24,
    WAKEUP_NS = 50000, /* even an idle CPU may take this long to run a thread */
};

struct screen {
    const struct time_summary *summary;
    const struct timeline *timeline;
    const struct why_options *options;
    struct buf *out;
    uint64_t elapsed;
    bool has_unknown;  /* enough of the threads' time for a column */
    bool has_one_name; /* every thread has the same, so rows leave it out */
    struct arena arena;
    string_vec cells; /* of the table that is being made */
    size_t columns;
};

static void screen_fini(struct screen *screen)
{
    arena_fini(&screen->arena);
    vec_fini(&screen->cells);
}

static void add_line(struct screen *screen, enum style style, const char *text)
{
    look_text(&screen->options->look, style, text, screen->out);
    buf_putc(screen->out, '\n');
}

static void add_cells(struct screen *screen, const char *const *cells, size_t count)
{
    screen->columns = count;
    for (size_t i = 0; i < count; i++)
        screen->arena.failed |= vec_push(&screen->cells, cells[i]) < 0;
}

#define add_row(screen, ...) \
    add_cells(screen, (const char *[]){__VA_ARGS__}, ARRAY_LEN(((const char *[]){__VA_ARGS__})))

static struct table_value get_cell(void *context, size_t row, int field, struct buf *scratch)
{
    const struct screen *screen = context;
    return value_styled(value_text(screen->cells.items[row * screen->columns + (size_t)field]),
                        row ? STYLE_PLAIN : STYLE_FAINT);
}

/* The first row has the titles, and the first `figures` columns are numbers. */
static void end_table(struct screen *screen, const char *heading, size_t figures)
{
    struct table table = {get_cell, screen, screen->cells.len / screen->columns};
    for (size_t i = 0; i < screen->columns; i++)
        table_add(&table, (struct column){(int)i, .prefix = " ", .right = i < figures});
    if (table.rows > 1) {
        buf_putc(screen->out, '\n');
        add_line(screen, STYLE_STRONG, heading);
        table_to_text(&table, &screen->options->look, screen->out);
    }
    screen->cells.len = 0;
}

static const char *time_of(struct screen *screen, uint64_t ns)
{
    return words_time(&screen->arena, ns);
}

static const char *share_of(struct screen *screen, uint64_t part, uint64_t whole)
{
    return arena_printf(&screen->arena, "%.0f%%", percent_of(part, whole));
}

static size_t columns_left(const struct screen *screen, size_t taken)
{
    return max_u64(screen->options->width, taken + LEAST_COLUMNS) - taken;
}

static size_t most_rows(const struct screen *screen, size_t usual)
{
    return screen->options->rows ?: usual;
}

/* "redis: main > flush > fdatasync" */
static const char *place_of(struct screen *screen, uint32_t node, size_t columns)
{
    const struct profile *profile = &screen->timeline->profile;
    const char *comm = words_comm(profile, node);
    bool has_stack = profile->stacks.nodes.items[node].parent != NO_NODE;
    if (has_stack && screen->has_one_name)
        return words_stack(&screen->arena, profile, node, columns);
    columns = max_u64(columns, strlen(comm) + LEAST_COLUMNS) - strlen(comm) - 2;
    return arena_printf(&screen->arena, "%s%s%s", comm, has_stack ? ": " : "",
                        words_stack(&screen->arena, profile, node, columns));
}

/* Whether a deeper row has taken some of this one's time. */
static bool has_row_below(const struct screen *screen, const struct time_sums *rows,
                          const struct time_sum *row)
{
    const struct stack_node *nodes = screen->timeline->profile.stacks.nodes.items;
    vec_each(other, &rows->rows)
        for (uint32_t node = other->node;
             other->state == row->state && node != NO_NODE && node > row->node;)
            if ((node = nodes[node].parent) == row->node)
                return true;
    return false;
}

/* Whether most of a folded row never had a stack. */
static bool lacks_stack(const struct screen *screen, const struct time_sums *unfolded,
                        const struct time_sum *row)
{
    if (row->state == STATE_UNKNOWN ||
        screen->timeline->profile.stacks.nodes.items[row->node].parent != NO_NODE)
        return false;
    uint64_t ns = 0;
    vec_each(own, &unfolded->rows)
        ns += own->node == row->node && own->state == row->state ? own->ns : 0;
    return ns > row->ns / 2;
}

struct path_row {
    uint64_t ns;
    enum thread_state state;
    const char *place;
};

static int longest_first(const void *left, const void *right)
{
    const struct path_row *a = left;
    const struct path_row *b = right;
    return COMPARE(b->ns, a->ns) ?: strcmp(a->place, b->place);
}

/* Stacks that differ only in callers for which there is no room share a row. */
static size_t name_path_rows(struct screen *screen, const struct time_sums *folded, size_t most,
                             struct path_row *rows)
{
    size_t count = 0;
    for (size_t i = 0; i < min_u64(most, folded->rows.len); i++) {
        const struct time_sum *sum = &folded->rows.items[i];
        const char *suffix = lacks_stack(screen, &screen->summary->path, sum) ? " (no stack)"
                             : has_row_below(screen, folded, sum)             ? " (the rest)"
                                                                              : "";
        const char *place = arena_printf(
            &screen->arena, "%s%s",
            place_of(screen, sum->node, columns_left(screen, 28 + strlen(suffix))), suffix);
        struct path_row *row = rows;
        while (row < rows + count && (row->state != sum->state || !streq(row->place, place)))
            row++;
        count += row == rows + count;
        *row = (struct path_row){row->ns + sum->ns, sum->state, place};
    }
    qsort(rows, count, sizeof *rows, longest_first);
    return count;
}

static int add_path(struct screen *screen)
{
    size_t most = most_rows(screen, PATH_ROWS);
    GUARD(time_sums_fini) struct time_sums folded = {0};
    TRY(time_sums_fold(&screen->summary->path, &screen->timeline->profile,
                       screen->elapsed / (3 * most), &folded));
    struct path_row *rows = arena_new(&screen->arena, struct path_row, 3 * most);
    if (!rows)
        return -ENOMEM;
    size_t count = min_u64(most, name_path_rows(screen, &folded, 3 * most, rows));
    add_row(screen, "time", "share", "state", "where");
    uint64_t rest = screen->elapsed;
    for (size_t i = 0; i < count && (!i || rows[i].ns >= screen->elapsed / (15 * most)); i++) {
        add_row(screen, time_of(screen, rows[i].ns), share_of(screen, rows[i].ns, screen->elapsed),
                thread_state_name(rows[i].state), rows[i].place);
        rest -= rows[i].ns;
    }
    if (rest)
        add_row(screen, time_of(screen, rest), share_of(screen, rest, screen->elapsed), "",
                "all else");
    end_table(
        screen,
        screen->timeline->has_wakeups
            ? "Critical path: the chain of work and waits that set the elapsed time"
            : "Critical path, inferred: the chain of work and waits that set the elapsed time",
        2);
    return 0;
}

static int add_blame(struct screen *screen, const struct wait_site *site)
{
    GUARD(time_sums_fini) struct time_sums folded = {0};
    TRY(time_sums_fold(&site->blame, &screen->timeline->profile, site->total_ns / 6, &folded));
    for (size_t i = 0; i < min_u64(2, folded.rows.len); i++) {
        const struct time_sum *row = &folded.rows.items[i];
        if (i && row->ns < site->total_ns / 6)
            break;
        const char *who = words_cause(row->cause).text;
        if (row->cause == CAUSE_THREAD)
            who = arena_printf(
                &screen->arena, "%s, %s%s", place_of(screen, row->node, columns_left(screen, 46)),
                thread_state_name(row->state), row->is_inferred ? " (inferred)" : "");
        else if (row->node != NO_NODE)
            who = arena_printf(&screen->arena, "%s, %s", who,
                               words_comm(&screen->timeline->profile, row->node));
        add_line(screen, STYLE_ACCENT,
                 arena_printf(&screen->arena, "%14s %s %s",
                              share_of(screen, row->ns, site->total_ns),
                              row->cause == CAUSE_THREAD ? "waited for" : "ended by", who));
    }
    return 0;
}

static const char *if_exact(const struct screen *screen, const char *text)
{
    return screen->timeline->has_exact_times ? text : "-";
}

/* Each row is followed by lines of its own, so the columns have fixed widths. */
static int add_waits(struct screen *screen)
{
    static const char layout[] = "%8s %5s %7s %8s %8s %8s  %-9s %s";
    const struct time_summary *summary = screen->summary;
    struct arena *arena = &screen->arena;
    bool is_attached = screen->timeline->command == TIMELINE_NONE;
    size_t most = most_rows(screen, is_attached ? PATH_ROWS : WAIT_ROWS);
    for (size_t i = 0; i < min_u64(most, summary->waits.len); i++) {
        const struct wait_site *site = &summary->waits.items[i];
        bool is_minor =
            site->is_idle > summary->waits.items->is_idle || site->total_ns < screen->elapsed / 100;
        if (is_minor && !screen->options->rows)
            break;
        if (!i) {
            buf_putc(screen->out, '\n');
            add_line(screen, STYLE_STRONG,
                     "Waits, summed over threads; share is of those threads' time");
            add_line(screen, STYLE_FAINT,
                     arena_printf(arena, layout, "total", "share", "count", "median", "99th", "max",
                                  "kind", "where"));
        }
        const char *object = site->object   ? arena_printf(arena, " on %.40s", site->object)
                             : *site->entry ? arena_printf(arena, " (%.40s, no stack)", site->entry)
                                            : "";
        add_line(screen, STYLE_PLAIN,
                 arena_printf(arena, layout, time_of(screen, site->total_ns),
                              share_of(screen, site->total_ns, site->thread_ns),
                              if_exact(screen, arena_printf(arena, "%" PRIu64, site->count)),
                              if_exact(screen, time_of(screen, site->p50_ns)),
                              if_exact(screen, time_of(screen, site->p99_ns)),
                              if_exact(screen, time_of(screen, site->max_ns)),
                              wait_kind_name(site->kind),
                              arena_printf(arena, "%s%s",
                                           place_of(screen, site->node,
                                                    columns_left(screen, 61 + strlen(object))),
                                           object)));
        TRY(add_blame(screen, site));
    }
    return 0;
}

/* Threads with one name and one entry point, or all the idle ones. */
struct pool {
    const char *comm;
    struct thread_sum sum;
    size_t count;
    bool is_mixed;
};

struct pools {
    VEC(struct pool) all;
    struct map index;
};

static void pools_fini(struct pools *pools)
{
    vec_fini(&pools->all);
    map_fini(&pools->index);
}

static void pool_add(struct pool *pool, const struct pool *more)
{
    pool->is_mixed |= more->is_mixed || !streq(pool->comm, more->comm) ||
                      !streq(pool->sum.entry, more->sum.entry);
    pool->count += more->count;
    pool->sum.path_ns += more->sum.path_ns;
    for (size_t state = 0; state < THREAD_STATES; state++)
        pool->sum.ns[state] += more->sum.ns[state];
}

static uint64_t pool_weight(const struct pool *pool)
{
    return pool->sum.ns[STATE_RUNNING] + pool->sum.ns[STATE_RUNNABLE] + pool->sum.path_ns;
}

static int busiest_first(const void *left, const void *right)
{
    const struct pool *a = left;
    const struct pool *b = right;
    return COMPARE(a->sum.is_idle, b->sum.is_idle) ?: COMPARE(pool_weight(b), pool_weight(a));
}

static int find_pools(const struct screen *screen, struct pools *pools)
{
    for (size_t i = 0; i < screen->timeline->threads.len; i++) {
        const struct timeline_thread *thread = &screen->timeline->threads.items[i];
        struct pool own = {thread->comm, screen->summary->threads.items[i], 1};
        uint64_t key =
            own.sum.is_idle ? 0 : hash_word(hash_text(own.comm)) + hash_text(own.sum.entry);
        uint32_t index = map_get(&pools->index, key);
        if (thread->in_target && index < pools->all.len)
            pool_add(&pools->all.items[index], &own);
        else if (thread->in_target)
            TRY(vec_push(&pools->all, own)
                    ?: map_put(&pools->index, key, (uint32_t)pools->all.len - 1));
    }
    vec_sort(&pools->all, busiest_first);
    return 0;
}

static void add_thread_row(struct screen *screen, const char *running, const char *runnable,
                           const char *blocked, const char *unknown, const char *name)
{
    if (screen->has_unknown)
        add_row(screen, running, runnable, blocked, unknown, name);
    else
        add_row(screen, running, runnable, blocked, name);
}

static void add_pool(struct screen *screen, const struct pool *pool)
{
    const struct thread_sum *sum = &pool->sum;
    GUARD(buf_fini) struct buf name = {0};
    if (sum->is_idle || pool->is_mixed)
        buf_printf(&name, "%zu %s thread%s%s", pool->count, sum->is_idle ? "idle" : "other",
                   plural(pool->count), pool->is_mixed ? "" : ": ");
    else if (pool->count > 1)
        buf_printf(&name, "%zu x ", pool->count);
    if (!pool->is_mixed)
        buf_printf(&name, *sum->entry ? "%s (%.40s)" : "%s", pool->comm, sum->entry);
    screen->arena.failed |= name.failed;
    add_thread_row(screen, time_of(screen, sum->ns[STATE_RUNNING]),
                   time_of(screen, sum->ns[STATE_RUNNABLE]),
                   time_of(screen, sum->ns[STATE_BLOCKED]), time_of(screen, sum->ns[STATE_UNKNOWN]),
                   arena_strdup(&screen->arena, buf_text(&name)));
}

static int add_threads(struct screen *screen)
{
    GUARD(pools_fini) struct pools pools = {0};
    TRY(find_pools(screen, &pools));
    vec_each(pool, &pools.all)
        screen->has_unknown |= pool->sum.ns[STATE_UNKNOWN] / pool->count > screen->elapsed / 50;
    add_thread_row(screen, "running", "runnable", "blocked", "unknown", "thread (entry point)");
    size_t most = most_rows(screen, THREAD_ROWS);
    struct pool *all = pools.all.items;
    size_t active = pools.all.len - (pools.all.len && vec_last(&pools.all)->sum.is_idle);
    for (size_t i = most; i < active; i++)
        pool_add(&all[most - 1], &all[i]);
    for (size_t i = 0; i < pools.all.len; i++)
        if (i < most || i >= active)
            add_pool(screen, &all[i]);
    end_table(screen, "Threads", screen->columns - 1);
    return 0;
}

static void add_parallelism(struct screen *screen)
{
    const uint64_t *ns = screen->summary->by_running.items;
    size_t levels = screen->summary->by_running.len;
    size_t step = levels <= MOST_LEVELS ? 1 : (levels - 3) / (MOST_LEVELS - 2) + 1;
    GUARD(buf_fini) struct buf line = {0};
    for (size_t first = 0, next; first < levels; first = next) {
        next = min_u64(first + (first < 2 ? 1 : step), levels);
        uint64_t sum = 0;
        for (size_t level = first; level < next; level++)
            sum += ns[level];
        if (percent_of(sum, screen->elapsed) < 0.5)
            continue;
        buf_puts(&line, line.len ? ", " : " Threads running at once: ");
        buf_printf(&line, next - first > 1 ? "%zu to %zu" : "%zu", first, next - 1);
        buf_printf(&line, " for %s", share_of(screen, sum, screen->elapsed));
    }
    uint64_t unknown = screen->elapsed;
    vec_each(known, &screen->summary->by_running)
        unknown -= *known;
    if (line.len && percent_of(unknown, screen->elapsed) >= 0.5)
        buf_printf(&line, ", unknown for %s", share_of(screen, unknown, screen->elapsed));
    screen->arena.failed |= line.failed;
    if (line.len)
        add_line(screen, STYLE_PLAIN,
                 arena_printf(&screen->arena, "%s of the time", buf_text(&line)));
}

struct ranked_process {
    struct process_sum sum;
    const struct timeline_process *process;
};

static int longest_on_path_first(const void *left, const void *right)
{
    const struct process_sum *a = left;
    const struct process_sum *b = right;
    return COMPARE(b->path_ns, a->path_ns) ?: COMPARE(b->cpu_ns, a->cpu_ns);
}

static int add_processes(struct screen *screen)
{
    const struct timeline *timeline = screen->timeline;
    bool has_path = timeline->command != TIMELINE_NONE;
    struct ranked_process *ranked =
        arena_new(&screen->arena, struct ranked_process, timeline->processes.len + 1);
    if (!ranked)
        return -ENOMEM;
    size_t count = 0;
    for (size_t i = 0; i < timeline->processes.len; i++) {
        ranked[count] = (struct ranked_process){screen->summary->processes.items[i],
                                                &timeline->processes.items[i]};
        ranked[count].sum.path_ns *= has_path;
        count += ranked[count].process->in_target;
    }
    if (count < 2)
        return 0;
    qsort(ranked, count, sizeof *ranked, longest_on_path_first);
    add_row(screen, has_path ? "on path" : "", "CPU", "start", "duration", "command");
    size_t shown = min_u64(count, most_rows(screen, PROCESS_ROWS));
    struct process_sum rest = {0};
    for (const struct ranked_process *row = ranked; row < ranked + count; row++) {
        const struct timeline_process *process = row->process;
        if (row < ranked + shown)
            add_row(screen, has_path ? time_of(screen, row->sum.path_ns) : "",
                    time_of(screen, row->sum.cpu_ns),
                    time_of(screen, process->start - timeline->start),
                    time_of(screen, process->end - process->start),
                    words_command(&screen->arena, timeline, process, columns_left(screen, 39)));
        else
            rest = (struct process_sum){rest.cpu_ns + row->sum.cpu_ns,
                                        rest.path_ns + row->sum.path_ns};
    }
    if (shown < count)
        add_row(screen, has_path ? time_of(screen, rest.path_ns) : "", time_of(screen, rest.cpu_ns),
                "", "", arena_printf(&screen->arena, "%zu more", count - shown));
    end_table(screen, "Processes", 4);
    return 0;
}

static void add_shortage(struct screen *screen)
{
    uint64_t ns = screen->summary->path_ns[STATE_RUNNABLE];
    uint64_t count = screen->summary->path_stretches[STATE_RUNNABLE];
    if (ns <= screen->elapsed / 4)
        return;
    add_line(screen, STYLE_WARNING,
             ns / count >= WAKEUP_NS
                 ? "It is short of CPU: it was ready to run, and other tasks had the CPUs."
                 : arena_printf(&screen->arena,
                                "It switches too often: %" PRIu64
                                " times it waited for a CPU, for %s on average.",
                                count, time_of(screen, ns / count)));
}

int why_text(const struct time_summary *summary, const struct why_options *options, struct buf *out)
{
    const struct timeline *timeline = summary->timeline;
    GUARD(screen_fini)
    struct screen screen = {summary, timeline, options, out, timeline->end - timeline->start};
    screen.has_one_name = true;
    vec_each(thread, &timeline->threads)
        screen.has_one_name &= streq(thread->comm, timeline->threads.items->comm);
    GUARD(buf_fini) struct buf headline = {0};
    why_headline(summary, &headline);
    add_line(&screen, STYLE_STRONG, buf_text(&headline));
    if (timeline->command != TIMELINE_NONE) {
        add_shortage(&screen);
        TRY(add_path(&screen));
    }
    TRY(add_waits(&screen));
    TRY(add_threads(&screen));
    add_parallelism(&screen);
    TRY(add_processes(&screen));
    buf_putc(out, '\n');
    if (timeline->tick_ns)
        add_line(&screen, STYLE_FAINT,
                 arena_printf(&screen.arena,
                              "Running time is split among functions by a sample every %s.",
                              time_of(&screen, timeline->tick_ns)));
    vec_each(note, &timeline->profile.notes.lines)
        add_line(&screen, STYLE_WARNING, arena_printf(&screen.arena, "note: %s", *note));
    return screen.arena.failed || headline.failed ? -ENOMEM : 0;
}
