// Model files as they stand in people's projects: in packages, and on other libraries' classes.
#include "tests/frontend/reading.h"

#include "ir/print.h"

static Reading read_member(const char *path) {
    return read_path((FrontendOptions){
        .path = path, .model = "Net", .input = SHAPE(1, 28, 28), .needs_recipe = true});
}

#define MEMBER                                                                                     \
    "from torch import nn\n"                                                                       \
    "from zoo.layers import Head\n"                                                                \
    "from ..layers import Head as Same\n"                                                          \
    "from zoo import extras, CLASSES\n"                                                            \
    "assert Head is Same\n"                                                                        \
    "def Net(): return nn.Sequential(nn.Flatten(), Head(784, %s))\n"

static void a_file_imports_the_package_around_it(void **state) {
    (void)state;
    write_text("./src/zoo/__init__.py", "CLASSES = 7\n");
    write_text("./src/zoo/layers.py", "import torch\nclass Head(torch.nn.Linear): pass\n"
                                      "def fit(loss=torch.nn.MSELoss()): pass\n");
    write_text("./src/zoo/extras.py", "WIDTH = 3\nraise OSError('no display')\n");
    const char *path = write_text("./src/zoo/nets/net.py", formatted(MEMBER, "CLASSES"));
    const Program *program = must_succeed(read_member(path));
    assert_int_equal(program->recipe.classes, 7);
    assert_contains(recipe_text(program), "loss: CrossEntropyLoss() (default)");

    // Nothing is taken from a module that could not be run to its end.
    write_text(path, formatted(MEMBER, "extras.WIDTH"));
    assert_contains(read_member(path).messages, "extras.py:2:1: error: OSError: no display");
}

static void a_file_imports_from_the_working_folder_above_it(void **state) {
    (void)state;
    write_text("./settings.py", "CLASSES = 5\n");
    const char *path =
        write_text("./nets/net.py", "import settings\nfrom torch import nn\n"
                                    "def Net(): return nn.Sequential(nn.Flatten(), nn.Linear(784, "
                                    "settings.CLASSES))\n");
    assert_int_equal(must_succeed(read_member(path))->recipe.classes, 5);
    write_text("./nets/settings.py", "CLASSES = 4\n");
    assert_int_equal(must_succeed(read_member(path))->recipe.classes, 4);
}

static void a_package_that_imports_the_file_does_not_run_it_again(void **state) {
    (void)state;
    write_text("./listed/__init__.py", "NAMES = []\n"
                                       "def register(f): NAMES.append(f.__name__); return f\n"
                                       "from .net import Net\n");
    const char *path = write_text(
        "./listed/net.py",
        "from torch import nn\nfrom . import NAMES, register\n@register\n"
        "def Net(): return nn.Sequential(nn.Flatten(), nn.Linear(784, 1 + len(NAMES)))\n");
    assert_int_equal(must_succeed(read_member(path))->recipe.classes, 2);
}

static const char *refusal(const char *snippet) {
    Reading reading = read_snippet(snippet, (FrontendOptions){.needs_recipe = true});
    assert_null(reading.program);
    return reading.messages;
}

static void what_is_not_at_hand_is_named(void **state) {
    (void)state;
    assert_contains(refusal("import fast\nclass Net(fast.Module): pass\nmodel = Net()"),
                    "does not have the source of fast.Module; put it beside the model file");
    static const char *const calls[] = {"findall('(?=a)', 'a')", "findall('a', 'A', re.I)",
                                        "findall(r'(a)\\1', 'aa')", "findall(r'\\w', '\u00e9')",
                                        "sub('(a)', r'\\1', 'a')"};
    for (int at = 0; at < COUNT_OF(calls); at++)
        assert_contains(
            refusal(formatted("import re; model = nn.Linear(784, len(re.%s))", calls[at])),
            "this use of re is not supported");
}

static void a_single_output_has_its_own_default_loss(void **state) {
    (void)state;
    static const struct {
        const char *ending, *loss;
        Task task;
    } cases[] = {{"", "loss: MSELoss() (default)", TASK_REGRESS},
                 {".squeeze(1)", "loss: MSELoss() (default)", TASK_REGRESS},
                 {".sigmoid()", "loss: BCELoss() (default)", TASK_BINARY},
                 {".sigmoid().view(-1)", "loss: BCELoss() (default)", TASK_BINARY}};
    for (int at = 0; at < COUNT_OF(cases); at++) {
        const Program *program =
            must_read(model_with("self.fc = nn.Linear(784, 1)",
                                 formatted("return self.fc(x.flatten(1))%s", cases[at].ending)));
        assert_contains(recipe_text(program), cases[at].loss);
        assert_int_equal(program->recipe.task, cases[at].task);
    }
    assert_contains(refusal(model_with("self.conv = nn.Conv2d(1, 2, 1)", "return self.conv(x)")),
                    "--set 'criterion=");
}

static const char *returning(const char *results) {
    return model_with(
        "self.a, self.b, self.c = nn.Linear(784, 8), nn.Linear(8, 3), nn.Linear(8, 5)",
        formatted("h = self.a(x.flatten(1)); y = self.b(h); return %s", results));
}

static void the_scores_are_found_among_several_results(void **state) {
    (void)state;
    static const char *const found[][2] = {{"y, h", "0"},
                                           {"h, y", "1"},
                                           {"[x, h], y", "1"},
                                           {"[y.softmax(1), y, None]", "1"},
                                           {"{'h': h, 'y': y}", "'y'"},
                                           {"(h, y) if self.training else y", "1"}};
    for (int at = 0; at < COUNT_OF(found); at++) {
        const Program *program = must_read(returning(found[at][0]));
        assert_int_equal(program->recipe.classes, 3);
        assert_contains(recipe_text(program),
                        formatted("output_index: %s (default)\n", found[at][1]));
    }
    static const char *const unclear[] = {"y, self.c(h)", "y, y[:, :2]", "y * 2, y + 1", "()"};
    for (int at = 0; at < COUNT_OF(unclear); at++)
        assert_contains(refusal(returning(unclear[at])), "--set output_index=0");
    assert_contains(refusal(formatted("%s\ncriterion = nn.NLLLoss()", returning("y, h"))),
                    "--set output_index=0");
    const char *chosen = formatted("%s\noutput_index = -1", returning("y, self.c(h)"));
    assert_int_equal(must_read(chosen)->recipe.classes, 5);
    const char *settings[] = {"output_index=0"};
    FrontendOptions options = {.settings = {settings, 1, 1}, .needs_recipe = true};
    assert_contains(read_snippet(returning("y"), options).messages, "no results to choose from");
}

static void options_may_use_names_that_the_file_lacks(void **state) {
    (void)state;
    const char *settings[] = {"criterion=nn.NLLLoss()",
                              "optimizer=optim.SGD(model.parameters(), torchvision)"};
    const char *path = write_text("./bare.py", "from torch.nn import Linear\ntorchvision = 2\n"
                                               "def Net(args): return Linear(4, args.classes)\n");
    const Program *program =
        must_succeed(read_path((FrontendOptions){.path = path,
                                                 .model = "Net(Namespace(classes=3))",
                                                 .settings = {settings, 2, 2},
                                                 .input = SHAPE(4),
                                                 .needs_recipe = true}));
    assert_int_equal(program->recipe.classes, 3);
    assert_contains(recipe_text(program), "loss: NLLLoss()\noptimizer: SGD(lr=2)\n");
    assert_contains(refusal("model = nn.Linear(4, Namespace(n=3).n)"), "NameError");
}

static void counting_operations_does_no_harm(void **state) {
    (void)state;
    must_read(LOADERS LINEAR "import thop, ptflops, torchstat\n"
                             "a, b = thop.profile(model, inputs=(torch.zeros(1, 784),))\n"
                             "assert model.training\n"
                             "a, b = ptflops.get_model_complexity_info(model, (784,))\n"
                             "assert not model.training\n"
                             "torchstat.stat(model.train(), (784,))\n"
                             "assert not model.training");
    assert_contains(refusal("import torchstat; torch.manual_seed(0)\n"
                            "torchstat.stat(nn.ReLU(), (784,))\n" LOADERS LINEAR),
                    "may draw random numbers");
}

static void a_raise_names_the_branch_that_was_not_decided(void **state) {
    (void)state;
    const char *source = "import enum, other\ndef width(x):\n if isinstance(x, %s): return 3\n"
                         " raise ValueError(other.text)\nmodel = nn.Linear(784, width({}))";
    assert_contains(refusal(formatted(source, "other.kind()")),
                    "may have returned before that line");
    assert_contains(refusal(formatted(source, "enum.EnumMeta")), "the file raises this itself");
}

static void numpy_makes_an_array_of_a_size(void **state) {
    (void)state;
    must_read(LOADERS LINEAR "import numpy as np\n"
                             "halves = [(np.atleast_1d(k) // 2).tolist() for k in (3, (5, 7))]\n"
                             "model.append(nn.Linear(10, 2 if halves == [[1], [2, 3]] else -1))");
}

static void timm_makes_its_resnets(void **state) {
    (void)state;
    const Program *program =
        must_read(LOADERS "import timm\n"
                          "model = timm.create_model('resnet18', num_classes=7, in_chans=1)\n"
                          "assert [name for name, _ in model.named_children()][2::6] == "
                          "['act1', 'global_pool']");
    assert_true(shape_equal(find_tensor(program, "conv1.weight")->shape, SHAPE(64, 1, 7, 7)));
    assert_true(shape_equal(find_tensor(program, "fc.weight")->shape, SHAPE(7, 512)));
    program = must_read(LOADERS "import timm\n"
                                "model = timm.create_model('resnet18', True, num_classes=7)\n"
                                "model.conv1 = nn.Conv2d(1, 64, 3)");
    assert_contains(recipe_text(program), "hf://timm/resnet18.a1_in1k");
    assert_contains(recipe_text(program), "new: conv1, fc");
    assert_contains(refusal("import timm; timm.create_model('vit')"), "does not have timm's vit");
    assert_contains(refusal("import timm; timm.create_model('resnet18', global_pool='max')"),
                    "global_pool is not supported");
}

static void options_replace_a_loop_that_is_never_called(void **state) {
    (void)state;
    const char *source = LOADERS "Net = lambda: nn.Sequential(nn.Flatten(), nn.Linear(784, 10))\n"
                                 "def train(loss): loss.backward()";
    const char *settings[] = {"criterion=nn.NLLLoss()",
                              "optimizer=optim.SGD(model.parameters(), 2)"};
    FrontendOptions options = {.model = "Net", .settings = {settings, 2, 2}, .needs_recipe = true};
    const char *recipe = recipe_text(must_succeed(read_snippet(source, options)));
    assert_contains(recipe, "loss: NLLLoss()\noptimizer: SGD(lr=2)\n");
    options.settings.count = 1;
    assert_contains(read_snippet(source, options).messages, "--set 'optimizer=optim.Adam");
}

static void a_model_is_built_of_densenets_parts(void **state) {
    (void)state;
    const Program *program = must_read(
        LOADERS "from torchvision.models.densenet import _DenseBlock, _Transition\n"
                "block = _DenseBlock(num_layers=2, num_input_features=1, bn_size=4, growth_rate=3, "
                "drop_rate=0)\n"
                "model = nn.Sequential(block, _Transition(7, 2), nn.Flatten())");
    assert_int_equal(program->recipe.classes, 2 * 14 * 14);
    assert_true(
        shape_equal(find_tensor(program, "0.denselayer2.conv1.weight")->shape, SHAPE(12, 4, 1, 1)));
}

#define LAYERS                                                                                     \
    "nn.Sequential(nn.Flatten(), nn.Linear(784, width), nn.BatchNorm1d(width), nn.Dropout())"
#define LIT_MODULE                                                                                 \
    LOADERS "import lightning as L, torchmetrics\n"                                                \
            "class Net(L.LightningModule):\n"                                                      \
            "  def __init__(self, width, lr=0.25):\n"                                              \
            "    super().__init__(); lr *= 2; self.save_hyperparameters()\n"                       \
            "    self.body = " LAYERS "; self.score = torchmetrics.Accuracy()\n"                   \
            "  def forward(self, x): return self.body(x)\n"                                        \
            "  def training_step(self, batch, batch_idx):\n"                                       \
            "    x, y = batch; scores = %s\n"                                                      \
            "    self.log('accuracy', self.score(torch.argmax(scores, dim=1), y))\n"               \
            "    self.log('share', (scores.argmax(1) == y).float().mean())\n"                      \
            "    self.log('right', y.eq(torch.max(scores, 1)[1]).sum().item() / len(y))\n"         \
            "    return {'loss': F.cross_entropy(scores, y, label_smoothing=0.125)}\n"             \
            "  def configure_optimizers(self):\n"                                                  \
            "    sgd = optim.SGD(self.parameters(), self.hparams.lr)\n"                            \
            "    return [sgd], [optim.lr_scheduler.StepLR(sgd, 3)]\n"                              \
            "%s\n"                                                                                 \
            "model = Net(12)"

static int count_of(const Graph *graph, Op op) {
    int count = 0;
    FOR_EACH (node, graph->nodes)
        count += node->op == op;
    return count;
}

static void a_lightning_module_gives_its_loss_and_optimizer(void **state) {
    (void)state;
    static const char *const calls[] = {"self(x)", "self.forward(x)", "self.body(x)"};
    for (int at = 0; at < COUNT_OF(calls); at++) {
        const Program *program = must_read(formatted(LIT_MODULE, calls[at], ""));
        assert_int_equal(program->recipe.classes, 12);
        assert_contains(recipe_text(program), "optimizer: SGD(lr=0.5)\n");
        assert_contains(recipe_text(program), "StepLR(step_size=3), every epoch");
        assert_int_equal(count_of(program->train, OP_MATMUL), 1);
        assert_contains(graph_text(program->train), "scalar 0.88541");
    }
    assert_contains(refusal(formatted(LIT_MODULE, "self(x)", "  def optimizer_step(self): pass")),
                    "does not run Lightning's optimizer_step");
    assert_contains(refusal(formatted(LIT_MODULE, "self(x) * self.current_epoch", "")),
                    "the Trainer's state");

    const char *unfollowed = formatted(LIT_MODULE, "self(x) * batch_idx", "");
    assert_contains(refusal(unfollowed), "batch_idx is known only when the program runs");
    Reading checked = read_snippet(unfollowed, (FrontendOptions){.model = "Net(3)"});
    assert_contains(recipe_text(must_succeed(checked)), "recipe: not read");
    checked = read_snippet(formatted(LIT_MODULE, "self(x) + self.absent", ""),
                           (FrontendOptions){.model = "Net(3)"});
    assert_contains(recipe_text(must_succeed(checked)), "no attribute 'absent'");
}

static void a_call_before_training_leaves_no_silent_difference(void **state) {
    (void)state;
    const char *probed = LOADERS "width = 10; model = " LAYERS "\n%s\n"
                                 "model(torch.zeros(2, 784))\n%s";
    assert_contains(recipe_text(must_read(formatted(probed, "", ""))),
                    "leaves 2.running_mean and the like unchanged");
    assert_lacks(recipe_text(must_read(formatted(probed, "model.eval()", "model[2].eval()"))),
                 "running_mean");
    assert_lacks(recipe_text(must_read(formatted(probed, "", "model[2].reset_running_stats()"))),
                 "running_mean");
    assert_contains(refusal(formatted(probed, "", "model[2].eval()")),
                    "a call before training moves the statistics of layer 2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_imports_the_package_around_it),
        cmocka_unit_test(a_file_imports_from_the_working_folder_above_it),
        cmocka_unit_test(a_package_that_imports_the_file_does_not_run_it_again),
        cmocka_unit_test(what_is_not_at_hand_is_named),
        cmocka_unit_test(a_single_output_has_its_own_default_loss),
        cmocka_unit_test(the_scores_are_found_among_several_results),
        cmocka_unit_test(options_may_use_names_that_the_file_lacks),
        cmocka_unit_test(counting_operations_does_no_harm),
        cmocka_unit_test(a_raise_names_the_branch_that_was_not_decided),
        cmocka_unit_test(numpy_makes_an_array_of_a_size),
        cmocka_unit_test(timm_makes_its_resnets),
        cmocka_unit_test(options_replace_a_loop_that_is_never_called),
        cmocka_unit_test(a_model_is_built_of_densenets_parts),
        cmocka_unit_test(a_lightning_module_gives_its_loss_and_optimizer),
        cmocka_unit_test(a_call_before_training_leaves_no_silent_difference),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, NULL);
}
