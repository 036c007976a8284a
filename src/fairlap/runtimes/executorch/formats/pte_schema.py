"""The fields that are read of program.fbs and flat_tensor.fbs, with their places, and the members of two unions."""

from types import SimpleNamespace

Program = SimpleNamespace(
    execution_plan=1,
    constant_buffer=2,
    backend_delegate_data=3,
    segments=4,
    constant_segment=5,
    mutable_data_segments=6,
    named_data=7,
)
FlatTensor = SimpleNamespace(segments=1, named_data=2)
NamedData = SimpleNamespace(key=0, segment_index=1, tensor_layout=2)
DataSegment = SimpleNamespace(offset=0, size=1)
SubsegmentOffsets = SimpleNamespace(segment_index=0, offsets=1)
Buffer = SimpleNamespace(storage=0)
BackendDelegateInlineData = SimpleNamespace(data=0)

ExecutionPlan = SimpleNamespace(
    name=0, values=2, inputs=3, outputs=4, chains=5, operators=6, delegates=7, non_const_buffer_sizes=8
)
Operator = SimpleNamespace(name=0, overload=1)
BackendDelegate = SimpleNamespace(id=0, processed=1)
BackendDelegateDataReference = SimpleNamespace(location=0, index=1)

EValue = SimpleNamespace(val_type=0, val=1)
KernelTypes = SimpleNamespace(
    Int=2, Bool=3, Double=4, Tensor=5, String=6, IntList=7, TensorList=10, OptionalTensorList=11
)
Int = SimpleNamespace(int_val=0)
Bool = SimpleNamespace(bool_val=0)
Double = SimpleNamespace(double_val=0)
String = SimpleNamespace(string_val=0)
IntList = TensorList = SimpleNamespace(items=0)
Tensor = SimpleNamespace(
    scalar_type=0, sizes=2, dim_order=3, data_buffer_idx=5, allocation_info=6, shape_dynamism=8, extra_tensor_info=9
)
TensorLayout = SimpleNamespace(scalar_type=0, sizes=1, dim_order=2)
AllocationDetails = SimpleNamespace(memory_id=0, memory_offset_low=1, memory_offset_high=2)
ExtraTensorInfo = SimpleNamespace(mutable_data_segments_idx=0, fully_qualified_name=1, location=2)

Chain = SimpleNamespace(instructions=2)
Instruction = SimpleNamespace(instr_args_type=0, instr_args=1)
InstructionArguments = SimpleNamespace(KernelCall=1, DelegateCall=2, MoveCall=3)
KernelCall = SimpleNamespace(op_index=0, args=1)
DelegateCall = SimpleNamespace(delegate_index=0, args=1)
MoveCall = SimpleNamespace(move_from=0, move_to=1)
JumpFalseCall = SimpleNamespace(cond_value_index=0)
