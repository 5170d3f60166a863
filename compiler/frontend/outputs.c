// For a file with no loop: which of a model's several results holds the scores.
#include "frontend/reader.h"

#include <string.h>

typedef struct {
    Value key;
    const Node *node;
    bool *needs; // by node id
    int weights; // how many it is computed from
} Output;

typedef LIST(Output) OutputList;

static int count_weights(Reader *reader, const bool *needs, int node_count) {
    Python *py = reader->py;
    bool *is_counted = NEW_ARRAY(py->arena, bool, reader->program->tensors.count);
    int count = 0;
    for (int id = 0; id < node_count; id++) {
        const Node *node = torch_of(py)->graph->nodes.items[id];
        const Tensor *tensor = needs[id] && node->op == OP_TENSOR ? node->attr.tensor : NULL;
        if (!tensor || tensor->role != ROLE_PARAMETER || !tensor->names.count)
            continue;
        count += !is_counted[tensor->index];
        is_counted[tensor->index] = true;
    }
    return count;
}

static OutputList list_outputs(Python *py, Value results) {
    OutputList outputs = {0};
    ValueList items = py_collect(py, results);
    for (int at = 0; at < items.count; at++) {
        Value key = results.kind == VALUE_DICT ? items.items[at] : INT_VALUE(at);
        TensorData *tensor = tensor_data(py, py_known(py, py_get_item(py, results, key)));
        if (tensor && tensor->shape.batched)
            PUSH(py->arena, outputs, (Output){.key = key, .node = tensor_node(py, tensor)});
    }
    return outputs;
}

// Returns how many weights they have between them.
static int find_needs(Reader *reader, OutputList outputs) {
    Python *py = reader->py;
    NodeList nodes = torch_of(py)->graph->nodes;
    bool *any_needs = NEW_ARRAY(py->arena, bool, nodes.count);
    for (Output *output = outputs.items; output < outputs.items + outputs.count; output++) {
        py_spend(py, nodes.count / 16);
        output->needs = NEW_ARRAY(py->arena, bool, nodes.count);
        output->needs[output->node->id] = true;
        for (int id = output->node->id; id >= 0; id--) {
            any_needs[id] |= output->needs[id];
            for (int i = 0; output->needs[id] && i < nodes.items[id]->operand_count; i++)
                output->needs[nodes.items[id]->operands[i]->id] = true;
        }
        output->weights = count_weights(reader, output->needs, nodes.count);
    }
    return count_weights(reader, any_needs, nodes.count);
}

// The scores need every weight, as features do not. Any other such result must be made from them
// and have their shape, as probabilities do. None if no result is like that.
static Value guess_scores(Reader *reader, Value results) {
    OutputList outputs = list_outputs(reader->py, results);
    if (!outputs.count)
        return NONE;
    int weights = find_needs(reader, outputs);
    Output first = {0};
    FOR_EACH (output, outputs)
        if (output.weights == weights && (!first.node || output.node->id < first.node->id))
            first = output;
    // A result of the input's size may be a reconstruction.
    if (!first.node || first.node->shape.rank > 2 ||
        shape_sample_elements(first.node->shape) == shape_elements(reader->input))
        return NONE;
    FOR_EACH (output, outputs)
        if (output.weights == weights &&
            !(output.needs[first.node->id] && shape_equal(output.node->shape, first.node->shape)))
            return NONE;
    return first.key;
}

static void describe_choice(Reader *reader, Value key, bool is_default) {
    FOR_EACH (line, reader->program->recipe.lines)
        if (!strcmp(line.topic, "output_index"))
            return;
    recipe_line(reader, "output_index", is_default, "%s", py_to_text(reader->py, key, 'r').text);
}

Value model_scores(Reader *reader, Value results) {
    Python *py = reader->py;
    if (results.kind != VALUE_TUPLE && results.kind != VALUE_LIST && results.kind != VALUE_DICT)
        return results;
    Value key;
    bool is_given = script_value(reader, "output_index", &key);
    if (!is_given) {
        // A loss that the file names may be meant for another result, as NLLLoss is.
        key = reader->names_loss ? NONE : guess_scores(reader, results);
        if (is_none(key))
            py_refuse(py,
                      "the model must return one tensor, not %s; say which part holds the scores, "
                      "by its index or key: --set output_index=0",
                      py_describe(py, results));
    }
    key = py_known(py, key);
    Value scores = py_known(py, py_get_item(py, results, key));
    describe_choice(reader, key, !is_given);
    reader->has_several_outputs = true;
    return scores;
}
