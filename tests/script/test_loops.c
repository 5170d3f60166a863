// The recipe that a script's own loop gives.
#include "tests/script/loops.h"

#include "ir/print.h"

#include <glob.h>
#include <string.h>

static void assert_has(const char *text, const char *part) {
    if (!strstr(text, part))
        fail_msg("\"%s\" is not in:\n%s", part, text);
}

// Each names what its recipe must hold, in "# recipe: " lines.
static void whole_scripts_give_their_recipes(void **state) {
    (void)state;
    static const char marker[] = "# recipe: ";
    glob_t found;
    assert_int_equal(glob(GRADCC_SOURCE_DIR "/tests/script/scripts/*.py", 0, NULL, &found), 0);
    assert_int_equal(glob(GRADCC_SOURCE_DIR "/models/scripts/*.py", GLOB_APPEND, NULL, &found), 0);
    assert_true(found.gl_pathc > 15);
    for (size_t at = 0; at < found.gl_pathc; at++) {
        if (strstr(found.gl_pathv[at], "parts.py"))
            continue;
        const Program *program = must_succeed(
            read_path((FrontendOptions){.path = found.gl_pathv[at], .needs_recipe = true}));
        for (const char *line = program->sources.items[0]->text; (line = strstr(line, marker));) {
            line += strlen(marker);
            assert_has(recipe_text(program), formatted("%.*s", (int)strcspn(line, "\n"), line));
        }
    }
    globfree(&found);
}

static void a_loop_gives_the_graph_that_names_give(void **state) {
    (void)state;
    const Program *program = must_read(SETUP "criterion = f; epochs = 5");
    const char *train = formatted("%s", graph_text(program->train));
    const char *evaluate = formatted("%s", graph_text(program->evaluate));
    program = must_read(SETUP LOOPS UPDATE EVALUATE);
    assert_string_equal(graph_text(program->train), train);
    assert_string_equal(graph_text(program->evaluate), evaluate);
    assert_int_equal(program->recipe.epochs, 5);
    assert_null(program->recipe.epochs_fixed_by);
    assert_true(program->recipe.test.present);
}

static void rates_follow_the_script(void **state) {
    (void)state;
    static const struct {
        const char *script;
        bool is_fixed;
        double rates[4]; // at steps 0, 3, 4 and 17
    } cases[] = {
#define HALVING SETUP "s = lr_scheduler.ExponentialLR(opt, 0.5)\n"
#define SET "opt.param_groups[0]['lr'] = "
        {HALVING LOOPS UPDATE, false, {1, 1, 1, 1}},
        {HALVING LOOPS UPDATE " s.step()", false, {1, 1, 0.5, 0.0625}},
        {HALVING LOOPS UPDATE "  s.step()", false, {1, 0.125, 0.0625, 0x1p-17}},
        {HALVING LOOPS "  s.step()\n" UPDATE, false, {0.5, 0.0625, 0.03125, 0x1p-18}},
        {HALVING "for epoch in range(5):\n s.step()\n for x, y in train_loader:\n" UPDATE,
         false,
         {0.5, 0.5, 0.25, 0.03125}},
        {HALVING LOOPS UPDATE " if epoch % 2: s.step()", true, {1, 1, 1, 0.25}},
        {HALVING LOOPS UPDATE " s.step(epoch)", true, {1, 1, 1, 0.125}},
        {SETUP LOOPS UPDATE " if epoch == 3: " SET "0.1", true, {1, 1, 1, 0.1}},
        {SETUP LOOPS UPDATE " opt.param_groups[0]['lr'] *= 0.5", true, {1, 1, 0.5, 0.0625}},
        {SETUP LOOPS "  " SET "1 / (1 + i)\n" UPDATE, false, {1, 0.25, 1, 0.5}},
        {SETUP LOOPS "  " SET "epoch * len(train_loader) + i\n" UPDATE, true, {0, 3, 4, 17}},
        {SETUP "n = 2\n" LOOPS "  n += 3; " SET "n\n" UPDATE, true, {5, 14, 17, 56}},
        {SETUP "import numpy\ndef rule(t):\n if t < 2 or t == 17: return 0.5\n return "
               "numpy.exp(-t) * math.e ** t\n"
               "s = lr_scheduler.LambdaLR(opt, rule)\n" LOOPS UPDATE "  s.step()",
         false,
         {0.5, 1, 1, 0.5}},
        {SETUP "s = lr_scheduler.ConstantLR(opt, 0.25, 1)\n" LOOPS UPDATE " s.step()",
         false,
         {0.25, 0.25, 1, 1}},
        {SETUP "s = lr_scheduler.CyclicLR(opt, 1, 5, 4, 2, 'triangular2')\n" LOOPS UPDATE
               "  s.step()",
         false,
         {1, 4, 5, 1.5}},
        {SETUP
         "class Own(lr_scheduler._LRScheduler):\n def __init__(self, opt): self.top = 4; "
         "super().__init__(opt)\n"
         " def get_lr(self): return [b * min(self._step_count, self.top) for b in self.base_lrs]\n"
         "s = Own(opt)\n" LOOPS UPDATE " s.step()",
         false,
         {1, 1, 2, 4}},
        {SETUP LOOPS UPDATE " opt = optim.SGD(model.parameters(), 1 / (epoch + 2))",
         true,
         {1, 1, 0.5, 0.2}},
    };
    static const int steps[] = {0, 3, 4, 17};
    for (int at = 0; at < COUNT_OF(cases); at++) {
        const Recipe *recipe = &must_read(cases[at].script)->recipe;
        assert_int_equal(recipe->epochs_fixed_by != NULL, cases[at].is_fixed);
        for (int step = 0; step < COUNT_OF(steps); step++)
            assert_near(at_step(recipe->groups.items[0].lr, steps[step], 5), cases[at].rates[step],
                        1e-12);
    }
}

static void the_epoch_count_moves_a_schedule(void **state) {
    (void)state;
#define COSINE "s = lr_scheduler.CosineAnnealingLR(opt, epochs)\n"
#define EPOCHS                                                                                     \
    "for epoch in range(epochs):\n print(f'{epoch}/{epochs}')\n"                                   \
    " for x, y in train_loader:\n" UPDATE " s.step()\nepochs = range(epochs)"
    const Recipe *recipe = &must_read(SETUP "epochs = 4\n" COSINE EPOCHS)->recipe;
    assert_null(recipe->epochs_fixed_by);
    assert_near(at_step(recipe->groups.items[0].lr, 4, 2), 0.5, 1e-12);

    recipe = &must_read(SETUP "epochs = 4\nif epochs > 3: pass\n" COSINE EPOCHS)->recipe;
    assert_string_equal(recipe->epochs_fixed_by, "net.py:4");

    // Here `epochs` is not the loop's count.
    recipe = &must_read(SETUP "epochs = 2\n" COSINE LOOPS UPDATE " s.step()")->recipe;
    assert_int_equal(recipe->epochs, 5);
    assert_near(at_step(recipe->groups.items[0].lr, 4, 5), 0.5, 1e-12);
}

static void epochs_are_counted(void **state) {
    (void)state;
#define MANAGER                                                                                    \
    "import contextlib\n@contextlib.contextmanager\ndef kept(net):\n net.eval(); yield 3; "        \
    "net.train()\n"
    static const struct {
        const char *script;
        int epochs;
    } cases[] = {
        {SETUP "if True:\n for x, y in train_loader:\n" UPDATE, 1},
        {SETUP "for epoch in range(1):\n for x, y in train_loader:\n" UPDATE " model.eval()", 1},
        {SETUP "for epoch in range(3, 1000003):\n for x, y in train_loader:\n" UPDATE, 1000000},
        {SETUP LOOPS UPDATE " if epoch == 2: break", 3},
        {SETUP LOOPS UPDATE LOOPS UPDATE, 10},
        {SETUP "n = 0\nfor epoch in range(300):\n for x, y in train_loader:\n  n += 1; " SET
               "min(1, n / 500)\n" UPDATE,
         300},
        {SETUP "def fit():\n for x, y in train_loader:\n" UPDATE
               "for a in range(2):\n for b in range(3): fit()",
         6},
        {SETUP LOOPS UPDATE "  if loss > 1: continue\n  print(i)\n" EVALUATE
                            " if total > 1: continue",
         5},
        {SETUP LOOPS UPDATE "  if loss.isnan().any() or not math.isfinite(loss.item()): break", 5},
        {SETUP MANAGER "for epoch in range(5):\n with kept(model) as n:\n  if epoch == n: break\n"
                       "  for x, y in train_loader:\n " UPDATE "assert model.training",
         3},
        {SETUP "for epoch in range(4):\n batches = iter(train_loader)\n"
               " for i in range(len(train_loader)):\n  x, y = next(batches)\n" UPDATE,
         4},
        {SETUP LOOPS UPDATE "import sys; sys.exit()\n" LOOPS UPDATE, 5},
    };
    for (int at = 0; at < COUNT_OF(cases); at++)
        assert_int_equal(must_read(cases[at].script)->recipe.epochs, cases[at].epochs);
}

static void accumulation_keeps_the_scripts_rhythm(void **state) {
    (void)state;
    static const struct {
        const char *before, *test;
        const char *keeps, *updates; // for two epochs
        int updates_done;
    } cases[] = {
        {"pass", "(i + 1) % 3 == 0", "01101110", "00100010", 2},
        {"opt.zero_grad()", "i % 3 == 2", "01100110", "00100010", 2},
        {"pass", "not (i + 1) % 3 or i == len(train_loader) - 1", "01100110", "00110011", 4},
        {"pass", "i % 2 == 0", "10101010", "10101010", 4},
        {"pass", "(epoch * len(train_loader) + i + 1) % 3 == 0", "01101101", "00100100", 2},
        {"pass", "(epoch * len(train_loader) + i) % 3 == 0", "00110110", "10010010", 3},
    };
    for (int at = 0; at < COUNT_OF(cases); at++) {
        const char *script = formatted(SETUP "for epoch in range(5):\n %s\n"
                                             " for i, (x, y) in enumerate(train_loader):\n"
                                             "  f(model(x), y).backward()\n"
                                             "  if %s: opt.step(); opt.zero_grad()",
                                       cases[at].before, cases[at].test);
        Accumulation found = must_read(script)->recipe.accumulation;
        for (int step = 1; step < 8; step++) {
            assert_int_equal(at_step(found.keeps, step, 5), cases[at].keeps[step] - '0');
            assert_int_equal(at_step(found.updates, step, 5), cases[at].updates[step] - '0');
        }
        assert_int_equal(at_step(found.updates_done, 8, 5), cases[at].updates_done);
    }
}

static void a_plateau_watches_what_it_is_told(void **state) {
    (void)state;
#define PLATEAU(mode) SETUP "s = lr_scheduler.ReduceLROnPlateau(opt, '" mode "'); kept = []\n"
    Plateau plateau =
        must_read(PLATEAU("min") LOOPS UPDATE "  kept.append(loss.item())\n"
                                              " s.step(sum(kept) / len(kept)); kept = []")
            ->recipe.plateau;
    assert_true(plateau.present && plateau.watches_training && !plateau.watches_accuracy);

    plateau =
        must_read(PLATEAU("max") LOOPS UPDATE " hits = 0\n for x, y in test_loader:\n"
                                              "  hits += (model(x).argmax(1) == y).sum().item()\n"
                                              " s.step(100 * hits / len(test_loader.dataset))")
            ->recipe.plateau;
    assert_true(plateau.maximizes && !plateau.watches_training && plateau.watches_accuracy);
}

static void the_test_split_is_the_one_evaluated_between_epochs(void **state) {
    (void)state;
#define SCORE(loader) "for x, y in " loader ": model(x)\n"
    const Program *program =
        must_read(SETUP "val = loader(False, 7)\n" SCORE("test_loader") LOOPS UPDATE
                  " " SCORE("train_loader") " " SCORE("val") SCORE("test_loader"));
    assert_int_equal(program->recipe.test.batch_size, 7);
    assert_has(recipe_text(program), "line 9 lacks model.eval()");
    assert_false(must_read(SETUP LOOPS UPDATE)->recipe.test.present);

    // It feeds the model as its own loop does.
    program = must_read(SETUP LOOPS "  x = x * 3\n" UPDATE "for x, y in test_loader: model(x * 7)");
    assert_null(strstr(graph_text(program->evaluate), " 3.0"));
    assert_has(graph_text(program->evaluate), " 7.0");
}

static void statistics_moved_outside_the_training_are_noted(void **state) {
    (void)state;
#define NORMED                                                                                     \
    SETUP "model.append(nn.BatchNorm1d(10)); fixed, _ = next(iter(test_loader))\n" LOOPS UPDATE
    assert_has(recipe_text(must_read(NORMED " model(fixed)")),
               "line 7 moves the running statistics");
    assert_null(
        strstr(recipe_text(must_read(NORMED " model.eval()(fixed); model.train()")), "statistics"));
}

static void replaced_lines_are_listed(void **state) {
    (void)state;
    const char *text = recipe_text(must_read(
        SETUP "import matplotlib.pyplot as plt; seen = 0\n" LOOPS UPDATE "  seen += loss.item()\n"
              " print(seen)\n"
              " for x, y in test_loader:\n  seen += model(x).sum()\n"
              "torch.save(model, 'net.pt')\n"
              "plt.plot(seen)\n"
              "model[2].weight.data.clamp_(-1, 1)\n"
              "display(model.missing)"));
    assert_has(text, "replaced: net.py:8 (printing");
    assert_has(text, "replaced: net.py:7 (metrics");
    assert_has(text, "replaced: net.py:9-10 (evaluation");
    assert_has(text, "replaced: net.py:11 (saving");
    assert_has(text, "replaced: net.py:12 (plots");
    assert_has(text, "left out: net.py:13-14 ");
}

static void a_batch_tells_its_shape_and_type(void **state) {
    (void)state;
    const Program *program = must_read(
        SETUP
        "x, y = next(iter(train_loader))\n"
        "model = nn.Linear(x.shape[1:].numel(), 10); opt = optim.SGD(model.parameters())\n" LOOPS
        "  if x.dim() > 2 and isinstance(x, torch.Tensor): x.resize_(x.size()[0], 784)\n" UPDATE);
    assert_true(shape_equal(find_tensor(program, "weight")->shape, SHAPE(10, 784)));
}

static void the_prediction_is_what_the_loss_reads(void **state) {
    (void)state;
    const Program *program =
        must_read(SETUP "class Net(nn.Sequential):\n def forward(self, x):\n"
                        "  flat = x.view(32, -1); scores = self[2](flat)\n"
                        "  return {'flat': flat, 'unused': scores[:, :3], 'scores': scores}\n"
                        "model = Net(*model)\n" LOOPS
                        "  opt.zero_grad(); f(model(x)['scores'], y).backward(); opt.step()\n");
    assert_int_equal(program->recipe.classes, 10);
}

static void separate_modules_are_saved_as_one(void **state) {
    (void)state;
    const Program *program =
        must_read(SETUP "head = nn.Linear(10, 3)\n"
                        "opt.add_param_group({'params': head.parameters()})\n" LOOPS
                        "  opt.zero_grad(); f(head(model(x)), y).backward(); opt.step()");
    assert_int_equal(find_tensor(program, "model.2.bias")->group, 0);
    assert_int_equal(find_tensor(program, "head.bias")->group, 1);
    assert_has(recipe_text(program), "note: model and head are saved");
}

static void a_checkpoint_that_is_not_there_is_not_resumed(void **state) {
    (void)state;
    const char *script =
        SETUP "import os\nif os.path.isfile('last.pt'): opt.load_state_dict({})\n" LOOPS UPDATE;
    must_read(script);
    write_text("last.pt", "");
    assert_has(read_snippet(script, (FrontendOptions){0}).messages, "resume with --resume");
}

static void a_fixed_subset_accumulates_to_its_end(void **state) {
    (void)state;
    const Program *program = must_read(
        SETUP "train_loader = DataLoader(torch.utils.data.Subset(train_loader.dataset, "
              "range(100)), 32)\n" LOOPS "  f(model(x), y).backward()\n"
              "  if i % 3 == 2 or i + 1 == len(train_loader): opt.step(); opt.zero_grad()");
    assert_int_equal(at_step(program->recipe.accumulation.updates_done, 8, 5), 4);
}

static void the_model_alone_is_read_from_any_script(void **state) {
    (void)state;
    FrontendOptions options = {.model = "nn.Sequential(nn.Flatten(), nn.Linear(784, 3))"};
    const Program *program =
        must_succeed(read_snippet(SETUP LOOPS UPDATE "  if loss < 1: break", options));
    assert_int_equal(program->recipe.classes, 3);
    assert_has(recipe_text(program), "recipe: not read");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_scripts_give_their_recipes),
        cmocka_unit_test(a_loop_gives_the_graph_that_names_give),
        cmocka_unit_test(rates_follow_the_script),
        cmocka_unit_test(the_epoch_count_moves_a_schedule),
        cmocka_unit_test(epochs_are_counted),
        cmocka_unit_test(accumulation_keeps_the_scripts_rhythm),
        cmocka_unit_test(a_plateau_watches_what_it_is_told),
        cmocka_unit_test(the_test_split_is_the_one_evaluated_between_epochs),
        cmocka_unit_test(statistics_moved_outside_the_training_are_noted),
        cmocka_unit_test(replaced_lines_are_listed),
        cmocka_unit_test(a_batch_tells_its_shape_and_type),
        cmocka_unit_test(the_prediction_is_what_the_loss_reads),
        cmocka_unit_test(separate_modules_are_saved_as_one),
        cmocka_unit_test(a_checkpoint_that_is_not_there_is_not_resumed),
        cmocka_unit_test(a_fixed_subset_accumulates_to_its_end),
        cmocka_unit_test(the_model_alone_is_read_from_any_script),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, NULL);
}
