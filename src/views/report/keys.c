#include "views/report/keys.h"

#include "base/escape.h"

static const struct {
    const char *name, *title;
    unsigned keep;
} key_table[SORT_KEYS] = {
    [KEY_COMM] = {"comm", "Command"},
    [KEY_PID] = {"pid", "    Pid:Command", KEEP_THREADS},
    [KEY_TID] = {"tid", "    Tid:Command", KEEP_THREADS},
    [KEY_TGID] = {"tgid", "   Tgid", KEEP_THREADS},
    [KEY_CPU] = {"cpu", "CPU", KEEP_CPUS},
    [KEY_FILE] = {"dso", "Shared Object"},
    [KEY_SYMBOL] = {"symbol", "Symbol"},
    [KEY_LINE] = {"srcline", "Source:Line", KEEP_LINES},
    [KEY_SOURCE] = {"srcfile", "Source File", KEEP_LINES},
};

bool keys_have(const struct sort_keys *keys, enum sort_key key)
{
    for (size_t i = 0; i < keys->len; i++)
        if (keys->items[i] == key)
            return true;
    return false;
}

int keys_parse(struct sort_keys *keys, const char *text, struct tally_error *err)
{
    *keys = (struct sort_keys){{KEY_COMM, KEY_FILE, KEY_SYMBOL}, *text == '+' ? 3 : 0};
    text += *text == '+';
    do {
        text += strspn(text, ", ");
        size_t len = strcspn(text, ", ");
        /* The rows are in that order anyway. */
        if (len == strlen("overhead") && after_prefix(text, "overhead")) {
            text += len;
            continue;
        }
        /* As in perf, any prefix of a key selects it. */
        enum sort_key key = 0;
        while (key < SORT_KEYS && (!len || strncasecmp(key_table[key].name, text, len) != 0))
            key++;
        if (key == SORT_KEYS)
            return error_set_hint(
                err, EINVAL,
                "the keys are comm, pid, tid, tgid, cpu, dso, sym, srcline and srcfile",
                "--sort has no key '%.*s'", (int)min_u64(len, 100), text);
        if (!keys_have(keys, key))
            keys->items[keys->len++] = key;
        text += len;
    } while (text[strspn(text, ", ")]);
    return 0;
}

unsigned keys_keep(const struct sort_keys *keys)
{
    unsigned keep = 0;
    for (size_t i = 0; i < keys->len; i++)
        keep |= key_table[keys->items[i]].keep;
    return keep;
}

const char *key_only_value(enum sort_key key, const struct filter *threads,
                           const struct filter *code)
{
    const string_vec *values = key == KEY_COMM     ? &threads->comms
                               : key == KEY_FILE   ? &code->files
                               : key == KEY_SYMBOL ? &code->symbols
                                                   : NULL;
    return values && values->len == 1 ? values->items[0] : NULL;
}

struct sort_keys keys_shown(const struct sort_keys *keys, const struct filter *threads,
                            const struct filter *code)
{
    struct sort_keys shown = {0};
    for (size_t i = 0; i < keys->len; i++)
        if (!key_only_value(keys->items[i], threads, code))
            shown.items[shown.len++] = keys->items[i];
    return shown.len ? shown : *keys;
}

const char *key_title(enum sort_key key)
{
    return key_table[key].title;
}

static int compare_symbols(const struct location_info *a, const struct location_info *b)
{
    return strcmp(a->name, b->name) ?: location_compare_files(a, b) ?: a->inlined - b->inlined;
}

int key_compare(enum sort_key key, const struct location_info *a, const struct location_info *b)
{
    switch (key) {
    case KEY_COMM:
        return strcmp(a->name, b->name);
    case KEY_PID:
    case KEY_TID:
        return COMPARE(a->labels->tid, b->labels->tid);
    case KEY_TGID:
        return COMPARE(a->labels->pid, b->labels->pid);
    case KEY_CPU:
        return COMPARE(a->labels->cpu, b->labels->cpu);
    case KEY_FILE:
        return strcmp(a->file, b->file);
    case KEY_SYMBOL:
        return compare_symbols(a, b);
    default:
        if (!a->source || !b->source)
            return !a->source - !b->source ?: key == KEY_LINE ? compare_symbols(a, b) : 0;
        return strcmp(a->source, b->source) ?: key == KEY_LINE ? COMPARE(a->line, b->line) : 0;
    }
}

struct key_order {
    const struct sort_keys *keys;
    const struct profile *profile;
};

static int compare_locations(const void *left, const void *right, void *context)
{
    const struct key_order *sorting = context;
    struct location_info a = profile_location(sorting->profile, *(const uint32_t *)left);
    struct location_info b = profile_location(sorting->profile, *(const uint32_t *)right);
    bool is_root = a.kind == LOCATION_ROOT;
    int order = is_root - (b.kind == LOCATION_ROOT);
    for (size_t i = 0; !order && i < sorting->keys->len; i++)
        if ((sorting->keys->items[i] < KEY_FILE) == is_root)
            order = key_compare(sorting->keys->items[i], &a, &b);
    return order;
}

uint32_t *keys_number(const struct sort_keys *keys, const struct profile *profile)
{
    size_t count = profile->table.locations.len;
    uint32_t *numbers = calloc(2 * count + 1, sizeof *numbers);
    if (!numbers)
        return NULL;
    uint32_t *order = numbers + count;
    struct key_order sorting = {keys, profile};
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_locations, &sorting);
    for (size_t i = 1; i < count; i++)
        numbers[order[i]] =
            numbers[order[i - 1]] + (compare_locations(&order[i - 1], &order[i], &sorting) != 0);
    return numbers;
}

static void add_source(const struct location_info *location, unsigned style, bool with_line,
                       struct buf *out)
{
    const char *slash = style & LABEL_WHOLE_PATH ? NULL : strrchr(location->source, '/');
    escape_terminal(out, slash ? slash + 1 : location->source);
    if (with_line)
        buf_printf(out, ":%u", location->line);
}

void location_label(const struct location_info *location, unsigned style, bool with_line,
                    struct buf *out)
{
    escape_terminal(out, style & LABEL_WHOLE_NAME ? location->name : location->brief);
    if (with_line && location->source) {
        buf_putc(out, ' ');
        add_source(location, style, true, out);
    }
    if (location->inlined)
        buf_puts(out, " (inlined)");
}

void key_write(enum sort_key key, const struct location_info *location, unsigned style,
               struct buf *out)
{
    if (key == KEY_PID || key == KEY_TID)
        buf_printf(out, "%7d:", location->labels->tid);
    if (key <= KEY_TID) {
        escape_terminal(out, location->name);
    } else if (key == KEY_TGID) {
        buf_printf(out, "%7d", location->labels->pid);
    } else if (key == KEY_CPU) {
        buf_printf(out, "%.3d", location->labels->cpu);
    } else if (key == KEY_FILE) {
        escape_terminal(out, *location->file ? location->file : "[unknown]");
    } else if (key == KEY_SYMBOL) {
        buf_puts(out, location->in_kernel ? "[k] " : "[.] ");
        location_label(location, style, false, out);
    } else if (location->source) {
        add_source(location, style, key == KEY_LINE, out);
    } else {
        escape_terminal(out, key == KEY_LINE ? location->brief : "[unknown]");
    }
}
