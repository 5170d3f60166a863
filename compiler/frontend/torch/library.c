#include "frontend/torch/library.h"

#include "frontend/python/packaged.h"

#define BLOCKS "Conv2dNormActivation MLP Permute SqueezeExcitation"
#define TIMM_HELPERS "to_2tuple to_ntuple trunc_normal_"

void torch_install_library(Python *py) {
    static const struct {
        const char *module, *file, *names;
    } loans[] = {
        {"ptflops", "_profilers", "get_model_complexity_info"},
        {"torchstat", "_profilers", "stat"},
        {"timm", "_timm", "create_model"},
        {"timm.models", "_timm", "create_model"},
        {"torch", "_helpers", "_assert"},
        {"torch.ao.nn.quantized", "_helpers", "FloatFunctional"},
        {"torch.ao.quantization", "_helpers", "DeQuantStub QuantStub"},
        {"torch.compiler", "_helpers", "is_compiling"},
        {"torch.fx", "_helpers", "wrap"},
        {"torch.hub", "_hub", "load"},
        {"torch.jit", "_helpers",
         "_overload _overload_method annotate export ignore is_scripting is_tracing script "
         "script_method unused"},
        {"torch.nn.modules.utils", "_helpers", "_ntuple _single _pair _triple _quadruple"},
        {"torch.nn.quantized", "_helpers", "FloatFunctional"},
        {"torch.quantization", "_helpers", "DeQuantStub QuantStub"},
        {"torch.nn.utils", "_weight_norm", "weight_norm"},
        {"torch.nn.utils.parametrizations", "_parametrizations", "weight_norm"},
        {"torch.onnx", "_helpers", "is_in_onnx_export register_custom_op_symbolic"},
        {"torchvision.models._utils", "_ops", "_make_divisible"},
        {"torchvision.ops", "_ops", BLOCKS " StochasticDepth stochastic_depth"},
        {"torchvision.ops.misc", "_ops", BLOCKS},
        {"timm.layers", "_helpers", TIMM_HELPERS},
        {"timm.layers", "_ops", "DropPath"},
        {"timm.models", "_helpers", "register_model"},
        {"timm.models.layers", "_helpers", TIMM_HELPERS},
        {"timm.models.layers", "_ops", "DropPath"},
        {"timm.models.registry", "_helpers", "register_model"},
    };
    for (int at = 0; at < COUNT_OF(loans); at++)
        py_lend(py, loans[at].module, loans[at].file, loans[at].names);
    // A recent release, whose number also compares rightly as text.
    py_define(py, py_native_module(py, "torch"), "__version__", py_str("2.9.0"));
    py_define_package(py, "torchvision", "models");
}
