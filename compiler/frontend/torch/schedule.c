// The learning-rate schedules, each in closed form: a Scalar of the scheduler's calls so far.
#include "frontend/torch/optim.h"
#include "frontend/torch/torch.h"

#include <math.h>
#include <string.h>

enum { MAX_MILESTONES = 200 };

typedef enum { STEP, MULTI_STEP, EXPONENTIAL, COSINE, ONE_CYCLE } ScheduleKind;

typedef struct {
    ArgumentList arguments;
    ScheduleKind kind;
    Value rates; // the groups', when it was made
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
    return NONE;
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

// One number for all groups, or a list with one for each.
static const Scalar *per_group(const Schedule *schedule, const char *name, int group, int groups) {
    Argument argument = option(schedule, name);
    if (is_sequence(argument.value)) {
        if (argument.value.list->values.count != groups)
            py_refuse_at(schedule->py, argument.span,
                         "%s needs one value for each of the %d groups", name, groups);
        argument.value = argument.value.list->values.items[group];
    }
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

static const Scalar *plain_rate(const Schedule *schedule, ScheduleKind kind, const Scalar *rate) {
    if (kind == COSINE) {
        Argument length = option(schedule, "T_max");
        const Scalar *period = number(schedule, length);
        if (scalar_is(period, 0))
            py_refuse_at(schedule->py, length.span, "T_max must not be 0");
        return anneal(schedule, rate, number(schedule, option(schedule, "eta_min")),
                      BINARY(DIV, schedule->t, period), false);
    }
    const Scalar *decays =
        kind == EXPONENTIAL  ? schedule->t
        : kind == MULTI_STEP ? milestones_passed(schedule)
                             : UNARY(FLOOR, BINARY(DIV, schedule->t, count(schedule, "step_size")));
    return BINARY(MUL, rate, BINARY(POW, number(schedule, option(schedule, "gamma")), decays));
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
    Argument strategy = option(schedule, "anneal_strategy");
    bool linear = !strcmp(py_text(py, strategy.value, strategy.name), "linear");
    if (!linear && strcmp(strategy.value.text, "cos") != 0)
        py_refuse_at(py, strategy.span, "anneal_strategy must be 'cos' or 'linear'");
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

static const Scalar *divisor(const Schedule *schedule, const char *name) {
    Argument argument = option(schedule, name);
    const Scalar *value = number(schedule, argument);
    if (scalar_is(value, 0))
        py_refuse_at(schedule->py, argument.span, "%s must not be 0", name);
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
    if (recipe->optimizer == OPTIMIZER_ADADELTA)
        py_refuse(schedule->py, "Adadelta has no momentum to cycle; pass cycle_momentum=False");
    const Scalar *most = per_group(schedule, "max_momentum", index, groups);
    group->momentum =
        cycle(schedule, most, per_group(schedule, "base_momentum", index, groups), most);
}

const Scalar *scheduler_apply(Python *py, Value scheduler, const Scalar *clock, Recipe *recipe) {
    const Schedule *schedule = &(Schedule){py, scheduler, clock};
    const SchedulerData *data = scheduler.instance->data;
    py->at.span = scheduler.instance->definition;
    Argument last = option(schedule, "last_epoch");
    if (torch_int(py, last, INT64_MIN, INT64_MAX) != -1)
        py_refuse_at(py, last.span, "last_epoch is not supported; remove it, and use --resume");
    if (!py_equal(py, data->rates, current_rates(py, option(schedule, "optimizer").value)))
        py_refuse(py, "the optimizer's groups change after the scheduler is made; make it last");
    for (int at = 0; at < recipe->groups.count; at++) {
        OptimizerGroup *group = &recipe->groups.items[at];
        if (data->kind == ONE_CYCLE)
            apply_one_cycle(schedule, recipe, at);
        else
            group->lr = plain_rate(schedule, data->kind, group->lr);
    }
    return data->kind == ONE_CYCLE ? cycle_length(schedule) : NULL;
}

void torch_install_schedulers(Python *py) {
    static const NativeRow schedulers[] = {
        {"StepLR", "self, optimizer, step_size, gamma=0.1, last_epoch=-1", scheduler_init, STEP},
        {"MultiStepLR", "self, optimizer, milestones, gamma=0.1, last_epoch=-1", scheduler_init,
         MULTI_STEP},
        {"ExponentialLR", "self, optimizer, gamma, last_epoch=-1", scheduler_init, EXPONENTIAL},
        {"CosineAnnealingLR", "self, optimizer, T_max, eta_min=0.0, last_epoch=-1", scheduler_init,
         COSINE},
        {"OneCycleLR",
         "self, optimizer, max_lr, total_steps=None, epochs=None, steps_per_epoch=None, "
         "pct_start=0.3, anneal_strategy='cos', cycle_momentum=True, base_momentum=0.85, "
         "max_momentum=0.95, div_factor=25.0, final_div_factor=1e4, three_phase=False, "
         "last_epoch=-1",
         scheduler_init, ONE_CYCLE},
    };
    static const NativeRow methods[] = {
        {"get_last_lr", "self", native_unknown_data, 0},
        {"state_dict", "self", native_unknown_data, 0},
        {"step", "self, epoch=None", native_training_loop, 0},
    };
    Dict *names = py_native_module(py, "torch.optim.lr_scheduler");
    Class *base = torch_of(py)->scheduler = torch_recipe_class(py, names, "LRScheduler");
    PY_METHODS(py, base, methods, NATIVE_STRICT);
    torch_define_classes(py, names, base, schedulers, COUNT_OF(schedulers));
}
