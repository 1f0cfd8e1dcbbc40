/* Which file on this machine is the one that was recorded, and what to say when none is. */
#include <sys/resource.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "stacks/runtime/plumbing.h"
#include "symbols/image/embedded_elf.h"
#include "sys/foreign.h"
#include "trace/symbolizer/internal.h"

#define NAMES_NOTE "names are missing for "

enum {
    MISC_HAS_ID_SIZE = 1 << 15,
    PATHS_SHOWN = 3,
    MANY_FILES = 64,
};

struct listed_id {
    const char *path;
    struct build_id id;
    bool ambiguous; /* several builds have run under this path */
};

static struct listed_id *find_listed(const struct symbolizer *symbolizer, const char *path)
{
    uint32_t index = interner_find(&symbolizer->id_by_path, hash_text(path), i,
                                   streq(symbolizer->ids.items[i].path, path));
    return index == INTERNER_NONE ? NULL : &symbolizer->ids.items[index];
}

static int take_id(struct symbolizer *symbolizer, uint16_t misc, struct cursor body)
{
    struct build_id id;
    cursor_u32(&body); /* the pid of a guest */
    cursor_copy(&body, id.bytes, sizeof id.bytes);
    uint32_t size = cursor_u32(&body) & 0xff;
    id.size = (uint8_t)(misc & MISC_HAS_ID_SIZE ? min_u64(size, BUILD_ID_BYTES) : BUILD_ID_BYTES);
    const char *path = cursor_text(&body);
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (body.failed || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return 0;
    /* If perf has found a vmlinux, it lists the kernel under the path of that. */
    if (mode == PERF_RECORD_MISC_KERNEL && path[0] != '[' && !strstr(path, ".ko"))
        path = KERNEL_PATH;
    struct listed_id *listed = find_listed(symbolizer, path);
    if (listed) {
        listed->ambiguous |= memcmp(listed->id.bytes, id.bytes, id.size) != 0;
        return 0;
    }
    TRY(vec_push(&symbolizer->ids, (struct listed_id){arena_strdup(&symbolizer->arena, path), id}));
    return interner_add(&symbolizer->id_by_path, hash_text(path),
                        (uint32_t)symbolizer->ids.len - 1);
}

int files_take_id(struct symbolizer *symbolizer, const struct perf_event_header *record)
{
    return take_id(symbolizer, record->misc, record_body(record));
}

static void read_ids(struct symbolizer *symbolizer)
{
    symbolizer->ids_read = true;
    for (struct cursor table = reader_feature(symbolizer->reader, FEATURE_BUILD_IDS); table.left;) {
        struct perf_event_header header;
        cursor_copy(&table, &header, sizeof header);
        size_t size = header.size - sizeof header;
        struct cursor body = {cursor_take(&table, size), size};
        if (!body.at)
            return;
        error_keep_file_failure(failure_of(symbolizer), -take_id(symbolizer, header.misc, body));
    }
}

struct build_id files_recorded_id(struct symbolizer *symbolizer,
                                  const struct file_identity *identity)
{
    struct build_id id = {.size = identity->build_id_size};
    memcpy(id.bytes, identity->build_id, sizeof id.bytes);
    if (id.size)
        return id;
    if (!symbolizer->ids_read)
        read_ids(symbolizer);
    const struct listed_id *listed = find_listed(symbolizer, identity->path);
    return listed && !listed->ambiguous ? listed->id : id;
}

bool symbolizer_listed_file(struct symbolizer *symbolizer, size_t index, struct file_identity *file)
{
    if (!symbolizer->ids_read)
        read_ids(symbolizer);
    if (index >= symbolizer->ids.len)
        return false;
    const struct listed_id *listed = &symbolizer->ids.items[index];
    *file = (struct file_identity){listed->path, .build_id_size = listed->id.size};
    memcpy(file->build_id, listed->id.bytes, sizeof file->build_id);
    return true;
}

bool files_same_host(struct symbolizer *symbolizer)
{
    struct utsname system = {0};
    uname(&system);
    const char *host = reader_feature_text(symbolizer->reader, FEATURE_HOSTNAME);
    return !*host || streq(host, system.nodename);
}

bool files_same_system(struct symbolizer *symbolizer)
{
    struct utsname system = {0};
    uname(&system);
    return files_same_host(symbolizer) &&
           streq(reader_feature_text(symbolizer->reader, FEATURE_OS_RELEASE), system.release);
}

static int64_t ns_of(int64_t seconds, int64_t ns)
{
    return (int64_t)((uint64_t)seconds * NS_PER_SEC + (uint64_t)ns);
}

/* Whether a call of the stat() family worked. */
static bool stat_ok(const struct symbolizer *symbolizer, int result)
{
    error_keep_file_failure(failure_of(symbolizer), result < 0 ? errno : 0);
    return result == 0;
}

/* When the recording's file was made and last written. False for a stream. */
static bool recording_span(const struct symbolizer *symbolizer, int64_t *first, int64_t *last)
{
    struct statx info;
    if (!symbolizer->reader->size ||
        !stat_ok(symbolizer, statx(symbolizer->reader->fd, "", AT_EMPTY_PATH,
                                   STATX_BTIME | STATX_MTIME, &info)))
        return false;
    *last = ns_of(info.stx_mtime.tv_sec, info.stx_mtime.tv_nsec);
    *first = info.stx_mask & STATX_BTIME ? ns_of(info.stx_btime.tv_sec, info.stx_btime.tv_nsec)
                                         : INT64_MAX;
    return true;
}

/* perf reads its table of ids when it ends, from the file that is then at each path. */
static bool replaced_during_run(struct symbolizer *symbolizer, const struct file_identity *identity)
{
    struct stat info;
    int64_t first;
    int64_t last;
    if (identity->build_id_size || !identity->inode ||
        !stat_ok(symbolizer, stat(identity->path, &info)) || info.st_ino == identity->inode ||
        info.st_dev != makedev(identity->major, identity->minor))
        return false;
    int64_t changed = ns_of(info.st_ctim.tv_sec, info.st_ctim.tv_nsec);
    return files_same_host(symbolizer) && recording_span(symbolizer, &first, &last) &&
           first <= changed && changed <= last;
}

/* A new file often gets the inode of the one that it replaces, so its age counts too. */
static bool seems_same_file(struct symbolizer *symbolizer, const struct file_identity *identity,
                            const struct binary *binary)
{
    struct stat info;
    int64_t first;
    int64_t last;
    if (!stat_ok(symbolizer, fstat(binary->fd, &info)))
        return false;
    if (identity->inode == image_versioned_inode(&info))
        return true;
    if (identity->inode ? info.st_ino != identity->inode : !files_same_system(symbolizer))
        return false;
    return !recording_span(symbolizer, &first, &last) ||
           ns_of(info.st_mtim.tv_sec, info.st_mtim.tv_nsec) <= last;
}

static bool use_binary(struct image *image, struct binary *binary, bool is_same)
{
    if (binary && is_same)
        image->binary = binary;
    else
        binary_close(binary);
    return image->binary;
}

static bool use_if_same_build(struct image *image, struct binary *binary, const struct build_id *id)
{
    return use_binary(image, binary, binary && binary_has_build_id(binary, id->bytes, id->size));
}

static bool open_cached(struct symbolizer *symbolizer, struct image *image,
                        const struct build_id *id)
{
    struct build_id_text text;
    const char *hex = build_id_text(&text, id->bytes, id->size);
    struct path path;
    /* Before Linux 4.8 the entry was the file itself. */
    static const char *const names[] = {"/elf", "/vdso", ""};
    array_each(name, names) {
        path_printf(&path, "%s/.build-id/%.2s/%s%s", symbolizer->paths.cache, hex, hex + 2, *name);
        if (use_if_same_build(image, binary_open_path(path.text, failure_of(symbolizer)), id)) {
            image->binary->author = NOBODY; /* perf may have copied any user's file */
            return true;
        }
    }
    return false;
}

static enum missing_reason why_unopened(struct symbolizer *symbolizer, const char *path)
{
    if (access(path, R_OK) < 0)
        return errno == EACCES || errno == EPERM ? MISSING_UNREADABLE : MISSING_FILE;
    return binary_is_excessive(path, failure_of(symbolizer)) ? MISSING_EXCESSIVE : MISSING_FILE;
}

static enum missing_reason open_by_id(struct symbolizer *symbolizer, struct image *image,
                                      const struct build_id *id)
{
    const char *symfs = symbolizer->paths.symfs;
    const char *own = image->identity.path;
    struct path path;
    if (image->kind == IMAGE_VDSO)
        return use_if_same_build(image, binary_open_vdso(failure_of(symbolizer)), id) ||
                       open_cached(symbolizer, image, id)
                   ? MISSING_NONE
                   : MISSING_FILE;
    if (replaced_during_run(symbolizer, &image->identity))
        return MISSING_REPLACED;
    const char *places[][2] = {{symfs, own}, {symfs, image_name(image)}, {"", own}};
    bool saw_other = false;
    for (size_t i = *symfs ? 0 : 2; i < ARRAY_LEN(places); i++) {
        path_printf(&path, "%s/%s", places[i][0], places[i][1]);
        struct binary *found = binary_open_path(path.text, failure_of(symbolizer))
                                   ?: embedded_elf_open_path(path.text, failure_of(symbolizer));
        saw_other |= found != NULL;
        if (use_if_same_build(image, found, id))
            return MISSING_NONE;
    }
    return open_cached(symbolizer, image, id) ? MISSING_NONE
           : saw_other                        ? MISSING_OTHER_BUILD
                                              : why_unopened(symbolizer, own);
}

static enum missing_reason open_without_id(struct symbolizer *symbolizer, struct image *image)
{
    if (image->kind == IMAGE_VDSO)
        return use_binary(image, binary_open_vdso(failure_of(symbolizer)),
                          files_same_system(symbolizer))
                   ? MISSING_NONE
                   : MISSING_FILE;
    struct path path;
    struct binary *found =
        binary_open_path(path_printf(&path, "%s%s", symbolizer->paths.symfs, image->identity.path),
                         failure_of(symbolizer));
    if (!found)
        return why_unopened(symbolizer, path.text);
    bool is_same = *symbolizer->paths.symfs || seems_same_file(symbolizer, &image->identity, found);
    return use_binary(image, found, is_same) ? MISSING_NONE : MISSING_UNPROVEN;
}

/* Each file stays open, and a recording of a whole machine can have thousands. */
static void allow_more_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

enum missing_reason files_open(struct symbolizer *symbolizer, struct image *image)
{
    if (++symbolizer->opened == MANY_FILES)
        allow_more_files();
    struct build_id id = files_recorded_id(symbolizer, &image->identity);
    enum missing_reason reason =
        id.size >= 2 ? open_by_id(symbolizer, image, &id) : open_without_id(symbolizer, image);
    if (image->binary) {
        image->binary->paths = &symbolizer->paths;
        image->binary->prefers_perf_aliases = !has_stored_symbols(symbolizer);
    }
    return reason;
}

const char *missing_reason_text(enum missing_reason reason)
{
    switch (reason) {
    case MISSING_FILE:
        return "not on this machine; give --symfs DIR, or unpack a 'perf archive' into ~/.debug";
    case MISSING_UNREADABLE:
        return "not readable by this user; give a copy with --symfs DIR";
    case MISSING_EXCESSIVE:
        return BINARY_EXCESSIVE;
    case MISSING_OTHER_BUILD:
        return "the build id differs from the recorded one; give the recorded build with --symfs "
               "DIR, or record again";
    case MISSING_REPLACED:
        return "replaced while it ran, so perf noted the wrong build; use 'tally record', or give "
               "perf --buildid-mmap";
    case MISSING_UNPROVEN:
        return "the recording has no build id for it, and the file is another or has changed; if "
               "it is the same build, give --symfs /";
    case MISSING_MODULE:
        return "that build of the module is not loaded or on disk; give --kallsyms FILE";
    default:
        return "stripped, so code is grouped by unwind-table range; install the debug symbols "
               "(-dbgsym, -debuginfo), or run 'debuginfod-find debuginfo FILE'";
    }
}

const char *source_fault_text(enum source_fault fault)
{
    switch (fault) {
    case SOURCE_SHARED_FILE_MISSING:
        return "the file that dwz moved a part of its debug information to was not found; install "
               "its debug symbols (-dbgsym, -debuginfo)";
    case SOURCE_SPLIT_FILE_MISSING:
        return "it was built with -gsplit-dwarf, and a .dwo file of that build was not found; put "
               "the .dwo files, or NAME.dwp, beside it";
    case SOURCE_TOO_MANY_LINES:
        return "its line tables overlap, or are beyond tally's limit on their size";
    default:
        return "its debug information is damaged, or compressed in an unknown way";
    }
}

static void note_missing(struct symbolizer *symbolizer, const char *what, const string_vec *paths,
                         const char *why)
{
    GUARD(buf_fini) struct buf list = {0};
    for (size_t i = 0; i < min_u64(paths->len, PATHS_SHOWN); i++)
        buf_join(&list, ", ", paths->items[i]);
    if (paths->len > PATHS_SHOWN)
        buf_printf(&list, " and %zu more", paths->len - PATHS_SHOWN);
    if (paths->len)
        notes_add(symbolizer->notes, "%s are missing for %s: %s", what, buf_text(&list), why);
    symbolizer->notes->arena.failed |= list.failed;
}

static bool is_plumbing(const char *path)
{
    struct native_code code = {basename(path), ""};
    for (enum runtime_id runtime = RUNTIME_NONE + 1; runtime < RUNTIME_IDS; runtime++)
        if (plumbing_of(runtime, &code) != NOT_PLUMBING)
            return true;
    return false;
}

/* A runtime's binary gets a note of its own, which a view may leave out. */
static void note_missing_names(struct symbolizer *symbolizer, enum missing_reason reason)
{
    GUARD(string_vec_fini) string_vec others = {0};
    vec_each(path, &symbolizer->missing_names[reason]) {
        if (symbolizer->functions.len && is_plumbing(*path))
            notes_add(symbolizer->notes, NAMES_NOTE "%s: %s", *path, missing_reason_text(reason));
        else
            symbolizer->notes->arena.failed |= vec_push(&others, *path) < 0;
    }
    note_missing(symbolizer, "names", &others, missing_reason_text(reason));
}

bool symbolizer_note_is_on_plumbing(const char *note, struct buf *label)
{
    const char *paths = after_prefix(note, NAMES_NOTE);
    size_t len = paths ? strcspn(paths, ",:") : 0;
    if (!len || paths[len] != ':')
        return false;
    struct path path;
    if (!is_plumbing(path_printf(&path, "%.*s", (int)len, paths)))
        return false;
    buf_printf(label, "%s+0x", basename(path.text));
    return true;
}

void files_add_notes(struct symbolizer *symbolizer)
{
    for (enum missing_reason reason = MISSING_FILE; reason < MISSING_REASONS; reason++)
        note_missing_names(symbolizer, reason);
    for (enum missing_reason reason = MISSING_FILE; reason < MISSING_REASONS; reason++)
        note_missing(symbolizer, "source lines", &symbolizer->missing_lines[reason],
                     missing_reason_text(reason));
    for (enum source_fault fault = SOURCE_UNREADABLE; fault < SOURCE_FAULTS; fault++)
        note_missing(symbolizer,
                     fault == SOURCE_SPLIT_FILE_MISSING ? "inlined calls" : "source lines",
                     &symbolizer->source_faults[fault], source_fault_text(fault));
}
