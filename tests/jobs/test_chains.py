from pathlib import Path

import distributed
import numpy as np

from tests.jobs.running import editions, parsed, run
from tests.jobs.video.clips import clip, frames_of
from tests.tasks.chain.made_up import page, write_finder, write_namer, write_reader


def pages():
    Path("in").mkdir()
    page("rgb", "gr").save("in/a.png")
    page("bg").save("in/b.png")


def test_a_folder_is_made_again_when_the_second_model_or_its_labels_change():
    pages()
    second = write_namer(Path())
    card = second.with_name("model.card.toml")
    card.write_text(card.read_text().partition("labels")[0])
    job = [str(write_finder(Path())), "in", "-o", "out", "--then"]

    def is_made(then):
        before = editions("out")
        run(*job, then)
        return editions("out") != before

    assert [is_made("namer"), is_made(str(second.absolute()))] == [True, False]
    second.with_name("names.txt").write_text("red\ngreen\nblue")
    assert [is_made("namer"), is_made("namer")] == [True, False]
    second.write_text(second.read_text().replace("0=1", "0=0"))
    assert is_made("namer")
    card.write_text(card.read_text().replace("8", "16"))
    assert is_made("namer")


def test_each_frame_of_a_video_is_read_and_drawn_on():
    clip("in.mp4", range(3), np.array(page("rgb", "gr")))
    job = [str(write_finder(Path())), "in.mp4", "--then", str(write_reader(Path())), "--mean", "12"]
    assert [line["text"] for line in parsed(run(*job, "--json", "-o", "out.mp4").stdout)] == ["rgb\ngr"] * 3
    assert len(frames_of("out.mp4")) == 3


def test_a_clusters_workers_run_both_models():
    pages()
    job = [str(write_finder(Path())), "in", "--then", str(write_reader(Path())), "--json"]
    with distributed.LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        lines = parsed(run(*job, "--scheduler", cluster.scheduler_address).stdout)
    assert [line["text"] for line in lines] == ["rgb\ngr", "bg"]
