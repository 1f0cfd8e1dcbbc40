/* A name for an event that its file does not name, spelled as perf spells it. */
#include "lib/event/builtin.h"
#include "trace/perfdata/reader.h"

static void add_base(const struct perf_event_attr *attr, struct buf *out)
{
    bool is_generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
    uint64_t config = is_generic ? attr->config & UINT32_MAX : attr->config;
    struct builtin builtin;
    for (size_t i = 0; builtin_at(i, &builtin); i++) {
        if (builtin.source == SOURCE_PERF && builtin.type == attr->type &&
            builtin.config == config) {
            bool by_alias = attr->type == PERF_TYPE_HARDWARE && *builtin.alias &&
                            strlen(builtin.alias) < strlen(builtin.name);
            buf_puts(out, by_alias ? builtin.alias : builtin.name);
            return;
        }
    }
    if (attr->type == PERF_TYPE_RAW)
        buf_printf(out, "raw %#llx", attr->config);
    else
        buf_printf(out, "type %u, config %#llx", attr->type, attr->config);
}

static void add_modifiers(const struct perf_event_attr *attr, struct buf *out)
{
    size_t colon = out->len;
    buf_putc(out, ':');
    bool partial = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
    if (partial)
        buf_printf(out, "%s%s%s", attr->exclude_kernel ? "" : "k", attr->exclude_user ? "" : "u",
                   attr->exclude_hv ? "" : "h");
    buf_repeat(out, 'p', attr->precise_ip);
    /* Guests are left out by default, but not once there is another modifier. */
    if (attr->exclude_host || attr->exclude_guest == (partial || attr->precise_ip))
        buf_printf(out, "%s%s", attr->exclude_host ? "" : "H", attr->exclude_guest ? "" : "G");
    if (out->len == colon + 1)
        out->len = colon;
}

const char *reader_event_name(struct perfdata_reader *reader, uint32_t index)
{
    struct file_event *event = &reader->events.items[index];
    if (!event->name) {
        GUARD(buf_fini) struct buf name = {0};
        add_base(&event->attr.f, &name);
        add_modifiers(&event->attr.f, &name);
        reader->arena.failed |= name.failed;
        event->name = arena_strndup(&reader->arena, buf_text(&name), name.len);
    }
    return event->name;
}
