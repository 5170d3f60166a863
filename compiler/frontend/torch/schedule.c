// The learning-rate schedules, each in closed form: a Scalar of the scheduler's calls so far.
#include "frontend/script/training.h"
#include "frontend/torch/optim.h"
#include "frontend/torch/torch.h"

#include <math.h>
#include <string.h>

enum { MAX_MILESTONES = 200, MAX_GROWING_RESTARTS = 32, MAX_REDUCTIONS = 10000 };

typedef enum {
    STEP,
    MULTI_STEP,
    EXPONENTIAL,
    COSINE,
    ONE_CYCLE,
    LINEAR,
    CONSTANT_FACTOR,
    POLYNOMIAL,
    RESTARTS,
    LAMBDA,
    SEQUENTIAL,
    PLATEAU,
} ScheduleKind;

typedef struct {
    ArgumentList arguments;
    ScheduleKind kind;
    Value rates;   // the groups', when it was made
    Value stepped; // the unknown that stands for them once it has stepped
    bool has_stepped, is_part;
} SchedulerData;

static Value current_rates(Python *py, Value optimizer) {
    ValueList groups = py_collect(py, py_get_attribute(py, optimizer, "param_groups"));
    Value rates = py_list(py);
    FOR_EACH (group, groups)
        py_append(py, rates, py_get_item(py, group, py_str("lr")));
    return rates;
}

static Value scheduler_init(Python *py, const Call *call) {
    if (!py_is_instance(py_known(py, ARG(1)), torch_of(py)->optimizer))
        py_raise(py, "TypeError", "%s is not an optimizer", py_describe(py, ARG(1)));
    torch_make_recipe_object(py, call, "the scheduler", sizeof(SchedulerData));
    torch_keep_arguments(py, call, "");
    SchedulerData *data = ARG(0).instance->data;
    data->kind = VARIANT;
    data->rates = current_rates(py, ARG(1));
    data->stepped =
        UNKNOWN_VALUE(py_unknown(py, "this scheduler sets the rate as the program runs"));
    ValueList parts = VARIANT == SEQUENTIAL ? py_collect(py, ARG(2)) : (ValueList){0};
    FOR_EACH (part, parts) {
        SchedulerData *own = py_is_instance(py_known(py, part), torch_of(py)->scheduler)
                                 ? part.instance->data
                                 : NULL;
        if (!own || own->is_part || own->kind == ONE_CYCLE || own->kind >= SEQUENTIAL ||
            !py_identical(py_get_attribute(py, part, "optimizer"), ARG(1)))
            py_refuse(py, "a SequentialLR takes schedulers of its own optimizer, each once, and no "
                          "OneCycleLR, ReduceLROnPlateau or SequentialLR");
        own->is_part = true;
    }
    return NONE;
}

bool scheduler_is_plateau(Value scheduler) {
    return ((SchedulerData *)scheduler.instance->data)->kind == PLATEAU;
}

bool scheduler_is_part(Value scheduler) {
    return ((SchedulerData *)scheduler.instance->data)->is_part;
}

Value scheduler_first_rate(Python *py, Value scheduler, int group) {
    ValueList rates = ((SchedulerData *)scheduler.instance->data)->rates.list->values;
    if (group >= rates.count)
        py_refuse_at(py, scheduler.instance->definition,
                     "the optimizer's groups change after the scheduler is made; make it last");
    return rates.items[group];
}

void scheduler_require_own_rates(Python *py, Value scheduler) {
    const SchedulerData *data = scheduler.instance->data;
    ValueList rates = current_rates(py, py_get_attribute(py, scheduler, "optimizer")).list->values;
    for (int at = 0; at < rates.count; at++)
        if (!py_identical(rates.items[at], data->has_stepped
                                               ? data->stepped
                                               : scheduler_first_rate(py, scheduler, at)))
            py_refuse(py, "the learning rate is set by hand as well as by a scheduler; keep one, "
                          "or write both as a LambdaLR");
}

void scheduler_take_rates(Python *py, Value scheduler) {
    SchedulerData *data = scheduler.instance->data;
    scheduler_require_own_rates(py, scheduler);
    data->has_stepped = true;
    ValueList groups = py_collect(
        py, py_get_attribute(py, py_get_attribute(py, scheduler, "optimizer"), "param_groups"));
    FOR_EACH (group, groups)
        if (group.kind == VALUE_DICT)
            py_define(py, group.dict, "lr", data->stepped);
}

bool scheduler_is_per_step(Value scheduler) {
    return ((SchedulerData *)scheduler.instance->data)->kind == ONE_CYCLE;
}

typedef struct {
    Python *py;
    Value scheduler;
    const Scalar *t;
} Schedule;

#define CONSTANT(value) scalar_constant(schedule->py->arena, value)
#define UNARY(kind, a) scalar_unary(schedule->py->arena, SCALAR_##kind, a)
#define BINARY(kind, a, b) scalar_binary(schedule->py->arena, SCALAR_##kind, a, b)

static Argument option(const Schedule *schedule, const char *name) {
    return torch_option(schedule->py, schedule->scheduler, name);
}

static const Scalar *number(const Schedule *schedule, Argument argument) {
    return argument.value.kind == VALUE_SYMBOL
               ? argument.value.symbol->scalar
               : CONSTANT(torch_float(schedule->py, argument, -INFINITY, INFINITY));
}

static const Scalar *count(const Schedule *schedule, const char *name) {
    Argument argument = option(schedule, name);
    return argument.value.kind == VALUE_SYMBOL && py_is_whole(argument.value)
               ? argument.value.symbol->scalar
               : CONSTANT((double)torch_int(schedule->py, argument, 1, INT64_MAX));
}

// One value for all groups, or a list with one for each.
static Argument of_group(const Schedule *schedule, Argument argument, int group, int groups) {
    if (!is_sequence(argument.value))
        return argument;
    if (argument.value.list->values.count != groups)
        py_refuse_at(schedule->py, argument.span, "%s needs one value for each of the %d groups",
                     argument.name, groups);
    argument.value = argument.value.list->values.items[group];
    return argument;
}

static const Scalar *per_group(const Schedule *schedule, const char *name, int group, int groups) {
    Argument argument = of_group(schedule, option(schedule, name), group, groups);
    return CONSTANT(torch_float(schedule->py, argument, 0, INFINITY));
}

static const Scalar *milestones_passed(const Schedule *schedule) {
    Argument argument = option(schedule, "milestones");
    ValueList milestones = py_collect_unordered(schedule->py, argument.value);
    if (milestones.count > MAX_MILESTONES)
        py_refuse_at(schedule->py, argument.span, "there are more than %d milestones; use StepLR",
                     MAX_MILESTONES);
    const Scalar *passed = CONSTANT(0);
    FOR_EACH (milestone, milestones) {
        argument.value = milestone;
        const Scalar *at = number(schedule, argument);
        // PyTorch compares for equality, so a fraction or a negative number is never reached.
        const Scalar *reachable = BINARY(LESS_EQUAL, CONSTANT(0), at);
        if (!py_is_whole(milestone))
            reachable = BINARY(MUL, reachable, BINARY(LESS_EQUAL, at, UNARY(FLOOR, at)));
        passed = BINARY(ADD, passed, BINARY(MUL, reachable, BINARY(LESS_EQUAL, at, schedule->t)));
    }
    return passed;
}

static const Scalar *anneal(const Schedule *schedule, const Scalar *from, const Scalar *to,
                            const Scalar *progress, bool linear) {
    if (linear)
        return BINARY(ADD, BINARY(MUL, BINARY(SUB, to, from), progress), from);
    const Scalar *wave =
        BINARY(ADD, UNARY(COS, BINARY(MUL, CONSTANT(M_PI), progress)), CONSTANT(1));
    return BINARY(ADD, to, BINARY(MUL, BINARY(DIV, BINARY(SUB, from, to), CONSTANT(2)), wave));
}

static const Scalar *named(const Schedule *schedule, const char *name) {
    return number(schedule, option(schedule, name));
}

static const Scalar *divisor(const Schedule *schedule, const char *name) {
    const Scalar *value = named(schedule, name);
    if (scalar_is(value, 0))
        py_refuse_at(schedule->py, option(schedule, name).span, "%s must not be 0", name);
    return value;
}

// How far it is through the present period, each of which is T_mult times the one before.
static const Scalar *restart_progress(const Schedule *schedule) {
    const Scalar *first = count(schedule, "T_0"), *t = schedule->t;
    double growth = (double)torch_int(schedule->py, option(schedule, "T_mult"), 1, INT32_MAX);
    if (growth == 1)
        return BINARY(DIV, BINARY(SUB, t, BINARY(MUL, UNARY(FLOOR, BINARY(DIV, t, first)), first)),
                      first);
    const Scalar *progress = CONSTANT(0);
    for (int period = MAX_GROWING_RESTARTS; period-- > 0;) {
        double length = pow(growth, period), before = (length - 1) / (growth - 1);
        const Scalar *start = BINARY(MUL, first, CONSTANT(before));
        const Scalar *end = BINARY(MUL, first, CONSTANT(before + length));
        progress = scalar_select(schedule->py->arena, BINARY(LESS_EQUAL, end, t), progress,
                                 BINARY(DIV, BINARY(SUB, t, start), BINARY(SUB, end, start)));
    }
    return progress;
}

// The share of total_iters that is done.
static const Scalar *share_done(const Schedule *schedule) {
    const Scalar *total = divisor(schedule, "total_iters");
    return BINARY(DIV, BINARY(MIN, schedule->t, total), total);
}

static const Scalar *lambda_factor(const Schedule *schedule, int group, int groups) {
    Argument function = option(schedule, "lr_lambda");
    schedule->py->at.span = function.span;
    return function_scalar(schedule->py, of_group(schedule, function, group, groups).value,
                           schedule->t);
}

static const Scalar *plain_rate(const Schedule *schedule, const Scalar *rate, int group,
                                int groups);

static const Scalar *sequence_rate(const Schedule *schedule, const Scalar *rate, int group,
                                   int groups) {
    Python *py = schedule->py;
    Argument milestone = option(schedule, "milestones");
    ValueList parts = py_collect(py, option(schedule, "schedulers").value);
    ValueList milestones = py_collect(py, milestone.value);
    if (milestones.count + 1 != parts.count)
        py_refuse_at(py, milestone.span, "there must be one milestone fewer than schedulers");
    const Scalar *value = NULL;
    for (int at = 0; at < parts.count; at++) {
        milestone.value = at ? milestones.items[at - 1] : INT_VALUE(0);
        const Scalar *start = number(schedule, milestone);
        Schedule part = {py, parts.items[at], BINARY(SUB, schedule->t, start)};
        const Scalar *own = plain_rate(&part, rate, group, groups);
        value =
            at ? scalar_select(py->arena, BINARY(LESS_EQUAL, start, schedule->t), own, value) : own;
    }
    return value;
}

// PyTorch stops lowering a rate at min_lr, or once that would change it by no more than eps.
static const Scalar *plateau_rate(const Schedule *schedule, const Scalar *rate, int group,
                                  int groups) {
    Python *py = schedule->py;
    double factor = torch_float(py, option(schedule, "factor"), 0, nextafter(1, 0));
    double least = per_group(schedule, "min_lr", group, groups)->value;
    double eps = torch_float(py, option(schedule, "eps"), 0, INFINITY), lowest = rate->value;
    for (int at = 0; at < MAX_REDUCTIONS && lowest - fmax(lowest * factor, least) > eps; at++)
        lowest = fmax(lowest * factor, least);
    const Scalar *reductions = scalar_variable(py->arena, SCALAR_PLATEAUS);
    return BINARY(MAX, BINARY(MUL, rate, BINARY(POW, CONSTANT(factor), reductions)),
                  CONSTANT(lowest));
}

static const Scalar *decayed(const Schedule *schedule, const Scalar *rate, const Scalar *times) {
    return BINARY(MUL, rate, BINARY(POW, named(schedule, "gamma"), times));
}

static const Scalar *plain_rate(const Schedule *schedule, const Scalar *rate, int group,
                                int groups) {
    switch (((SchedulerData *)schedule->scheduler.instance->data)->kind) {
    case STEP:
        return decayed(schedule, rate,
                       UNARY(FLOOR, BINARY(DIV, schedule->t, count(schedule, "step_size"))));
    case MULTI_STEP:
        return decayed(schedule, rate, milestones_passed(schedule));
    case EXPONENTIAL:
        return decayed(schedule, rate, schedule->t);
    case COSINE:
        return anneal(schedule, rate, named(schedule, "eta_min"),
                      BINARY(DIV, schedule->t, divisor(schedule, "T_max")), false);
    case RESTARTS:
        return anneal(schedule, rate, named(schedule, "eta_min"), restart_progress(schedule),
                      false);
    case LINEAR:
        return BINARY(MUL, rate,
                      anneal(schedule, named(schedule, "start_factor"),
                             named(schedule, "end_factor"), share_done(schedule), true));
    case CONSTANT_FACTOR:
        return scalar_select(schedule->py->arena,
                             BINARY(LESS_EQUAL, named(schedule, "total_iters"), schedule->t), rate,
                             BINARY(MUL, rate, named(schedule, "factor")));
    case POLYNOMIAL:
        return BINARY(
            MUL, rate,
            BINARY(POW, BINARY(SUB, CONSTANT(1), share_done(schedule)), named(schedule, "power")));
    case LAMBDA:
        return BINARY(MUL, rate, lambda_factor(schedule, group, groups));
    case SEQUENTIAL:
        return sequence_rate(schedule, rate, group, groups);
    default:
        return plateau_rate(schedule, rate, group, groups);
    }
}

static bool is_second_choice(const Schedule *schedule, const char *name, const char *first,
                             const char *second) {
    Argument argument = option(schedule, name);
    const char *text = py_text(schedule->py, argument.value, name);
    if (strcmp(text, first) != 0 && strcmp(text, second) != 0)
        py_refuse_at(schedule->py, argument.span, "%s must be '%s' or '%s'", name, first, second);
    return !strcmp(text, second);
}

static Plateau read_plateau(const Schedule *schedule) {
    Python *py = schedule->py;
    return (Plateau){
        .present = true,
        .maximizes = is_second_choice(schedule, "mode", "min", "max"),
        .relative_threshold = is_second_choice(schedule, "threshold_mode", "abs", "rel"),
        .patience = (int)torch_int(py, option(schedule, "patience"), 0, INT32_MAX),
        .cooldown = (int)torch_int(py, option(schedule, "cooldown"), 0, INT32_MAX),
        .threshold = torch_float(py, option(schedule, "threshold"), -INFINITY, INFINITY),
    };
}

static const Scalar *cycle_length(const Schedule *schedule) {
    if (!is_none(option(schedule, "total_steps").value))
        return count(schedule, "total_steps");
    if (is_none(option(schedule, "epochs").value) ||
        is_none(option(schedule, "steps_per_epoch").value))
        py_refuse(schedule->py, "OneCycleLR needs total_steps, or epochs and steps_per_epoch");
    return BINARY(MUL, count(schedule, "epochs"), count(schedule, "steps_per_epoch"));
}

// Goes from `start` to `peak`, with three phases back to `start`, and then to `end`.
static const Scalar *cycle(const Schedule *schedule, const Scalar *start, const Scalar *peak,
                           const Scalar *end) {
    Python *py = schedule->py;
    bool linear = is_second_choice(schedule, "anneal_strategy", "cos", "linear");
    Argument share = option(schedule, "pct_start");
    const Scalar *length = cycle_length(schedule);
    const Scalar *rise = share.value.kind == VALUE_SYMBOL ? number(schedule, share)
                                                          : CONSTANT(torch_float(py, share, 0, 1));
    int phases = torch_flag(py, option(schedule, "three_phase")) ? 3 : 2;
    const Scalar *levels[] = {start, peak, start, end}, *ends[4] = {CONSTANT(0)};
    levels[phases] = end;
    for (int phase = 1; phase < phases; phase++)
        ends[phase] =
            BINARY(SUB, BINARY(MUL, BINARY(MUL, CONSTANT(phase), rise), length), CONSTANT(phase));
    ends[phases] = BINARY(SUB, length, CONSTANT(1));
    if (scalar_is(ends[1], 0))
        py_refuse(py, "OneCycleLR's first phase has no length; change pct_start or the steps");

    const Scalar *value = NULL;
    for (int phase = phases; phase > 0; phase--) {
        const Scalar *progress = BINARY(DIV, BINARY(SUB, schedule->t, ends[phase - 1]),
                                        BINARY(SUB, ends[phase], ends[phase - 1]));
        const Scalar *within = anneal(schedule, levels[phase - 1], levels[phase], progress, linear);
        value = value ? scalar_select(py->arena, BINARY(LESS_EQUAL, schedule->t, ends[phase]),
                                      within, value)
                      : within;
    }
    return value;
}

static void apply_one_cycle(const Schedule *schedule, Recipe *recipe, int index) {
    OptimizerGroup *group = &recipe->groups.items[index];
    int groups = recipe->groups.count;
    const Scalar *peak = per_group(schedule, "max_lr", index, groups);
    const Scalar *start = BINARY(DIV, peak, divisor(schedule, "div_factor"));
    group->lr =
        cycle(schedule, start, peak, BINARY(DIV, start, divisor(schedule, "final_div_factor")));
    if (index == 0)
        recipe->nominal_lr = peak->value;
    if (!torch_flag(schedule->py, option(schedule, "cycle_momentum")))
        return;
    if (recipe->optimizer == OPTIMIZER_ADADELTA || recipe->optimizer == OPTIMIZER_ADAGRAD)
 py_refuse(schedule->py, "this optimizer has no momentum to cycle; pass cycle_momentum=False");
    const Scalar *most = per_group(schedule, "max_momentum", index, groups);
    group->momentum =
        cycle(schedule, most, per_group(schedule, "base_momentum", index, groups), most);
}

const Scalar *scheduler_apply(Python *py, Value scheduler, const Scalar *clock, Recipe *recipe) {
    const Schedule *schedule = &(Schedule){py, scheduler, clock};
    const SchedulerData *data = scheduler.instance->data;
    py->at.span = scheduler.instance->definition;
    if (data->kind == PLATEAU)
        recipe->plateau = read_plateau(schedule);
    else if (torch_int(py, option(schedule, "last_epoch"), INT64_MIN, INT64_MAX) != -1)
        py_refuse_at(py, option(schedule, "last_epoch").span,
                     "last_epoch is not supported; remove it, and use --resume");
    if (!py_equal(py, data->rates, current_rates(py, option(schedule, "optimizer").value)))
        py_refuse(py, "the optimizer's groups change after the scheduler is made; make it last");
    for (int at = 0; at < recipe->groups.count; at++) {
        OptimizerGroup *group = &recipe->groups.items[at];
        if (data->kind == ONE_CYCLE)
            apply_one_cycle(schedule, recipe, at);
        else
            group->lr = plain_rate(schedule, group->lr, at, recipe->groups.count);
    }
    return data->kind == ONE_CYCLE ? cycle_length(schedule) : NULL;
}

// Older scripts pass `verbose`, which only printed.
#define LAST ", last_epoch=-1, verbose=False"

void torch_install_schedulers(Python *py) {
    static const NativeRow schedulers[] = {
        {"StepLR", "self, optimizer, step_size, gamma=0.1" LAST, scheduler_init, STEP},
        {"MultiStepLR", "self, optimizer, milestones, gamma=0.1" LAST, scheduler_init, MULTI_STEP},
        {"ExponentialLR", "self, optimizer, gamma" LAST, scheduler_init, EXPONENTIAL},
        {"CosineAnnealingLR", "self, optimizer, T_max, eta_min=0.0" LAST, scheduler_init, COSINE},
        {"CosineAnnealingWarmRestarts", "self, optimizer, T_0, T_mult=1, eta_min=0.0" LAST,
         scheduler_init, RESTARTS},
        {"LinearLR", "self, optimizer, start_factor=1 / 3, end_factor=1.0, total_iters=5" LAST,
         scheduler_init, LINEAR},
        {"ConstantLR", "self, optimizer, factor=1 / 3, total_iters=5" LAST, scheduler_init,
         CONSTANT_FACTOR},
        {"PolynomialLR", "self, optimizer, total_iters=5, power=1.0" LAST, scheduler_init,
         POLYNOMIAL},
        {"LambdaLR", "self, optimizer, lr_lambda" LAST, scheduler_init, LAMBDA},
        {"SequentialLR", "self, optimizer, schedulers, milestones" LAST, scheduler_init,
         SEQUENTIAL},
        {"ReduceLROnPlateau",
         "self, optimizer, mode='min', factor=0.1, patience=10, threshold=1e-4, "
         "threshold_mode='rel', cooldown=0, min_lr=0, eps=1e-8, verbose=False",
         scheduler_init, PLATEAU},
        {"OneCycleLR",
         "self, optimizer, max_lr, total_steps=None, epochs=None, steps_per_epoch=None, "
         "pct_start=0.3, anneal_strategy='cos', cycle_momentum=True, base_momentum=0.85, "
         "max_momentum=0.95, div_factor=25.0, final_div_factor=1e4, three_phase=False" LAST,
         scheduler_init, ONE_CYCLE},
    };
    static const NativeRow methods[] = {
        {"get_last_lr", "self", native_unknown_data, 0},
        {"state_dict", "self", native_unknown_data, 0},
        {"get_lr", "self", native_unknown_data, 0},
        {"load_state_dict", "self, state_dict", native_resume, 0},
    };
    Dict *names = py_native_module(py, "torch.optim.lr_scheduler");
    Class *base = torch_of(py)->scheduler = torch_recipe_class(py, names, "LRScheduler");
    PY_METHODS(py, base, methods, NATIVE_STRICT);
    torch_define_classes(py, names, base, schedulers, COUNT_OF(schedulers));
}
