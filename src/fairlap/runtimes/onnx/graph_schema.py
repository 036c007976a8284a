"""The fields that are read of onnx.proto, with their numbers."""

from types import SimpleNamespace

ModelProto = SimpleNamespace(graph=7, opset_import=8, functions=25)
FunctionProto = SimpleNamespace(name=1, input=4, output=5, node=7, domain=10, attribute_proto=11)
GraphProto = SimpleNamespace(node=1, initializer=5, input=11, output=12, sparse_initializer=15)
NodeProto = SimpleNamespace(input=1, output=2, name=3, op_type=4, attribute=5, domain=7)
AttributeProto = SimpleNamespace(
    name=1, i=3, s=4, t=5, g=6, ints=8, tensors=10, graphs=11, sparse_tensor=22, sparse_tensors=23
)

TensorProto = SimpleNamespace(
    dims=1, data_type=2, float_data=4, int32_data=5, int64_data=7, name=8, raw_data=9, double_data=10, uint64_data=11,
    external_data=13, data_location=14,
)  # fmt: skip
SparseTensorProto = SimpleNamespace(values=1, indices=2)
StringStringEntryProto = SimpleNamespace(key=1, value=2)

ValueInfoProto = SimpleNamespace(name=1, type=2)
TypeProto = SimpleNamespace(tensor_type=1, sequence_type=4, map_type=5, sparse_tensor_type=8, optional_type=9)
Tensor = SimpleNamespace(elem_type=1, shape=2)  # It is nested in TypeProto.
TensorShapeProto = SimpleNamespace(dim=1)
Dimension = SimpleNamespace(dim_value=1, dim_param=2)  # It is nested in TensorShapeProto.
