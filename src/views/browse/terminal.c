#include "views/browse/terminal.h"

#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <wctype.h>

#include "base/escape.h"
#include "base/unicode.h"
#include "symbols/image/demangle.h"

/* This comes last, since it defines a macro for each capability's name. */
#include <term.h>
#undef columns

enum {
    ESCAPE_MS = 50, /* how long to wait for the rest of an escape sequence */
};

bool terminal_is_capable(void)
{
    int status;
    if (setupterm(NULL, STDOUT_FILENO, &status) != OK)
        return false;
    bool capable = cursor_address != NULL;
    del_curterm(cur_term);
    return capable;
}

static void mask_resizes(int how)
{
    sigset_t resizes;
    sigemptyset(&resizes);
    sigaddset(&resizes, SIGWINCH);
    sigprocmask(how, &resizes, NULL);
}

static void leave_and_die(int number)
{
    endwin();
    raise(number);
}

/* Replaces the handler `from` by `to`, for every signal that is fatal by default. */
static void swap_fatal_handlers(void (*from)(int), void (*to)(int))
{
    static const unsigned char harmless[] = {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN,
                                             SIGTTOU, SIGURG,  SIGWINCH};
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (!memchr(harmless, number, sizeof harmless) && sigaction(number, NULL, &action) == 0 &&
            action.sa_handler == from)
            sigaction(number, &(struct sigaction){.sa_handler = to, .sa_flags = SA_RESETHAND},
                      NULL);
    }
}

int terminal_open(struct terminal *terminal, struct tally_error *err)
{
    /* ncurses encodes its output for the locale. */
    setlocale(LC_CTYPE, "");
    *terminal = (struct terminal){.utf8 = streq(nl_langinfo(CODESET), "UTF-8")};
    swap_fatal_handlers(SIG_DFL, leave_and_die);
    errno = 0;
    terminal->screen = newterm(NULL, stdout, stdin);
    if (!terminal->screen && error_is_shortage(errno))
        return error_shortage(err, errno);
    if (!terminal->screen)
        return error_set_hint(err, ENOTTY, "--stdio prints text", "cannot set up the terminal");
    /* Only feed_wait() unblocks SIGWINCH, so none is missed just before it sleeps. */
    mask_resizes(SIG_BLOCK);
    cbreak();
    noecho();
    nonl();
    curs_set(0);
    terminal->keys = newpad(1, 1);
    if (!terminal->keys)
        return error_oom(err);
    keypad(terminal->keys, true);
    nodelay(terminal->keys, true);
    set_escdelay(ESCAPE_MS);
    const char *no_colour = getenv("NO_COLOR");
    terminal->colour = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
                       use_default_colors() == OK;
    for (short colour = COLOR_RED; terminal->colour && colour <= COLOR_CYAN; colour++)
        init_pair(colour, colour, -1);
    return 0;
}

void terminal_close(struct terminal *terminal)
{
    if (terminal->screen)
        endwin();
    swap_fatal_handlers(leave_and_die, SIG_DFL);
    if (!terminal->screen)
        return;
    /* ncurses leaves its handlers installed, and they would use the freed screen. */
    signal(SIGWINCH, SIG_DFL);
    if (signal(SIGTSTP, SIG_DFL) == SIG_IGN)
        signal(SIGTSTP, SIG_IGN);
    mask_resizes(SIG_UNBLOCK);
    delscreen(terminal->screen);
    terminal->screen = NULL;
    setlocale(LC_CTYPE, "C");
}

void terminal_escape(const struct terminal *terminal, const char *text, struct buf *out)
{
    GUARD(buf_fini) struct buf escaped = {0};
    escape_terminal(&escaped, text);
    out->failed |= escaped.failed;
    for (const char *at = buf_text(&escaped); *at; at++) {
        if (terminal->utf8 || (unsigned char)*at < 0x80)
            buf_putc(out, *at);
        else
            buf_printf(out, "\\x%02x", (unsigned char)*at);
    }
}

void terminal_fit(const struct terminal *terminal, const char *name, int columns, struct buf *out)
{
    GUARD(buf_fini) struct buf escaped = {0};
    terminal_escape(terminal, name, &escaped);
    out->failed |= escaped.failed;
    if (columns > 0)
        name_fit(buf_text(&escaped), (size_t)columns, out);
}

static void use_style(const struct line_writer *writer, enum screen_style style)
{
    static const struct {
        attr_t shape;
        short colour;
    } styles[] = {
        [SCREEN_PLAIN] = {A_NORMAL},
        [SCREEN_FAINT] = {A_DIM},
        [SCREEN_STRONG] = {A_BOLD},
        [SCREEN_HOT] = {A_BOLD, COLOR_RED},
        [SCREEN_WARM] = {A_NORMAL, COLOR_GREEN},
        [SCREEN_WARNING] = {A_NORMAL, COLOR_YELLOW},
        [SCREEN_THREAD] = {A_NORMAL, COLOR_CYAN},
        [SCREEN_HEADING] = {A_BOLD | A_UNDERLINE},
        [SCREEN_CURSOR] = {A_REVERSE},
    };
    style = writer->is_cursor ? SCREEN_CURSOR : style;
    wattr_set(stdscr, styles[style].shape,
              (short)(writer->terminal->colour ? styles[style].colour : 0), NULL);
}

void line_put(struct line_writer *writer, enum screen_style style, const char *text)
{
    if (writer->x >= writer->end || wmove(stdscr, writer->y, writer->x) == ERR)
        return;
    use_style(writer, style);
    while (*text) {
        uint32_t point;
        text += unicode_decode(text, &point);
        /* ncurses spells out a character that the C library cannot print, in several columns. */
        wchar_t letter = iswprint(point) ? (wchar_t)point : L'?';
        int width = (int)unicode_columns((uint32_t)letter);
        if (writer->x + width > writer->end)
            return;
        waddnwstr(stdscr, &letter, 1);
        writer->x += width;
    }
}

void line_put_buf(struct line_writer *writer, enum screen_style style, const struct buf *text)
{
    line_put(writer, style, buf_text(text));
    writer->terminal->failed |= text->failed;
}

void line_pad(struct line_writer *writer, enum screen_style style, int x)
{
    use_style(writer, style);
    for (; writer->x < x && writer->x < writer->end; writer->x++)
        mvwaddch(stdscr, writer->y, writer->x, ' ');
}
