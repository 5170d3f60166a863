// Linear layers and matrix products.
#include "frontend/torch/ops.h"

static _Noreturn void refuse_features(const Step *step, int64_t expected) {
    Shape shape = step->x->shape;
    int64_t received = shape.rank > shape.batched ? shape.dims[shape.rank - 1] : 1;
    Failure *failure = step_failure(step, "%s expects %lld input features but receives %lld",
                                    step->name, (long long)expected, (long long)received);
    if (shape.rank <= shape.batched)
        step_fail(step, failure, NULL, "give each sample a dimension: x.view(-1, 1)");
    int64_t flat = shape_product(shape, 1, shape.rank);
    if (shape.rank <= 2 || (shape.rank == 3 && flat != expected))
        step_suggest_size(step, failure, "", "in_features", received);
    if (flat != expected)
        step_suggest_size(step, failure, "flatten its input with x.flatten(1), and ", "in_features",
                          flat);
    const Trail *trail = step->tensor->trail;
    if (trail && !trail->previous)
        step_fail(step, failure, NULL, "flatten its input with x.flatten(1), or pass --input %lld",
                  (long long)flat);
    step_fail(step, failure, NULL, "flatten its input with x.flatten(1)");
}

static Value op_linear(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    Shape shape = step.x->shape;
    if (shape.batched && shape.rank > 1 && step.tensor->batch_axis == tensor_rank(step.tensor) - 1)
        step_refuse_mixing(&step, NULL, "put the features last");
    layer_materialise(&step, "in_features", shape_columns(shape), 1, shape_columns(shape));
    Node *weight = step_weight(&step, "weight", 2);
    if (shape.rank <= shape.batched || shape.dims[shape.rank - 1] != weight->shape.dims[1])
        refuse_features(&step, weight->shape.dims[1]);
    return step_result(&step, step_add_bias(&step, build_linear(step.graph, step.x, weight)),
                       false);
}

// The variant is true for a lazy layer.
static Value linear_init(Python *py, const Call *call) {
    layer_init(py, call);
    int64_t inputs = VARIANT ? 1 : layer_size(py, call, "in_features");
    int64_t outputs = layer_size(py, call, "out_features");
    return layer_add_weights(py, call, SHAPE(outputs, inputs), outputs, VARIANT);
}

// Takes off a permute that swaps the last two axes.
static bool strip_transpose(Node **x) {
    int rank = (*x)->shape.rank;
    bool is_transposed = (*x)->op == OP_PERMUTE && (*x)->attr.order[rank - 1] == rank - 2;
    for (int axis = 0; axis < rank - 2; axis++)
        is_transposed &= (*x)->attr.order[axis] == axis;
    if (is_transposed)
        *x = (*x)->operands[0];
    return is_transposed;
}

static TensorData transposed(Python *py, TensorData tensor) {
    return view_transpose(py, tensor, tensor_rank(&tensor) - 2, tensor_rank(&tensor) - 1);
}

static TensorData holding(Python *py, Node *node, Sizes sizes) {
    TensorData tensor = tensor_holding(py, node);
    tensor_place_batch(&tensor, sizes);
    return tensor;
}

static TensorData times_matrix(const Step *step, TensorData rows, TensorData matrix) {
    Python *py = step->py;
    Sizes sizes = tensor_sizes(&rows);
    Node *a = tensor_node(py, &rows), *b = tensor_node(py, &matrix);
    sizes.dims[sizes.rank - 1] = b->shape.dims[1];
    bool is_transposed = strip_transpose(&b);
    return holding(py, build_matmul(step->graph, a, false, b, is_transposed), sizes);
}

static Sizes leading_sizes(const TensorData *tensor) {
    Sizes sizes = tensor_sizes(tensor);
    sizes.rank -= 2;
    return sizes;
}

static Node *spread(Python *py, TensorData tensor, Sizes leading) {
    Sizes own = tensor_sizes(&tensor);
    leading.dims[leading.rank++] = own.dims[own.rank - 2];
    leading.dims[leading.rank++] = own.dims[own.rank - 1];
    tensor = view_expand(py, tensor, leading);
    return tensor_node(py, &tensor);
}

// Both have at least two axes, and the same length to sum over.
static TensorData product(const Step *step, TensorData a, TensorData b, const TensorData *other) {
    Python *py = step->py;
    if (b.shape.rank == 2 && !b.shape.batched)
        return times_matrix(step, a, b);
    if (a.shape.rank == 2 && !a.shape.batched)
        return transposed(py, times_matrix(step, transposed(py, b), transposed(py, a)));
    if ((a.shape.batched && a.batch_axis >= tensor_rank(&a) - 2) ||
        (b.shape.batched && b.batch_axis >= tensor_rank(&b) - 2))
        step_refuse_mixing(step, NULL, "keep the batch out of the last two dimensions");
    Sizes sizes = step_broadcast(step, leading_sizes(&a), other, leading_sizes(&b));
    Node *x = spread(py, a, sizes), *y = spread(py, b, sizes);
    sizes.dims[sizes.rank++] = x->shape.dims[x->shape.rank - 2];
    sizes.dims[sizes.rank++] = y->shape.dims[y->shape.rank - 1];
    bool x_transposed = strip_transpose(&x), y_transposed = strip_transpose(&y);
    return holding(py, build_batch_matmul(step->graph, x, x_transposed, y, y_transposed), sizes);
}

static Value op_matmul(Python *py, const Call *call) {
    Step step = step_begin_anywhere(py, call);
    step_operand(&step, py_argument(call, "other"));
    const TensorData *other = tensor_data(py, ARG(1));
    Sizes left = tensor_sizes(step.tensor), right = tensor_sizes(other);
    int64_t depth = left.rank ? left.dims[left.rank - 1] : -1;
    if (!left.rank || !right.rank || depth != right.dims[right.rank > 1 ? right.rank - 2 : 0]) {
        Failure *failure = step_failure(&step, "%s cannot multiply %s by %s", step.name,
                                        sizes_text(py, left), sizes_text(py, right));
        trail_note(py, failure, other->trail);
        step_fail(&step, failure, NULL, "give the first as many columns as the second has rows");
    }
    if (depth == BATCH_SIZE)
        step_refuse_mixing(&step, NULL, "keep the batch out of the dimension that is summed");
    TensorData a = view_reshape(py, *step.tensor, left.rank > 1 ? left : sizes_with_rank(left, 2));
    TensorData b = view_reshape(py, *other, right.rank > 1 ? right : sizes_insert(py, right, 1, 1));
    TensorData result = product(&step, a, b, other);
    Sizes sizes = tensor_sizes(&result);
    if (left.rank == 1)
        sizes = sizes_remove(sizes, sizes.rank - 2);
    sizes.rank -= right.rank == 1;
    if (!step.x->shape.batched)
        step.tensor = tensor_data(py, ARG(1)); // the trail follows the samples
    return step_result_as(&step, tensor_node(py, &result), sizes);
}

void torch_install_products(Python *py) {
    static const LayerRow layers[] = {
        LAYER("Linear", "in_features, out_features, bias=True, device=None, dtype=None",
              linear_init, op_linear, false)};
    static const LayerRow lazy[] = {LAYER("LazyLinear",
                                          "out_features, bias=True, device=None, dtype=None",
                                          linear_init, op_linear, true)};
    static const NativeRow reset = {"reset_parameters", "self", layer_reset_weights, 0};
    static const NativeRow functional[] = {{"linear", "input, weight, bias=None", op_linear, 0}};
    static const NativeRow shared[] = {
        {"matmul", "input, other", op_matmul, 0}, {"mm", "input, other", op_matmul, 0},
        {"bmm", "input, other", op_matmul, 0},    {"mv", "input, other", op_matmul, 0},
        {"dot", "input, other", op_matmul, 0},
    };
    static const NativeRow methods[] = {{"__matmul__", "input, other", op_matmul, 0}};
    DEFINE_LAYERS(py, layer_base(py, "linear", "_Linear", &reset), layers);
    DEFINE_LAYERS(py, layer_class(py, "Linear"), lazy);
    DEFINE_OPS(py, IN_FUNCTIONAL, functional);
    DEFINE_OPS(py, IN_TORCH | AS_METHOD, shared);
    DEFINE_OPS(py, AS_METHOD, methods);
}
