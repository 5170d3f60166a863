// The algebra of layouts: when two are the same, and how one carries over to another shape.
#ifndef GRADCC_IR_LAYOUT_H
#define GRADCC_IR_LAYOUT_H

#include "ir/graph.h"

Layout plain_layout(Shape shape);
bool layout_is_plain(Layout layout);
bool layout_equal(Layout a, Layout b);
// Whether all that it does is to store matrices of `width` by `height` as `height` by `width`.
bool layout_transposes(Layout layout, int64_t *height, int64_t *width);
Shape stored_shape(Layout layout);
// Where element `stored` of a tensor in that layout is in the plain order.
int64_t plain_index(Layout layout, int64_t stored);

// An axis of some shape, or one of the digits of its index.
typedef struct {
    int axis;
    int64_t size, stride; // the stride is in steps of the axis
} Factor;

// A layout in terms of a shape's axes, from the outermost in. Each axis has at least one factor.
// Channels-last pixels, seen as [N,G,C/G*H*W], are N, H*W of axis 2, G, and C/G of axis 2.
typedef struct {
    int count;
    Factor items[MAX_RANK];
} Factors;

// False if the layout cuts across the shape's axes.
bool factor_layout(Layout layout, Shape shape, Factors *factors);
// The same, but the plain order if it does.
Factors factors_or_plain(Layout layout, Shape shape);
// The layout of `shape` in the same order. Against the shape that was factored, any axis may have
// shrunk to 1, and an axis with one factor may have any size.
Layout layout_from(Factors factors, Shape shape);
// Axis i becomes axis names[i].
Factors rename_axes(Factors factors, const int *names);
// Makes `axis` one factor, where its innermost was, and returns its position.
int gather_axis(Factors *factors, int axis);
// The permute that takes factors of `wanted.split` to the order of `wanted`.
void order_for(Factors factors, Layout wanted, int *order);

void invert_order(const int *order, int rank, int *inverse);

#endif
