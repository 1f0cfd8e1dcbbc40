/* Calls whose number and least duration are known. The first argument names the case. */
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string>
#include <thread>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noipa))
#define KEEP_FRAME() __asm__ volatile("")

/* A probe and its note, in the format that SystemTap documents. */
#define USDT(name, semaphore)                                                        \
    __asm__ volatile("1: nop\n.pushsection .note.stapsdt,\"\",\"note\"\n.balign 4\n" \
                     ".long 8, 3f - 2f, 3\n.asciz \"stapsdt\"\n"                     \
                     "2: .quad 1b, 0, " #semaphore "\n"                              \
                     ".asciz \"shop\", \"" #name "\", \"\"\n3: .balign 4\n.popsection")

extern "C" {
__attribute__((section(".probes"))) volatile unsigned short is_watched;

APART void spin(long us)
{
    for (clock_t end = clock() + us; clock() < end;)
        for (int i = 0; i < 20000; i++)
            KEEP_FRAME();
}

APART void rehash()
{
    spin(20000);
    KEEP_FRAME();
}

APART void refresh()
{
    usleep(20000);
    KEEP_FRAME();
}

APART void handle(int i)
{
    spin(50);
    if (i % 100 == 49)
        rehash();
    if (i % 100 == 99)
        refresh();
    KEEP_FRAME();
}

APART void empty()
{
}

APART void twice()
{
    empty();
    empty();
    KEEP_FRAME();
}

APART void descend(int depth)
{
    usleep(1000);
    if (depth > 1)
        descend(depth - 1);
    KEEP_FRAME();
}

static jmp_buf way_out;

APART void may_jump(int i)
{
    if (i % 2)
        longjmp(way_out, 1);
}

APART void may_throw(int i)
{
    if (i % 2)
        throw i;
}

APART void catches(int i)
{
    try {
        may_throw(i);
    } catch (int) {
        usleep(1000);
    }
}

APART void tail_inside()
{
    refresh();
}

APART int tail_outside()
{
    return usleep(20000);
}

APART void tail_by_pointer(void (*next)())
{
    next();
}

static ucontext_t first, second;

APART void yields(ucontext_t *from, ucontext_t *to)
{
    swapcontext(from, to);
    KEEP_FRAME();
}
}

namespace shop
{
APART int price(int count)
{
    return count;
}

APART double price(double weight)
{
    return weight;
}
} // namespace shop

static void escapes()
{
    for (volatile int i = 0; i < 10; i = i + 1) {
        if (!setjmp(way_out))
            may_jump(i);
        catches(i);
    }
}

static void coroutines()
{
    static char stack[1 << 16];
    getcontext(&second);
    second.uc_stack = {stack, 0, sizeof stack};
    makecontext(
        &second,
        [] {
            for (;;)
                yields(&second, &first);
        },
        0);
    for (int i = 0; i < 10; i++)
        yields(&first, &second);
}

static void marks()
{
    for (int i = 0; i < 6; i++) {
        if (is_watched)
            USDT(order__start, is_watched);
        refresh();
        if (i % 2)
            USDT(order__done, 0);
        else /* spelt apart, so that the compiler keeps both places */
            USDT(order__done, 0 + 0);
    }
}

static void others(const std::string &name)
{
    if (name == "threads") {
        std::thread threads[4];
        for (auto &thread : threads)
            thread = std::thread(descend, 10);
        for (auto &thread : threads)
            thread.join();
    } else if (name == "tails") {
        tail_inside();
        tail_outside();
        tail_by_pointer(refresh);
        int (*volatile unseen)() = tail_outside;
        unseen();
    } else if (name == "names") {
        shop::price(1);
        shop::price(shop::price(1.0));
    }
}

int main(int argc, char **argv)
{
    std::string name = argv[1];
    int count = argc > 2 ? atoi(argv[2]) : 0;
    if (name == "wait" && getchar() == EOF)
        return 1;
    for (int i = 0; i < count; i++)
        name == "slow" ? handle(i) : twice();
    if (name == "escapes")
        escapes();
    if (name == "coroutines")
        coroutines();
    if (name == "marks")
        marks();
    others(name);
    return 0;
}
