#include "symbols/image/line_table.h"

#include <dwarf.h>

#include "base/leb128.h"

struct path_survey {
    const struct line_sections *sections;
    struct line_table table;
    uint64_t most;
    uint64_t longest_folder;
    uint64_t bytes;
};

static uint64_t take_number(const struct line_sections *sections, struct cursor *cursor,
                            size_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    uint64_t value = 0;
    for (size_t i = 0; bytes && i < size; i++)
        value = value << 8 | bytes[sections->is_big_endian ? i : size - 1 - i];
    return value;
}

bool line_table_find(const struct line_sections *sections, uint64_t offset,
                     struct line_table *table)
{
    struct cursor rest = sections->tables;
    cursor_take(&rest, offset);
    uint64_t size = take_number(sections, &rest, 4);
    bool is_64_bit = size == UINT32_MAX;
    size = is_64_bit ? take_number(sections, &rest, 8) : size;
    *table = (struct line_table){{rest.at, size}, is_64_bit};
    return !rest.failed && size <= rest.left;
}

static uint64_t take_fixed(struct path_survey *survey, size_t size)
{
    return take_number(survey->sections, &survey->table.body, size);
}

static uint64_t take_offset(struct path_survey *survey)
{
    return take_fixed(survey, survey->table.is_64_bit ? 8 : 4);
}

static uint64_t take_length(struct cursor *cursor)
{
    size_t len = cursor->left ? strnlen(cursor->at, cursor->left) : 0;
    cursor_take(cursor, len + 1);
    return len;
}

static bool goes_on(const struct path_survey *survey)
{
    return !survey->table.body.failed && survey->bytes <= survey->most;
}

static void add_name(struct path_survey *survey, uint64_t len, bool is_file)
{
    survey->bytes += len + 1 + (is_file ? survey->longest_folder + 1 : 0);
    if (!is_file)
        survey->longest_folder = max_u64(survey->longest_folder, len);
}

/* Returns the value's length if it is a string. */
static uint64_t take_value(struct path_survey *survey, uint64_t form)
{
    struct cursor *body = &survey->table.body;
    struct cursor strings =
        form == DW_FORM_strp ? survey->sections->strings : survey->sections->line_strings;
    switch (form) {
    case DW_FORM_string:
        return take_length(body);
    case DW_FORM_strp:
    case DW_FORM_line_strp:
        cursor_take(&strings, take_offset(survey));
        return take_length(&strings);
    case DW_FORM_udata:
        cursor_uleb(body);
        return 0;
    case DW_FORM_block:
        cursor_take(body, cursor_uleb(body));
        return 0;
    default: {
        static const uint8_t sizes[] = {[DW_FORM_data1] = 1,
                                        [DW_FORM_data2] = 2,
                                        [DW_FORM_data4] = 4,
                                        [DW_FORM_data8] = 8,
                                        [DW_FORM_data16] = 16};
        size_t size = form < ARRAY_LEN(sizes) ? sizes[form] : 0;
        cursor_take(body, size);
        /* No compiler uses another form here, and its cost is not known. */
        survey->bytes += size ? 0 : survey->most + 1;
        return 0;
    }
    }
}

/* Since DWARF 5, each of the two lists says what its entries hold. */
static void add_described_list(struct path_survey *survey, bool of_files)
{
    struct cursor *body = &survey->table.body;
    uint64_t forms[UINT8_MAX];
    size_t form_count = take_fixed(survey, 1);
    for (size_t i = 0; i < form_count; i++) {
        cursor_uleb(body); /* the kind of content */
        forms[i] = cursor_uleb(body);
    }
    for (uint64_t left = cursor_uleb(body); left && form_count && goes_on(survey); left--) {
        uint64_t len = 0;
        for (size_t i = 0; i < form_count && goes_on(survey); i++)
            len += take_value(survey, forms[i]);
        add_name(survey, len, of_files);
    }
}

static void add_plain_list(struct path_survey *survey, bool of_files)
{
    enum {
        NUMBERS_OF_A_FILE = 3 /* its folder, time and size */
    };
    for (uint64_t len; goes_on(survey) && (len = take_length(&survey->table.body));) {
        add_name(survey, len, of_files);
        for (int i = 0; of_files && i < NUMBERS_OF_A_FILE; i++)
            cursor_uleb(&survey->table.body);
    }
}

/* The program can add files too. Whatever looks like such an instruction counts as one. */
static void add_defined_files(struct path_survey *survey, struct cursor program)
{
    for (const char *zero; program.left && (zero = memchr(program.at, 0, program.left));) {
        cursor_take(&program, (size_t)(zero + 1 - program.at));
        struct cursor rest = program;
        if (cursor_uleb(&rest) && take_number(survey->sections, &rest, 1) == DW_LNE_define_file &&
            survey->bytes <= survey->most)
            add_name(survey, take_length(&rest), true);
    }
}

uint64_t line_table_path_bytes(const struct line_sections *sections, struct line_table table,
                               const char *unit_folder, uint64_t most)
{
    struct path_survey survey = {sections, table, most};
    struct cursor *body = &survey.table.body;
    add_name(&survey, unit_folder ? strlen(unit_folder) : 0, false);
    uint64_t version = take_fixed(&survey, 2);
    cursor_take(body, version >= 5 ? 2 : 0); /* the sizes of an address and a segment */
    take_offset(&survey);                    /* the header's length */
    cursor_take(body, version >= 4 ? 5 : 4); /* the program's parameters */
    uint64_t opcodes = take_fixed(&survey, 1);
    cursor_take(body, opcodes ? opcodes - 1 : 0);
    for (int of_files = 0; of_files <= 1; of_files++)
        (version >= 5 ? add_described_list : add_plain_list)(&survey, of_files);
    add_defined_files(&survey, table.body);
    return body->failed ? LINE_TABLE_DAMAGED : survey.bytes;
}
