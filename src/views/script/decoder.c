#include "views/script/decoder.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <traceevent/event-parse.h>

#include "base/bounds.h"

enum {
    /* A sample's 16-bit offset and length cannot reach past this. */
    SAMPLE_ROOM = 1 << 17,
    FENCE_BYTES = 1 << 20,
};

struct decoder {
    const struct payloads *payloads;
    struct tep_handle *tep;
    struct parsed {
        struct tep_event *event;
        bool tried;
    } * parsed;   /* for each format */
    char *sample; /* zeros after the sample, between fences */
    struct trace_seq text;
};

static void *or_exit(void *pointer)
{
    if (!pointer || pointer == MAP_FAILED)
        _exit(1);
    return pointer;
}

static void confine(void)
{
    /* The library complains on both streams, with the file's own text. */
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (null < 0 || dup2(null, STDOUT_FILENO) < 0 || dup2(null, STDERR_FILENO) < 0) {
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
    }
    prctl(PR_SET_DUMPABLE, 0);
    setrlimit(RLIMIT_CPU, &(struct rlimit){LIMIT_DECODER_SECONDS, LIMIT_DECODER_SECONDS});
}

static char *name_kernel_address(void *namer, unsigned long long *address, char **module)
{
    struct code_location place;
    if (namer_locate(namer, NULL, *address, true, &place) < 0 || !place.name)
        return NULL;
    *address -= place.at - place.start;
    *module = NULL;
    return (char *)place.name;
}

static void start(struct decoder *d)
{
    const struct trace_formats *formats = &d->payloads->formats;
    d->tep = or_exit(tep_alloc());
    tep_set_flag(d->tep, TEP_NSEC_OUTPUT);
    tep_set_file_bigendian(d->tep, formats->big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    tep_set_local_bigendian(d->tep, tep_is_bigendian() ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    tep_set_long_size(d->tep, formats->long_size);
    tep_set_function_resolver(d->tep, name_kernel_address, d->payloads->replay->namer);
    if (formats->strings.left) {
        char *strings = or_exit(strndup(formats->strings.at, formats->strings.left));
        tep_parse_printk_formats(d->tep, strings);
        free(strings);
    }
    d->parsed = or_exit(calloc(formats->formats.len + 1, sizeof *d->parsed));
    char *fenced = or_exit(
        mmap(NULL, SAMPLE_ROOM + 2 * FENCE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    d->sample = fenced + FENCE_BYTES;
    if (mprotect(d->sample, SAMPLE_ROOM, PROT_READ | PROT_WRITE) < 0)
        _exit(1);
    trace_seq_init(&d->text);
}

static struct tep_event *event_of(struct decoder *d, uint32_t event)
{
    const struct trace_formats *formats = &d->payloads->formats;
    uint64_t id = d->payloads->replay->reader.events.items[event].attr.f.config;
    uint32_t index = map_get(&formats->by_id, id);
    if (index == MAP_NONE || map_get(&d->payloads->refused, event) != MAP_NONE)
        return NULL;
    const struct trace_format *format = &formats->formats.items[index];
    struct parsed *parsed = &d->parsed[index];
    /* After a print format that it does not understand, the library still shows the fields. */
    if (!parsed->tried) {
        tep_parse_event(d->tep, format->text.at, format->text.left, format->system);
        *parsed = (struct parsed){tep_find_event(d->tep, (int)id), true};
    }
    return parsed->event;
}

static bool fields_fit(struct decoder *d, const struct tep_format_field *field, uint64_t size)
{
    for (; field; field = field->next) {
        uint64_t end = (uint64_t)field->offset + (uint64_t)field->size;
        if (field->offset < 0 || field->size < 0 || end > size)
            return false;
        if (!(field->flags & TEP_FIELD_IS_DYNAMIC))
            continue;
        uint64_t location = tep_read_number(d->tep, d->sample + field->offset, field->size);
        uint64_t base = field->flags & TEP_FIELD_IS_RELATIVE ? end : 0;
        if (base + (location & UINT16_MAX) + (location >> 16) > size)
            return false;
    }
    return true;
}

static enum verdict decode(struct decoder *d, const struct hole *hole)
{
    struct tep_event *event = event_of(d, hole->event);
    if (!event)
        return VERDICT_NO_FORMAT;
    /* The library finds the format by the number that the sample starts with. */
    struct tep_record record = {.data = d->sample, .size = (int)hole->size};
    if (!fields_fit(d, event->format.common_fields, hole->size) ||
        !fields_fit(d, event->format.fields, hole->size) ||
        tep_find_event_by_record(d->tep, &record) != event)
        return VERDICT_OUTSIDE;
    tep_print_event(d->tep, &d->text, &record, "%s", TEP_PRINT_INFO);
    return VERDICT_TEXT;
}

_Noreturn void decoder_run(const struct payloads *payloads, size_t first)
{
    confine();
    struct decoder d = {payloads};
    start(&d);
    struct answers *answers = payloads->answers;
    size_t used = 0;
    for (size_t i = first; i < payloads->holes.len; i++) {
        const struct hole *hole = &payloads->holes.items[i];
        memcpy(d.sample, buf_text(&payloads->raw) + hole->start, hole->size);
        trace_seq_reset(&d.text);
        enum verdict verdict = decode(&d, hole);
        memset(d.sample, 0, hole->size);
        size_t len = strnlen(or_exit(d.text.buffer), d.text.len);
        if (used + len + 2 > ANSWER_BYTES)
            _exit(i == first);
        answers->texts[used++] = (char)verdict;
        memcpy(answers->texts + used, d.text.buffer, len);
        used += len;
        answers->texts[used++] = '\0';
        answers->count++;
    }
    _exit(0);
}
