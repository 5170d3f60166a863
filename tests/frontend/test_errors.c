// What is refused, and how the messages read.
#include "tests/frontend/reading.h"

#include <glob.h>
#include <string.h>

static const FrontendOptions building = {.needs_recipe = true};

// Each errors/NAME.py, built for 1x28x28 images, prints errors/NAME.txt.
static void messages_read_as_recorded(void **state) {
    (void)state;
    glob_t found;
    assert_int_equal(glob(GRADCC_SOURCE_DIR "/tests/frontend/errors/*.py", 0, NULL, &found), 0);
    for (size_t at = 0; at < found.gl_pathc; at++) {
        const char *path = found.gl_pathv[at], *name = strrchr(path, '/') + 1;
        write_text(formatted("./%s", name), read_text(path));
        Reading reading = read_path(
            (FrontendOptions){.path = name, .input = SHAPE(1, 28, 28), .needs_recipe = true});
        assert_null(reading.program);
        assert_string_equal(reading.messages,
                            read_text(formatted("%.*s.txt", (int)strlen(path) - 3, path)));
    }
    globfree(&found);
}

static void the_cnn_refuses_larger_images(void **state) {
    (void)state;
    Reading reading = read_path((FrontendOptions){.path = GRADCC_SOURCE_DIR "/models/mnist_cnn.py",
                                                  .input = SHAPE(1, 32, 32)});
    assert_null(reading.program);
    assert_contains(reading.messages,
                    "error: fc1 expects 9216 input features but receives 12544\n");
    assert_contains(reading.messages, "note: input [50,1,32,32] -> conv1 [50,32,30,30] -> ");
    assert_contains(reading.messages, "note: fc1 is defined here; change in_features to 12544\n");
}

typedef struct {
    const char *source;
    int line; // of the error; 0 if it has none
    const char *message;
} Refusal;

static void check_refusals(const Refusal *cases, int count, const char *(*wrap)(const char *)) {
    int wrong = 0;
    for (int at = 0; at < count; at++) {
        Reading reading = read_snippet(wrap(cases[at].source), building);
        const char *place = cases[at].line ? formatted("net.py:%d:", cases[at].line) : "gradcc: ";
        if (reading.program || strncmp(reading.messages, place, strlen(place)) != 0 ||
            !strstr(reading.messages, cases[at].message)) {
            print_error("%s\nshould give %s %s, not:\n%s\n", cases[at].source, place,
                        cases[at].message, reading.messages);
            wrong++;
        }
    }
    assert_int_equal(wrong, 0);
}

static const char *as_forward(const char *body) {
    return model_with("self.fc = nn.Linear(784, 10); self.calls = 0; self.total = torch.zeros(1); "
                      "self.noise = torch.rand(1); self.register_buffer('seen', torch.zeros(1))",
                      body);
}

static void forward_is_followed_or_refused(void **state) {
    (void)state;
    static const Refusal cases[] = {
        {"return x.view(32, -1)", 4, "would mix the samples"},
        {"return x.view(-1)", 4, "would mix the samples"},
        {"return x.view(-1, x.size(0))", 4, "would mix the samples"},
        {"return x.view(x.size(0), 5, -1)", 4, "a multiple of 5 elements per sample"},
        {"return x.flatten()", 4, "would mix the samples"},
        {"return x.flatten(7)", 4, "start_dim=7"},
        {"return x.flatten(1).softmax(0)", 4, "would mix the samples"},
        {"return x.flatten(1) + x.view(-1, 1, 784)", 4, "would mix the samples"},
        {"return x.flatten(1) / x.size(0)", 4, "batch size is known only"},
        {"return F.grid_sample(x, x)", 4, "torch.nn.functional.grid_sample is not supported"},
        {"return nn.ELU(self.fc.bias)(x)", 4, "alpha must be a number"},
        {"return F.gelu(x, approximate='fast')", 4, "approximate cannot be 'fast'"},
        {"x.cumsum_(1); return self.fc(x.flatten(1))", 4, "Tensor.cumsum_ is not supported"},
        {"x[0] = 1; return self.fc(x.flatten(1))", 4, "indexing the batch would mix"},
        {"return x[1:]", 4, "indexing the batch would mix"},
        {"return x[:, :, 9:9]", 4, "no elements"},
        {"return x[:, 1]", 4, "index 1 is out of range"},
        {"return x[x > 0]", 4, "only at run time"},
        {"return x[..., ::-1]", 4, "a step above zero"},
        {"return torch.cat([x, x])", 4, "cat would mix the samples"},
        {"return torch.cat([x, x[..., 1:]], 1)", 4, "[32,1,28,28] and [32,1,28,27]"},
        {"return torch.cat([x, torch.ones(1, 1, 28, 28)], 1)", 4, "expand each to the batch"},
        {"return x.split([9, 9], 2)[0]", 4, "add up to 28"},
        {"return x.permute(0, 1, 1, 2)", 4, "name each of them once"},
        {"return x.expand(-1, 3, 14, 28)", 4, "cannot turn [32,1,28,28] into [32,3,14,28]"},
        {"return x.expand(-1, 3, -1, -1).relu_()", 4, "an expanded tensor"},
        {"return x.repeat(2, 1, 1, 1)", 4, "would mix the samples"},
        {"return x.view(x.size(0) // 2, -1)", 4, "would mix the samples"},
        {"return x.view(-1, 392)", 4, "change 392 to 784"},
        {"return F.max_pool2d(x.view(-1, 1, 14, 14), 2)", 4, "receives [128,1,14,14], with 4"},
        {"return x.view(-1, 28) + x.view(-1, 14, 28)[:, 0]", 4, "would mix the samples"},
        {"return Clipped.apply(x)", 4, "must only scale the gradient"},
        {"return F.max_pool2d(x.transpose(0, 1), 2)", 4, "expects the batch first"},
        {"return x @ self.fc.weight", 4, "cannot multiply [32,1,28,28] by [10,784]"},
        {"x = x.flatten(1); return x @ x.t()", 4, "would mix the samples"},
        {"return self.fc((x - x.mean()).flatten(1))", 4, "sub would mix the samples"},
        {"return x / x.max()", 4, "max over the samples of a batch"},
        {"return x.max(1)[1]", 4, "the indices of max"},
        {"return F.pad(x, (28, 0, 0, 0), 'reflect')", 4, "cannot pad 28 elements by 28"},
        {"return F.layer_norm(x, [14])", 4, "sizes that end in [14] but receives [32,1,28,28]"},
        {"return F.group_norm(x.view(-1, 7, 112), 2)", 4, "7 channels into 2 groups"},
        {"return F.conv1d(x, self.fc.weight[:, None])", 4, "expects sequences, [N,C,L]"},
        {"return F.interpolate(x, mode='linear', size=9)", 4, "use 'nearest' or 'bilinear'"},
        {"return F.max_pool2d(x, 2, 1, return_indices=True)[1]", 4, "a pool's indices"},
        {"x.data.mul_(2); return x", 4, "behind autograd's back"},
        {"return F.relu(x, in_place=True)", 4, "unexpected keyword argument 'in_place'"},
        {"return F.max_pool2d(x, 2, padding=2)", 4, "at most half"},
        {"return F.max_pool2d(x.flatten(1), 2)", 4, "expects images"},
        {"return F.dropout(x, 1.5)", 4, "p must be at most 1"},
        {"return nn.Linear(784, 10)(x.flatten(1))", 4, "in forward is not supported"},
        {"self.total += 1; return self.fc(x.flatten(1)) * self.total", 4, "make it a buffer"},
        {"y = x * self.total; self.total += 1; return y", 4, "later steps read"},
        {"self.seen += 1; return self.fc(x.flatten(1))", 4, "only if self.training"},
        {"self.seen = self.seen + 1; return x", 4, "use seen.copy_()"},
        {"return x * self.noise", 4, "neither trained nor saved"},
        {"self.fc.bias.mul_(2); return x", 4, "changing a parameter in place"},
        {"return x.half()", 4, "Tensor.half"},
        {"return x.to(torch.float16)", 4, "torch.float16"},
        {"import random; return x if random.random() < 0.5 else -x", 4, "a branch or loop"},
        {"import random; x.mul_(random.random()); return x.flatten(1)", 4, "random.random"},
        {"self.calls += 1; return self.fc(x.flatten(1)) * self.calls", 5, "keep no state"},
        {"return x, x", 5, "must return one tensor"},
        {"return x", 5, "one score for each class"},
        {"return self.fc2(x)", 4, "no attribute 'fc2'"},
    };
    check_refusals(cases, COUNT_OF(cases), as_forward);
}

static const char *after_model(const char *source) {
    return formatted(LOADERS LINEAR "import foo\n%s", source);
}

#define SGD "optimizer = optim.SGD(model.parameters(), 0.1); "

static void the_recipe_is_followed_or_refused(void **state) {
    (void)state;
    static const Refusal cases[] = {
        {"nn.Conv2d(4, 6, 3, groups=4)", 3, "out_channels must be divisible by groups"},
        {"nn.InstanceNorm2d(4, track_running_stats=True)", 3, "running statistics"},
        {"nn.Linear(784 / 2, 4)", 3, "in_features must be an integer, not 392.0"},
        {"nn.Linear(4, 4, dtype=torch.float64)", 3, "torch.float64"},
        {"model.double()", 3, "double is not supported"},
        {"model.register_forward_hook(print)", 3, "register_forward_hook"},
        {"nn.init.sparse_(model[1].weight, 0.5)", 3, "sparse_ is not supported"},
        {"model[1].weight.data = torch.zeros(10, 9)", 3, "cannot change a tensor's shape"},
        {"model[1].weight.data.abs_()", 3, "use nn.init's functions"},
        {"w = model[1].weight * 2; model[1].reset_parameters(); nn.Parameter(w)", 3, "nn.init"},
        {"model[1].weight.data[0].normal_()", 3, "a part of a tensor"},
        {"model[1].bias.data[0] = 1", 3, "one whole tensor"},
        {"nn.Parameter(model[1].bias.data)", 3, "a parameter or a buffer already"},
        {"t = torch.ones(1)\nif foo.x: t += 1\nnn.Parameter(t)", 4, "foo.x"},
        {"model.register_buffer('b', torch.rand(1), False)", 3, "must be a constant"},
        {"nn.init.zeros_(nn.LazyLinear(3).weight)", 3, "call the model once before"},
        {"model.requires_grad_(False)", 2, "no parameter to train"},
        {"torch.set_default_dtype(torch.float64)", 3, "would change the training"},
        {"foo.prune(model)", 3, "foo.prune, which receives the model"},
        {"foo.prune({'all': [model.parameters()]})", 3, "receives the model's weights"},
        {"foo.patch(train_loader.dataset)", 3, "receives a data set"},
        {"torch.manual_seed(1); foo.run(); " LINEAR, 3, "seed again"},
        {"torch.manual_seed(foo.seed)", 3, "foo.seed"},
        {"if foo.x: model[1].bias.requires_grad = False", 3, "cannot tell whether this runs"},
        {"if foo.x: nn.init.zeros_(model[1].bias)", 3, "cannot tell whether this runs"},
        {"if foo.x: model.append(nn.ReLU())", 3, "foo.x"},
        {"if foo.x: model[0].eval()", 3, "foo.x"},
        {"part = model[0] if foo.x else model[1]\npart.eval()", 4, "may change the model"},
        {"list(model)[foo.x].requires_grad_(False)", 3, "may change the model"},
        {"[p.requires_grad_(False) for p in model.parameters() if foo.x]", 3, "may change"},
        {"@foo.wrap\ndef freeze(): model.eval()\nfreeze()", 5, "may change the model"},
        {"epochs = 3\nif foo.x: epochs = 4", 4, "foo.x"},
        {"n = 1\nfor _ in foo.items: n += 1\nnn.Linear(n, 2)", 4, "foo.items"},
        {"n = 1\nfor i in range(3):\n if foo.x: break\n n += 1\nnn.Linear(n, 2)", 5, "foo.x"},
        {"def f():\n if foo.x: return 1\n return 2\nnn.Linear(f(), 2)", 4, "foo.x"},
        {"try: import bar; n = 1\nexcept ImportError: n = 2\nnn.Linear(n, 2)", 3, "bar"},
        {"sizes = [1, 2]; foo.shuffle(sizes)\nnn.Linear(*sizes)", 3, "may change what it is given"},
        {"nn.Linear(*{1, 2})", 3, "no fixed order"},
        {"try: nn.Conv2d(4, 6, 3, groups=4)\nexcept Exception: pass", 3, "divisible"},
        {"criterion = nn.CTCLoss()", 3, "CTCLoss is not supported"},
        {"model.append(nn.Linear(10, 2)); criterion = nn.MSELoss()", 3,
         "receives [32,2] but its target is [32]"},
        {"objective = nn.CTCLoss()", 3, "CTCLoss is not supported"},
        {"criterion = nn.CrossEntropyLoss", 0, "criterion must be a loss"},
        {"criterion = nn.CrossEntropyLoss(torch.ones(9))", 3, "9 weights but receives 10 classes"},
        {"criterion = nn.NLLLoss(reduction='all')", 3, "'mean', 'sum' or 'none'"},
        {"criterion = lambda y, t: F.nll_loss(y, t, reduction='none')", 2, "must return"},
        {"a, b = nn.NLLLoss(), nn.CrossEntropyLoss()", 0, "a and b"},
        {"optimizer = optim.LBFGS(model.parameters())", 3, "LBFGS is not supported"},
        {"optimizer = optim.SGD(model.parameters(), momentun=0.9)", 3, "'momentun'"},
        {"optimizer = optim.SGD(model.parameters(), lr=-1)", 3, "lr must be at least 0"},
        {"optimizer = optim.SGD(model.parameters(), lr=foo.lr)", 3, "foo.lr"},
        {"optimizer = optim.SGD(model.parameters(), nesterov=True)", 3, "needs a momentum"},
        {"optimizer = optim.SGD(nn.Linear(1, 1).parameters())", 3, "none of the model's"},
        {"optimizer = optim.SGD([model[1].bias] * 2)", 3, "1.bias twice"},
        {SGD "s = lr_scheduler.StepLR(optimizer, 1)", 3, "scheduler_interval"},
        {SGD "s = lr_scheduler.StepLR(optimizer, 1); scheduler_interval = 'batch'", 3, "\"batch\""},
        {SGD "scheduler = lr_scheduler.OneCycleLR(optimizer, 1, 9)\n"
             "lr_scheduler.StepLR(optimizer, 1)",
         4, "only one scheduler"},
        {SGD "s = lr_scheduler.OneCycleLR(optimizer, 1, len(test_loader))", 3, "not the training"},
        {SGD "optimizer.step()", 3, "inside a loop over a DataLoader"},
        {"def train(loss):\n    loss.backward()", 4, "its own training loop"},
        {"accumulate_steps = 0", 0, "accumulate_steps"},
        {"epochs = 0", 3, "epochs must be at least 1"},
        {"epochs = 2; num_epochs = 3", 3, "both epochs and num_epochs"},
        {"train_loader = DataLoader(test_loader.dataset, sampler=[0])", 3,
         "sampler is not supported"},
        {"train_loader = loader(True, transform=transforms.ElasticTransform())", 3,
         "ElasticTransform"},
        {"train_loader = DataLoader(datasets.MNIST('d'))", 3, "ToTensor"},
        {"train_loader = DataLoader(datasets.SVHN('d'))", 3, "SVHN is not supported"},
        {"train_loader.dataset.data = train_loader.dataset.data[:9]", 3, "MNIST's data"},
        {"train_loader = loader(True, transform=transforms.Compose([transforms.ToTensor(), "
         "transforms.Normalize([0, 0, 0], [1, 1, 1])]))",
         3, "3 values of mean"},
        {SGD "\nif foo.x: s = lr_scheduler.OneCycleLR(optimizer, 1, 9)", 4, "foo.x"},
        {"del train_loader, test_loader; a = loader(True); b = DataLoader(a.dataset)", 3,
         "for training: a and b"},
        {"del model; net = foo.Net()", 0, "cannot compute foo.Net"},
        {"del model", 0, "makes no model"},
        {"a, b = model; del model", 0, "several models: a and b"},
    };
    check_refusals(cases, COUNT_OF(cases), after_model);
}

static const char *after_data(const char *source) {
    return formatted(LINEAR "data = datasets.MNIST('d', False, transforms.ToTensor())\n%s", source);
}

static void loaders_need_clear_roles(void **state) {
    (void)state;
    static const Refusal cases[] = {
        {"pass", 2, "has no loader"},
        {"only = DataLoader(data)", 3, "not for training"},
        {"train_loader = loader(True); other = DataLoader(train_loader.dataset)", 3,
         "role of other is unclear"},
    };
    check_refusals(cases, COUNT_OF(cases), after_data);
}

static void limits_stop_at_their_line(void **state) {
    (void)state;
    static const Refusal cases[] = {
        {"while True: pass", 3, "is this loop endless?"},
        {"try: sum(range(10**12))\nexcept BaseException: pass", 3, "MB"},
        {"def f(): return f()\nf()", 3, "is this recursion endless?"},
        {"nn.Linear(10**9, 10**9)", 3, "over the limit"},
        {"[0] * 10**12", 3, "MB"},
        {"s = 'x'\nwhile True: s += s", 4, "MB"},
        {"2 ** 63", 3, "64 bits"},
        {"-(-9223372036854775807 - 1)", 3, "64 bits"},
        {"a = []; a.append(a); str(a)", 3, "nest more than"},
        {"model.loop = model", 2, "nest more than"},
        {"model.forward = lambda x: [F.relu(x) for _ in range(10**6)]", 3, "operations"},
    };
    check_refusals(cases, COUNT_OF(cases), after_model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_read_as_recorded),
        cmocka_unit_test(the_cnn_refuses_larger_images),
        cmocka_unit_test(forward_is_followed_or_refused),
        cmocka_unit_test(the_recipe_is_followed_or_refused),
        cmocka_unit_test(loaders_need_clear_roles),
        cmocka_unit_test(limits_stop_at_their_line),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, NULL);
}
