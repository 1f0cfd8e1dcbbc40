"""No type name in src means two things, even where C would allow it."""
import collections
import re

import pytest

from support import ROOT

pytestmark = pytest.mark.unsanitized
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.S)
# An attribute or a macro such as VEC(struct x), with up to two levels of parentheses inside.
MACRO = re.compile(r"\b(?:__attribute__|[A-Z][A-Z_]+)\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)")


def typedef_names(code):
    while True:
        # A body is dropped from the inside out, once its own typedefs have been taken.
        for declaration in re.findall(r"\btypedef\b([^;{}]*);", code):
            name = (re.match(r"[^(]*\(\s*\*\s*(\w+)", declaration)
                    or re.search(r"(\w+)\s*(?:[(\[]|$)", declaration))[1]
            if not re.match(rf"\s*(struct|union|enum)\s+{name}\b", declaration):
                yield name
        code = re.sub(r"\btypedef\b[^;{}]*;", "", code)
        code, bodies = re.subn(r"\{[^{}]*\}", " BODY ", code)
        if not bodies:
            return


def type_names(text):
    """Each tag and typedef that the text defines. A typedef that repeats its tag counts once."""
    code = MACRO.sub(" ", COMMENT_OR_LITERAL.sub(" ", text))
    return [*re.findall(r"\b(?:struct|union|enum)\s+(\w+)\s*\{", code), *typedef_names(code)]


def test_every_form_of_definition_is_found():
    assert sorted(type_names("""
        struct a { union b { int x; } u; };  /* struct no {}; */
        enum c
        { ONE };
        struct __attribute__((packed, aligned(8))) d { struct a *use; };
        typedef VEC(struct a *) e;
        typedef struct a f(void *context, int (*each)(int));
        typedef void (*g)(void);
        typedef const char *h[SIZE];
        typedef struct { int x; } i;
        typedef struct j { int x; } j;
        struct declared;
        static struct a make(void) { typedef int k; puts("enum no {"); return (struct a){0}; }
        """)) == list("abcdefghijk")


def test_no_type_name_is_defined_twice():
    places = collections.defaultdict(list)
    for path in sorted([*ROOT.glob("src/**/*.[ch]"), *ROOT.glob("include/*.h")]):
        for name in type_names(path.read_text()):
            places[name].append(str(path.relative_to(ROOT)))
    assert "tally_error" in places
    twice = [f"{name}: {' '.join(paths)}" for name, paths in places.items() if len(paths) > 1]
    assert not twice, "\n".join(twice)
