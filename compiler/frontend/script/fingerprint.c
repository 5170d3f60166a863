// Digests of what a loss depends on. While the digest stays the same, so does the graph, and a
// script of many epochs need not be traced for each.
#include "frontend/script/training.h"

static uint64_t stir(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0xFF51AFD7ED558CCD);
    return hash ^ (hash >> 32);
}

static uint64_t digest(Python *py, uint64_t hash, Value value);

static uint64_t digest_dict(Python *py, uint64_t hash, const Dict *dict) {
    hash = stir(hash, dict->object.lost != NULL);
    FOR_EACH_ENTRY(entry, dict)
    hash = digest(py, stir(hash, entry.hash), entry.value);
    return hash;
}

static uint64_t digest_object(Python *py, uint64_t hash, Value value) {
    if (is_sequence(value) || value.kind == VALUE_SLICE) {
        FOR_EACH (item, value.list->values)
            hash = digest(py, hash, item);
        return stir(hash, (uint64_t)value.list->values.count);
    }
    if (value.kind == VALUE_DICT || value.kind == VALUE_SET)
        return digest_dict(py, hash, value.dict);
    if (value.kind == VALUE_CLASS) {
        FOR_EACH (type, value.type->mro)
            hash = type == value.type ? digest_dict(py, hash, type->attributes)
                                      : digest(py, hash, CLASS_VALUE(type));
        return hash;
    }
    if (value.kind != VALUE_INSTANCE)
        return hash;
    const TensorData *tensor = tensor_data(py, value);
    if (tensor)
        return stir(hash, tensor->storage->stored && tensor->storage->stored->requires_grad);
    return digest_dict(py, digest(py, hash, CLASS_VALUE(value.object->type)),
                       value.instance->attributes);
}

static uint64_t digest(Python *py, uint64_t hash, Value value) {
    value = py_current(value);
    hash = stir(hash, value.kind);
    if (term_of(value)) // its place among the terms, if it is one of them
        return stir(hash, (uint64_t)term_of(value)->last_use);
    if (is_unknown(value) || value.kind <= VALUE_NOT_IMPLEMENTED)
        return hash;
    if (value.kind == VALUE_STR) {
        for (int at = 0; at < value.length; at++)
            hash = stir(hash, (unsigned char)value.text[at]);
        return hash;
    }
    if (value.kind == VALUE_BOUND) {
        FOR_EACH (argument, value.bound->arguments)
            hash = digest(py, hash, argument.value);
        return digest(py, hash, value.bound->callee);
    }
    // A loop may make these anew each time, so only their contents count.
    if (!is_sequence(value) && value.kind != VALUE_SLICE && value.kind != VALUE_DICT &&
        !py_is_instance(value, torch_of(py)->module) &&
        !py_is_instance(value, torch_of(py)->loader))
        hash = stir(hash, (uint64_t)value.integer);
    if (!is_object(value))
        return hash;
    if (value.object->visited == py->searches && value.kind != VALUE_TUPLE)
        return stir(hash, (uint64_t)value.object->birth);
    value.object->visited = py->searches;
    py_enter(py);
    py->steps--; // this is the compiler's work, not the file's
    hash = digest_object(py, hash, value);
    py_leave(py);
    return hash;
}

uint64_t fingerprint_value(Python *py, uint64_t hash, Value value) {
    py->searches++;
    return digest(py, hash, value);
}

uint64_t fingerprint_terms(Python *py, TermList terms, const ReadLog *reads) {
    uint64_t hash = 0;
    py->searches++;
    for (int at = 0; at < terms.count; at++) {
        Term *term = terms.items[at];
        const Operation *operation = &term->operation;
        term->last_use = at;
        hash = stir(stir(stir(stir(hash, term->leaf), term->no_grad), operation->kind),
                    (uint64_t)operation->op);
        hash = digest(py, digest(py, hash, operation->first), operation->second);
        FOR_EACH (argument, operation->arguments)
            hash = digest(py, digest(py, hash, py_str(argument.name ? argument.name : "")),
                          argument.value);
    }
    FOR_EACH (read, reads->names) {
        const Value *value = dict_find_name(py, read.names, read.name);
        hash = digest(py, stir(hash, read.names->object.lost != NULL), value ? *value : NONE);
    }
    return hash;
}
