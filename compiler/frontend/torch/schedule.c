// The learning-rate schedules, each in closed form: a Scalar of the scheduler's calls so far.
#include "frontend/torch/schedule.h"
#include "frontend/script/training.h"

#include <math.h>
#include <string.h>

enum { MAX_MILESTONES = 200, MAX_GROWING_RESTARTS = 32, MAX_REDUCTIONS = 10000 };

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
    case OWN:
        return own_rate(schedule->py, schedule->scheduler, group, schedule->t);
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

static bool cycles_momentum(const Schedule *schedule, const Recipe *recipe) {
    bool cycles = torch_flag(schedule->py, option(schedule, "cycle_momentum"));
    if (cycles &&
        (recipe->optimizer == OPTIMIZER_ADADELTA || recipe->optimizer == OPTIMIZER_ADAGRAD))
        py_refuse(schedule->py,
                  "this optimizer has no momentum to cycle; pass cycle_momentum=False");
    return cycles;
}

// How far CyclicLR is from its base towards its maximum.
static const Scalar *cyclic_height(const Schedule *schedule) {
    Python *py = schedule->py;
    torch_require_none(py, option(schedule, "scale_fn"));
    const Scalar *up = divisor(schedule, "step_size_up");
    const Scalar *down = is_none(option(schedule, "step_size_down").value)
                             ? up
                             : divisor(schedule, "step_size_down");
    const Scalar *period = BINARY(ADD, up, down);
    const Scalar *cycles = UNARY(FLOOR, BINARY(DIV, schedule->t, period));
    const Scalar *within = BINARY(SUB, schedule->t, BINARY(MUL, cycles, period));
    const Scalar *height =
        BINARY(MIN, BINARY(DIV, within, up), BINARY(DIV, BINARY(SUB, period, within), down));
    if (!strcmp(py_text(py, option(schedule, "mode").value, "mode"), "exp_range"))
        return decayed(schedule, height, schedule->t);
    return is_second_choice(schedule, "mode", "triangular", "triangular2")
               ? BINARY(MUL, height, BINARY(POW, CONSTANT(0.5), cycles))
               : height;
}

static void apply_cyclic(const Schedule *schedule, Recipe *recipe, int index) {
    OptimizerGroup *group = &recipe->groups.items[index];
    int groups = recipe->groups.count;
    const Scalar *height = cyclic_height(schedule);
    const Scalar *peak = per_group(schedule, "max_lr", index, groups);
    group->lr = anneal(schedule, per_group(schedule, "base_lr", index, groups), peak, height, true);
    if (index == 0)
        recipe->nominal_lr = peak->value;
    if (cycles_momentum(schedule, recipe))
        group->momentum = anneal(schedule, per_group(schedule, "max_momentum", index, groups),
                                 per_group(schedule, "base_momentum", index, groups), height, true);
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
    if (!cycles_momentum(schedule, recipe))
        return;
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
        else if (data->kind == CYCLIC)
            apply_cyclic(schedule, recipe, at);
        else
            group->lr = plain_rate(schedule, group->lr, at, recipe->groups.count);
    }
    return data->kind == ONE_CYCLE ? cycle_length(schedule) : NULL;
}
