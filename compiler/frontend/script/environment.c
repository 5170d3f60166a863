// What a script asks of the process that runs it. The answers are those of gradcc's own.
#include "frontend/script/training.h"

#include <string.h>
#include <sys/stat.h>

extern char **environ;

static Value environment_variable(Python *py, const Call *call) {
    Value variables = *dict_find_name(py, py_native_module(py, "os"), "environ");
    return py_call_method(py, variables, "get", VALUES(ARG(0), ARG(1)));
}

// A notebook that was saved as a script calls this for its magics. In a `try`, the file is asking
// whether it is in one.
static Value notebook_shell(Python *py, const Call *call) {
    (void)call;
    if (py->at.trying)
        py_raise(py, "NameError", "name 'get_ipython' is not defined");
    return py_unknown_name(py, "IPython.shell", false);
}

static const char on_disk[] = "this depends on which files there are; remove the test";

bool failed_on_file_test(const Failure *failure) {
    bool found = !strcmp(failure->message, on_disk);
    FOR_EACH (note, failure->notes)
        found |= !strcmp(note.text, on_disk);
    return found;
}

// Scripts resume from a checkpoint if there is one. Until they have saved any, the answer is the
// one that Python would get. Other paths stay open while they can, since a program may be built
// away from its data.
static Value test_file(Python *py, const Call *call) {
    const Training *training = training_of(py);
    const char *path = py_path(py, ARG(0), "a path"), *dot = strrchr(path, '.');
    bool holds_weights = dot && is_one_of(dot + 1, "pt pth ckpt tar pkl bin safetensors");
    if (training->has_saved ||
        (!holds_weights && (!training->reader->looks_at_files || has_updated(training))))
        return UNKNOWN_VALUE(py_unknown(py, "%s", on_disk));
    struct stat status;
    return BOOL_VALUE(stat(path, &status) == 0 &&
                      (!VARIANT || (status.st_mode & S_IFMT) == (unsigned)VARIANT));
}

void environment_install(Python *py) {
    static const NativeRow functions[] = {{"getenv", "key, default=None", environment_variable, 0}};
    static const NativeRow builtins[] = {{"get_ipython", "", notebook_shell, 0}};
    static const NativeRow tests[] = {
        {"exists", "path", test_file, 0},
        {"isfile", "path", test_file, S_IFREG},
        {"isdir", "path", test_file, S_IFDIR},
    };
    static const NativeRow methods[] = {
        {"exists", "self", test_file, 0},
        {"is_file", "self", test_file, S_IFREG},
        {"is_dir", "self", test_file, S_IFDIR},
    };
    PY_DEFINE(py, py_native_module(py, "os.path"), tests, NATIVE_PURE);
    PY_METHODS(py, dict_find_name(py, py_native_module(py, "pathlib"), "Path")->type, methods,
               NATIVE_PURE);
    Dict *os = py_native_module(py, "os"), *variables = py_dict(py);
    for (char **entry = environ; entry && *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (equals)
            dict_set(py, variables, py_str_copy(py, *entry, (size_t)(equals - *entry)),
                     py_str_copy(py, equals + 1, strlen(equals + 1)));
    }
    py_define(py, os, "environ", DICT_VALUE(variables));
    py_define(py, os, "name", py_str("posix"));
    py_define(py, os, "sep", py_str("/"));
    PY_DEFINE(py, os, functions, NATIVE_PURE);
    PY_DEFINE(py, py->builtins, builtins, NATIVE_STRICT);
}
