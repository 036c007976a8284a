"""The fields that are read of LiteRT's schema.fbs, with their places."""

from types import SimpleNamespace

Model = SimpleNamespace(operator_codes=1, subgraphs=2, buffers=4, signature_defs=7)
OperatorCode = SimpleNamespace(deprecated_builtin_code=0, custom_code=1, builtin_code=3)
Buffer = SimpleNamespace(data=0, offset=1, size=2)
SignatureDef = SimpleNamespace(inputs=0, outputs=1, signature_key=2, subgraph_index=4)
TensorMap = SimpleNamespace(name=0, tensor_index=1)

SubGraph = SimpleNamespace(tensors=0, inputs=1, outputs=2, operators=3)
Tensor = SimpleNamespace(
    shape=0, type=1, buffer=2, name=3, quantization=4, is_variable=5, sparsity=6, shape_signature=7,
    external_buffer=10,
)  # fmt: skip
QuantizationParameters = SimpleNamespace(scale=2, zero_point=3)

Operator = SimpleNamespace(opcode_index=0, inputs=1, outputs=2, builtin_options=4, builtin_options_2=12)
GatherOptions = SimpleNamespace(axis=0)
BatchMatMulOptions = SimpleNamespace(adj_y=1)
CallOnceOptions = SimpleNamespace(init_subgraph_index=0)
IfOptions = SimpleNamespace(then_subgraph_index=0, else_subgraph_index=1)
WhileOptions = StablehloWhileOptions = SimpleNamespace(cond_subgraph_index=0, body_subgraph_index=1)
StableHLOCompositeOptions = SimpleNamespace(decomposition_subgraph_index=1)
