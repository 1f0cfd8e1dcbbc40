#include "symbols/image/jit.h"

#include "base/bounds.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/text.h"

enum {
    DUMP_MAGIC = 0x4a695444,
    DUMP_CODE_LOAD = 0,
    DUMP_CODE_MOVE = 1,
    DUMP_HAS_CPU_TIMESTAMPS = 1,
    WINDOW_BYTES = 16 * LIMIT_JIT_NAME,
    DUMP_RECORD_BYTES = 64 + LIMIT_JIT_NAME, /* the part of one that is of use */
    /* What is charged against LIMIT_JIT_BYTES: about the memory that each takes, or the time. */
    ENTRY_COST = 96,
    BUCKET_COST = 192,
};

struct dump_header {
    uint32_t magic, version, size, machine, padding, pid;
    uint64_t time, flags;
};

/* After a failed call: a file that is absent or forbidden is no error, but a shortage is. */
static int shortage_if(bool failed)
{
    int code = 0;
    error_keep_file_failure(&code, failed ? errno : 0);
    return -code;
}

int jit_open(struct image *image, struct image_table *table, const char *comm)
{
    struct jit *jit = image->jit = malloc(sizeof *jit);
    if (!jit)
        return -ENOMEM;
    *jit = (struct jit){-1, -1, .map_size = UINT64_MAX, .all_bytes = &table->jit_bytes};
    strncpy(jit->comm, comm, sizeof jit->comm - 1);
    return 0;
}

void jit_close(struct jit *jit)
{
    if (!jit)
        return;
    *jit->all_bytes -= jit->bytes;
    fd_close(&jit->map);
    fd_close(&jit->dump);
    code_history_fini(&jit->history);
    vec_fini(&jit->dump_names);
    map_fini(&jit->dump_name_at);
    arena_fini(&jit->arena);
    free(jit);
}

bool jit_is_dump(const char *path)
{
    const char *name = strrchr(path, '/');
    return name && text_glob("/jit-[0-9]*.dump", name);
}

/* False once the limit is passed. */
static bool charge(struct jit *jit, size_t bytes)
{
    jit->over_limit |= *jit->all_bytes + bytes > LIMIT_JIT_BYTES;
    bytes = jit->over_limit ? 0 : bytes;
    jit->bytes += bytes;
    *jit->all_bytes += bytes;
    return !jit->over_limit;
}

static struct code_load load_of(uint64_t addr, uint64_t size, uint64_t since, const char *name)
{
    return (struct code_load){addr, since, name, (uint32_t)min_u64(size, UINT32_MAX)};
}

/* Whether the load only repeats what is known. Otherwise it looks for code that it replaces. */
static bool repeats(struct jit *jit, const struct code_load *load)
{
    const uint64_t ends[] = {load->start, load->start + load->size - 1};
    array_each(addr, ends) {
        const struct code_load *old =
            code_history_find(&jit->history, *addr, UINT64_MAX, &(uint64_t){0});
        if (!old || !old->name)
            continue;
        if (old->start == load->start && old->size == load->size && streq(old->name, load->name))
            return true;
        jit->reused = true;
        jit->reused_at = load->since;
    }
    return false;
}

static int add_load(struct jit *jit, struct code_load load, bool has_time)
{
    if (!load.size || (!has_time && !jit->reused && repeats(jit, &load)))
        return 0;
    size_t buckets = jit->history.buckets.len;
    load.order = (uint32_t)jit->history.count;
    TRY(code_history_add(&jit->history, load));
    charge(jit, (jit->history.buckets.len - buckets) * BUCKET_COST);
    return 0;
}

/* NULL for an empty name, and beyond the limit. */
static const char *keep_name(struct jit *jit, const char *name, size_t len)
{
    len = min_u64(len, LIMIT_JIT_NAME);
    return charge(jit, ENTRY_COST + len) && len ? arena_strndup(&jit->arena, name, len) : NULL;
}

/* "START SIZE name", in hexadecimal. */
static int add_line(struct jit *jit, char *line)
{
    uint64_t addr = strtoull(line, &line, 16);
    uint64_t size = strtoull(line, &line, 16);
    line += strspn(line, " \t");
    const char *name = keep_name(jit, line, strcspn(line, "\r"));
    return name ? add_load(jit, load_of(addr, size, jit->map_time, name), false) : 0;
}

static int read_map(struct jit *jit, bool is_whole)
{
    char text[WINDOW_BYTES + 1];
    ssize_t got = 0;
    while (!jit->over_limit && jit->map_read < jit->map_size &&
           (got = pread(jit->map, text, min_u64(WINDOW_BYTES, jit->map_size - jit->map_read),
                        (off_t)jit->map_read)) > 0) {
        char *line = text;
        for (char *end; (end = memchr(line, '\n', (size_t)(text + got - line))); line = end + 1) {
            *end = '\0';
            TRY(jit->in_long_line ? 0 : add_line(jit, line));
            jit->in_long_line = false;
        }
        if (line == text && got < WINDOW_BYTES && !is_whole)
            break;
        if (line == text) {
            text[got] = '\0';
            TRY(jit->in_long_line ? 0 : add_line(jit, line));
            jit->in_long_line = true;
            line += got;
        }
        /* A name is cut, so the text that it came from counts too if there was much more of it. */
        charge(jit, (size_t)(line - text) / 4);
        jit->map_read += (uint64_t)(line - text);
        /* A sparse file can have a hole of terabytes. */
        off_t data = jit->in_long_line ? lseek(jit->map, (off_t)jit->map_read, SEEK_DATA) : 0;
        if (data < 0 && errno == ENXIO)
            break;
        jit->map_read = max_u64(jit->map_read, data < 0 ? 0 : (uint64_t)data);
    }
    return shortage_if(got < 0);
}

static int take_load(struct jit *jit, struct cursor body, uint64_t time)
{
    uint64_t addr = cursor_u64(&body);
    uint64_t size = cursor_u64(&body);
    cursor_u64(&body); /* the code's number */
    const char *name = keep_name(jit, body.at, body.failed ? 0 : strnlen(body.at, body.left));
    if (!name)
        return 0;
    TRY(vec_push(&jit->dump_names, name));
    TRY(map_put(&jit->dump_name_at, addr, (uint32_t)jit->dump_names.len - 1));
    return add_load(jit, load_of(addr, size, time, name), jit->dump_has_times);
}

static int take_move(struct jit *jit, struct cursor body, uint64_t time)
{
    uint64_t from = cursor_u64(&body);
    uint64_t to = cursor_u64(&body);
    uint64_t size = cursor_u64(&body);
    uint32_t index = map_get(&jit->dump_name_at, from);
    if (!charge(jit, 2 * (size_t)ENTRY_COST) || body.failed || index == MAP_NONE)
        return 0;
    if (jit->dump_has_times)
        TRY(add_load(jit, load_of(from, size, time, NULL), true));
    TRY(map_put(&jit->dump_name_at, to, index));
    return add_load(jit, load_of(to, size, time, jit->dump_names.items[index]),
                    jit->dump_has_times);
}

static int take_dump_record(struct jit *jit, uint32_t kind, struct cursor body)
{
    uint64_t time = cursor_u64(&body);
    time = jit->dump_has_times ? time : 0;
    cursor_take(&body, 16); /* the pid and tid, and the address of the mapping */
    if (kind > DUMP_CODE_MOVE) {
        charge(jit, ENTRY_COST / 2);
        return 0;
    }
    jit->dump_time = time;
    jit->dump_began = jit->dump_began ?: time;
    return kind == DUMP_CODE_LOAD ? take_load(jit, body, time) : take_move(jit, body, time);
}

static int read_dump_header(struct jit *jit)
{
    struct dump_header header;
    ssize_t got = pread(jit->dump, &header, sizeof header, 0);
    if (got != sizeof header || header.magic != DUMP_MAGIC)
        return shortage_if(got < 0);
    jit->dump_has_times &= !(header.flags & DUMP_HAS_CPU_TIMESTAMPS);
    jit->dump_read = header.size;
    jit->dump_began = header.time;
    return 0;
}

static int read_dump(struct jit *jit)
{
    TRY(jit->dump_read ? 0 : read_dump_header(jit));
    char bytes[WINDOW_BYTES];
    ssize_t got = 0;
    for (uint64_t used = jit->dump_read; used && !jit->over_limit; jit->dump_read += used) {
        got = pread(jit->dump, bytes, sizeof bytes, (off_t)jit->dump_read);
        for (used = 0; got > 0 && used < (uint64_t)got && !jit->over_limit;) {
            struct cursor body = {bytes + used, (size_t)got - used};
            uint32_t kind = cursor_u32(&body);
            uint32_t size = cursor_u32(&body);
            size_t needed = min_u64(size, DUMP_RECORD_BYTES) - sizeof kind - sizeof size;
            if (body.failed || size < 16 || body.left < needed)
                break;
            body.left = needed;
            TRY(take_dump_record(jit, kind, body));
            used += size;
        }
        charge(jit, used ? min_u64(used, sizeof bytes) / 64 : 0);
    }
    return shortage_if(got < 0);
}

int jit_refresh(struct jit *jit, bool is_whole)
{
    TRY(jit->map >= 0 ? read_map(jit, is_whole) : 0);
    TRY(jit->dump >= 0 ? read_dump(jit) : 0);
    return jit->arena.failed ? -ENOMEM : 0;
}

void jit_note_limit(const struct jit *jit, struct notes *notes)
{
    if (jit->over_limit)
        notes_add(notes,
                  "the names of the code that %s generates pass tally's limit of %d MiB, so later "
                  "code has no name, or that of earlier code at its address",
                  jit->comm, LIMIT_JIT_BYTES >> 20);
}

/* Node 24 renames its first thread. */
static bool is_node(const struct jit *jit)
{
    return after_prefix(jit->comm, "node") || streq(jit->comm, "MainThread");
}

const char *jit_advice(const struct jit *jit)
{
    if (is_node(jit))
        return "run node with --perf-basic-prof --interpreted-frames-native-stack";
    if (after_prefix(jit->comm, "java"))
        return "run 'jcmd PID Compiler.perfmap' before the recording ends, or, if java ends first, "
               "start it with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit";
    if (after_prefix(jit->comm, "python"))
        return "run python with -X perf";
    if (after_prefix(jit->comm, "dotnet"))
        return "set DOTNET_PerfMapEnabled=1";
    return "have it write /tmp/perf-PID.map or a jitdump";
}

bool jit_is_read_by_tally(const struct jit *jit)
{
    return is_node(jit) || after_prefix(jit->comm, "java") || after_prefix(jit->comm, "python");
}
