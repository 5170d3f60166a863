// The permutes that swap the two innermost runs of axes, where a map would load a lane at a time.
#include "backend/cpu/algorithms.h"
#include "ir/layout.h"

#include <string.h>

bool lower_transpose(Lowering *lowering) {
    enum { LONGEST_PIECE = 128, LARGEST_NARROW = 2048 };
    const Node *permute = lowering->stage->anchor;
    Layout layout = {.split = permute->operands[0]->shape};
    memcpy(layout.order, permute->attr.order, sizeof layout.order);
    int64_t height, width;
    if (!layout_transposes(layout, &height, &width))
        return false;
    int lanes = lowering->cpu->lanes;
    bool is_narrow = (2 * height < lanes || 2 * width < lanes) && height * width <= LARGEST_NARROW;
    Routine *routine = start_main(lowering, "transpose", INPUTS("input"));
    int64_t columns = routine->store_columns = is_narrow ? height * width : width;
    routine_define(routine, "MATRICES = %d, HEIGHT = %d, WIDTH = %d, COLUMNS = %d, PIECE = %d",
                   (int)(shape_sample_elements(permute->shape) / (height * width)), (int)height,
                   (int)width, (int)columns,
                   even_block(columns, is_narrow ? LARGEST_NARROW : LONGEST_PIECE, lanes));
    return true;
}
