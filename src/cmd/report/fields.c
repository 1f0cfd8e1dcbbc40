/* The columns of perf's layout: --sort and --fields. */
#include "cmd/report/request.h"

static void add_keys(struct report_request *request, const struct sort_keys *more)
{
    struct sort_keys *keys = &request->report.keys;
    if (more->len && !request->has_keys)
        keys->len = 0;
    request->has_keys |= more->len > 0;
    for (size_t i = 0; i < more->len; i++)
        if (!keys_have(keys, more->items[i]))
            keys->items[keys->len++] = more->items[i];
}

int report_add_sort_keys(struct report_request *request, const char *text, struct tally_error *err)
{
    struct sort_keys more;
    TRY(keys_parse(&more, text, err));
    add_keys(request, &more);
    return 0;
}

static int add_field(struct report_request *request, const char *name, struct column_order *order,
                     struct tally_error *err)
{
    static const char *const figures[] = {"overhead_children", "overhead", "overhead_sys",
                                          "overhead_us",       "sample",   "period"};
    for (unsigned i = 0; i < ARRAY_LEN(figures); i++) {
        if (streq(name, figures[i])) {
            column_order_add(order, COLUMN_CHILDREN + i);
            return 0;
        }
    }
    struct sort_keys keys;
    if (*name == '+' || keys_parse(&keys, name, NULL) < 0)
        return error_set_hint(err, EINVAL,
                              "the fields are overhead_children, overhead, overhead_sys, "
                              "overhead_us, sample, period and the keys of --sort",
                              "--fields cannot show '%.100s'", name);
    add_keys(request, &keys);
    for (size_t i = 0; i < keys.len; i++)
        column_order_add(order, keys.items[i]);
    return 0;
}

int report_parse_fields(struct report_request *request, const char *text, struct tally_error *err)
{
    struct report_options *report = &request->report;
    struct column_order order = {0};
    GUARD(arena_fini) struct arena arena = {0};
    do {
        size_t len = strcspn(text, ", ");
        const char *name = arena_strndup(&arena, text, len);
        TRY(arena.failed ? error_oom(err) : add_field(request, name, &order, err));
        text += len + strspn(text + len, ", ");
    } while (*text);

    /* The usual order is that of the figures' numbers, and then the keys. */
    bool has[PERF_COLUMNS] = {0};
    bool is_usual = true;
    for (size_t i = 0; i < order.len; i++) {
        unsigned column = order.items[i];
        has[column] = true;
        if (i && column >= SORT_KEYS)
            is_usual &= order.items[i - 1] >= SORT_KEYS && order.items[i - 1] < column;
    }
    report->no_children = !has[COLUMN_CHILDREN];
    request->chose_children = has[COLUMN_CHILDREN];
    report->show_samples |= has[COLUMN_SAMPLES];
    report->show_period |= has[COLUMN_PERIOD];
    report->show_modes |= has[COLUMN_KERNEL] || has[COLUMN_USER];
    is_usual &= has[COLUMN_SELF] && has[COLUMN_KERNEL] == has[COLUMN_USER];
    report->fields = is_usual ? (struct column_order){0} : order;
    return 0;
}
