#include "symbols/image/demangle.h"
#include "unit.h"

static void check(const char *name, size_t columns, const char *expected)
{
    GUARD(buf_fini) struct buf out = {0};
    name_fit(name, columns, &out);
    assert_string_equal(buf_text(&out), expected);
}

static void the_innermost_arguments_go_first(void **state)
{
    const char *name = "map<vector<unsigned long>, int>::find";
    check(name, 0, name);
    check(name, strlen(name), name);
    check(name, 30, "map<vector<...>, int>::find");
    check(name, 20, "map<...>::find");
    check(name, 11, "map<...find");
    check(name, 3, "map");
}

static void operators_are_no_brackets(void **state)
{
    check("box<unsigned long>::operator<", 20, "box<...>::operator<");
    check("box<fn(long) -> long>::operator->", 20, "box<...>::operator->");
    check("<Vec<Something> as Drop>::drop", 25, "<Vec<...> as Drop>::drop");
}

static void a_cut_falls_between_characters(void **state)
{
    check("ééééééééééé", 7, "éé...éé");
    check("a\033[2J", 20, "a\\x1b[2J");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_innermost_arguments_go_first),
        cmocka_unit_test(operators_are_no_brackets),
        cmocka_unit_test(a_cut_falls_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
