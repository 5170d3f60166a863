gradcc_library(frontend
  SOURCES frontend.c model.c recipe.c script.c
          python/builtins.c python/calls.c python/comprehensions.c python/containers.c
          python/control.c python/expressions.c python/format.c python/imports.c python/items.c
          python/iterators.c python/library.c python/objects.c python/operators.c python/paths.c
          python/python.c python/statements.c python/strings.c python/unknown.c python/value.c
          torch/data.c torch/init.c torch/layers.c torch/loss.c torch/module.c torch/ops.c
          torch/optim.c torch/schedule.c torch/step.c torch/tensor.c torch/torch.c
  LINKS gradcc_ir gradcc_syntax)
