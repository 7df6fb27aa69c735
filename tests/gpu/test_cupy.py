"""CuPy's arrays follow the conventions. Offline, a stand-in plays CuPy."""

import gc
import weakref

import numpy as np
import pytest
from support.gpus import on
from support.samples import assert_same, ordinary

import ogive

anywhere = on("interpreter", "device")


@anywhere
@pytest.mark.parametrize(
    "other", [0.3, 2, [1, 2, 3], np.float32([1, 2, 3]), np.array([1, 2, 3], ">f8")], ids=repr
)
def test_the_other_operand_may_be_on_the_host(gpu, other):
    x = ordinary((2, 3), "float16")
    assert_same(ogive.swiglu(gpu.send(x), other).get(), ogive.swiglu(x, other))
    assert_same(ogive.prelu(gpu.send(x), other).get(), ogive.prelu(x, other))


@anywhere
def test_a_mask_may_be_anywhere_and_broadcasts(gpu):
    x, mask = np.float32([[0, 0, np.nan], [1, -np.inf, 1]]), np.array([True, True, False])
    for operand, given in [(gpu.send(x), mask.tolist()), (gpu.send(x), gpu.send(mask)), (x, gpu.send(mask))]:
        assert ogive.softmax(operand, mask=given).get().tolist() == [[0.5, 0.5, 0], [1, 0, 0]]


@anywhere
def test_a_result_has_the_shape_and_the_order_in_memory_of_numpys(gpu):
    x = ordinary((2, 3, 4)).transpose(2, 0, 1)
    assert ogive.tanh(gpu.send(x)).strides == x.strides
    assert ogive.logsumexp(gpu.send(x), 1, keepdims=True).shape == (4, 1, 3)
    assert ogive.logsumexp(gpu.send(x), None).shape == ()


@anywhere
def test_out_may_overlap_the_input_or_have_another_dtype(gpu):
    x = ordinary(1500)
    array, wide = gpu.send(x), gpu.cupy.empty(1500, "float64")
    assert ogive.tanh(array, out=wide) is wide
    assert_same(wide.get(), ogive.tanh(x).astype("float64"))
    ogive.tanh(array[:-1], out=array[1:])
    assert_same(array.get()[1:], ogive.tanh(x[:-1]))


@anywhere
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_gradients_may_replace_their_inputs(gpu, dtype):
    arrays = ordinary(40), ordinary(40, seed=1), ordinary(40, dtype, 2)
    sent = [gpu.send(array) for array in arrays]
    ogive.vjp(ogive.swiglu)(*sent, out=(sent[1], sent[2]))
    assert_same((sent[1].get(), sent[2].get()), ogive.vjp(ogive.swiglu)(*arrays))


@anywhere
def test_bad_arguments_are_refused_before_anything_is_written(gpu):
    x, out = gpu.send(ordinary(4)), gpu.send(np.zeros(4, "float32"))
    odd = gpu.cupy.ndarray((2,), "float32", x.data + 1, (4,))
    repeated = gpu.cupy.ndarray((4,), "float32", out.data, (0,))
    for error, words, call in [
        (TypeError, "real numbers", lambda: ogive.tanh(gpu.send(np.ones(4, "complex64")), out=out)),
        (TypeError, "mask must be boolean", lambda: ogive.softmax(x, mask=x, out=out)),
        (TypeError, "masked array", lambda: ogive.glu(x, np.ma.masked_less(ordinary(4), 0), out=out)),
        (ValueError, "multiples of 4 bytes", lambda: ogive.tanh(odd, out=out[:2])),
        (ValueError, "beta must be", lambda: ogive.softplus(x, beta=0, out=out)),
        (TypeError, "out must be a CuPy array", lambda: ogive.tanh(x, out=np.zeros(4))),
        (TypeError, "one of the dtypes", lambda: ogive.tanh(x, out=out.view("int32"))),
        (ValueError, "out has the shape", lambda: ogive.tanh(x, out=out[:3])),
        (ValueError, "broadcast view", lambda: ogive.tanh(x, out=repeated)),
        (ValueError, "2 array", lambda: ogive.vjp(ogive.glu)(x, x, x, out=out)),
        (ValueError, "overlap", lambda: ogive.vjp(ogive.glu)(x, x, x, out=(out, out[::-1]))),
    ]:
        with pytest.raises(error, match=words):
            call()
    assert not out.get().any()


@on("interpreter")
def test_arrays_on_two_devices_are_refused(gpu):
    with gpu.cupy.cuda.Device(1):
        value = gpu.send(ordinary(4))
    with pytest.raises(ValueError, match="gate is on GPU 0 and value on GPU 1"):
        ogive.glu(gpu.send(ordinary(4)), value)


@anywhere
def test_calls_on_a_stream_run_in_its_order(gpu):
    expected = ordinary(gpu.sized(1 << 24, 100))
    with gpu.cupy.cuda.Stream(non_blocking=True) as stream:
        x = gpu.send(expected)
        for _ in range(5):
            x, expected = ogive.softplus(x[::-1].astype("float32")), ogive.softplus(expected[::-1])
        stream.synchronize()
        assert_same(x.get(), expected)


@on("interpreter")
@pytest.mark.parametrize("capturing", [False, True])
def test_temporaries_outlive_a_call_only_in_a_capture(gpu, monkeypatch, capturing):
    made, empty, full = [], gpu.cupy.empty, gpu.cupy.full

    def watched(array):
        made.append(weakref.ref(array.host))
        return array

    x = gpu.send(ordinary(17_000))
    monkeypatch.setattr(gpu.cupy.cuda, "alloc", lambda size: watched(empty(size, np.uint8)).data)
    monkeypatch.setattr(gpu.cupy, "full", lambda *arguments: watched(full(*arguments)))
    with gpu.cupy.cuda.Stream() as stream:
        stream.capturing = capturing
        result = weakref.ref(ogive.vjp(ogive.prelu)(x, x, 0.5)[0].host)
    gc.collect()
    assert [each() is not None for each in made] == [capturing] * 2
    assert result() is None


@on("device")
def test_a_captured_graph_leaves_later_arrays_alone(gpu):
    values = ordinary((4, 100_000))
    with gpu.cupy.cuda.Stream(non_blocking=True) as stream:
        x = gpu.send(values)
        expected = ogive.softmax(ogive.prelu(x, 0.5)).get()
        stream.begin_capture()
        inner = ogive.prelu(x, 0.5)
        result = ogive.softmax(inner)
        graph = stream.end_capture()
        later = [gpu.cupy.full(128 << i % 12, 7, "float32") for i in range(48)]
        graph.launch(stream)
        assert_same(result.get(), expected)
        assert all((each.get() == 7).all() for each in later)
