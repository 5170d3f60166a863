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

static void a_model_of_one_number_is_told_to_name_its_loss(void **state) {
    (void)state;
    assert_contains(refusal(model_with("self.fc = nn.Linear(784, 1)",
                                       "return self.fc(x.flatten(1)).squeeze(1)")),
                    "--set 'criterion=");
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
    assert_contains(read_snippet(source, options).messages, "--set optimizer=EXPR");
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
        cmocka_unit_test(a_model_of_one_number_is_told_to_name_its_loss),
        cmocka_unit_test(options_replace_a_loop_that_is_never_called),
        cmocka_unit_test(a_model_is_built_of_densenets_parts),
        cmocka_unit_test(a_lightning_module_gives_its_loss_and_optimizer),
        cmocka_unit_test(a_call_before_training_leaves_no_silent_difference),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, NULL);
}
