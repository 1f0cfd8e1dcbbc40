#include "trace/recorder/held_files.h"

#include <sys/resource.h>

#include "base/bounds.h"
#include "sys/clock.h"

enum {
    SPARE_DESCRIPTORS = 64,
    COPIED_BETWEEN_SWEEPS = 4 << 20,
};

struct held_file {
    struct image *image;
    bool had_name; /* one that was deleted before it was opened is kept alive by its process */
};

void held_files_fini(struct held_files *held)
{
    vec_fini(&held->files);
}

static void begin(struct held_files *held)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    held->began = timespec_ns(now);
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    held->most_descriptors = limit.rlim_cur - min_u64(limit.rlim_cur / 2, SPARE_DESCRIPTORS);
}

bool held_files_is_new(struct held_files *held, const struct stat *info)
{
    if (!held->began)
        begin(held);
    return timespec_ns(info->st_ctim) >= held->began;
}

static uint64_t bytes_in_memory(const struct binary *binary)
{
    return binary->memory ? binary->size : 0;
}

static void move_to_memory(struct held_files *held, struct binary *binary)
{
    if (binary->size <= LIMIT_COPIED_FILE && held->copied + binary->size <= LIMIT_COPIED_FILES) {
        binary_move_to_memory(binary);
        held->copied += bytes_in_memory(binary);
    }
}

static bool lacks_descriptors(const struct held_files *held)
{
    return held->last_descriptor > held->most_descriptors;
}

static bool read_status(const struct binary *binary, struct stat *info)
{
    if (binary->fd < 0)
        return false;
    int rc = fstat(binary->fd, info);
    error_keep_file_failure(binary->failure, rc < 0 ? errno : 0);
    return rc == 0;
}

int held_files_add(struct held_files *held, struct image *image)
{
    struct binary *binary = image->binary;
    struct stat info;
    bool is_open = read_status(binary, &info);
    held->copied += bytes_in_memory(binary);
    held->last_descriptor = is_open ? (uint64_t)binary->fd : 0;
    /* What a workload has just built, it is likely to delete or overwrite soon. */
    if (is_open && (held_files_is_new(held, &info) || lacks_descriptors(held)))
        move_to_memory(held, binary);
    return vec_push(&held->files, (struct held_file){image, is_open && info.st_nlink});
}

bool held_files_are_many(const struct held_files *held)
{
    return lacks_descriptors(held) || held->copied > LIMIT_COPIED_FILES - LIMIT_COPIED_FILE ||
           held->copied > held->copied_at_sweep + COPIED_BETWEEN_SWEEPS;
}

static void let_go(struct held_files *held, struct image *image)
{
    held->copied -= bytes_in_memory(image->binary);
    image_fini(image);
    image->retired = true;
}

static int compare_latest_first(const void *left, const void *right)
{
    return COMPARE(((const struct held_file *)right)->image->last_used,
                   ((const struct held_file *)left)->image->last_used);
}

void held_files_sweep(struct held_files *held, uint64_t now)
{
    /* Programs such as a compiler run again and again, and their symbols take long to read. */
    size_t idle_left = lacks_descriptors(held) ? 0 : LIMIT_IDLE_FILES;
    size_t kept = 0;
    vec_sort(&held->files, compare_latest_first);
    vec_each(file, &held->files) {
        struct image *image = file->image;
        struct stat info;
        bool is_open = read_status(image->binary, &info);
        bool is_idle = image->last_used != now;
        if (is_idle && (!is_open || !info.st_nlink || !idle_left)) {
            let_go(held, image);
            continue;
        }
        if (is_open && !info.st_nlink && file->had_name)
            move_to_memory(held, image->binary);
        idle_left -= is_idle;
        held->files.items[kept++] = *file;
    }
    held->files.len = kept;
    held->last_descriptor = 0;
    held->copied_at_sweep = held->copied;
}
