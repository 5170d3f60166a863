// What models compute, by the IR's reference interpreter, and how their weights start.
#include "tests/frontend/reading.h"
#include "tests/support/reference.h"

#include "ir/print.h"

#include <math.h>

// Without a loader, a short input is a row of numbers.
static Program *read_forward(const char *body, const char *after, Shape input) {
    const char *source = formatted("class Net(nn.Module):\n"
                                   "    def forward(self, x): %s\n"
                                   "model = Net(); %s",
                                   body, after);
    return must_succeed(read_snippet(source, (FrontendOptions){.input = input}));
}

static void check_result(const Graph *graph, ResultKind kind, int rows, const double *samples,
                         const double *expected, int count) {
    Reference reference = {
        .arena = graph->arena, .samples = samples, .labels = (double[]){2, 1}, .rows = rows};
    const Node *result = graph_find_result(graph, kind);
    const double *values = reference_run(&reference, graph)[result->operands[0]->id];
    assert_int_equal(shape_elements(reference_shape(&reference, result)), count);
    for (int at = 0; at < count; at++)
        assert_near(values[at], expected[at], 1e-6);
}

static void losses_give_pytorchs_values(void **state) {
    (void)state;
    static const struct {
        const char *body, *criterion;
        double loss;
    } cases[] = {
        {"return x", "nn.CrossEntropyLoss()", 0.979525},
        {"return x", "nn.CrossEntropyLoss(reduction='sum')", 0.407606 + 1.551445},
        {"return x", "nn.CrossEntropyLoss(label_smoothing=0.1)", 1.012859},
        {"return x", "F.nll_loss", -1.5},
        {"return x.log_softmax(1)", "nn.NLLLoss()", 0.979525},
        {"return F.log_softmax(x)", "F.cross_entropy", 0.979525},
        {"return nn.Softmax(-1)(x)", "lambda y, t: F.cross_entropy(y, t)", 1.016233},
    };
    for (int at = 0; at < COUNT_OF(cases); at++) {
        const Program *program = read_forward(
            cases[at].body, formatted("criterion = %s", cases[at].criterion), SHAPE(3));
        check_result(program->train, RESULT_LOSS, 2, (double[]){1, 2, 3, 1, 0, 0}, &cases[at].loss,
                     1);
    }
}

static void operations_alias_as_in_pytorch(void **state) {
    (void)state;
    static const struct {
        const char *body;
        double output[4];
    } cases[] = {
        {"return (1 - x) / 2 + -x * x + 4 / x", {3, -2.5, -26.0 / 3, -16.5}},
        {"y = x; y += 1; return x", {2, 3, 4, 5}},
        {"y = x; y = y + 1; return x", {1, 2, 3, 4}},
        {"y = x.view(-1, 2, 2); y -= 3; F.relu(y, inplace=True); return x", {0, 0, 0, 1}},
        {"y = x.view(-1, 2, 2); x.mul_(2); return y.flatten(1)", {2, 4, 6, 8}},
        {"y = x.clone(); y.neg_(); return x - y", {2, 4, 6, 8}},
        {"y = x - 2; return y + nn.ReLU(True)(y)", {0, 0, 2, 4}},
        {"F.dropout(x, training=False).add_(1); return x", {2, 3, 4, 5}},
        {"return x.view(len(x), 2, -1).softmax(1).reshape(x.shape)",
         {0.1192029, 0.1192029, 0.8807971, 0.8807971}},
    };
    for (int at = 0; at < COUNT_OF(cases); at++)
        check_result(read_forward(cases[at].body, "", SHAPE(4))->train, RESULT_OUTPUT, 1,
                     (double[]){1, 2, 3, 4}, cases[at].output, 4);
}

static void channels_are_normalised_in_pytorchs_order(void **state) {
    (void)state;
    const Program *program = must_succeed(
        read_snippet("model = nn.Flatten()\n"
                     "data = loader(True, transform=transforms.Compose([transforms.ToTensor(),"
                     " transforms.Normalize([0, 1], [0.5, 2])]))",
                     (FrontendOptions){.input = SHAPE(2, 1, 2)}));
    check_result(program->train, RESULT_OUTPUT, 1, (double[]){255, 0, 51, 255},
                 (double[]){2, 0.4, -0.5, 0}, 4);
}

static void windows_give_pytorchs_shapes(void **state) {
    (void)state;
    const Program *program = must_read(
        LOADERS "model = nn.Sequential(nn.Conv2d(1, 2, (3, 5), (2, 1), (0, 2), (2, 1), bias=False),"
                " nn.Conv2d(2, 3, 3, padding='same'), nn.MaxPool2d(3, 2, 1), nn.Flatten())");
    assert_true(shape_equal(program->layers.items[0].output, BATCH_SHAPE(32, 2, 12, 28)));
    assert_true(shape_equal(program->layers.items[1].output, BATCH_SHAPE(32, 3, 12, 28)));
    assert_true(shape_equal(program->layers.items[2].output, BATCH_SHAPE(32, 3, 6, 14)));
    assert_int_equal(program->tensors.count, 3);
}

static const char *state_dict_keys(const Program *program) {
    const char *keys = "";
    FOR_EACH (tensor, program->tensors)
        for (int at = 0; at < tensor->names.count; at++)
            keys = formatted("%s%s%s", keys, at ? "=" : " ", tensor->names.items[at]);
    return keys;
}

static void tensors_have_pytorchs_names(void **state) {
    (void)state;
    const Program *program = must_read(model_with(
        "L = lambda: nn.Linear(784, 784, False); self.late = None;"
        "self.body = nn.Sequential(OrderedDict(a=L(), b=nn.ReLU(), c=L()))[1:];"
        "self.blocks = nn.ModuleList([L()]); self.blocks += [L()]; self.blocks.insert(0, "
        "nn.Identity());"
        "self.late = L(); self.late.weight = self.body[-1].weight;"
        "self.gain = nn.Parameter(torch.ones(784)); self.add_module('again', self.blocks[1])",
        "return self.again(self.blocks[1](self.late(self.body(x.flatten(1))))) * self.gain"));
    assert_string_equal(state_dict_keys(program), " gain body.c.weight=late.weight"
                                                  " blocks.1.weight=again.weight blocks.2.weight");
}

static void check_step(InitStep step, InitKind kind, const char *name, int64_t count, double b) {
    assert_int_equal(step.kind, kind);
    assert_string_equal(step.tensor ? step.tensor->names.items[0] : "", name);
    assert_int_equal(step.count, count);
    assert_near(step.b, b, 1e-12);
}

static void every_draw_is_replayed_in_order(void **state) {
    (void)state;
    const Program *program = must_read(
        LOADERS "torch.manual_seed(5); nn.Linear(4, 2, bias=False); next(iter(train_loader))\n"
                "body = nn.Sequential(nn.Conv2d(1, 2, 3, bias=False), nn.Flatten())\n"
                "width = body(torch.randn(1, 1, 28, 28)).shape[1]\n"
                "model = body.append(nn.Linear(width, 10))\n"
                "def reset(m):\n"
                "    if isinstance(m, (nn.LSTM, nn.Conv2d)) or type(m) == nn.GRU:\n"
                "        nn.init.kaiming_normal_(m.weight, mode='fan_out', nonlinearity='relu')\n"
                "    elif hasattr(m, 'weight'):\n"
                "        nn.init.xavier_uniform_(m.weight.data, gain=2); m.bias.data.fill_(3)\n"
                "model.apply(reset); torch.rand(7)\n");
    const InitStep *steps = program->init.items;
    assert_int_equal(program->init.count, 11);
    assert_true(steps[0].kind == INIT_SEED && steps[0].seed == 5 && program->recipe.seed == 5);
    check_step(steps[1], INIT_UNIFORM, "", 8, 0.5);
    check_step(steps[2], INIT_UNIFORM, "", 2, 1);
    check_step(steps[3], INIT_UNIFORM, "", 2, 1);
    check_step(steps[4], INIT_UNIFORM, "0.weight", 18, 1.0 / 3);
    check_step(steps[5], INIT_NORMAL, "", 784, 1);
    check_step(steps[6], INIT_UNIFORM, "2.weight", 13520, 1 / sqrt(1352));
    check_step(steps[7], INIT_UNIFORM, "2.bias", 10, 1 / sqrt(1352));
    check_step(steps[8], INIT_NORMAL, "0.weight", 18, sqrt(2.0 / 18));
    check_step(steps[9], INIT_UNIFORM, "2.weight", 13520, 2 * sqrt(6.0 / 1362));
    assert_true(steps[10].kind == INIT_CONSTANT && steps[10].a == 3);
}

static void only_a_part_stays_in_evaluation_mode(void **state) {
    (void)state;
    const Program *program =
        must_read(LOADERS "model = nn.Sequential(nn.Dropout2d(), nn.Sequential(nn.Dropout()),"
                          " nn.Flatten(), nn.Linear(784, 10), nn.Dropout2d())\n"
                          "model[1].eval(); model.eval()");
    const char *train = graph_text(program->train);
    assert_contains(train, "random stream=0 : [N,1,1,1]  # 0\n");
    assert_contains(train, "random stream=1 : [N,10]  # 4\n");
    assert_lacks(train, "stream=2");
    assert_lacks(graph_text(program->evaluate), "random");
    assert_contains(recipe_text(program), "in eval mode: 1\n");
}

static void forward_may_keep_what_it_does_not_read(void **state) {
    (void)state;
    const Program *program = must_read(model_with(
        "self.fc = nn.Linear(784, 10); self.calls = 0",
        "self.calls += 1; self.last = x; print(x.mean()); return self.fc(x.flatten(1))"));
    assert_int_equal(program->layers.count, 2);
}

static void a_deep_model_is_within_the_limits(void **state) {
    (void)state;
    const Program *program = must_read(
        LOADERS LINEAR "\nfor _ in range(10000): model.extend([nn.Linear(10, 10), nn.ReLU()])");
    assert_int_equal(program->tensors.count, 20002);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(losses_give_pytorchs_values),
        cmocka_unit_test(operations_alias_as_in_pytorch),
        cmocka_unit_test(channels_are_normalised_in_pytorchs_order),
        cmocka_unit_test(windows_give_pytorchs_shapes),
        cmocka_unit_test(tensors_have_pytorchs_names),
        cmocka_unit_test(every_draw_is_replayed_in_order),
        cmocka_unit_test(only_a_part_stays_in_evaluation_mode),
        cmocka_unit_test(forward_may_keep_what_it_does_not_read),
        cmocka_unit_test(a_deep_model_is_within_the_limits),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, NULL);
}
