"""A text .param turned into its binary form, with the wheel's indices for the layer types."""

import struct

import ncnn

from ncnnpy.format.param import parse_text
from ncnnpy.format.source import ModelFile


def words(*numbers):
    return b"".join(struct.pack("<f" if isinstance(x, float) else "<i", x) for x in numbers)


def setting(key, value):
    if isinstance(value, str):
        return words(-23400 - key, len(value)) + value.encode() + bytes(-len(value) % 4)
    return words(-23300 - key, len(value), *value) if isinstance(value, list) else words(key, value)


def to_binary(param):
    """The file's bytes, and the index of each blob."""
    lines = parse_text(ModelFile("test", param))
    indices = {blob: i for i, blob in enumerate(top for line in lines for top in line.tops)}
    data = words(7767517, len(lines), len(indices))
    for line in lines:
        data += words(ncnn.layer_to_index(line.type), len(line.bottoms), len(line.tops))
        data += words(*(indices[blob] for blob in (*line.bottoms, *line.tops)))
        data += b"".join(setting(*item) for item in line.values.items()) + words(-233)
    return data, indices
