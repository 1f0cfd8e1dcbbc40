#include "cmd/cli/cli.h"
#include "cmd/doctor/checks.h"
#include "io/table.h"

static const struct cli_syntax syntax = {
    .command = "doctor",
    .usage = "usage: tally doctor [--format json]\n\n"
             "Tries what tally can do here for this user. For each thing that does not work, it "
             "gives the\n"
             "cause and the smallest fix. It changes nothing.\n",
    .examples = "  tally doctor\n"
                "  tally doctor --format json\n",
};

enum check_field {
    ID,
    TITLE,
    STATUS,
    DETAIL,
    FIX,
};

static const char *const statuses[] = {"ok", "limited", "no", "info"};
static const enum style styles[] = {STYLE_GOOD, STYLE_WARNING, STYLE_BAD, STYLE_FAINT};

static struct table_value get(void *context, size_t row, int field, struct buf *scratch)
{
    const struct doctor_check *check = &((const struct doctor_report *)context)->checks.items[row];
    const char *texts[] = {check->id, check->title, statuses[check->status], check->detail,
                           *check->fix ? check->fix : NULL};
    return value_styled(value_text(texts[field]),
                        field == STATUS ? styles[check->status] : STYLE_PLAIN);
}

static void to_text(const struct doctor_report *report, struct buf *out)
{
    enum {
        STATUS_WIDTH = 9,
        TITLE_WIDTH = 20
    };
    struct look look = {.colour = look_wants_colour(STDOUT_FILENO)};
    for (size_t row = 0; row < report->checks.len; row++) {
        const struct doctor_check *check = &report->checks.items[row];
        const char *status = statuses[check->status];
        look_text(&look, styles[check->status], status, out);
        buf_repeat(out, ' ', STATUS_WIDTH - strlen(status));
        buf_printf(out, "%-*s", TITLE_WIDTH, check->title);
        look_text(&look, STYLE_PLAIN, check->detail, out);
        if (*check->fix) {
            buf_printf(out, "\n%*s", STATUS_WIDTH + TITLE_WIDTH, "fix: ");
            look_text(&look, STYLE_STRONG, check->fix, out);
        }
        buf_putc(out, '\n');
    }
}

static void to_json(const struct doctor_report *report, struct buf *out)
{
    static const char *const keys[] = {"name", "title", "status", "detail", "fix"};
    struct table table = {get, (void *)report, report->checks.len};
    for (int field = ID; field <= FIX; field++)
        table_add(&table, (struct column){field, keys[field]});
    struct json json = {.out = out};
    json_open_object(&json, NULL, JSON_LINES);
    json_put_u64(&json, "schema", 1);
    table_to_json(&table, "checks", &json);
    json_close_object(&json);
}

int command_doctor(int argc, char **argv)
{
    struct tally_error err;
    bool json = false;
    int words = argc;
    int rc = cli_parse_format(syntax, argc, argv, &json, &words, &err);
    if (rc == 0 && words < argc)
        rc = error_set(&err, EINVAL, "doctor takes no argument, but was given '%.100s'",
                       argv[words]);
    if (rc)
        return rc == CLI_HELPED ? 0 : cli_fail(&err, NULL);
    GUARD(doctor_report_fini) struct doctor_report report;
    if (doctor_run_checks(&report, &err) < 0)
        return cli_fail(&err, NULL);
    GUARD(buf_fini) struct buf out = {0};
    (json ? to_json : to_text)(&report, &out);
    return cli_print(&out);
}
