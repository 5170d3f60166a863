// What a script may ask of a batch at once, so that it can branch on the answer or size a model by
// it: its type, and the shape of its samples.
#include "frontend/script/training.h"

#include <string.h>

Value batch_of(Python *py, Source *source) {
    Value parts[] = {term_leaf(py, LEAF_INPUT, source->bit),
                     term_leaf(py, LEAF_LABELS, source->bit)};
    for (int at = 0; at < COUNT_OF(parts); at++)
        term_of(parts[at])->source = source;
    return py_sequence(py, VALUE_LIST, parts, COUNT_OF(parts));
}

// The leaf that `value` is, but for its device or type; else null.
static const Term *plain_part(Python *py, Value value) {
    const Term *term = term_of(value);
    while (term && term_of(term->operation.first) &&
           is_one_of(term_callee(py, term), "to cuda cpu float long contiguous"))
        term = term_of(term_of(term->operation.first)->operation.first);
    return term && term->source ? term : NULL;
}

static void read_shape(Python *py, void *argument) {
    Source *source = argument;
    Feed feed = loader_feed(py, source->loader);
    Shape raw;
    feed_shapes(py, &feed, training_of(py)->reader->options->input, &raw, &source->sample);
}

// None if it is not known.
static Value shape_of(Python *py, Value images) {
    const Term *leaf = plain_part(py, images);
    if (!leaf || leaf->leaf != LEAF_INPUT)
        return NONE;
    for (const Mutation *change = training_of(py)->mutations; change; change = change->earlier)
        if (change->target == leaf)
            return NONE;
    Source *source = leaf->source;
    if (!source->sample.rank && py_attempt(py, read_shape, source))
        return NONE;
    Value shape = PY_TUPLE(py, PY_CALL(py, *dict_find_name(py, py->builtins, "len"), images));
    shape.object->type = torch_of(py)->size;
    for (int axis = 0; axis < source->sample.rank; axis++)
        py_append(py, shape, INT_VALUE(source->sample.dims[axis]));
    return shape;
}

// A model's output is taken for a tensor, which the replay then checks.
static bool test_type(Python *py, Value subject, Value types, Value *result) {
    Term *term = term_of(subject);
    if (!term || (!plain_part(py, subject) && is_none(term_module(py, term))))
        return false;
    term->type_test = py->at.span;
    *result = BOOL_VALUE(py_matches_class(py, torch_of(py)->tensor, types));
    return true;
}

bool batch_answer(Python *py, const Operation *operation, Value *result) {
    Value subject = operation->first;
    ArgumentList arguments = operation->arguments;
    const char *name = operation->kind == OPERATION_ATTRIBUTE ? operation->second.text : "";
    if (operation->kind == OPERATION_CALL) {
        if (subject.kind == VALUE_NATIVE && !strcmp(subject.native->row->name, "isinstance"))
            return arguments.count == 2 &&
                   test_type(py, arguments.items[0].value, arguments.items[1].value, result);
        name = term_of(subject) ? subject.unknown->attribute : "";
        if (!is_one_of(name, "size dim") || arguments.count > 1)
            return false;
        subject = term_of(subject)->operation.first;
    } else if (!is_one_of(name, "shape ndim")) {
        return false;
    }
    Value shape = shape_of(py, subject);
    if (is_none(shape))
        return false;
    *result = is_one_of(name, "dim ndim") ? py_length(py, shape)
              : arguments.count           ? py_get_item(py, shape, arguments.items[0].value)
                                          : shape;
    return true;
}
