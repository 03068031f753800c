"""The 8-bit kernel: exact sums under every instruction, and the right code for each processor."""

import ctypes
import os
import platform
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, strategies as st
from llvmlite import binding, ir
from numba.core.registry import cpu_target

from sparse_clgc.core.graph.search import scan
from sparse_clgc.core.graph.search.dot_products import (
    INSTRUCTIONS,
    PLAIN,
    POINTS,
    QUERIES,
    choose_instruction,
    emit_tile,
)

_, PROCESSOR, FEATURES = cpu_target.target_context.codegen().magic_tuple()
RUNNABLE = [PLAIN, *(dot for name, dot in INSTRUCTIONS.items() if name in FEATURES.split(","))]


def compiled(dot, triple, processor, features=""):
    """The function tile(words, panel, n_steps, out) as a module, and the machine for it."""
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    module, word = ir.Module(), ir.IntType(32)
    kind = ir.FunctionType(
        ir.VoidType(), [word.as_pointer()] * 2 + [ir.IntType(64), word.as_pointer()]
    )
    function = ir.Function(module, kind, "tile")
    builder, (words, panel, n_steps, out) = (
        ir.IRBuilder(function.append_basic_block()),
        function.args,
    )

    def store(query, first, sums):
        wide = ir.VectorType(word, dot.n_lanes)
        address = builder.gep(out, [word(query * POINTS + first)])
        builder.store(
            builder.sext(sums, wide), builder.bitcast(address, wide.as_pointer()), align=4
        )

    emit_tile(builder, dot, words, panel, n_steps, store)
    builder.ret_void()
    machine = binding.Target.from_triple(triple).create_target_machine(processor, features)
    parsed = binding.parse_assembly(str(module))
    parsed.triple = triple
    parsed.verify()  # as numba does; machine code is emitted even for a module that fails it
    return parsed, machine


def encoded(values, limit):
    """Each row's signed codes, as the search makes them."""
    width = values.shape[1]
    codes, step, origin = (
        np.empty(values.shape, np.uint8),
        np.empty(width, "f4"),
        np.zeros(width, "f4"),
    )
    for row in range(len(values)):
        scan._encode(codes[row], step, values, row, origin, limit)
    return codes.astype(np.int64) - 128


def operands(dot, seed, width, kind):
    """The words and the panel for some hard rows, their number of steps, and the true products."""
    rng, shape = np.random.default_rng(seed), (QUERIES + POINTS, width)
    values = {
        "equal": np.ones(shape),
        "signs": np.tile(rng.choice([-1.0, 1.0], width), (shape[0], 1))
        * rng.choice([-1, 1], (shape[0], 1)),
        "bits": rng.random(shape) < rng.random(),
        "wild": rng.standard_cauchy(shape),
    }[kind] * 10 ** rng.uniform(-6, 6)
    values = np.pad(values.astype("f4"), [(0, 0), (0, -width % dot.n_bytes)])
    queries, points = encoded(values[:QUERIES], 63), encoded(values[QUERIES:], 127)
    raised = (queries + 64).astype(np.uint8).reshape(QUERIES, -1, dot.n_bytes)
    words = np.tile(raised, 4 // dot.n_bytes).view(np.uint32)
    lanes = points.astype(np.int8).view(f"i{dot.n_bytes}").T
    panel = np.vstack([lanes, (-64 * points.sum(axis=1)).astype(lanes.dtype)])
    return words, np.ascontiguousarray(panel), len(lanes), queries @ points.T


@pytest.mark.parametrize("dot", RUNNABLE, ids=lambda dot: dot.intrinsic)
def test_the_products_are_exact_for_any_width_and_values(dot):
    engine = binding.create_mcjit_compiler(
        *compiled(dot, binding.get_process_triple(), PROCESSOR, FEATURES)
    )
    engine.finalize_object()
    kind = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 2, ctypes.c_int64, ctypes.c_void_p)
    tile = kind(engine.get_function_address("tile"))

    @given(
        st.integers(0, 2**32 - 1),
        st.integers(1, 20_000) | st.sampled_from([1320, 2048, 4096, 8192]),
        st.sampled_from(["equal", "signs", "bits", "wild"]),
    )
    def check(seed, width, kind):
        words, panel, n_steps, expected = operands(dot, seed, width, kind)
        found = np.empty(expected.shape, np.int32)
        tile(words.ctypes.data, panel.ctypes.data, n_steps, found.ctypes.data)
        assert np.array_equal(found, expected)

    check()


@pytest.mark.parametrize(
    ("triple", "processor", "features", "instruction"),
    [
        ("arm64-apple-macosx", "apple-m1", "", "sdot"),
        ("aarch64-linux-gnu", "neoverse-n1", "", "sdot"),
        ("x86_64-linux-gnu", "alderlake", "+avx2,+avxvnni", "vpdpbusd"),
        ("x86_64-linux-gnu", "cascadelake", "+avx2,+avx512vnni", "vpdpbusd"),
        ("x86_64-linux-gnu", "haswell", "+avx2", "vpmaddubsw"),
    ],
)
def test_each_processor_gets_its_instruction(triple, processor, features, instruction):
    module, machine = compiled(choose_instruction(processor, features), triple, processor, features)
    assert instruction in machine.emit_assembly(module)


DRIVER = """
#include <stdio.h>
void tile(void *, void *, long, void *);
static int words[%d], panel[%d], out[128];
int main(void) {
    if (fread(words, sizeof words, 1, stdin) + fread(panel, sizeof panel, 1, stdin) < 2) return 1;
    tile(words, panel, %d, out);
    return fwrite(out, sizeof out, 1, stdout) != 1;
}
"""


def test_the_arm_code_is_exact_under_an_emulator(tmp_path):
    if not (shutil.which("qemu-aarch64") and shutil.which("aarch64-linux-gnu-gcc")):
        pytest.skip("this needs qemu-user and gcc-aarch64-linux-gnu")
    dot = choose_instruction("neoverse-n1", "")
    module, machine = compiled(dot, "aarch64-linux-gnu", "neoverse-n1")
    words, panel, n_steps, expected = operands(dot, 0, 385, "wild")
    (tmp_path / "tile.o").write_bytes(machine.emit_object(module))
    (tmp_path / "main.c").write_text(DRIVER % (words.size, panel.size, n_steps))
    subprocess.run(
        ["aarch64-linux-gnu-gcc", "-static", "main.c", "tile.o"], cwd=tmp_path, check=True
    )
    emulate = ["qemu-aarch64", "-cpu", "neoverse-n1", tmp_path / "a.out"]
    output = subprocess.check_output(emulate, input=words.tobytes() + panel.tobytes())
    assert np.array_equal(np.frombuffer(output, np.int32), expected.ravel())


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="AVX is x86's")
def test_the_search_runs_where_numba_turns_avx_off():
    program = (
        "import numpy as np, sparse_clgc as sc; X = np.random.default_rng(0).random((600, 20));"
        "assert sc.build_graph(X, neighbors='blocks').recall > 0.95"
    )
    environment = os.environ | {"NUMBA_ENABLE_AVX": "0"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
