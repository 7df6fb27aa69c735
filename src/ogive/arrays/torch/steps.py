"""Kernels on the memory of tensors, beneath autograd and PyTorch's dispatcher."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, get_num_threads

from ogive.arrays.arrangement import Arrangement, Step, strides_in
from ogive.arrays.call import Call, Shape
from ogive.arrays.host_steps import plan_step
from ogive.arrays.torch.buffers import maker_like
from ogive.arrays.torch.frames import never_compiled_alone
from ogive.arrays.torch.shapes import DTYPE_NAMES, TORCH_DTYPES, arranged, has_kernels, new_result
from ogive.cpu.launch import runtime
from ogive.cpu.openmp import team_of
from ogive.cpu.repeater import Library, Recipe, find_recipe
from ogive.cpu.storage import MASK, Storage, float_storage
from ogive.functions.computation import computation

Results = tuple[Tensor, ...]


class Task:
    """A call with plain options, and which of its operands were Python numbers. It hashes quickly."""

    def __init__(self, call: Call, numbers: tuple[int, ...]) -> None:
        self.call, self.numbers = call, numbers
        # For a function's value, how many tensors a call without a mask has.
        self.plain_count = 0 if call.computation.degree else len(call.computation.operands)

    @functools.cached_property
    def vjp(self) -> Task:
        """Of a function's value."""
        own = computation(self.call.computation.record, is_vjp=True)
        return task_of(self.call._replace(computation=own), self.numbers)


task_of = functools.lru_cache(1024)(Task)


def unpacked(results: Sequence[Tensor]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


@never_compiled_alone
def _has_no_memory(tensor: Tensor) -> bool:
    """A zero tensor, or one whose storage was freed."""
    return tensor.data_ptr() in (0, tensor.storage_offset() * tensor.element_size()) and tensor.numel() > 0


def _likeness_to(tensor: Tensor) -> Callable[[Tensor], bool]:
    """The guard of torch.compile. It tests the dtype, device, strides and requires_grad in one call.

    It also tests the dispatch keys of the tensor and the thread, which show autocast, tracing and torch.func.
    """
    guards: Any = torch._C._dynamo.guards.TensorGuards
    check: Callable[[Tensor], bool] = guards(tensor, dynamic_dims_sizes=None, dynamic_dims_strides=None).check
    return check


# Sparse and nested tensors, and the wrappers of torch.func, have no address or no shape, and so no key.
# That keeps them from the guard, which would abort the process on a tensor without strides.
TENSORS = Library(
    array_types=frozenset((Tensor, torch.nn.Parameter)),
    shape_of=operator.attrgetter("shape"),
    states=(get_num_threads,),
    vetoes=(),
    likeness_to=_likeness_to,
    address_of=Tensor.data_ptr,
    has_no_memory=_has_no_memory,
)
never_compiled_alone(find_recipe)


def _have_kernel(call: Call, tensors: Sequence[Tensor]) -> bool:
    count = len(call.computation.operands)
    return all(
        type(tensor) in TENSORS.array_types
        and tensor.device == tensors[0].device
        and (tensor.dtype in DTYPE_NAMES if i < count else tensor.dtype is torch.bool)
        and not tensor.is_neg()
        for i, tensor in enumerate(tensors)
    ) and has_kernels(tensors[0].device)


def recipe_for(task: Task, tensors: Sequence[Tensor]) -> Recipe | None:
    """From the operands, then the mask if any. None unless a kernel can read them all as they are."""
    if not _have_kernel(task.call, tensors):
        return None
    arrangement = arranged(task.call, task.numbers, tensors)
    specs = [output for step in arrangement.steps for output in step.outputs]
    shape, parameters = arrangement.shape, arrangement.parameters
    outputs = [new_result(arrangement, shape, tensors, i, spec.dtype) for i, spec in enumerate(specs)]
    makers, dtypes = list(map(maker_like, outputs)), [TORCH_DTYPES[r.dtype] for r in arrangement.results]
    launches, start = [], 0
    for step in arrangement.steps:
        own = slice(start, start := start + len(step.outputs))
        if any(output.numel() for output in outputs[own]):
            launches.append((_launcher(arrangement, step, tensors, outputs[own]), own))

    @never_compiled_alone
    def in_steps(*addresses: int) -> Any:
        results = [make() for make in makers]
        for launch, own in launches:
            launch(*addresses, *map(Tensor.data_ptr, results[own]), *parameters)
        return unpacked([result.to(dtype) for result, dtype in zip(results, dtypes, strict=True)])

    if not len(launches) == len(arrangement.steps) == 1 or [output.dtype for output in outputs] != dtypes:
        return Recipe((), in_steps)
    return Recipe(tuple(makers), launches[0][0], parameters)


def _may_overlap_itself(tensor: Tensor) -> bool:
    reach = 0
    for stride, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size > 1 and stride <= reach:
            return True
        reach += stride * (size - 1)
    return False


def _span(tensor: Tensor) -> int:
    """The bytes from its first element to the end of its last."""
    reach = sum(stride * (size - 1) for stride, size in zip(tensor.stride(), tensor.shape, strict=True))
    return (reach + 1) * tensor.element_size()


def writer_for(task: Task, tensors: Sequence[Tensor], out: Tensor) -> Callable[[Sequence[int]], bool] | None:
    """It takes the addresses of the tensors and of `out`, and says whether it could write the result."""
    if (
        not _have_kernel(task.call, tensors)
        or not _have_kernel(task.call, [out])
        or out.device != tensors[0].device
    ):
        return None
    arrangement = arranged(task.call, task.numbers, tensors)
    results = [(result.shape, TORCH_DTYPES[result.dtype]) for result in arrangement.results]
    if results != [(out.shape, out.dtype)] or not out.numel() or _may_overlap_itself(out):
        return None
    launcher = functools.partial(_launcher, arrangement, arrangement.steps[0], tensors, [out])
    apart, in_place = launcher(False), launcher(True)
    layout = arrangement.shape, out.stride(), out.dtype
    inputs = [(_span(t), t.shape == out.shape and (t.shape, t.stride(), t.dtype) == layout) for t in tensors]
    out_span = _span(out)

    def write(addresses: Sequence[int]) -> bool:
        target, launch = addresses[-1], apart
        for address, (span, is_like_out) in zip(addresses, inputs, strict=False):
            if address == target and is_like_out:
                launch = in_place
            elif -out_span < target - address < span:
                return False
        launch(*addresses, *arrangement.parameters)
        return True

    return write


@functools.cache
def _team() -> int:
    return team_of(torch._C.__file__)


def _launcher(
    arrangement: Arrangement,
    step: Step,
    tensors: Sequence[Tensor],
    outputs: Sequence[Tensor],
    is_in_place: bool = False,
) -> Callable[..., None]:
    """It takes the addresses of the tensors and the outputs, then the parameters."""
    views = [*arrangement.views, *(output.shape for output in step.outputs)]
    pairs = zip(views, [*tensors, *outputs], strict=True)
    strides = [strides_in(view, t.shape, t.stride(), t.element_size()) for view, t in pairs]
    inputs = [MASK if t.dtype is torch.bool else float_storage(DTYPE_NAMES[t.dtype]) for t in tensors]
    if tensors[0].is_cuda:
        return _device_launcher(arrangement, step, inputs, strides, tensors[0].device.index)
    plan = plan_step(step, arrangement.shape, inputs, strides, is_in_place)
    return functools.partial(runtime().launch, *plan.on_team(_team(), get_num_threads()))


def _device_launcher(
    arrangement: Arrangement, step: Step, inputs: Sequence[Storage], strides: Sequence[Shape], device: int
) -> Callable[..., None]:
    from ogive.arrays import device_steps

    plan, count = device_steps.plan_step(step, arrangement.shape, inputs, strides), len(strides)

    def allocate(size: int) -> tuple[Tensor, int]:
        memory = torch.empty(size, dtype=torch.uint8, device=torch.device("cuda", device))
        return memory, memory.data_ptr()

    @never_compiled_alone
    def launch(*words: Any) -> None:
        plan.launch(
            words[:count], words[count:], device, torch._C._cuda_getCurrentRawStream(device), allocate
        )

    return launch
