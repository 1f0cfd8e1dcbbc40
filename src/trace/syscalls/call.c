#include "trace/syscalls/call.h"

#include <arpa/inet.h>

bool traced_call_decode(struct traced_call *call, struct cursor raw)
{
    *call = (struct traced_call){0};
    cursor_copy(&raw, &call->head, sizeof call->head);
    for (int i = 0; i < CALL_NAMES && !call->head.weight; i++) {
        struct name_view *name = &call->names[i];
        cursor_copy(&raw, &name->head, sizeof name->head);
        name->text = cursor_take(&raw, (name->head.size + 7U) & ~7U);
    }
    return !raw.failed;
}

static void put_end(int family, const void *address, unsigned port, struct buf *out)
{
    char text[INET6_ADDRSTRLEN] = "";
    inet_ntop(family, address, text, sizeof text);
    buf_printf(out, family == AF_INET6 ? "[%s]:%u" : "%s:%u", text, port);
}

static void put_socket(struct name_view name, struct buf *out)
{
    struct socket_ends ends = {0};
    memcpy(&ends, name.text, min_u64(name.head.size, sizeof ends));
    ends.path[sizeof ends.path - 1] = '\0';
    if (ends.family == AF_UNIX) {
        bool is_abstract = !ends.path[0] && ends.path[1];
        buf_printf(out, "unix:%s%s", is_abstract ? "@" : "",
                   ends.path[is_abstract] ? ends.path + is_abstract : "unnamed");
    } else if (ends.family == AF_INET || ends.family == AF_INET6) {
        buf_puts(out, ends.protocol == IPPROTO_TCP   ? "tcp:"
                      : ends.protocol == IPPROTO_UDP ? "udp:"
                                                     : "ip:");
        put_end(ends.family, ends.local, ends.local_port, out);
        if (ends.remote_port) {
            buf_puts(out, "->");
            put_end(ends.family, ends.remote, ntohs(ends.remote_port), out);
        }
    } else if (ends.family == AF_NETLINK) {
        buf_puts(out, "netlink");
    } else {
        buf_printf(out, "socket:family-%u", ends.family);
    }
}

static void put_components(struct name_view name, struct buf *out)
{
    buf_puts(out, name.head.is_cut ? "..." : name.head.size ? "" : "/");
    for (size_t end = name.head.size; end;) {
        const char *before = memrchr(name.text, '\0', --end);
        size_t start = before ? (size_t)(before - name.text) + 1 : 0;
        buf_putc(out, '/');
        buf_add(out, name.text + start, end - start);
        end = start;
    }
}

void name_view_put(struct name_view name, struct buf *out)
{
    switch (name.head.kind) {
    case NAME_STRING:
    case NAME_PSEUDO:
        buf_add(out, name.text, strnlen(name.text, name.head.size));
        buf_puts(out, name.head.is_cut ? "..." : "");
        break;
    case NAME_IN_TREE:
        put_components(name, out);
        break;
    case NAME_PIPE:
        buf_printf(out, "pipe:[%u]", name.head.inode);
        break;
    case NAME_SOCKET:
        put_socket(name, out);
        break;
    default:
        break;
    }
}

void name_view_put_joined(struct name_view directory, struct name_view path, struct buf *out)
{
    size_t start = out->len;
    if (path.head.size && *path.text == '/')
        directory.head.kind = NAME_ABSENT;
    name_view_put(directory, out);
    while (directory.head.kind && path.head.size > 2 && memcmp(path.text, "./", 2) == 0) {
        path.text += 2;
        path.head.size -= 2;
    }
    bool is_itself = path.head.size <= 1 || (path.head.size == 2 && *path.text == '.');
    if (is_itself && directory.head.kind)
        return;
    if (out->len > start && out->data[out->len - 1] != '/')
        buf_putc(out, '/');
    name_view_put(path, out);
}
