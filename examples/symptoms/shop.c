/*
 * A program with one fault for each section of docs/symptoms.md.
 * usage: shop orders|search|serve|carts
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Small functions would be inlined, and `tally latency` can only time a real call. */
#define CALLED __attribute__((noinline))

#ifndef RANKING_ROUNDS
#define RANKING_ROUNDS 1
#endif

static pthread_mutex_t stock_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile unsigned long checksum = 1;

static inline __attribute__((always_inline)) void compute(long steps)
{
    unsigned long value = checksum;
    for (long i = 0; i < steps; i++)
        value = (value * 6364136223846793005UL) ^ (value >> 29);
    checksum = value;
}

/* Slow but not busy: a remote call is made under a lock. */

static CALLED void call_bank(void)
{
    usleep(5000);
    checksum++;
}

static CALLED void place_order(void)
{
    pthread_mutex_lock(&stock_lock);
    call_bank();
    pthread_mutex_unlock(&stock_lock);
    compute(100000);
}

static void *clerk(void *unused)
{
    for (int i = 0; i < 25; i++)
        place_order();
    return NULL;
}

static CALLED void orders(void)
{
    pthread_t clerks[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&clerks[i], NULL, clerk, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(clerks[i], NULL);
}

/* Busy, and slower with -DRANKING_ROUNDS=4. */

static CALLED void match_words(void)
{
    compute(750000);
}

static CALLED void rank_results(void)
{
    compute(250000L * RANKING_ROUNDS);
}

static CALLED void search(void)
{
    for (int i = 0; i < 200; i++) {
        match_words();
        rank_results();
    }
}

/* Sometimes slow: one request in a thousand rebuilds a cache. */

static CALLED void rebuild_cache(void)
{
    compute(15000000);
}

static CALLED void handle(int request)
{
    if (request % 1000 == 999)
        rebuild_cache();
    compute(10000);
}

static CALLED void serve(void)
{
    for (int i = 0; i < 5000; i++)
        handle(i);
}

/* Memory grows: pages are freed, and carts are not. */

static void *volatile latest;

static CALLED void render_page(void)
{
    latest = malloc(16384);
    free(latest);
    checksum++;
}

static CALLED void open_cart(void)
{
    latest = calloc(1, 4096);
}

static CALLED void carts(void)
{
    for (int i = 0; i < 20000; i++) {
        open_cart();
        render_page();
    }
}

int main(int argc, char **argv)
{
    const char *mode = argc == 2 ? argv[1] : "";
    if (strcmp(mode, "orders") == 0)
        orders();
    else if (strcmp(mode, "search") == 0)
        search();
    else if (strcmp(mode, "serve") == 0)
        serve();
    else if (strcmp(mode, "carts") == 0)
        carts();
    else
        return fputs("usage: shop orders|search|serve|carts\n", stderr), 2;
    return 0;
}
