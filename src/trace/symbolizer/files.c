/* Which file on this machine is the one that was recorded, and what to say when none is. */
#include <sys/resource.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include "sys/foreign.h"
#include "trace/symbolizer/internal.h"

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

/* The key under which the path is listed, or would be. */
static uint64_t find_listed(const struct symbolizer *symbolizer, const char *path,
                            struct listed_id **listed)
{
    uint64_t key = hash_text(path);
    for (uint32_t index; (index = map_get(&symbolizer->id_by_path, key)) != MAP_NONE; key++) {
        *listed = &symbolizer->ids.items[index];
        if (streq((*listed)->path, path))
            return key;
    }
    *listed = NULL;
    return key;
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
    struct listed_id *listed;
    uint64_t key = find_listed(symbolizer, path, &listed);
    if (listed) {
        listed->ambiguous |= memcmp(listed->id.bytes, id.bytes, id.size) != 0;
        return 0;
    }
    TRY(vec_push(&symbolizer->ids, (struct listed_id){arena_strdup(&symbolizer->arena, path), id}));
    return map_put(&symbolizer->id_by_path, key, (uint32_t)symbolizer->ids.len - 1);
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
        if (!body.at || take_id(symbolizer, header.misc, body) < 0)
            return;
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
    struct listed_id *listed;
    find_listed(symbolizer, identity->path, &listed);
    return listed && !listed->ambiguous ? listed->id : id;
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

/* When the recording's file was made and last written. False for a stream. */
static bool recording_span(const struct symbolizer *symbolizer, int64_t *first, int64_t *last)
{
    struct statx info;
    if (!symbolizer->reader->size ||
        statx(symbolizer->reader->fd, "", AT_EMPTY_PATH, STATX_BTIME | STATX_MTIME, &info) < 0)
        return false;
    *last = ns_of(info.stx_mtime.tv_sec, info.stx_mtime.tv_nsec);
    *first = info.stx_mask & STATX_BTIME ? ns_of(info.stx_btime.tv_sec, info.stx_btime.tv_nsec)
                                         : INT64_MAX;
    return true;
}

/* perf reads its table of ids when it ends, from whatever each path then leads to. */
static bool replaced_during_run(struct symbolizer *symbolizer, const struct file_identity *identity)
{
    struct stat info;
    int64_t first;
    int64_t last;
    if (identity->build_id_size || !identity->inode || stat(identity->path, &info) < 0 ||
        info.st_ino == identity->inode || info.st_dev != makedev(identity->major, identity->minor))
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
    if (fstat(binary->fd, &info) < 0 ||
        (identity->inode ? info.st_ino != identity->inode : !files_same_system(symbolizer)))
        return false;
    return !recording_span(symbolizer, &first, &last) ||
           ns_of(info.st_mtim.tv_sec, info.st_mtim.tv_nsec) <= last;
}

static bool adopt(struct image *image, struct binary *binary, bool is_same)
{
    if (binary && is_same)
        image->binary = binary;
    else
        binary_close(binary);
    return image->binary;
}

static bool adopt_build(struct image *image, struct binary *binary, const struct build_id *id)
{
    return adopt(image, binary, binary && binary_has_build_id(binary, id->bytes, id->size));
}

static bool open_cached(struct symbolizer *symbolizer, struct image *image,
                        const struct build_id *id)
{
    struct build_id_text text;
    const char *hex = build_id_text(&text, id->bytes, id->size);
    struct path path;
    /* Before Linux 4.8 the entry was the file itself. */
    static const char names[][8] = {"/elf", "/vdso", ""};
    array_each(name, names) {
        path_printf(&path, "%s/.build-id/%.2s/%s%s", symbolizer->paths.cache, hex, hex + 2, *name);
        if (adopt_build(image, binary_open_path(path.text), id)) {
            image->binary->author = NOBODY; /* perf has copied it from anybody */
            return true;
        }
    }
    return false;
}

static enum lack absence_of(const char *path)
{
    if (access(path, R_OK) < 0)
        return errno == EACCES ? LACK_UNREADABLE : LACK_MISSING;
    return binary_is_excessive(path) ? LACK_EXCESSIVE : LACK_MISSING;
}

static enum lack open_by_id(struct symbolizer *symbolizer, struct image *image,
                            const struct build_id *id)
{
    const char *symfs = symbolizer->paths.symfs;
    const char *own = image->identity.path;
    struct path path;
    if (image->kind == IMAGE_VDSO)
        return adopt_build(image, binary_open_vdso(), id) || open_cached(symbolizer, image, id)
                   ? LACK_NONE
                   : LACK_MISSING;
    if (replaced_during_run(symbolizer, &image->identity))
        return LACK_REPLACED;
    const char *places[][2] = {{symfs, own}, {symfs, image_name(image)}, {"", own}};
    bool saw_other = false;
    for (size_t i = *symfs ? 0 : 2; i < ARRAY_LEN(places); i++) {
        struct binary *found =
            binary_open_path(path_printf(&path, "%s/%s", places[i][0], places[i][1]));
        saw_other |= found != NULL;
        if (adopt_build(image, found, id))
            return LACK_NONE;
    }
    return open_cached(symbolizer, image, id) ? LACK_NONE
           : saw_other                        ? LACK_OTHER_BUILD
                                              : absence_of(own);
}

static enum lack open_without_id(struct symbolizer *symbolizer, struct image *image)
{
    if (image->kind == IMAGE_VDSO)
        return adopt(image, binary_open_vdso(), files_same_system(symbolizer)) ? LACK_NONE
                                                                               : LACK_MISSING;
    struct path path;
    struct binary *found =
        binary_open_path(path_printf(&path, "%s%s", symbolizer->paths.symfs, image->identity.path));
    if (!found)
        return absence_of(path.text);
    bool is_same = *symbolizer->paths.symfs || seems_same_file(symbolizer, &image->identity, found);
    return adopt(image, found, is_same) ? LACK_NONE : LACK_UNPROVEN;
}

/* Each file stays open, and a recording of a whole machine can have thousands. */
static void allow_more_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

enum lack files_open(struct symbolizer *symbolizer, struct image *image)
{
    if (++symbolizer->opened == MANY_FILES)
        allow_more_files();
    struct build_id id = files_recorded_id(symbolizer, &image->identity);
    enum lack lack =
        id.size >= 2 ? open_by_id(symbolizer, image, &id) : open_without_id(symbolizer, image);
    if (image->binary) {
        image->binary->paths = &symbolizer->paths;
        image->binary->as_perf = !has_stored_symbols(symbolizer);
    }
    return lack;
}

const char *lack_words(enum lack lack)
{
    switch (lack) {
    case LACK_MISSING:
        return "not on this machine; give --symfs DIR, or unpack a 'perf archive' into ~/.debug";
    case LACK_UNREADABLE:
        return "not readable by this user; give a copy with --symfs DIR";
    case LACK_EXCESSIVE:
        return BINARY_EXCESSIVE;
    case LACK_OTHER_BUILD:
        return "the build id differs from the recorded one; give the recorded build with --symfs "
               "DIR, or record again";
    case LACK_REPLACED:
        return "replaced while it ran, so perf noted the wrong build; use 'tally record', or give "
               "perf --buildid-mmap";
    case LACK_UNPROVEN:
        return "the recording has no build id for it, and the file is another or has changed; if "
               "it is the same build, give --symfs /";
    case LACK_MODULE:
        return "that build of the module is not loaded or on disk; give --kallsyms FILE";
    default:
        return "stripped, so code is grouped by unwind-table range; install the debug symbols "
               "(-dbgsym, -debuginfo), or run 'debuginfod-find debuginfo FILE'";
    }
}

static void tell(struct symbolizer *symbolizer, const char *what, const string_vec lists[LACKS])
{
    for (enum lack lack = LACK_MISSING; lack < LACKS; lack++) {
        const string_vec *paths = &lists[lack];
        GUARD(buf_fini) struct buf list = {0};
        for (size_t i = 0; i < min_u64(paths->len, PATHS_SHOWN); i++)
            buf_join(&list, ", ", paths->items[i]);
        if (paths->len > PATHS_SHOWN)
            buf_printf(&list, " and %zu more", paths->len - PATHS_SHOWN);
        if (paths->len)
            notes_add(symbolizer->notes, "%s are missing for %s: %s", what, buf_text(&list),
                      lack_words(lack));
    }
}

void files_tell(struct symbolizer *symbolizer)
{
    tell(symbolizer, "names", symbolizer->lacking);
    tell(symbolizer, "source lines", symbolizer->lacking_lines);
}
