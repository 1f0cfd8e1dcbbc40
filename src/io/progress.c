#include "io/progress.h"

#include <sys/ioctl.h>

#include "base/escape.h"
#include "base/unicode.h"
#include "sys/clock.h"

#define ERASE_LINE "\r\033[K"

enum {
    BAR_COLUMNS = 24,
    REDRAW_MS = 100,
};

void progress_start(struct progress *progress)
{
    const char *term = getenv("TERM");
    *progress = (struct progress){.wanted = isatty(STDERR_FILENO) && !(term && streq(term, "dumb")),
                                  .next_draw = clock_now() + NS_PER_SEC};
}

void progress_show(struct progress *progress, double share, const char *text)
{
    uint64_t now = progress->wanted ? clock_now() : 0;
    if (!progress->wanted || now < progress->next_draw)
        return;
    progress->next_draw = now + REDRAW_MS * NS_PER_MS;
    progress->shown = true;
    GUARD(buf_fini) struct buf line = {0};
    buf_puts(&line, ERASE_LINE);
    if (share >= 0) {
        share = share > 1 ? 1 : share;
        size_t filled = (size_t)(share * BAR_COLUMNS);
        buf_putc(&line, '[');
        buf_repeat(&line, '#', filled);
        buf_repeat(&line, '.', BAR_COLUMNS - filled);
        buf_printf(&line, "] %3d%% ", (int)(100 * share));
    }
    escape_terminal(&line, text);
    /* A line that wraps cannot be erased. */
    struct winsize terminal = {0};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) == 0 && terminal.ws_col)
        line.len = unicode_prefix(buf_text(&line), strlen(ERASE_LINE) + terminal.ws_col - 1);
    buf_write(&line, STDERR_FILENO);
}

void progress_hide(struct progress *progress)
{
    if (progress->shown)
        buf_write(&(struct buf){(char *)ERASE_LINE, strlen(ERASE_LINE)}, STDERR_FILENO);
    progress->shown = false;
}
