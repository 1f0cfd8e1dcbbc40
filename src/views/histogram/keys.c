#include "views/histogram/keys.h"

#include <strings.h>

#include "base/buf.h"

enum {
    OF_SAMPLES = VIEW_MEMORY | VIEW_GROUP,
    OF_ALL = OF_SAMPLES | VIEW_BRANCHES,
};

const struct key_info histogram_key_info[HISTOGRAM_KEYS] = {
    [BY_FILE] = {"dso", "File", OF_SAMPLES},
    [BY_SYMBOL] = {"symbol", "Function", OF_SAMPLES},
    [BY_ADDRESS] = {"symoff", "Code", OF_SAMPLES},
    [BY_LINE] = {"srcline", "Line", OF_SAMPLES},
    [BY_FROM_FILE] = {"dso_from", "From file", VIEW_BRANCHES},
    [BY_FROM_SYMBOL] = {"symbol_from", "From function", VIEW_BRANCHES},
    [BY_FROM_ADDRESS] = {"addr_from", "From", VIEW_BRANCHES},
    [BY_FROM_LINE] = {"srcline_from", "From line", VIEW_BRANCHES},
    [BY_TO_FILE] = {"dso_to", "To file", VIEW_BRANCHES},
    [BY_TO_SYMBOL] = {"symbol_to", "To function", VIEW_BRANCHES},
    [BY_TO_ADDRESS] = {"addr_to", "To", VIEW_BRANCHES},
    [BY_TO_LINE] = {"srcline_to", "To line", VIEW_BRANCHES},
    [BY_COMMAND] = {"comm", "Command", OF_ALL},
    [BY_THREAD] = {"tid", "Thread", OF_ALL, SHOWN_AS_NUMBER},
    [BY_PROCESS] = {"tgid", "Process", OF_ALL, SHOWN_AS_NUMBER},
    [BY_SAMPLED_CPU] = {"cpu", "CPU", OF_ALL, SHOWN_AS_NUMBER},
    [BY_MISPREDICT] = {"mispredict", "Mispredicted", VIEW_BRANCHES},
    [BY_CYCLES] = {"cycles", "Cycles", VIEW_BRANCHES, SHOWN_AS_NUMBER},
    [BY_OPERATION] = {"op", "Access", VIEW_MEMORY},
    [BY_LEVEL] = {"mem", "Level", VIEW_MEMORY},
    [BY_SNOOP] = {"snoop", "Snoop", VIEW_MEMORY},
    [BY_TLB] = {"tlb", "TLB", VIEW_MEMORY},
    [BY_LOCKED] = {"locked", "Locked", VIEW_MEMORY},
    [BY_WEIGHT] = {"local_weight", "Weight", VIEW_MEMORY, SHOWN_AS_NUMBER},
    [BY_VARIABLE] = {"variable", "Variable", VIEW_MEMORY},
    [BY_DATA_SYMBOL] = {"symbol_daddr", "Data", VIEW_MEMORY},
    [BY_DATA_OBJECT] = {"dso_daddr", "Mapping", VIEW_MEMORY},
    [BY_DATA_ADDRESS] = {"daddr", "Address", VIEW_MEMORY, SHOWN_AS_HEX},
    [BY_PHYS_ADDRESS] = {"phys_daddr", "Physical address", VIEW_MEMORY, SHOWN_AS_HEX},
    [BY_SPACE] = {"", "", 0, SHOWN_AS_HEX},
    [BY_PLACE] = {"", "", 0, SHOWN_AS_HEX},
};

const char *histogram_view_flag(enum histogram_view view)
{
    static const char *const flags[] = {"-b", "--mem-mode", "--group", "--cache-lines"};
    return flags[__builtin_ctz(view)];
}

size_t histogram_key_position(const struct histogram_keys *keys, enum histogram_key key)
{
    size_t at = 0;
    while (at < keys->len && keys->items[at] != key)
        at++;
    return at;
}

static bool is_word(const char *at, size_t len, const char *word)
{
    return strlen(word) == len && strncasecmp(at, word, len) == 0;
}

static enum histogram_key find_key(enum histogram_view view, const char *at, size_t len)
{
    /* perf's `pid` is the thread. */
    if (is_word(at, len, "pid"))
        return BY_THREAD;
    bool of_branches = view == VIEW_BRANCHES;
    if (is_word(at, len, "sym") || is_word(at, len, "symbol"))
        return of_branches ? BY_TO_SYMBOL : BY_SYMBOL;
    if (is_word(at, len, "dso"))
        return of_branches ? BY_TO_FILE : BY_FILE;
    enum histogram_key key = 0;
    while (key < HISTOGRAM_KEYS && !(histogram_key_info[key].views & view &&
                                     is_word(at, len, histogram_key_info[key].name)))
        key++;
    return key;
}

static int refuse_key(enum histogram_view view, const char *at, size_t len, struct tally_error *err)
{
    GUARD(buf_fini) struct buf known = {0};
    array_each(info, histogram_key_info)
        if (info->views & view)
            buf_join(&known, ", ", info->name);
    if (known.failed)
        return error_oom(err);
    error_write(err, EINVAL, "%s cannot sort by '%.*s'", histogram_view_flag(view),
                (int)min_u64(len, 100), at);
    error_hint(err, "it takes %s", buf_text(&known));
    return -EINVAL;
}

int histogram_keys_add(struct histogram_keys *keys, enum histogram_view view, const char *text,
                       struct tally_error *err)
{
    if (view == VIEW_CACHE_LINES)
        return error_set_hint(err, EINVAL, "--mem-mode takes it", "--cache-lines takes no --sort");
    for (const char *at = text + strspn(text, ", "); *at; at += strspn(at, ", ")) {
        size_t len = strcspn(at, ", ");
        enum histogram_key key = find_key(view, at, len);
        if (key == HISTOGRAM_KEYS)
            return refuse_key(view, at, len, err);
        if (!histogram_has_key(keys, key))
            keys->items[keys->len++] = key;
        at += len;
    }
    return 0;
}

struct histogram_keys histogram_default_keys(enum histogram_view view)
{
    switch (view) {
    case VIEW_BRANCHES:
        return (struct histogram_keys){{BY_FROM_FILE, BY_FROM_ADDRESS, BY_TO_ADDRESS}, 3};
    case VIEW_MEMORY:
        return (struct histogram_keys){{BY_LEVEL, BY_DATA_OBJECT, BY_VARIABLE, BY_SYMBOL}, 4};
    case VIEW_CACHE_LINES: /* cache_lines.c sorts by the first three */
        return (struct histogram_keys){{BY_SPACE, BY_PLACE, BY_THREAD, BY_COMMAND, BY_DATA_ADDRESS,
                                        BY_DATA_OBJECT, BY_DATA_SYMBOL, BY_ADDRESS},
                                       8};
    default:
        return (struct histogram_keys){{BY_COMMAND, BY_FILE, BY_SYMBOL}, 3};
    }
}
