// What a loop may not do. Each refusal is at its line, and says what to change.
#include "tests/script/loops.h"

#include <string.h>

typedef struct {
    const char *script; // follows SETUP, so it starts on line 3
    int line;
    const char *message;
} Refusal;

static void check_refusals(const Refusal *refusals, int count) {
    int wrong = 0;
    for (const Refusal *refusal = refusals; refusal < refusals + count; refusal++) {
        Reading reading = read_snippet(formatted(SETUP "%s", refusal->script),
                                       (FrontendOptions){.needs_recipe = true});
        const char *place = formatted("net.py:%d:", refusal->line);
        if (!reading.program && !strncmp(reading.messages, place, strlen(place)) &&
            strstr(reading.messages, refusal->message))
            continue;
        print_error("%s\nshould give \"%s\" on line %d, but gives:\n%s\n", refusal->script,
                    refusal->message, refusal->line, reading.messages);
        wrong++;
    }
    assert_int_equal(wrong, 0);
}

#define CHECK(...)                                                                                 \
    (void)state;                                                                                   \
    static const Refusal refusals[] = {__VA_ARGS__};                                               \
    check_refusals(refusals, COUNT_OF(refusals))

#define BACKWARD "  opt.zero_grad(); f(model(x), y).backward()\n"
#define WEIGHT "model[2].weight"

static void a_second_optimizer_or_model(void **state) {
    CHECK({"other = optim.Adam(model.parameters())\n" LOOPS UPDATE "  other.step()", 7,
           "second optimizer; gradcc trains with one, so merge them as parameter groups"},
          {"def fit(extra):\n for x, y in train_loader:\n" UPDATE "fit(1)\nfit(model.missing)", 7,
           "AttributeError"},
          {LOOPS UPDATE " opt = optim.Adam(model.parameters())", 5, "second optimizer"},
          {LOOPS UPDATE " opt = optim.SGD(model.parameters(), 1.0, 0.9)", 5, "second optimizer"},
          {LOOPS UPDATE "  opt = optim.SGD(model.parameters(), 1.0)", 5,
           "may change the model or its training"},
          {LOOPS UPDATE " if loss < 1: opt = optim.SGD(model.parameters(), 0.1)", 5,
           "may change the model or its training"},
          {LOOPS UPDATE "opt = optim.LBFGS(model.parameters())\n" LOOPS UPDATE, 6,
           "LBFGS is not supported"},
          {"other = optim.SGD(model.parameters(), 1.0)\n" LOOPS UPDATE " opt, other = other, opt",
           6, "second optimizer"},
          {LOOPS UPDATE " opt = optim.SGD(model.parameters(), 1.0); lr_scheduler.StepLR(opt, 1)", 5,
           "cannot be made anew; keep the first"},
          {LOOPS UPDATE "model = nn.Sequential(nn.Flatten(), nn.Linear(784, 10))\n" LOOPS UPDATE, 9,
           "second model; gradcc trains one, so give each a script"},
          {"heads = [nn.Linear(10, 10)]\n" LOOPS "  f(heads[0](model(x)), y).backward()", 6,
           "make them parts of one nn.Module"});
}

static void a_weight_or_gradient_changed_by_hand(void **state) {
    CHECK({LOOPS UPDATE "  " WEIGHT ".data.clamp_(-1, 1)", 6, "leave the update to an optimizer"},
          {LOOPS UPDATE " " WEIGHT ".data *= 0.5", 6, "changes a weight by hand"},
          {LOOPS UPDATE " " WEIGHT ".view(-1)[0] = 0", 6, "changes a weight by hand"},
          {LOOPS BACKWARD "  with torch.no_grad():\n"
                          "   for p in model.parameters(): p -= 0.1 * p.grad",
           7, "changes a weight by hand"},
          {LOOPS BACKWARD "  " WEIGHT ".grad.mul_(2)\n  opt.step()", 6,
           "use optimizer.zero_grad(), clip"},
          {LOOPS UPDATE "  if epoch == 4: " WEIGHT ".data.zero_()", 6, "by hand"},
          {LOOPS UPDATE " nn.init.zeros_(" WEIGHT ")", 5, "do that once, before the loop"},
          {"kept = model.state_dict()\n" LOOPS UPDATE " model.load_state_dict(kept)", 7,
           "load once, before the loop"},
          {"kept = model.state_dict()\n" LOOPS UPDATE " kept['2.bias'].zero_()", 7, "by hand"},
          {"import ema\n" LOOPS UPDATE "  ema.update(model)", 7, "remove the call"},
          {LOOPS "  out = model(x); out.register_hook(abs)", 5, "remove the call"});
}

static void gradients_out_of_order(void **state) {
    CHECK({LOOPS "  f(model(x), y).backward(); opt.step()", 5, "call optimizer.zero_grad() before"},
          {LOOPS "  f(model(x), y).backward(); opt.step()\n opt.zero_grad()", 5,
           "call optimizer.zero_grad()"},
          {LOOPS "  f(model(x), y).backward()\n  opt.zero_grad(); opt.step()", 6,
           "move it before backward()"},
          {LOOPS "  model[1].zero_grad(); f(model(x), y).backward(); opt.step()", 5,
           "use optimizer.zero_grad()"},
          {LOOPS BACKWARD " opt.step()", 5, "call optimizer.step() after backward()"},
          {LOOPS BACKWARD "  f(model(x), y).backward(); opt.step()", 6, "add the losses"},
          {LOOPS UPDATE "  opt.step()", 6, "call it once, after backward()"},
          {LOOPS UPDATE "  nn.utils.clip_grad_norm_(model.parameters(), 1)", 6, "clip once"},
          {LOOPS BACKWARD "  nn.utils.clip_grad_norm_(" WEIGHT ", 1); opt.step()", 6,
           "2.bias is trained but not clipped"},
          {LOOPS "  with torch.no_grad(): loss = f(model(x), y)\n  loss.backward()", 6,
           "move it out of torch.no_grad()"},
          {"x, y = next(iter(train_loader))\nf(model(x), y).backward()", 4,
           "write the loop as `for inputs, labels in loader`"},
          {"def train(loss):\n loss.backward()", 4, "never reaches it"});
}

static void a_jump_on_a_value(void **state) {
    CHECK({LOOPS UPDATE "  if loss.item() < 0.1: break", 6, "remove it, and use --steps"},
          {LOOPS UPDATE "  if i == 100: break", 6, "use --steps"},
          {LOOPS UPDATE "  break", 6, "after its first batch"},
          {LOOPS "  if x.sum() < 0: continue\n" UPDATE, 5, "remove it, and stop with --epochs"},
          {"best, waited = math.inf, 0\n" LOOPS UPDATE EVALUATE
           " if total < best: best, waited = total, 0\n else: waited += 1\n"
           " if waited > 2:\n  break",
           11, "stop with --epochs"},
          {LOOPS UPDATE EVALUATE " if total > 1: continue\n break", 7, "stop with --epochs"},
          {"def fit():\n for epoch in range(5):\n  for x, y in train_loader:\n " UPDATE
           "  if loss < 1: return\nfit()",
           7, "stop with --epochs"},
          {LOOPS UPDATE " if loss < 1: exit()", 6, "stop with --epochs"});
}

static void a_condition_that_changes_the_update(void **state) {
    CHECK({LOOPS BACKWARD "  if model(x).sum() > 0: opt.step()", 6, "make it unconditional"},
          {LOOPS BACKWARD "  if i != 500: opt.step()", 6, "step and zero_grad on every batch"},
          {LOOPS BACKWARD "  if i % 2: opt.step()", 6, "step and zero_grad on every batch"},
          {"n = 0\n" LOOPS BACKWARD "  n += 1\n  if n < 900: opt.step()", 8, "on every batch"},
          {"n = 1\n" LOOPS BACKWARD "  n *= 2\n  if n < 900: opt.step()", 8, "enumerate's index"},
          {"n = 0\n" LOOPS "  opt.param_groups[0]['lr'] = n\n" UPDATE
           "  n += 1\n  if loss > 9: n = 0",
           7, "use a scheduler"},
          {"n = 0\n" LOOPS "  f(model(x), y).backward(); n += 1\n  if n % 3 == 0: opt.step(); "
           "opt.zero_grad()\n n += epoch == 3",
           7, "in every epoch when (index + 1) % k"},
          {"n = 0\n" LOOPS "  f(model(x), y).backward(); n += 1\n  if n % 3 == 0: opt.step(); "
           "opt.zero_grad()\n opt.zero_grad()",
           7, "in every epoch when (index + 1) % k"},
          {LOOPS UPDATE LOOPS "  f(model(x), y).backward(); opt.step(); opt.zero_grad()", 8,
           "added to those of the last update"},
          {LOOPS UPDATE LOOPS BACKWARD "  " WEIGHT ".data -= " WEIGHT ".grad", 9,
           "changes a weight by hand"},
          {LOOPS "  if i < 900: x *= 2\n" UPDATE, 5, "make it unconditional"},
          {LOOPS "  x = x * i\n" UPDATE, 4, "use a constant"},
          {LOOPS "  if epoch == 4: x = x * 2\n" UPDATE, 6, "make them the same"},
          {LOOPS UPDATE " if epoch == 3: model[1].p = 0.1", 5, "make them the same"},
          {LOOPS UPDATE " if epoch == 3: " WEIGHT ".requires_grad = False", 5, "pass --weights"},
          {LOOPS UPDATE " if epoch == 3: train_loader = loader(True, 16)", 5, "make them the same"},
          {"class Net(nn.Sequential):\n def forward(self, x): return self[0](x) * heat\n"
           "model, heat = Net(model), 1\n" LOOPS UPDATE " if epoch == 3: heat = 2",
           8, "make them the same"},
          {LOOPS UPDATE " opt.param_groups[0]['momentum'] = 0.9", 5, "only lr may"},
          {LOOPS UPDATE " if loss < 1: opt.param_groups[0]['lr'] = 0.1", 5, "or use a scheduler"},
          {LOOPS UPDATE "  opt.param_groups[0]['lr'] *= 0.99", 5, "or use a scheduler"});
}

static void a_scheduler_out_of_step(void **state) {
#define STEP_LR "s = lr_scheduler.StepLR(opt, 1)\n"
#define PLATEAU "s = lr_scheduler.ReduceLROnPlateau(opt)\n"
    CHECK({STEP_LR LOOPS UPDATE "  if i % 10 == 0: s.step()", 7, "step it with the optimizer"},
          {STEP_LR LOOPS UPDATE " if loss < 1: s.step()", 7, "make it unconditional"},
          {STEP_LR LOOPS UPDATE " s.step(); opt.param_groups[0]['lr'] = 1.0", 6, "keep one"},
          {LOOPS UPDATE " s = lr_scheduler.StepLR(opt, 1)", 5, "make it before the loop"},
          {PLATEAU LOOPS UPDATE " s.step(loss)", 7, "summed or averaged over all the batches"},
          {PLATEAU LOOPS UPDATE EVALUATE " s.step(-total)", 8, "pass the loss or the accuracy"},
          {PLATEAU LOOPS UPDATE "  s.step(loss)", 7, "once after each epoch"});
}

static void a_model_left_in_evaluation_mode(void **state) {
    CHECK({LOOPS UPDATE " model.eval()", 6, "call model.train()"},
          {LOOPS "  model.eval(); out = model(x); model.train()\n  f(out, y).backward()", 5,
           "change it before the call"},
          {LOOPS UPDATE " if epoch == 3: model.eval()", 6, "call model.train()"},
          {LOOPS UPDATE "  if i % 100 == 0: model.eval()", 6, "call model.train()"});
}

static void data_that_the_script_makes_itself(void **state) {
    CHECK(
        {"import pandas; from torch.utils.data import TensorDataset\nX = pandas.read_csv('a.csv')\n"
         "model = nn.Linear(X.shape[1], 2)\n" LOOPS UPDATE,
         4, "train with --data FILE"},
        {"class Mine(torch.utils.data.Dataset):\n def __len__(self): return 9\n"
         " def __getitem__(self, at): return torch.zeros(784), 0\n"
         "train_loader = DataLoader(Mine(), 4)\n" LOOPS UPDATE,
         6, "own __getitem__"},
        {"def some():\n for x, y in train_loader:\n  if y.sum(): yield x, y\n"
         "for x, y in some():\n" UPDATE,
         4, "once for each batch"},
        {"batches = iter(train_loader); next(batches)\nfor x, y in batches:\n" UPDATE, 5,
         "plain `for` loops"},
        {"batches = iter(train_loader)\nfor i in range(len(train_loader)):\n"
         "  next(batches); x, y = next(batches)\n" UPDATE,
         4, "one batch in each round"},
        {"batches = iter(train_loader)\nfor i in range(50):\n  x, y = next(batches)\n" UPDATE, 6,
         "inside a loop over a DataLoader"},
        {"%matplotlib inline\n" LOOPS UPDATE, 3, "a notebook's command, not Python; remove"},
        {"import augment\n" LOOPS "  augment.noise(x)\n" UPDATE, 6, "give it a clone()"},
        {LOOPS "  x[:, 0] = 0\n" UPDATE, 5, "compute a new one"},
        {"last = 0\n" LOOPS "  last = x = x + last\n" UPDATE, 5, "compute it from the batch"});
}

static void a_change_through_another_name(void **state) {
    CHECK({LOOPS UPDATE " model.state_dict()['2.weight'].mul_(0.5)", 6, "may change the model"},
          {LOOPS UPDATE " for tensor in model.state_dict().values(): tensor *= 2", 6,
           "may change the model"},
          {"import numpy\n" LOOPS UPDATE " numpy.clip(0, 0, 1, out=" WEIGHT ".data.numpy())", 7,
           "changes a weight by hand"},
          {LOOPS BACKWARD "  torch._foreach_mul_([" WEIGHT ".grad], 2); opt.step()", 6,
           "changes a gradient by hand"},
          {"import numpy\n" LOOPS "  numpy.random.shuffle(y.numpy())\n" UPDATE, 6,
           "give it a clone()"},
          {"import random; random.shuffle(train_loader.dataset.targets)\n" LOOPS UPDATE, 3,
           "may change the model or its training"});
}

static void samples_that_differ_between_epochs(void **state) {
#define EACH_EPOCH(data)                                                                           \
    "from torch.utils.data import *; import random; data = train_loader.dataset; some = [1, 5, "   \
    "9]\n"                                                                                         \
    "for epoch in range(3):\n random.shuffle(some)\n for x, y in DataLoader(" data                 \
    ", 2):\n" UPDATE
    CHECK({EACH_EPOCH("Subset(data, [epoch, 7, 9])"), 7, "the data differ between"},
          {EACH_EPOCH("random_split(data, [0.5, 0.5])[0]"), 7, "the data differ between"},
          {EACH_EPOCH("Subset(data, some)"), 5, "may change what it is given"});
}

static void a_schedule_that_is_not_a_formula(void **state) {
#define OWN(body)                                                                                  \
    "class Own(lr_scheduler.LRScheduler):\n " body "\ns = Own(opt)\n" LOOPS UPDATE " s.step()"
    CHECK({"s = lr_scheduler.LambdaLR(opt, lambda _: 0.5 ** epoch)\n" LOOPS UPDATE " s.step()", 3,
           "reads a variable that changes"},
          {OWN("def step(self): pass"), 5, "define get_lr, and leave step"},
          {OWN("def get_lr(self): self.seen = 1; return [1]"), 4, "changing a Own's seen"},
          {OWN("def get_lr(self): return [opt.param_groups[0]['lr'] / 2]"), 5,
           "cannot follow this schedule's function"});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_second_optimizer_or_model),
        cmocka_unit_test(a_weight_or_gradient_changed_by_hand),
        cmocka_unit_test(gradients_out_of_order),
        cmocka_unit_test(a_jump_on_a_value),
        cmocka_unit_test(a_condition_that_changes_the_update),
        cmocka_unit_test(a_scheduler_out_of_step),
        cmocka_unit_test(a_model_left_in_evaluation_mode),
        cmocka_unit_test(data_that_the_script_makes_itself),
        cmocka_unit_test(a_change_through_another_name),
        cmocka_unit_test(samples_that_differ_between_epochs),
        cmocka_unit_test(a_schedule_that_is_not_a_formula),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, NULL);
}
