#include "backend/printer.h"

#include "backend/template.h"
#include "ir/print.h"
#include "support/resources.h"

#include <inttypes.h>
#include <string.h>

enum { LINE_WIDTH = 100 };

Printer printer_create(Arena *arena, Dialect dialect, const Program *program, const Plan *plan) {
    return (Printer){.arena = arena,
                     .dialect = dialect,
                     .plan = plan,
                     .names.arena = arena,
                     .tensor_names = NEW_ARRAY(arena, const char *, program->tensors.count),
                     .constants.arena = arena,
                     .code.arena = arena,
                     .outline = outline_create(arena, plan)};
}

const char *find_definition(Definitions definitions, const char *text) {
    FOR_EACH (definition, definitions)
        if (strcmp(definition.text, text) == 0)
            return definition.name;
    return NULL;
}

static void print_table(Printer *p, const Node *table, const char *name) {
    int64_t count = shape_elements(table->shape);
    text_printf(&p->constants, "\n%s float %s[%" PRId64, p->dialect.table_qualifiers, name, count);
    if (p->dialect.table_padding)
        text_printf(&p->constants, " + %d", p->dialect.table_padding);
    text_puts(&p->constants, "] = {");
    for (int64_t i = 0; i < count; i++)
        text_printf(&p->constants, "%s%s,", i % 6 ? " " : "\n    ",
                    float_literal(p->arena, table->attr.table[i]));
    text_puts(&p->constants, "\n};\n");
}

const char *value_name(Printer *p, const Node *value) {
    const Tensor *tensor = value->attr.tensor;
    const char **name =
        tensor ? &p->tensor_names[tensor->index] : &p->outline.value_names[value->id];
    if (!*name) {
        *name = unique_name(&p->names, value_label(p->arena, value));
        if (value->op == OP_TABLE)
            print_table(p, value, *name);
    }
    return *name;
}

static void print_banner(Printer *p, const Stage *stage, const char *name) {
    Text *out = &p->code;
    Span call = stage->origin->call;
    text_printf(out, "\n// ---- %s", name);
    if (call.file) {
        const char *slash = strrchr(call.file->path, '/');
        text_printf(out, " (%s:%d)", comment_text(p->arena, slash ? slash + 1 : call.file->path),
                    span_line(call));
    }
    text_puts(out, "\n// ");
    FOR_EACH (input, stage->inputs)
        text_printf(out, "%s ", symbolic_shape_text(p->arena, input->shape));
    if (stage->feeder)
        text_printf(out, "-> %s %s ", op_table[stage->feeder->op].name,
                    symbolic_shape_text(p->arena, stage->feeder->shape));
    text_printf(out, "-> %s %s", stage->anchor ? op_table[stage->anchor->op].name : "map",
                symbolic_shape_text(p->arena, stage->shape));
    const Origin *last = stage->origin;
    if (stage->unpool)
        text_printf(out, ", after %s", comment_text(p->arena, stage->unpool->origin->kind));
    FOR_EACH (node, stage->store_nodes) {
        if (node->origin != last && node->op != OP_SCALAR) {
            last = node->origin;
            text_printf(out, ", then %s", comment_text(p->arena, last->kind));
        }
    }
    text_puts(out, "\n");
}

const char *print_routine(Printer *p, const Stage *stage, Routine *routine, const char *label) {
    const char *path = text_substitute(p->arena, p->dialect.template_path, &routine->template_name);
    const char *hooks = print_hooks(p->arena, stage, routine, p->dialect.vectors);
    const char *code =
        specialise_template(p->arena, resource_text(path), hooks, text_string(&routine->constants));
    const char *name = find_definition(p->routines, code);
    if (!name) {
        name = unique_name(&p->names, label);
        PUSH(p->arena, p->routines, (Definition){code, name});
        print_banner(p, stage, name);
        text_puts(&p->code, name_instance(p->arena, code, name));
    }
    StageOutline *seen = &p->outline.stages[stage->position];
    PUSH(p->arena, seen->calls, (RoutineCall){name, routine});
    seen->main = routine;
    return name;
}

void print_arguments(Printer *p, Text *out, int indent, const Routine *routine,
                     const char *(*value_of)(Printer *p, Argument argument)) {
    text_puts(out, "{");
    size_t column = LINE_WIDTH;
    FOR_EACH (argument, routine->arguments) {
        const char *value = value_of(p, argument);
        if (!value)
            continue;
        const char *item = arena_printf(p->arena, " .%s = %s,", argument.name, value);
        if (column + strlen(item) > LINE_WIDTH) {
            column = (size_t)indent + 3;
            text_printf(out, "\n%*s", (int)column, "");
        }
        text_puts(out, item);
        column += strlen(item);
    }
    text_printf(out, "\n%*s}", indent, "");
}

void start_kernel(Printer *p, const Kernel *kernel) {
    p->kernel = kernel;
    p->pointers = (Text){.arena = p->arena};
    p->declared.count = 0;
}

bool is_new_in_kernel(Printer *p, const char *name) {
    FOR_EACH (declared, p->declared)
        if (declared == name)
            return false;
    PUSH(p->arena, p->declared, name);
    return true;
}

static const Stage *heaviest_stage(const Kernel *kernel) {
    const Stage *heaviest = kernel->stages.items[0];
    FOR_EACH (stage, kernel->stages)
        if (stage_work(stage) > stage_work(heaviest))
            heaviest = stage;
    return heaviest;
}

const char *kernel_name(Printer *p, int number) {
    const char *label = stage_label(p->arena, heaviest_stage(p->kernel));
    const char *name = unique_name(&p->names, arena_printf(p->arena, "kernel%d_%s", number, label));
    p->outline.kernels[number - 1].name = name;
    return name;
}
