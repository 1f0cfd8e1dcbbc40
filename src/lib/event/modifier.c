#include "lib/event/modifier.h"

#include "base/bounds.h"

/* In the order of the flags' bits. */
static const char letters[] = "ukhGHIDWeSPb";

bool modifiers_valid(const char *text)
{
    for (; *text; text++)
        if (*text != 'p' && !char_in(*text, letters))
            return false;
    return true;
}

int modifiers_add(struct modifiers *modifiers, struct event_word word, struct tally_error *err)
{
    unsigned precise = 0;
    for (size_t i = 0; word.text && word.text[i]; i++) {
        struct event_word letter = {.start = word.start + i, .len = 1};
        const char *known = strchr(letters, word.text[i]);
        if (known) {
            modifiers->flags |= 1U << (known - letters);
        } else if (word.text[i] != 'p') {
            int rc = word_error(err, letter, EINVAL, "unknown modifier '%c'", word.text[i]);
            error_hint(err, "the modifiers are u (user), k (kernel), h (hypervisor), G (guest), "
                            "H (host), I (not idle), D (pinned), W (weak group) and p (precise)");
            return rc;
        } else if (++precise > LIMIT_PRECISE) {
            return word_error(err, letter, EINVAL, "the highest precision is ppp");
        }
    }
    if (precise > modifiers->precise)
        modifiers->precise = precise;
    return 0;
}

void modifiers_apply(struct modifiers modifiers, union perf_attr *attr)
{
    unsigned flags = modifiers.flags;
    if (flags & MOD_LEVELS) {
        attr->f.exclude_user = !(flags & MOD_USER);
        attr->f.exclude_kernel = !(flags & MOD_KERNEL);
        attr->f.exclude_hv = !(flags & MOD_HYPERVISOR);
    }
    if (flags & (MOD_GUEST | MOD_HOST)) {
        attr->f.exclude_guest = !(flags & MOD_GUEST);
        attr->f.exclude_host = !(flags & MOD_HOST);
    }
    if (flags & MOD_NOT_IDLE)
        attr->f.exclude_idle = 1;
    if (modifiers.precise)
        attr->f.precise_ip = modifiers.precise & LIMIT_PRECISE;
}

const char *modifiers_print(struct modifiers modifiers, char *text)
{
    size_t len = 0;
    for (size_t i = 0; letters[i]; i++)
        if (modifiers.flags >> i & 1)
            text[len++] = letters[i];
    memset(text + len, 'p', modifiers.precise);
    text[len + modifiers.precise] = '\0';
    return text;
}
