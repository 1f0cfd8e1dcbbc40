#include "cmd/cli/cli.h"

#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>

#include "base/escape.h"
#include "base/text.h"
#include "cmd/cli/abbreviations.h"
#include "io/sink.h"
#include "io/table.h"
#include "sys/output.h"

enum {
    MOST_OPTIONS = 96,
    HELP_COLUMN = 30,
    CONTEXT_BYTES = 48, /* of an event list, on each side of an error */
};

const struct cli_choice cli_text_or_json[] = {{"text", false}, {"json", true}, {0}};

bool cli_runs_as_perf(void)
{
    return streq(program_invocation_short_name, "perf");
}

/* "text, json or svg" */
static void add_choices(const struct cli_choice *choices, struct buf *out)
{
    for (const struct cli_choice *choice = choices; choice->name; choice++)
        buf_printf(out, "%s%s",
                   choice == choices ? ""
                   : choice[1].name  ? ", "
                                     : " or ",
                   choice->name);
}

static bool is_optional(const struct cli_option *option)
{
    return option->argument && option->argument[0] == '[';
}

static bool is_attached(const struct cli_option *option)
{
    return is_optional(option) && option->argument[1] == '=';
}

static void add_option_help(const struct cli_option *option, struct buf *out)
{
    if (!option->name) {
        buf_printf(out, "\n%s:\n", option->help);
        return;
    }
    size_t start = out->len;
    if (option->id < CLI_LONG_ONLY)
        buf_printf(out, "  -%c, --%s", option->id, option->name);
    else
        buf_printf(out, "      --%s", option->name);
    if (option->argument && !is_attached(option))
        buf_printf(out, " %s", option->argument);
    size_t width = out->len - start;
    buf_repeat(out, ' ', width < HELP_COLUMN ? HELP_COLUMN - width : 2);
    if (option->choices)
        add_choices(option->choices, out);
    if (option->help)
        buf_printf(out, "%s%s", option->choices ? "; " : "", option->help);
    buf_putc(out, '\n');
}

static int print_help(const struct cli_syntax *syntax, struct tally_error *err)
{
    GUARD(buf_fini) struct buf out = {0};
    buf_puts(&out, syntax->usage);
    for (size_t i = 0; i < syntax->option_count; i++)
        if (syntax->options[i].help || syntax->options[i].choices)
            add_option_help(&syntax->options[i], &out);
    buf_printf(&out, "\nExamples:\n%s\nSee 'man tally-%s'.\n", syntax->examples, syntax->command);
    int rc = buf_write(&out, STDOUT_FILENO);
    return rc < 0 ? error_set(err, -rc, "cannot write the help: %s", strerror(-rc)) : CLI_HELPED;
}

static const struct cli_option *find_option(const struct cli_syntax *syntax, int id)
{
    for (size_t i = 0; i < syntax->option_count; i++)
        if (syntax->options[i].name && syntax->options[i].id == id)
            return &syntax->options[i];
    return NULL;
}

static int bad_option(const struct cli_syntax *syntax, int result, const char *word,
                      struct tally_error *err)
{
    const struct cli_option *known = find_option(syntax, optopt);
    if (known && result == ':')
        return error_set(err, EINVAL, "%s needs an argument: %s", word, known->argument);
    if (known)
        return error_set(err, EINVAL, "--%s takes no argument", known->name);

    GUARD(buf_fini) struct buf name = {0};
    if (optopt)
        buf_printf(&name, "-%c", optopt);
    else
        buf_add(&name, word, strcspn(word, "="));
    if (name.failed)
        return error_oom(err);
    struct nearest nearest = {.word = buf_text(&name) + strspn(buf_text(&name), "-")};
    for (size_t i = 0; i < syntax->option_count; i++)
        if (syntax->options[i].name)
            nearest_offer(&nearest, syntax->options[i].name);
    error_write(err, EINVAL, "unknown option '%.100s'", buf_text(&name));
    if (nearest.best[0])
        error_hint(err, "did you mean '--%s'?", nearest.best);
    else
        error_hint(err, "'tally %s --help' lists the options", syntax->command);
    return -EINVAL;
}

/* getopt_long(), and the words such as -z3 that it would read as two letters. */
static int next_option(const struct cli_syntax *syntax, int argc, char **argv, const char *shorts,
                       const struct option *longs)
{
    char *word = optind && optind < argc ? argv[optind] : NULL;
    const struct cli_option *option =
        word && word[0] == '-' && word[1] ? find_option(syntax, word[1]) : NULL;
    if (!option || !is_attached(option) || !strspn(word + 2, "=" TEXT_DIGITS))
        return getopt_long(argc, argv, shorts, longs, NULL);
    optarg = word + 2 + (word[2] == '=');
    optind++;
    return option->id;
}

int cli_parse(const struct cli_syntax *syntax, int argc, char **argv, cli_handler *handle,
              void *context, int *words, struct tally_error *err)
{
    struct option longs[MOST_OPTIONS + MOST_ABBREVIATIONS + 2] = {{"help", no_argument, NULL, 'h'}};
    char shorts[3 * MOST_OPTIONS + 4] = "+:h";
    size_t long_count = 1;
    size_t short_len = strlen(shorts);
    struct kept_abbreviation kept[MOST_ABBREVIATIONS];
    size_t kept_count = abbreviations_list(syntax->command, kept);
    for (size_t i = 0; i < syntax->option_count && i < MOST_OPTIONS; i++) {
        const struct cli_option *option = &syntax->options[i];
        if (!option->name)
            continue;
        int takes = is_optional(option) ? optional_argument : option->argument != NULL;
        longs[long_count++] = (struct option){option->name, takes, NULL, option->id};
        for (size_t k = 0; k < kept_count; k++)
            if (streq(kept[k].option, option->name))
                longs[long_count++] = (struct option){kept[k].text, takes, NULL, option->id};
        if (option->id >= CLI_LONG_ONLY)
            continue;
        shorts[short_len++] = (char)option->id;
        while (takes-- && !is_attached(option))
            shorts[short_len++] = ':';
    }
    for (int id;
         (id = next_option(syntax, argc, argv, shorts + !syntax->stop_at_word, longs)) >= 0;) {
        if (id == 'h')
            return print_help(syntax, err);
        const struct cli_option *option = find_option(syntax, id);
        if (!option)
            return bad_option(syntax, id, argv[optind - 1], err);
        /* As in perf, an optional argument may be the next word. */
        if (is_optional(option) && !is_attached(option) && !optarg && optind < argc &&
            argv[optind][0] != '-')
            optarg = argv[optind++];
        TRY(handle(context, option, optarg, err));
    }
    *words = optind;
    return 0;
}

int cli_number(const struct cli_option *option, const char *text, uint64_t least, uint64_t most,
               uint64_t *value, struct tally_error *err)
{
    /* Some of perf's clients pass "-F 99" as one word. */
    if (text_to_u64(text + strspn(text, " "), value) && *value >= least && *value <= most)
        return 0;
    return error_set(err, EINVAL,
                     "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%.100s'",
                     option->name, least, most, text);
}

int cli_choose(const struct cli_option *option, const char *text, unsigned *value,
               struct tally_error *err)
{
    for (const struct cli_choice *choice = option->choices; choice->name; choice++) {
        if (text_same(choice->name, text)) {
            *value = choice->value;
            return 0;
        }
    }
    GUARD(buf_fini) struct buf names = {0};
    add_choices(option->choices, &names);
    if (names.failed)
        return error_oom(err);
    return error_set(err, EINVAL, "--%s is %s, not '%.100s'", option->name, buf_text(&names), text);
}

bool cli_amount(const char *text, char unit, double most, double *amount)
{
    char storage[128];
    GUARD(buf_fini) struct buf number = BUF_IN(storage);
    size_t len = strlen(text);
    buf_add(&number, text, len - (len && text[len - 1] == unit));
    return text_to_double(buf_text(&number), amount) && *amount >= 0 && *amount <= most;
}

bool cli_size(const char *text, uint64_t *bytes)
{
    static const char units[] = "BKMG";
    size_t digits = strspn(text, TEXT_DIGITS);
    const char *unit = digits && text[digits] ? strchr(units, toupper(text[digits])) : NULL;
    return unit && !text[digits + 1] &&
           !__builtin_mul_overflow(strtoull(text, NULL, 10), 1LL << 10 * (unit - units),
                                   (int64_t *)bytes) &&
           *bytes;
}

int cli_percent(const struct cli_option *option, const char *text, double *percent,
                struct tally_error *err)
{
    if (cli_amount(text, '%', 100, percent))
        return 0;
    return error_set(err, EINVAL, "--%s takes a percentage from 0 to 100, not '%.100s'",
                     option->name, text);
}

int cli_take_format(void *json, const struct cli_option *option, const char *text,
                    struct tally_error *err)
{
    unsigned choice = 1;
    if (text)
        TRY(cli_choose(option, text, &choice, err));
    *(bool *)json = choice;
    return 0;
}

int cli_parse_format(struct cli_syntax syntax, int argc, char **argv, bool *json, int *words,
                     struct tally_error *err)
{
    static const struct cli_option options[] = {FORMAT_OPTIONS};
    syntax.options = options;
    syntax.option_count = ARRAY_LEN(options);
    return cli_parse(&syntax, argc, argv, cli_take_format, json, words, err);
}

/* Adds part of the text, escaped, and returns the columns that it takes. */
static size_t add_piece(struct buf *out, const char *text, size_t len)
{
    char storage[2 * CONTEXT_BYTES + 1];
    GUARD(buf_fini) struct buf piece = BUF_IN(storage);
    size_t start = out->len;
    buf_add(&piece, text, len);
    escape_terminal(out, buf_text(&piece));
    return escape_width(buf_text(out) + start, out->len - start);
}

static void add_excerpt(const struct tally_error *err, const char *events, const struct look *look,
                        struct buf *out)
{
    size_t len = strlen(events);
    size_t start = min_u64((size_t)err->column - 1, len);
    size_t end = min_u64(start + min_u64((size_t)err->length, 2 * (size_t)CONTEXT_BYTES), len);
    size_t from = start > CONTEXT_BYTES ? start - CONTEXT_BYTES : 0;
    size_t to = min_u64(end + CONTEXT_BYTES, len);
    const char *lead = from ? "  -e ..." : "  -e ";
    buf_puts(out, lead);
    size_t indent = strlen(lead) + add_piece(out, events + from, start - from);
    size_t width = add_piece(out, events + start, end - start);
    add_piece(out, events + end, to - end);
    buf_puts(out, to < len ? "...\n" : "\n");

    char storage[8 * CONTEXT_BYTES + 1];
    GUARD(buf_fini) struct buf marker = BUF_IN(storage);
    buf_putc(&marker, '^');
    buf_repeat(&marker, '~', width ? width - 1 : 0);
    buf_repeat(out, ' ', indent);
    look_text(look, STYLE_BAD, buf_text(&marker), out);
    buf_putc(out, '\n');
}

int cli_fail(const struct tally_error *err, const char *events)
{
    struct look look = {.colour = look_wants_colour(STDERR_FILENO)};
    /* The error may be a lack of memory, so the longest text, escaped, fits on the stack. */
    char storage[4 * (sizeof *err + 8 * (size_t)CONTEXT_BYTES)];
    GUARD(buf_fini) struct buf out = BUF_IN(storage);
    look_text(&look, STYLE_BAD, "tally: ", &out);
    escape_terminal(&out, err->message);
    buf_putc(&out, '\n');
    if (err->column && events)
        add_excerpt(err, events, &look, &out);
    if (err->hint[0]) {
        buf_puts(&out, "  ");
        escape_terminal(&out, err->hint);
        buf_putc(&out, '\n');
    }
    if (buf_write(&out, STDERR_FILENO) == -ENOMEM)
        say("tally: out of memory");
    return EXIT_TALLY_FAILED;
}

int cli_write(const char *path, const struct buf *out, struct tally_error *err)
{
    if (out->failed)
        return error_oom(err);
    signal(SIGXFSZ, SIG_IGN); /* it would end us with a temporary file half written */
    sigset_t mask;
    output_hold_signals(&mask);
    struct sink sink;
    int rc = sink_open_masked(&sink, path && streq(path, "-") ? NULL : path, STDOUT_FILENO, false,
                              &mask, err);
    if (!sink.created) /* a write to a pipe or a terminal may wait */
        sigprocmask(SIG_SETMASK, &mask, NULL);
    if (rc == 0)
        sink_write(&sink, out);
    int closed = sink_close(&sink, rc < 0 ? NULL : err);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return rc < 0 ? rc : closed;
}

int cli_print(const struct buf *text)
{
    struct tally_error err;
    int rc = buf_write(text, STDOUT_FILENO);
    if (rc == 0)
        return 0;
    error_stdout(&err, -rc);
    return cli_fail(&err, NULL);
}
