#include "model/profile/summary.h"

#include <inttypes.h>

#include "base/unicode.h"
#include "model/profile/trust.h"

enum {
    MAX_COMMAND_BYTES = 120
};

static void describe_system(const struct profile *profile, struct buf *out)
{
    buf_printf(out, " (Linux %s", profile->release);
    if (*profile->arch)
        buf_printf(out, ", %s", profile->arch);
    if (*sampler_name(profile->sampler))
        buf_printf(out, ", %s sampler", sampler_name(profile->sampler));
    buf_putc(out, ')');
}

void summary_origin(const struct profile *profile, struct buf *out)
{
    /* Leave out the folder of the recorder's executable. */
    const char *command = profile->command;
    const char *slash = memrchr(command, '/', strcspn(command, " "));
    command = slash ? slash + 1 : *command ? command : profile->input;
    size_t len = unicode_prefix(command, MAX_COMMAND_BYTES);
    buf_printf(out, "%.*s%s", (int)len, command, command[len] ? "..." : "");
    if (*profile->host)
        buf_printf(out, " on %s", profile->host);
    if (*profile->release)
        describe_system(profile, out);
    if (profile->merged)
        buf_printf(out, " and %zu more recording%s", profile->merged, plural(profile->merged));
    if (profile->last_time > profile->first_time)
        buf_printf(out, ", %.3f s",
                   (double)(profile->last_time - profile->first_time) / NS_PER_SEC);
}

void summary_event(const struct profile *profile, uint32_t event, struct buf *out)
{
    static const char *const roles[] = {"", "on the CPU", "waiting", "preempted"};
    struct event_total total = profile_total(profile, event);
    if (profile_is_wall(profile)) {
        buf_printf(out, "%.3f s of threads' wall time", (double)total.period / NS_PER_SEC);
        vec_each(part, &profile->events)
            buf_printf(out, "%s %.1f%% %s", part == profile->events.items ? ":" : ",",
                       percent_of(part->period, total.period), roles[part->role]);
        return;
    }
    buf_printf(out, "%" PRIu64 " sample%s of %s, standing for ", total.samples,
               plural(total.samples), total.name);
    if (total.is_bytes) {
        buf_puts(out, "an estimated ");
        buf_size(out, (double)total.period);
    } else if (total.is_time)
        buf_printf(out, "%.3f s", (double)total.period / NS_PER_SEC);
    else
        buf_printf(out, "%" PRIu64 " events", total.period);
}

void summary_trust(const struct profile *profile, uint32_t event, struct buf *out)
{
    struct event_total total = profile_total(profile, event);
    const uint64_t *stacks = total.qualities;
    if (total.has_stacks && profile->events.items[event].samples &&
        !(profile->keep & KEEP_ONLY_LEAVES) &&
        !(stacks[STACK_COMPLETE] | stacks[STACK_JOINED] | stacks[STACK_CUT]))
        buf_puts(out, "stacks unchecked, and wrong where code has no frame pointer; ");
    trust_describe(stacks, profile->lost, profile->throttled, out);
    if (total.unnamed)
        buf_printf(out, "; %.1f%% unnamed", trust_share(total.unnamed, total.period));
    if (total.user_only)
        buf_puts(out, "; kernel not sampled");
    if (profile->filtered)
        buf_printf(out, "; %" PRIu64 " sample%s filtered out", profile->filtered,
                   plural(profile->filtered));
}
