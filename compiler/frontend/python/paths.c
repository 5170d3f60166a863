// os.path and pathlib, as far as naming a data folder needs. No call looks at the disk, so
// links are not followed.
#include "frontend/python/python.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *py_path(Python *py, Value value, const char *what) {
    Value text = py_known(py, value);
    py_call_special(py, text, "__fspath__", NULL, 0, &text);
    return py_text(py, text, what);
}

static const char *joined(Python *py, const char *path, ValueList parts) {
    FOR_EACH (item, parts) {
        const char *part = py_path(py, item, "a path");
        size_t length = strlen(path);
        py_reserve(py, 1, (int64_t)(length + strlen(part)));
        const char *separator = length && path[length - 1] != '/' ? "/" : "";
        path = part[0] == '/' ? part : arena_printf(py->arena, "%s%s%s", path, separator, part);
    }
    return path;
}

static Value path_join(Python *py, const Call *call) {
    return py_str(joined(py, py_path(py, ARG(0), "a path"), ARG(1).list->values));
}

static Value path_dirname(Python *py, const Call *call) {
    const char *path = py_path(py, ARG(0), "a path"), *slash = strrchr(path, '/');
    size_t length = slash ? (size_t)(slash - path) + 1 : 0;
    while (length > strspn(path, "/") && path[length - 1] == '/')
        length--;
    return py_str_copy(py, path, length);
}

const char *py_expand_user(Python *py, const char *path) {
    const char *home = getenv("HOME");
    if (path[0] != '~')
        return path;
    if (!home || (path[1] && path[1] != '/'))
        py_depend(py, py_unknown(py, "gradcc cannot tell this home folder; write it out"));
    return arena_printf(py->arena, "%s%s", home, path + 1);
}

static Value path_expanduser(Python *py, const Call *call) {
    return py_str(py_expand_user(py, py_path(py, ARG(0), "a path")));
}

static Value working_folder(Python *py, const Call *call) {
    (void)call;
    char path[PATH_MAX];
    if (!getcwd(path, sizeof path))
        py_depend(py, py_unknown(py, "gradcc cannot tell the working folder; write the path out"));
    return py_str_copy(py, path, strlen(path));
}

static Value path_absolute(Python *py, const Call *call) {
    Value whole = py_str(joined(py, working_folder(py, call).text, (ValueList){&ARG(0), 1, 1}));
    Value pieces = py_call_method(py, whole, "split", VALUES(py_str("/")));
    ValueList parts = {0};
    FOR_EACH (piece, pieces.list->values) {
        if (!strcmp(piece.text, ".."))
            parts.count -= parts.count > 0;
        else if (piece.length && strcmp(piece.text, ".") != 0)
            PUSH(py->arena, parts, piece);
    }
    return py_str(joined(py, "/", parts));
}

// Drops empty parts and ".", as pathlib does.
static Value pure_path_init(Python *py, const Call *call) {
    Value whole = py_str("");
    FOR_EACH (part, ARG(1).list->values)
        whole =
            PY_CALL(py, *dict_find_name(py, py_native_module(py, "os.path"), "join"), whole, part);
    if (is_unknown(whole)) {
        py_lose(py, ARG(0), whole.unknown);
        return NONE;
    }
    ValueList parts = {0};
    Value pieces = py_call_method(py, whole, "split", VALUES(py_str("/")));
    FOR_EACH (piece, pieces.list->values)
        if (piece.length && strcmp(piece.text, ".") != 0)
            PUSH(py->arena, parts, piece);
    const char *path = joined(py, whole.text[0] == '/' ? "/" : "", parts);
    py_store_attribute(py, ARG(0), "_text", py_str(*path ? path : "."));
    return NONE;
}

static Value pure_path_text(Python *py, const Call *call) {
    return py_get_attribute(py, ARG(0), "_text");
}

static Value pure_path_divide(Python *py, const Call *call) {
    return PY_CALL(py, CLASS_VALUE(ARG(0).object->type), ARG(VARIANT), ARG(!VARIANT));
}

static Value pure_path_eq(Python *py, const Call *call) {
    return py_type(py, ARG(1)) == py_type(py, ARG(0))
               ? BOOL_VALUE(!strcmp(py_path(py, ARG(0), "a path"), py_path(py, ARG(1), "a path")))
               : NOT_IMPLEMENTED;
}

static Value pure_path_expand(Python *py, const Call *call) {
    return PY_CALL(py, CLASS_VALUE(ARG(0).object->type),
                   VARIANT ? path_absolute(py, call) : path_expanduser(py, call));
}

static Value pure_path_getattr(Python *py, const Call *call) {
    const char *name = py_text(py, ARG(1), "the name");
    if (!strcmp(name, "parent"))
        return PY_CALL(py, CLASS_VALUE(ARG(0).object->type), path_dirname(py, call));
    if (!strcmp(name, "parents")) {
        Value parents = py_list(py), path = ARG(0);
        for (Value parent; !py_equal(py, parent = py_get_attribute(py, path, "parent"), path);)
            py_append(py, parents, path = parent);
        return parents;
    }
    return py_unknown_name(py, arena_printf(py->arena, "pathlib.Path.%s", name), false);
}

void py_install_paths(Python *py) {
    static const NativeRow functions[] = {
        {"join", "first, /, *rest", path_join, 0},  {"dirname", "path", path_dirname, 0},
        {"expanduser", "path", path_expanduser, 0}, {"abspath", "path", path_absolute, 0},
        {"realpath", "path", path_absolute, 0},
    };
    static const NativeRow process[] = {{"getcwd", "", working_folder, 0}};
    static const NativeRow methods[] = {
        {"__init__", "self, *parts", pure_path_init, 0},
        {"__fspath__", "self", pure_path_text, 0},
        {"__str__", "self", pure_path_text, 0},
        {"__truediv__", "self, other", pure_path_divide, 0},
        {"__rtruediv__", "self, other", pure_path_divide, 1},
        {"__eq__", "self, other", pure_path_eq, 0},
        {"__getattr__", "self, name", pure_path_getattr, 0},
        {"expanduser", "self", pure_path_expand, false},
        {"resolve", "self", pure_path_expand, true},
        {"absolute", "self", pure_path_expand, true},
    };
    PY_DEFINE(py, py_native_module(py, "os.path"), functions, NATIVE_PURE);
    PY_DEFINE(py, py_native_module(py, "os"), process, NATIVE_PURE);
    Class *path = py_native_class(py, py_native_module(py, "pathlib"), "Path", NULL);
    path->sealed = path->partial = path->immutable = true;
    PY_METHODS(py, path, methods, NATIVE_PURE);
}
