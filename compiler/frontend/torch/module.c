// nn.Module. As in PyTorch, children and parameters live in the dicts _modules and _parameters.
#include "frontend/torch/ops.h"

#include <string.h>

void module_init(Python *py, Value module) {
    module.instance->data = NEW(py->arena, ModuleData);
    module.instance->guarded = "the model";
    Dict *attributes = module.instance->attributes;
    py_set_name(py, attributes, "training", BOOL_VALUE(true));
    py_set_name(py, attributes, "_parameters", DICT_VALUE(py_dict(py)));
    py_set_name(py, attributes, "_buffers", DICT_VALUE(py_dict(py)));
    py_set_name(py, attributes, "_modules", DICT_VALUE(py_dict(py)));
}

ModuleData *module_data(Python *py, Value module) {
    if (!module.instance->data)
        py_raise(py, "AttributeError", "%s.__init__ must call super().__init__() first",
                 py_type_name(py, module));
    return module.instance->data;
}

Dict *module_registry(Python *py, Value module, const char *registry) {
    module_data(py, module);
    Dict *attributes = py_known(py, DICT_VALUE(module.instance->attributes)).dict;
    Value *found = dict_find_name(py, attributes, registry);
    if (!found || py_known(py, *found).kind != VALUE_DICT)
        py_refuse(py, "a module's %s must stay a dict", registry);
    return found->dict;
}

static const char *joined(Python *py, const char *path, const char *name) {
    py_reserve(py, 1, (int64_t)strlen(path));
    return *path ? arena_printf(py->arena, "%s.%s", path, name) : name;
}

// The members of one registry that are set. `seen` is null to allow repeats.
static void add_members(Python *py, Member owner, const char *registry, Dict *seen,
                        MemberList *members) {
    Torch *torch = torch_of(py);
    Class *type = !strcmp(registry, "_modules") ? torch->module : torch->tensor;
    Dict *entries = module_registry(py, owner.value, registry);
    FOR_EACH_ENTRY(entry, entries) {
        py_spend(py, 1);
        Value member = py_known(py, entry.value);
        if (is_none(member))
            continue;
        if (!py_is_instance(member, type))
            py_raise(py, "TypeError", "%s is not a %s", py_describe(py, member), type->name);
        Value identity = INT_VALUE(member.object->birth);
        if (seen && dict_find(py, seen, identity))
            continue;
        if (seen)
            dict_set(py, seen, identity, NONE);
        PUSH(py->arena, *members,
             (Member){joined(py, owner.name, py_text(py, entry.key, "a name")), member});
    }
}

static void add_tree(Python *py, Member root, Dict *seen, MemberList *tree) {
    Value identity = INT_VALUE(root.value.object->birth);
    if (seen && dict_find(py, seen, identity))
        return;
    if (seen)
        dict_set(py, seen, identity, NONE);
    PUSH(py->arena, *tree, root);
    MemberList children = {0};
    add_members(py, root, "_modules", NULL, &children);
    py_enter(py);
    FOR_EACH (child, children)
        add_tree(py, child, seen, tree);
    py_leave(py);
}

MemberList module_tree(Python *py, Value module, bool repeats) {
    MemberList tree = {0};
    add_tree(py, (Member){"", module}, repeats ? NULL : py_dict(py), &tree);
    return tree;
}

static MemberList own_members(Python *py, Value module, const char *registry) {
    MemberList members = {0};
    add_members(py, (Member){"", module}, registry, py_dict(py), &members);
    return members;
}

static MemberList all_members(Python *py, Value module, const char *registry) {
    MemberList tree = module_tree(py, module, false), members = {0};
    Dict *seen = py_dict(py);
    FOR_EACH (owner, tree)
        add_members(py, owner, registry, seen, &members);
    return members;
}

MemberList module_parameters(Python *py, Value module) {
    return all_members(py, module, "_parameters");
}

MemberList module_state(Python *py, Value module) {
    MemberList tree = module_tree(py, module, true), tensors = {0};
    FOR_EACH (owner, tree) {
        MemberList buffers = {0};
        add_members(py, owner, "_parameters", NULL, &tensors);
        add_members(py, owner, "_buffers", NULL, &buffers);
        FOR_EACH (buffer, buffers)
            if (tensor_data(py, buffer.value)->kind == TENSOR_BUFFER)
                PUSH(py->arena, tensors, buffer);
    }
    return tensors;
}

enum { CHILDREN, MODULES, PARAMETERS, BUFFERS, NAMED = 4 };

static Value module_members(Python *py, const Call *call) {
    MemberList members = {0};
    int part = VARIANT & ~NAMED;
    if (part == CHILDREN)
        members = own_members(py, ARG(0), "_modules");
    else if (part == MODULES)
        members = module_tree(py, ARG(0), false);
    else
        members = (py_truth(py, ARG(1)) ? all_members : own_members)(
            py, ARG(0), part == BUFFERS ? "_buffers" : "_parameters");
    Value items = py_list(py);
    FOR_EACH (member, members)
        py_append(py, items,
                  VARIANT & NAMED ? PY_TUPLE(py, py_str(member.name), member.value) : member.value);
    return py_iterate(py, items);
}

static Value module_constructor(Python *py, const Call *call) {
    module_init(py, ARG(0));
    return NONE;
}

static Value module_call(Python *py, const Call *call) {
    module_data(py, ARG(0));
    // Outside a trace, a model run on unknown data tells nothing.
    if (!torch_of(py)->tracing)
        FOR_EACH (input, ARG(1).list->values)
            if (is_unknown(input)) {
                torch_lose_generator(py, input.unknown);
                return py_derived(py, input.unknown, ALIAS_NOTHING);
            }
    const Value *prepare = dict_find_name(py, ARG(0).instance->attributes, "_compute_weights");
    if (prepare) // weight_norm's
        PY_CALL(py, *prepare, ARG(0));
    return py_call(py, py_get_attribute(py, ARG(0), "forward"), py_spread(py, ARG(1), ARG(2)));
}

static Value module_forward(Python *py, const Call *call) {
    py_refuse(py, "%s has no forward method; define one", py_type_name(py, ARG(0)));
}

static const char *const registries[] = {"_parameters", "_modules", "_buffers"};

static Value module_getattr(Python *py, const Call *call) {
    const char *name = py_text(py, ARG(1), "the name");
    const ModuleData *data = ARG(0).instance->data;
    for (int at = 0; data && at < COUNT_OF(registries); at++) {
        Value *found = dict_find_name(py, module_registry(py, ARG(0), registries[at]), name);
        if (found)
            return *found;
    }
    if (data && data->is_parallel && !strcmp(name, "module"))
        return ARG(0);
    if (!strncmp(name, "register_", strlen("register_")))
        py_refuse(py, "%s is not supported; remove the call", name);
    py_raise(py, "AttributeError", "'%s' object has no attribute '%s'", py_type_name(py, ARG(0)),
             name);
}

// An unknown that may be a layer is kept among the children, where it is an error for the model.
static bool may_be_module(Python *py, Value value) {
    if (!is_unknown(value))
        return py_is_instance(value, torch_of(py)->module);
    const Unknown *unknown = value.unknown;
    return unknown->alias == ALIAS_OBJECT || (!unknown->is_name && !torch_is_foreign(unknown));
}

static void register_member(Python *py, Value module, const char *registry, const char *name,
                            Value member) {
    if (torch_of(py)->tracing && !is_none(member))
        py_refuse(py, "changing a model's layers in forward is not supported; do it in __init__");
    Dict *entries = module_registry(py, module, registry);
    py_remove_name(py, module.instance->attributes, name);
    for (int at = 0; at < COUNT_OF(registries); at++)
        if (strcmp(registries[at], registry) != 0)
            py_remove_name(py, module_registry(py, module, registries[at]), name);
    py_set_name(py, entries, name, member);
}

// One that is not persistent stays a constant, which no file holds.
static void set_buffer(Python *py, Value module, const char *name, Value buffer, bool persistent) {
    if (!is_none(buffer)) {
        TensorData *data = tensor_argument(py, (Argument){"a buffer", buffer, py->at.span});
        if (persistent) {
            *data = tensor_store(py, *data, TENSOR_BUFFER);
            buffer.instance->guarded = "the model's weights";
        } else if (!constant_values(py, tensor_node(py, data))) {
            py_refuse(py, "a buffer with persistent=False must be a constant; remove the argument");
        }
    }
    register_member(py, module, "_buffers", name, buffer);
}

static bool replace_buffer(Python *py, Value module, const char *name, Value value) {
    const Value *old = module.instance->data
                           ? dict_find_name(py, module_registry(py, module, "_buffers"), name)
                           : NULL;
    if (!old || !tensor_data(py, value) || py_is_instance(value, torch_of(py)->parameter))
        return false;
    if (py_identical(*old, value)) // after `+=`
        return true;
    if (torch_of(py)->tracing)
        py_refuse(py, "replacing a buffer in forward is not supported; use %s.copy_()", name);
    set_buffer(py, module, name, value,
               !tensor_data(py, *old) || tensor_data(py, *old)->kind == TENSOR_BUFFER);
    return true;
}

static Value module_setattr(Python *py, const Call *call) {
    Value self = ARG(0), value = ARG(2);
    const char *name = py_text(py, ARG(1), "the name");
    if (replace_buffer(py, self, name, value))
        return NONE;
    const char *registry = py_is_instance(value, torch_of(py)->parameter) ? "_parameters"
                           : may_be_module(py, value)                     ? "_modules"
                                                                          : NULL;
    for (int at = 0; !registry && self.instance->data && at < COUNT_OF(registries); at++) {
        if (!dict_find_name(py, module_registry(py, self, registries[at]), name))
            continue;
        if (!is_none(py_known(py, value)))
            py_raise(py, "TypeError",
                     "cannot assign %s in the place of the layer or parameter '%s'",
                     py_describe(py, value), name);
        registry = registries[at];
    }
    if (!strcmp(name, "training") && !torch_of(py)->tracing && !py_truth(py, value))
        py_refuse(py, "setting training is not supported; call eval()");
    if (registry)
        register_member(py, self, registry, name, value);
    else
        py_store_attribute(py, self, name, value);
    return NONE;
}

static Value module_delattr(Python *py, const Call *call) {
    const char *name = py_text(py, ARG(1), "the name");
    if (!py_remove_name(py, module_registry(py, ARG(0), "_parameters"), name) &&
        !py_remove_name(py, module_registry(py, ARG(0), "_modules"), name) &&
        !py_remove_name(py, module_registry(py, ARG(0), "_buffers"), name) &&
        !py_remove_name(py, ARG(0).instance->attributes, name))
        py_raise(py, "AttributeError", "%s", name);
    return NONE;
}

static void add_checked(Python *py, Value module, const char *name, Value member, bool is_layer) {
    Class *type = is_layer ? torch_of(py)->module : torch_of(py)->parameter;
    if (!is_none(member) && !is_unknown(member) && !py_is_instance(member, type))
        py_raise(py, "TypeError", "%s is not an nn.%s", py_describe(py, member), type->name);
    if (!*name || strchr(name, '.'))
        py_raise(py, "KeyError", "a name cannot be empty or hold a dot: '%s'", name);
    py_set_name(py, module_registry(py, module, registries[is_layer]), name, member);
}

void module_add(Python *py, Value module, const char *name, Value child) {
    add_checked(py, module, name, child, true);
}

static Value module_register(Python *py, const Call *call) {
    add_checked(py, ARG(0), py_text(py, ARG(1), "the name"), ARG(2), VARIANT);
    return NONE;
}

static Value module_register_buffer(Python *py, const Call *call) {
    set_buffer(py, ARG(0), py_text(py, ARG(1), "the name"), ARG(2), py_truth(py, ARG(3)));
    return NONE;
}

static Value module_apply(Python *py, const Call *call) {
    MemberList children = own_members(py, ARG(0), "_modules");
    FOR_EACH (child, children)
        py_call_method(py, child.value, "apply", &ARG(1), 1);
    PY_CALL(py, ARG(1), ARG(0));
    return ARG(0);
}

static void train_children(Python *py, void *argument) {
    const ModeChange *change = argument;
    MemberList children = own_members(py, change->module, "_modules");
    FOR_EACH (child, children)
        py_call_method(py, child.value, "train", VALUES(BOOL_VALUE(change->training)));
}

static Value module_train(Python *py, const Call *call) {
    Torch *torch = torch_of(py);
    ModeChange change = {ARG(0), py_truth(py, ARG(1)), py_doubt(py, ARG(0).object->birth)};
    bool nested = torch->changing_mode;
    if (!nested)
        PUSH(py->arena, torch->mode_changes, change);
    py_set_name(py, ARG(0).instance->attributes, "training", BOOL_VALUE(change.training));
    torch->changing_mode = true;
    Failure *failure = py_attempt(py, train_children, &change);
    torch->changing_mode = nested;
    if (failure)
        py_throw(py, failure);
    return ARG(0);
}

static Value module_eval(Python *py, const Call *call) {
    return py_call_method(py, ARG(0), "train", VALUES(BOOL_VALUE(false)));
}

static Value module_requires_grad(Python *py, const Call *call) {
    MemberList parameters = module_parameters(py, ARG(0));
    FOR_EACH (parameter, parameters)
        py_call_method(py, parameter.value, "requires_grad_", &ARG(1), 1);
    return ARG(0);
}

static Value module_find(Python *py, const Call *call) {
    Value found = ARG(0);
    for (const char *at = py_text(py, ARG(1), "the target"); *at; at += *at == '.') {
        size_t length = strcspn(at, ".");
        found = py_get_attribute(py, found, arena_strndup(py->arena, at, length));
        at += length;
    }
    return found;
}

static Value module_name(Python *py, const Call *call) {
    return py_str(py_type_name(py, ARG(0)));
}

static Value data_parallel(Python *py, const Call *call) {
    if (py_is_instance(ARG(0), torch_of(py)->module))
        module_data(py, ARG(0))->is_parallel = true;
    return ARG(0);
}

void torch_install_module(Python *py) {
    static const NativeRow methods[] = {
        {"__init__", "self", module_constructor, 0},
        {"__call__", "self, /, *args, **kwargs", module_call, 0},
        {"__getattr__", "self, name", module_getattr, 0},
        {"__setattr__", "self, name, value", module_setattr, 0},
        {"__delattr__", "self, name", module_delattr, 0},
        {"forward", "self, /, *args, **kwargs", module_forward, 0},
        {"add_module", "self, name, module", module_register, true},
        {"register_module", "self, name, module", module_register, true},
        {"register_parameter", "self, name, param", module_register, false},
        {"register_buffer", "self, name, tensor, persistent=True", module_register_buffer, 0},
        {"children", "self", module_members, CHILDREN},
        {"named_children", "self", module_members, CHILDREN | NAMED},
        {"modules", "self", module_members, MODULES},
        {"named_modules", "self", module_members, MODULES | NAMED},
        {"parameters", "self, recurse=True", module_members, PARAMETERS},
        {"named_parameters", "self, *, recurse=True", module_members, PARAMETERS | NAMED},
        {"buffers", "self, recurse=True", module_members, BUFFERS},
        {"named_buffers", "self, *, recurse=True", module_members, BUFFERS | NAMED},
        {"apply", "self, fn", module_apply, 0},
        {"train", "self, mode=True", module_train, 0},
        {"eval", "self", module_eval, 0},
        {"requires_grad_", "self, requires_grad=True", module_requires_grad, 0},
        {"compile", "self, **options", native_constant, VALUE_NONE},
        {"half", "self", native_unsupported, 0},
        {"double", "self", native_unsupported, 0},
        {"bfloat16", "self", native_unsupported, 0},
        {"type", "self, dst_type", native_unsupported, 0},
        {"get_submodule", "self, target", module_find, 0},
        {"get_parameter", "self, target", module_find, 0},
        {"get_buffer", "self, target", module_find, 0},
        {"_get_name", "self", module_name, 0},
    };
    static const NativeRow wrappers[] = {
        {"DataParallel", "module, device_ids=None, output_device=None", data_parallel, 0}};
    Dict *names = py_native_module(py, "torch.nn");
    Class *module = torch_of(py)->module = py_native_class(py, names, "Module", NULL);
    PY_METHODS(py, module, methods, NATIVE_STRICT);
    torch_define_moves(py, module);
    PY_DEFINE(py, names, wrappers, NATIVE_STRICT);
}
