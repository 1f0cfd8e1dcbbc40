/* The argument of --switch-output. */
#include <stdio.h>

#include "base/text.h"
#include "cmd/cli/cli.h"
#include "cmd/record/request.h"
#include "sys/clock.h"

enum {
    LONGEST_SECONDS = 366 * 86400
};

static bool parse_time(const char *text, uint64_t *ns)
{
    static const struct {
        const char *name;
        uint64_t seconds;
    } units[] = {{"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
    size_t digits = strspn(text, TEXT_DIGITS);
    uint64_t count = strtoull(text, NULL, 10);
    array_each(unit, units) {
        if (count && streq(text + digits, unit->name) && count <= LONGEST_SECONDS / unit->seconds) {
            *ns = count * unit->seconds * NS_PER_SEC;
            return true;
        }
    }
    return false;
}

static bool parse_word(struct output_policy *policy, const char *word)
{
    /* A small m is for minutes. */
    return streq(word, "signal") || parse_time(word, &policy->switch_ns) ||
           (!strchr(word, 'm') && cli_size(word, &policy->switch_bytes));
}

int switch_option_parse(struct output_policy *policy, const char *text, struct tally_error *err)
{
    policy->switches = policy->stamps_names = true;
    for (const char *at = text; at; at = strchr(at, ',') ? strchr(at, ',') + 1 : NULL) {
        char word[32];
        int len = snprintf(word, sizeof word, "%.*s", (int)strcspn(at, ","), at);
        if (len >= (int)sizeof word || !parse_word(policy, word))
            return error_set(
                err, EINVAL,
                "--switch-output takes signal, a size in B, K, M or G, or a time in s, "
                "m, h or d of up to a year, not '%.100s'",
                text);
    }
    return 0;
}
