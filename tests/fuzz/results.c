/* Result files, which form feeds divide, to each reader of them. */
#include "cmd/merge/merge.h"
#include "cmd/stat/regions.h"
#include "fuzz.h"

enum {
    MOST_FILES = 8
};

static void write_files(struct cursor input)
{
    for (int i = 0; i < MOST_FILES; i++) {
        struct path name;
        struct cursor text = fuzz_part(&input, '\f');
        const char *path = fuzz_file(path_printf(&name, "results/%d.json", i), text);
        if (!text.left)
            unlink(path);
    }
}

static void check_spread(const struct merged_quantity *quantity)
{
    const struct rank_spread *spread = &quantity->spread;
    long double sum = 0;
    vec_each(point, &quantity->points) {
        CHECK(spread->min <= point->value && point->value <= spread->max);
        sum += point->value;
    }
    CHECK(sum == spread->sum);
    CHECK((double)spread->min <= spread->median && spread->median <= (double)spread->max);
}

static bool merge_files(const char *folder)
{
    GUARD(merge_fini) struct merge merge = {0};
    CHECK(merge_add(&merge, folder, NULL) == 0 && merge_finish(&merge) == 0);
    if (!merge.files)
        return false;
    vec_each(quantity, &merge.quantities)
        check_spread(quantity);
    GUARD(buf_fini) struct buf out = {0};
    merge_text(&merge, &(struct look){.thousands = ","}, &out);
    check_text(&out);
    buf_clear(&out);
    merge_json(&merge, &out);
    check_json(&out);
    return true;
}

static bool collect_regions(const char *folder)
{
    static const struct stat_request request;
    GUARD(regions_fini) struct stat_regions regions = {&request};
    GUARD(notes_fini) struct notes notes = {0};
    buf_puts(&regions.folder, folder);
    regions_collect(&regions, &notes);
    vec_each(region, &regions.summary.regions) {
        uint64_t calls = 0;
        vec_each(thread, &region->threads)
            CHECK(!__builtin_add_overflow(calls, thread->calls, &calls));
        CHECK(calls == region->total.calls);
    }
    GUARD(buf_fini) struct buf out = {0};
    regions_to_text(&regions, &(struct look){.thousands = ","}, &out);
    check_text(&out);
    buf_clear(&out);
    struct json json = {&out};
    json_open_object(&json, NULL, JSON_LINES);
    regions_to_json(&regions, &json);
    json_close_object(&json);
    check_json(&out);
    return regions.summary.regions.len;
}

static bool run(struct cursor input, unsigned way)
{
    struct path folder;
    path_printf(&folder, "%s/results", fuzz_folder());
    write_files(input);
    bool accepted = merge_files(folder.text);
    accepted |= collect_regions(folder.text);
    return fuzz_baseline(fuzz_part(&input, '\f')) || accepted;
}

const struct fuzz_target results_target = {"results", run, 1};
