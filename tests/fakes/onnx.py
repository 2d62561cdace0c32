"""ONNX models small enough to write by hand, in place of those that a hub would serve."""

import json
import struct

import pytest


def _varint(number):
    return bytes([number & 127 | 128]) + _varint(number >> 7) if number > 127 else bytes([number])


def _message(*fields):
    """Protobuf, from pairs of a field's number and its value."""
    data = b""
    for number, value in fields:
        if isinstance(value, int):
            data += _varint(number << 3) + _varint(value)
        else:
            value = value.encode() if isinstance(value, str) else value
            data += _varint(number << 3 | 2) + _varint(len(value)) + value
    return data


def _value(name, element_type):
    return _message((1, name), (2, _message((1, _message((1, element_type))))))


def _network(rows, summed):
    """Looks up each token's row, and for a reranker adds the rows up."""
    numbers = [number for row in rows for number in row]
    packed = struct.pack(f"<{len(numbers)}f", *numbers)
    table = _message((1, len(rows)), (1, len(rows[0])), (2, 1), (8, "table"), (9, packed))
    axis = _message((1, 1), (2, 7), (8, "axis"), (9, struct.pack("<q", 1)))
    nodes = [_message((1, "table"), (1, "input_ids"), (2, "rows"), (4, "Gather"))]
    if summed:
        flat = _message((1, "keepdims"), (3, 0), (20, 2))
        nodes.append(_message((1, "rows"), (1, "axis"), (2, "sum"), (4, "ReduceSum"), (5, flat)))
    graph = _message(
        *((1, node) for node in nodes),
        (2, "tiny"),
        *((5, tensor) for tensor in [table, axis][: 1 + summed]),
        *((11, _value(name, 7)) for name in ("input_ids", "attention_mask")),
        (12, _value("sum" if summed else "rows", 1)),
    )
    return _message((1, 8), (7, graph), (8, _message((2, 13))))


@pytest.fixture
def onnx_model(tmp_path):
    """Makes a model's folder from a vector for each word. Vectors of one number make a reranker."""
    pytest.importorskip("fastembed")

    def make(vectors):
        width = len(next(iter(vectors.values())))
        vectors = {"[PAD]": [0] * width, "[UNK]": [0] * (width - 1) + [0.01], **vectors}
        words = {word: number for number, word in enumerate(vectors)}
        tokenizer = {
            "version": "1.0",
            "added_tokens": [],
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "model": {"type": "WordLevel", "vocab": words, "unk_token": "[UNK]"},
        }
        files = {
            "config.json": {"hidden_size": width, "pad_token_id": 0},
            "tokenizer.json": tokenizer,
            "tokenizer_config.json": {"model_max_length": 512, "pad_token": "[PAD]"},
            "special_tokens_map.json": {"pad_token": "[PAD]"},
        }
        folder = tmp_path / f"model-{width}"
        (folder / "onnx").mkdir(parents=True)
        for name, content in files.items():
            (folder / name).write_text(json.dumps(content))
        (folder / "onnx/model.onnx").write_bytes(_network(list(vectors.values()), width == 1))
        return str(folder)

    return make
