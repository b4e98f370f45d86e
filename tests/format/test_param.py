"""The text form of a .param: its syntax, the oddities of real files, and damage."""

import math

import numpy as np
import pytest

import ncnnpy
from ncnnpy.format.param import parse_text
from ncnnpy.format.source import ModelFile

PLAIN = "7767517\n2 2\nInput in 0 1 in\nReLU relu 1 1 in out 0=5.0e-01\n"


def load(text):
    return ncnnpy.load(text.encode() if isinstance(text, str) else text, device="cpu")


def settings(text):
    (layer,) = parse_text(ModelFile("test", f"7767517\n1 1\nInput in 0 1 in {text}".encode()))
    return layer.values


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("0=3 1=-233 2=+7", {0: 3, 1: -233, 2: 7}),
        ("0=1.5 1=.5 2=2. 3=1e3 4=-2.5E-01", {0: 1.5, 1: 0.5, 2: 2.0, 3: 1000.0, 4: -0.25}),
        ("0=inf 1=-inf", {0: math.inf, 1: -math.inf}),
        ("-23303=2,1,2.5", {3: [1, 2.5]}),
        ("-23300=0", {0: []}),
        ("-23310=1,6,", {10: [6]}),
        ("3=1,2.5 4=7,", {3: [1, 2.5], 4: [7]}),
        ('6="+(0w, 1),-1" 7=1', {6: "+(0w, 1),-1", 7: 1}),
        ('6=ij,jk 7=""', {6: "ij,jk", 7: ""}),
        ("0=1 0=2", {0: 2}),
    ],
)
def test_values(text, values):
    assert repr(settings(text)) == repr(values)  # which tells 2 from 2.0


ODDITIES = {
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "tabs and blank lines": "\n" + PLAIN.replace(" ", " \t ").replace("\n", " \n\n"),
    "no last line break": PLAIN.rstrip(),
    "byte order mark": PLAIN.encode("utf-8-sig"),
    "UTF-16": PLAIN.encode("utf-16"),
    "a name that is not UTF-8": PLAIN.encode().replace(b"relu", b"r\xe9lu"),
    "too few blobs declared": PLAIN.replace("2 2", "2 1"),
    "too many blobs declared": PLAIN.replace("2 2", "2 90"),
    "a remark at the end": PLAIN + "# made by hand, do not edit\n\x1a",
    "repeated layer names": PLAIN.replace("relu", "in"),
    "a wrong input shape": PLAIN.replace("0 1 in", "0 1 in 0=60 1=60 2=3"),
    "hints": PLAIN.replace("0=5", "-23330=4,1,2,1,1 31=1 0=5"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("oddity", ODDITIES)
def test_oddities_of_real_files(oddity):
    assert load(ODDITIES[oddity]).run({"in": [-4, 3]})["out"].tolist() == [-2, 3]


def test_layers_past_the_count_are_ignored_as_in_ncnn_with_a_warning():
    with pytest.warns(UserWarning, match="holds 4 layers, but the count in its header is 2, so those from line 6 on"):
        net = load(PLAIN + "\nUnknown extra 1 1 out more\nAbsVal last 1 1 more end\n")
    assert net.run({"in": [-4, 3]})["out"].tolist() == [-2, 3]


def test_a_whole_number_on_a_float_key():
    assert load(PLAIN.replace("5.0e-01", "2")).run({"in": [-4, 3]})["out"].tolist() == [-8, 3]


def test_an_unknown_key_is_a_warning():
    with pytest.warns(UserWarning, match="line 4: ReLU 'relu' has the unknown key 9"):
        net = load(PLAIN.replace("0=5", "9=1 0=5"))
    assert net.layers[1].params == {"slope": 0.5}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("7767517", "7767518", "does not start with the number 7767517"),
        ("2 2", "2", "counts of layers and blobs"),
        ("2 2", "0 2", "line 2 declares 0 layers"),
        ("2 2", "3 2", "truncated: it ends at line 4, after 2 of 3 layers"),
        ("1 1 in out", "1 -1 in out", "line 4: expected a type, a name and the counts"),
        ("1 1 in out", "1 9 in out", "line 4: layer 'relu' names 3 of its 10 blobs"),
        ("1 1 in out", "1 1 gone out", "line 4: layer 'relu' reads blob 'gone', which no earlier layer writes"),
        ("1 1 in out", "1 1 in in", "line 4: layer 'relu' writes blob 'in', which is written already"),
        ("1 1 in out", "2 1 in in out", "line 4: ReLU 'relu': it cannot take 2 input blobs"),
        ("0=5.0e-01", "0=", "line 4: layer 'relu': expected key=value"),
        ("0=5.0e-01", "slope=1", "expected key=value"),
        ("0=5.0e-01", "0=1.2.3", "'1.2.3' is not a number"),
        ("0=5.0e-01", "0=1,2", r"slope \(key 0\) must be one number"),
        ("0=5.0e-01", "-23300=3,1", "declares 3 values and has 1"),
        ("0 1 in", "0 1 in 0=1.5", "line 3: .* must be a whole number"),
        ("0 1 in", "0 1 in 0=nan", "must be a whole number"),
        ("0 1 in", "0 1 in 0=4294967296", "32 bits"),
    ],
)
def test_damage_is_named_with_its_file_and_line(old, new, message, tmp_path):
    (file := tmp_path / "damaged.param").write_text(PLAIN.replace(old, new))
    with pytest.raises(ncnnpy.ModelError, match=f"damaged.param.*{message}"):
        ncnnpy.load(file, device="cpu")


def test_unknown_types_are_listed_together_and_once():
    text = "7767517\n4 4\nInput a 0 1 a\nOdd b 1 1 a b\nRare c 1 1 b c\nOdd d 1 1 c d"
    with pytest.raises(ncnnpy.ModelError, match=r"'Odd', 'Rare'\.") as caught:
        load(text)
    assert "pnnx" not in str(caught.value)


@pytest.mark.parametrize("kind", ["torch.topk", "F.one_hot", "pnnx.Expression"])
def test_a_converters_leftovers_come_with_advice(kind):
    with pytest.raises(ncnnpy.ModelError, match=f"'{kind}'.*newer pnnx"):
        load(PLAIN.replace("ReLU", kind))


def test_the_declared_shape_is_kept_as_a_hint():
    assert load(ODDITIES["a wrong input shape"]).declared_shapes == {"in": (3, 60, 60)}
    assert load(PLAIN).declared_shapes == {"in": None}


def test_a_vector_can_be_fed_to_a_1x1_convolution():
    param = b"7767517\n2 2\nInput in 0 1 in\nConvolution conv 1 1 in out 0=2 1=1 6=4"
    net = ncnnpy.load(param, np.float32([0, 1, 2, 3, 4]).tobytes(), device="cpu")
    assert net.run({"in": [1, 10]})["out"].ravel().tolist() == [21, 43]
