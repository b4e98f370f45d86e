import numpy as np
import pytest

import ncnnpy
from ncnnpy.errors import ModelError
from ncnnpy.layers.common.weight_formats import BLOCK_FORMATS
from tests.layers.builtin.matrices import CPU, check_batch, check_refused, network, sizes
from tests.wheel import Network, draw, line, seeded, uniform


def gemm(seed, **given):
    rng = seeded("gemm", seed, given)
    m, n = sizes(rng, 2)
    (k,) = sizes(rng, 1, 150 if given["quantize_term"] in BLOCK_FORMATS else 20)
    alpha, beta = rng.choice([1, -0.5, 1.75], 2)
    params = draw("Gemm", rng, constantM=m, constantN=n, constantK=k, alpha=alpha, beta=beta, **given)
    shapes = {}
    for blob, rows, columns in (("A", m, k), ("B", k, n)):
        if not params[f"constant{blob}"]:
            rows, columns = (columns, rows) if params[f"trans{blob}"] else (rows, columns)
            shapes[blob] = (rows, 1, columns) if rng.integers(3) == 0 else (rows, columns)
    if not params["constantC"] and (not shapes or rng.integers(4)):
        shapes["C"] = [(1,), (m,), (n,), (m, 1), (1, n), (m, n)][rng.integers(6)]
    return network([line("Gemm", " ".join(shapes), "out", **params)], rng, **shapes)


def block_gemm(seed, term):
    """The wheel takes other layouts of A and of the result only with 8 bits."""
    plain = {} if BLOCK_FORMATS[term].bits == 8 else {"transA": False, "output_N1M": False, "output_transpose": False}
    return gemm(seed, quantize_term=term, constantA=False, constantB=True, transB=True, **plain)


@pytest.mark.parametrize("seed", range(8))
def test_gemm(target, seed):
    gemm(seed, quantize_term=0).check(target)


@pytest.mark.parametrize("seed", range(5))
def test_int8_gemm(exact_target, seed):
    gemm(seed, quantize_term=2).check(exact_target)


@pytest.mark.parametrize("term", [400, 611, 800, 812])
def test_block_quantised_gemm(exact_target, term):
    block_gemm(0, term).check(exact_target)


def test_gemm_sweep():
    nets = [gemm(seed, quantize_term=term) for seed in range(8, 68) for term in (0, 2)]
    for net in nets + [block_gemm(seed, term) for seed in (1, 2) for term in BLOCK_FORMATS]:
        net.check(CPU)
        check_batch(net)


def test_int8_gemm_takes_rows_of_zeros():
    net = network([line("Gemm", "a b", "out", quantize_term=2)], seeded("zeros"), a=(3, 4), b=(4, 5))
    net.feed["a"][1] = 0
    net.check(CPU)


def test_int8_weights_without_scales_are_refused():
    lines = [line("Gemm", "a", "out", constantB=True, constantN=2, constantK=2)]
    net = Network(lines, {"a": np.ones((2, 2), np.float32)}, weights={"B_data": np.ones((2, 2), np.int8)})
    with pytest.raises(ModelError, match="B_data as int8"):
        net.load().run(net.feed)


def test_packed_weights_are_unpacked_once(monkeypatch):
    blocks = type(BLOCK_FORMATS[400])
    unpack, calls = blocks._unpack, []
    monkeypatch.setattr(blocks, "_unpack", lambda *args: calls.append(args) or unpack(*args))
    text = line("Gemm", "a", "out", constantB=True, transB=True, constantN=3, constantK=40, quantize_term=400)
    loaded = network([text], seeded("once"), a=(1, 40)).load()
    for rows in (1, 2, 3):
        loaded.run({"a": np.ones((rows, 40))})
    assert len(calls) == 1


def matmul(rank_a, rank_b, seed):
    rng = seeded("matmul", rank_a, rank_b, seed)
    params, (m, n, k), outer = draw("MatMul", rng), sizes(rng, 3), sizes(rng, 2, 4)
    leading_a, leading_b = ([length if rng.integers(3) else 1 for length in outer] for _ in "ab")
    b = (k,) if rank_b == 1 else (*leading_b, *((n, k) if params["transB"] else (k, n)))[-rank_b:]
    return network([line("MatMul", "a b", "out", **params)], rng, a=(*leading_a, m, k)[-rank_a:], b=b)


@pytest.mark.parametrize("ranks", [(1, 1), (1, 3), (2, 2), (3, 1), (3, 3), (2, 4), (4, 3), (4, 4)])
def test_matmul(target, ranks):
    matmul(*ranks, 0).check(target)


def test_matmul_sweep():
    for rank_a, rank_b, seed in np.ndindex(4, 4, 3):
        net = matmul(rank_a + 1, rank_b + 1, seed + 1)
        net.check(CPU)
        check_batch(net)


def einsum(equation, rng):
    lengths = dict(zip("ijklmn", sizes(rng, 6, 5), strict=True))
    terms = equation.partition("->")[0].split(",")
    shapes = {f"x{i}": tuple(lengths[letter] for letter in term) for i, term in enumerate(terms)}
    return network([line("Einsum", " ".join(shapes), "out", equation=equation.encode())], rng, **shapes)


@pytest.mark.parametrize("equation", ["ii", "kji->ij", "i,j->ij", "ilk,ijl->ijk", "imnj,kmln->ijkl", "ik,jkl,il->ij"])
def test_einsum(target, equation):
    einsum(equation, seeded(equation)).check(target)


def test_any_einsum_agrees_with_numpy():
    """The wheel only takes results whose letters are i, j, k and l in that order."""
    for seed in range(150):
        rng = seeded("einsum", seed)
        terms = ["".join(rng.choice(list("ijklmn"), rank)) for rank in sizes(rng, rng.integers(1, 4), 4)]
        result = "".join(rng.permutation(sorted(set("".join(terms))))[: rng.integers(5)])
        equation = f"{','.join(terms)}->{result}"
        net = einsum(equation, rng)
        net.check(CPU, {"out": np.atleast_1d(np.einsum(equation, *net.feed.values()))})
        check_batch(net)


@pytest.mark.parametrize("bias_term", [False, True])
@pytest.mark.parametrize("int8_scale_term", [False, True])
def test_embed(target, bias_term, int8_scale_term):
    """The table has more rows than fp16 can count, and some indices lie outside it."""
    params = {"num_output": 5, "input_dim": 5000, "weight_data_size": 25000}
    rng = seeded("embed")
    net = network([line("Embed", "x", "out", bias_term=bias_term, int8_scale_term=int8_scale_term, **params)], rng)
    net.feed["x"] = np.array([-3, 0, 4097, 4999, 6000, *rng.integers(5000, size=6)], np.int32)
    net.check(target)
    check_batch(net)


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("table", [(5, 4), (7, 6), (5, 8)])
def test_rotary_embed(target, interleaved, table):
    lines = [line("RotaryEmbed", "x cos sin", "out", interleaved=interleaved)]
    net = network(lines, seeded("rotary"), x=(3, 5, 8), cos=table, sin=table)
    net.check(target)
    check_batch(net)


@pytest.mark.parametrize("term", [0, 2, 400, 810])
def test_seeded_weights_keep_the_size_of_values(term):
    params = {"constantB": True, "transB": True, "constantN": 64, "constantK": 64, "quantize_term": term}
    feed = {"x": uniform(seeded("seeded"), (8, 64))}
    param = Network([line("Gemm", "x", "out", **params)], feed).param
    result = ncnnpy.load(param, ncnnpy.SeededWeights(), device="cpu").run(feed)["out"]
    assert 0.5 < result.std() / feed["x"].std() < 2


@pytest.mark.parametrize(
    ("message", "kind", "params", "shapes"),
    [
        ("cannot take 1 input", "Gemm", {}, [(2, 3)]),
        ("columns of B have 4", "Gemm", {}, [(2, 3), (4, 5)]),
        ("A must be", "Gemm", {}, [(2, 2, 3), (3, 5)]),
        ("B is missing", "Gemm", {}, [(2, 3), (0,)]),
        ("C of shape", "Gemm", {}, [(2, 3), (3, 5), (4,)]),
        ("C of shape", "Gemm", {"constantC": 1, "constantN": 1, "constant_broadcast_type_C": 4}, [(2, 3), (3, 5)]),
        ("block quantisation needs", "Gemm", {"quantize_term": 400}, [(2, 3), (3, 5)]),
        ("must be one of", "Gemm", {"quantize_term": 503}, [(2, 3), (3, 5)]),
        ("rows of 4 values", "MatMul", {}, [(2, 3), (4,)]),
        ("do not broadcast", "MatMul", {}, [(2, 2, 3), (3, 3, 2)]),
        ("not of the form", "Einsum", {"equation": [-1, 1 << 30]}, [(2,)]),
        ("not for 1 input", "Einsum", {"equation": b"i,j->ij"}, [(2,)]),
        ("no input has", "Einsum", {"equation": b"i->j"}, [(2,)]),
        ("takes 2 axes", "Einsum", {"equation": b"ij->i"}, [(2,)]),
        ("lengths 2 and 3", "Einsum", {"equation": b"ii"}, [(2, 3)]),
        ("are not 3 rows", "Embed", {"num_output": 2, "input_dim": 3, "weight_data_size": 5}, [(2,)]),
        ("one row of indices", "Embed", {"num_output": 2, "input_dim": 3, "weight_data_size": 6}, [(2, 2)]),
        ("divide into pairs", "RotaryEmbed", {}, [(2, 3, 5), (3, 2), (3, 2)]),
        ("tables of at least", "RotaryEmbed", {}, [(2, 3, 4), (2, 2), (2, 2)]),
    ],
)
def test_refusals(message, kind, params, shapes):
    blobs = dict(zip("abc", shapes, strict=False))
    check_refused(message, [line(kind, " ".join(blobs), "out", **params)], **blobs)
