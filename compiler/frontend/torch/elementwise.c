// Activations, arithmetic and comparisons: one row each. `x` is the input; see formula.c.
#include "frontend/torch/ops.h"

#include <string.h>

enum {
    TAKES_INPLACE = 8, // its layer and its F form have that argument
    GIVES_BOOL = 16,
    KEEPS_WHOLE = 32, // integers give integers
    ACTIVATION = IN_FUNCTIONAL | TAKES_INPLACE,
    MATH = IN_TORCH | AS_METHOD,
    EXACT = MATH | KEEPS_WHOLE,
    TEST = MATH | GIVES_BOOL,
};

typedef struct {
    // A layer is capitalised. Each function also has an in-place form, and each operator of two
    // operands an in-place and a reflected one.
    const char *names;
    const char *parameters;
    int forms;
    const char *formula;
} Row;

static const Row rows[] = {
    {"relu ReLU", "", ACTIVATION | MATH, "relu(x)"},
    {"relu6 ReLU6", "", ACTIVATION, "6 if x >= 6 else relu(x)"},
    {"leaky_relu LeakyReLU", "negative_slope=0.01", ACTIVATION,
     "x if x > 0 else x * negative_slope"},
    {"elu ELU", "alpha=1.0", ACTIVATION, "elu(x, alpha)"},
    {"celu CELU", "alpha=1.0", ACTIVATION | IN_TORCH, "alpha * elu(x / alpha, 1)"},
    {"selu SELU", "", ACTIVATION | IN_TORCH, "1.0507009873554805 * elu(x, 1.6732632423543772)"},
    {"gelu GELU", "approximate='none'", IN_FUNCTIONAL,
     "x * (0.5 + 0.5 * erf(x * 0.7071067811865476)) if approximate == 'none' else "
     "x * sigmoid(between(x, -20, 20) * (1.5957691216057308 + 0.07135481627260025 * "
     "between(x, -20, 20) ** 2)) if approximate == 'tanh' else approximate"},
    {"silu SiLU", "", ACTIVATION, "x * sigmoid(x)"},
    {"mish Mish", "", ACTIVATION, "x * tanh(softplus(x))"},
    {"hardswish Hardswish", "", ACTIVATION, "x * between(x / 6 + 0.5, 0, 1)"},
    {"hardsigmoid Hardsigmoid", "", ACTIVATION, "between(x + 3, 0, 6) / 6"},
    {"hardtanh Hardtanh", "min_val=-1.0, max_val=1.0", ACTIVATION, "between(x, min_val, max_val)"},
    {"threshold Threshold", "threshold, value", ACTIVATION, "value if x <= threshold else x"},
    {"sigmoid Sigmoid", "", EVERYWHERE, "sigmoid(x)"},
    {"tanh Tanh", "", EVERYWHERE, "tanh(x)"},
    {"softplus Softplus", "beta=1.0, threshold=20.0", IN_FUNCTIONAL,
     "x if beta * x > threshold else softplus(beta * x) / beta"},
    {"logsigmoid LogSigmoid", "", IN_FUNCTIONAL, "-softplus(-x)"},
    {"softsign Softsign", "", IN_FUNCTIONAL, "x / (1 + abs(x))"},
    {"tanhshrink Tanhshrink", "", IN_FUNCTIONAL, "x - tanh(x)"},
    {"hardshrink Hardshrink", "lambd=0.5", IN_FUNCTIONAL, "0 if abs(x) <= lambd else x"},
    {"softshrink Softshrink", "lambd=0.5", IN_FUNCTIONAL,
     "0 if abs(x) <= lambd else x - sign(x) * lambd"},

    {"add __add__", "other, *, alpha=1", EXACT, "x + alpha * other"},
    {"sub subtract __sub__", "other, *, alpha=1", EXACT, "x - alpha * other"},
    {"mul multiply __mul__", "other", EXACT, "x * other"},
    {"div divide true_divide __truediv__", "other, *, rounding_mode=None", MATH,
     "x / other if rounding_mode is None else floor(x / other) if rounding_mode == 'floor' else "
     "trunc(x / other) if rounding_mode == 'trunc' else rounding_mode"},
    {"floor_divide __floordiv__", "other", EXACT, "floor(x / other)"},
    {"remainder __mod__", "other", EXACT, "x - floor(x / other) * other"},
    {"pow __pow__", "exponent", EXACT, "x ** exponent"},
    {"neg negative __neg__", "", EXACT, "-x"},
    {"abs absolute __abs__", "", EXACT, "abs(x)"},
    {"sign", "", EXACT, "sign(x)"},
    {"square", "", EXACT, "x * x"},
    {"sqrt", "", MATH, "sqrt(x)"},
    {"rsqrt", "", MATH, "1 / sqrt(x)"},
    {"reciprocal", "", MATH, "1 / x"},
    {"exp", "", MATH, "exp(x)"},
    {"expm1", "", MATH, "expm1(x)"},
    {"log", "", MATH, "log(x)"},
    {"log1p", "", MATH, "log1p(x)"},
    {"log2", "", MATH, "log(x) * 1.4426950408889634"},
    {"log10", "", MATH, "log(x) * 0.4342944819032518"},
    {"erf", "", MATH, "erf(x)"},
    {"sin", "", MATH, "sin(x)"},
    {"cos", "", MATH, "cos(x)"},
    {"round", "", EXACT, "round(x)"},
    {"floor", "", EXACT, "floor(x)"},
    {"ceil", "", EXACT, "-floor(-x)"},
    {"trunc", "", EXACT, "trunc(x)"},
    {"clamp clip", "min=None, max=None", EXACT, "between(x, min, max)"},
    {"clamp_min", "min", EXACT, "at_least(x, min)"},
    {"clamp_max", "max", EXACT, "at_most(x, max)"},
    {"maximum", "other", EXACT, "x if x > other else other if x < other else (x + other) / 2"},
    {"minimum", "other", EXACT, "x if x < other else other if x > other else (x + other) / 2"},
    {"lerp", "end, weight", MATH, "x + weight * (end - x)"},
    {"addcmul", "tensor1, tensor2, *, value=1", MATH, "x + value * tensor1 * tensor2"},
    {"where", "chosen, other", IN_TORCH | KEEPS_WHOLE, "chosen if x else other"},
    {"masked_fill", "mask, value", EXACT, "value if mask else x"},

    {"eq __eq__", "other", TEST, "x == other"},
    {"ne __ne__", "other", TEST, "0 if x == other else 1"},
    {"lt __lt__", "other", TEST, "x < other"},
    {"le __le__", "other", TEST, "x <= other"},
    {"gt __gt__", "other", TEST, "x > other"},
    {"ge __ge__", "other", TEST, "x >= other"},
    {"logical_not __invert__", "", TEST, "0 if x else 1"},
    {"logical_and __and__", "other", TEST, "(1 if other else 0) if x else 0"},
    {"logical_or __or__", "other", TEST, "1 if x else 1 if other else 0"},
};

// A native's variant is its row's index and these.
enum { ROW_MASK = 0xFF, IN_PLACE = 0x100, REFLECTED = 0x200, OPERATOR = 0x400, MAX_TERMS = 6 };

static int row_named(const char *name) {
    int at = 0;
    while (strcmp(rows[at].names, name) != 0)
        at++;
    return at;
}

// The call's arguments, with the input first as "x".
static int gather_terms(const Call *call, int variant, Term *terms, Argument *arguments) {
    ParameterList parameters = call->native->signature.parameters;
    int count = 0;
    for (int at = 0; at < parameters.count; at++) {
        const char *name = parameters.items[at].name;
        if (!strcmp(name, "self"))
            continue;
        arguments[count] = py_argument(call, name);
        terms[count] = (Term){.name = count ? name : "x"};
        count++;
    }
    if (variant & REFLECTED) {
        terms[0].name = terms[1].name;
        terms[1].name = "x";
    }
    return count;
}

// A run-time count may only scale what was reduced over the batch.
static Value plain_operand(Step *step, const Row *row, Value value) {
    if (value.kind != VALUE_SYMBOL || !step->reduced)
        return py_known(step->py, value);
    if (!strncmp(row->names, "div ", 4) && scalar_uses(value.symbol->scalar, SCALAR_ROWS))
        step->reduced = TENSOR_MEAN_LOSS;
    return value;
}

static Value apply_row(Python *py, const Call *call, int variant) {
    const Row *row = &rows[variant & ROW_MASK];
    Term terms[MAX_TERMS] = {0};
    Argument arguments[MAX_TERMS] = {0};
    int count = gather_terms(call, variant, terms, arguments), main = 0;
    bool in_place = variant & IN_PLACE;
    // The trail follows the samples.
    for (int at = count - 1; at >= 0 && !in_place; at--) {
        const TensorData *tensor = tensor_data(py, arguments[at].value);
        const TensorData *best = tensor_data(py, arguments[main].value);
        if (tensor && (!best || tensor->shape.batched > best->shape.batched))
            main = at;
    }
    Step step = step_begin_on(py, call, arguments[main]);
    Sizes sizes = tensor_sizes(step.tensor);
    for (int at = 0; at < count; at++) {
        const TensorData *tensor = tensor_data(py, arguments[at].value);
        if (tensor && at != main) {
            step_operand(&step, arguments[at]);
            sizes = step_broadcast(&step, sizes, tensor, tensor_sizes(tensor));
        }
    }
    bool is_whole = true;
    for (int at = 0; at < count; at++) {
        TensorData *tensor = tensor_data(py, py_current(arguments[at].value));
        if (tensor)
            terms[at].node = tensor_node_for(py, tensor, sizes);
        else
            terms[at].value = plain_operand(&step, row, arguments[at].value);
        is_whole &= tensor ? tensor->element != ELEMENT_FLOAT : terms[at].value.kind != VALUE_FLOAT;
        if ((variant & OPERATOR) && strstr(row->names, "logical") && tensor &&
            tensor->element != ELEMENT_BOOL)
            py_refuse(py, "%s is supported only for masks; compare first", step.name);
    }
    step.element = row->forms & GIVES_BOOL                ? ELEMENT_BOOL
                   : row->forms & KEEPS_WHOLE && is_whole ? ELEMENT_WHOLE
                                                          : ELEMENT_FLOAT;
    Node *y = formula_build(&step, row->formula, terms, count);
    Shape shape = sizes_shape(py, sizes);
    y = shape_equal(y->shape, shape) ? y : build_expand(step.graph, y, shape);
    if (row->forms & TAKES_INPLACE)
        in_place |= torch_flag(py, step_option(&step, "inplace"));
    return in_place ? step_result(&step, y, true) : step_result_as(&step, y, sizes);
}

static Value apply_in_place(Python *py, const Call *call) {
    return apply_row(py, call, VARIANT);
}

static Value op_elementwise(Python *py, const Call *call) {
    if (VARIANT & IN_PLACE)
        return tensor_change(py, call, apply_in_place);
    if (call->native->signature.parameters.count > 1 && !py_argument(call, "self").name) {
        Value other = py_current(ARG(1));
        if (is_unknown(other) && !py_argument(call, "inplace").name)
            return py_derived(py, other.unknown, other.unknown->alias ? ALIAS_DATA : ALIAS_NOTHING);
        if ((VARIANT & OPERATOR) && !is_number(other) && other.kind != VALUE_SYMBOL &&
            !tensor_data(py, other))
            return NOT_IMPLEMENTED;
    }
    return apply_row(py, call, VARIANT);
}

Value op_maximum(Python *py, const Call *call, bool least) {
    static const NativeRow natives[] = {{"max", "input, other", op_elementwise, 0},
                                        {"min", "input, other", op_elementwise, 0}};
    NativeRow *row = NEW(py->arena, NativeRow);
    *row = natives[least];
    row->variant = row_named(least ? "minimum" : "maximum");
    return PY_CALL(py, py_native(py, row, NATIVE_PURE), ARG(0), ARG(1));
}

static void define(Python *py, int places, const char *name, const char *parameters, int variant) {
    NativeRow *row = NEW(py->arena, NativeRow);
    *row = (NativeRow){name, arena_printf(py->arena, "input, %s", parameters), op_elementwise,
                       variant};
    torch_define_ops(py, places, row, 1);
}

static void define_operator(Python *py, const char *name, int index) {
    const Row *row = &rows[index];
    define(py, AS_METHOD, name, row->parameters, index | OPERATOR);
    if (!*row->parameters || (row->forms & GIVES_BOOL))
        return;
    define(py, AS_METHOD, arena_printf(py->arena, "__r%s", name + 2), row->parameters,
           index | OPERATOR | REFLECTED);
    define(py, AS_METHOD, arena_printf(py->arena, "__i%s", name + 2), row->parameters,
           index | OPERATOR | IN_PLACE);
}

static void define_name(Python *py, const char *name, int index) {
    Arena *arena = py->arena;
    const Row *row = &rows[index];
    const char *options = row->forms & TAKES_INPLACE
                              ? arena_printf(arena, "%s%sinplace=False", row->parameters,
                                             *row->parameters ? ", " : "")
                              : row->parameters;
    if (*name == '_') {
        define_operator(py, name, index);
    } else if (*name < 'a') {
        LayerRow *layer = NEW(arena, LayerRow);
        *layer = (LayerRow){{name, arena_printf(arena, "self, %s", options), layer_init, 0},
                            {"forward", "self, input", op_elementwise, index}};
        torch_define_layers(py, torch_of(py)->module, layer, 1);
    } else {
        define(py, row->forms & IN_FUNCTIONAL, name, options, index);
        define(py, row->forms & MATH, name, row->parameters, index);
        if (strcmp(name, "where") != 0)
            define(py, row->forms, arena_printf(arena, "%s_", name), row->parameters,
                   index | IN_PLACE);
    }
}

void torch_install_elementwise(Python *py) {
    for (int index = 0; index < COUNT_OF(rows); index++)
        for (const char *at = rows[index].names; *at; at += strspn(at, " ")) {
            size_t length = strcspn(at, " ");
            define_name(py, arena_strndup(py->arena, at, length), index);
            at += length;
        }
}
