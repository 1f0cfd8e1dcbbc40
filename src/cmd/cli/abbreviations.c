#include "cmd/cli/abbreviations.h"

#include <stdio.h>

#include "base/text.h"

/* Each stands for its prefixes from `shortest` to `longest` letters. */
static const struct {
    const char *command, *option;
    int shortest, longest;
} claims[] = {
    {"stat", "big-num", 1, 1},      {"stat", "cpu", 2, 2},
    {"stat", "per-core", 5, 5},     {"explain", "big-num", 1, 1},
    {"explain", "cpu", 2, 2},       {"explain", "per-core", 5, 5},
    {"record", "compress", 3, 7},   {"record", "mmap-pages", 1, 5},
    {"record", "sample-cpu", 2, 7}, {"record", "stacks", 2, 3},
    {"record", "wall", 1, 1},       {"report", "buildid-dir", 1, 1},
    {"report", "full-names", 2, 5}, {"report", "max-stack", 1, 1},
    {"report", "sort", 2, 2},       {"report", "symbols", 4, 6},
    {"annotate", "output", 1, 1},   {"diff", "buildid-dir", 1, 1},
    {"diff", "comms", 2, 3},        {"diff", "format", 4, 4},
    {"diff", "output", 1, 1},       {"diff", "percent-limit", 2, 7},
};

size_t abbreviations_list(const char *command, struct kept_abbreviation to[MOST_ABBREVIATIONS])
{
    size_t count = 0;
    array_each(claim, claims) {
        if (!streq(claim->command, command))
            continue;
        for (int len = claim->shortest; len <= claim->longest && count < MOST_ABBREVIATIONS;
             len++) {
            snprintf(to[count].text, sizeof to[count].text, "%.*s", len, claim->option);
            to[count++].option = claim->option;
        }
    }
    return count;
}
