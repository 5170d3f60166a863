// Source files, indentation, names and literals.
#include "tests/syntax/parsing.h"

static void files_as_people_save_them(void **state) {
    (void)state;
    assert_trees(AS_MODULE, {"if a:\n  b = '''x\ny'''\n", "(if a [(= [b] 'x<0a>y')] [])"},
                 {"\uFEFFif a:\r\n\tb = '''x\r\ny'''\r\n", "(if a [(= [b] 'x<0a>y')] [])"},
                 {"if a:\r  b = '''x\ry'''", "(if a [(= [b] 'x<0a>y')] [])"},
                 {"\f\nif a: # é\n\n# out\n      \n  \f b = \\\n'''x\ny'''\n   ",
                  "(if a [(= [b] 'x<0a>y')] [])"},
                 {"", ""}, {"# only a comment", ""});
}

static void files_that_are_not_utf8_text(void **state) {
    (void)state;
    assert_errors(
        AS_MODULE,
        {"x = 1\ny = 'caf\351'\n", "2:9 byte 0xE9 is not valid UTF-8; save the file as UTF-8"},
        {"# \355\240\200", "1:3 byte 0xED is not valid UTF-8; save the file as UTF-8"});
    const char *path = path_in(temp_folder(), "net.py");
    assert_contains(parsed(AS_PATH, path), "net.py: No such file");
    assert_contains(parsed(AS_PATH, temp_folder()), "Is a directory");
    assert_contains(parsed(AS_PATH, write_bytes(path, "x = 1\0\n", 7)), "net.py:1:6: error: NUL");
    assert_contains(parsed(AS_PATH, write_bytes(path, "\377\376x\0", 4)), "saved as UTF-16");
    assert_string_equal(parsed(AS_PATH, write_text(path, "x\r\n")), "(do x)");
}

static void indentation(void **state) {
    (void)state;
    assert_trees(AS_MODULE,
                 {"if a:\n\tif b:\n\t  c\n\td\ne", "(if a [(if b [(do c)] []) (do d)] []) (do e)"},
                 {"x = [\n      1,\n # c\n2]", "(= [x] (list 1 2))"},
                 {"if a:\n  \\\n     b\n  c", "(if a [(do b) (do c)] [])"});
    assert_errors(
        AS_MODULE,
        {"if a:\n\tb\n        c", "3:9 inconsistent use of tabs and spaces in indentation"},
        {"if a:\n    if b:\n\tc", "3:2 inconsistent use of tabs and spaces in indentation"},
        {"if a:\n    b\n  c", "3:3 this indentation matches no enclosing block"},
        {"a\n  b", "2:3 unexpected indentation"},
        {"if a:\nb", "1:5 expected an indented block after this ':'"},
        {"a = \\ \n1", "1:5 a '\\' that continues a line must be its last character"},
        {"a \\\n", "1:3 the file ends after a '\\' that continues the line"});
}

static void brackets_must_balance(void **state) {
    (void)state;
    assert_errors(AS_MODULE, {"x = f(1,\ny = 2\n", "1:6 '(' is never closed"},
                  {"x = 1)", "1:6 unmatched ')'"});
    assert_trees(AS_MODULE, {"f([1,\n  2)", "t.py:2:4: error: ')' does not match '['\n    2 |   "
                                            "2)\n      |    ^\nt.py:1:3: note: the '[' is here\n"});
}

static void names(void **state) {
    (void)state;
    assert_trees(AS_EXPRESSION, {"모델.층_1", "(. 모델 층_1)"}, {"ﬁlter + µ", "(+ filter μ)"},
                 {"iff, in_, rb, ur", "(tuple iff in_ rb ur)"});
    assert_errors(AS_MODULE, {"é = “a”", "1:5 invalid character '“' (U+201C)"},
                  {"x =\u00A01", "1:4 invalid invisible character U+00A0"},
                  {"$x", "1:1 invalid character '$' (U+0024)"},
                  {"a.class", "1:3 expected a name, but 'class' is a keyword"});
}

static void numbers(void **state) {
    (void)state;
    assert_trees(AS_EXPRESSION, {"0, 0_0, 1_000, 0xFf, 0O17, 0b_101", "(tuple 0 0 1000 255 15 5)"},
                 {"9223372036854775807, 9223372036854775808, 0x1_0000_0000_0000_0000",
                  "(tuple 9223372036854775807 #big #big)"},
                 {"1., .5, 1e3, 1_0.2_5E+2, 09.5, 25e-2, 1e999",
                  "(tuple 1f 0.5f 1000f 1025f 9.5f 0.25f inff)"},
                 {"2j, 01.5J", "(tuple 2j 1.5j)"}, {"1..real", "(. 1f real)"},
                 {"1if 0x1for 2else 3", "(? (or 31 2) 1 3)"});
    assert_errors(AS_MODULE,
                  {"012", "1:1 a decimal integer cannot start with 0; octal starts with '0o'"},
                  {"1_", "1:1 invalid number"}, {"1__0", "1:1 invalid number"},
                  {"1._5", "1:1 invalid number"}, {"1e+", "1:1 invalid number"},
                  {"0x", "1:1 invalid number"}, {"0b12", "1:1 invalid number"},
                  {"0o8", "1:1 invalid number"}, {"3px", "1:1 invalid number"});
}

static void strings(void **state) {
    (void)state;
    assert_trees(AS_EXPRESSION, {"\"a\\n\\t\\\\\\\"\\'\\q\"", "'a<0a><09>\\\"<27>\\q'"},
                 {"'\\0\\101\\1011\\x41\\777'", "'<00>AA1A<c7><bf>'"},
                 {"'\\u00e9\\U0001F600\\ud800\\N{bullet}'",
                  "'<c3><a9><f0><9f><98><80><ed><a0><80><e2><80><a2>'"},
                 {"'a\\\nb', r'a\\\nb'", "(tuple 'ab' 'a\\<0a>b')"},
                 {"R'\\'\\n', U'u'", "(tuple '\\<27>\\n' 'u')"},
                 {"b'\\xff\\u1' Rb'\\x'", "b'<ff>\\u1\\x'"},
                 {"\"\"\"a\"\"b\"\"\" \"\" 'c'", "'a\"\"bc'"});
    assert_errors(
        AS_MODULE, {"x = 'a\nb'", "1:5 unterminated string"},
        {"x = r\"\"\"a\"\"\n", "1:5 unterminated string"}, {"r'\\'", "1:1 unterminated string"},
        {"'C:\\Users'",
         "1:4 this escape needs 8 hexadecimal digits; for a backslash itself, write '\\\\'"},
        {"'\\U00110000'", "1:2 this escape is beyond the last Unicode character"},
        {"'\\N{no such}'", "1:2 unknown Unicode character name"},
        {"'\\N'", "1:2 '\\N' needs a character's name in braces"},
        {"b'é'", "1:3 a bytes literal can hold only ASCII characters"},
        {"'a' b'b'", "1:5 cannot join bytes and string literals"});
}

static void fstrings(void **state) {
    (void)state;
    assert_trees(
        AS_EXPRESSION, {"f''", "(f)"}, {"'{a}' f'{{b}}{c}' 'd'", "(f '{a}{b}' (field c _ _) 'd')"},
        {"f'{a!r:>{w}.{p}f}'", "(f (field a r (f '>' (field w _ _) '.' (field p _ _) 'f')))"},
        {"f'a{x = }{y=:.2}{z=!s}'",
         "(f 'ax = ' (field x r _) 'y=' (field y _ (f '.2')) 'z=' (field z s _))"},
        {"f'{a!=b}{c:=3}{(d:=4)}'",
         "(f (field (compare a [!= b]) _ _) (field c _ (f '=3')) (field (:= d 4) _ _))"},
        {"f'{d['k']}{f'{x}'}'", "(f (field (index d 'k') _ _) (field (f (field x _ _)) _ _))"},
        {"f'{a, # why\n'#'=}'", "(f 'a, <0a><27>#<27>=' (field (tuple a '#') r _))"},
        {"f'\\N{DIGIT ONE}\\{x}' rf'\\N{y}'", "(f '1\\' (field x _ _) '\\N' (field y _ _))"},
        {"f'{ {1: 2}[a:b] }'", "(f (field (index (dict [1 2]) (slice a b _)) _ _))"});
    assert_errors(AS_MODULE, {"f'{}'", "1:4 expected an expression before '}'"},
                  {"f'a}'", "1:4 a '}' in an f-string's text is written '}}'"},
                  {"print(f'{a')", "1:9 '{' is never closed"},
                  {"f'{a:3'", "1:3 '{' is never closed"},
                  {"f'{a!x}'", "1:6 expected 's', 'r' or 'a' right after '!'"},
                  {"f'{a b}'", "1:6 expected '}' before 'b'"});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_as_people_save_them),
        cmocka_unit_test(files_that_are_not_utf8_text),
        cmocka_unit_test(indentation),
        cmocka_unit_test(brackets_must_balance),
        cmocka_unit_test(names),
        cmocka_unit_test(numbers),
        cmocka_unit_test(strings),
        cmocka_unit_test(fstrings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
