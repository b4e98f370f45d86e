import hashlib
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from ncnnpy.files import atomic_write, digest_of, sweep
from ncnnpy.jobs import local
from ncnnpy.jobs.resume import record
from ncnnpy.jobs.work import WorkOrder, ahead
from ncnnpy.tasks.task_runner import TaskRunner
from tests.jobs import running
from tests.jobs.running import DIGITS, UPSCALER, editions, names, parsed, pictures, pixels, run


def remade(*arguments, model=UPSCALER):
    before = editions("out")
    run(model, *arguments, "-o", "out")
    return sorted(name for name, edition in editions("out").items() if edition != before.get(name))


@pytest.mark.parametrize(("count", "kills"), [(120, 3)])
def test_a_job_that_is_killed_again_and_again_loses_and_repeats_nothing(count, kills):
    damaged, finished, moments = running.folder_with_one_damaged(count), {}, random.Random(0)
    for enough in sorted(moments.sample(range(1, count * 3 // 4), kills)):
        command = ["ncnnpy", "run", UPSCALER, "in", "-o", "out", "--device", "cpu"]
        with running.process(*command, stderr=subprocess.DEVNULL):
            running.wait_until(lambda enough=enough: len(editions("out")) >= enough)
        assert finished.items() <= editions("out").items()
        finished = editions("out")
    assert damaged.name in run(UPSCALER, "in", "-o", "out", status=1).stderr
    assert finished.items() <= editions("out").items()
    run(UPSCALER, "in", "-o", "calm", status=1)
    assert len(names("out")) == count - 1
    running.assert_same_pictures("out", "calm")


def test_only_what_is_missing_or_changed_is_made_again():
    pictures("in/a.png", "in/b.png", "in/c.png", "other/a.png")
    assert remade("in") == ["a.png", "b.png", "c.png"]
    assert remade("in") == remade("in", "--threads", "1") == []
    Path("out/b.png").unlink()
    pictures("in/c.png", size=(4, 4))
    assert remade("in") == ["b.png", "c.png"]
    assert remade("in", "--overwrite") == ["a.png", "b.png", "c.png"]
    assert remade("other") == ["a.png"]
    assert parsed(run(UPSCALER, "other/a.png", "-o", "out", "--json").stdout) == [
        {"input": "other/a.png", "task": "image", "skipped": True}
    ]


def test_an_output_that_was_cut_or_replaced_is_made_again():
    pictures(*(f"in/{name}.png" for name in "abcde"))
    remade("in")
    os.truncate("out/a.png", 0)
    os.truncate("out/b.png", 100)
    shutil.copy2("out/e.png", "out/c.png")
    # Neither its size nor its time of modification gives this one away.
    status = Path("out/d.png").stat()
    Path("out/d.png").write_bytes(bytes(status.st_size))
    os.utime("out/d.png", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert remade("in") == ["a.png", "b.png", "c.png", "d.png"]


def test_a_copy_is_read_once_and_found_finished(monkeypatch):
    pictures("in/a.png", "in/b.png")
    run(UPSCALER, "in", "-o", "first")
    shutil.copytree("first", "out", copy_function=shutil.copy)
    read = []
    monkeypatch.setattr(record, "digest_of", lambda file: read.append(file.name) or digest_of(file))
    assert remade("in") == remade("in") == []
    assert read == ["a.png", "b.png"]


@pytest.mark.parametrize("name", ["in/../in", "{cwd}/in", "linked", "soft", "hard"])
def test_an_input_is_known_by_any_name(name):
    pictures("in/a.png")
    remade("in")
    Path("linked").symlink_to("in")
    shutil.copytree("in", "soft", copy_function=lambda source, link: Path(link).symlink_to(Path(source).absolute()))
    shutil.copytree("in", "hard", copy_function=os.link)
    assert remade(name.format(cwd=Path.cwd())) == []


def test_another_input_of_the_same_size_and_time_is_not_mistaken():
    pictures("one/a.bmp", "two/a.bmp")
    shutil.copystat("one/a.bmp", "two/a.bmp")
    assert remade("one") == remade("two") == ["a.png"]


def test_other_weights_or_another_card_make_all_again():
    pictures("in/a.png")
    shutil.copytree(UPSCALER, "model")
    assert remade("in") == ["a.png"]
    assert remade("in", model="model") == []
    weights, card = Path("model/upscaler.bin"), Path("model/upscaler.card.toml")
    weights.write_bytes(weights.read_bytes()[:-4] + b"\1\0\0\0")
    assert remade("in", model="model") == ["a.png"]
    card.write_text(card.read_text().replace("mean = 0", "mean = 1"))
    assert remade("in", model="model") == ["a.png"]


def test_a_change_of_settings_that_stopped_part_way_goes_on(monkeypatch):
    pictures("in/a.png", "in/b.png")
    remade("in")
    fulfil = local.fulfil
    with monkeypatch.context() as patch:
        patch.setattr(local, "fulfil", lambda self, x: fulfil(self, x) if x.source.stem == "a" else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            remade("in", "--scale", "3")
    assert remade("in", "--scale", "3") == ["b.png"]
    assert pixels("out/a.png").shape == pixels("out/b.png").shape == (18, 24, 3)


def test_a_torn_record_is_read_and_a_newer_one_refused():
    pictures("in/a.png", "in/b.png")
    remade("in/a.png")
    file = Path("out/.ncnnpy-job")
    file.write_bytes(file.read_bytes() + b'{"version": 1, "outp')
    assert remade("in") == ["b.png"]
    assert remade("in") == []
    file.write_text('{"version": 3}\n')
    assert "newer ncnnpy" in run(UPSCALER, "in", "-o", "out", status=1).stderr


def test_an_order_that_comes_twice_leaves_the_publishing_to_the_job():
    pictures("a.png")
    predictor, order = TaskRunner(UPSCALER, device="cpu", note=print), WorkOrder(Path("a.png"), Path("out/a.png"), True)
    first, second = local.fulfil(predictor, order), local.fulfil(predictor, order)
    assert not Path("out/a.png").exists()
    second.draft.publish()
    sweep([Path("out/a.png")])
    assert names("out") == ["a.png"]
    assert first.contents == hashlib.sha256(Path("out/a.png").read_bytes()).hexdigest()


def test_sweeping_spares_the_writes_of_another_job():
    dead, alive = atomic_write(Path("out/a.png")), atomic_write(Path("out/b.png"))
    dead.__enter__().close()
    with alive:
        sweep([Path("out/a.png")])
    assert names("out") == ["b.png"]


def test_json_lines_resume():
    damaged = running.folder_with_one_damaged(4)
    results = Path("results.jsonl")

    def go(*flags, status=0):
        skipped = [
            x.get("skipped", False)
            for x in parsed(run(DIGITS, "in", "-o", results.name, "--json", *flags, status=status).stdout)
        ]
        return skipped, parsed(results.read_text())

    _, lines = go(status=1)
    assert ["error" in line for line in lines] == [False, False, True, False]
    results.write_bytes(results.read_bytes()[:-20])
    pictures(damaged)
    skipped, again = go()
    assert skipped == [True, True, False, False]
    assert [line["input"] for line in again] == [line["input"] for line in lines]
    assert all("classes" in line for line in again)
    pictures("in/00001.png", size=(9, 9))
    assert go()[0] == [True, False, True, True]
    for flags in (["--overwrite"], ["--mean", "3"]):
        skipped, lines = go(*flags)
        assert (skipped, len(lines)) == ([False] * 4, 4)


def test_the_queue_is_bounded():
    started = []
    for done in ahead((started.append(i) or i for i in range(50)), 5):
        assert len(started) == min(done + 6, 50)
