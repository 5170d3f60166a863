// A LightningModule carries its loss and its optimizer in methods. The class itself is Python, in
// models/library/_lightning.py.
#include "frontend/python/packaged.h"
#include "frontend/reader.h"

// It reads its caller's variables, which Python code could not.
static Value save_hyperparameters(Python *py, const Call *call) {
    const Scope *caller = py->at.scope;
    const char *owner = caller->parent ? caller->parent->class_name : NULL;
    py_call_method(py, ARG(0), "_save_arguments",
                   VALUES(DICT_VALUE(caller->names), owner ? py_str(owner) : NONE, ARG(1), ARG(2)));
    return NONE;
}

void lightning_install(Python *py) {
    static const char *const homes[] = {"pytorch_lightning", "lightning", "lightning.pytorch"};
    static const NativeRow methods[] = {{"save_hyperparameters",
                                         "self, *names, ignore=None, logger=True",
                                         save_hyperparameters, 0}};
    Class *base =
        py_native_class(py, py_native_module(py, "_gradcc"), "Lightning", torch_of(py)->module);
    PY_METHODS(py, base, methods, NATIVE_STRICT);
    for (int at = 0; at < COUNT_OF(homes); at++)
        py_lend(py, homes[at], "_lightning", "LightningModule");
}

Outcome lightning_step(Reader *reader, void *data, Value input, Value labels) {
    (void)data;
    Python *py = reader->py;
    Value both = py_call_method(py, reader->model, "_scores_and_loss", VALUES(input, labels));
    ValueList parts = py_collect(py, both);
    return (Outcome){parts.items[0], py_known(py, parts.items[1])};
}

static void try_step(Python *py, void *argument) {
    (void)py;
    Reader *reader = argument;
    model_trace_graph(reader, &reader->train, true, lightning_step, NULL);
}

void lightning_read(Reader *reader) {
    Python *py = reader->py;
    const Value *base = dict_find_name(py, py_native_module(py, "_gradcc"), "Lightning");
    if (!py_is_instance(reader->model, base->type))
        return;
    py->at.span = reader->model.instance->definition;
    py_call_method(py, reader->model, "_name_recipe", VALUES(DICT_VALUE(py->main->names)));
    if (!py_class_attribute(py, reader->model.object->type, "training_step"))
        return;
    // Where only the model is needed, a step that cannot be followed must fail here.
    Failure *failure = py->tolerant ? py_attempt(py, try_step, reader) : NULL;
    if (failure) {
        py_call_method(py, reader->model, "_stop_recording", NULL, 0);
        py_throw(py, failure);
    }
    reader->uses_training_step = true;
    recipe_line(reader, "loss", false, "training_step's");
}
