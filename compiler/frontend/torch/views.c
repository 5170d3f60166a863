// Sizes, and tensors that share another's elements.
#include "frontend/torch/ops.h"

int tensor_rank(const TensorData *tensor) {
    return tensor->shape.rank - tensor->is_folded;
}

int tensor_node_axis(const TensorData *tensor, int axis) {
    return axis == tensor->batch_axis ? 0 : axis + (axis < tensor->batch_axis) + tensor->is_folded;
}

Sizes tensor_sizes(const TensorData *tensor) {
    Sizes sizes = {.rank = tensor_rank(tensor),
                   .fold = tensor->is_folded ? tensor->shape.dims[1] : 0};
    for (int axis = 0; axis < sizes.rank; axis++)
        sizes.dims[axis] = tensor->shape.dims[tensor_node_axis(tensor, axis)];
    if (tensor->shape.batched)
        sizes.dims[tensor->batch_axis] = BATCH_SIZE;
    return sizes;
}

void tensor_place_batch(TensorData *tensor, Sizes sizes) {
    int axis = sizes_batch_axis(sizes);
    tensor->batch_axis = axis < 0 ? 0 : axis;
    tensor->is_folded = axis >= 0 && sizes.fold;
}

int sizes_batch_axis(Sizes sizes) {
    int axis = sizes.rank - 1;
    while (axis >= 0 && sizes.dims[axis] != BATCH_SIZE)
        axis--;
    return axis;
}

Sizes sizes_insert(Python *py, Sizes sizes, int axis, int64_t size) {
    if (sizes.rank == MAX_TENSOR_RANK)
        py_refuse(py, "a tensor may have at most %d dimensions; merge some", MAX_TENSOR_RANK);
    for (int at = sizes.rank++; at > axis; at--)
        sizes.dims[at] = sizes.dims[at - 1];
    sizes.dims[axis] = size;
    return sizes;
}

Sizes sizes_remove(Sizes sizes, int axis) {
    sizes.rank--;
    for (int at = axis; at < sizes.rank; at++)
        sizes.dims[at] = sizes.dims[at + 1];
    return sizes;
}

Sizes sizes_with_rank(Sizes sizes, int rank) {
    Sizes result = {.rank = rank, .fold = sizes.fold};
    for (int axis = 0, added = rank - sizes.rank; axis < rank; axis++)
        result.dims[axis] = axis < added ? 1 : sizes.dims[axis - added];
    return result;
}

// The node's shape for `sizes`, with its axes laid out as those of `like`, which is of its rank.
static Shape shape_like(Python *py, Sizes sizes, Sizes like) {
    TensorData tensor = {0};
    tensor_place_batch(&tensor, like);
    if (tensor.is_folded && sizes.rank == MAX_TENSOR_RANK)
        py_refuse(py, "this tensor has too many dimensions; merge some");
    Shape shape = {.rank = sizes.rank + tensor.is_folded, .batched = sizes_batch_axis(sizes) >= 0};
    if (tensor.is_folded)
        shape.dims[1] = shape.batched ? like.fold : 1;
    for (int axis = 0; axis < sizes.rank; axis++)
        shape.dims[tensor_node_axis(&tensor, axis)] =
            sizes.dims[axis] == BATCH_SIZE ? torch_of(py)->graph->batch : sizes.dims[axis];
    return shape;
}

Shape sizes_shape(Python *py, Sizes sizes) {
    return shape_like(py, sizes, sizes);
}

bool sizes_broadcast(Sizes a, Sizes b, Sizes *result, bool *mixes) {
    int rank = a.rank > b.rank ? a.rank : b.rank, batches = 0;
    *result = a = sizes_with_rank(a, rank);
    b = sizes_with_rank(b, rank);
    bool a_batched = sizes_batch_axis(a) >= 0, b_batched = sizes_batch_axis(b) >= 0;
    result->fold = a_batched ? a.fold : b.fold;
    *mixes = a_batched && b_batched && a.fold != b.fold;
    for (int axis = 0; axis < rank; axis++) {
        int64_t x = a.dims[axis], y = b.dims[axis];
        bool clash = x != y && x != 1 && y != 1;
        if (clash && x != BATCH_SIZE && y != BATCH_SIZE)
            return *mixes = false;
        result->dims[axis] = x == 1 ? y : x;
        batches += result->dims[axis] == BATCH_SIZE;
        *mixes |= clash || batches > 1;
    }
    return !*mixes;
}

const char *sizes_text(Python *py, Sizes sizes) {
    Shape shape = {.rank = sizes.rank};
    int64_t rows = torch_of(py)->graph->batch * (sizes.fold ? sizes.fold : 1);
    for (int axis = 0; axis < sizes.rank; axis++)
        shape.dims[axis] = sizes.dims[axis] == BATCH_SIZE ? rows : sizes.dims[axis];
    return shape_text(py->arena, shape);
}

Node *tensor_node_for(Python *py, TensorData *tensor, Sizes sizes) {
    Node *node = tensor_node(py, tensor);
    int batch_axis = sizes_batch_axis(sizes);
    if (!node->shape.batched && (batch_axis <= 0 || !node->shape.rank))
        return node;
    Sizes padded = sizes_with_rank(tensor_sizes(tensor), sizes.rank);
    return build_reshape(torch_of(py)->graph, node, shape_like(py, padded, sizes));
}

// The strides of the same elements in another shape. False if there are none.
static bool restride(Shape from, const int64_t *from_strides, Shape to, int64_t *strides) {
    int64_t left = 1, stride = 1; // of the evenly spaced run that is being divided up
    for (int at = to.rank - 1, axis = from.rank; at >= 0; at--) {
        while (left % to.dims[at] && axis > 0) {
            if (from.dims[--axis] == 1)
                continue;
            if (left == 1)
                stride = from_strides[axis];
            else if (from_strides[axis] != stride * left)
                return false;
            left *= from.dims[axis];
        }
        strides[at] = stride;
        stride *= to.dims[at];
        left /= to.dims[at];
    }
    return true;
}

static bool strides_as(const TensorData *tensor, Shape shape, int64_t *strides) {
    const Derivation *derivation = tensor->storage->derivation;
    return derivation ? restride(derivation->recipe.shape, derivation->strides, shape, strides)
                      : restride(SHAPE(shape_elements(shape)), (int64_t[]){1}, shape, strides);
}

bool tensor_is_contiguous(const TensorData *tensor) {
    int64_t stride;
    return !tensor->batch_axis &&
           strides_as(tensor, SHAPE(shape_elements(tensor->shape)), &stride) && stride == 1;
}

static TensorData as_view(TensorData tensor, Shape shape) {
    if (tensor.kind == TENSOR_PARAMETER || tensor.kind == TENSOR_BUFFER)
        tensor.kind = TENSOR_PLAIN;
    tensor.shape = shape;
    tensor.reshaped = NULL;
    return tensor;
}

TensorData view_reshape(Python *py, TensorData tensor, Sizes sizes) {
    Shape shape = sizes_shape(py, sizes);
    int64_t strides[MAX_RANK];
    if (!strides_as(&tensor, shape, strides))
        tensor.storage = tensor_holding(py, tensor_node(py, &tensor)).storage;
    tensor_place_batch(&tensor, sizes);
    return as_view(tensor, shape);
}

// The strides are the base's, for the caller to adjust.
static TensorData derived(Python *py, TensorData base, Node recipe, int64_t **strides) {
    Derivation *derivation = NEW(py->arena, Derivation);
    *derivation = (Derivation){.base = base, .recipe = recipe};
    strides_as(&base, base.shape, derivation->strides);
    *strides = derivation->strides;
    base.storage = NEW(py->arena, Storage);
    *base.storage = (Storage){.derivation = derivation, .definition = py->at.span};
    return as_view(base, recipe.shape);
}

TensorData view_permute(Python *py, TensorData tensor, const int *order) {
    Node recipe = {.op = OP_PERMUTE};
    int rank = tensor_rank(&tensor), next = tensor.shape.batched + tensor.is_folded, batch_axis = 0;
    recipe.attr.order[1] = tensor.is_folded;
    bool moves = false;
    for (int axis = 0; axis < rank; axis++) {
        int source = tensor_node_axis(&tensor, order[axis]);
        if (tensor.shape.batched && source == 0) {
            batch_axis = axis;
            continue;
        }
        moves |= source != next;
        recipe.attr.order[next++] = source;
    }
    recipe.shape = shape_permute(tensor.shape, recipe.attr.order);
    TensorData view = as_view(tensor, recipe.shape);
    if (moves) {
        int64_t *strides, before[MAX_RANK];
        view = derived(py, tensor, recipe, &strides);
        strides_as(&tensor, tensor.shape, before);
        for (int axis = 0; axis < tensor.shape.rank; axis++)
            strides[axis] = before[recipe.attr.order[axis]];
    }
    view.batch_axis = batch_axis;
    return view;
}

TensorData view_transpose(Python *py, TensorData tensor, int a, int b) {
    int order[MAX_RANK] = {0};
    for (int axis = 0; axis < tensor.shape.rank; axis++)
        order[axis] = axis == a ? b : axis == b ? a : axis;
    return view_permute(py, tensor, order);
}

TensorData view_slice(Python *py, TensorData tensor, int axis, int64_t start, int64_t step,
                      int64_t length) {
    axis = tensor_node_axis(&tensor, axis);
    if (length == tensor.shape.dims[axis])
        return as_view(tensor, tensor.shape);
    step = length == 1 ? 1 : step;
    Node recipe = {.op = OP_SLICE,
                   .shape = tensor.shape,
                   .attr = {.axis = axis, .start = start, .step = step}};
    recipe.shape.dims[axis] = length;
    int64_t *strides;
    TensorData view = derived(py, tensor, recipe, &strides);
    strides[axis] *= step;
    return view;
}

TensorData view_expand(Python *py, TensorData tensor, Sizes sizes) {
    Shape shape = sizes_shape(py, sizes);
    torch_check_size(py, shape, "the expanded tensor");
    Sizes padded = sizes_with_rank(tensor_sizes(&tensor), sizes.rank);
    tensor = as_view(tensor, shape_like(py, padded, sizes));
    tensor_place_batch(&tensor, sizes);
    if (shape_equal(tensor.shape, shape))
        return tensor;
    int64_t *strides;
    TensorData view = derived(py, tensor, (Node){.op = OP_COPY, .shape = shape}, &strides);
    for (int axis = 0; axis < shape.rank; axis++)
        strides[axis] *= tensor.shape.dims[axis] == shape.dims[axis];
    return view;
}
