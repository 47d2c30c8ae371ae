"""The real engine, on a model of one layer with random weights."""

import json
import shutil
import struct

import numpy
import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from pegboard import Notice, Progress
from pegboard_local._kept import CannotKeep, KeptWeights

WIDTH = 256  # The smallest that Q4K takes.


@pytest.fixture
def source(rig):
    vocabulary = ["<s>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({word: at for at, word in enumerate(vocabulary)}, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
    tokenizer.add_special_tokens(vocabulary[:2])
    config = {
        "architectures": ["LlamaForCausalLM"],
        **dict.fromkeys(("hidden_size", "intermediate_size"), WIDTH),
        **dict.fromkeys(("num_attention_heads", "num_key_value_heads"), 4),
        "num_hidden_layers": 1,
        "vocab_size": len(vocabulary),
        "hidden_act": "silu",
        "rms_norm_eps": 1e-5,
        "rope_theta": 10_000,
        "max_position_embeddings": 4096,
        "tie_word_embeddings": False,
        "torch_dtype": "float16",
    }
    template = "{% for each in messages %}{{ each.content }}{% endfor %}"
    rig.write("tiny/config.json", json.dumps(config))
    rig.write("tiny/tokenizer.json", tokenizer.to_str())
    rig.write("tiny/chat_template.jinja", template)
    rig.write("tiny/tokenizer_config.json", json.dumps({"bos_token": "<s>", "eos_token": "</s>"}))
    return rig.write("tiny/model.safetensors", random_weights(len(vocabulary))).parent


def random_weights(words):
    matrices = [f"self_attn.{name}_proj" for name in "qkvo"]
    matrices += [f"mlp.{name}_proj" for name in ("gate", "up", "down")]
    norms = ["layers.0.input_layernorm", "layers.0.post_attention_layernorm", "norm"]
    shapes = {f"model.layers.0.{name}": [WIDTH, WIDTH] for name in matrices}
    shapes |= {f"model.{name}": [WIDTH] for name in norms}
    shapes |= {"model.embed_tokens": [words, WIDTH], "lm_head": [words, WIDTH]}
    header, data, random = {}, b"", numpy.random.default_rng(0)
    for name, shape in shapes.items():
        values = random.normal(0, 0.1, shape).astype("<f2").tobytes()
        offsets = [len(data), len(data) + len(values)]
        header[f"{name}.weight"] = {"dtype": "F16", "shape": shape, "data_offsets": offsets}
        data += values
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def run(rig):
    """A new session's reply, and all that the user was told meanwhile."""
    rig.start("local", model="local/./tiny", max_steps=1, settings={"local": {"max_output": 3}})
    rig.events.clear()
    ended = rig.run("hello")
    assert ended.status != "failed", ended.reason
    told = [each.text for each in rig.events if isinstance(each, Notice)]
    told += [each.label for each in rig.events if isinstance(each, Progress)]
    reply = next(each for each in rig.session.messages if each.role == "assistant")
    return reply.text, "\n".join(told)


def test_only_the_first_start_quantises_until_the_kept_weights_are_damaged(rig, source):
    first, told = run(rig)
    assert "Quantising" in told
    assert "MB of weights are kept in" in told
    second, told = run(rig)
    assert (second, "Quantising" in told) == (first, False)

    (shard,) = rig.session.board.folders.cache.glob("weights-1/*/*.uqff")
    whole = shard.read_bytes()
    shard.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    shard.parent.with_suffix(".draft").mkdir()  # As a killed start leaves it.
    third, told = run(rig)
    assert (third, "damaged or out of date" in told) == (first, True)
    assert sorted(each.suffix for each in shard.parent.parent.iterdir() if each.is_dir()) == [""]

    kept = KeptWeights(rig.session.board.folders.cache, source, "Q4K")
    manifest = (kept.folder / "manifest.json").read_text()
    for wrong in (manifest.replace('"engine": "', '"engine": "0'), "[]", "{", manifest):
        (kept.folder / "manifest.json").write_text(wrong)
        assert kept.is_usable() == (wrong == manifest)
    assert not KeptWeights(rig.session.board.folders.cache, source, "Q8_0").is_usable()
    (source / "model.safetensors").touch()
    assert not kept.is_usable()


def test_where_nothing_can_be_kept_the_model_runs_and_the_user_is_told(rig, source):
    cache = rig.start().board.folders.cache
    cache.mkdir(parents=True, exist_ok=True)
    (cache / "weights-1").write_text("in the way")
    assert "weights could not be kept" in run(rig)[1]


def test_a_disk_that_is_nearly_full_is_not_filled(rig, source, monkeypatch):
    nearly_full = shutil.disk_usage(source)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    with pytest.raises(CannotKeep, match="too little room"):
        KeptWeights(rig.home, source, "Q4K").make()
