#include "trace/recorder/mapped_files.h"

#include <inttypes.h>

#include "symbols/image/embedded_elf.h"
#include "symbols/image/running.h"
#include "sys/clock.h"
#include "sys/file.h"

/* One version of the file with a path and an inode, or an ELF file inside one. */
struct known_file {
    struct image *image;
    uint64_t key;
    uint64_t generation, modified; /* 0 if not known */
    uint64_t inode;                /* as recorded; versions without a build ID differ in it */
    uint64_t base;                 /* of a file inside another */
    uint32_t pages_left;           /* for finding files inside this one */
};

/* The mapping that is being opened. */
struct file_request {
    struct mapped_files *files;
    struct image_table *images;
    const struct sideband *change;
};

void mapped_files_fini(struct mapped_files *files)
{
    vec_fini(&files->known);
    map_fini(&files->by_key);
    held_files_fini(&files->held);
}

static struct known_file *find_known(const struct mapped_files *files, uint64_t key)
{
    uint32_t index = map_get(&files->by_key, key);
    return index == MAP_NONE ? NULL : &files->known.items[index];
}

/* It takes the place of any other with its key. */
static struct known_file *put_known(struct mapped_files *files, struct known_file file)
{
    struct known_file *old = find_known(files, file.key);
    if (old) {
        *old = file;
        return old;
    }
    return vec_push(&files->known, file) < 0 ||
                   map_put(&files->by_key, file.key, (uint32_t)files->known.len - 1) < 0
               ? NULL
               : vec_last(&files->known);
}

int mapped_files_sweep(struct mapped_files *files, uint64_t now)
{
    held_files_sweep(&files->held, now);
    size_t kept = 0;
    vec_each(file, &files->known)
        if (!image_is_stale(file->image, now))
            files->known.items[kept++] = *file;
    if (kept == files->known.len)
        return 0;
    files->known.len = kept;
    map_fini(&files->by_key);
    for (uint32_t i = 0; i < kept; i++)
        TRY(map_put(&files->by_key, files->known.items[i].key, i));
    return 0;
}

static int open_mapped(const struct file_request *request, struct stat *info)
{
    const struct sideband *change = request->change;
    struct mapped_range range = {change->pid, change->start, change->start + change->size};
    return running_open_file(range, &change->file, change->inode_generation, info,
                             &request->images->failure);
}

/* Takes the binary, which may be NULL. Another copy of the same build may be open already. */
static struct image *image_for(const struct file_request *request, struct file_identity identity,
                               struct binary *binary)
{
    if (binary) {
        identity.build_id_size = binary->build_id_size;
        memcpy(identity.build_id, binary->build_id, sizeof identity.build_id);
    }
    struct image *image = image_by_key(request->images, image_key_of(&identity, 0));
    if (image && image->binary && binary && binary_changed(image->binary))
        image->retired = true;
    image = image_get(request->images, &identity, 0);
    if (!image || image->binary || !binary) {
        binary_close(binary);
        return image;
    }
    image->binary = binary;
    return held_files_add(&request->files->held, image) < 0 ? NULL : image;
}

/* A rebuilt program often has the path and the inode of the one before it. */
static bool is_same_version(const struct file_request *request, const struct known_file *file)
{
    const struct sideband *change = request->change;
    if (change->file.build_id_size)
        return !file->image->binary || !binary_changed(file->image->binary);
    if (file->generation && change->inode_generation &&
        file->generation != change->inode_generation)
        return false;
    struct stat info;
    if (file->modified && stat(change->file.path, &info) < 0) {
        error_keep_file_failure(&request->images->failure, errno);
        return !file->image->binary || !binary_changed(file->image->binary);
    }
    return !file->modified || info.st_ino != change->file.inode ||
           timespec_ns(info.st_mtim) == file->modified;
}

/*
 * The inode to record. Stored names go by it, so no two versions of a file may share one, even
 * after the earlier has been forgotten. `info` is NULL if the file could not be opened.
 */
static uint64_t recorded_inode(const struct file_request *request, const struct stat *info,
                               bool follows_another)
{
    const struct sideband *change = request->change;
    if (change->file.build_id_size)
        return change->file.inode;
    struct stat at_path;
    if (!info && stat(change->file.path, &at_path) < 0)
        error_keep_file_failure(&request->images->failure, errno);
    else if (!info && at_path.st_ino == change->file.inode &&
             !held_files_is_new(&request->files->held, &at_path) && !follows_another)
        return change->file.inode;
    if (!info)
        return image_versioned_inode(&(struct stat){.st_ino = change->file.inode});
    return follows_another || held_files_is_new(&request->files->held, info)
               ? image_versioned_inode(info)
               : change->file.inode;
}

static struct known_file *open_whole(const struct file_request *request)
{
    struct file_identity identity = request->change->file;
    struct known_file file = {.key = image_key_of(&identity, 0),
                              .generation = request->change->inode_generation,
                              .pages_left = LIMIT_CONTAINER_PAGES};
    struct known_file *old = find_known(request->files, file.key);
    bool is_same = old && is_same_version(request, old);
    if (is_same && old->image->binary && !old->image->retired)
        return old;
    if (is_same)
        file = *old;
    struct stat info;
    int fd = open_mapped(request, &info);
    if (!is_same || (fd >= 0 && !file.modified))
        file.inode = recorded_inode(request, fd < 0 ? NULL : &info, old && !is_same);
    if (fd >= 0)
        file.modified = timespec_ns(info.st_mtim);
    identity.inode = file.inode;
    file.image = image_for(request, identity,
                           fd < 0 ? NULL : binary_open_fd(fd, &info, &request->images->failure));
    return file.image ? put_known(request->files, file) : NULL;
}

static int open_inner(const struct file_request *request, struct known_file *container,
                      struct mapping *mapping)
{
    struct mapped_files *files = request->files;
    uint64_t key = hash_word(hash_word(container->key + container->inode) + mapping->file_off) +
                   hash_text(request->change->file.path);
    struct known_file *inner = find_known(files, key);
    if (!inner || inner->image->retired) {
        struct stat info;
        GUARD(fd_close) int fd = container->pages_left ? open_mapped(request, &info) : -1;
        uint64_t base;
        struct binary *binary =
            fd < 0 ? NULL
                   : embedded_elf_find(fd, mapping->file_off, &base, &container->pages_left,
                                       &request->images->failure);
        if (!binary)
            return 0;
        struct path path;
        struct file_identity identity = request->change->file;
        identity.path = path_printf(&path, "%s" EMBEDDED_ELF_MARK "%" PRIx64, identity.path, base);
        identity.inode = container->inode;
        struct image *image = image_for(request, identity, binary);
        inner = image ? put_known(files, (struct known_file){image, key, .base = base}) : NULL;
        if (!inner)
            return -ENOMEM;
    }
    mapping->image = inner->image;
    mapping->file_off -= inner->base;
    return 0;
}

int mapped_files_open(struct mapped_files *files, struct image_table *images,
                      const struct sideband *change, struct mapping *mapping)
{
    struct file_request request = {files, images, change};
    struct known_file *file = open_whole(&request);
    if (!file)
        return -ENOMEM;
    const struct binary *binary = file->image->binary;
    mapping->image = file->image;
    return !mapping->file_off || sideband_maps_shared_memory(change) ||
                   (binary && binary_has_code_at(binary, mapping->file_off))
               ? 0
               : open_inner(&request, file, mapping);
}
