// The recipe that a file gives. The schedules' values are PyTorch's.
#include "tests/frontend/reading.h"

#include "ir/print.h"

#include <stdlib.h>
#include <string.h>

#define BASE LOADERS LINEAR
#define SGD BASE "optimizer = optim.SGD(model.parameters(), lr=1.0)\n"

static double at_time(const Scalar *scalar, double step, double epoch, double epochs) {
    double variables[SCALAR_KIND_COUNT] = {[SCALAR_STEP] = step,
                                           [SCALAR_EPOCH] = epoch,
                                           [SCALAR_EPOCHS] = epochs,
                                           [SCALAR_TRAIN_SAMPLES] = 100};
    return scalar_evaluate(scalar, variables);
}

static Program *read_tutorial(const char *name) {
    const char *path = formatted(GRADCC_SOURCE_DIR "/models/%s.py", name);
    return must_succeed(read_path((FrontendOptions){.path = path, .needs_recipe = true}));
}

static void tutorials_have_their_published_recipes(void **state) {
    (void)state;
    static const struct {
        const char *name;
        int64_t parameters;
        int batch, evaluation_batch, epochs;
        OptimizerKind optimizer;
        double lr, momentum;
    } tutorials[] = {
        {"mnist_cnn", 1199882, 50, 50, 15, OPTIMIZER_ADAM, 1e-4, 0.9},
        {"mnist_deep_mlp", 576810, 64, 128, 10, OPTIMIZER_SGD, 0.01, 0.5},
        {"mnist_mlp", 203530, 256, 256, 10, OPTIMIZER_ADAM, 1e-3, 0.9},
        {"fashion_linear", 7850, 64, 64, 20, OPTIMIZER_SGD, 0.01, 0.9},
    };
    for (int at = 0; at < COUNT_OF(tutorials); at++) {
        const Program *program = read_tutorial(tutorials[at].name);
        const Recipe *recipe = &program->recipe;
        int64_t parameters = 0;
        FOR_EACH (layer, program->layers)
            parameters += layer.parameters;
        assert_int_equal(parameters, tutorials[at].parameters);
        assert_int_equal(program->train->batch, tutorials[at].batch);
        assert_int_equal(program->evaluate->batch, tutorials[at].evaluation_batch);
        assert_int_equal(recipe->epochs, tutorials[at].epochs);
        assert_int_equal(recipe->optimizer, tutorials[at].optimizer);
        assert_int_equal(recipe->classes, 10);
        assert_near(at_time(recipe->groups.items[0].lr, 0, 0, 1), tutorials[at].lr, 1e-12);
        assert_true(scalar_is(recipe->groups.items[0].momentum, tutorials[at].momentum));
        assert_true(recipe->train.shuffle && recipe->train.download && !recipe->test.train_files);
        assert_null(recipe->epochs_fixed_by);
    }
}

static void defaults_are_marked(void **state) {
    (void)state;
    FrontendOptions options = {.input = SHAPE(784), .needs_recipe = true};
    const Program *program = must_succeed(read_snippet("net = nn.Linear(784, 3)", options));
    assert_string_equal(recipe_text(program),
                        "input: [784]\n"
                        "train data: from --data, ToTensor, batch 64, shuffled (default)\n"
                        "test data: from --data, ToTensor, batch 64 (default)\n"
                        "loss: CrossEntropyLoss() (default)\n"
                        "optimizer: Adam(lr=0.001) (default)\n"
                        "scheduler: none (default)\n"
                        "epochs: 10 (default)\n"
                        "seed: 0 (default)\n");
    assert_true(shape_equal(program->recipe.sample, SHAPE(784)));
}

static void objects_are_found_by_kind(void **state) {
    (void)state;
    const Program *program =
        must_read("loaders = {'a': loader(False, 5), 'b': loader(True, 7, drop_last=True)}\n"
                  "if __name__ == '__main__':\n"
                  "    net = nn.Sequential(nn.Flatten(), nn.Linear(784, 10))\n"
                  "    cost = nn.NLLLoss(reduction='sum')\n"
                  "    opt = optim.AdamW(net.parameters(), betas=(0.8, 0.9), amsgrad=True)\n"
                  "num_epochs, max_grad_norm = 3, 0.5\n");
    const Recipe *recipe = &program->recipe;
    OptimizerGroup group = recipe->groups.items[0];
    assert_true(recipe->train.batch_size == 7 && recipe->train.drop_last && !recipe->train.shuffle);
    assert_true(recipe->test.present && recipe->test.batch_size == 5);
    assert_true(recipe->loss_is_sum && recipe->epochs == 3 && recipe->max_grad_norm == 0.5);
    assert_true(recipe->optimizer == OPTIMIZER_ADAMW && group.weight_decay == 0.01);
    assert_true(scalar_is(group.momentum, 0.8) && group.square_decay == 0.9 && group.amsgrad);
    assert_false(must_read(LINEAR "train_loader = loader(True)")->recipe.test.present);
}

static void groups_keep_their_own_settings(void **state) {
    (void)state;
    const Program *program = must_read(
        BASE "model.append(nn.Linear(10, 10)); model[2].bias.requires_grad = False\n"
             "optimizer = optim.RMSprop([{'params': model[1].weight, 'lr': 0.5}], momentum=0.25)\n"
             "optimizer.add_param_group({'params': model[2].parameters(), 'alpha': 0.5})\n"
             "optimizer.param_groups[1]['eps'] = 0.125\n");
    const OptimizerGroup *groups = program->recipe.groups.items;
    assert_true(scalar_is(groups[0].lr, 0.5) && scalar_is(groups[1].lr, 0.01));
    assert_true(groups[0].square_decay == 0.99 && groups[1].square_decay == 0.5);
    assert_true(scalar_is(groups[1].momentum, 0.25) && groups[1].eps == 0.125);
    assert_int_equal(find_tensor(program, "1.bias")->group, -1);
    assert_int_equal(find_tensor(program, "2.weight")->group, 1);
    assert_false(find_tensor(program, "2.bias")->requires_grad);
    assert_contains(recipe_text(program), "frozen: 20 of 7960 parameters");
}

static void schedules_give_pytorchs_rates(void **state) {
    (void)state;
    static const struct {
        const char *scheduler;
        double rates[6];
    } cases[] = {
        {"CosineAnnealingLR(optimizer, 4)", {1, 0.853553, 0.5, 0.146447, 0, 0.146447}},
        {"CosineAnnealingLR(optimizer, 2, 0.5)", {1, 0.75, 0.5, 0.75, 1, 0.75}},
        {"StepLR(optimizer, 2)", {1, 1, 0.1, 0.1, 0.01, 0.01}},
        {"ExponentialLR(optimizer, 0.5)", {1, 0.5, 0.25, 0.125, 0.0625, 0.03125}},
        {"MultiStepLR(optimizer, [4, 1, 4, 2.5, -1], 0.5)", {1, 0.5, 0.5, 0.5, 0.125, 0.125}},
        {"OneCycleLR(optimizer, 1, 10)", {0.04, 0.52, 1, 0.950485, 0.811746, 0.611262}},
        {"OneCycleLR(optimizer, 1, 10, anneal_strategy='linear', three_phase=True)",
         {0.04, 0.52, 1, 0.52, 0.04, 0.032001}},
    };
    for (int at = 0; at < COUNT_OF(cases); at++) {
        const Program *program = must_read(formatted(
            SGD "scheduler = lr_scheduler.%s; scheduler_interval = 'epoch'", cases[at].scheduler));
        for (int t = 0; t < COUNT_OF(cases[at].rates); t++)
            assert_near(at_time(program->recipe.groups.items[0].lr, 99, t, 10), cases[at].rates[t],
                        1e-6);
    }
}

static void one_cycle_follows_the_run(void **state) {
    (void)state;
    const Recipe *recipe =
        &must_read(SGD "epochs = 3\n"
                       "s = lr_scheduler.OneCycleLR(optimizer, 2.0, epochs=epochs,"
                       " steps_per_epoch=len(train_loader))")
             ->recipe;
    OptimizerGroup group = recipe->groups.items[0];
    // 100 samples are 4 batches, so 5 epochs are 20 steps, and the peak is at step 5.
    assert_near(at_time(recipe->step_limit, 0, 0, 5), 20, 0);
    assert_near(at_time(group.lr, 5, 1, 5), 2, 1e-12);
    assert_near(at_time(group.lr, 19, 4, 5), 2.0 / 250000, 1e-12);
    assert_near(at_time(group.momentum, 0, 0, 5), 0.95, 1e-12);
    assert_near(at_time(group.momentum, 5, 1, 5), 0.85, 1e-12);
    assert_near(recipe->nominal_lr, 2, 0);
}

static const Recipe *with_period(const char *before, const char *period) {
    return &must_read(formatted(SGD "%s\nscheduler_interval = 'step'\n"
                                    "s = lr_scheduler.StepLR(optimizer, %s)",
                                before, period))
                ->recipe;
}

static void epochs_stay_symbolic_until_needed(void **state) {
    (void)state;
    const Recipe *recipe = with_period("epochs = 4; assert epochs > 0; print(f'{epochs:3d}')",
                                       "max(1, int(0.5 * epochs) + epochs // 4)");
    assert_null(recipe->epochs_fixed_by);
    assert_near(at_time(recipe->groups.items[0].lr, 3, 0, 4), 0.1, 1e-12);
    assert_near(at_time(recipe->groups.items[0].lr, 3, 0, 8), 1, 0);

    recipe = with_period("epochs = 4", "2 if epochs > 3 else 1");
    assert_string_equal(recipe->epochs_fixed_by, "net.py:5");

    recipe = with_period("epochs = 2; period = epochs; epochs = epochs * 3", "period");
    assert_int_equal(recipe->epochs, 6);
    assert_false(scalar_uses(recipe->groups.items[0].lr, SCALAR_EPOCHS));
    assert_near(at_time(recipe->groups.items[0].lr, 2, 0, 6), 0.1, 1e-12);
}

static void settings_replace_assignments(void **state) {
    (void)state;
    const char *settings[] = {"width=2 * 3", "lr = 0.5", "epochs=7"};
    FrontendOptions options = {
        .model = "make(width)", .settings = {settings, 3, 3}, .needs_recipe = true};
    const char *source = LOADERS "import foo\n"
                                 "width, other = 1, 2\n"
                                 "if foo.fast: lr = foo.lr\n"
                                 "make = lambda n: nn.Sequential(nn.Flatten(), nn.Linear(784, n))\n"
                                 "model = make(10)\n"
                                 "model = model.to('cpu')\n"
                                 "optimizer = optim.SGD(model.parameters(), lr)\n";
    const Program *program = must_succeed(read_snippet(source, options));
    assert_int_equal(program->recipe.classes, 6);
    assert_int_equal(program->recipe.epochs, 7);
    assert_near(program->recipe.nominal_lr, 0.5, 0);
    assert_int_equal(program->init.count, 2);

    settings[2] = "epoch=7";
    assert_contains(read_snippet(source, options).messages, "--set names epoch, which net.py");
}

static void input_reshapes_or_replaces_the_samples(void **state) {
    (void)state;
    const char *source = LOADERS "model = nn.Sequential(nn.Flatten(), nn.Linear(784, 10))";
    const Program *program =
        must_succeed(read_snippet(source, (FrontendOptions){.input = SHAPE(784)}));
    assert_true(shape_equal(program->recipe.sample, SHAPE(28, 28, 1)));
    program = must_succeed(read_snippet(LOADERS "model = nn.Conv2d(3, 2, 3)",
                                        (FrontendOptions){.input = SHAPE(3, 8, 6)}));
    assert_true(shape_equal(program->recipe.sample, SHAPE(8, 6, 3)));
    assert_true(shape_equal(program->layers.items[0].output, BATCH_SHAPE(32, 2, 6, 4)));
    assert_null(graph_find_result(program->train, RESULT_LOSS));
}

static void a_plateau_lowers_the_rate_to_its_floor(void **state) {
    (void)state;
    const Recipe *recipe =
        &must_read(SGD "s = lr_scheduler.ReduceLROnPlateau(optimizer, 'max', 0.5, 3, min_lr=0.2)")
             ->recipe;
    assert_true(recipe->plateau.watches_accuracy && !recipe->plateau.watches_training);
    assert_int_equal(recipe->plateau.patience, 3);
    static const double rates[] = {1, 0.5, 0.25, 0.2, 0.2};
    for (int at = 0; at < COUNT_OF(rates); at++) {
        double variables[SCALAR_KIND_COUNT] = {[SCALAR_PLATEAUS] = at};
        assert_near(scalar_evaluate(recipe->groups.items[0].lr, variables), rates[at], 1e-12);
    }
}

static void a_script_that_cannot_be_built_can_be_checked(void **state) {
    (void)state;
    const char *script = "import argparse\n"
                         "args = argparse.ArgumentParser().parse_args()\n"
                         "class Net(nn.Linear):\n"
                         "    def forward(self, x): return super().forward(x.flatten(1))\n"
                         "data = loader(True, args.batch_size)\n"
                         "model = Net(784, args.classes)\n"
                         "optimizer = optim.LBFGS(model.parameters())\n"
                         "for x, y in data:\n"
                         "    F.nll_loss(model(x), y).backward()\n"
                         "    optimizer.step()\n";
    FrontendOptions options = {.model = "Net(784, 4)", .input = SHAPE(1, 28, 28)};
    const Program *program = must_succeed(read_snippet(script, options));
    assert_int_equal(program->recipe.classes, 4);
    assert_contains(recipe_text(program), "not read (net.py:10: the script has its own training");
    options.needs_recipe = true;
    assert_contains(read_snippet(script, options).messages, "net.py:6:21: error: AttributeError");
}

static void what_does_not_matter_is_passed_over(void **state) {
    (void)state;
    const char *plain = formatted("%s", graph_text(must_read(BASE)->train));
    const Program *program = must_read(
        "import os, logging, matplotlib.pyplot as plt, numpy as np\n"
        "from torchinfo import summary\n"
        "try: from tqdm import tqdm\n"
        "except ImportError: tqdm = lambda x: x\n"
        "torch.manual_seed(3); np.random.seed(3); torch.backends.cudnn.benchmark = True\n"
        "device = torch.device('cuda' if torch.cuda.is_available() else 'cpu')\n"
        "if not os.path.exists('out'): os.makedirs('out')\n"
        "train_loader = loader(True, 32, num_workers=os.cpu_count(), pin_memory=True)\n"
        "preview = datasets.MNIST('data', transform=transforms.RandomRotation(9))\n"
        "plt.imshow(preview[0][0]); plt.title(preview.classes[preview.targets[0]])\n" LINEAR "\n"
        "model = torch.compile(nn.DataParallel(model.to(device).float()))\n"
        "print(model, sum(p.numel() for p in model.parameters()), model[1].weight.abs().mean())\n"
        "summary(model); logging.getLogger().info(model); torch.save(model.state_dict(), 'w')\n"
        "model.eval()\n"
        "with torch.no_grad():\n"
        "    for images, labels in train_loader:\n"
        "        guess = F.softmax(model(images.to(device)), 1).argmax(1)\n"
        "        if guess[0] != labels[0]: break\n"
        "while True:\n"
        "    if input() == 'q': break\n");
    assert_string_equal(graph_text(program->train), plain);
}

static void saved_forms_of_a_file_read_alike(void **state) {
    (void)state;
    const char *clean = read_text(GRADCC_SOURCE_DIR "/models/mnist_cnn.py");
    const char *expected = formatted("%s", graph_text(read_tutorial("mnist_cnn")->train));
    Arena arena = {0};
    Text saved = {.arena = &arena};
    text_puts(&saved, "\xEF\xBB\xBF# 손글씨 숫자\r\n");
    for (const char *at = clean; *at; at++) {
        bool is_indent = !strncmp(at, "    ", 4);
        text_puts(&saved, is_indent ? "\t" : *at == '\n' ? "\r\n" : (char[]){*at, '\0'});
        at += is_indent ? 3 : 0;
    }
    FrontendOptions options = {.path = write_text("./saved.py", text_string(&saved))};
    assert_string_equal(graph_text(must_succeed(read_path(options))->train), expected);
    arena_release(&arena);
}

static void a_root_may_be_a_path(void **state) {
    (void)state;
    const Program *program = must_read(
        LINEAR "from pathlib import Path\n"
               "root = Path('./sets') / 'digits'; root.mkdir(); open(root / 'log', 'w')\n"
               "data = DataLoader(datasets.KMNIST(root, transform=transforms.ToTensor()))");
    assert_string_equal(program->recipe.train.root, "sets/digits");
    assert_string_equal(program->recipe.train.dataset, "KMNIST");

    assert_int_equal(setenv("HOME", "/home/me", true), 0);
    program =
        must_read(LINEAR "data = DataLoader(datasets.MNIST('~/d', True, transforms.ToTensor()))");
    assert_string_equal(program->recipe.train.root, "/home/me/d");
}

static void packages_beside_the_file_are_imported(void **state) {
    (void)state;
    write_text("./nets/__init__.py", "from .small import make\n");
    write_text("./nets/sizes.py", "CLASSES = 7\n");
    write_text("./nets/small.py",
               "from torch import nn\nfrom . import sizes\n"
               "def make(): return nn.Sequential(nn.Flatten(), nn.Linear(784, sizes.CLASSES))\n");
    const Program *program = must_read(LOADERS "import nets.sizes as s; from nets import make\n"
                                               "s.CLASSES += 1; model = make()");
    assert_int_equal(program->recipe.classes, 8);
    assert_int_equal(program->sources.count, 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tutorials_have_their_published_recipes),
        cmocka_unit_test(defaults_are_marked),
        cmocka_unit_test(objects_are_found_by_kind),
        cmocka_unit_test(groups_keep_their_own_settings),
        cmocka_unit_test(schedules_give_pytorchs_rates),
        cmocka_unit_test(one_cycle_follows_the_run),
        cmocka_unit_test(epochs_stay_symbolic_until_needed),
        cmocka_unit_test(settings_replace_assignments),
        cmocka_unit_test(input_reshapes_or_replaces_the_samples),
        cmocka_unit_test(a_plateau_lowers_the_rate_to_its_floor),
        cmocka_unit_test(a_script_that_cannot_be_built_can_be_checked),
        cmocka_unit_test(what_does_not_matter_is_passed_over),
        cmocka_unit_test(saved_forms_of_a_file_read_alike),
        cmocka_unit_test(a_root_may_be_a_path),
        cmocka_unit_test(packages_beside_the_file_are_imported),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, NULL);
}
