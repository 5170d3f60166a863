// The tree that each rule of the grammar builds, and what each refuses.
#include "tests/syntax/parsing.h"

static void operators_bind_as_in_python(void **state) {
    (void)state;
    assert_trees(
        AS_EXPRESSION,
        {"a - b - c * d // e % f @ g / h", "(- (- a b) (/ (@ (% (// (* c d) e) f) g) h))"},
        {"a | b ^ c & d << e + f >> g", "(| a (^ b (& c (>> (<< d (+ e f)) g))))"},
        {"-a ** ~b ** +c * d", "(* (- (** a (~ (** b (+ c))))) d)"},
        {"await a.b ** 2", "(** (await (. a b)) 2)"},
        {"not a < b and c or d or e", "(or (and (not (compare a [< b])) c) d e)"},
        {"a == b != c <= d > e >= f is g is not h in i not in j | k",
         "(compare a [== b != c <= d > e >= f is g is not h in i not in (| j k)])"},
        {"a if b else c if d else lambda: e if f else g", "(? b a (? d c (lambda [] (? f e g))))"},
        {"(a + b) * (c := d)", "(* (+ a b) (:= c d))"});
    assert_errors(AS_MODULE, {"a +", "1:4 expected an expression at the end of the line"},
                  {"a if b", "1:7 expected 'else' at the end of the line"},
                  {"a not b", "1:7 expected 'in' before 'b'"},
                  {"a := 1", "1:3 expected the end of the statement before ':='"},
                  {"print 'a'", "1:7 expected the end of the statement before the string"});
}

static void displays_and_comprehensions(void **state) {
    (void)state;
    assert_trees(AS_EXPRESSION,
                 {"(), (a,), (a), [], [*a, b,], {}, {a}",
                  "(tuple (tuple) (tuple a) a (list) (list (star a) b) (dict []) (set a))"},
                 {"None, True, False, ...,", "(tuple None True False ...)"},
                 {"{**a, b: c,}, {a: b, **c}", "(tuple (dict [_ a b c]) (dict [a b _ c]))"},
                 {"[a for b, *c in d if e if f async for g in h]",
                  "(listcomp _ a [(for (tuple b (star c)) d [e f]) (async-for g h [])])"},
                 {"{a: b for a in c}", "(dictcomp a b [(for a c [])])"},
                 {"{a := b for b in (c for c in d)}",
                  "(setcomp _ (:= a b) [(for b (generator _ c [(for c d [])]) [])])"});
    assert_errors(AS_MODULE, {"[a b]", "1:4 expected ',' or ']' before 'b'"},
                  {"{a: b, c}", "1:9 expected ':' before '}'"},
                  {"{a := 1: b}", "1:8 expected ',' or '}' before ':'"},
                  {"(*a)", "1:2 cannot unpack with '*' here"},
                  {"[*a for a in b]", "1:2 cannot unpack with '*' here"});
}

static void calls_and_subscripts(void **state) {
    (void)state;
    assert_trees(
        AS_EXPRESSION,
        {"f(a, *b, k=1, *c, **d, j=2,)", "(call f [a (star b) (star c)] [(k 1) (** d) (j 2)])"},
        {"f(a for a in b)()", "(call (call f [(generator _ a [(for a b [])])] []) [] [])"},
        {"x[:, a:, :b, ::-1, c:d:]", "(index x (tuple (slice _ _ _) (slice a _ _) (slice _ b _) "
                                     "(slice _ _ (- 1)) (slice c d _)))"},
        {"x[a][b,][*c]", "(index (index (index x a) (tuple b)) (tuple (star c)))"});
    assert_errors(AS_MODULE, {"f(k=1, a)", "1:8 a positional argument follows a keyword argument"},
                  {"f(**k, *a)", "1:8 a positional argument follows a keyword argument"},
                  {"f(k=1, j=2, k=3)", "1:13 duplicate keyword argument 'k'"},
                  {"f(a, b for b in c)",
                   "1:6 a generator expression needs parentheses unless it is the only argument"},
                  {"x[]", "1:3 expected an expression before ']'"});
}

static void a_lone_expression(void **state) {
    (void)state;
    assert_trees(AS_EXPRESSION, {"  Net(10)\n\n", "(call Net [10] [])"});
    assert_errors(AS_EXPRESSION, {"", "1:1 expected an expression at the end of the input"},
                  {"a = 1", "1:3 expected the end of the expression before '='"},
                  {"a\nb", "2:1 expected the end of the expression before 'b'"});
}

static void assignments(void **state) {
    (void)state;
    assert_trees(AS_MODULE,
                 {"a = b.c, [d[0], *e] = *f, g",
                  "(= [a (tuple (. b c) (list (index d 0) (star e)))] (tuple (star f) g))"},
                 {"a += 1; a **= 2; a //= 3; a >>= 4; a &= 5;",
                  "(+= a 1) (**= a 2) (//= a 3) (>>= a 4) (&= a 5)"},
                 {"a: int; b.c: T = 1, 2", "(: a int _) (: (. b c) T (tuple 1 2))"},
                 {"del a, (b.c, d[0]),", "(del [a (tuple (. b c) (index d 0))])"});
    assert_errors(AS_MODULE, {"a, f() = 1", "1:4 cannot assign to a call"},
                  {"None = 1", "1:1 cannot assign to a literal"},
                  {"*a, *b = c", "1:5 an assignment can have only one '*' target"},
                  {"a, b += 1", "1:1 cannot update a tuple"},
                  {"[a]: int", "1:1 cannot annotate a list"},
                  {"del a + b", "1:5 cannot delete a binary operation"},
                  {"a = *b", "1:5 cannot unpack with '*' here"});
}

static void other_simple_statements(void **state) {
    (void)state;
    assert_trees(
        AS_MODULE, {"import a.b as c, d", "(import [a.b:c d])"},
        {"from .... a.b import (c as d, e,)", "(from 4 a.b [c:d e])"},
        {"from . import *", "(from 1 _ [*])"},
        {"raise; raise a from b; assert a; assert a, b",
         "(raise _ _) (raise a b) (assert a _) (assert a b)"},
        {"global a, b; nonlocal c; pass", "(global [a b]) (nonlocal [c]) (pass)"},
        {"type A[T: int = b, *U = *c, **V] = d", "(type A [(T int b) (*U _ (star c)) **V] d)"});
    assert_errors(AS_MODULE, {"from a import b,", "1:17 expected a name at the end of the line"},
                  {"from a import ()", "1:16 expected a name before ')'"},
                  {"a;;", "1:3 expected a statement before ';'"});
}

static void soft_keywords_stay_names(void **state) {
    (void)state;
    assert_trees(AS_MODULE, {"match = type = case = _", "(= [match type case] _)"},
                 {"match(a)[b]: c; type(d)",
                  "(: (index (call match [a] []) b) c _) (do (call type [d] []))"},
                 {"match -a", "(do (- match a))"},
                 {"match -a, *b:\n case match if case: c",
                  "(match (tuple (- a) (star b)) [(case (as match) case [(do c)])])"});
}

static void functions_and_classes(void **state) {
    (void)state;
    assert_trees(
        AS_MODULE,
        {"def f(a, b=1, /, c: T = 2, *d: *U, e, g=3, **h) -> R: return",
         "(def f [] [] [pos:a (pos:b _ 1) (c T 2) (*d (star U) _) kw:e (kw:g _ 3) **h] R [(return "
         "_)])"},
        {"@a.b\n@c(1)\nasync def f[T](): x = yield",
         "(async-def* f [(. a b) (call c [1] [])] [T] [] _ [(= [x] (yield _))])"},
        {"def f():\n def g(): yield from a\n return lambda *, k=1: (yield b, c)",
         "(def f [] [] [] _ [(def* g [] [] [] _ [(do (yield-from a))]) (return (lambda [(kw:k _ "
         "1)] (yield (tuple b c))))])"},
        {"@d\nclass A[T](B, metaclass=M): pass\nclass C: ...",
         "(class A [d] [T] [B] [(metaclass M)] [(pass)]) (class C [] [] [] [] [(do ...)])"});
    assert_errors(
        AS_MODULE,
        {"def f(a=1, b): c", "1:12 a parameter without a default follows one with a default"},
        {"def f(a, *, a): c", "1:13 duplicate parameter 'a'"},
        {"def f(*, **k): c", "1:7 a named parameter must follow a bare '*'"},
        {"def f(*a, *b): c", "1:11 a function can have only one '*' parameter"},
        {"def f(**k, a): c", "1:12 nothing can follow the '**' parameter"},
        {"def f(/): c", "1:7 '/' comes once, after a parameter and before any '*'"},
        {"@d\nx = 1", "2:1 expected a function or a class after the decorator before 'x'"},
        {"async class A: b", "1:7 expected 'def', 'for' or 'with' before 'class'"});
}

static void jumps_need_somewhere_to_go(void **state) {
    (void)state;
    assert_errors(AS_MODULE, {"def f():\n class A: return", "2:11 'return' outside a function"},
                  {"x = yield", "1:5 'yield' outside a function"},
                  {"while a:\n def f(): break", "2:11 'break' outside a loop"},
                  {"for a in b: c\nelse: continue", "2:7 'continue' outside a loop"});
}

static void branches_and_loops(void **state) {
    (void)state;
    assert_trees(
        AS_MODULE,
        {"if a: b\nelif c := d: e\nelse: f", "(if a [(do b)] [(if (:= c d) [(do e)] [(do f)])])"},
        {"while a: break\nelse: b", "(while a [(break)] [(do b)])"},
        {"async for a, in *b, c: continue\nelse: d",
         "(async-for (tuple a) (tuple (star b) c) [(continue)] [(do d)])"},
        {"try: a\nexcept B as c: d\nexcept: e\nelse: f\nfinally: g",
         "(try [(do a)] [(except B c [(do d)]) (except _ _ [(do e)])] [(do f)] [(do g)])"},
        {"try: a\nexcept* B: c", "(try* [(do a)] [(except B _ [(do c)])] [] [])"});
    assert_errors(AS_MODULE, {"if a = 1: b", "1:6 expected ':' before '='"},
                  {"else: a", "1:1 expected a statement before 'else'"},
                  {"try: a\nb", "2:1 expected 'except' or 'finally' before 'b'"},
                  {"try: a\nexcept: b\nexcept C: d", "2:1 a bare 'except' must come last"},
                  {"try: a\nexcept B: c\nexcept* D: e",
                   "3:1 one 'try' cannot have both 'except' and 'except*'"});
}

static void parentheses_after_with(void **state) {
    (void)state;
    assert_trees(AS_MODULE, {"with a as (b, c), d: z", "(with [a (tuple b c) d _] [(do z)])"},
                 {"with (a as b, c,): z", "(with [a b c _] [(do z)])"},
                 {"with (a, b): z", "(with [a _ b _] [(do z)])"},
                 {"with (a, b) as c: z", "(with [(tuple a b) c] [(do z)])"},
                 {"with (a).b, c: z", "(with [(. a b) _ c _] [(do z)])"},
                 {"with (): z", "(with [(tuple) _] [(do z)])"},
                 {"with (a, *b): z", "(with [(tuple a (star b)) _] [(do z)])"},
                 {"with (a := b): z", "(with [(:= a b) _] [(do z)])"},
                 {"with (a for a in b): z", "(with [(generator _ a [(for a b [])]) _] [(do z)])"},
                 {"with (f(*a) as b): z", "(with [(call f [(star a)] []) b] [(do z)])"},
                 {"with (lambda a, *b: c as d): z", "(with [(lambda [a *b] c) d] [(do z)])"},
                 {"async with a: z", "(async-with [a _] [(do z)])"});
}

static void patterns(void **state) {
    (void)state;
    assert_trees(
        AS_MODULE,
        {"match x:\n case -1 | 2 - 3j | 'a' 'b' | None | a.b: y",
         "(match x [(case (or (value (- 1)) (value (- 2 3j)) (value 'ab') (value None) (value (. a "
         "b))) _ [(do y)])])"},
        {"match x:\n case a, *_: y", "(match x [(case (sequence (as a) (star)) _ [(do y)])])"},
        {"match x:\n case [(_), (*a,), (), [b]]: y",
         "(match x [(case (sequence (as) (sequence (star a)) (sequence) (sequence (as b))) _ [(do "
         "y)])])"},
        {"match x:\n case {1: a, b.c: _, **d}: y",
         "(match x [(case (mapping [1 (. b c)] (as a) (as) d) _ [(do y)])])"},
        {"match x:\n case a.B(c, k=1 | 2 as d): y", "(match x [(case (class (. a B) (as c) (as (or "
                                                    "(value 1) (value 2)) d) [k]) _ [(do y)])])"});
    assert_errors(
        AS_MODULE,
        {"match x:\n case 1 + 2: y", "2:7 a pattern's value must be a literal or a dotted name"},
        {"match x:\n case *a: y", "2:7 a '*' pattern must be inside a sequence"},
        {"match x:\n case *a, *b: y", "2:11 a sequence pattern can have only one '*'"},
        {"match x:\n case A(k=1, b): y", "2:14 a positional pattern follows a keyword pattern"},
        {"match x:\n case a as _: y", "2:12 '_' cannot be bound here"},
        {"match x:\n case {**a, 1: b}: y", "2:13 expected '}' before '1'"},
        {"match x:\n y", "2:2 expected 'case' before 'y'"});
}

static void spans_cover_each_node(void **state) {
    (void)state;
    assert_trees(
        AS_MODULE_WITH_SPANS,
        {"self.head(x)", "(do (call (. self@0:4 head)@0:9 [x@10:11] [])@0:12)@0:12"},
        {"(a + b) * (c,) # d", "(do (* (+ a@1:2 b@5:6)@1:6 (tuple c@11:12)@10:14)@0:14)@0:14"},
        {"@d\nclass A:\n b\n\n", "(class A [d@1:2] [] [] [] [(do b@13:14)@13:14])@3:14"});
}

static void errors_read_like_a_c_compilers(void **state) {
    (void)state;
    assert_trees(
        AS_MODULE,
        {"x = 1\r\nclass Net(nn.Module)  # oops\r\n  pass",
         "t.py:2:21: error: expected ':' at the end of the line\n    2 | class Net(nn.Module)  # "
         "oops\n      |                     ^\n"},
        {"net(x) = 1",
         "t.py:1:1: error: cannot assign to a call\n    1 | net(x) = 1\n      | ^~~~~~\n"});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_bind_as_in_python),
        cmocka_unit_test(displays_and_comprehensions),
        cmocka_unit_test(calls_and_subscripts),
        cmocka_unit_test(a_lone_expression),
        cmocka_unit_test(assignments),
        cmocka_unit_test(other_simple_statements),
        cmocka_unit_test(soft_keywords_stay_names),
        cmocka_unit_test(functions_and_classes),
        cmocka_unit_test(jumps_need_somewhere_to_go),
        cmocka_unit_test(branches_and_loops),
        cmocka_unit_test(parentheses_after_with),
        cmocka_unit_test(patterns),
        cmocka_unit_test(spans_cover_each_node),
        cmocka_unit_test(errors_read_like_a_c_compilers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
