// The rules for calls that are not followed, the calls that change nothing, and what native
// classes share.
#include "frontend/torch/data.h"
#include "frontend/torch/ops.h"
#include "frontend/torch/optim.h"

#include <math.h>
#include <string.h>

// Each list holds dotted names, and stands for all that is below them.

// These leave what they are given as it is. docs/model-files.md has the same list.
static const char harmless[] =
    "torch.save torch.onnx.export torch.utils.tensorboard torch._C._log_api_usage_once "
    "torchvision.utils torchsummary torchinfo tensorboardX wandb matplotlib seaborn numpy logging "
    "loguru torchmetrics torch.argmax torchsummaryX torchviz thop fvcore.nn.FlopCountAnalysis "
    "fvcore.nn.flop_count_table fvcore.nn.parameter_count_table "
    "warnings pprint json.dump json.dumps yaml.dump dataclasses.asdict builtins.id "
    "torchvision.datasets torchvision.transforms";
static const char harmful[] = "numpy.random.shuffle numpy.copyto";

// These change how everything after them is computed.
static const char global_switches[] =
    "torch.set_default_dtype torch.set_default_tensor_type "
    "torch.seed torch.set_rng_state torch.random.set_rng_state "
    "torch.random.fork_rng torch.default_generator torch.nn.modules.module "
    "pytorch_lightning.seed_everything lightning.seed_everything lightning.pytorch.seed_everything "
    "transformers.set_seed accelerate.utils.set_seed";

static const char foreign[] =
    "__doc__ argparse builtins collections copy csv datetime functools glob itertools "
    "json contextlib cv2 enum gc heapq imageio inspect io IPython mlflow multiprocessing pdb "
    "pickle "
    "plotly requests rich skimage socket statistics subprocess tabulate tarfile tempfile timeit "
    "torchmetrics traceback urllib uuid zipfile "
    "loguru logging math matplotlib numpy operator os pandas pathlib PIL platform pprint random re "
    "scipy "
    "seaborn shutil sklearn string sys time tqdm typing wandb warnings yaml tensorboardX "
    "torch.utils.tensorboard torch.backends torch.cuda torchvision.utils torchvision.transforms";

bool torch_name_is_under(const char *name, const char *list) {
    for (const char *at = list; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        if (!strncmp(name, at, length) && (!name[length] || name[length] == '.'))
            return true;
        at += length;
    }
    return false;
}

bool torch_is_foreign(const Unknown *unknown) {
    return !*unknown->name || torch_name_is_under(unknown->name, foreign);
}

static bool may_draw(const Unknown *callee) {
    static const char *const random_parts[] = {"rand",    "Rand",    "normal",        "bernoulli",
                                               "nomial",  "poisson", "distributions", "dropout",
                                               ".models", ".hub",    ".data."};
    const char *name = callee->name;
    if (!torch_name_is_under(name, "torch torchvision"))
        return !torch_is_foreign(callee);
    if (torch_name_is_under(name, "torchvision.transforms") && callee->is_name)
        return false;
    for (int at = 0; at < COUNT_OF(random_parts); at++)
        if (strstr(name, random_parts[at]))
            return true;
    return torch_name_is_under(name, "torch.nn") &&
           !torch_name_is_under(name, "torch.nn.functional") && !strstr(name, "Loss");
}

static bool is_harmless(Python *py, const Unknown *callee) {
    if (torch_name_is_under(callee->name, global_switches))
        py_refuse(py, "%s is not supported, and would change the training; remove the call",
                  callee->name);
    if (may_draw(callee))
        torch_lose_generator(py, callee);
    return torch_name_is_under(callee->name, harmless) &&
           !torch_name_is_under(callee->name, harmful);
}

// Every layer that was followed is of a class that is supported, or of the file's own.
static bool is_distinct(const Unknown *type) {
    return type->is_name && torch_name_is_under(type->name, "torch.nn") &&
           !strstr(type->name, "modules.") && !strstr(type->name, "parallel") &&
           !strstr(type->name, "parameter");
}

void torch_require_setup(Python *py, int64_t birth, const char *what) {
    if (torch_of(py)->tracing)
        py_refuse(py, "%s in forward is not supported; do it once, in __init__", what);
    const Unknown *doubt = py_doubt(py, birth);
    if (!doubt)
        return;
    Failure *failure =
        py_failure(py, py->at.span,
                   "gradcc cannot tell whether this runs, and %s changes the training; make "
                   "it unconditional",
                   what);
    py_note(py, failure, doubt->span, "%s", doubt->reason);
    py_throw(py, failure);
}

Value native_unsupported(Python *py, const Call *call) {
    py_refuse(py, "%s is not supported; remove the call", call->native->row->name);
}

Value native_unknown_data(Python *py, const Call *call) {
    Unknown *unknown = py_unknown(py,
                                  "this comes from a %s's values, which are known only when "
                                  "the program runs",
                                  py_type_name(py, ARG(0)));
    unknown->alias = ALIAS_DATA;
    return UNKNOWN_VALUE(unknown);
}

static Value known_argument(Python *py, Argument argument) {
    Span before = py->at.span;
    py->at.span = argument.span;
    Value value = py_known(py, tensor_as_number(py, argument.value));
    py->at.span = before;
    return value;
}

int64_t torch_int(Python *py, Argument argument, int64_t least, int64_t most) {
    Value value = known_argument(py, argument);
    if (value.kind != VALUE_INT)
        py_refuse_at(py, argument.span, "%s must be an integer, not %s", argument.name,
                     py_describe(py, value));
    if (value.integer < least || value.integer > most)
        py_refuse_at(py, argument.span, "%s must be at %s %lld, not %lld", argument.name,
                     value.integer < least ? "least" : "most",
                     (long long)(value.integer < least ? least : most), (long long)value.integer);
    return value.integer;
}

double torch_float(Python *py, Argument argument, double least, double most) {
    Value value = known_argument(py, argument);
    if (!is_number(value) || !isfinite((float)number_of(value)))
        py_refuse_at(py, argument.span, "%s must be a finite number, not %s", argument.name,
                     py_describe(py, value));
    double number = number_of(value);
    if (number < least || number > most)
        py_refuse_at(py, argument.span, "%s must be at %s %g, not %g", argument.name,
                     number < least ? "least" : "most", number < least ? least : most, number);
    return number;
}

bool torch_flag(Python *py, Argument argument) {
    return argument.name && py_truth(py, known_argument(py, argument));
}

void torch_require_none(Python *py, Argument argument) {
    if (!is_none(argument.value))
        py_refuse_at(py, argument.span, "the argument %s is not supported; remove it",
                     argument.name);
}

void torch_require_float32(Python *py, Argument dtype) {
    if (!is_none(dtype.value) && !py_identical(known_argument(py, dtype), torch_of(py)->float32))
        py_refuse_at(py, dtype.span, "only torch.float32 is supported; remove the conversion");
}

void torch_keep_arguments(Python *py, const Call *call, const char *except) {
    ArgumentList *kept = ARG(0).instance->data;
    ParameterList parameters = call->native->signature.parameters;
    for (int at = 1; at < parameters.count; at++) {
        const char *name = parameters.items[at].name;
        if (strstr(except, arena_printf(py->arena, " %s ", name)))
            continue;
        py_set_name(py, ARG(0).instance->attributes, name, ARG(at));
        bool is_default = parameters.items[at].default_value &&
                          py_identical(ARG(at), call->native->signature.defaults[at]);
        if (!is_default)
            PUSH(py->arena, *kept, py_argument(call, name));
    }
}

Argument torch_option(Python *py, Value object, const char *name) {
    Argument option = {name, py_get_attribute(py, object, name), object.instance->definition};
    const ArgumentList *kept = object.instance->data;
    if (kept)
        FOR_EACH (argument, *kept)
            if (!strcmp(argument.name, name))
                option.span = argument.span;
    return option;
}

static Value recipe_setattr(Python *py, const Call *call) {
    const char *name = py_text(py, ARG(1), "the name");
    if (!py_is_instance(ARG(0), torch_of(py)->dataset) || strcmp(name, "transform") != 0)
        py_refuse(py, "changing a %s's %s is not supported; pass it to the constructor",
                  py_type_name(py, ARG(0)), name);
    py_store_attribute(py, ARG(0), name, ARG(2));
    return NONE;
}

Class *torch_recipe_class(Python *py, Dict *names, const char *name) {
    static const NativeRow methods[] = {
        {"__setattr__", "self, name, value", recipe_setattr, 0},
        {"__delattr__", "self, name", native_unsupported, 0},
    };
    Class *type = py_native_class(py, names, name, NULL);
    py_seal(py, type);
    type->partial = true;
    PY_METHODS(py, type, methods, NATIVE_STRICT);
    return type;
}

void torch_define_classes(Python *py, Dict *names, Class *base, const NativeRow *rows, int count) {
    for (int at = 0; at < count; at++)
        py_define(py, py_native_class(py, names, rows[at].name, base)->attributes, "__init__",
                  py_native(py, &rows[at], NATIVE_METHOD));
}

void torch_make_recipe_object(Python *py, const Call *call, const char *noun, size_t data_bytes) {
    ARG(0).instance->data = arena_alloc(py->arena, data_bytes);
    ARG(0).instance->guarded = noun;
    PUSH(py->arena, torch_of(py)->made, (Made){ARG(0), py_doubt(py, 0), py->at.imports_distant});
}

// The device makes no difference, but a dtype would.
static Value move_to(Python *py, const Call *call) {
    Torch *torch = torch_of(py);
    FOR_EACH (target, ARG(1).list->values) {
        target = py_known(py, target);
        if (py_is_instance(target, torch->dtype) || target.kind == VALUE_CLASS)
            torch_require_float32(py, (Argument){"dtype", target, py->at.span});
    }
    torch_require_float32(py, py_argument(call, "dtype"));
    return ARG(0);
}

void torch_define_moves(Python *py, Class *type) {
    static const NativeRow methods[] = {
        {"to", "self, *targets, device=None, dtype=None, non_blocking=False, memory_format=None",
         move_to, 0},
        {"cuda", "self, device=None, non_blocking=False", native_first_argument, 0},
        {"cpu", "self", native_first_argument, 0},
        {"float", "self", native_first_argument, 0},
    };
    PY_METHODS(py, type, methods, NATIVE_STRICT);
}

static Value device_init(Python *py, const Call *call) {
    Value type = ARG(1);
    if (type.kind == VALUE_STR)
        type = py_str_copy(py, type.text, strcspn(type.text, ":"));
    else if (!is_unknown(type))
        type = type.kind == VALUE_INT ? py_str("cuda") : py_get_attribute(py, type, "type");
    py_store_attribute(py, ARG(0), "type", type);
    return NONE;
}

static Value device_eq(Python *py, const Call *call) {
    if (py_type(py, ARG(1)) != py_type(py, ARG(0)))
        return NOT_IMPLEMENTED;
    return py_compare(py, COMPARE_EQ, py_get_attribute(py, ARG(0), "type"),
                      py_get_attribute(py, ARG(1), "type"));
}

static Value no_grad_step(Python *py, const Call *call) {
    torch_of(py)->no_grad_depth += VARIANT;
    return NONE;
}

typedef struct {
    const Call *call;
    Value result;
} Wrapped;

static void run_wrapped(Python *py, void *argument) {
    Wrapped *wrapped = argument;
    const Call *call = wrapped->call;
    wrapped->result = py_call(py, ARG(0), py_spread(py, ARG(1), ARG(2)));
}

static Value call_without_grad(Python *py, const Call *call) {
    Wrapped wrapped = {call, NONE};
    torch_of(py)->no_grad_depth++;
    Failure *failure = py_attempt(py, run_wrapped, &wrapped);
    torch_of(py)->no_grad_depth--;
    if (failure)
        py_throw(py, failure);
    return wrapped.result;
}

static Value no_grad_decorate(Python *py, const Call *call) {
    static const NativeRow wrapper = {"no_grad", "function, /, *args, **kwargs", call_without_grad,
                                      0};
    return py_bind(py, py_native(py, &wrapper, NATIVE_STRICT), ARG(1), true);
}

static Value torch_compile(Python *py, const Call *call) {
    return is_none(ARG(0)) ? native_identity_decorator(py, call) : ARG(0);
}

static void install_settings(Python *py) {
    static const NativeRow device_methods[] = {
        {"__init__", "self, type, index=None", device_init, 0},
        {"__eq__", "self, other", device_eq, 0},
    };
    static const NativeRow no_grad_methods[] = {
        {"__enter__", "self", no_grad_step, 1},
        {"__exit__", "self, *exception", no_grad_step, -1},
        {"__call__", "self, function", no_grad_decorate, 0},
    };
    static const NativeRow functions[] = {{"compile", "model=None, **options", torch_compile, 0}};
    static const NativeRow accelerator[] = {
        {"is_available", "", native_constant, VALUE_BOOL},
        {"device_count", "", native_constant, VALUE_INT},
        {"manual_seed", "seed", native_constant, VALUE_NONE},
        {"manual_seed_all", "seed", native_constant, VALUE_NONE},
    };
    static const NativeRow registration[] = {
        {"register_model", "name=None", native_identity_decorator, 0}};
    static const char *const accelerators[] = {"torch.cuda", "torch.accelerator", "torch.mps",
                                               "torch.xpu", "torch.backends.mps"};
    Torch *torch = torch_of(py);
    Dict *names = py_native_module(py, "torch");
    PY_DEFINE(py, names, functions, NATIVE_PURE);
    for (int at = 0; at < COUNT_OF(accelerators); at++)
        PY_DEFINE(py, py_native_module(py, accelerators[at]), accelerator, NATIVE_PURE);
    PY_DEFINE(py, py_native_module(py, "torchvision.models._api"), registration, NATIVE_PURE);

    torch->device = py_native_class(py, names, "device", NULL);
    torch->device->sealed = torch->device->partial = torch->device->immutable = true;
    PY_METHODS(py, torch->device, device_methods, NATIVE_STRICT);
    Class *no_grad = py_native_class(py, names, "no_grad", NULL);
    PY_METHODS(py, no_grad, no_grad_methods, NATIVE_STRICT);
    py_define(py, names, "inference_mode", CLASS_VALUE(no_grad));
}

static Value one_gpu(Python *py, const Call *call) {
    (void)py;
    return VARIANT == VALUE_BOOL ? BOOL_VALUE(true) : INT_VALUE(1);
}

static void install_gpu(Python *py) {
    static const NativeRow present[] = {
        {"is_available", "", one_gpu, VALUE_BOOL},
        {"device_count", "", one_gpu, VALUE_INT},
    };
    PY_DEFINE(py, py_native_module(py, "torch.cuda"), present, NATIVE_PURE);
    PY_DEFINE(py, py_native_module(py, "torch.accelerator"), present, NATIVE_PURE);
}

void torch_install(Python *py, bool has_cuda) {
    py->host.data = NEW(py->arena, Torch);
    py->host.is_harmless = is_harmless;
    py->host.is_distinct = is_distinct;
    static const Origin setup = {.name = "setup", .kind = "setup"};
    torch_of(py)->graph = graph_create(py->arena, 1);
    torch_of(py)->graph->origin = &setup;
    install_settings(py);
    if (has_cuda)
        install_gpu(py);
    torch_install_tensor(py);
    torch_install_module(py);
    torch_install_containers(py);
    torch_install_makers(py);
    torch_install_init(py);
    torch_install_shapes(py);
    torch_install_indexing(py);
    torch_install_joins(py);
    torch_install_elementwise(py);
    torch_install_reductions(py);
    torch_install_products(py);
    torch_install_layers(py);
    torch_install_convolutions(py);
    torch_install_pools(py);
    torch_install_resizing(py);
    torch_install_norms(py);
    torch_install_losses(py);
    torch_install_composites(py);
    torch_install_data(py);
    torch_install_optimizers(py);
    torch_install_schedulers(py);
}
