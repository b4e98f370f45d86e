"""A session's steps equal the wheel's results, and those of `Net.run` with the state fed back by the caller."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ncnnpy
from ncnnpy.runtime import cached_steps
from ncnnpy.runtime.segment import Segment
from tests.decoders import UNSET, Decoder, Transcriber, causal
from tests.gpu.faults import DEVICE_LOST, OUT_OF_MEMORY, Driver
from tests.wheel import Network, assert_close, line, seeded, uniform

PLAIN = Decoder()


def follow(session, steps, precision="fp32"):
    for feed, want in steps:
        results = session.run(feed)
        assert list(results) == ["out"]
        assert_close(results["out"], want, precision)


def plans(net):
    return len(net._engine.planner.segments)


@pytest.fixture
def small(monkeypatch):
    """Lengths at which a few tokens cross every boundary."""
    for name, value in {"_LEAST_CAPACITY": 4, "_LEAST_REACH": 8, "_MOST_TOKENS": 16}.items():
        monkeypatch.setattr(cached_steps, name, value)


@pytest.mark.parametrize(
    "model",
    [
        Decoder(blocks=2),
        Decoder(tiled=True, head_norm=True),
        Decoder(width=42, heads=3, shared=1, depth=6, interleaved=True),
        Transcriber(),
    ],
    ids=["plain", "tiled", "ragged", "speech"],
)
def test_steps_equal_the_wheel_s(model, target):
    session = model.load(*target).session()
    follow(session, model.steps(7, 1, 1, 3, 1), target[1])
    assert session.length == 13


@pytest.mark.parametrize("model", [PLAIN, Transcriber()], ids=["text", "speech"])
def test_steps_equal_run_across_a_doubling_a_fork_and_a_fault(model, exact_target, monkeypatch):
    net = model.load(*exact_target)
    session, held, run = net.session(), dict.fromkeys(model.caches, UNSET), Segment.run

    def fail_after_writing(segment, inputs, caches):
        run(segment, inputs, caches)
        raise KeyboardInterrupt

    for past, count in [(0, 255), (255, 1), (256, 1), (257, 1)]:
        monkeypatch.setattr(Segment, "run", fail_after_writing)
        with pytest.raises(KeyboardInterrupt):
            session.run(model.feed(past, count, seed=1))
        monkeypatch.undo()
        assert session.length == past
        feed, branch = model.feed(past, count), session.fork()
        session.run(model.feed(past, count, seed=2))
        want = net.run(feed | held)
        np.testing.assert_allclose(branch.run(feed)["out"], want["out"], atol=2e-5)
        session, held = branch, {x: want[f"out_{x}"] for x in model.caches}
    assert session._memory.caches.shapes["k0"][1] == 512


def test_a_fork_and_its_parent_do_not_see_each_other(exact_target):
    (prompt, _), *own = PLAIN.steps(5, 1, 1)
    session = PLAIN.load(*exact_target).session()
    session.run(prompt)
    branch = session.fork()
    for step in own:
        branch.run(PLAIN.feed(branch.length, 1, seed=9))
        follow(session, [step])


def test_a_reset_forgets_the_encoder_too(exact_target):
    session = Transcriber().load(*exact_target).session()
    for seed, frames in enumerate((30, 30, 17)):
        follow(session, Transcriber(frames).steps(3, 1, seed=seed))
        session.reset()
        assert session.length == 0


def test_later_steps_need_no_encoder_and_take_a_mask_of_one_value(exact_target):
    (prompt, _), (feed, want) = Transcriber().steps(3, 1)
    session = Transcriber().load(*exact_target).session()
    session.run(prompt)
    assert_close(session.run({"x": feed["x"], "mask": np.zeros((1, 1))})["out"], want)


def test_lengths_share_plans():
    net = PLAIN.load()
    session = net.session()
    for count in range(1, 33):
        session.reset()
        follow(session, PLAIN.steps(count, 1))
    assert plans(net) == 4  # for 1, 4, 16 and 32 tokens


@pytest.mark.usefixtures("small")
def test_a_long_prompt_is_run_in_parts(exact_target):
    net = PLAIN.load(*exact_target)
    follow(net.session(), PLAIN.steps(1, 1, 40, 1))
    assert max(request.forms[0].shape[0] for request in net._engine.planner.segments) == 16


@pytest.mark.usefixtures("small")
def test_a_prompt_whose_tokens_look_ahead_is_run_whole():
    feed = PLAIN.feed(0, 40) | {"mask": np.zeros((40, 40), np.float32)}
    follow(PLAIN.load().session(), [(feed, PLAIN.network(feed).expected()["out"])])


@pytest.mark.parametrize(
    "mixing",
    [
        line("Softmax", "end", "out", axis=0, fixbug0=1),
        line("Reduction", "end", "out", operation=3, reduce_all=0, axes=[0], fixbug0=1),
        line("Flip", "end", "out", axes=[0]),
        line("Flatten", "end", "out"),
    ],
    ids=lambda text: text.split()[0],
)
def test_a_model_that_mixes_its_tokens_gets_no_padding(mixing):
    steps = [(feed, Network([mixing], {"end": rows}).expected()["out"]) for feed, rows in PLAIN.steps(5, 1, 3)]
    follow(Decoder(after=(mixing,)).load().session(), steps)


def test_token_ids_are_padded_too():
    class FromIds(Decoder):
        def feed(self, past, count, seed=0):
            return super().feed(past, count) | {"x": np.arange(past, past + count, dtype=np.int32)}

    model = FromIds(before=(line("Embed", "x", "start", num_output=64, input_dim=20, weight_data_size=1280),))
    net = model.load()
    for count in (5, 6, 7):
        follow(net.session(), model.steps(count, 1))
    assert plans(net) == 2


def test_caches_that_other_layers_read_are_handed_on_as_arrays(exact_target):
    model = Decoder(after=(line("Noop", "end", "out"), line("AbsVal", "out_k0", "keys")))
    net = model.load(*exact_target)
    session = net.session()
    for feed, want in model.steps(3, 1):
        results = session.run(feed)
        assert_close(results["out"], want)
    assert results["keys"].shape == (2, 4, 16) == (2, session.length, 16)


def test_asking_for_an_early_blob_still_fills_every_cache():
    model = Decoder(blocks=2)
    (prompt, _), step = model.steps(4, 1)
    session = model.load().session()
    assert list(session.run(prompt, ["mid0"])) == ["mid0"]
    follow(session, [step])


def test_steps_take_and_give_device_arrays(target):
    session = PLAIN.load(*target).session()
    identity = Network([line("Noop", "in", "out")], {"in": UNSET}).load(*target)
    for feed, want in PLAIN.steps(5, 1):
        fed = {blob: identity.run({"in": np.maximum(x, -6e4)}, on_device=True)["out"] for blob, x in feed.items()}
        result = session.run(fed, on_device=True)["out"]
        assert isinstance(result, ncnnpy.DeviceArray)
        assert_close(np.asarray(result), want, target[1])


def test_sessions_run_side_by_side(exact_target):
    net, scripts = PLAIN.load(*exact_target), [PLAIN.steps(4, *[1] * 8, seed=seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda steps: follow(net.session(), steps), scripts))


def test_a_session_s_memory_ends_with_it():
    net = PLAIN.load("vulkan")
    session = net.session()
    follow(session, PLAIN.steps(4, 1))
    buffer = weakref.ref(session._memory.caches.regions["k0"].buffer)
    del session
    gc.collect()
    assert buffer() is None


@pytest.mark.parametrize(
    ("change", "outputs", "message"),
    [
        ({"mask": causal(0, 2)}, None, "has 2 columns, but with this step the session has 6 positions"),
        ({"k0": np.ones((2, 4, 16))}, None, "'k0' belongs to the caches"),
        ({}, ["out_v0"], "'out_v0' belongs to the caches"),
        ({}, ["mask_0"], "'mask_0' belongs to the caches"),
        ({"cos": UNSET}, None, "needs input 'cos'"),
        ({"x": np.ones((2, 63))}, None, r"gets \(2, 63\)"),
    ],
)
def test_a_bad_step_is_refused_and_changes_nothing(change, outputs, message):
    first, (feed, want) = PLAIN.steps(4, 2)
    session = PLAIN.load().session()
    follow(session, [first])
    with pytest.raises(ncnnpy.InputError, match=message):
        session.run(feed | change, outputs)
    follow(session, [(feed, want)])


@pytest.mark.usefixtures("small")
def test_running_out_of_memory_while_growing_changes_nothing(monkeypatch):
    first, (feed, want) = PLAIN.steps(4, 4)
    session = PLAIN.load("vulkan").session()
    follow(session, [first])
    Driver(monkeypatch).fail("vkAllocateMemory", OUT_OF_MEMORY, times=2)
    with pytest.raises(ncnnpy.DeviceError):
        session.run(feed)
    follow(session, [(feed, want)])


def running_sum(*target):
    lines = [line("BinaryOp", "x total", "sum", op_type=0), line("Split", "sum", "a next"), line("AbsVal", "a", "out")]
    return Network(lines, {"x": UNSET, "total": UNSET}).load(*target)


def test_named_state_goes_from_an_output_to_an_input(target):
    session, xs = running_sum(*target).session({"total": "next"}), uniform(seeded(), (4, 3, 5))
    with pytest.raises(ncnnpy.InputError, match="needs input 'total'"):
        session.run({"x": xs[0]})
    follow(session, [({"x": xs[0], "total": np.zeros((3, 5))}, abs(xs[0]))], target[1])
    branch = session.fork()
    follow(session, zip([{"x": x} for x in xs[1:]], abs(xs.cumsum(0)[1:]), strict=True), target[1])
    follow(branch, [({"x": xs[3]}, abs(xs[0] + xs[3]))], target[1])
    assert (session.length, branch.length) == (4, 2)


def test_state_must_name_blobs():
    with pytest.raises(ncnnpy.InputError, match="no blob 'nxt'"):
        running_sum().session({"total": "nxt"})


@pytest.mark.parametrize("kind", ["caches", "named"])
def test_a_lost_device_takes_the_state_with_it(kind, monkeypatch):
    if kind == "caches":
        session, (first, second) = PLAIN.load("vulkan").session(), PLAIN.steps(1, 1)
    else:
        session, x = running_sum("vulkan").session({"total": "next"}), np.ones(3, np.float32)
        first, second = ({"x": x, "total": x}, 2 * x), ({"x": x}, 3 * x)
    follow(session, [first])
    Driver(monkeypatch).fail("vkQueueSubmit", DEVICE_LOST)
    with pytest.warns(RuntimeWarning, match="opened again"), pytest.raises(ncnnpy.DeviceError, match="state is gone"):
        session.run(second[0])
    for use in (session.fork, lambda: session.run(second[0])):
        with pytest.raises(ncnnpy.DeviceError, match="state is gone"):
            use()
    session.reset()
    follow(session, [first, second])


def scaled(source, top, factor):
    return line("BinaryOp", source, top, op_type=2, with_scalar=1, b=factor)


def test_a_residual_stream_beyond_fp16_needs_no_second_try():
    lines = [text.replace("start_1 o0", "start_1 loud") for text in PLAIN.lines]
    lines.insert(next(i for i, text in enumerate(lines) if "loud" in text), scaled("o0", "loud", 1e6))

    class Loud(Decoder):
        pass

    Loud.lines = lines
    net = Loud().load("vulkan", "fp16")
    follow(net.session(), Loud().steps(5, 1), "fp16")
    assert net._engine.planner._kept_in_fp32 == 0


def test_only_the_layer_that_overflows_is_widened():
    loud = scaled("end", "loud", 1e6), line("AbsVal", "loud", "huge")
    model = Decoder(after=(*loud, line("RMSNorm", "huge", "out", affine_size=64)))
    net = model.load("vulkan", "fp16")
    follow(net.session(), model.steps(5, 1), "fp16")
    assert net.precision == "fp16"
    assert {x.tops[0] for x in net.layers if x.kept_in_fp32} == {"mid0", "sum0", "huge"}


def test_caches_survive_the_widening_to_fp32(monkeypatch):
    monkeypatch.setattr("ncnnpy.runtime.backends.fastest_precision", lambda _: "fp16")
    model = Transcriber()
    net, ((prompt, _), (feed, _)) = model.load("vulkan", "auto"), model.steps(5, 1)
    session, exact = net.session(), model.load().session()
    for each in (session, exact):
        each.run(prompt)
    with pytest.warns(RuntimeWarning, match="runs in fp32"):
        session.fork().run(feed | {"x": 1e6 * feed["x"]})
    assert net.precision == "fp32"
    assert_close(session.run(feed)["out"], exact.run(feed)["out"], "fp16")
