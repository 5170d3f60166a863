// A hook loads what it needs, computes, and stores last, so an update in place is safe.
#include "backend/hooks.h"

#include "backend/access.h"
#include "ir/print.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_UNNAMED_TERM = 44 };

typedef enum { LEVEL_ATOM, LEVEL_PRODUCT, LEVEL_SUM, LEVEL_COMPARISON } Level;

typedef struct {
    const char *text;
    Level level;
    bool is_scalar; // a float, which C widens by itself in arithmetic with a vector
} Term;

typedef struct {
    const Node *value;
    const char *place;
    Term term;
} Load;

typedef struct {
    Arena *arena;
    const Stage *stage;
    Routine *routine;
    int lanes;
    bool exact;
    int64_t columns;
    NodeList nodes; // what the hook computes
    Term *terms;    // and their values
    int *uses;
    LIST(Load) loads;
    Names locals;
    Text body;
    const Node *given; // the hook's parameter `value`, if it has one
    bool is_slow;
} Hook;

static int compare_id(const void *id, const void *node) {
    return *(const int *)id - (*(Node *const *)node)->id;
}

// -1 if the hook doesn't compute it.
static int slot_of(const Hook *hook, const Node *node) {
    Node **found = hook->nodes.count
                       ? bsearch(&node->id, hook->nodes.items, (size_t)hook->nodes.count,
                                 sizeof(Node *), compare_id)
                       : NULL;
    return found ? (int)(found - hook->nodes.items) : -1;
}

static bool same_source(const Node *a, const Node *b) {
    return a == b || (a && b && a->attr.tensor && a->attr.tensor == b->attr.tensor);
}

// The name of a field of `a`, which is added on first use.
static const char *field(Hook *hook, Argument wanted) {
    FOR_EACH (argument, hook->routine->arguments)
        if (argument.kind == wanted.kind && argument.node == wanted.node)
            return argument.name;
    return routine_add(hook->routine, wanted);
}

static const char *memory_field(Hook *hook, const Node *value, bool writes) {
    FOR_EACH (write, hook->stage->writes) {
        if (same_source(write, value)) {
            value = write;
            writes = true;
        }
    }
    FOR_EACH (argument, hook->routine->arguments)
        if (argument.node == value)
            return argument.name;
    const char *name = writes ? "output" : "input";
    if (value->attr.tensor)
        name = tensor_role_label(value->attr.tensor);
    else if (value->op == OP_RESULT)
        name = result_name(value->attr.result);
    else if (value->op == OP_POOL_WINNER)
        name = "winners";
    else if (node_class(value) == CLASS_MEMORY)
        name = op_table[value->op].name;
    return routine_add_value(hook->routine, writes ? ARGUMENT_WRITE : ARGUMENT_READ, name, value);
}

static const char *as_vector(const Hook *hook, Term term) {
    return term.is_scalar ? arena_printf(hook->arena, "vec_splat(%s)", term.text) : term.text;
}

static Term declare(Hook *hook, const char *type, const char *name, const char *value) {
    name = unique_name(&hook->locals, name);
    text_printf(&hook->body, "    %s %s = %s;\n", type, name, value);
    return (Term){name, LEVEL_ATOM, false};
}

static Term load(Hook *hook, const Node *value, Access access) {
    Arena *arena = hook->arena;
    const char *place =
        arena_printf(arena, "%s,%s", access.index, access.spread ? access.spread : "");
    FOR_EACH (earlier, hook->loads)
        if (earlier.value == value && strcmp(earlier.place, place) == 0)
            return earlier.term;
    hook->is_slow |= access.is_slow;
    const char *name = memory_field(hook, value, false);
    const char *cast = value->dtype == DTYPE_F32 ? "" : "(float)";
    const char *element = arena_printf(arena, "%sa.%s[%s]", cast, name, access.index);
    Term term;
    if (access.kind == ACCESS_VECTOR || access.kind == ACCESS_SPREAD) {
        const char *form = value->op == OP_SAMPLES     ? "vec_load_sample($0)"
                           : value->dtype == DTYPE_F32 ? "vec_load($0)"
                                                       : "vec_from_int(ivec_load($0))";
        const char *lanes = hook->exact || value->op == OP_SAMPLES ? ", at.lanes" : "";
        const char *address = arena_printf(arena, "a.%s + %s%s", name, access.index, lanes);
        const char *loaded = text_substitute(arena, form, &address);
        if (access.spread)
            loaded = arena_printf(arena, "vec_permute(%s, %s)", loaded, access.spread);
        term = declare(hook, "vec", name, loaded);
    } else if (access.kind == ACCESS_SCALAR) {
        term = declare(hook, "float", name, element);
        term.is_scalar = true;
    } else {
        term = declare(hook, "vec", name, "{0}");
        text_printf(&hook->body,
                    "    for (int lane = 0; lane < at.lanes; lane++)\n        %s[lane] = %s;\n",
                    term.text, element);
    }
    if (value->dtype == DTYPE_BOOL)
        term =
            (Term){arena_printf(arena, "%s != 0", as_vector(hook, term)), LEVEL_COMPARISON, false};
    PUSH(arena, hook->loads, (Load){value, place, term});
    return term;
}

// The value of `operand` for a consumer of the given shape.
static Term value_of(Hook *hook, const Node *operand, Shape consumer) {
    const Node *base = node_base(operand);
    int slot = slot_of(hook, base);
    if (slot >= 0)
        return hook->terms[slot];
    if (base == hook->given)
        return (Term){"value", LEVEL_ATOM, false};
    if (base == hook->stage->mean)
        return (Term){"mean", LEVEL_ATOM, false};
    bool indirect = base->op == OP_SAMPLES || base->op == OP_LABELS;
    if (indirect)
        field(hook, (Argument){.kind = ARGUMENT_INDICES, "indices", "const int32_t *"});
    Walk walk = {consumer, hook->columns, hook->lanes, hook->exact};
    return load(hook, base, broadcast_access(hook->arena, walk, operand->shape, indirect));
}

static Term scalar_term(Hook *hook, const Node *node) {
    const Scalar *scalar = node->attr.scalar;
    if (scalar->kind != SCALAR_CONSTANT) {
        const char *label = node->attr.label ? node->attr.label : "scalar";
        const char *name = field(hook, (Argument){ARGUMENT_SCALAR, label, "float ", node, NULL});
        return (Term){arena_printf(hook->arena, "a.%s", name), LEVEL_ATOM, true};
    }
    float value = (float)scalar->value;
    return (Term){float_literal(hook->arena, value), signbit(value) ? LEVEL_SUM : LEVEL_ATOM, true};
}

static Term generator_term(Hook *hook, const Node *node) {
    if (node->op == OP_SCALAR)
        return scalar_term(hook, node);
    Arena *arena = hook->arena;
    const char *text = "vec_from_int(ivec_count(at.col))";
    if (node->op == OP_RANDOM) {
        const char *key =
            field(hook, (Argument){ARGUMENT_RANDOM_KEY, "key", "uint64_t ", node, NULL});
        const char *start = "";
        if (node->shape.batched) {
            field(hook, (Argument){.kind = ARGUMENT_FIRST, "first", "size_t "});
            start =
                arena_printf(arena, "a.first * %" PRId64 " + ", shape_sample_elements(node->shape));
        }
        text = arena_printf(arena, "vec_random(a.%s, %si)", key, start);
    } else if (shape_columns(node->shape) != hook->columns) {
        hook->is_slow = true;
        text = arena_printf(arena, "vec_from_int(ivec_count(i) %% %" PRId64 ")",
                            shape_columns(node->shape));
    }
    return (Term){text, LEVEL_ATOM, false};
}

static Level level_of(const char *expression) {
    if (strncmp(expression, "vec_", 4) == 0)
        return LEVEL_ATOM;
    return strpbrk(expression, "=<")   ? LEVEL_COMPARISON
           : strpbrk(expression, "+-") ? LEVEL_SUM
                                       : LEVEL_PRODUCT;
}

static Term elementwise_term(Hook *hook, const Node *node) {
    const char *expression = op_table[node->op].expression;
    if (strcmp(expression, "$0") == 0)
        return value_of(hook, node->operands[0], node->shape);
    Term terms[MAX_OPERANDS] = {0};
    bool all_scalar = true;
    for (int i = 0; i < node->operand_count; i++) {
        terms[i] = value_of(hook, node->operands[i], node->shape);
        all_scalar &= terms[i].is_scalar;
    }
    Level level = level_of(expression);
    const char *texts[MAX_OPERANDS] = {0};
    for (int i = 0; i < node->operand_count; i++) {
        bool binds_tighter = node->operand_count > 2        ? terms[i].level == LEVEL_ATOM
                             : i == node->operand_count - 1 ? terms[i].level < level
                                                            : terms[i].level <= level;
        if (level == LEVEL_ATOM || (all_scalar && i == 0))
            texts[i] = as_vector(hook, terms[i]);
        else
            texts[i] =
                binds_tighter ? terms[i].text : arena_printf(hook->arena, "(%s)", terms[i].text);
    }
    return (Term){text_substitute(hook->arena, expression, texts), level, false};
}

static bool is_written(const Stage *stage, const Node *node) {
    FOR_EACH (write, stage->writes)
        if (write == node)
            return true;
    return false;
}

static void compute_nodes(Hook *hook) {
    hook->terms = NEW_ARRAY(hook->arena, Term, hook->nodes.count);
    hook->uses = NEW_ARRAY(hook->arena, int, hook->nodes.count);
    FOR_EACH (node, hook->nodes) {
        for (int i = 0; i < node->operand_count; i++) {
            int slot = slot_of(hook, node_base(node->operands[i]));
            if (slot >= 0)
                hook->uses[slot]++;
        }
    }
    for (int slot = 0; slot < hook->nodes.count; slot++) {
        const Node *node = hook->nodes.items[slot];
        Term term = node_class(node) == CLASS_GENERATOR ? generator_term(hook, node)
                    : node_class(node) == CLASS_EFFECT
                        ? value_of(hook, node->operands[0], node->shape)
                        : elementwise_term(hook, node);
        int uses = hook->uses[slot] + is_written(hook->stage, node);
        bool is_name = term.is_scalar || !strpbrk(term.text, " (");
        if (!is_name && (uses > 1 || strlen(term.text) > LONGEST_UNNAMED_TERM))
            term = declare(hook, node->dtype == DTYPE_BOOL ? "ivec" : "vec",
                           arena_printf(hook->arena, "t%zu", hook->locals.count), term.text);
        hook->terms[slot] = term;
    }
}

// A permute and a sum of parts are no more than a way to load.
static void load_anchor(Hook *hook) {
    const Node *anchor = hook->stage->anchor, *input = hook->stage->inputs.items[0];
    const char *value;
    if (anchor->op == OP_PERMUTE) {
        Walk walk = {anchor->shape, hook->columns, hook->lanes, hook->exact};
        Shape shape = anchor->operands[0]->shape;
        value = as_vector(
            hook, load(hook, input, permuted_access(hook->arena, walk, shape, anchor->attr.order)));
    } else {
        value = arena_printf(hook->arena, "vec_sum_parts(a.%s + i, a.parts, a.part_bytes)",
                             memory_field(hook, input, false));
        field(hook, (Argument){.kind = ARGUMENT_PARTS, "parts", "int "});
        field(hook, (Argument){.kind = ARGUMENT_PART_BYTES, "part_bytes", "size_t "});
    }
    text_printf(&hook->body, "    vec value = %s;\n", value);
}

static void store(Hook *hook, const Node *node) {
    const char *to = memory_field(hook, node, true);
    if (node->op == OP_POOL_WINNER) {
        text_printf(&hook->body, "    ivec_store(a.%s + i, winner, at.lanes);\n", to);
        return;
    }
    const char *value = as_vector(hook, value_of(hook, node, node->shape));
    if (node->attr.partial && !hook->routine->stores_part_once) {
        field(hook, (Argument){.kind = ARGUMENT_IS_FIRST, "is_first", "bool "});
        value = arena_printf(hook->arena, "a.is_first ? value : value + vec_load(a.%s + i)", to);
    }
    const char *function = hook->exact && node->op == OP_RESULT ? "store_unaligned" : "store";
    if (node->dtype == DTYPE_BOOL)
        text_printf(&hook->body, "    ivec_store(a.%s + i, (%s) & 1, at.lanes);\n", to, value);
    else
        text_printf(&hook->body, "    vec_%s(a.%s + i, %s, at.lanes);\n", function, to, value);
}

static Hook start_hook(Arena *arena, const Stage *stage, Routine *routine, Vectors vectors,
                       bool loads) {
    int64_t columns = loads ? routine->load_columns : routine->store_columns;
    return (Hook){.arena = arena,
                  .stage = stage,
                  .routine = routine,
                  .lanes = lanes_for(vectors, columns),
                  .exact = vectors.exact,
                  .columns = columns,
                  .nodes = loads ? stage->load_nodes : stage->store_nodes,
                  .locals.arena = arena,
                  .body.arena = arena,
                  .given = loads ? stage->feeder : stage->anchor};
}

static void fill_store_hook(Hook *hook) {
    if (hook->stage->anchor && hook->routine->hook_computes_anchor)
        load_anchor(hook);
    compute_nodes(hook);
    FOR_EACH (write, hook->stage->writes)
        store(hook, write);
}

static void print_function(Text *out, const Hook *hook, const char *head, const char *parameters) {
    const char *body = text_string(&hook->body);
    text_printf(out, "\nINLINE %s(instance_args a, Place at%s) {\n", head, parameters);
    if (mentions(body, "i"))
        text_printf(out, "    %s i = at.row * %" PRId64 " + at.col;\n",
                    hook->exact ? "unsigned" : "size_t", hook->columns);
    else if (!mentions(body, "at"))
        text_puts(out, "    (void)at;\n");
    if (!mentions(body, "a"))
        text_puts(out, "    (void)a;\n");
    static const char *const results[] = {"value", "winner", "mean"};
    for (int i = 0; i < COUNT_OF(results); i++)
        if (mentions(parameters, results[i]) && !mentions(body, results[i]))
            text_printf(out, "    (void)%s;\n", results[i]);
    text_printf(out, "%s}\n", body);
}

static void print_prefetch(Hook *hook, const Node *value, bool writes) {
    FOR_EACH (write, hook->stage->writes)
        writes |= same_source(write, value);
    const char *line = arena_printf(hook->arena, "    prefetch%s(a.%s + i);\n",
                                    writes ? "_to_write" : "", memory_field(hook, value, writes));
    if (!strstr(text_string(&hook->body), line))
        text_puts(&hook->body, line);
}

// For all that the finished store hook walks through in step with the stage.
static void fill_prefetch_hook(Hook *hook) {
    hook->body = (Text){.arena = hook->arena};
    FOR_EACH (loaded, hook->loads)
        if (strcmp(loaded.place, "i,") == 0 && loaded.value->op != OP_SAMPLES)
            print_prefetch(hook, loaded.value, false);
    FOR_EACH (write, hook->stage->writes)
        print_prefetch(hook, write, true);
}

const char *print_hooks(Arena *arena, const Stage *stage, Routine *routine, Vectors vectors) {
    Text functions = {.arena = arena};
    if (routine->load_columns) {
        Hook hook = start_hook(arena, stage, routine, vectors, true);
        compute_nodes(&hook);
        const Node *operand = stage->anchor->operands[stage->loaded];
        const char *value = as_vector(&hook, value_of(&hook, operand, operand->shape));
        text_printf(&hook.body, "    return %s;\n", value);
        print_function(&functions, &hook, "vec instance_load", stage->feeder ? ", vec value" : "");
    }
    if (routine->store_columns) {
        Hook hook = start_hook(arena, stage, routine, vectors, false);
        fill_store_hook(&hook);
        print_function(&functions, &hook, "void instance_store",
                       routine->hook_computes_anchor      ? ""
                       : routine->hook_takes_winner       ? ", vec value, ivec winner"
                       : stage->anchor->op == OP_VARIANCE ? ", vec value, vec mean"
                                                          : ", vec value");
        if (routine->prefetches) {
            fill_prefetch_hook(&hook);
            print_function(&functions, &hook, "void instance_prefetch", "");
        }
    }
    Text out = {.arena = arena};
    text_puts(&out, "typedef struct {\n");
    FOR_EACH (argument, routine->arguments)
        text_printf(&out, "    %s%s;\n", argument.type, argument.name);
    text_printf(&out, "} instance_args;\n%s", text_string(&functions));
    return text_string(&out);
}

int64_t choose_columns(Arena *arena, const Stage *stage, Vectors vectors, int first_axis) {
    Shape shape = stage->shape;
    for (int axis = first_axis; axis < shape.rank - 1; axis++) {
        Routine trial = routine_create(arena, "map");
        trial.store_columns = shape_product(shape, axis, shape.rank);
        trial.hook_computes_anchor = !stage->anchor || stage->anchor->op == OP_PERMUTE;
        Hook hook = start_hook(arena, stage, &trial, vectors, false);
        fill_store_hook(&hook);
        if (!hook.is_slow)
            return trial.store_columns;
    }
    return first_axis < shape.rank ? shape_columns(shape) : 1;
}

int64_t choose_map_columns(Arena *arena, const Stage *stage, Vectors vectors) {
    return choose_columns(arena, stage, vectors, stage->shape.batched);
}
