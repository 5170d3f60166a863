// The scheduler objects, and the file's own subclasses of them.
#include "frontend/script/training.h"
#include "frontend/torch/schedule.h"

Value current_rates(Python *py, Value optimizer) {
    ValueList groups = py_collect(py, py_get_attribute(py, optimizer, "param_groups"));
    Value rates = py_list(py);
    FOR_EACH (group, groups)
        py_append(py, rates, py_get_item(py, group, py_str("lr")));
    return rates;
}

static bool overrides(Python *py, Value scheduler, const char *method) {
    return py_class_attribute(py, scheduler.object->type, method)->kind != VALUE_NATIVE;
}

static Value scheduler_init(Python *py, const Call *call) {
    if (!py_is_instance(py_known(py, ARG(1)), torch_of(py)->optimizer))
        py_raise(py, "TypeError", "%s is not an optimizer", py_describe(py, ARG(1)));
    torch_make_recipe_object(py, call, "the scheduler", sizeof(SchedulerData));
    torch_keep_arguments(py, call, "");
    SchedulerData *data = ARG(0).instance->data;
    if (overrides(py, ARG(0), "step") || overrides(py, ARG(0), "get_lr") != (VARIANT == OWN))
        py_refuse(py, "a scheduler of your own must derive from LRScheduler, define get_lr, and "
                      "leave step as it is; or use a LambdaLR");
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
                          "OneCycleLR, CyclicLR, ReduceLROnPlateau or SequentialLR");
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

bool scheduler_is_per_step(Value scheduler) {
    ScheduleKind kind = ((SchedulerData *)scheduler.instance->data)->kind;
    return kind == ONE_CYCLE || kind == CYCLIC;
}

static void set_rates(Python *py, Value scheduler, const Value *rates, int stride) {
    ValueList groups = py_collect(
        py, py_get_attribute(py, py_get_attribute(py, scheduler, "optimizer"), "param_groups"));
    for (int at = 0; at < groups.count; at++, rates += stride)
        if (groups.items[at].kind == VALUE_DICT)
            py_define(py, groups.items[at].dict, "lr", *rates);
}

void scheduler_take_rates(Python *py, Value scheduler) {
    SchedulerData *data = scheduler.instance->data;
    scheduler_require_own_rates(py, scheduler);
    data->has_stepped = true;
    set_rates(py, scheduler, &data->stepped, 0);
}

// Asks a copy of the scheduler that has stepped so many times.
static Value rate_after(Python *py, const Call *call) {
    Value copy = py_instance(py, ARG(0).object->type);
    copy.instance->data = ARG(0).instance->data;
    Dict *attributes = copy.instance->attributes;
    py_update(py, attributes, DICT_VALUE(ARG(0).instance->attributes));
    ValueList rates = ((SchedulerData *)copy.instance->data)->rates.list->values;
    py_define(py, attributes, "base_lrs", py_sequence(py, VALUE_LIST, rates.items, rates.count));
    py_define(py, attributes, "last_epoch", ARG(2));
    py_define(py, attributes, "_step_count", py_binary(py, BINARY_ADD, ARG(2), INT_VALUE(1)));
    return py_get_item(py, py_call_method(py, copy, "get_lr", NULL, 0), ARG(1));
}

const Scalar *own_rate(Python *py, Value scheduler, int group, const Scalar *steps) {
    static const NativeRow row = {"get_lr", "self, group, steps", rate_after, 0};
    const SchedulerData *data = scheduler.instance->data;
    Value function = py_bind(py, py_native(py, &row, NATIVE_STRICT), scheduler, false);
    set_rates(py, scheduler, &data->stepped, 0); // a rate that builds on the last has no formula
    const Scalar *rate = function_scalar(py, py_bind(py, function, INT_VALUE(group), false), steps);
    set_rates(py, scheduler, data->rates.list->values.items, 1);
    return rate;
}

static Value scheduler_setattr(Python *py, const Call *call) {
    const char *name = py_text(py, ARG(1), "the name");
    if (ARG(0).instance->data)
        py_refuse(py,
                  "changing a %s's %s is not supported; pass it to the constructor, or set it "
                  "before super().__init__",
                  py_type_name(py, ARG(0)), name);
    py_store_attribute(py, ARG(0), name, ARG(2));
    return NONE;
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
        {"CyclicLR",
         "self, optimizer, base_lr, max_lr, step_size_up=2000, step_size_down=None, "
         "mode='triangular', gamma=1.0, scale_fn=None, scale_mode='cycle', cycle_momentum=True, "
         "base_momentum=0.8, max_momentum=0.9" LAST,
         scheduler_init, CYCLIC},
        {"OneCycleLR",
         "self, optimizer, max_lr, total_steps=None, epochs=None, steps_per_epoch=None, "
         "pct_start=0.3, anneal_strategy='cos', cycle_momentum=True, base_momentum=0.85, "
         "max_momentum=0.95, div_factor=25.0, final_div_factor=1e4, three_phase=False" LAST,
         scheduler_init, ONE_CYCLE},
    };
    static const NativeRow methods[] = {
        {"__init__", "self, optimizer" LAST, scheduler_init, OWN},
        {"__setattr__", "self, name, value", scheduler_setattr, 0},
        {"get_last_lr", "self", native_unknown_data, 0},
        {"state_dict", "self", native_unknown_data, 0},
        {"get_lr", "self", native_unknown_data, 0},
        {"load_state_dict", "self, state_dict", native_resume, 0},
    };
    Dict *names = py_native_module(py, "torch.optim.lr_scheduler");
    Class *base = torch_of(py)->scheduler = torch_recipe_class(py, names, "LRScheduler");
    base->sealed = false;
    base->constructor = NONE;
    py_define(py, names, "_LRScheduler", CLASS_VALUE(base));
    PY_METHODS(py, base, methods, NATIVE_STRICT);
    torch_define_classes(py, names, base, schedulers, COUNT_OF(schedulers));
}
