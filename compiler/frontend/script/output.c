// Which of a model's several outputs is its prediction.
#include "frontend/script/training.h"

// Marks, by id, what `node` is computed from; not the node itself.
static void mark_inputs(const Graph *graph, const Node *node, bool *marked) {
    for (int id = node->id; id >= 0; id--) {
        const Node *user = graph->nodes.items[id];
        for (int at = 0; (user == node || marked[id]) && at < user->operand_count; at++)
            marked[user->operands[at]->id] = true;
    }
}

Value choose_prediction(Python *py, Value outputs, Value loss) {
    if (outputs.kind == VALUE_DICT)
        outputs = py_call_method(py, outputs, "values", NULL, 0);
    if ((!is_sequence(outputs) && outputs.kind != VALUE_VIEW) || !tensor_data(py, loss))
        return outputs;
    ValueList all = py_collect(py, outputs), parts = {0};
    NodeList nodes = {0};
    FOR_EACH (part, all) {
        TensorData *tensor = tensor_data(py, part);
        if (!tensor || !tensor->shape.batched)
            continue;
        PUSH(py->arena, parts, part);
        PUSH(py->arena, nodes, node_base(tensor_node(py, tensor)));
    }
    const Node *total = tensor_node(py, tensor_data(py, loss));
    const Graph *graph = torch_of(py)->graph;
    bool *is_trained = NEW_ARRAY(py->arena, bool, graph->nodes.count);
    bool *is_inner = NEW_ARRAY(py->arena, bool, graph->nodes.count);
    mark_inputs(graph, total, is_trained);
    FOR_EACH (node, nodes)
        if (is_trained[node->id])
            mark_inputs(graph, node, is_inner);
    for (int at = 0; at < nodes.count; at++)
        if (is_trained[nodes.items[at]->id] && !is_inner[nodes.items[at]->id])
            return parts.items[at];
    return outputs;
}
