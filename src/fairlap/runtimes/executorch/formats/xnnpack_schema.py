"""The fields that are read of the XNNPACK backend's schema.fbs, with their places."""

from types import SimpleNamespace

XNNGraph = SimpleNamespace(xnodes=1, xvalues=2, input_ids=4, output_ids=5, constant_data=8)
ConstantDataOffset = SimpleNamespace(offset=0, size=1, named_key=2)

XValue = SimpleNamespace(xvalue_union_type=0, xvalue_union=1)
XValueUnion = SimpleNamespace(XNNQuantizedTensorValue=2)
XNNQuantizedTensorValue = SimpleNamespace(tensor_value=0)
XNNTensorValue = SimpleNamespace(datatype=0, dims=2, constant_buffer_idx=3, external_id=4, id_out=6)

XNode = SimpleNamespace(xnode_union_type=0, xnode_union=1, debug_handle=2, output_min_max=3)
# Each table of a node lists its inputs in their order, and then its output.
XNNNode1x1 = SimpleNamespace(input_id=0, output_id=1)
XNNNode2x1 = SimpleNamespace(input1_id=0, input2_id=1, output_id=2, flags=3)
XNNNodeConv = SimpleNamespace(input1_id=15, filter_id=16, bias_id=17, output_id=18)
XNNPooling2D = SimpleNamespace(input_id=10, output_id=11)
XNNCat = SimpleNamespace(input1_id=1, input2_id=2, input3_id=3, input4_id=4, input5_id=7, output_id=5)
XNNFullyConnected = SimpleNamespace(input1_id=0, filter_id=1, bias_id=2, output_id=3, flags=4)
XNNStaticTranspose = XNNStaticResizeBilinear2D = XNNStaticReshape = SimpleNamespace(input_id=2, output_id=3)
XNNStaticConstantPad = XNNStaticSlice = SimpleNamespace(input_id=3, output_id=4)
XNNLeakyReLU = XNNELU = SimpleNamespace(input_id=1, output_id=2)
XNNArgMaxPooling2d = SimpleNamespace(input_id=6, output_value_id=7)
XNNScaledDotProductAttention = SimpleNamespace(query_id=0, key_id=1, value_id=2, scale_id=3, mask_id=4, output_id=5)
