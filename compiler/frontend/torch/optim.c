// The optimizers. As in PyTorch, their settings are the dicts of `param_groups`, which a file may
// change; they are read once it has run.
#include "frontend/torch/optim.h"
#include "frontend/torch/torch.h"

#include <math.h>
#include <string.h>

typedef struct {
    ArgumentList arguments;
    OptimizerKind kind;
} OptimizerData;

static void add_group(Python *py, Value optimizer, Value group) {
    if (py_known(py, group).kind != VALUE_DICT)
        py_raise(py, "TypeError", "a parameter group must be a dict, not %s",
                 py_describe(py, group));
    Value params = py_get_item(py, group, py_str("params"));
    ValueList items = tensor_data(py, params) ? (ValueList){&params, 1, 1} : py_collect(py, params);
    Value list = py_list(py);
    FOR_EACH (item, items) {
        bool is_named = item.kind == VALUE_TUPLE && item.list->values.count == 2;
        py_append(py, list, is_named ? item.list->values.items[1] : item);
    }
    py_set_item(py, group, py_str("params"), list);
    Dict *defaults = py_known(py, py_get_attribute(py, optimizer, "defaults")).dict;
    FOR_EACH_ENTRY(entry, defaults)
    py_call_method(py, group, "setdefault", VALUES(entry.key, entry.value));
    py_call_method(py, py_get_attribute(py, optimizer, "param_groups"), "append", &group, 1);
}

static Value optimizer_init(Python *py, const Call *call) {
    Value self = ARG(0);
    torch_make_recipe_object(py, call, "the optimizer", sizeof(OptimizerData));
    ((OptimizerData *)self.instance->data)->kind = VARIANT;
    torch_keep_arguments(py, call, " params ");
    Dict *defaults = self.instance->attributes;
    self.instance->attributes = py_dict(py);
    py_store_attribute(py, self, "defaults", DICT_VALUE(defaults));
    py_store_attribute(py, self, "param_groups", py_list(py));

    if (tensor_data(py, ARG(1)))
        py_raise(py, "TypeError", "an optimizer takes a list of parameters, not one tensor");
    ValueList given = py_collect(py, ARG(1));
    if (!given.count)
        py_raise(py, "ValueError", "the optimizer got an empty parameter list");
    if (py_known(py, given.items[0]).kind == VALUE_DICT) {
        FOR_EACH (group, given)
            add_group(py, self, group);
        return NONE;
    }
    Dict *group = py_dict(py);
    py_define(py, group, "params", py_sequence(py, VALUE_LIST, given.items, given.count));
    add_group(py, self, DICT_VALUE(group));
    return NONE;
}

static Value optimizer_add_group(Python *py, const Call *call) {
    add_group(py, ARG(0), ARG(1));
    return NONE;
}

typedef struct {
    Python *py;
    Value optimizer;
    Dict *settings;
} GroupReader;

// With a null name if this optimizer has no such setting.
static Argument setting(const GroupReader *group, const char *name) {
    Python *py = group->py;
    Value defaults = py_known(py, py_get_attribute(py, group->optimizer, "defaults"));
    Value *value = dict_find_name(py, group->settings, name);
    if (!value || !dict_find_name(py, defaults.dict, name))
        return (Argument){0};
    return (Argument){name, *value, torch_option(py, group->optimizer, name).span};
}

static double number(const GroupReader *group, const char *name, double most) {
    Argument argument = setting(group, name);
    return argument.name ? torch_float(group->py, argument, 0, most) : 0;
}

static bool flag(const GroupReader *group, const char *name) {
    return torch_flag(group->py, setting(group, name));
}

static double beta(const GroupReader *group, int index) {
    Python *py = group->py;
    Argument betas = setting(group, "betas");
    Value pair = py_known(py, betas.value);
    if (!is_sequence(pair) || pair.list->values.count != 2)
        py_refuse_at(py, betas.span, "betas must be two numbers");
    betas.value = pair.list->values.items[index];
    double value = torch_float(py, betas, 0, 1);
    if (value == 1)
        py_refuse_at(py, betas.span, "betas must be less than 1");
    return value;
}

static OptimizerGroup read_group(const GroupReader *group) {
    Python *py = group->py;
    bool has_betas = setting(group, "betas").name;
    double momentum = has_betas ? beta(group, 0) : number(group, "momentum", INFINITY);
    OptimizerGroup read = {
        .lr = scalar_constant(py->arena, number(group, "lr", INFINITY)),
        .momentum = scalar_constant(py->arena, momentum),
        .square_decay =
            has_betas ? beta(group, 1) : number(group, "alpha", 1) + number(group, "rho", 1),
        .eps = number(group, "eps", INFINITY),
        .weight_decay = number(group, "weight_decay", INFINITY),
        .dampening = number(group, "dampening", 1),
        .nesterov = flag(group, "nesterov"),
        .amsgrad = flag(group, "amsgrad"),
        .centered = flag(group, "centered"),
        .maximize = flag(group, "maximize"),
    };
    if (read.nesterov && (momentum == 0 || read.dampening != 0))
        py_refuse(py, "nesterov=True needs a momentum and no dampening");
    if (flag(group, "lr_decay") || flag(group, "initial_accumulator_value"))
        py_refuse(py, "Adagrad's lr_decay and initial_accumulator_value must be 0; remove them");
    if (flag(group, "differentiable"))
        py_refuse(py, "differentiable=True is not supported; remove it");
    return read;
}

// Returns how many of them are the model's.
static int assign_parameters(Python *py, Value params, int group) {
    ValueList parameters = py_collect(py, params);
    int in_model = 0;
    FOR_EACH (parameter, parameters) {
        if (!py_is_instance(py_known(py, parameter), torch_of(py)->parameter))
            py_refuse(py, "an optimizer takes parameters, not %s; pass model.parameters()",
                      py_describe(py, parameter));
        Tensor *tensor = tensor_data(py, parameter)->storage->stored;
        if (tensor->group >= 0)
            py_refuse(py, "the optimizer is given %s twice; give it once",
                      tensor->names.count ? tensor->names.items[0] : "a parameter");
        tensor->group = group;
        in_model += tensor->names.count > 0;
    }
    return in_model;
}

void optimizer_read(Python *py, Value optimizer, Recipe *recipe) {
    py->at.span = optimizer.instance->definition;
    OptimizerKind kind = ((OptimizerData *)optimizer.instance->data)->kind;
    ValueList groups = py_collect(py, py_get_attribute(py, optimizer, "param_groups"));
    int in_model = 0;
    FOR_EACH (group, groups) {
        Value params = py_get_item(py, py_known(py, group), py_str("params"));
        if (group.kind != VALUE_DICT)
            py_refuse(py, "a parameter group must be a dict");
        GroupReader reader = {py, optimizer, group.dict};
        OptimizerKind own = flag(&reader, "decoupled_weight_decay") ? OPTIMIZER_ADAMW : kind;
        if (recipe->groups.count && own != recipe->optimizer)
            py_refuse(py, "decoupled_weight_decay must be the same in every group");
        recipe->optimizer = own;
        in_model += assign_parameters(py, params, recipe->groups.count);
        PUSH(py->arena, recipe->groups, read_group(&reader));
    }
    if (!in_model)
        py_refuse(py, "the optimizer holds none of the model's parameters; make it from "
                      "model.parameters(), after the model");
    recipe->nominal_lr = recipe->groups.items[0].lr->value;
}

// A run-time value is shown in the names that a file would use.
static const char *scalar_words(Arena *arena, const Scalar *scalar) {
    static const char *const functions[SCALAR_KIND_COUNT] = {
        [SCALAR_ADD] = "($0 + $1)",        [SCALAR_SUB] = "($0 - $1)",
        [SCALAR_MUL] = "$0 * $1",          [SCALAR_DIV] = "($0 / $1)",
        [SCALAR_POW] = "pow($0, $1)",      [SCALAR_MIN] = "min($0, $1)",
        [SCALAR_MAX] = "max($0, $1)",      [SCALAR_FLOOR] = "floor($0)",
        [SCALAR_CEIL] = "ceil($0)",        [SCALAR_TRUNC] = "int($0)",
        [SCALAR_ROUND] = "round($0)",      [SCALAR_SQRT] = "sqrt($0)",
        [SCALAR_COS] = "cos($0)",          [SCALAR_EPOCHS] = "epochs",
        [SCALAR_TRAIN_SAMPLES] = "samples"};
    if (!functions[scalar->kind])
        return arena_printf(arena, "%g", scalar->value);
    const char *operands[2] = {"", ""};
    for (int at = 0; at < 2 && scalar->operands[at]; at++)
        operands[at] = scalar_words(arena, scalar->operands[at]);
    if (scalar->kind == SCALAR_DIV && scalar->operands[1] &&
        scalar->operands[1]->kind == SCALAR_MUL)
        operands[1] = arena_printf(arena, "(%s)", operands[1]);
    if (scalar->operands[0] && !scalar->operands[1] && scalar->operands[0]->kind != SCALAR_MUL &&
        operands[0][0] == '(')
        operands[0] = arena_strndup(arena, operands[0] + 1, strlen(operands[0]) - 2);
    return text_substitute(arena, functions[scalar->kind], operands);
}

static const char *setting_text(Python *py, Value value) {
    if (value.kind == VALUE_SYMBOL)
        return scalar_words(py->arena, value.symbol->scalar);
    if (value.kind != VALUE_LIST)
        return py_describe(py, value);
    Text text = {.arena = py->arena};
    FOR_EACH (item, value.list->values)
        text_printf(&text, "%s%s", text.length ? ", " : "",
                    item.kind == VALUE_LIST ? "..." : setting_text(py, item));
    return arena_printf(py->arena, "[%s]", text_string(&text));
}

const char *torch_object_text(Python *py, Value object) {
    Text text = {.arena = py->arena};
    const ArgumentList *arguments = object.instance->data;
    FOR_EACH (argument, *arguments)
        if (strcmp(argument.name, "optimizer") != 0)
            text_printf(&text, "%s%s=%s", text.length ? ", " : "", argument.name,
                        setting_text(py, argument.value));
    return arena_printf(py->arena, "%s(%s)", py_type_name(py, object), text_string(&text));
}

const char *optimizer_text(Python *py, Value optimizer, int group) {
    Value settings =
        py_get_item(py, py_get_attribute(py, optimizer, "param_groups"), INT_VALUE(group));
    const Signature *signature =
        &py_class_attribute(py, optimizer.object->type, "__init__")->native->signature;
    Text text = {.arena = py->arena};
    for (int at = 2; at < signature->parameters.count; at++) {
        const char *name = signature->parameters.items[at].name;
        Value *value = dict_find_name(py, settings.dict, name);
        if (value && (at == 2 || !py_identical(*value, signature->defaults[at])))
            text_printf(&text, "%s%s=%s", text.length ? ", " : "", name, setting_text(py, *value));
    }
    return arena_printf(py->arena, "%s(%s)", py_type_name(py, optimizer), text_string(&text));
}

Value native_resume(Python *py, const Call *call) {
    py_refuse(py, "loading a %s's state is not supported; remove it, and resume with --resume",
              py_type_name(py, ARG(0)));
}

#define ADAM_OPTIONS(decay)                                                                        \
    "self, params, lr=0.001, betas=(0.9, 0.999), eps=1e-8, weight_decay=" decay                    \
    ", amsgrad=False, *, foreach=None, maximize=False, capturable=False, differentiable=False, "   \
    "fused=None"

void torch_install_optimizers(Python *py) {
    static const NativeRow optimizers[] = {
        {"SGD",
         "self, params, lr=0.001, momentum=0, dampening=0, weight_decay=0, nesterov=False, *, "
         "maximize=False, foreach=None, differentiable=False, fused=None",
         optimizer_init, OPTIMIZER_SGD},
        {"Adam", ADAM_OPTIONS("0") ", decoupled_weight_decay=False", optimizer_init,
         OPTIMIZER_ADAM},
        {"AdamW", ADAM_OPTIONS("0.01"), optimizer_init, OPTIMIZER_ADAMW},
        {"RMSprop",
         "self, params, lr=0.01, alpha=0.99, eps=1e-8, weight_decay=0, momentum=0, centered=False, "
         "capturable=False, foreach=None, maximize=False, differentiable=False",
         optimizer_init, OPTIMIZER_RMSPROP},
        {"Adadelta",
         "self, params, lr=1.0, rho=0.9, eps=1e-6, weight_decay=0, foreach=None, *, "
         "capturable=False, maximize=False, differentiable=False",
         optimizer_init, OPTIMIZER_ADADELTA},
        {"Adagrad",
         "self, params, lr=0.01, lr_decay=0, weight_decay=0, initial_accumulator_value=0, "
         "eps=1e-10, foreach=None, *, maximize=False, differentiable=False, fused=None",
         optimizer_init, OPTIMIZER_ADAGRAD},
    };
    static const NativeRow methods[] = {
        {"add_param_group", "self, param_group", optimizer_add_group, 0},
        {"state_dict", "self", native_unknown_data, 0},
        {"load_state_dict", "self, state_dict", native_resume, 0},
    };
    Dict *names = py_native_module(py, "torch.optim");
    Class *base = torch_of(py)->optimizer = torch_recipe_class(py, names, "Optimizer");
    PY_METHODS(py, base, methods, NATIVE_STRICT);
    torch_define_classes(py, names, base, optimizers, COUNT_OF(optimizers));
}
