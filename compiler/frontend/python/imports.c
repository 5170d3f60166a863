// Modules. An import finds a built-in module, else a file of the project, else an unknown.
#include "frontend/python/packaged.h"
#include "frontend/syntax/parser.h"

#include <string.h>
#include <sys/stat.h>

// Names of a native module that packaged Python defines.
typedef struct {
    const char *file;  // null for the package itself
    const char *names; // " a b "
} Loan;

typedef struct {
    const char *name;
    const char *folder; // where its submodules are; null if it is not a package
    Scope *scope;       // null unless a file defines it
    bool is_native;
    bool is_distant;   // not beside the main file
    const char *unrun; // its __init__.py, until one of that file's names is needed
    LIST(Loan) loans;
} ModuleData;

// Whether the real module may have names that this one lacks.
static bool is_partial(const ModuleData *data) {
    return !data->scope || data->is_native;
}

static Value new_module(Python *py, const char *key, ModuleData data) {
    Value module = py_instance(py, py->module_type);
    module.instance->data = NEW(py->arena, ModuleData);
    *(ModuleData *)module.instance->data = data;
    if (data.scope)
        module.instance->attributes = data.scope->names;
    py_define(py, module.instance->attributes, "__name__", py_str(data.name));
    py_define(py, py->modules, key, module);
    return module;
}

Dict *py_native_module(Python *py, const char *name) {
    Value *known = dict_find_name(py, py->modules, name);
    if (known)
        return known->instance->attributes;
    Value module = new_module(py, name, (ModuleData){.name = name, .is_native = true});
    const char *dot = strrchr(name, '.');
    if (dot)
        py_define(py, py_native_module(py, arena_strndup(py->arena, name, (size_t)(dot - name))),
                  dot + 1, module);
    return module.instance->attributes;
}

// With its trailing slash; empty for the working folder.
static const char *folder_of(Python *py, const SourceFile *file) {
    const char *slash = strrchr(file->path, '/');
    return arena_strndup(py->arena, file->path, slash ? (size_t)(slash - file->path) + 1 : 0);
}

static bool exists(const char *path, bool as_folder) {
    if (py_is_packaged(path))
        return !as_folder && py_packaged_text(path);
    struct stat status;
    return !stat(path, &status) && (as_folder ? S_ISDIR(status.st_mode) : S_ISREG(status.st_mode));
}

// One spelling for each folder, so that no module is run twice.
static const char *real_folder(Python *py, const char *folder) {
    const char *real = py_real_path(py, *folder ? folder : ".");
    return real[strlen(real) - 1] == '/' ? real : arena_printf(py->arena, "%s/", real);
}

static const char *main_folder(Python *py) {
    return real_folder(py, folder_of(py, py->sources.items[0]));
}

static void run_unrun(Python *py, void *argument) {
    ModuleData *data = argument;
    const SourceFile *file =
        py_is_packaged(data->unrun)
            ? source_from_text(py->session, data->unrun, py_packaged_text(data->unrun))
            : read_source_file(py->session, data->unrun);
    data->unrun = NULL;
    py_run_file(py, data->scope, file, parse_module(py->session, file));
}

// A project's packages import much that the model does not need. So the names of a distant module
// that cannot be followed are unknown, as a library's are.
static void run_module(Python *py, Value module) {
    ModuleData *data = module.instance->data;
    if (!data->unrun)
        return;
    Context importer = py->at;
    py->at.imports_distant = data->is_distant;
    Failure *failure = py_attempt(py, run_unrun, data);
    py->at = importer;
    if (!failure)
        return;
    if (!data->is_distant || failure->kind == FAILURE_LIMIT)
        py_throw(py, failure);
    Unknown *unknown = py_unknown(py, "%s", failure->message);
    unknown->span = failure->span;
    py_unfollowed(py, unknown);
    data->scope = py_scope(py, SCOPE_MODULE, NULL);
    data->scope->wildcard = unknown;
    module.instance->attributes = data->scope->names;
}

// None if `folder` has no such file or package.
static Value load_from(Python *py, const char *folder, const char *part, const char *name) {
    const char *key = arena_printf(py->arena, "%s%s/", real_folder(py, folder), part);
    Value *known = dict_find_name(py, py->modules, key);
    if (known)
        return *known;
    ModuleData data = {.name = name,
                       .folder = arena_printf(py->arena, "%s%s/", folder, part),
                       .is_native = py_is_packaged(folder),
                       .is_distant = py->at.imports_distant};
    const char *path = arena_printf(py->arena, "%s__init__.py", data.folder);
    if (!exists(path, false)) {
        path = arena_printf(py->arena, "%s%s.py", folder, part);
        if (!exists(path, false))
            return exists(data.folder, true) ? new_module(py, key, data) : NONE;
        data.folder = NULL;
    }
    if (data.is_distant &&
        !strcmp(py_real_path(py, path), py_real_path(py, py->sources.items[0]->path)))
        return new_module(py, key, data); // it is under way, and must not run again
    data.scope = py_scope(py, SCOPE_MODULE, NULL);
    data.unrun = path;
    Value module = new_module(py, key, data);
    // A package around the main file is already being imported, and would import that file again.
    if (!data.is_distant || strncmp(main_folder(py), key, strlen(key)) != 0)
        run_module(py, module);
    return module;
}

static Value load_distant(Python *py, const char *folder, const char *part, const char *name) {
    bool before = py->at.imports_distant;
    py->at.imports_distant = true;
    Value module = load_from(py, folder, part, name);
    py->at.imports_distant = before;
    return module;
}

// From the working folder if the main file lies below it, as under `python -m`; else the folder of
// that name around the file. None if there is neither.
static Value load_from_project(Python *py, const char *name) {
    const char *home = main_folder(py), *working = real_folder(py, "");
    Value module = NONE;
    if (strlen(home) > strlen(working) && !strncmp(home, working, strlen(working)))
        module = load_distant(py, "", name, name);
    const char *wanted = arena_printf(py->arena, "/%s/", name), *nearest = NULL;
    for (const char *at = home; (at = strstr(at, wanted)); at++)
        nearest = at;
    if (!is_none(module) || !nearest)
        return module;
    return load_distant(py, arena_strndup(py->arena, home, (size_t)(nearest - home) + 1), name,
                        name);
}

void py_lend(Python *py, const char *module, const char *file, const char *names) {
    py_native_module(py, module);
    ModuleData *data = dict_find_name(py, py->modules, module)->instance->data;
    PUSH(py->arena, data->loans, (Loan){file, arena_printf(py->arena, " %s ", names)});
}

void py_define_package(Python *py, const char *parent, const char *name) {
    py_native_module(py, arena_printf(py->arena, "%s.%s", parent, name));
    py_remove_name(py, py_native_module(py, parent), name);
    py_lend(py, parent, NULL, name);
}

// It runs as if at the start of the model file, whatever branch or trace first asks for it.
static Value load_packaged(Python *py, const char *folder, const char *part, const char *name) {
    Context importer = py->at;
    py->at = (Context){.span = importer.span, .scope = importer.scope};
    Value module = load_from(py, folder, part, name);
    py->at = importer;
    return module;
}

Dict *py_library(Python *py, const char *file) {
    return load_packaged(py, PACKAGED_FOLDER, file, file).instance->attributes;
}

// The package takes over the natives that were defined under its name.
static Value load_package(Python *py, const char *name) {
    Value module = load_packaged(py, PACKAGED_ROOT, PACKAGE, name);
    Dict *natives = py_native_module(py, name);
    FOR_EACH_ENTRY(entry, natives)
    dict_set(py, module.instance->attributes, entry.key, entry.value);
    return module;
}

// None if the name is not lent.
static Value borrow(Python *py, Value module, const char *name) {
    const ModuleData *data = module.instance->data;
    FOR_EACH (loan, data->loans) {
        if (!strstr(loan.names, arena_printf(py->arena, " %s ", name)))
            continue;
        Value value = loan.file
                          ? *dict_find_name(py, py_library(py, loan.file), name)
                          : load_package(py, arena_printf(py->arena, "%s.%s", data->name, name));
        py_define(py, module.instance->attributes, name, value);
        return value;
    }
    return NONE;
}

// None if the package has no such file.
static Value load_submodule(Python *py, Value package, const char *part) {
    const ModuleData *data = package.kind == VALUE_INSTANCE ? package.instance->data : NULL;
    if (!data || !data->folder)
        return NONE;
    Value module = (data->is_distant ? load_distant : load_from)(
        py, data->folder, part, arena_printf(py->arena, "%s.%s", data->name, part));
    if (!is_none(module) && !dict_find_name(py, package.instance->attributes, part))
        py_define(py, package.instance->attributes, part, module);
    return module;
}

static Value module_getattr(Python *py, const Call *call) {
    ModuleData *data = ARG(0).instance->data;
    const char *name = py_text(py, ARG(1), "the name");
    if (data->folder && !strcmp(name, "__path__"))
        return py_unknown_name(py, name, false);
    if (data->unrun) {
        data->is_distant = true;
        run_module(py, ARG(0));
        return py_get_attribute(py, ARG(0), name);
    }
    Value borrowed = borrow(py, ARG(0), name);
    if (!is_none(borrowed))
        return borrowed;
    if (is_partial(data))
        return py_unknown_name(py, arena_printf(py->arena, "%s.%s", data->name, name),
                               data->is_native);
    if (data->scope->wildcard)
        return py_unknown_attribute(py, data->scope->wildcard, name);
    py_raise(py, "AttributeError", "module '%s' has no attribute '%s'", data->name, name);
}

static Value load_top(Python *py, const char *name) {
    Value *native = dict_find_name(py, py->modules, name);
    Value module =
        native ? *native : load_from(py, folder_of(py, py->sources.items[0]), name, name);
    module = is_none(module) ? load_from_project(py, name) : module;
    if (!is_none(module))
        return module;
    module = py_unknown_name(py, name, false);
    py_unfollowed(py, module.unknown);
    return module;
}

// Follows `dotted` from `package`, or from the top if that is None. Sets `top` to its first part.
static Value load_dotted(Python *py, Value package, const char *dotted, Value *top) {
    for (const char *at = dotted; at && *at;) {
        size_t length = strcspn(at, ".");
        const char *part = arena_strndup(py->arena, at, length);
        Value module = is_none(package) ? load_top(py, part) : load_submodule(py, package, part);
        package = is_none(module) ? py_get_attribute(py, package, part) : module;
        if (!is_unknown(package) && !py_is_instance(package, py->module_type))
            py_raise(py, "ModuleNotFoundError", "no module named '%s'", dotted);
        if (at == dotted)
            *top = package;
        at += length + (at[length] == '.');
    }
    return package;
}

static Value relative_package(Python *py, const Stmt *stmt) {
    const char *folder = folder_of(py, stmt->span.file);
    for (int level = 1; level < stmt->import.level; level++) {
        // Dropping the last part, where it is a real one, keeps one spelling for each file.
        size_t length = strlen(folder), start = length ? length - 1 : 0;
        while (start && folder[start - 1] != '/')
            start--;
        folder = length > 1 && folder[start] != '.' ? arena_strndup(py->arena, folder, start)
                                                    : arena_printf(py->arena, "%s../", folder);
    }
    const char *key = real_folder(py, folder);
    Value *known = dict_find_name(py, py->modules, key);
    if (known)
        return *known;
    ModuleData data = {.name = "", .folder = folder};
    const char *path = arena_printf(py->arena, "%s__init__.py", folder);
    if (py_is_packaged(folder)) { // the library itself may yet be imported
        key = arena_printf(py->arena, "%s.", key);
    } else if (exists(path, false)) {
        data.unrun = path;
        data.scope = py_scope(py, SCOPE_MODULE, NULL);
    }
    return new_module(py, key, data);
}

static void import_all(Python *py, Value module) {
    Scope *scope = py->at.scope;
    if (is_unknown(module)) {
        scope->wildcard = module.unknown;
        return;
    }
    run_module(py, module);
    const ModuleData *data = module.instance->data;
    FOR_EACH (loan, data->loans) {
        ValueList lent = py_call_method(py, py_str(loan.names), "split", NULL, 0).list->values;
        FOR_EACH (name, lent)
            py_get_attribute(py, module, name.text);
    }
    Value *listed = dict_find_name(py, module.instance->attributes, "__all__");
    ValueList names = py_collect(py, listed ? *listed : DICT_VALUE(module.instance->attributes));
    FOR_EACH (item, names) {
        const char *name = py_text(py, item, "a name in __all__");
        if (listed || name[0] != '_')
            py_store(py, scope, name, py_get_attribute(py, module, name));
    }
    if (is_partial(data))
        scope->wildcard = py_unknown_name(py, data->name, data->is_native).unknown;
    else if (data->scope && data->scope->wildcard)
        scope->wildcard = data->scope->wildcard;
}

static Value import_member(Python *py, Value module, const char *name) {
    if (module.kind == VALUE_INSTANCE && !dict_find_name(py, module.instance->attributes, name)) {
        const ModuleData *data = module.instance->data;
        if (is_none(load_submodule(py, module, name)) && !is_partial(data) && !data->unrun &&
            !data->scope->wildcard)
            py_raise(py, "ImportError", "cannot import name '%s' from '%s'", name, data->name);
    }
    return py_get_attribute(py, module, name);
}

void py_import(Python *py, const Stmt *stmt) {
    Value top = NONE;
    Value package = stmt->import.level ? relative_package(py, stmt) : NONE;
    Value from = load_dotted(py, package, stmt->import.module, &top);
    FOR_EACH (alias, stmt->import.aliases) {
        py->at.span = alias.span;
        if (!strcmp(alias.name, "*")) {
            import_all(py, from);
            continue;
        }
        bool is_plain = stmt->kind == STMT_IMPORT;
        Value value = is_plain ? load_dotted(py, NONE, alias.name, &top)
                               : import_member(py, from, alias.name);
        const char *name = alias.as_name
                               ? alias.as_name
                               : arena_strndup(py->arena, alias.name, strcspn(alias.name, "."));
        py_store(py, py->at.scope, name, is_plain && !alias.as_name ? top : value);
    }
}

static Value import_module(Python *py, const Call *call) {
    Value top;
    const char *name = py_text(py, ARG(0), "the module's name");
    if (!*name || *name == '.')
        py_depend(py, py_unknown(py, "import_module needs an absolute name here"));
    return load_dotted(py, NONE, name, &top);
}

// sys.modules, which files use to find themselves.
static Value own_module(Python *py, const Call *call) {
    Scope *scope = py_module_scope(py->at.scope);
    const Value *name = dict_find_name(py, scope->names, "__name__");
    if (!name || !py_identical(*name, ARG(1)) || name->kind != VALUE_STR)
        return py_unknown_name(py, "sys.modules", true);
    return new_module(py, "<own>", (ModuleData){.name = name->text, .scope = scope});
}

void py_install_modules(Python *py) {
    static const char *const unfollowed[] = {"__contains__", "__iter__", "__setitem__", "get",
                                             "keys"};
    static const NativeRow finding[] = {{"__getitem__", "self, name", own_module, 0}};
    static const NativeRow importing[] = {{"import_module", "name", import_module, 0}};
    static const NativeRow methods[] = {{"__getattr__", "self, name", module_getattr, 0}};
    py->modules = py_dict(py);
    py->module_type = py_native_class(py, NULL, "module", NULL);
    py_seal(py, py->module_type);
    PY_METHODS(py, py->module_type, methods, NATIVE_STRICT);
    PY_DEFINE(py, py_native_module(py, "importlib"), importing, NATIVE_PURE);
    Class *table = py_native_class(py, NULL, "sys.modules", NULL);
    table->partial = table->immutable = true;
    PY_METHODS(py, table, finding, NATIVE_PURE);
    for (int at = 0; at < COUNT_OF(unfollowed); at++)
        py_define(py, table->attributes, unfollowed[at], py_unknown_name(py, "sys.modules", true));
    py_define(py, py_native_module(py, "sys"), "modules", py_instance(py, table));
}
