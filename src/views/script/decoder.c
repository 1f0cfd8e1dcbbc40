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

struct payload_decoder {
    const struct payloads *payloads;
    struct tep_handle *tep;
    struct parsed_format {
        struct tep_event *event;
        bool tried;
    } * parsed;   /* for each format */
    char *sample; /* zeros after the sample, between fences */
    struct trace_seq text;
};

static void *or_exit(void *pointer)
{
    if (!pointer || pointer == MAP_FAILED)
        _exit(DECODER_OUT_OF_MEMORY);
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

static char *name_kernel_address(void *symbolizer, unsigned long long *address, char **module)
{
    struct code_location location;
    if (symbolizer_locate(symbolizer, NULL, *address, true, &location) < 0 || !location.name)
        return NULL;
    *address -= location.offset - location.start;
    *module = NULL;
    return (char *)location.name;
}

static void start(struct payload_decoder *d)
{
    const struct tracepoints *formats = d->payloads->formats;
    d->tep = or_exit(tep_alloc());
    tep_set_flag(d->tep, TEP_NSEC_OUTPUT);
    tep_set_file_bigendian(d->tep, formats->big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    tep_set_local_bigendian(d->tep, tep_is_bigendian() ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    tep_set_long_size(d->tep, formats->long_size);
    tep_set_function_resolver(d->tep, name_kernel_address, d->payloads->replay->symbolizer);
    if (formats->printk_formats && *formats->printk_formats)
        tep_parse_printk_formats(d->tep, formats->printk_formats);
    d->parsed = or_exit(calloc(formats->formats.len + 1, sizeof *d->parsed));
    char *fenced = or_exit(
        mmap(NULL, SAMPLE_ROOM + 2 * FENCE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    d->sample = fenced + FENCE_BYTES;
    if (mprotect(d->sample, SAMPLE_ROOM, PROT_READ | PROT_WRITE) < 0)
        _exit(1);
    trace_seq_init(&d->text);
}

static struct tep_event *parse_once(struct payload_decoder *d,
                                    const struct tracepoint_format *format, uint64_t id)
{
    struct parsed_format *parsed = &d->parsed[format - d->payloads->formats->formats.items];
    /* After a print format that it does not understand, the library still shows the fields. */
    if (!parsed->tried) {
        if (tep_parse_event(d->tep, format->text, strlen(format->text), format->system) ==
            TEP_ERRNO__MEM_ALLOC_FAILED)
            _exit(DECODER_OUT_OF_MEMORY);
        *parsed = (struct parsed_format){tep_find_event(d->tep, (int)id), true};
    }
    return parsed->event;
}

static enum decode_status decode(struct payload_decoder *d, const struct pending_payload *payload)
{
    uint64_t id = d->payloads->replay->reader.events.items[payload->event].attr.f.config;
    const struct tracepoint_format *format = tracepoints_find(d->payloads->formats, id);
    bool usable = format && map_get(&d->payloads->refused, payload->event) == MAP_NONE;
    struct tep_event *event = usable ? parse_once(d, format, id) : NULL;
    if (!event)
        return DECODED_NO_FORMAT;
    /* The library finds the format by the number that the sample starts with. */
    struct tep_record record = {.data = d->sample, .size = (int)payload->size};
    if (!tracepoint_fits(format, (struct cursor){d->sample, payload->size}) ||
        tep_find_event_by_record(d->tep, &record) != event)
        return DECODED_OUTSIDE;
    tep_print_event(d->tep, &d->text, &record, "%s", TEP_PRINT_INFO);
    return DECODED_TEXT;
}

_Noreturn void decoder_run(const struct payloads *payloads, size_t first)
{
    confine();
    struct payload_decoder d = {payloads};
    start(&d);
    struct decoded_payloads *decoded = payloads->decoded;
    size_t used = 0;
    for (size_t i = first; i < payloads->pending.len; i++) {
        const struct pending_payload *payload = &payloads->pending.items[i];
        memcpy(d.sample, buf_text(&payloads->raw) + payload->start, payload->size);
        trace_seq_reset(&d.text);
        enum decode_status status = decode(&d, payload);
        memset(d.sample, 0, payload->size);
        size_t len = strnlen(or_exit(d.text.buffer), d.text.len);
        if (used + len + 2 > DECODED_BYTES)
            _exit(i == first);
        decoded->texts[used++] = (char)status;
        memcpy(decoded->texts + used, d.text.buffer, len);
        used += len;
        decoded->texts[used++] = '\0';
        decoded->count++;
    }
    _exit(0);
}
