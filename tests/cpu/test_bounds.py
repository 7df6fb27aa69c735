"""No kernel reads or writes outside its arrays. A stray access kills the process, so it has its own."""

from support.children import run_script

FENCED_CALL = """
    import itertools, numpy as np
    from support.forms import form
    from support.layouts import Fenced
    from support.samples import assert_same, ordinary

    areas = [Fenced(1 << 19) for _ in range(4)]

    def check(name, arrays, steps, **options):
        expected = form(name)(**arrays, **options)
        arrays = {**arrays, "out": np.zeros_like(expected)}
        for step, at_end in itertools.product(steps, (False, True)):
            placed = {key: area.place(each, step, at_end) for area, (key, each) in zip(areas, arrays.items())}
            assert_same(form(name)(**placed, **options), expected)
            for area in areas[: len(placed)]:
                area.release()
"""


def test_elementwise_kernels():
    script = """
        lengths = [*range(1, 70), 255, 257, 1025, 20_001]
        for dtype, length in itertools.product(("f2", "f4", "f8", "i1"), lengths):
            check("relu", {"x": ordinary(length, dtype)}, (1, -1, 2, 3))
        for shape in itertools.product((1, 3, 33), (1, 7, 8, 17, 200)):
            check("reglu", {"gate": ordinary(shape), "value": ordinary(shape[1])}, (1, 2))
            check("reglu", {"gate": ordinary(shape), "value": ordinary((shape[0], 1))}, (1, 2))
        print("done")
    """
    assert run_script(FENCED_CALL, script) == "done"


def test_row_kernels():
    script = """
        lengths = (1, 2, 7, 15, 16, 17, 31, 32, 33, 64, 65, 100, 4095, 4097, 4096 + 64, 4096 + 65)
        for shape, axis in itertools.product(itertools.product((1, 3, 9), lengths), (0, 1)):
            shape = shape if axis else shape[::-1]
            x = ordinary(shape)
            check("softmax", {"x": x}, (1, 2), axis=axis)
            check("logsumexp", {"x": x.astype("f2"), "mask": x > -4}, (1, -1), axis=axis)
            check("logsumexp.vjp", {"cotangent": x.sum(axis), "x": x}, (1,), axis=axis)
        for count, length, dtype in itertools.product((32, 35, 64), (2, 3, 5, 9), ("f2", "f4", "f8")):
            x = ordinary((count, length), dtype)
            check("softmax", {"x": x, "mask": x > -4}, (1,), axis=1)
            check("softmax", {"x": x.T.copy(), "mask": x.T > -4}, (1,), axis=0)
        for shape, dtype in itertools.product(((7, 5, 3), (9, 5, 8), (3, 70, 9), (2, 9, 40)), ("f2", "f4")):
            check("softmax", {"x": ordinary(shape, dtype)}, (1, 2), axis=1)
        check("softmax", {"x": ordinary(60_003)}, (2,))
        check("softmax", {"x": ordinary(100_003)}, (1,))
        print("done")
    """
    assert run_script(FENCED_CALL, script, OGIVE_NUM_THREADS="3") == "done"
