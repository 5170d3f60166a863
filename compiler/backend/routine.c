#include "backend/routine.h"

Routine routine_create(Arena *arena, const char *template_name) {
    return (Routine){
        .template_name = template_name, .constants.arena = arena, .argument_names.arena = arena};
}

Routine routine_for_stage(Arena *arena, const char *template_name, const Stage *stage,
                          const char *const *inputs) {
    Routine routine = routine_create(arena, template_name);
    routine.store_columns = shape_columns(stage->shape);
    for (int i = 0; inputs[i]; i++)
        if (*inputs[i])
            routine_add_value(&routine, ARGUMENT_READ, inputs[i], stage->inputs.items[i]);
    return routine;
}

void routine_define(Routine *routine, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_puts(&routine->constants, "    enum { ");
    text_vprintf(&routine->constants, format, arguments);
    text_puts(&routine->constants, " };\n");
    va_end(arguments);
}

const char *routine_add(Routine *routine, Argument argument) {
    argument.name = unique_name(&routine->argument_names, argument.name);
    PUSH(routine->constants.arena, routine->arguments, argument);
    return argument.name;
}

const char *routine_add_value(Routine *routine, ArgumentKind kind, const char *name,
                              const Node *value) {
    const char *type = arena_printf(routine->constants.arena, "%s%s *",
                                    kind == ARGUMENT_READ ? "const " : "", c_type(value->dtype));
    return routine_add(routine, (Argument){kind, name, type, value, NULL});
}

const char *c_type(DType dtype) {
    return dtype == DTYPE_F32 ? "float" : dtype == DTYPE_I32 ? "int32_t" : "uint8_t";
}
