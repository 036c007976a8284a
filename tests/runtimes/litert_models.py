"""Small LiteRT models, written with the schema in the runtime's wheel."""

import conv_net
import numpy as np
import pytest

schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
flatbuffers = pytest.importorskip("flatbuffers")

TABLE = np.arange(200, dtype=np.float32).reshape(50, 4) / 100


def filled(kind, **fields):
    table = getattr(schema, f"{kind}T")()
    assert set(fields) <= set(vars(table))
    vars(table).update(fields)
    return table


class Builder:
    def __init__(self):
        self.model = filled("Model", version=3, operatorCodes=[], subgraphs=[], signatureDefs=[])
        self.model.buffers = [filled("Buffer")]
        self._tensors, self._operators = [], []

    def tensor(self, name, shape, dtype="float32", scale=None, zero_point=0, **fields):
        """-1 is a free axis."""
        tensor = filled("Tensor", name=name, shape=[abs(size) for size in shape], hasRank=True, **fields)
        tensor.type = getattr(schema.TensorType, dtype.upper())
        tensor.shapeSignature = list(shape) if -1 in shape else None
        tensor.quantization = scale and filled("QuantizationParameters", scale=[scale], zeroPoint=[zero_point])
        self._tensors.append(tensor)
        return len(self._tensors) - 1

    def constant(self, values):
        self.model.buffers.append(filled("Buffer", data=np.frombuffer(values.tobytes(), np.uint8)))
        return self.tensor("constant", values.shape, values.dtype.name, buffer=len(self.model.buffers) - 1)

    def op(self, name, inputs, output, options=None, **fields):
        code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        entry = filled("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127))
        entry.customCode = name if code == schema.BuiltinOperator.CUSTOM else None
        self.model.operatorCodes.append(entry)
        operator = filled("Operator", opcodeIndex=len(self.model.operatorCodes) - 1, inputs=inputs)
        operator.outputs = [] if output is None else [output]
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            operator.builtinOptions = filled(options, **fields)
        self._operators.append(operator)
        return output

    def graph(self, inputs, outputs, signature=None):
        """Ends a graph. A signature lists its tensors by name, in sorted order, as the converter does."""
        if signature:
            sides = [sorted((self._tensors[i].name, i) for i in side) for side in (inputs, outputs)]
            named = [[filled("TensorMap", name=name, tensorIndex=i) for name, i in side] for side in sides]
            entry = filled("SignatureDef", signatureKey=signature, inputs=named[0], outputs=named[1])
            entry.subgraphIndex = len(self.model.subgraphs)
            self.model.signatureDefs.append(entry)
            for index in inputs + outputs:
                self._tensors[index].name = f"{signature}_{self._tensors[index].name}:0"
        graph = filled("SubGraph", tensors=self._tensors, operators=self._operators, inputs=inputs, outputs=outputs)
        self.model.subgraphs.append(graph)
        self._tensors, self._operators = [], []
        return self

    def save(self, path):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        path.write_bytes(builder.Output())
        return path


def net(input_range=None):
    """In NHWC, with its outputs in the other order than PyTorch's. With a range, it takes and gives int8."""
    b = Builder()
    image = first = b.tensor("image", [-1, 10, 10, 3])
    if input_range:
        low, high = input_range
        scale = (high - low) / 255
        first = b.tensor("image", [-1, 10, 10, 3], "int8", scale, round(-128 - low / scale))
        b.op("DEQUANTIZE", [first], image)
    weights = [b.constant(conv_net.KERNEL.transpose(0, 2, 3, 1)), b.constant(conv_net.BIAS)]
    features = b.tensor("features", [-1, 8, 8, 8])
    options = {"padding": 1, "strideW": 1, "strideH": 1, "fusedActivationFunction": 1}
    b.op("CONV_2D", [image, *weights], features, "Conv2DOptions", **options)
    means = b.op("MEAN", [features, b.constant(np.int32([1, 2]))], b.tensor("means", [-1, 8]), "ReducerOptions")
    scores = b.tensor("scores", [-1, 10])
    b.op("FULLY_CONNECTED", [means, b.constant(conv_net.DENSE), -1], scores, "FullyConnectedOptions")
    if input_range:
        scores = b.op("QUANTIZE", [scores], b.tensor("scores", [-1, 10], "int8", 0.02, 5))
    return b.graph([first], [features, scores], "serving_default")


def text():
    """Like the ONNX one, with int32 inputs in the other order."""
    b = Builder()
    mask, ids = b.tensor("mask", [1, -1], "int32"), b.tensor("ids", [1, -1], "int32")
    rows = b.op("GATHER", [b.constant(TABLE), ids], b.tensor("rows", [1, -1, 4]), "GatherOptions")
    weights = b.op("CAST", [mask], b.tensor("weights", [1, -1]))
    column = b.op("EXPAND_DIMS", [weights, b.constant(np.int32([2]))], b.tensor("column", [1, -1, 1]))
    return b.graph([mask, ids], [b.op("MUL", [rows, column], b.tensor("y", [1, -1, 4]), "MulOptions")], "embed")


def unary(op, shape=(4,), dtype="float32"):
    b = Builder()
    x = b.tensor("x", shape, dtype)
    return b.graph([x], [b.op(op, [x], b.tensor("y", shape, dtype))])


def signatures():
    b = Builder()
    x = b.tensor("x", [4])
    b.graph([x], [b.op("NEG", [x], b.tensor("y", [4]))], "negate")
    first, second = b.tensor("args_0", [4]), b.tensor("args_1", [4])
    difference = b.op("SUB", [first, second], b.tensor("output_0", [4]), "SubOptions")
    total = b.op("ADD", [first, second], b.tensor("output_1", [4]), "AddOptions")
    return b.graph([second, first], [total, difference], "combine")


def with_outputs(choose, names=("x", "state")):
    """Takes two inputs, and gives what `choose` picks from them, their difference and a constant of sevens."""
    b = Builder()
    x, state = (b.tensor(name, [1, 4]) for name in names)
    difference = b.op("SUB", [x, state], b.tensor("y", [1, 4]), "SubOptions")
    tensors = {"x": x, "state": state, "y": difference, "sevens": b.constant(np.full((1, 4), 7, np.float32))}
    return b.graph([x, state], [tensors[name] for name in choose])


def positives():
    """The shape of its output depends on the values."""
    b = Builder()
    x = b.tensor("x", [6])
    signs = b.op("GREATER", [x, b.constant(np.float32([0]))], b.tensor("signs", [6], "bool"))
    return b.graph([x], [b.op("WHERE", [signs], b.tensor("places", [-1, 1], "int64"))])


def recurrent():
    """state = x + state, in a variable tensor."""
    b = Builder()
    x, state = b.tensor("x", [1, 4]), b.tensor("state", [1, 4], isVariable=True)
    same, zeros = b.constant(np.eye(4, dtype=np.float32)), b.constant(np.zeros(4, np.float32))
    return b.graph([x], [b.op("RNN", [x, same, same, zeros, state], b.tensor("y", [1, 4]), "RNNOptions")])


def accumulator():
    """total = x + total, in a resource variable that starts at 5."""
    b = Builder()
    x = b.tensor("x", [4])
    b.op("CALL_ONCE", [], None, "CallOnceOptions", initSubgraphIndex=1)
    handle = b.op("VAR_HANDLE", [], b.tensor("handle", [], "resource"), "VarHandleOptions", sharedName="total")
    before = b.op("READ_VARIABLE", [handle], b.tensor("before", [4]))
    total = b.op("ADD", [before, x], b.tensor("total", [4]), "AddOptions")
    b.op("ASSIGN_VARIABLE", [handle, total], None)
    b.graph([x], [total])
    handle = b.op("VAR_HANDLE", [], b.tensor("handle", [], "resource"), "VarHandleOptions", sharedName="total")
    b.op("ASSIGN_VARIABLE", [handle, b.constant(np.full(4, 5, np.float32))], None)
    return b.graph([], [])


def two_branches():
    """In the file, wide comes before narrow. It runs after it, because it waits for an operator outside XNNPACK."""
    b = Builder()
    x = b.tensor("x", [1, 8])

    def dense(name, source, inputs, outputs):
        weights = b.constant(np.ones((outputs, inputs), np.float32))
        return b.op("FULLY_CONNECTED", [source, weights, -1], b.tensor(name, [1, outputs]), "FullyConnectedOptions")

    first = dense("first", x, 8, 512)
    sums = b.op("CUMSUM", [first, b.constant(np.array(1, np.int32))], b.tensor("sums", [1, 512]), "CumsumOptions")
    return b.graph([x], [dense("wide", sums, 512, 2048), dense("narrow", x, 8, 2)])


def loop(idle=0):
    """Doubles x until it is 100 or more. Each turn also runs `idle` operators that change nothing."""
    b = Builder()
    x = b.tensor("x", [1])
    b.graph([x], [b.op("WHILE", [x], b.tensor("y", [1]), "WhileOptions", condSubgraphIndex=1, bodySubgraphIndex=2)])
    x = b.tensor("x", [1])
    b.graph([x], [b.op("LESS", [x, b.constant(np.float32([100]))], b.tensor("more", [1], "bool"))])
    x = same = b.tensor("x", [1])
    axis = b.constant(np.array(0, np.int32))
    for _ in range(idle):
        same = b.op("CUMSUM", [same, axis], b.tensor("same", [1]), "CumsumOptions")
    return b.graph([x], [b.op("ADD", [same, same], b.tensor("twice", [1]), "AddOptions")])
