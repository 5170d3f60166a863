// state_dict, load_state_dict and deepcopy. A copy repeats the steps that gave its source's values.
#include "runtime/io/state_dict.h"
#include "frontend/python/copy.h"
#include "frontend/python/packaged.h"
#include "frontend/torch/weights_state.h"

enum {
    MOST_LISTED = 12,
    STEPS_IN_A_STEP = 256
}; // initializers looked at, for one step of the limit

int weights_last_fill(Python *py, const Tensor *tensor) {
    const Torch *torch = torch_of(py);
    int at = torch->initializers.count - 1;
    while (at >= 0 && (torch->initializers.items[at].step.tensor != tensor ||
                       torch->initializers.items[at].step.kind == INIT_AFFINE))
        at--;
    py_spend(py, (torch->initializers.count - at) / STEPS_IN_A_STEP);
    return at;
}

// Has `target` draw, right after initializer `at`, the same numbers again.
static InitStep *draw_again(Python *py, Tensor *target, int at) {
    Torch *torch = torch_of(py);
    Initializer again = torch->initializers.items[at];
    again.step.tensor = target;
    py_spend(py, 4 * (torch->initializers.count - at) / STEPS_IN_A_STEP);
    PUSH(py->arena, torch->initializers, again);
    PUSH(py->arena, torch->initializers, again);
    Initializer *all = torch->initializers.items;
    for (int later = torch->initializers.count - 1; later > at + 2; later--) {
        all[later] = all[later - 2];
        if (all[later].step.tensor == target)
            all[later].step.tensor = NULL;
    }
    all[at + 1] = (Initializer){.step = {.kind = INIT_REWIND}};
    all[at + 2] = again;
    return &all[at + 2].step;
}

void torch_copy_values(Python *py, Tensor *target, const Tensor *source) {
    Torch *torch = torch_of(py);
    if (target == source)
        return;
    int at = weights_last_fill(py, source);
    InitStep fill = at < 0 ? (InitStep){.kind = INIT_CONSTANT} : torch->initializers.items[at].step;
    fill.tensor = target;
    if (init_draws(fill.kind))
        draw_again(py, target, at);
    else if (fill.kind == INIT_LOAD)
        weights_record_load(py, target, *fill.source);
    else
        PUSH(py->arena, torch->initializers, (Initializer){.step = fill});
    for (int later = at + 1, end = torch->initializers.count; later < end; later++) {
        Initializer change = torch->initializers.items[later];
        if (change.step.tensor != source)
            continue;
        change.step.tensor = target;
        PUSH(py->arena, torch->initializers, change);
    }
}

// The norms of a freshly drawn tensor's rows, in the shape given; None for any other tensor.
static Value drawn_norms(Python *py, const Call *call) {
    Torch *torch = torch_of(py);
    const Storage *source = tensor_argument(py, py_argument(call, "input"))->storage;
    int at = source->stored && !source->lost ? weights_last_fill(py, source->stored) : -1;
    if (at < 0 || !init_draws(torch->initializers.items[at].step.kind) ||
        torch->initializers.items[at].step.norms)
        return NONE;
    for (int later = at + 1; later < torch->initializers.count; later++)
        if (torch->initializers.items[later].step.tensor == source->stored)
            return NONE;
    Shape shape = tensor_argument(py, py_argument(call, "like"))->shape;
    Value norms = torch_stored_tensor(py, shape, TENSOR_PLAIN);
    draw_again(py, tensor_data(py, norms)->storage->stored, at)->norms = shape_elements(shape);
    return norms;
}

// What was computed from the old values must not pass for the new ones.
static void forget_value(Storage *storage) {
    storage->graph = NULL;
    storage->node = NULL;
    storage->probed = (Span){0};
}

static void tensor_copy_from(Python *py, Value target, Value source) {
    Storage *to = tensor_data(py, target)->storage;
    const Storage *from = tensor_data(py, source)->storage;
    if (!from->stored || from->lost || from->is_lazy) {
        py_call_method(py, py_get_attribute(py, target, "data"), "copy_", &source, 1);
        return;
    }
    torch_require_setup(py, to->birth, "loading weights");
    torch_copy_values(py, to->stored, from->stored);
    forget_value(to);
}

static Value module_state_dict(Python *py, const Call *call) {
    const char *prefix = py_text(py, ARG(1), "the prefix");
    Value state = py_call_values(py, CLASS_VALUE(py->ordered_dict_type), NULL, 0);
    MemberList members = module_state(py, ARG(0));
    FOR_EACH (member, members) {
        TensorData data = *tensor_data(py, member.value);
        data.kind = TENSOR_DETACHED;
        Value tensor = tensor_object(py, data);
        tensor.instance->guarded = NULL; // saving it by any means is harmless
        py_define(py, state.dict, arena_printf(py->arena, "%s%s", prefix, member.name), tensor);
    }
    return state;
}

// One call of load_state_dict.
typedef struct {
    Dict *given; // by the model's names
    Value missing, unexpected;
    Text faults;
    int fault_count;
    const char *label; // of the file that the tensors come from, if they do
} Fitting;

static void add_fault(Python *py, Fitting *fitting, const char *format, ...) PRINTF_LIKE(3, 4);
static void add_fault(Python *py, Fitting *fitting, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (fitting->fault_count++ < MOST_LISTED)
        text_printf(&fitting->faults, "\n  %s", arena_vprintf(py->arena, format, arguments));
    va_end(arguments);
}

static const char *shape_of(Python *py, Value value) {
    const TensorData *tensor = tensor_data(py, value);
    return tensor ? shape_text(py->arena, tensor->shape) : "";
}

static bool is_wrapped(Python *py, Value module) {
    MemberList tree = module_tree(py, module, false);
    FOR_EACH (member, tree)
        if (module_data(py, member.value)->is_parallel)
            return true;
    return false;
}

static void match_keys(Python *py, Fitting *fitting, Value module, const Dict *state, bool strict) {
    Dict *names = py_dict(py);
    MemberList members = module_state(py, module);
    FOR_EACH (member, members)
        py_define(py, names, member.name, NONE);
    FOR_EACH_ENTRY(entry, state) {
        const char *key = py_text(py, entry.key, "a state_dict's key"), *name = key;
        const TensorData *tensor = tensor_data(py, entry.value);
        if (!fitting->label && tensor && tensor->storage->stored)
            fitting->label = weights_label(py, tensor->storage->stored);
        GcPath unwrapped = gc_unwrapped_name(key);
        if (!dict_find_name(py, names, key) && dict_find_name(py, names, unwrapped.text) &&
            !dict_find_name(py, state, unwrapped.text)) {
            name = arena_printf(py->arena, "%s", unwrapped.text);
            if (!strict && strstr(key, "module.") && !is_wrapped(py, module))
                py_refuse(py,
                          "with strict=False, PyTorch would skip '%s' rather than load it as '%s'; "
                          "take the prefix off the keys",
                          key, name);
        }
        if (dict_find_name(py, names, name))
            py_define(py, fitting->given, name, entry.value);
        else
            py_append(py, fitting->unexpected, entry.key);
    }
}

static void load_member(Python *py, Fitting *fitting, Member member, bool strict) {
    const TensorData *target = tensor_data(py, member.value);
    const Value *given = dict_find_name(py, fitting->given, member.name);
    if (!given && target->storage->stored->is_count) // files from before PyTorch 0.4.1 lack it
        return;
    if (!given) {
        py_append(py, fitting->missing, py_str(member.name));
        if (strict)
            add_fault(py, fitting, "missing: %s %s", member.name, shape_of(py, member.value));
        return;
    }
    const TensorData *source = tensor_argument(py, (Argument){member.name, *given, py->at.span});
    if (shape_equal(source->shape, target->shape))
        tensor_copy_from(py, member.value, *given);
    else
        add_fault(py, fitting, "%s is %s in the weights but %s in the model", member.name,
                  shape_of(py, *given), shape_of(py, member.value));
}

static void advise(Python *py, Failure *failure, const Dict *state) {
    FOR_EACH_ENTRY(entry, state) {
        if (entry.value.kind == VALUE_DICT) {
            py_note(py, failure, (Span){0},
                    "this looks like a checkpoint; load a part of it, such as ['%s']",
                    entry.key.text);
            return;
        }
    }
    py_note(
        py, failure, (Span){0},
        "to start a new head, load first and replace the layer afterwards; or take its keys out, "
        "and pass strict=False");
}

// Until the weights are there, they are taken to fit.
static Value load_absent(Python *py, Value module, Value absent) {
    MemberList members = module_state(py, module);
    FOR_EACH (member, members) {
        Storage *storage = tensor_data(py, member.value)->storage;
        weights_record_load(py, storage->stored, (InitSource){0});
        forget_value(storage);
    }
    return py_derived(py, absent.unknown, ALIAS_NOTHING);
}

static bool is_absent(Value state) {
    return is_unknown(state) && state.unknown->reason == WEIGHTS_ABSENT;
}

static Value module_load_state_dict(Python *py, const Call *call) {
    Value module = ARG(0), state = py_current(ARG(1));
    bool strict = py_truth(py, ARG(2));
    torch_require_setup(py, module.object->birth, "loading weights");
    if (is_absent(state))
        return load_absent(py, module, state);
    if (py_known(py, state).kind != VALUE_DICT)
        py_raise(py, "TypeError", "load_state_dict needs a dict, not %s", py_describe(py, state));
    Fitting fitting = {py_dict(py), py_list(py), py_list(py), {.arena = py->arena}, 0, NULL};
    match_keys(py, &fitting, module, state.dict, strict);
    MemberList members = module_state(py, module);
    FOR_EACH (member, members)
        load_member(py, &fitting, member, strict);
    if (fitting.fault_count > MOST_LISTED)
        text_printf(&fitting.faults, "\n  and %d more", fitting.fault_count - MOST_LISTED);
    bool fits = !fitting.fault_count;
    fitting.fault_count = 0;
    for (int at = 0; strict && at < fitting.unexpected.list->values.count; at++) {
        Value key = fitting.unexpected.list->values.items[at];
        add_fault(py, &fitting, "unexpected: %s %s", key.text,
                  shape_of(py, *dict_find(py, state.dict, key)));
    }
    if (fitting.fault_count > MOST_LISTED)
        text_printf(&fitting.faults, "\n  and %d more", fitting.fault_count - MOST_LISTED);
    const char *label = fitting.label ? fitting.label : "the state_dict";
    if (!fits || fitting.fault_count) {
        Failure *failure = py_failure(py, py->at.span, "%s does not fit %s:%s", label,
                                      py_type_name(py, module), text_string(&fitting.faults));
        advise(py, failure, state.dict);
        py_throw(py, failure);
    }
    if (!fitting.given->count && members.count)
        report(py->session, SEVERITY_WARNING, py->at.span,
               "no key of %s is one of %s's, so nothing is loaded", label,
               py_type_name(py, module));
    return PY_CALL(py, *dict_find_name(py, py_library(py, "_keys"), "IncompatibleKeys"),
                   fitting.missing, fitting.unexpected);
}

// For models/library: loads published weights, whose keys go through a function.
static Value load_pretrained(Python *py, const Call *call) {
    Value state = weights_published(py, py_text(py, ARG(1), "the address"));
    torch_of(py)->weights->make_transform = ARG(3);
    if (!is_unknown(state)) {
        const Dict *published = state.dict;
        state = DICT_VALUE(py_dict(py));
        FOR_EACH_ENTRY(entry, published) {
            Value key = PY_CALL(py, ARG(2), entry.key); // None leaves the tensor out
            if (!is_none(key))
                dict_set(py, state.dict, key, entry.value);
        }
    }
    return py_call_method(py, ARG(0), "load_state_dict", &state, 1);
}

Value weights_transform(Python *py) {
    Value make = torch_of(py)->weights->make_transform;
    return is_none(make) ? NONE : py_call_values(py, make, NULL, 0);
}

static Value copy_module(Python *py, const Call *call) {
    Value copy = py_instance(py, ARG(0).object->type);
    copy.instance->data = NEW(py->arena, ModuleData);
    *module_data(py, copy) = *module_data(py, ARG(0));
    return copy;
}

static Value copy_tensor(Python *py, const Call *call) {
    const TensorData *source = tensor_data(py, ARG(0));
    if (torch_of(py)->tracing || !source->storage->stored)
        return py_call_method(py, ARG(0), "clone", NULL, 0);
    Value copy = torch_stored_tensor(py, source->shape,
                                     source->kind == TENSOR_DETACHED ? TENSOR_PLAIN : source->kind);
    Tensor *stored = tensor_data(py, copy)->storage->stored;
    tensor_data(py, copy)->element = source->element;
    stored->is_count = source->storage->stored->is_count;
    stored->requires_grad &= source->storage->stored->requires_grad;
    tensor_copy_from(py, copy, ARG(0));
    return copy;
}

// A tensor was put in later if a module above it, of a class in Python, was complete before it.
static void mark_new_heads(Python *py, Value model, Program *program, const bool *is_loaded) {
    MemberList tree = module_tree(py, model, false), members = module_state(py, model);
    Dict *finished = py_dict(py);
    FOR_EACH (member, tree) {
        const Value *init = py_class_attribute(py, member.value.object->type, "__init__");
        if (init->kind == VALUE_FUNCTION && member.value.instance->finished)
            py_define(py, finished, member.name, INT_VALUE(member.value.instance->finished));
    }
    FOR_EACH (member, members) {
        const Storage *storage = tensor_data(py, member.value)->storage;
        bool is_late = false;
        for (size_t end = 0; member.name[end]; end++) {
            const Value *done = !end || member.name[end] == '.'
                                    ? dict_find(py, finished, py_str_copy(py, member.name, end))
                                    : NULL;
            is_late |= done && storage->birth >= done->integer;
        }
        if (is_late && !is_loaded[storage->stored->index])
            PUSH(py->arena, program->init,
                 (InitStep){.kind = INIT_NEW_HEAD, .tensor = storage->stored});
    }
}

// The layers whose parameters are not loaded: "fc and head.0".
static const char *fresh_layers(Python *py, const Program *program, const bool *is_loaded) {
    enum { MOST_NAMED = 4 };
    Text text = {.arena = py->arena};
    const char *last = "";
    int count = 0;
    FOR_EACH (tensor, program->tensors) {
        const char *name = tensor->names.items[0], *dot = strrchr(name, '.');
        const char *layer = dot ? arena_strndup(py->arena, name, (size_t)(dot - name)) : name;
        if (is_loaded[tensor->index] || tensor->role != ROLE_PARAMETER || !strcmp(layer, last))
            continue;
        if (count++ < MOST_NAMED)
            text_printf(&text, "%s%s", count > 1 ? ", " : "; new: ", layer);
        last = layer;
    }
    if (count > MOST_NAMED)
        text_printf(&text, " and %d more layers", count - MOST_NAMED);
    return text_string(&text);
}

const char *weights_finish(Python *py, Value model, Program *program) {
    const WeightsState *state = torch_of(py)->weights;
    if (state->options.pretrained && !state->replaced)
        py_refuse_at(py, (Span){0},
                     "--pretrained stands in for weights that the model file downloads, but it "
                     "asks for none; the program's --weights starts from a file");
    bool *is_loaded = NEW_ARRAY(py->arena, bool, program->tensors.count);
    const char **paths = NEW_ARRAY(py->arena, const char *, program->tensors.count);
    FOR_EACH (step, program->init) {
        if (!step.tensor || step.kind == INIT_AFFINE)
            continue;
        is_loaded[step.tensor->index] = step.kind == INIT_LOAD;
        paths[step.tensor->index] = step.kind == INIT_LOAD ? step.source->path : NULL;
    }
    mark_new_heads(py, model, program, is_loaded);
    Text text = {.arena = py->arena};
    FOR_EACH (origin, state->origins) {
        bool is_used = false;
        for (int at = 0; at < program->tensors.count; at++)
            is_used |= is_loaded[at] && paths[at] == origin.path;
        if (is_used)
            text_printf(&text, "%s%s%s", text.length ? ", " : "", origin.label,
                        origin.path ? "" : " (not downloaded)");
    }
    return text.length ? arena_printf(py->arena, "%s%s", text_string(&text),
                                      fresh_layers(py, program, is_loaded))
                       : NULL;
}

void torch_install_state_dicts(Python *py) {
    static const NativeRow module[] = {
        {"state_dict", "self, *, prefix='', keep_vars=False", module_state_dict, 0},
        {"load_state_dict", "self, state_dict, strict=True", module_load_state_dict, 0},
        {COPY_METHOD, "self", copy_module, 0},
    };
    static const NativeRow tensor[] = {{COPY_METHOD, "self", copy_tensor, 0}};
    static const NativeRow library[] = {
        {"load_pretrained", "model, address, rename, make_transform", load_pretrained, 0},
        {"drawn_norms", "input, like", drawn_norms, 0}};
    PY_METHODS(py, torch_of(py)->module, module, NATIVE_STRICT);
    PY_METHODS(py, torch_of(py)->tensor, tensor, NATIVE_STRICT);
    PY_DEFINE(py, py_native_module(py, "_gradcc"), library, NATIVE_STRICT);
}
