#include "views/script/payloads.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/escape.h"
#include "views/script/decoder.h"
#include "views/script/digits.h"

enum {
    MOST_FAILURES = 3, /* each can take the whole time limit, so decoding then stops */
};

void payloads_fini(struct payloads *payloads)
{
    vec_fini(&payloads->pending);
    buf_fini(&payloads->raw);
    buf_fini(&payloads->filled);
    map_fini(&payloads->refused);
    if (payloads->decoded)
        munmap(payloads->decoded, sizeof *payloads->decoded);
}

void payloads_defer(struct payloads *payloads, const struct replayed_sample *sampled,
                    struct buf *out)
{
    struct pending_payload payload = {out->len, payloads->raw.len, sampled->sample.raw_size,
                                      sampled->event};
    buf_add(&payloads->raw, sampled->sample.raw, payload.size);
    out->failed |= payloads->raw.failed || vec_push(&payloads->pending, payload) < 0;
}

static bool names_functions(const struct tracepoint_format *format)
{
    static const char *const conversions[] = {"%pS", "%ps", "%pF", "%pf"};
    array_each(conversion, conversions)
        if (strstr(format->text, *conversion))
            return true;
    return false;
}

static int prepare(struct payloads *p)
{
    void *shared =
        mmap(NULL, sizeof *p->decoded, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return -ENOMEM;
    p->decoded = shared;
    signal(SIGCHLD, SIG_DFL); /* an inherited SIG_IGN would hide how a child ended */
    if (!(p->formats = replay_tracepoints(p->replay)))
        return -ENOMEM;
    /* Load the kernel's symbols here, or each child would read them again. */
    struct code_location location;
    vec_each(format, &p->formats->formats)
        if (names_functions(format))
            return symbolizer_locate(p->replay->symbolizer, NULL, UINT64_MAX, true, &location);
    return 0;
}

static void add_undecoded(struct payloads *p, const struct pending_payload *payload,
                          const char *why)
{
    notes_add(&p->replay->notes, "payloads of %.100s are shown in hex: %s",
              replay_event_name(p->replay, payload->event), why);
    buf_puts(&p->filled, "[FAILED TO PARSE] raw=");
    for (size_t i = 0; i < payload->size; i++)
        digits_add(&p->filled, (uint8_t)p->raw.data[payload->start + i], 16, 2, '0', "");
}

/* Adds the text that precedes the payload, and then the decoded payload. */
static void insert_payload(struct payloads *p, size_t index, const struct buf *out,
                           const char *decoded)
{
    const struct pending_payload *payload = &p->pending.items[index];
    size_t from = index ? payload[-1].position : 0;
    buf_add(&p->filled, buf_text(out) + from, payload->position - from);
    if (decoded[0] == DECODED_TEXT)
        escape_terminal(&p->filled, decoded + 1);
    else if (decoded[0] == DECODED_OUTSIDE)
        add_undecoded(p, payload, "they do not fit the format in the recording");
    else if (!decoded[0] || map_get(&p->refused, payload->event) != MAP_NONE)
        add_undecoded(p, payload, "libtraceevent failed on a format in the recording");
    else
        add_undecoded(p, payload, "the recording has no usable format for them");
}

/* Decodes some of the payloads from *next on, in a child process. */
static int fill_some(struct payloads *p, size_t *next, const struct buf *out,
                     struct tally_error *err)
{
    p->decoded->count = 0;
    replay_pause(p->replay);
    pid_t child = fork();
    if (child < 0)
        return error_set_hint(err, errno, "-F -trace leaves their payloads out",
                              "cannot start a process to decode tracepoints: %s", strerror(errno));
    if (!child)
        decoder_run(p, *next);
    int status = -1;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;

    if (WIFEXITED(status) && WEXITSTATUS(status) == DECODER_OUT_OF_MEMORY)
        return error_oom(err);
    size_t first = *next;
    size_t end = first + min_u64(p->decoded->count, p->pending.len - first);
    p->decoded->texts[DECODED_BYTES - 1] = '\0';
    for (size_t at = 0; *next < end && at < DECODED_BYTES; at += strlen(p->decoded->texts + at) + 1)
        insert_payload(p, (*next)++, out, p->decoded->texts + at);
    if (*next == p->pending.len || (status == 0 && *next > first))
        return 0;
    uint32_t event = p->pending.items[*next].event;
    p->failures++;
    return map_put(&p->refused, event, 0) < 0 ? error_oom(err) : 0;
}

int payloads_fill(struct payloads *payloads, struct buf *out, struct tally_error *err)
{
    if (!payloads->pending.len || out->failed)
        return 0;
    if (!payloads->formats && prepare(payloads) < 0)
        return error_oom(err);
    for (size_t next = 0; next < payloads->pending.len;)
        if (payloads->failures < MOST_FAILURES)
            TRY(fill_some(payloads, &next, out, err));
        else
            insert_payload(payloads, next++, out, "");
    size_t from = vec_last(&payloads->pending)->position;
    buf_add(&payloads->filled, buf_text(out) + from, out->len - from);

    struct buf unfilled = *out;
    *out = payloads->filled;
    payloads->filled = unfilled;
    buf_clear(&payloads->filled);
    buf_clear(&payloads->raw);
    payloads->pending.len = 0;
    return 0;
}
