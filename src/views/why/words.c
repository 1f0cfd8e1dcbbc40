#include "views/why/words.h"

#include "base/escape.h"
#include "symbols/image/demangle.h"
#include "views/why/why.h"

enum {
    MOST_FRAMES = 3,
    NAME_COLUMNS = 32,
    MOST_PEERS = 16,
    HEADLINE_COLUMNS = 40,
};

static const char *keep(struct arena *arena, const struct buf *text)
{
    arena->failed |= text->failed;
    return arena_strdup(arena, buf_text(text));
}

const char *words_time(struct arena *arena, uint64_t ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = (double)ns;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < ARRAY_LEN(units); unit++)
        value /= 1000;
    return ns ? arena_printf(arena, "%.*f %s",
                             !unit || value >= 99.95 ? 0
                             : value >= 9.995        ? 1
                                                     : 2,
                             value, units[unit])
              : "0";
}

const char *words_comm(const struct profile *profile, uint32_t node)
{
    while (profile->stacks.nodes.items[node].parent != NO_NODE)
        node = profile->stacks.nodes.items[node].parent;
    return profile_leaf(profile, node).name;
}

const char *words_stack(struct arena *arena, const struct profile *profile, uint32_t node,
                        size_t columns)
{
    const struct stack_node *nodes = profile->stacks.nodes.items;
    const char *text = "";
    bool has_own = false;
    size_t most = MOST_FRAMES;
    for (size_t count = 0; count < most && nodes[node].parent != NO_NODE;
         node = nodes[node].parent) {
        struct location_info location = profile_leaf(profile, node);
        bool is_system = location_is_system(&location);
        if (has_own && is_system)
            break;
        GUARD(buf_fini) struct buf longer = {0};
        name_fit(location_public_name(&location) ?: location.brief,
                 max_u64(count ? columns / 2 : columns, NAME_COLUMNS), &longer);
        buf_printf(&longer, "%s%s", count ? " > " : "", text);
        /* The program's own function is worth a long line. */
        if (count++ && has_own && escape_width(buf_text(&longer), longer.len) > columns)
            break;
        most += count == 2 && !has_own && !is_system; /* the call of a library comes on top */
        has_own |= !is_system;
        text = keep(arena, &longer);
    }
    return text;
}

/* The words of other runs of one program. */
struct peers {
    struct map runs_by_word;
    uint32_t count;
};

static void peers_fini(struct peers *peers)
{
    map_fini(&peers->runs_by_word);
}

static uint32_t runs_with(const struct peers *peers, const char *word)
{
    uint32_t runs = map_get(&peers->runs_by_word, hash_text(word));
    return runs == MAP_NONE ? 0 : runs;
}

/* Each run is a bit, so that a word counts once however often a run has it. */
static int find_peers(const struct timeline *timeline, const struct timeline_process *process,
                      struct peers *peers)
{
    vec_each(other, &timeline->processes) {
        if (other == process || !other->has_argv ||
            !streq(*other->argv.items, *process->argv.items))
            continue;
        vec_each(word, &other->argv)
            TRY(map_put(&peers->runs_by_word, hash_text(*word),
                        runs_with(peers, *word) | 1U << peers->count));
        if (++peers->count == MOST_PEERS)
            break;
    }
    return 0;
}

static bool is_common(const struct peers *peers, const char *word)
{
    return (uint32_t)__builtin_popcount(runs_with(peers, word)) > peers->count / 2;
}

enum brevity {
    EVERY_WORD,
    UNCOMMON_WORDS,
    UNCOMMON_OPERANDS,
};

/* False if no argument is left. */
static bool join_words(const struct timeline *timeline, const struct timeline_process *process,
                       const struct peers *peers, enum brevity brevity, struct buf *out)
{
    const char **words = process->argv.items;
    const char *slash = strrchr(*words, '/');
    buf_puts(out,
             slash && !strchr(*words, ' ') && (brevity || **words == '/') ? slash + 1 : *words);
    const char *comm = timeline->threads.items[process->leader].comm;
    if (!process->exec_time && !strstr(*words, comm))
        buf_printf(out, " (%s)", comm);
    bool has_argument = false;
    bool has_skipped = false;
    for (size_t i = 1; i < process->argv.len; i++) {
        bool is_option = *words[i] == '-' || (*words[i - 1] == '-' && !strchr(words[i - 1], '='));
        bool skips =
            (brevity == UNCOMMON_OPERANDS && is_option) || (brevity && is_common(peers, words[i]));
        if (!skips || !has_skipped)
            buf_printf(out, " %s", skips ? "..." : words[i]);
        has_skipped = skips;
        has_argument |= !skips;
    }
    return has_argument;
}

const char *words_command(struct arena *arena, const struct timeline *timeline,
                          const struct timeline_process *process, size_t columns)
{
    const char *best = "";
    GUARD(peers_fini) struct peers peers = {0};
    arena->failed |= find_peers(timeline, process, &peers) < 0;
    for (enum brevity brevity = EVERY_WORD; brevity <= UNCOMMON_OPERANDS; brevity++) {
        GUARD(buf_fini) struct buf line = {0};
        if (join_words(timeline, process, &peers, brevity, &line) || !brevity)
            best = arena_trimmed(arena, buf_text(&line), line.len);
        arena->failed |= line.failed;
        if (escape_width(best, strlen(best)) <= columns)
            return best;
    }
    GUARD(buf_fini) struct buf fitted = {0};
    name_fit(best, columns, &fitted);
    return keep(arena, &fitted);
}

struct cause_words words_cause(enum cause cause)
{
    static const struct cause_words words[] = {
        [CAUSE_THREAD] = {"thread", ""},
        [CAUSE_TIMER] = {"timer", "a timer"},
        [CAUSE_DISK] = {"disk", "the disk"},
        [CAUSE_INTERRUPT] = {"interrupt", "an interrupt: a timeout, a device or the network"},
        [CAUSE_OUTSIDER] = {"outside", "a task outside the target"},
        [CAUSE_NOT_TARGET] = {"outside", "something outside the target, or a timeout"},
        [CAUSE_UNKNOWN] = {"unknown", "something unknown"},
        [CAUSE_NONE] = {"none", "nothing, while the recording lasted"},
    };
    return words[cause];
}

void why_headline(const struct time_summary *summary, struct buf *out)
{
    static const char *const states[THREAD_STATES] = {"running", "waiting for a CPU", "blocked",
                                                      "unknown"};
    const struct timeline *timeline = summary->timeline;
    GUARD(arena_fini) struct arena arena = {0};
    uint64_t elapsed = timeline->end - timeline->start;
    uint64_t ns[THREAD_STATES] = {0};
    if (timeline->command != TIMELINE_NONE) {
        memcpy(ns, summary->path_ns, sizeof ns);
        bool has_ended = timeline->last_thread == TIMELINE_NONE ||
                         timeline->threads.items[timeline->last_thread].has_exited;
        buf_printf(out, has_ended ? "%s took %s" : "%s had run for %s when the recording ended",
                   words_command(&arena, timeline, &timeline->processes.items[timeline->command],
                                 HEADLINE_COLUMNS),
                   words_time(&arena, elapsed));
    } else {
        size_t active = 0;
        for (size_t i = 0; i < timeline->threads.len; i++) {
            if (!timeline->threads.items[i].in_target || summary->threads.items[i].is_idle)
                continue;
            active++;
            for (size_t state = 0; state < THREAD_STATES; state++)
                ns[state] += summary->threads.items[i].ns[state];
        }
        buf_printf(out, "In %s, ", words_time(&arena, elapsed));
        if (active)
            buf_printf(out, "%zu thread%s active", active, active == 1 ? " was" : "s were");
        else
            buf_puts(out, "every thread was idle");
    }
    uint64_t whole = ns[0] + ns[1] + ns[2] + ns[3];
    for (const char *separator = ":";; separator = ",") {
        size_t largest = 0;
        for (size_t state = 1; state < THREAD_STATES; state++)
            largest = ns[state] > ns[largest] ? state : largest;
        if (percent_of(ns[largest], whole) < 0.5)
            break;
        buf_printf(out, "%s %.0f%% %s", separator, percent_of(ns[largest], whole), states[largest]);
        ns[largest] = 0;
    }
    out->failed |= arena.failed;
}

void why_add_notes(const struct time_summary *summary, struct notes *notes)
{
    const struct timeline *timeline = summary->timeline;
    uint64_t elapsed = timeline->end - timeline->start;
    if (timeline->estimated_queued_ns > elapsed / 100)
        notes_add(notes,
                  "%s of the runnable time is an estimate: the kernel's sums, spread over the "
                  "waits whose wake-up was not seen",
                  words_time(&notes->arena, timeline->estimated_queued_ns));
    if (timeline->command != TIMELINE_NONE && summary->path_ns[STATE_UNKNOWN] > elapsed / 50)
        notes_add(notes,
                  "unknown time is %sfrom a task's exit until its waiter runs, which the kernel "
                  "does not record",
                  timeline->gaps.len || timeline->profile.damage ? "where records are missing, or "
                                                                 : "");
}
