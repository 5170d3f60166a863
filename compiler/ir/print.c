#include "ir/print.h"

#include <inttypes.h>
#include <string.h>

const char *result_name(ResultKind kind) {
    static const char *const names[] = {"outputs", "loss", "correct"};
    return names[kind];
}

const char *symbolic_shape_text(Arena *arena, Shape shape) {
    const char *text = shape_text(arena, shape);
    return shape.batched ? arena_printf(arena, "[N%s", text + strcspn(text, ",]")) : text;
}

static void print_pair(Text *out, const char *name, const int pair[2], int usual) {
    if (pair[0] != usual || pair[1] != usual)
        text_printf(out, " %s=%dx%d", name, pair[0], pair[1]);
}

static void print_attributes(Text *out, const Node *node) {
    const Attributes *attr = &node->attr;
    if (attr->tensor)
        text_printf(out, " %s", attr->tensor->names.count ? attr->tensor->names.items[0] : "?");
    if (attr->scalar)
        text_printf(out, " %s", scalar_text(out->arena, attr->scalar));
    if (node->op == OP_RANDOM)
        text_printf(out, " stream=%d", attr->stream);
    if (node->op == OP_RESULT)
        text_printf(out, " %s", result_name(attr->result));
    for (int axis = 0; node->op == OP_PERMUTE && axis < node->shape.rank; axis++)
        text_printf(out, "%s%d", axis ? "," : " order=", attr->order[axis]);
    if (attr->end_axis)
        text_printf(out, " axes=%d:%d", attr->first_axis, attr->end_axis);
    if (attr->step || node->op == OP_CONCAT)
        text_printf(out, " axis=%d", attr->axis);
    if (attr->step)
        text_printf(out, " start=%" PRId64 " step=%" PRId64, attr->start, attr->step);
    for (int i = 0; i < 2; i++)
        if (attr->transposed[i])
            text_printf(out, " transposed=%d", i);
    if (attr->window.size[0]) {
        print_pair(out, "size", attr->window.size, 0);
        print_pair(out, "stride", attr->window.stride, 1);
        print_pair(out, "padding", attr->window.padding, 0);
        print_pair(out, "dilation", attr->window.dilation, 1);
    }
    if (attr->window.ceil_mode)
        text_puts(out, " ceil_mode");
    if (attr->groups)
        text_printf(out, " groups=%d", attr->groups);
    if (attr->out_last)
        text_puts(out, " out_last");
    if (attr->partial)
        text_puts(out, " partial");
}

const char *graph_text(const Graph *graph) {
    static const char *const dtypes[] = {"", "bool", "u8", "i32"};
    static const char *const phases[] = {"", ", backward", ", update"};
    Text out = {.arena = graph->arena};
    FOR_EACH (node, graph->nodes) {
        text_printf(&out, "%%%d = %s", node->id, op_table[node->op].name);
        for (int i = 0; i < node->operand_count; i++)
            text_printf(&out, " %%%d", node->operands[i]->id);
        print_attributes(&out, node);
        text_printf(&out, " : %s%s  # %s%s\n", dtypes[node->dtype],
                    symbolic_shape_text(graph->arena, node->shape), node->origin->name,
                    phases[node->phase]);
    }
    return text_string(&out);
}
