#include "symbols/image/debug_file.h"

#include <lzma.h>
#include <stdio.h>
#include <zlib.h>

#include "symbols/image/elf_limits.h"
#include "sys/foreign.h"

enum {
    BEST_SCORE = 3
};

struct debug_search {
    int *failure;
    const uint8_t *id;
    size_t id_size;
    uint32_t checksum; /* of the whole file, which serves if there is no id */
    struct binary *best;
    int to_beat;
};

const char *build_id_text(struct build_id_text *out, const uint8_t *id, size_t size)
{
    out->text[0] = '\0';
    for (size_t i = 0; i < min_u64(size, BUILD_ID_BYTES); i++)
        snprintf(out->text + 2 * i, 3, "%02x", id[i]);
    return out->text;
}

bool binary_has_dwarf(const struct binary *binary)
{
    return binary_has(binary, ".debug_info") || binary_has(binary, ".zdebug_info");
}

static int debug_score(const struct binary *binary)
{
    return 2 * binary_has(binary, ".symtab") + binary_has_dwarf(binary);
}

static uint32_t checksum_of(const struct binary *binary)
{
    unsigned char bytes[65536];
    uLong sum = 0;
    ssize_t got;
    for (off_t at = 0; (got = pread(binary->fd, bytes, sizeof bytes, at)) > 0; at += got)
        sum = crc32(sum, bytes, (uInt)got);
    error_keep_file_failure(binary->failure, got < 0 ? errno : 0);
    return (uint32_t)sum;
}

static void try_path(struct debug_search *search, const char *path)
{
    struct binary *found =
        search->to_beat < BEST_SCORE ? binary_open_path(path, search->failure) : NULL;
    if (!found || debug_score(found) <= search->to_beat ||
        !(search->id_size ? binary_has_build_id(found, search->id, search->id_size)
                          : checksum_of(found) == search->checksum)) {
        binary_close(found);
        return;
    }
    binary_close(search->best);
    search->best = found;
    search->to_beat = debug_score(found);
}

static void search_by_id(struct debug_search *search, const struct search_paths *paths)
{
    if (search->id_size < 2)
        return;
    struct build_id_text text;
    const char *id = build_id_text(&text, search->id, search->id_size);
    struct path path;
    if (paths && *paths->symfs)
        try_path(search, path_printf(&path, "%s" DEBUG_ROOT "/.build-id/%.2s/%s.debug",
                                     paths->symfs, id, id + 2));
    try_path(search, path_printf(&path, DEBUG_ROOT "/.build-id/%.2s/%s.debug", id, id + 2));
    static const char *const in_cache[] = {"/debug", "/elf", ".debug"};
    array_each(name, in_cache)
        if (paths)
            try_path(search,
                     path_printf(&path, "%s/.build-id/%.2s/%s%s", paths->cache, id, id + 2, *name));
    /* What gdb or debuginfod-find has already fetched. */
    static const char *const fetched[][2] = {{"DEBUGINFOD_CACHE_PATH", ""},
                                             {"XDG_CACHE_HOME", "/debuginfod_client"},
                                             {"HOME", "/.cache/debuginfod_client"}};
    array_each(place, fetched) {
        const char *root = getenv((*place)[0]);
        if (root)
            try_path(search, path_printf(&path, "%s%s/%s/debuginfo", root, (*place)[1], id));
    }
}

struct binary *debug_file_by_id(const struct search_paths *paths, const uint8_t *id, size_t size,
                                int *failure)
{
    struct debug_search search = {failure, id, size};
    search_by_id(&search, paths);
    return search.best;
}

static Elf_Data *section_data(const struct binary *binary, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = binary_section(binary, name, &header);
    return section ? binary_data(binary, section) : NULL;
}

/* The places where gdb looks: by the name in .gnu_debuglink, or else by the binary's own. */
static void search_by_name(struct debug_search *search, const struct image *image, const char *root)
{
    const Elf_Data *link = section_data(image->binary, ".gnu_debuglink");
    struct path own;
    const char *name = path_printf(&own, "%s.debug", image_name(image));
    if (link && link->d_size > 4 && memchr(link->d_buf, 0, link->d_size - 4)) {
        name = link->d_buf;
        memcpy(&search->checksum, name + link->d_size - 4, 4);
    } else if (!search->id_size) {
        return;
    }
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {DEBUG_ROOT, ""}};
    int folder_len = (int)(image_name(image) - image->identity.path);
    struct path path;
    array_each(place, places)
        try_path(search, path_printf(&path, "%s%s%.*s%s%s", root, (*place)[0], folder_len,
                                     image->identity.path, (*place)[1], name));
    try_path(search, path_printf(&path, "%s" DEBUG_ROOT "%s", root, image->identity.path));
}

/* Fedora and Android keep the names that are not exported in a small ELF file, packed with xz. */
static struct binary *open_mini_debuginfo(const struct binary *binary)
{
    const Elf_Data *packed = section_data(binary, ".gnu_debugdata");
    lzma_stream stream = LZMA_STREAM_INIT;
    if (!packed)
        return NULL;
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    struct buf out = {0};
    lzma_ret rc = lzma_stream_decoder(&stream, LIMIT_EMBEDDED_NAMES, 0);
    uint64_t most = min_u64(LIMIT_EMBEDDED_NAMES, elf_growth_limit(packed->d_size));
    while (rc == LZMA_OK && out.len < most && !out.failed) {
        uint8_t bytes[65536];
        stream.next_out = bytes;
        stream.avail_out = sizeof bytes;
        rc = lzma_code(&stream, LZMA_FINISH);
        buf_add(&out, (const char *)bytes, sizeof bytes - stream.avail_out);
    }
    lzma_end(&stream);
    if (rc == LZMA_STREAM_END && !out.failed)
        return binary_open_memory(out.data, out.len, binary->failure);
    error_keep_file_failure(binary->failure, rc == LZMA_MEM_ERROR || out.failed ? ENOMEM : 0);
    buf_fini(&out);
    return NULL;
}

void debug_file_find(struct image *image)
{
    struct binary *binary = image->binary;
    if (binary->debug_searched)
        return;
    binary->debug_searched = true;
    struct debug_search search = {binary->failure, binary->build_id, binary->build_id_size,
                                  .to_beat = debug_score(binary)};
    search_by_id(&search, binary->paths);
    if (binary->paths && *binary->paths->symfs)
        search_by_name(&search, image, binary->paths->symfs);
    search_by_name(&search, image, "");
    binary->debug = search.to_beat ? search.best : open_mini_debuginfo(binary);
}

struct binary *debug_file_shared(const struct binary *owner, const struct search_paths *paths,
                                 const char *name, const uint8_t *id, size_t size)
{
    struct debug_search search = {owner->failure, id, min_u64(size, BUILD_ID_BYTES), .to_beat = -1};
    struct path path;
    struct path own;
    search_by_id(&search, paths);
    if (name[0] == '/') {
        if (paths && *paths->symfs)
            try_path(&search, path_printf(&path, "%s%s", paths->symfs, name));
        try_path(&search, name);
    } else if (*descriptor_path(owner->fd, &own)) {
        int folder_len = (int)(basename(own.text) - own.text);
        try_path(&search, path_printf(&path, "%.*s%s", folder_len, own.text, name));
    } else {
        error_keep_file_failure(owner->failure, errno);
    }
    return search.best;
}
