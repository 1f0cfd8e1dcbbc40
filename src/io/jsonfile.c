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
    if ((*document = json_loads(start, flags, &fault)))
        return 0;
    if (json_error_code(&fault) == json_error_out_of_memory)
        return error_oom(err);
    size_t len = strlen(start);
    bool unfinished = json_error_code(&fault) == json_error_premature_end_of_input ||
                      (*start == '{' && (size_t)fault.position >= len && start[len - 1] != '\n');
    if (unfinished)
        return error_set(err, ENODATA, "%.200s is %s", path, len ? "cut short" : "empty");
    return error_set(err, EBADMSG, "%.200s:%d:%d: not JSON: %s", path, fault.line, fault.column,
                     fault.text);
}
