/* A saved comparison, with a command set against it. */
#include "cmd/compare/document.h"
#include "cmd/compare/print.h"
#include "fuzz.h"

enum {
    RUNS = 5
};

static void set_up(struct comparison *comparison)
{
    static const struct compared_quantity quantities[] = {
        {"wall-time", "ns", 0, true},
        {"cpu-time", "ns", 1000},
        {"peak-memory", "bytes", 4096},
        {"page-faults:u", "", 1, true},
    };
    array_each(trait, comparison->platform.traits)
        *trait = "none";
    array_each(quantity, quantities)
        CHECK(vec_push(&comparison->quantities, *quantity) == 0);
    struct compared_command command = {"workload", "1"};
    CHECK(comparison_add_measures(comparison, &command) == 0);
    for (size_t i = 0; i < RUNS * ARRAY_LEN(quantities); i++)
        CHECK(vec_push(&command.measures[i / RUNS].samples, 1050.0 + (double)i) == 0);
    CHECK(vec_push(&comparison->commands, command) == 0);
    CHECK(vec_push(&comparison->gates, (struct gate){"page-faults:u", 1, OWN_QUANTITIES}) == 0);
}

/* Also writes the comparison as JSON. */
static bool compare_with(struct cursor baseline, struct buf *document)
{
    GUARD(comparison_fini) struct comparison comparison = {.rounds = RUNS};
    set_up(&comparison);
    comparison.baseline = fuzz_file("baseline.json", baseline);
    struct tally_error err = {0};
    int rc = baseline_read(&comparison, &err);
    check_error(rc, &err);
    if (rc < 0)
        return false;
    CHECK(comparison_finish(&comparison) == 0);
    for (size_t i = 0; i < comparison.quantities.len; i++) {
        const struct estimate *estimate = &comparison.commands.items->measures[i].estimate;
        CHECK(!estimate->known || estimate->low <= estimate->high);
    }
    GUARD(buf_fini) struct buf text = {0};
    print_text(&comparison, false, &text);
    print_markdown(&comparison, &text);
    check_text(&text);
    document_write(&comparison, document);
    check_json(document);
    return true;
}

bool fuzz_baseline(struct cursor input)
{
    GUARD(buf_fini) struct buf saved = {0};
    GUARD(buf_fini) struct buf again = {0};
    if (!compare_with(input, &saved))
        return false;
    CHECK(compare_with((struct cursor){saved.data, saved.len}, &again));
    return true;
}
