#include "views/browse/terminal.h"

#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <wchar.h>

#include "base/escape.h"
#include "symbols/image/demangle.h"

/* Last, since it makes a macro of each capability's name. */
#include <term.h>
#undef columns

enum {
    ESCAPE_MS = 50, /* how long a lone Esc may yet become an arrow key */
};

bool terminal_is_capable(void)
{
    int verdict;
    if (setupterm(NULL, STDOUT_FILENO, &verdict) != OK)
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

/* Gives every signal that would kill us, and that nobody handles, the one handler for the other. */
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
    setlocale(LC_CTYPE, "");
    *terminal = (struct terminal){.utf8 = streq(nl_langinfo(CODESET), "UTF-8")};
    swap_fatal_handlers(SIG_DFL, leave_and_die);
    terminal->screen = newterm(NULL, stdout, stdin);
    if (!terminal->screen)
        return error_set_hint(err, ENOTTY, "--stdio prints text", "cannot set up the terminal");
    /* Let in only by feed_wait(), so that none falls between the last key and the sleep. */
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
    /* ncurses leaves its handlers, which would use the screen. */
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
    if (columns > 0)
        name_fit(buf_text(&escaped), (size_t)columns, out);
}

static void use_ink(const struct pen *pen, enum ink ink)
{
    static const struct {
        attr_t shape;
        short colour;
    } inks[] = {
        [INK_PLAIN] = {A_NORMAL},
        [INK_FAINT] = {A_DIM},
        [INK_STRONG] = {A_BOLD},
        [INK_HOT] = {A_BOLD, COLOR_RED},
        [INK_WARM] = {A_NORMAL, COLOR_GREEN},
        [INK_WARNING] = {A_NORMAL, COLOR_YELLOW},
        [INK_THREAD] = {A_NORMAL, COLOR_CYAN},
        [INK_HEADING] = {A_BOLD | A_UNDERLINE},
        [INK_CURSOR] = {A_REVERSE},
    };
    ink = pen->is_cursor ? INK_CURSOR : ink;
    wattr_set(stdscr, inks[ink].shape, (short)(pen->terminal->colour ? inks[ink].colour : 0), NULL);
}

void pen_put(struct pen *pen, enum ink ink, const char *text)
{
    if (pen->x >= pen->end || wmove(stdscr, pen->y, pen->x) == ERR)
        return;
    use_ink(pen, ink);
    mbstate_t state = {0};
    for (size_t left = strlen(text); left;) {
        wchar_t letter;
        size_t len = mbrtowc(&letter, text, left, &state);
        if (len > left || wcwidth(letter) < 0) {
            len = len > left ? 1 : len;
            letter = L'?';
            state = (mbstate_t){0};
        }
        if (pen->x + wcwidth(letter) > pen->end)
            return;
        waddnwstr(stdscr, &letter, 1);
        pen->x += wcwidth(letter);
        text += len;
        left -= len;
    }
}

void pen_skip(struct pen *pen, enum ink ink, int x)
{
    use_ink(pen, ink);
    for (; pen->x < x && pen->x < pen->end; pen->x++)
        mvwaddch(stdscr, pen->y, pen->x, ' ');
}
