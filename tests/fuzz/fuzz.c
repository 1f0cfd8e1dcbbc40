#include "fuzz.h"

#include <ftw.h>
#include <jansson.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "sys/file.h"

static const struct fuzz_target *const targets[] = {
    &alloc_target,   &binary_target,  &pieces_target,    &probes_target,  &proc_target,
    &python_target,  &symbols_target, &events_target,    &go_target,      &hotspot_target,
    &metrics_target, &names_target,   &recording_target, &results_target, &syscalls_target,
    &sysfs_target,   &unwind_target,  &v8_target,
};

static struct path folder;

/* libelf 0.188 forgets the sections that it has read if libdw then has it read the whole file. */
const char *__lsan_default_suppressions(void); /* NOLINT: the sanitizer's name */
const char *__lsan_default_suppressions(void)  /* NOLINT */
{
    return "leak:__libelf_set_rawdata_wrlock";
}

_Noreturn void fuzz_fail(const char *file, int line, const char *what)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, what);
    abort();
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder.text, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const struct fuzz_target *fuzz_start(const char *name)
{
    const struct fuzz_target *found = NULL;
    array_each(target, targets)
        if (streq((*target)->name, name))
            found = *target;
    if (!found) {
        fprintf(stderr, "there is no fuzz target '%s'\n", name);
        exit(2);
    }
    path_printf(&folder, "%s/tally-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    CHECK(mkdtemp(folder.text));
    atexit(remove_folder);
    setenv("HOME", folder.text, true);
    GUARD(fd_close) int output = memfd_create("stdout", 0);
    CHECK(output >= 0 && dup2(output, STDOUT_FILENO) >= 0);
    if (found->prepare)
        found->prepare();
    return found;
}

bool fuzz_run(const struct fuzz_target *target, const void *bytes, size_t size, unsigned way)
{
    /* Not a buffer, whose spare room would hide a read past the end. */
    char *copy = calloc(size + 1, 1);
    CHECK(copy);
    bool accepted = target->run((struct cursor){memcpy(copy, bytes, size), size}, way);
    free(copy);
    return accepted;
}

const char *fuzz_folder(void)
{
    return folder.text;
}

const char *fuzz_file(const char *name, struct cursor bytes)
{
    static struct path path;
    path_printf(&path, "%s/%s", folder.text, name);
    for (char *slash = path.text + strlen(folder.text); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path.text, 0700);
        *slash = '/';
    }
    /* Some file systems write a file out when it is closed after being truncated. */
    unlink(path.text);
    GUARD(fd_close) int fd = open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    CHECK(fd >= 0 && buf_write(&(struct buf){(char *)bytes.at, bytes.left}, fd) == 0);
    return path.text;
}

void fuzz_take_stdout(struct buf *out)
{
    CHECK(lseek(STDOUT_FILENO, 0, SEEK_SET) == 0);
    file_read_rest(STDOUT_FILENO, out);
    CHECK(ftruncate(STDOUT_FILENO, 0) == 0 && lseek(STDOUT_FILENO, 0, SEEK_SET) == 0);
}

struct cursor fuzz_part(struct cursor *input, char separator)
{
    const char *end = memchr(input->at, separator, input->left);
    struct cursor part = {input->at, end ? (size_t)(end - input->at) : input->left};
    cursor_take(input, part.left + (end != NULL));
    return part;
}

void check_text(const struct buf *text)
{
    const unsigned char *bytes = (const unsigned char *)buf_text(text);
    for (size_t i = 0; i < text->len; i++) {
        CHECK((bytes[i] >= ' ' && bytes[i] != 0x7f) || bytes[i] == '\n' || bytes[i] == '\t');
        CHECK(bytes[i] != 0xc2 || bytes[i + 1] >= 0xa0);
    }
    json_t *utf8 = json_stringn(buf_text(text), text->len);
    CHECK(utf8 && !text->failed);
    json_decref(utf8);
}

void check_json(const struct buf *text)
{
    json_error_t error;
    json_t *document = json_loadb(buf_text(text), text->len,
                                  JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES, &error);
    if (!document)
        fuzz_fail("the JSON", error.line, error.text);
    json_decref(document);
}

void check_error(int rc, const struct tally_error *err)
{
    CHECK(rc >= 0 || (err->message[0] && rc != -ENOMEM));
}

size_t fuzz_read_memory(void *context, uint64_t addr, void *to, size_t size)
{
    struct cursor memory = *(const struct cursor *)context;
    if (addr - FUZZ_MEMORY >= FUZZ_MEMORY || size > 2ULL * FUZZ_MEMORY - addr)
        return 0;
    memset(to, 0, size);
    cursor_take(&memory, min_u64(addr - FUZZ_MEMORY, memory.left));
    cursor_copy(&memory, to, min_u64(size, memory.left));
    return size;
}
