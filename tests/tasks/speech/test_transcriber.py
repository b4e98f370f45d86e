import codecs
import json
import sys
from pathlib import Path

import numpy as np
import pytest

import ncnnpy
from tests.jobs.running import parsed, run
from tests.tasks.speech.made_up import GRU, NO_SPEECH, RATE, SSE, START, bursts, recording, scripted


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recording("talk.wav", bursts(3))
    return str(scripted(Path("whisper")))


def heard(model, samples, **how):
    return ncnnpy.Transcriber(model, device="cpu")(samples.astype(np.float32), **how)


def test_a_short_recording_gives_its_words_times_and_language(model, target):
    with ncnnpy.Transcriber(model, device=target[0], precision=target[1]) as transcribe:
        assert transcribe("talk.wav") == ncnnpy.Transcript("Grüße", "de", ((0, 3, "Grüße"),), [])


def test_a_long_recording_is_cut_where_a_phrase_ends(model):
    told = []
    transcript = heard(model, bursts(65), language="EN", on_segment=told.append)
    assert told == list(transcript.segments) == [(0, 20, "Grüße"), (20, 40, "Grüße"), (40, 60, "Grüße")]
    assert (transcript.text, transcript.language) == ("Grüße Grüße Grüße", "en")


def test_times_count_the_silence_that_is_passed_over(model):
    transcript = heard(model, np.concatenate([np.zeros(3700 * RATE), bursts(4)]))
    assert transcript.to_srt() == "1\n01:01:39,100 --> 01:01:44,000\nGrüße\n\n"


@pytest.mark.parametrize(
    "samples",
    [np.zeros(0), np.zeros(40 * RATE), np.random.default_rng(0).normal(0, 0.1, 9 * RATE), np.sin(np.arange(RATE) / 5)],
    ids=["empty", "silence", "noise", "tone"],
)
def test_silence_and_steady_sounds_give_no_words(model, samples):
    assert heard(model, samples) == ncnnpy.Transcript("", None, (), [])


def test_where_the_model_hears_no_speech_a_click_gives_no_words_and_more_a_doubt(model):
    scripted(Path(model), {START: [NO_SPEECH]})
    assert heard(model, np.concatenate([bursts(0.4), np.zeros(RATE)])).text == ""
    assert heard(model, bursts(3)).doubts == ["The sound after 0 s may not be speech."]


def test_a_model_that_never_ends_is_stopped_with_a_doubt(model):
    transcript = heard(scripted(Path(model), {SSE: [GRU]}), bursts(3))
    assert transcript.text == " ".join(["Grüße"] * 10)
    assert "may repeat itself" in transcript.doubts[0]


def test_the_command_prints_and_writes_text_json_and_subtitles(model):
    for name in ("a.txt", "a.srt", "a.json"):
        assert run(model, "talk.wav", "-o", name).stdout == "Grüße\n"
    assert Path("a.txt").read_text("utf-8") == "Grüße\n"
    assert Path("a.srt").read_text("utf-8") == "1\n00:00:00,000 --> 00:00:03,000\nGrüße\n\n"
    answer = json.loads(Path("a.json").read_bytes())
    assert answer["segments"] == [{"start": 0, "end": 3, "text": "Grüße"}]

    Path("notes.wav").write_text("not sound")
    bad, good = parsed(
        run(f"{model}/whisper_tiny_decoder.ncnn.param", "notes.wav", "talk.wav", "--json", status=1).stdout
    )
    assert "notes.wav is damaged" in bad["error"]
    assert good == {"input": "talk.wav", **answer}


def test_sound_comes_from_a_pattern_or_from_stdin(model):
    recording("take [2].wav", bursts(3))
    assert [x["input"] for x in parsed(run(model, "ta*.wav", "--json").stdout)] == ["take [2].wav", "talk.wav"]
    assert run(model, "take [2].wav").stdout == run(model, "-", stdin=Path("talk.wav").read_bytes()).stdout == "Grüße\n"
    assert "stdin is damaged" in run(model, "-", stdin=b"not sound", status=1).stderr
    assert "no file matches *.mp3" in run(model, "*.mp3", status=1).stderr
    assert "is a folder: name its sound files" in run(model, ".", status=1).stderr


def test_a_vocabulary_saved_on_windows_gives_the_same_words(model):
    file = Path(model, "whisper_vocab.txt")
    file.write_bytes(codecs.BOM_UTF8 + file.read_bytes().replace(b"\n", b"\r\n"))
    assert run(model, "talk.wav").stdout == "Grüße\n"
    file.write_text("a\nb\n")
    assert "does not belong to this model" in run(model, "talk.wav", status=1).stderr


def test_one_of_the_networks_still_runs_on_arrays(model):
    np.save("row.npy", np.zeros((1, 16), np.float32))
    result = run(f"{model}/whisper_tiny_proj_out.ncnn.param", "row.npy", "--task", "raw", "--json")
    assert json.loads(result.stdout)["outputs"] == {"out0": [1, 1614]}


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["gone.wav"], 1, "gone.wav: No such file"),
        (["talk.wav", "--language", "german"], 1, "'german' is not the code of a language"),
        (["talk.wav", "-o", "a.png"], 1, "ends in .txt, .srt, .json"),
        (["talk.wav", "talk.wav", "-o", "a.txt"], 1, "one input"),
        (["talk.wav", "-o", "whisper/whisper_vocab.txt"], 1, "it is an input"),
        (["talk.wav", "--seed", "1"], 2, "--seed is not for speech"),
    ],
)
def test_a_wrong_command_says_why(model, arguments, status, words):
    assert words in run(model, *arguments, status=status).stderr


def test_without_the_extra_it_says_what_to_install(model, monkeypatch):
    monkeypatch.delitem(sys.modules, "ncnnpy.tasks.speech.sound", raising=False)
    monkeypatch.setitem(sys.modules, "av", None)
    assert 'pip install "ncnnpy[speech]"' in run(model, "talk.wav", status=1).stderr
