import numpy as np
import pytest

from ncnnpy.layers.common.weight_formats import BLOCK_FORMATS
from tests.layers.builtin.matrices import CPU, check_batch, check_refused, network, sizes
from tests.wheel import draw, line, seeded

UNSET = (0,)


def steps(kind, params, rng, sources, keys_seen, heads):
    """One layer, or two that share a cache. `sources` gives a step's input shapes, and `keys_seen` its mask's width."""
    count = 2 if params["kv_cache"] else 1
    lines, shapes = [], {"k0": UNSET, "v0": UNSET} if params["kv_cache"] else {}
    for step in range(count):
        blobs = {f"x{step}{i}": shape for i, shape in enumerate(sources[step])}
        if params["attn_mask"]:
            blobs[f"mask{step}"] = (heads, sources[step][0][-2], keys_seen[step])[rng.integers(2) :]
        before, after = (f" k{i} v{i}" * params["kv_cache"] for i in (step, step + 1))
        lines.append(line(kind, " ".join(blobs) + before, f"out{step}{after}", **params))
        shapes |= blobs
    net = network(lines, rng, [f"out{step}" for step in range(count)], **shapes)
    for blob, mask in net.feed.items():
        if blob.startswith("mask"):
            mask[..., 1::3] = rng.choice([-np.inf, -1e30])
    return net


def sdpa(seed, **given):
    rng = seeded("sdpa", seed, given)
    params = draw("SDPA", rng, scale=rng.choice([0, 0.25]), **given)
    (groups, sharing), (depth, out_depth), lengths, added = (
        sizes(rng, 2, 3),
        sizes(rng, 2),
        sizes(rng, 2),
        sizes(rng, 2),
    )
    heads = groups * sharing
    sources = [
        [(heads, n, depth), (groups, s, depth), (groups, s, out_depth)] for n, s in zip(lengths, added, strict=True)
    ]
    return steps("SDPA", params, rng, sources, np.cumsum(added), heads)


def multi_head(seed, **given):
    rng = seeded("multi-head", seed, given)
    (heads, depth), lengths, count = sizes(rng, 2, 5), sizes(rng, 2), int(rng.integers(1, 4))
    widths, (encoded,) = sizes(rng, count, 40), sizes(rng, 1)
    qdim, kdim, vdim = (widths[min(i, count - 1)] for i in range(3))
    embed_dim = heads * depth
    given |= {"scale": 0.375} if rng.integers(2) else {}
    sized = {"embed_dim": embed_dim, "num_heads": heads, "weight_data_size": embed_dim * qdim}
    params = draw("MultiHeadAttention", rng, kdim=kdim, vdim=vdim, **sized, **given)
    sources = [[(n, qdim), *((encoded, width) for width in widths[1:])] for n in lengths]
    return steps("MultiHeadAttention", params, rng, sources, np.cumsum(lengths) if count == 1 else [encoded] * 2, heads)


@pytest.mark.parametrize("seed", range(6))
def test_sdpa(target, seed):
    sdpa(seed, int8_scale_term=False).check(target)


@pytest.mark.parametrize("seed", range(6))
def test_multi_head_attention(target, seed):
    multi_head(seed, quantize_term=0).check(target)


@pytest.mark.parametrize("seed", range(2))
def test_int8_sdpa(exact_target, seed):
    sdpa(seed, int8_scale_term=True).check(exact_target)


@pytest.mark.parametrize("term", [2, 410, 601, 810])
def test_quantised_multi_head_attention(exact_target, term):
    multi_head(0, quantize_term=term).check(exact_target)


def test_sdpa_sweep():
    for seed in range(40):
        sdpa(seed).check(CPU)


def test_multi_head_attention_sweep():
    for seed, term in enumerate([0, 2] * 15 + list(BLOCK_FORMATS)):
        multi_head(seed + 6, quantize_term=term).check(CPU)


@pytest.mark.parametrize("seed", range(4))
def test_batches(seed):
    check_batch(sdpa(seed))
    for term in (0, 2, 810):
        check_batch(multi_head(seed, quantize_term=term))


def test_a_cache_can_be_fed_back():
    """Token by token, self-attention gives what a causal mask gives on the whole sequence."""
    params = {"embed_dim": 6, "num_heads": 2, "weight_data_size": 24, "kdim": 4, "vdim": 4}
    whole = network([line("MultiHeadAttention", "x mask", "out", attn_mask=True, **params)], seeded(), x=(4, 4))
    whole.feed["mask"] = np.triu(np.full((4, 4), -np.inf, np.float32), 1)
    lines = [line("MultiHeadAttention", "x k v", "out keys values", kv_cache=True, **params)]
    stepper, caches = network(lines, seeded(), x=(1, 4), k=UNSET, v=UNSET).load(), {}
    for token, want in zip(whole.feed["x"], whole.expected()["out"], strict=True):
        results = stepper.run({"x": token[None], **caches})
        caches = {"k": results["keys"], "v": results["values"]}
        np.testing.assert_allclose(results["out"][0], want, atol=1e-5)


SMALL = {"embed_dim": 4, "num_heads": 2, "weight_data_size": 16}


@pytest.mark.parametrize(
    ("message", "kind", "params", "shapes"),
    [
        ("cannot take 3 input", "SDPA", {"attn_mask": True}, [(2, 3, 4)] * 3),
        ("key is missing", "SDPA", {}, [(2, 3, 4), UNSET, (2, 3, 4)]),
        ("do not fit each other", "SDPA", {}, [(3, 3, 4), (2, 3, 4), (2, 3, 4)]),
        ("do not fit each other", "SDPA", {"int8_scale_term": True}, [(3, 3, 4), (2, 3, 4), (2, 3, 4)]),
        ("do not broadcast", "SDPA", {"attn_mask": True}, [(2, 3, 4)] * 3 + [(3, 2)]),
        ("cache of values is missing", "SDPA", {"kv_cache": True}, [(2, 3, 4)] * 4 + [UNSET]),
        ("cannot be joined", "SDPA", {"kv_cache": True}, [(2, 3, 4)] * 4 + [(2, 3, 5)]),
        ("into 3 heads", "MultiHeadAttention", SMALL | {"num_heads": 3}, [(3, 4)]),
        ("no multiple of", "MultiHeadAttention", SMALL | {"weight_data_size": 15}, [(3, 4)]),
        ("rows of 4 values for k", "MultiHeadAttention", SMALL, [(3, 4), (3, 5)]),
        ("that this layer made", "MultiHeadAttention", SMALL | {"kv_cache": True}, [(3, 4)] * 2 + [(1, 3, 2)] * 2),
    ],
)
def test_refusals(message, kind, params, shapes):
    blobs = dict(zip("abcde", shapes, strict=False))
    check_refused(message, [line(kind, " ".join(blobs), "out", **params)], **blobs)
