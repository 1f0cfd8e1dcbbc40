#include "io/jsonfile.h"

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
