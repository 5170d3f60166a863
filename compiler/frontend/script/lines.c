// Lists the lines of a script whose work the training program does in its own way.
#include "frontend/script/training.h"

#include <string.h>

void mark_line(Python *py, Span span, LineRole role) {
    Training *training = training_of(py);
    int file = 0;
    while (file < py->sources.count && py->sources.items[file] != span.file)
        file++;
    if (file == py->sources.count)
        return;
    Value key = INT_VALUE(((int64_t)file << 40) + ((int64_t)span.offset << 8) + role);
    if (dict_find(py, training->marked, key))
        return;
    dict_set(py, training->marked, key, NONE);
    PUSH(py->arena, training->marks, (Mark){span, role});
}

static bool starts_with_any(const char *name, const char *const *starts) {
    for (; *starts; starts++)
        if (!strncmp(name, *starts, strlen(*starts)))
            return true;
    return false;
}

void mark_call(Python *py, const Operation *call) {
    static const struct {
        LineRole role;
        const char *starts[9];
    } libraries[] = {
        {ROLE_PRINTING,
         {"tqdm", "logging.", "wandb.", "mlflow.", "tensorboardX.", "torch.utils.tensorboard.",
          "sys.stdout.", "pprint."}},
        {ROLE_SAVING, {"torch.save", "torch.onnx.", "safetensors.torch.save", "pickle.dump"}},
        {ROLE_PLOTS, {"matplotlib.", "seaborn.", "plotly.", "torchvision.utils."}},
        {ROLE_METRICS, {"torchmetrics.", "sklearn.metrics."}},
    };
    Value callee = call->first;
    if (callee.kind == VALUE_NATIVE && !strcmp(callee.native->row->name, "print"))
        mark_line(py, py->at.span, ROLE_PRINTING);
    for (int at = 0; is_unknown(callee) && at < COUNT_OF(libraries); at++)
        if (starts_with_any(callee.unknown->name, libraries[at].starts))
            mark_line(py, py->at.span, libraries[at].role);
}

// Which roles each line of a file has, as bits.
static unsigned *line_roles(Python *py, const SourceFile *file, int lines) {
    unsigned *roles = NEW_ARRAY(py->arena, unsigned, lines + 2);
    FOR_EACH (mark, training_of(py)->marks) {
        if (mark.span.file != file)
            continue;
        int first = span_line(mark.span);
        int last = mark.role == ROLE_EVALUATION
                       ? span_line((Span){file, mark.span.offset + mark.span.length - 1, 0})
                       : first;
        for (int line = first; line <= last; line++)
            roles[line] |= 1U << mark.role;
    }
    for (int line = 1; line <= lines; line++) {
        if (roles[line] & 1U << ROLE_TRAINING) // one loop may serve both
            roles[line] &= ~(1U << ROLE_METRICS | 1U << ROLE_EVALUATION);
        if (roles[line] & ~(1U << ROLE_METRICS))
            roles[line] &= ~(1U << ROLE_METRICS);
    }
    return roles;
}

// "3, 7-9"
static void append_lines(Text *text, const unsigned *roles, int lines, LineRole role) {
    for (int line = 1, count = 0; line <= lines; line++) {
        if (!(roles[line] & 1U << role))
            continue;
        int first = line;
        while (roles[line + 1] & 1U << role)
            line++;
        text_printf(text, "%s%d", count++ ? ", " : "", first);
        if (line > first)
            text_printf(text, "-%d", line);
    }
}

void describe_replaced(Python *py) {
    static const struct {
        const char *topic, *words;
    } descriptions[] = {
        [ROLE_PRINTING] = {"replaced", "printing, by the progress lines"},
        [ROLE_METRICS] = {"replaced", "metrics, by metrics.jsonl"},
        [ROLE_EVALUATION] = {"replaced", "evaluation, by one after each epoch"},
        [ROLE_SAVING] = {"replaced", "saving, by model.safetensors and the checkpoint"},
        [ROLE_PLOTS] = {"replaced", "plots, by report.html"},
        [ROLE_LATE_CHANGE] = {"left out", "the program ends with the last update's weights"},
    };
    Text texts[COUNT_OF(descriptions)] = {0};
    FOR_EACH (file, py->sources) {
        int lines = span_line((Span){file, file->length, 0});
        const unsigned *roles = line_roles(py, file, lines);
        const char *slash = strrchr(file->path, '/');
        for (int role = 0; role < COUNT_OF(descriptions); role++) {
            Text numbers = {.arena = py->arena};
            append_lines(&numbers, roles, lines, role);
            texts[role].arena = py->arena;
            if (numbers.length)
                text_printf(&texts[role], "%s%s:%s", texts[role].length ? "; " : "",
                            slash ? slash + 1 : file->path, text_string(&numbers));
        }
    }
    for (int role = 0; role < COUNT_OF(descriptions); role++)
        if (texts[role].length)
            recipe_line(training_of(py)->reader, descriptions[role].topic, false, "%s (%s)",
                        text_string(&texts[role]), descriptions[role].words);
}
