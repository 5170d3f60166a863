// What docs/model-files.md promises of any file: limits, no side effects, and any way of saving it.
#include "tests/frontend/reading.h"

static const FrontendOptions CHECK = {.input = {.rank = 3, .dims = {1, 28, 28}}};

static void each_limit_stops_at_the_users_line(void **state) {
    (void)state;
    static const struct {
        const char *line, *message;
    } cases[] = {
        {"s = 'eval(s)'; eval(s)", "nest more than 1500"},
        {"(f := lambda: eval('f()'))()", "200 deep"},
        {"s = 'a' * 10**6; any(not s.startswith(s) for _ in range(10**9))", "10000000 steps"},
        {"s = 'a' * 10**6; any(s < s for _ in range(10**9))", "10000000 steps"},
        {"import copy, functools as f; copy.deepcopy(f.reduce(lambda a, _: [a], range(9999)))",
         "nest more than"},
        {"import numpy, functools as f; numpy.array(f.reduce(lambda a, _: (a, a), range(99)))",
         "10000000 steps"},
        {"torch.arange(10**9).tolist()", "512 MB"},
        {"torch.zeros(50000, 50000)", "2000000000 elements"},
        {"torch.zeros([1] * 8)", "7 dimensions"},
        {"nn.Conv2d(1, 1, 1, padding=32769)(torch.zeros(1, 1, 1, 1))", "32768"},
        {"train_loader = DataLoader(loader(True).dataset, 2**20 + 1)", "1048576"},
        {"epochs = 10**6 + 1", "1000000"},
        {"model.load_state_dict(torch.load('/dev/zero'))", "not a file"},
    };
    for (int at = 0; at < COUNT_OF(cases); at++) {
        Reading reading = read_snippet(formatted(LINEAR "\n%s\n", cases[at].line), CHECK);
        assert_contains(reading.messages, cases[at].message);
        assert_contains(reading.messages, "net.py:3:");
        assert_null(reading.program);
    }
}

static void a_file_runs_no_command_and_writes_nothing(void **state) {
    (void)state;
    must_succeed(read_snippet(LINEAR "\n", CHECK));
    int entries = count_entries(".");
    must_succeed(read_snippet(LINEAR "import os, subprocess, pathlib, importlib, numpy\n"
                                     "os.system('touch a'); subprocess.run(['touch', 'b'])\n"
                                     "open('c', 'w').write('x'); pathlib.Path('d').touch()\n"
                                     "eval(\"__import__('os').mkdir('e')\")\n"
                                     "importlib.import_module('os').mkdir('f')\n"
                                     "torch.save(model, 'g'); numpy.save('h', numpy.array([1]))\n",
                              CHECK));
    assert_int_equal(count_entries("."), entries);
}

static int nodes_of(int layers) {
    const char *snippet =
        formatted("import copy\n"
                  "block = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.ReLU())\n"
                  "model = nn.Sequential(nn.Flatten(), nn.Linear(784, 8), *[copy.deepcopy(block) "
                  "for _ in range(%d)])\n"
                  "model.load_state_dict(copy.deepcopy(model.state_dict()))\n",
                  layers);
    return must_succeed(read_snippet(snippet, CHECK))->train->nodes.count;
}

static void a_thousand_layers_are_within_the_limits(void **state) {
    (void)state;
    int ten = nodes_of(10), twenty = nodes_of(20);
    assert_int_equal(nodes_of(1000), ten + 99 * (twenty - ten));
}

static void an_imported_file_may_be_saved_any_way(void **state) {
    (void)state;
    write_text("saved.py",
               "\xEF\xBB\xBF# -*- coding: utf-8 -*-\r\n# 신경망\r\nfrom torch import nn\r\n\r\n"
               "def 만들기(너비):\r\n\t'''첫 층'''\r\n\t  # 주석\r\n\f\treturn nn.Linear(784, "
               "\\\r\n 너비)");
    Program *program = must_succeed(read_snippet(
        "from saved import *\nmodel = nn.Sequential(nn.Flatten(), 만들기(12))\n", CHECK));
    assert_int_equal(program->recipe.classes, 12);

    write_text("legacy.py", "#!/usr/bin/python\n# coding: euc_kr\nword = '\xC3\xFE'\n");
    must_succeed(read_snippet(LINEAR "import legacy; assert legacy.word == '층'\n", CHECK));
    write_text("legacy.py", "word = '\xC3\xFE'\n");
    assert_contains(read_snippet("import legacy\n", CHECK).messages, "save the file as UTF-8");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_limit_stops_at_the_users_line),
        cmocka_unit_test(a_file_runs_no_command_and_writes_nothing),
        cmocka_unit_test(a_thousand_layers_are_within_the_limits),
        cmocka_unit_test(an_imported_file_may_be_saved_any_way),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, NULL);
}
