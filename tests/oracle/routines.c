/* Compiled code round the routines of routines.S: it calls them, and they call it back. */
void bare_leaf(void);
void pushing_leaf(void);
void frameless(void);
void framed(void);
void keeps_stale_words(void);
void realigning(void);
void tail_jump(void);
void called_back(void);

static volatile int sink;

__attribute__((noinline)) void called_back(void)
{
    bare_leaf();
    sink++;
}

static __attribute__((noinline)) void middle(void)
{
    bare_leaf();
    pushing_leaf();
    frameless();
    framed();
    keeps_stale_words();
    realigning();
    tail_jump();
    sink++;
}

static __attribute__((noinline)) void outer(void)
{
    middle();
    sink++;
}

int main(void)
{
    middle();
    outer();
    return 0;
}
