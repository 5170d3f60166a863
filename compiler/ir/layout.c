#include "ir/layout.h"

#include <string.h>

Layout plain_layout(Shape shape) {
    Layout layout = {.split = shape};
    for (int axis = 0; axis < shape.rank; axis++)
        layout.order[axis] = axis;
    return layout;
}

static int64_t axis_stride(Shape shape, int axis) {
    return shape_product(shape, axis + 1, shape.rank);
}

// A layout as loops over a sample from the outermost in, each with its stride in the plain order.
// Loops are merged where they can be, so that equal layouts give equal loops.
typedef struct {
    int count;
    int64_t sizes[MAX_RANK], strides[MAX_RANK];
} Loops;

static Loops loops_of(Layout layout) {
    Loops loops = {0};
    for (int i = layout.split.batched; i < layout.split.rank; i++) {
        int axis = layout.order[i];
        int64_t size = layout.split.dims[axis], stride = axis_stride(layout.split, axis);
        if (size == 1)
            continue;
        if (loops.count && loops.strides[loops.count - 1] == size * stride)
            size *= loops.sizes[--loops.count];
        loops.sizes[loops.count] = size;
        loops.strides[loops.count++] = stride;
    }
    return loops;
}

bool layout_is_plain(Layout layout) {
    return loops_of(layout).count <= 1;
}

bool layout_equal(Layout a, Layout b) {
    Loops x = loops_of(a), y = loops_of(b);
    if (x.count <= 1 && y.count <= 1)
        return true;
    for (int i = 0; i < x.count && x.count == y.count; i++)
        if (x.sizes[i] != y.sizes[i] || x.strides[i] != y.strides[i])
            return false;
    return x.count == y.count;
}

bool layout_transposes(Layout layout, int64_t *height, int64_t *width) {
    Loops loops = loops_of(layout);
    if (loops.count != 2 && loops.count != 3)
        return false;
    *height = loops.sizes[loops.count - 2];
    *width = loops.sizes[loops.count - 1];
    return loops.strides[loops.count - 2] == 1 && loops.strides[loops.count - 1] == *height;
}

Shape stored_shape(Layout layout) {
    return shape_permute(layout.split, layout.order);
}

int64_t plain_index(Layout layout, int64_t stored) {
    int64_t index = 0;
    for (int i = layout.split.rank - 1; i >= 0; i--) {
        int axis = layout.order[i];
        index += stored % layout.split.dims[axis] * axis_stride(layout.split, axis);
        stored /= layout.split.dims[axis];
    }
    return index;
}

static bool insert_factor(Factors *factors, int position, Factor factor) {
    if (factors->count == MAX_RANK)
        return false;
    Factor *at = factors->items + position;
    memmove(at + 1, at, (size_t)(factors->count++ - position) * sizeof(Factor));
    *at = factor;
    return true;
}

// Cuts a loop at the ends of the shape's axes.
static bool append_loop(Factors *factors, Shape shape, int64_t size, int64_t stride) {
    for (int axis = shape.batched; axis < shape.rank; axis++) {
        int64_t unit = axis_stride(shape, axis), end = unit * shape.dims[axis];
        int64_t low = stride > unit ? stride : unit;
        int64_t high = size * stride < end ? size * stride : end;
        if (low >= high)
            continue;
        if (low % unit || low % stride || high % low || end % high || size * stride % high ||
            !insert_factor(factors, factors->count, (Factor){axis, high / low, low / unit}))
            return false;
    }
    return true;
}

// An axis that no loop runs over follows the axis before it, in case it grows.
static bool add_unit_axis(Factors *factors, int axis) {
    int position = 0;
    for (int i = 0; i < factors->count; i++)
        if (factors->items[i].axis == axis - 1 && factors->items[i].stride == 1)
            position = i + 1;
    return insert_factor(factors, position, (Factor){axis, 1, 1});
}

bool factor_layout(Layout layout, Shape shape, Factors *factors) {
    *factors = (Factors){0};
    if (shape_equal(layout.split, shape)) {
        for (int i = 0; i < shape.rank; i++)
            insert_factor(factors, i, (Factor){layout.order[i], shape.dims[layout.order[i]], 1});
        return true;
    }
    Loops loops = loops_of(layout);
    for (int i = 0; i < loops.count; i++)
        if (!append_loop(factors, shape, loops.sizes[i], loops.strides[i]))
            return false;
    for (int axis = 0; axis < shape.rank; axis++)
        if ((shape.dims[axis] == 1 || axis < shape.batched) && !add_unit_axis(factors, axis))
            return false;
    return true;
}

Factors factors_or_plain(Layout layout, Shape shape) {
    Factors factors;
    if (!factor_layout(layout, shape, &factors))
        factor_layout(plain_layout(shape), shape, &factors);
    return factors;
}

// How many factors come before the one at `position` in the plain order.
static int plain_position(Factors factors, int position) {
    Factor own = factors.items[position];
    int before = 0;
    for (int i = 0; i < factors.count; i++) {
        Factor other = factors.items[i];
        before += other.axis < own.axis || (other.axis == own.axis && other.stride > own.stride);
    }
    return before;
}

Layout layout_from(Factors factors, Shape shape) {
    int per_axis[MAX_RANK] = {0};
    for (int i = 0; i < factors.count; i++)
        per_axis[factors.items[i].axis]++;
    Layout layout = {.split = {.rank = factors.count, .batched = shape.batched}};
    for (int i = 0; i < factors.count; i++) {
        Factor factor = factors.items[i];
        int64_t whole = shape.dims[factor.axis];
        layout.order[i] = plain_position(factors, i);
        layout.split.dims[layout.order[i]] =
            whole == 1 || per_axis[factor.axis] == 1 ? whole : factor.size;
    }
    return layout;
}

Factors rename_axes(Factors factors, const int *names) {
    for (int i = 0; i < factors.count; i++)
        factors.items[i].axis = names[factors.items[i].axis];
    return factors;
}

int gather_axis(Factors *factors, int axis) {
    Factors rest = {0};
    Factor whole = {axis, 1, 1};
    int position = 0;
    for (int i = 0; i < factors->count; i++) {
        if (factors->items[i].axis == axis) {
            whole.size *= factors->items[i].size;
            position = rest.count;
        } else {
            rest.items[rest.count++] = factors->items[i];
        }
    }
    insert_factor(&rest, position, whole);
    *factors = rest;
    return position;
}

void order_for(Factors factors, Layout wanted, int *order) {
    int stored_axis[MAX_RANK] = {0};
    invert_order(wanted.order, wanted.split.rank, stored_axis);
    factors = rename_axes(factors, stored_axis);
    for (int i = 0; i < factors.count; i++)
        order[plain_position(factors, i)] = i;
}

void invert_order(const int *order, int rank, int *inverse) {
    for (int axis = 0; axis < rank; axis++)
        inverse[order[axis]] = axis;
}
