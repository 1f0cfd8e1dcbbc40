#include "io/jsonfile.h"

#include "base/text.h"
#include "sys/file.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

int jsonfile_text(const char *path, const struct buf *bytes, const char **text,
                  struct tally_error *err)
{
    *text = after_prefix(buf_text(bytes), BYTE_ORDER_MARK) ?: buf_text(bytes);
    if (strlen(buf_text(bytes)) == bytes->len)
        return 0;
    return error_set_hint(err, EBADMSG, "save it as UTF-8",
                          "%.200s holds a NUL byte, so it is UTF-16 or not text", path);
}

/* jansson reports a failed allocation as a syntax error, or drops a byte and goes on. */
static __thread bool allocation_failed;

static void *allocate(size_t size)
{
    void *memory = malloc(size);
    allocation_failed |= !memory;
    return memory;
}

int jsonfile_parse(const char *text, size_t len, size_t flags, json_t **document,
                   json_error_t *fault)
{
    json_set_alloc_funcs(allocate, free);
    allocation_failed = false;
    *document = json_loadb(text, len, flags, fault);
    if (!allocation_failed)
        return *document ? 0 : -EBADMSG;
    json_decref(*document);
    *document = NULL;
    return -ENOMEM;
}

int jsonfile_load(const char *path, size_t flags, json_t **document, struct tally_error *err)
{
    *document = NULL;
    GUARD(buf_fini) struct buf text = {0};
    GUARD(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    int rc = fd < 0 ? -errno : file_read_rest(fd, &text);
    if (rc < 0)
        return error_set(err, -rc, "cannot read %.200s: %s", path, file_strerror(rc));
    const char *start;
    TRY(jsonfile_text(path, &text, &start, err));
    json_error_t fault;
    size_t len = strlen(start);
    rc = jsonfile_parse(start, len, flags, document, &fault);
    if (rc != -EBADMSG)
        return rc < 0 ? error_oom(err) : 0;
    bool unfinished = json_error_code(&fault) == json_error_premature_end_of_input ||
                      (*start == '{' && (size_t)fault.position >= len && start[len - 1] != '\n');
    if (unfinished)
        return error_set(err, ENODATA, "%.200s is %s", path, len ? "cut short" : "empty");
    return error_set(err, EBADMSG, "%.200s:%d:%d: not JSON: %s", path, fault.line, fault.column,
                     fault.text);
}

const char *json_word_at(const json_t *object, const char *key, const char *const *words)
{
    while (*words && !text_is_word(json_text_at(object, key), *words))
        words++;
    return *words;
}

static int check_keys(const json_t *object, const struct member_rule *rules,
                      struct tally_error *err)
{
    const char *key;
    const json_t *value;
    json_object_foreach((json_t *)object, key, value)
    {
        for (const struct member_rule *rule = rules; rule->key; rule++)
            if (text_is_word(key, rule->key) && !streq(key, rule->key))
                return error_set(err, EBADMSG, "the key \"%.60s\" should be \"%s\"", key,
                                 rule->key);
    }
    return 0;
}

static bool has_kind(const json_t *value, enum member_kind kind)
{
    if (kind == MEMBER_OBJECTS) {
        json_each(item, value)
            if (!json_is_object(item))
                return false;
        return json_is_array(value);
    }
    if (kind == MEMBER_OBJECT)
        return json_is_object(value);
    if (kind == MEMBER_WHOLE)
        return json_is_integer(value);
    return kind == MEMBER_ANY || json_is_string(value);
}

/* It recurses only as deep as the rules go. */
// NOLINTNEXTLINE(misc-no-recursion)
int jsonfile_check(const json_t *object, const struct member_rule *rules, struct tally_error *err)
{
    static const char *const kinds[] = {[MEMBER_TEXT] = "a string",
                                        [MEMBER_WHOLE] = "a whole number",
                                        [MEMBER_OBJECT] = "an object",
                                        [MEMBER_OBJECTS] = "an array of objects"};
    TRY(check_keys(object, rules, err));
    for (const struct member_rule *rule = rules; rule->key; rule++) {
        const json_t *value = json_object_get(object, rule->key);
        if (!value || json_is_null(value))
            continue;
        if (!has_kind(value, rule->kind))
            return error_set(err, EBADMSG, "\"%s\" is not %s", rule->key, kinds[rule->kind]);
        if (rule->words && !json_word_at(object, rule->key, rule->words))
            return error_set(err, EBADMSG, "\"%s\" has the unknown value \"%.60s\"", rule->key,
                             json_string_value(value));
        if (rule->kind == MEMBER_OBJECT && rule->members)
            TRY(jsonfile_check(value, rule->members, err));
        json_each(item, rule->members ? value : NULL)
            TRY(jsonfile_check(item, rule->members, err));
    }
    return 0;
}
