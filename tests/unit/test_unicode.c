#include "base/escape.h"
#include "base/unicode.h"
#include "unit.h"

static void widths_follow_unicode(void **state)
{
    static const struct {
        const char *text;
        size_t columns;
    } cases[] = {{"ab", 2},         {"\u6f22\u5b57", 4}, {"\u231a", 2},
                 {"\U0001f680", 2}, {"\u0e01\u0e31", 1}, {"a\xff", 2}};
    array_each(one, cases)
        assert_int_equal(escape_width(one->text, strlen(one->text)), one->columns);
}

static void malformed_sequences_are_invalid_byte_by_byte(void **state)
{
    const char *texts[] = {"\x80", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe6\xbc"};
    array_each(text, texts) {
        uint32_t point;
        assert_int_equal(unicode_decode(*text, &point), 1);
        assert_int_equal(point, UNICODE_INVALID);
    }
}

static void a_prefix_splits_no_character(void **state)
{
    const size_t expected[] = {0, 1, 1, 1, 4, 5, 5};
    for (size_t most = 0; most < ARRAY_LEN(expected); most++)
        assert_int_equal(unicode_prefix("a\u6f22b", most), expected[most]);
}

static void a_buffer_outgrows_its_array(void **state)
{
    char storage[4];
    GUARD(buf_fini) struct buf text = BUF_IN(storage);
    escape_terminal(&text, "\u6f22");
    assert_ptr_equal(buf_text(&text), storage);
    escape_terminal(&text, "\n");
    assert_string_equal(buf_text(&text), "\u6f22\\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(widths_follow_unicode),
        cmocka_unit_test(malformed_sequences_are_invalid_byte_by_byte),
        cmocka_unit_test(a_prefix_splits_no_character),
        cmocka_unit_test(a_buffer_outgrows_its_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
