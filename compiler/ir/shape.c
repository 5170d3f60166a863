#include "ir/shape.h"

#include "support/text.h"

#include <assert.h>
#include <inttypes.h>

int64_t shape_product(Shape shape, int first, int end) {
    int64_t product = 1;
    for (int axis = first; axis < end; axis++)
        if (__builtin_mul_overflow(product, shape.dims[axis], &product))
            return INT64_MAX;
    return product;
}

int64_t shape_elements(Shape shape) {
    return shape_product(shape, 0, shape.rank);
}

int64_t shape_sample_elements(Shape shape) {
    return shape_product(shape, shape.batched, shape.rank);
}

int64_t shape_columns(Shape shape) {
    return shape.rank > shape.batched ? shape.dims[shape.rank - 1] : 1;
}

bool shape_equal(Shape a, Shape b) {
    if (a.rank != b.rank || a.batched != b.batched)
        return false;
    for (int axis = 0; axis < a.rank; axis++)
        if (a.dims[axis] != b.dims[axis])
            return false;
    return true;
}

bool shape_same_size(Shape a, Shape b) {
    return a.batched == b.batched && shape_sample_elements(a) == shape_sample_elements(b);
}

Shape shape_with_rank(Shape shape, int rank) {
    int added = rank - shape.rank;
    assert(added == 0 || (added > 0 && !shape.batched));
    Shape result = {.rank = rank, .batched = shape.batched};
    for (int axis = 0; axis < rank; axis++)
        result.dims[axis] = axis < added ? 1 : shape.dims[axis - added];
    return result;
}

bool shape_broadcast(Shape a, Shape b, Shape *result) {
    int rank = a.rank > b.rank ? a.rank : b.rank;
    if ((a.batched && a.rank < rank) || (b.batched && b.rank < rank))
        return false;
    a = shape_with_rank(a, rank);
    b = shape_with_rank(b, rank);
    if (a.batched != b.batched && (a.batched ? b : a).dims[0] != 1)
        return false;
    *result = (Shape){.rank = rank, .batched = a.batched || b.batched};
    for (int axis = 0; axis < rank; axis++) {
        if (a.dims[axis] != b.dims[axis] && a.dims[axis] != 1 && b.dims[axis] != 1)
            return false;
        result->dims[axis] = a.dims[axis] == 1 ? b.dims[axis] : a.dims[axis];
    }
    return true;
}

Shape shape_permute(Shape shape, const int *order) {
    assert(!shape.batched || order[0] == 0);
    Shape result = shape;
    for (int axis = 0; axis < shape.rank; axis++)
        result.dims[axis] = shape.dims[order[axis]];
    return result;
}

const char *shape_text(Arena *arena, Shape shape) {
    Text text = {.arena = arena};
    text_puts(&text, "[");
    for (int axis = 0; axis < shape.rank; axis++)
        text_printf(&text, "%s%" PRId64, axis ? "," : "", shape.dims[axis]);
    text_puts(&text, "]");
    return text_string(&text);
}
