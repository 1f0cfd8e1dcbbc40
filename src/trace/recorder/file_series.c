#include "trace/recorder/file_series.h"

#include <sys/stat.h>

#include "sys/clock.h"

enum {
    STAMPS_PER_SEC = 100
};

void file_series_fini(struct file_series *series)
{
    vec_fini(&series->stamps);
    buf_fini(&series->latest);
}

/* As perf names them: perf.data.2026123104443450, in local time. */
static const char *name_of(const struct writer *writer, uint64_t stamp, struct buf *name)
{
    time_t seconds = (time_t)(stamp / STAMPS_PER_SEC);
    struct tm local;
    char text[32] = "";
    if (localtime_r(&seconds, &local))
        strftime(text, sizeof text, "%Y%m%d%H%M%S", &local);
    buf_clear(name);
    buf_printf(name, "%s.%s%02u", buf_text(&writer->path), text,
               (unsigned)(stamp % STAMPS_PER_SEC));
    return buf_text(name);
}

static int remove_oldest(struct file_series *series, const struct writer *writer,
                         struct notes *notes)
{
    GUARD(buf_fini) struct buf name = {0};
    uint64_t *stamps = series->stamps.items;
    name_of(writer, *stamps, &name);
    memmove(stamps, stamps + 1, --series->stamps.len * sizeof *stamps);
    if (name.failed)
        return -ENOMEM;
    if (unlink(buf_text(&name)) < 0 && errno != ENOENT)
        notes_add(notes, "some files beyond --switch-max-files could not be removed: %s",
                  strerror(errno));
    return 0;
}

int file_series_add(struct file_series *series, struct writer *writer, uint64_t most,
                    struct notes *notes)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    /* Files can end within a hundredth of a second, and none may replace another. */
    series->stamp = max_u64(series->stamp + 1, timespec_ns(now) / (NS_PER_SEC / STAMPS_PER_SEC));
    while (lstat(name_of(writer, series->stamp, &series->latest), &(struct stat){0}) == 0 &&
           !series->latest.failed)
        series->stamp++;
    /* A file that keeps its first name must not be followed by another. */
    if (series->latest.failed)
        writer->failure = ENOMEM;
    writer_rename(writer, buf_text(&series->latest));
    if (writer->failure)
        return 0;
    series->files++;
    series->samples += writer->samples.count;
    series->bytes += writer->bytes;
    TRY(most ? vec_push(&series->stamps, series->stamp) : 0);
    return series->stamps.len > most ? remove_oldest(series, writer, notes) : 0;
}
