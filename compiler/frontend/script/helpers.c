// What loops use around the update: progress bars, mixed precision, gradient modes, and sys.exit.
#include "frontend/script/training.h"

static Value bar_init(Python *py, const Call *call) {
    mark_line(py, py->at.span, ROLE_PRINTING);
    py_store_attribute(py, ARG(0), "iterable", ARG(1));
    return NONE;
}

static Value bar_items(Python *py, const Call *call) {
    Value iterable = py_get_attribute(py, ARG(0), "iterable");
    return VARIANT                            ? py_length(py, iterable)
           : is_unknown(py_current(iterable)) ? iterable
                                              : py_iterate(py, iterable);
}

static Value bar_attribute(Python *py, const Call *call) {
    return py_unknown_name(py, arena_printf(py->arena, "tqdm.%s", py_text(py, ARG(1), "the name")),
                           false);
}

static Value bar_over_range(Python *py, const Call *call) {
    ValueList bounds = ARG(1).list->values;
    return PY_CALL(
        py, ARG(0),
        py_call_values(py, CLASS_VALUE(py->types[VALUE_RANGE]), bounds.items, bounds.count));
}

static void install_bars(Python *py) {
    static const NativeRow methods[] = {
        {"__init__", "self, iterable=None, *args, **options", bar_init, 0},
        {"__iter__", "self", bar_items, false},
        {"__len__", "self", bar_items, true},
        {"__enter__", "self", native_first_argument, 0},
        {"__exit__", "self, *exception", native_constant, VALUE_NONE},
        {"__getattr__", "self, name", bar_attribute, 0},
    };
    static const NativeRow over_range = {"trange", "type, /, *bounds, **options", bar_over_range,
                                         0};
    static const char *const modules[] = {
        "tqdm", "tqdm.auto", "tqdm.notebook", "tqdm.autonotebook", "tqdm.std", "tqdm.rich"};
    Class *bar = py_native_class(py, NULL, "tqdm", NULL);
    bar->partial = true;
    PY_METHODS(py, bar, methods, NATIVE_STRICT);
    py_define(py, bar->attributes, "write", py_unknown_name(py, "tqdm.write", false));
    for (int at = 0; at < COUNT_OF(modules); at++) {
        Dict *names = py_native_module(py, modules[at]);
        py_define(py, names, "tqdm", CLASS_VALUE(bar));
        py_define(py, names, "tqdm_notebook", CLASS_VALUE(bar));
        py_define(py, names, "trange",
                  py_bind(py, py_native(py, &over_range, NATIVE_STRICT), CLASS_VALUE(bar), false));
    }
    py_define(py, py_native_module(py, "rich.progress"), "track", CLASS_VALUE(bar));
}

static Value second_argument(Python *py, const Call *call) {
    (void)py;
    return ARG(1);
}

// In float32, scaling by a power of two and back changes nothing.
static Value scaler_step(Python *py, const Call *call) {
    return py_call_method(py, ARG(1), "step", NULL, 0);
}

static Value autocast_init(Python *py, const Call *call) {
    if (ARG(3).kind != VALUE_BOOL || ARG(3).integer)
        training_of(py)->autocast = py->at.span;
    return NONE;
}

static void install_precision(Python *py) {
    static const NativeRow scaler_methods[] = {
        {"__init__", "self, *args, **options", native_constant, VALUE_NONE},
        {"scale", "self, outputs", second_argument, 0},
        {"step", "self, optimizer", scaler_step, 0},
        {"unscale_", "self, optimizer", native_constant, VALUE_NONE},
        {"update", "self", native_constant, VALUE_NONE},
        {"get_scale", "self", native_unknown_data, 0},
        {"state_dict", "self", native_unknown_data, 0},
    };
    static const NativeRow autocast_methods[] = {
        {"__init__", "self, device_type=None, dtype=None, enabled=True, cache_enabled=None",
         autocast_init, 0},
        {"__enter__", "self", native_first_argument, 0},
        {"__exit__", "self, *exception", native_constant, VALUE_NONE},
        {"__call__", "self, function", second_argument, 0},
    };
    static const char *const modules[] = {"torch", "torch.amp", "torch.cuda.amp", "torch.cpu.amp"};
    Class *scaler = py_native_class(py, NULL, "GradScaler", NULL);
    Class *autocast = py_native_class(py, NULL, "autocast", NULL);
    PY_METHODS(py, scaler, scaler_methods, NATIVE_STRICT);
    PY_METHODS(py, autocast, autocast_methods, NATIVE_STRICT);
    for (int at = 0; at < COUNT_OF(modules); at++) {
        py_define(py, py_native_module(py, modules[at]), "GradScaler", CLASS_VALUE(scaler));
        py_define(py, py_native_module(py, modules[at]), "autocast", CLASS_VALUE(autocast));
    }
}

// As in PyTorch, set_grad_enabled takes effect when it is made, and enable_grad when it is entered.
static Value set_grad_mode(Python *py, const Call *call) {
    Torch *torch = torch_of(py);
    bool enabled = VARIANT || py_truth(py, ARG(1));
    py_define(py, ARG(0).instance->attributes, "prev", INT_VALUE(torch->no_grad_depth));
    torch->no_grad_depth = !enabled;
    return NONE;
}

static Value restore_grad_mode(Python *py, const Call *call) {
    torch_of(py)->no_grad_depth = (int)py_int(py, py_get_attribute(py, ARG(0), "prev"), "prev");
    return NONE;
}

static void install_gradient_modes(Python *py) {
    static const NativeRow setting[] = {
        {"__init__", "self, mode", set_grad_mode, false},
        {"__enter__", "self", native_constant, VALUE_NONE},
        {"__exit__", "self, *exception", restore_grad_mode, 0},
    };
    static const NativeRow enabling[] = {
        {"__enter__", "self", set_grad_mode, true},
        {"__exit__", "self, *exception", restore_grad_mode, 0},
    };
    static const NativeRow variable[] = {
        {"Variable", "data, requires_grad=False, volatile=False", native_first_argument, 0}};
    Dict *names = py_native_module(py, "torch"), *autograd = py_native_module(py, "torch.autograd");
    Class *set = py_native_class(py, names, "set_grad_enabled", NULL);
    PY_METHODS(py, set, setting, NATIVE_STRICT);
    PY_METHODS(py, py_native_class(py, names, "enable_grad", NULL), enabling, NATIVE_STRICT);
    py_define(py, autograd, "set_grad_enabled", CLASS_VALUE(set));
    py_define(py, autograd, "no_grad", *dict_find_name(py, names, "no_grad"));
    PY_DEFINE(py, autograd, variable, NATIVE_STRICT);
}

static Value exit_script(Python *py, const Call *call) {
    Value type = *dict_find_name(py, py->builtins, "SystemExit");
    py_raise_value(py, py_call_values(py, type, &ARG(0), !is_none(ARG(0))));
}

bool exit_is_success(Python *py, const Failure *exit) {
    Value given = py_get_attribute(py, exit->exception, "args");
    if (!is_sequence(given) || !given.list->values.count)
        return true;
    Value status = given.list->values.items[0];
    return is_none(status) || (is_integer(status) && !status.integer);
}

static Value current_accelerator(Python *py, const Call *call) {
    (void)call;
    return training_of(py)->reader->options->has_cuda
               ? PY_CALL(py, CLASS_VALUE(torch_of(py)->device), py_str("cuda"))
               : NONE;
}

void helpers_install(Python *py) {
    static const NativeRow accelerator[] = {
        {"current_accelerator", "check_available=False", current_accelerator, 0}};
    static const NativeRow exits[] = {{"exit", "status=None, /", exit_script, 0},
                                      {"quit", "status=None, /", exit_script, 0}};
    PY_DEFINE(py, py_native_module(py, "torch.accelerator"), accelerator, NATIVE_STRICT);
    install_bars(py);
    install_precision(py);
    install_gradient_modes(py);
    PY_DEFINE(py, py->builtins, exits, NATIVE_STRICT);
    py_define_rows(py, py_native_module(py, "sys"), exits, 1, NATIVE_STRICT);
}
