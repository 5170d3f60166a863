#include "backend/names.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { LONGEST_NAME = 80 };

struct NameEntry {
    const char *name;
    int uses;
};

static NameEntry *find_entry(const Names *names, const char *name) {
    size_t slot = 0;
    for (const char *at = name; *at; at++)
        slot = slot * 131 + (unsigned char)*at;
    for (slot %= names->capacity; names->entries[slot].name; slot = (slot + 1) % names->capacity)
        if (strcmp(names->entries[slot].name, name) == 0)
            break;
    return &names->entries[slot];
}

static void make_room(Names *names) {
    if (2 * names->count < names->capacity)
        return;
    Names grown = {names->arena, NULL, names->count, 4 * names->capacity + 31};
    grown.entries = NEW_ARRAY(names->arena, NameEntry, grown.capacity);
    for (size_t i = 0; i < names->capacity; i++)
        if (names->entries[i].name)
            *find_entry(&grown, names->entries[i].name) = names->entries[i];
    *names = grown;
}

static bool in_range(char c, char first, char last) {
    return first <= c && c <= last;
}

// Lower-case words joined by single underscores. A long name keeps its end, which says most.
static const char *identifier_like(Arena *arena, const char *wanted) {
    size_t length = strlen(wanted);
    const char *start = wanted + (length > LONGEST_NAME ? length - LONGEST_NAME : 0);
    Text text = {.arena = arena};
    bool between_words = false;
    for (const char *at = start; *at; at++) {
        char c = (char)(in_range(*at, 'A', 'Z') ? *at - 'A' + 'a' : *at);
        if (!in_range(c, 'a', 'z') && !in_range(c, '0', '9')) {
            between_words = true;
            continue;
        }
        if (!text.length && (between_words || in_range(c, '0', '9')))
            text_puts(&text, "layer_");
        else if (between_words)
            text_puts(&text, "_");
        text_append(&text, &c, 1);
        between_words = false;
    }
    return text_string(&text);
}

const char *unique_name(Names *names, const char *wanted) {
    make_room(names);
    const char *name = identifier_like(names->arena, wanted);
    NameEntry *first = find_entry(names, name), *entry = first;
    while (entry->name) {
        name = arena_printf(names->arena, "%s_%d", first->name, ++first->uses);
        entry = find_entry(names, name);
    }
    *entry = (NameEntry){name, 1};
    names->count++;
    return name;
}

static const char *work_label(const Node *node, Phase phase) {
    if (phase == PHASE_UPDATE)
        return "update";
    if (phase == PHASE_FORWARD)
        return node && node_sums_batch(node) ? "total" : "forward";
    if (node && node_flops(node))
        return node_weight(node) == node ? "weight_grad" : "input_grad";
    return node && node_sums_batch(node) ? "bias_grad" : "grad";
}

const char *stage_label(Arena *arena, const Stage *stage) {
    const Node *anchor = stage->anchor;
    if (anchor && anchor->op != OP_SUM_PARTS)
        return arena_printf(arena, "%s_%s", stage->origin->name, work_label(anchor, stage->phase));
    FOR_EACH (write, stage->writes)
        if (write->op == OP_ASSIGN)
            return arena_printf(arena, "%s_update", write->origin->name);
    return arena_printf(arena, "%s_%s", stage->origin->name,
                        anchor ? "finish" : work_label(NULL, stage->phase));
}

const char *tensor_role_label(const Tensor *tensor) {
    const char *name = tensor->names.items[0], *dot = strrchr(name, '.');
    const char *key = dot ? dot + 1 : name;
    bool ours =
        tensor->role == ROLE_OPTIMIZER_STATE || !strcmp(key, "weight") || !strcmp(key, "bias");
    return ours ? key : "tensor";
}

const char *value_label(Arena *arena, const Node *value) {
    const Tensor *tensor = value->attr.tensor;
    if (tensor) {
        bool plain = strcmp(tensor_role_label(tensor), "tensor") != 0;
        return arena_printf(arena, "%s%s", tensor->names.items[0], plain ? "" : "_tensor");
    }
    if (value->op == OP_POOL_WINNER || value->op == OP_TABLE)
        return arena_printf(arena, "%s_%s", value->origin->name,
                            value->op == OP_TABLE ? "table" : "winners");
    const char *kind = value->attr.partial ? "part" : "out";
    if (value->phase == PHASE_FORWARD)
        return arena_printf(arena, "%s_%s", value->origin->name, kind);
    return arena_printf(arena, "%s_%s_%s", value->origin->name, work_label(value, value->phase),
                        kind);
}

static bool in_word(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

bool mentions(const char *code, const char *word) {
    for (const char *at = code; (at = strstr(at, word)); at++)
        if ((at == code || !in_word(at[-1])) && !in_word(at[strlen(word)]))
            return true;
    return false;
}

const char *comment_text(Arena *arena, const char *text) {
    char *copy = arena_strndup(arena, text, strlen(text));
    for (char *at = copy; *at; at++) {
        // A backslash, or its trigraph, would join the next line to the comment. E2 80 and E2 81
        // start the characters that reorder text, which compilers warn of.
        bool reorders = !strncmp(at, "\xE2\x80", 2) || !strncmp(at, "\xE2\x81", 2);
        if (reorders && at[2])
            memset(at, '_', 3);
        else if ((unsigned char)*at < ' ' || *at == '\\' || *at == '?')
            *at = '_';
    }
    return copy;
}

const char *float_literal(Arena *arena, float value) {
    if (!isfinite(value))
        return scalar_text(arena, scalar_constant(arena, value));
    return arena_printf(arena, "%sf", text_of_real(arena, value, true));
}

const char *string_literal(Arena *arena, const char *text) {
    if (!text)
        return "NULL";
    Text literal = {.arena = arena};
    text_puts(&literal, "\"");
    for (const char *at = text; *at; at++) {
        if (in_range(*at, ' ', '~') && !strchr("\"\\?", *at))
            text_append(&literal, at, 1);
        else
            text_printf(&literal, "\\%03o", (unsigned char)*at);
    }
    text_puts(&literal, "\"");
    return text_string(&literal);
}
