// New tensors. Outside a trace, a constant is a value that the compiler can compute and a random
// tensor is stored; inside one, both are nodes.
#include "frontend/torch/ops.h"

#include <math.h>

typedef enum { FILL_ZEROS, FILL_ONES, FILL_VALUE, FILL_UNIFORM, FILL_NORMAL, FILL_BERNOULLI } Fill;

static Node *random_values(Step *step, Shape shape, InitStep draw) {
    Term u = TERM("u", step_random(step, shape));
    Term a = {.name = "a", .value = FLOAT_VALUE(draw.a)},
         b = {.name = "b", .value = FLOAT_VALUE(draw.b)};
    if (draw.kind == INIT_UNIFORM)
        return FORMULA(step, "u * (b - a) + a", u, a, b);
    return FORMULA(step, "sqrt(-2 * log(1 - u)) * cos(6.283185307179586 * v) * b + a", u,
                   TERM("v", step_random(step, shape)), a, b);
}

static Value made(Step *step, Sizes sizes, InitStep fill) {
    Python *py = step->py;
    Shape shape = sizes_shape(py, sizes);
    torch_check_size(py, shape, "this tensor");
    if (fill.kind == INIT_CONSTANT)
        return step_result_as(step, build_filled(step->graph, shape, fill.a), sizes);
    if (torch_of(py)->tracing)
        return step_result_as(step, random_values(step, shape, fill), sizes);
    return tensor_fill(py, torch_stored_tensor(py, shape, TENSOR_PLAIN), fill);
}

static Sizes read_sizes(Python *py, Value arguments) {
    return torch_read_sizes(py, torch_sizes(py, arguments), py->at.span, 0);
}

static Element element_of(Value number) {
    return number.kind == VALUE_BOOL  ? ELEMENT_BOOL
           : number.kind == VALUE_INT ? ELEMENT_WHOLE
                                      : ELEMENT_FLOAT;
}

static double as_element(double value, Element element) {
    return element == ELEMENT_FLOAT ? value : element == ELEMENT_WHOLE ? trunc(value) : value != 0;
}

// torch.zeros(sizes), torch.zeros_like(input) and input.new_zeros(sizes).
static Value op_make(Python *py, const Call *call) {
    py->at.lazy &= VARIANT < FILL_UNIFORM; // a draw of unknown size would be missed
    Argument input = py_argument(call, "input"), size = py_argument(call, "size");
    const TensorData *like = input.name ? tensor_argument(py, input) : NULL;
    Sizes sizes = like && !size.name    ? tensor_sizes(like)
                  : is_none(size.value) ? read_sizes(py, py_argument(call, "sizes").value)
                                        : read_sizes(py, PY_TUPLE(py, size.value));
    Step step = step_begin_on(py, call, (Argument){0});
    Value value = py_known(py, tensor_as_number(py, py_argument(call, "fill_value").value));
    step.element = like ? like->element : element_of(value);
    torch_element(py, py_argument(call, "dtype"), &step.element);
    InitStep fill = {.kind = INIT_CONSTANT, .a = VARIANT == FILL_ONES};
    if (VARIANT == FILL_VALUE)
        fill.a = as_element(py_float(py, value, "fill_value"), step.element);
    if (VARIANT >= FILL_UNIFORM)
        fill = (InitStep){.kind = VARIANT == FILL_UNIFORM ? INIT_UNIFORM : INIT_NORMAL, .b = 1};
    return made(&step, sizes, fill);
}

static Value op_normal(Python *py, const Call *call) {
    py->at.lazy = false;
    if (is_none(ARG(2)))
        py_refuse(
            py,
            "torch.normal of tensors is not supported; write mean + std * torch.randn_like(std)");
    Step step = step_begin_on(py, call, (Argument){0});
    InitStep fill = {.kind = INIT_NORMAL, .a = py_float(py, ARG(0), "mean")};
    fill.b = torch_float(py, py_argument(call, "std"), 0, INFINITY);
    return made(&step, read_sizes(py, PY_TUPLE(py, ARG(2))), fill);
}

static Value bernoulli(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    if (!torch_of(py)->tracing) {
        // Only its shape is known: no stored tensor can start from a graph's random numbers.
        torch_lose_generator(py, py_unknown(py, "this draws from the generator"));
    }
    Node *chance = step.x;
    if (VARIANT)
        chance = build_constant(step.graph, torch_float(py, py_argument(call, "p"), 0, 1));
    Node *hits =
        FORMULA(&step, "u < p", TERM("u", step_random(&step, step.x->shape)), TERM("p", chance));
    return step_result(&step, hits, VARIANT);
}

static Value fill_in_place(Python *py, const Call *call) {
    const TensorData *tensor = tensor_data(py, ARG(0));
    InitStep fill = {.kind = INIT_CONSTANT};
    if (VARIANT == FILL_BERNOULLI)
        return bernoulli(py, call);
    if (VARIANT == FILL_VALUE)
        fill.a = as_element(py_float(py, tensor_as_number(py, ARG(1)), "value"), tensor->element);
    if (VARIANT >= FILL_UNIFORM) {
        const Parameter *names = call->native->signature.parameters.items;
        fill.kind = VARIANT == FILL_UNIFORM ? INIT_UNIFORM : INIT_NORMAL;
        fill.a = torch_float(py, py_argument(call, names[1].name), -INFINITY, INFINITY);
        fill.b = torch_float(py, py_argument(call, names[2].name),
                             VARIANT == FILL_UNIFORM ? fill.a : 0, INFINITY);
    }
    if (!torch_of(py)->tracing)
        return tensor_fill(py, ARG(0), fill);
    Step step = step_begin_anywhere(py, call);
    return step_result(&step,
                       fill.kind == INIT_CONSTANT ? build_filled(step.graph, tensor->shape, fill.a)
                                                  : random_values(&step, tensor->shape, fill),
                       true);
}

static Value op_fill(Python *py, const Call *call) {
    return tensor_change(py, call, fill_in_place);
}

static Value table_result(Step *step, Shape shape, float *values) {
    for (int64_t at = 0, count = shape_elements(shape); at < count; at++)
        values[at] = (float)as_element(values[at], step->element);
    TensorData data = tensor_holding(step->py, shape_elements(shape) == 1
                                                   ? build_filled(step->graph, shape, values[0])
                                                   : build_table(step->graph, shape, values));
    data.element = step->element;
    return tensor_object(step->py, data);
}

static Value plain_item(Python *py, Value item) {
    item = py_known(py, item);
    if (item.kind == VALUE_INSTANCE && py_class_attribute(py, item.object->type, "tolist"))
        return py_known(py, py_call_method(py, item, "tolist", NULL, 0));
    return item.kind == VALUE_RANGE ? PY_CALL(py, CLASS_VALUE(py->types[VALUE_LIST]), item) : item;
}

typedef struct {
    Shape shape;
    float *next;
    Element element;
} Literal;

static void read_literal(Python *py, Literal *literal, int axis, Value item) {
    item = plain_item(py, item);
    py_spend(py, 1);
    if (axis == literal->shape.rank && is_number(item)) {
        *literal->next++ = (float)number_of(item);
        literal->element =
            element_of(item) < literal->element ? element_of(item) : literal->element;
        return;
    }
    if (axis == literal->shape.rank || !is_sequence(item) ||
        item.list->values.count != literal->shape.dims[axis])
        py_depend(py, py_unknown(py, "a tensor needs numbers, in lists of equal lengths"));
    FOR_EACH (inner, item.list->values)
        read_literal(py, literal, axis + 1, inner);
}

// `element` is null for the one that the numbers imply.
static Value from_literal(Python *py, const Call *call, Value data, const Element *element) {
    Literal literal = {.element = ELEMENT_BOOL};
    for (Value item = plain_item(py, data);
         is_sequence(item) && literal.shape.rank < MAX_TENSOR_RANK;
         item = plain_item(py, item.list->values.items[0])) {
        literal.shape.dims[literal.shape.rank++] = item.list->values.count;
        if (!item.list->values.count)
            return tensor_empty(py);
    }
    Step step = step_begin_on(py, call, (Argument){0});
    float *values = literal.next = constant_table(py, shape_elements(literal.shape));
    read_literal(py, &literal, 0, data);
    step.element = element ? *element : literal.element;
    return table_result(&step, literal.shape, values);
}

// The variant is true if a tensor is taken as it is, rather than copied.
static Value op_tensor(Python *py, const Call *call) {
    Argument dtype = py_argument(call, "dtype"), like = py_argument(call, "input");
    Value data = py_known(py, py_argument(call, "data").value);
    Element element = like.name ? tensor_argument(py, like)->element : ELEMENT_FLOAT;
    bool is_given = torch_element(py, dtype, &element) || like.name;
    if (!tensor_data(py, data))
        return from_literal(py, call, data, is_given ? &element : NULL);
    if (!VARIANT)
        data = py_call_method(py, py_call_method(py, data, "detach", NULL, 0), "clone", NULL, 0);
    return is_none(dtype.value) ? data : py_call_method(py, data, "to", &dtype.value, 1);
}

Value tensor_new(Python *py, const Call *call) {
    ValueList given = ARG(0).list->values;
    Element element = VARIANT;
    if (!given.count)
        return tensor_empty(py);
    Value first =
        given.items[0].kind == VALUE_SYMBOL ? given.items[0] : py_known(py, given.items[0]);
    if (tensor_data(py, first))
        return py_call_method(py, first, (const char *[]){"float", "long", "bool"}[element], NULL,
                              0);
    if (!py_is_whole(first) && py_type(py, first) != torch_of(py)->size)
        return from_literal(py, call, first, &element);
    Step step = step_begin_on(py, call, (Argument){0});
    step.element = element;
    return made(&step, read_sizes(py, ARG(0)), (InitStep){.kind = INIT_CONSTANT});
}

static Value progression(Python *py, const Call *call, double first, double stride, double count,
                         Element element) {
    if (!(count >= 1))
        return tensor_empty(py);
    Step step = step_begin_on(py, call, (Argument){0});
    int64_t length = (int64_t)fmin(count, MAX_ELEMENTS);
    float *values = constant_table(py, length);
    for (int64_t at = 0; at < length; at++)
        values[at] = (float)(first + stride * (double)at);
    step.element = element;
    torch_element(py, py_argument(call, "dtype"), &step.element);
    return table_result(&step, SHAPE(length), values);
}

static Value op_arange(Python *py, const Call *call) {
    Value bounds[3] = {is_none(ARG(1)) ? INT_VALUE(0) : ARG(0), ARG(!is_none(ARG(1))), ARG(2)};
    double numbers[3];
    bool is_whole = true;
    for (int at = 0; at < 3; at++) {
        if (bounds[at].kind == VALUE_SYMBOL && scalar_uses(bounds[at].symbol->scalar, SCALAR_ROWS))
            return UNKNOWN_VALUE(py_unknown(py, "a range over the batch is not supported; to pick "
                                                "one column of each row, use gather"));
        bounds[at] = py_known(py, tensor_as_number(py, bounds[at]));
        numbers[at] = py_float(py, bounds[at], "a range's bound");
        is_whole &= is_integer(bounds[at]);
    }
    return progression(py, call, numbers[0], numbers[2],
                       ceil((numbers[1] - numbers[0]) / numbers[2]),
                       is_whole ? ELEMENT_WHOLE : ELEMENT_FLOAT);
}

static Value op_linspace(Python *py, const Call *call) {
    double first = py_float(py, ARG(0), "start"), last = py_float(py, ARG(1), "end");
    double count = (double)torch_int(py, py_argument(call, "steps"), 0, MAX_ELEMENTS);
    return progression(py, call, first, (last - first) / fmax(1, count - 1), count, ELEMENT_FLOAT);
}

#define OPTIONS "dtype=None, device=None, requires_grad=False"
#define SIZED "*sizes, size=None, " OPTIONS
#define LIKE "input, *, memory_format=None, " OPTIONS

void torch_install_makers(Python *py) {
    static const NativeRow functions[] = {
        {"empty", SIZED, op_make, FILL_ZEROS},
        {"zeros", SIZED, op_make, FILL_ZEROS},
        {"ones", SIZED, op_make, FILL_ONES},
        {"full", "size, fill_value, *, " OPTIONS, op_make, FILL_VALUE},
        {"rand", SIZED, op_make, FILL_UNIFORM},
        {"randn", SIZED, op_make, FILL_NORMAL},
        {"empty_like", LIKE, op_make, FILL_ZEROS},
        {"zeros_like", LIKE, op_make, FILL_ZEROS},
        {"ones_like", LIKE, op_make, FILL_ONES},
        {"full_like", "input, fill_value, *, " OPTIONS, op_make, FILL_VALUE},
        {"rand_like", LIKE, op_make, FILL_UNIFORM},
        {"randn_like", LIKE, op_make, FILL_NORMAL},
        {"normal", "mean, std, size=None, *, device=None, requires_grad=False", op_normal, 0},
        {"bernoulli", "input", bernoulli, false},
        {"tensor", "data, *, " OPTIONS, op_tensor, false},
        {"as_tensor", "data, dtype=None, device=None", op_tensor, true},
        {"from_numpy", "data", op_tensor, true},
        {"arange", "start=0, end=None, step=1, *, " OPTIONS, op_arange, 0},
        {"linspace", "start, end, steps, *, " OPTIONS, op_linspace, 0},
    };
    static const NativeRow types[] = {
        {"FloatTensor", "*given", tensor_new, ELEMENT_FLOAT},
        {"LongTensor", "*given", tensor_new, ELEMENT_WHOLE},
        {"IntTensor", "*given", tensor_new, ELEMENT_WHOLE},
        {"BoolTensor", "*given", tensor_new, ELEMENT_BOOL},
    };
    static const NativeRow methods[] = {
        {"new_empty", "input, " SIZED, op_make, FILL_ZEROS},
        {"new_zeros", "input, " SIZED, op_make, FILL_ZEROS},
        {"new_ones", "input, " SIZED, op_make, FILL_ONES},
        {"new_full", "input, size, fill_value, *, " OPTIONS, op_make, FILL_VALUE},
        {"new", "input, " SIZED, op_make, FILL_ZEROS},
        {"new_tensor", "input, data, *, " OPTIONS, op_tensor, false},
        {"zero_", "input", op_fill, FILL_ZEROS},
        {"fill_", "input, value", op_fill, FILL_VALUE},
        {"uniform_", "input, low=0.0, to=1.0", op_fill, FILL_UNIFORM},
        {"normal_", "input, mean=0.0, std=1.0", op_fill, FILL_NORMAL},
        {"bernoulli_", "input, p=0.5", op_fill, FILL_BERNOULLI},
        {"bernoulli", "input", bernoulli, false},
    };
    DEFINE_OPS(py, IN_TORCH, functions);
    DEFINE_OPS(py, IN_TORCH, types);
    PY_DEFINE(py, py_native_module(py, "torch.cuda"), types, NATIVE_PURE);
    DEFINE_OPS(py, AS_METHOD, methods);
    torch_of(py)->tensor->constructor = py_native(py, &types[0], NATIVE_PURE);
}
