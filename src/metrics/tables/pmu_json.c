#include "metrics/tables/pmu_json.h"

#include <math.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/unicode.h"
#include "io/jsonfile.h"
#include "sys/file.h"

#define SPACES " \t\r\n"

int pmu_json_read_text(const char *path, struct arena *arena, const char **text,
                       struct tally_error *err)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return error_set(err, errno, "cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return error_set(err, EINVAL, "cannot read %s: it is not a regular file", path);
    if (status.st_size > LIMIT_TABLE_FILE)
        return error_set(err, EFBIG, "%s is larger than the limit of %d MiB", path,
                         LIMIT_TABLE_FILE >> 20);
    GUARD(buf_fini) struct buf bytes = {0};
    int rc = file_read_all(AT_FDCWD, path, &bytes);
    if (rc < 0)
        return error_set(err, -rc, "cannot read %s: %s", path, file_strerror(rc));
    const char *start;
    TRY(jsonfile_text(path, &bytes, &start, err));
    *text = arena_strdup(arena, start);
    return arena->failed ? error_oom(err) : 0;
}

static json_t *object_of(const struct pmu_json_entry *entry)
{
    json_t *root = entry->json_file->root;
    return json_is_array(root) ? json_array_get(root, entry->index) : root;
}

static bool describes_groups(const struct pmu_json *json_file)
{
    return json_is_object(json_file->root) && streq(basename(json_file->path), "metricgroups.json");
}

size_t pmu_json_length(const struct pmu_json *json_file)
{
    return json_is_array(json_file->root) ? json_array_size(json_file->root)
                                          : !describes_groups(json_file);
}

/* The keys that decide what is counted. Others are ignored: the kernel's files have misspelt ones.
 */
static const char *known_key(const char *key)
{
    static const char *const keys[] = {
        "EventName",        "MetricName",  "ArchStdEvent", "MetricExpr",  "MetricThreshold",
        "ScaleUnit",        "MetricGroup", "EventCode",    "ConfigCode",  "UMask",
        "CounterMask",      "Invert",      "EdgeDetect",   "MSRIndex",    "MSRValue",
        "Filter",           "Compat",      "Unit",         "EventidCode", "ExtSel",
        "AnyThread",        "PortMask",    "FCMask",       "NodeType",    "RdWrMask",
        "EnAllCores",       "EnAllSlices", "SliceId",      "ThreadMask",  "PerPkg",
        "MetricConstraint", "Requires"};
    key += strspn(key, SPACES);
    array_each(known, keys) {
        const char *rest = text_after(key, *known);
        if (rest && !rest[strspn(rest, SPACES)])
            return *known;
    }
    return NULL;
}

/* Formulas stay as they are, since the column of an error counts from their start. */
static int trim_value(const char *key, json_t *value)
{
    const char *text = json_string_value(value);
    if (!text || streq(key, "MetricExpr") || streq(key, "MetricThreshold") ||
        streq(key, "Requires"))
        return 0;
    const char *start = text + strspn(text, SPACES);
    size_t len = strlen(start);
    while (len && char_in(start[len - 1], SPACES))
        len--;
    return len == json_string_length(value) ? 0 : json_string_setn(value, start, len);
}

/* Refuses what would be read as another event, and takes the white space off the values. */
static int check_entry(const struct pmu_json_entry *entry, struct tally_error *err)
{
    json_t *object = object_of(entry);
    if (!json_is_object(object))
        return pmu_json_error(entry, "", err, "expected an event or a metric, in braces");
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *key = json_object_iter_key(at);
        const char *known = known_key(key);
        json_t *value = json_object_iter_value(at);
        if (!known)
            continue;
        if (!streq(key, known))
            return pmu_json_error(entry, key, err, "the key '%.60s' must be spelt '%s'", key,
                                  known);
        if (!json_is_string(value) && !json_is_null(value))
            return pmu_json_error(entry, key, err, "the value of %s must be in quotes", key);
        if (trim_value(key, value) < 0)
            return error_oom(err);
    }
    if (!json_is_array(entry->json_file->root) && !*pmu_json_text(entry, "EventName") &&
        !*pmu_json_text(entry, "MetricName"))
        return pmu_json_error(entry, "", err, "expected a list of events or metrics, in brackets");
    return 0;
}

int pmu_json_parse(struct pmu_json *json_file, const char *path, const char *text,
                   struct tally_error *err)
{
    json_error_t error;
    *json_file = (struct pmu_json){path, text};
    int rc = jsonfile_parse(text, strlen(text), 0, &json_file->root, &error);
    if (rc == -ENOMEM)
        return error_oom(err);
    if (rc < 0)
        return error_set_hint(
            err, EBADMSG, "it must be plain JSON, with no comments and no comma after a last item",
            "%s:%d:%d: %s", path, error.line, error.column > 0 ? error.column : 1, error.text);
    for (size_t i = 0; i < pmu_json_length(json_file); i++)
        TRY(check_entry(&(struct pmu_json_entry){json_file, i}, err));
    return 0;
}

void pmu_json_fini(struct pmu_json *json_file)
{
    json_decref(json_file->root);
    json_file->root = NULL;
}

const char *pmu_json_describe_group(const struct pmu_json *json_file, const char *group)
{
    return describes_groups(json_file) ? json_string_value(json_object_get(json_file->root, group))
                                       : NULL;
}

const char *pmu_json_text(const struct pmu_json_entry *entry, const char *key)
{
    const char *text = json_string_value(json_object_get(object_of(entry), key));
    if (!text && entry->standard)
        text = json_string_value(json_object_get(object_of(entry->standard), key));
    return text ? text : "";
}

int pmu_json_scale(const struct pmu_json_entry *entry, double *scale, const char **unit,
                   struct tally_error *err)
{
    const char *text = pmu_json_text(entry, "ScaleUnit");
    char *end;
    *scale = strtod(text, &end); /* the command never leaves the C locale */
    *unit = end + strspn(end, " ");
    if (!*text)
        *scale = 1;
    else if (end == text || !isfinite(*scale) || *scale <= 0 || *end == ',')
        return pmu_json_error(entry, "ScaleUnit", err,
                              "'%.60s' is not a number above 0 and a unit, such as 100%%", text);
    return 0;
}

/*
 * jansson keeps no positions, so these functions find an error's position by scanning the text,
 * which is valid JSON.
 */
static const char *after_string(const char *at)
{
    for (at++; *at != '"'; at++)
        at += *at == '\\';
    return at + 1;
}

/* Skips to the next member of a list or an object. Returns NULL after the last. */
static const char *next_member(const char *at)
{
    for (int depth = 0; depth >= 0; at = *at == '"' ? after_string(at) : at + 1) {
        if (*at == ',' && !depth)
            return at + 1 + strspn(at + 1, SPACES);
        depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
    }
    return NULL;
}

static const char *find_value(const struct pmu_json_entry *entry, const char *key)
{
    const char *start = entry->json_file->text + strspn(entry->json_file->text, SPACES);
    if (*start == '[')
        start += 1 + strspn(start + 1, SPACES);
    for (size_t i = 0; i < entry->index && start; i++)
        start = next_member(start);
    if (!start || *start != '{')
        return start ? start : entry->json_file->text;
    for (const char *at = start + 1 + strspn(start + 1, SPACES); at && *at == '"';
         at = next_member(at)) {
        const char *end = after_prefix(at + 1, key);
        if (end && *end == '"')
            return end + 1 + strspn(end + 1, SPACES ":");
    }
    return start;
}

const char *pmu_json_locate(const struct pmu_json_entry *entry, const char *key, size_t offset,
                            struct arena *arena)
{
    if (entry->standard && !json_object_get(object_of(entry), key))
        entry = entry->standard;
    const char *at = find_value(entry, key);
    if (*at == '"')
        for (at++; offset && *at != '"'; offset--)
            at += *at != '\\' ? 1 : at[1] == 'u' ? 6 : 2;
    size_t line = 1;
    size_t column = 1;
    for (const char *c = entry->json_file->text; c < at; c += unicode_length(c)) {
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + 1;
    }
    return arena_printf(arena, "%s:%zu:%zu", entry->json_file->path, line, column);
}

int pmu_json_error(const struct pmu_json_entry *entry, const char *key, struct tally_error *err,
                   const char *format, ...)
{
    GUARD(arena_fini) struct arena scratch = {0};
    va_list args;
    va_start(args, format);
    const char *message = arena_vprintf(&scratch, format, args);
    va_end(args);
    const char *location = pmu_json_locate(entry, key, 0, &scratch);
    return scratch.failed ? error_oom(err) : error_set(err, EBADMSG, "%s: %s", location, message);
}
