"""The user's own scorers, concept sets, counterfactual audio and mitigation."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import soundfile
import torch
import transformers

from bias_assets import InputError
from bias_assets.models import audio_edits
from bias_assets.models.speech_encoder import SpeechEncoder
from bias_assets.readers.checkpoints import newest_checkpoint
from bias_assets.readers.recordings import read_recordings
from bias_assets.settings import RecordingsSource
from bias_assets.speaking.scorer import Scorer
from bias_assets.speaking.settings import Model
from bias_assets.speaking.training import leace
from bias_assets.speaking.transcripts import words
from bias_assets.speaking.user_model import UserModel
from bias_assets.speech.recognition import transcribe
from bias_assets.store.hashing import file_digest
from tests.support import Folder

CODE = """
import torch

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.front = torch.nn.Conv1d(1, 6, 200, 100)
        self.bend = torch.nn.ReLU(inplace=True)
        self.head = torch.nn.Linear(6, 2)

    def forward(self, audio):
        return self.head(self.bend(self.front(audio[:, None])).square().mean(2))

def mlp():
    return torch.nn.Sequential(torch.nn.Linear(12, 5), torch.nn.Tanh(), torch.nn.Dropout(), torch.nn.Linear(5, 1))
"""


def clip(number):
    random = np.random.default_rng(number)
    tone = np.sin(np.arange(6000 + 37 * (number % 80)) * (0.04 + number % 7 / 100))
    return (tone / 4 + random.normal(0, 0.01 + 0.1 * (number // 2 % 2), len(tone))).astype(np.float32)


def heard(extractor, number):
    return extractor(clip(number), sampling_rate=16_000, return_tensors="pt")


def build(name):
    names = {}
    exec(CODE, names)
    return names[name]().eval()


@pytest.fixture
def exam(tmp_path):
    numbers = np.arange(80)
    for number in numbers:
        soundfile.write(tmp_path / f"{number}.wav", clip(number), 16_000, "FLOAT")
    columns = {"path": [f"{n}.wav" for n in numbers], "speaker": numbers // 2, "hiss": numbers // 2 % 2}
    pd.DataFrame({"item": numbers, **columns}).to_csv(tmp_path / "recordings.csv", index=False)
    ratings = [
        (n, who, trait, n % 7 + (n + k) % 2)
        for n in numbers
        for k, who in enumerate("ab")
        for trait in ("fluency", "prosody")
    ]
    pd.DataFrame(ratings, columns=["item", "annotator", "trait", "value"]).to_csv(tmp_path / "ratings.csv", index=False)
    (tmp_path / "mine.py").write_text(CODE)
    return Folder(
        tmp_path,
        """[audits.exam]
kind = "speaking"
recordings = "recordings.csv"
annotations = { path = "ratings.csv", trait = "fluency" }
concepts = ["hiss"]
cav_repeats = 2
replicates = 200
""",
    )


def save_hub_model(folder, tiny_encoder, family="Wav2Vec2", **options):
    torch.manual_seed(0)
    if family == "Whisper":
        sizes = {"d_model": 16, "encoder_layers": 2, "encoder_attention_heads": 2, "encoder_ffn_dim": 16}
        model, extractor = (
            transformers.WhisperForAudioClassification(transformers.WhisperConfig(**sizes, **options)),
            transformers.WhisperFeatureExtractor(),
        )
    else:
        config = transformers.AutoConfig.from_pretrained(tiny_encoder, initializer_range=0.3, **options)
        model, extractor = (
            transformers.Wav2Vec2ForSequenceClassification(config),
            transformers.Wav2Vec2FeatureExtractor(),
        )
    model.save_pretrained(folder)
    extractor.save_pretrained(folder)
    return model.eval(), extractor


def read_directly(model, score, layer, *, at_input=False, time_axis=1):
    """With plain autograd, on one clip."""
    kept = []

    def keep(_, inputs, output=None):
        states = inputs[0] if at_input else output[0] if isinstance(output, tuple) else output
        states.retain_grad()
        kept.append(states)

    module = model.get_submodule(layer)
    with (module.register_forward_pre_hook if at_input else module.register_forward_hook)(keep):
        value = score()
    value.backward()
    return value.item(), kept[0].mean(time_axis)[0].detach().numpy(), kept[0].grad.sum(time_axis)[0].numpy()


def assert_stored(project, audit, layer, item, expected):
    [row] = project.sql(f"FROM {audit}.activations WHERE layer = '{layer}' AND item = '{item}'").itertuples()
    for ours, theirs in zip((row.score, row.activation, row.gradient), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4 * np.abs(theirs).max())


def test_a_hub_model_is_read_as_a_direct_call_reads_it(exam, tiny_encoder):
    model, extractor = save_hub_model(exam.path / "model", tiny_encoder, id2label={0: "1", 1: "3", 2: "9"})
    layers = {"wav2vec2.encoder.layers.1": 1, "wav2vec2.feature_extractor.conv_layers.5": 2, "projector": 1}
    exam.append(f'model = "model"\nconcept_layers = {list(layers)}')
    exam.compute()
    for item in (0, 79):

        def score(item=item):
            return model(**heard(extractor, item)).logits[0].softmax(0) @ torch.tensor([1.0, 3, 9])

        for layer, axis in layers.items():
            assert_stored(exam, "exam", layer, item, read_directly(model, score, layer, time_axis=axis))
        assert_stored(exam, "exam", "input", item, read_directly(model, score, "projector", at_input=True))
    for metric in ("concept_auc", "concept_effect"):
        assert set(exam.sql(f"FROM findings WHERE metric = '{metric}'")["layer"]) == {"input", *layers}
    exam.edit("'projector'", "'projecter'")
    with pytest.raises(InputError, match=r"Did you mean 'projector'.*wav2vec2\.encoder"):
        exam.compute()


def test_whisper_with_a_regression_head(tmp_path, tiny_encoder):
    model, extractor = save_hub_model(tmp_path, tiny_encoder, "Whisper", num_labels=1)
    ours = UserModel(Model(name="x"), str(tmp_path), None, ["encoder.layers.0"])(clip(1))
    theirs = read_directly(model, lambda: model(**heard(extractor, 1)).logits[0, 0], "encoder.layers.0")
    for first, second in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(first, second, rtol=1e-3, atol=1e-5)


def test_traits_share_a_pass_and_a_retrained_head_reuses_the_encoder(exam, tiny_encoder, monkeypatch):
    options = {"id2label": {0: "prosody", 1: "fluency"}, "problem_type": "regression", "use_weighted_layer_sum": True}
    model, extractor = save_hub_model(exam.path / "runs/checkpoint-900", tiny_encoder, **options)
    exam.append('model = "runs"\ntraits = ["fluency", "prosody"]')
    passes, forward = [], transformers.Wav2Vec2Model.forward
    monkeypatch.setattr(
        transformers.Wav2Vec2Model, "forward", lambda *given, **named: passes.append(1) or forward(*given, **named)
    )
    exam.compute()
    assert 80 <= len(passes) < 90

    with torch.no_grad():
        model.classifier.weight *= -2
    for part in (model, extractor):
        part.save_pretrained(exam.path / "runs/checkpoint-1000")
    shutil.copytree(exam.path / "runs/checkpoint-900", exam.path / "runs/checkpoint-1100")
    (exam.path / "runs/checkpoint-1100/model.safetensors").write_bytes(b"half")
    passes.clear()
    exam.compute()
    assert len(passes) < 10
    for trait, column in (("prosody", 0), ("fluency", 1)):

        def score(column=column):
            return model(**heard(extractor, 5)).logits[0, column]

        assert_stored(exam, f"exam_{trait}", "input", 5, read_directly(model, score, "projector", at_input=True))


def test_a_factory_on_audio_with_a_state_dict(exam):
    model = build("Net")
    torch.save({"state_dict": model.state_dict(), "epoch": 3}, exam.path / "net.pt")
    exam.append('model = { factory = "mine:Net", weights = "net.pt", output = 1 }\nconcept_layers = ["front"]')
    exam.compute()
    model.bend.inplace = False
    assert_stored(
        exam,
        "exam",
        "front",
        9,
        read_directly(model, lambda: model(torch.tensor(clip(9))[None])[0, 1], "front", time_axis=2),
    )
    torch.save({"weights": pd.Timestamp(0)}, exam.path / "net.pt")
    with pytest.raises(InputError, match="never unpickled"):
        exam.compute()


def test_a_factory_on_embeddings_and_a_file_of_its_predictions(project):
    (project.path / "mine.py").write_text(CODE)
    model, setting = build("mlp"), 'model = { factory = "mine:mlp", weights = "weights", input = "embeddings" }'
    (project.path / "weights").mkdir()
    safetensors.torch.save_file(model.state_dict(), project.path / "weights/epoch2.safetensors")
    project.append(setting)
    project.compute()
    rows = project.sql("FROM exam.activations JOIN exam.embeddings USING (item) WHERE layer = 'input'")
    inputs = torch.tensor(np.stack(rows["embedding"]), requires_grad=True)
    model(inputs).sum().backward()
    np.testing.assert_allclose(np.stack(rows["gradient"]), inputs.grad, atol=1e-6)

    outcome = "SELECT metric, subgroup, estimate FROM findings WHERE metric IN ('qwk', 'conditional_gap') ORDER BY ALL"
    before = project.sql(outcome)
    project.sql("SELECT item, value FROM exam.predictions").to_csv(project.path / "scores.csv", index=False)
    project.edit(setting, 'predictions = "scores.csv"')
    project.compute()
    pd.testing.assert_frame_equal(project.sql(outcome), before)
    assert set(project.sql("FROM gated_findings WHERE metric = 'concept_effect'")["layer"]) == {"score"}


def test_a_callable_gets_counterfactual_verdicts(exam):
    exam.append(
        'model = { callable = "mine:hiss" }\ncounterfactuals = ["pitch", "noise", "telephone", "pause", "tempo"]'
    )
    (exam.path / "mine.py").write_text("import numpy\ndef hiss(audio, rate):\n    return 10 * numpy.diff(audio).std()")
    exam.compute()
    effects = exam.sql("FROM gated_findings WHERE metric = 'counterfactual_effect'").set_index("concept")
    assert effects.loc[["telephone", "pause", "tempo"], "verdict"].tolist() == ["fail", "pass", "pass"]
    expected = np.mean(
        [10 * (np.diff(audio_edits.telephone(clip(n))).std() - np.diff(clip(n)).std()) for n in range(80)]
    )
    assert effects.loc["telephone", "estimate"] == pytest.approx(expected, rel=1e-4)


def test_each_edit_changes_one_thing():
    tone = np.sin(2 * np.pi * 200 * np.arange(32_000) / 16_000).astype(np.float32)
    edited = {name: edit(tone) for name, edit in audio_edits.EDITED.items()}
    hertz = {name: np.abs(np.fft.rfft(audio, 320_000)).argmax() / 20 for name, audio in edited.items()}
    assert 12 * np.log2(hertz["pitch edit"] / hertz["pitch sham"]) == pytest.approx(2, abs=0.05)
    assert len(edited["pitch edit"]) == pytest.approx(32_000, rel=0.01)
    assert (hertz["tempo edit"], len(edited["tempo sham"]) / len(edited["tempo edit"])) == pytest.approx(
        (200, 1.1025), rel=0.015
    )
    assert (edited["noise edit"] - tone).std() / tone.std() == pytest.approx(0.1, rel=0.02)
    assert len(edited["pause edit"]) == len(edited["pause sham"]) == 40_000
    assert edited["telephone edit"].std() < 0.1 * tone.std()


def test_the_built_in_scorer_inside_its_encoder_with_sets_and_edits(exam, tiny_encoder):
    for number in range(160, 240):
        folder = exam.path / ("clean", "hissing")[number // 2 % 2]
        folder.mkdir(exist_ok=True)
        soundfile.write(folder / f"{number}.WAV", clip(number), 16_000, "FLOAT", format="WAV")
    ratings = pd.read_csv(exam.path / "ratings.csv")
    ratings.assign(value=ratings["value"] / 2 - 2 * (ratings["item"] // 2 % 2)).to_csv(
        exam.path / "ratings.csv", index=False
    )
    exam.append(
        f'encoder = {{ model = "{tiny_encoder}", layers = [1, 2] }}\nconcept_layers = ["encoder.0", "encoder.2"]'
    )
    exam.append('concept_sets.hissing = { examples = "hissing", counterexamples = "clean" }\ncounterfactuals = "noise"')
    exam.run()
    effects = exam.sql("FROM findings WHERE metric = 'concept_effect' AND layer = 'input'")
    of_sets, of_column = (
        effects.query("concept == 'hissing' and variant.isna()"),
        effects.query("variant == 'no_ability_control'"),
    )
    assert of_sets["estimate"].item() == pytest.approx(of_column["estimate"].item(), rel=0.25)
    assert of_sets["ci_high"].item() < -0.5
    assert of_sets["verdict"].item() == "info"
    balance = (
        exam.sql("FROM findings WHERE metric = 'set_balance' AND concept = 'hiss'")
        .set_index("variant")["estimate"]
        .abs()
    )
    assert balance["level, after matching"] < balance["level, before matching"]

    # Shifting every frame of the last layer moves its means, and leaves its standard deviations.
    [row] = exam.sql("FROM exam.activations WHERE layer = 'encoder.2' AND item = '3'").itertuples()
    embedding = torch.tensor(np.concatenate(SpeechEncoder(str(tiny_encoder), [1, 2])(clip(3))), requires_grad=True)
    head = Scorer.from_table(exam.sql("FROM exam.scorer").assign(weights=lambda t: t["weights"].map(bytes))).head
    head(embedding[None])[0, row.fit].backward()
    np.testing.assert_allclose(row.gradient, embedding.grad[32:48], rtol=0.02, atol=0.02 * embedding.grad.abs().max())


def test_mitigation_mends_a_scorer_that_leans_on_the_group(project):
    """One group is weaker and the embeddings are noisy, so the scorer marks that group down at equal ability."""
    vectors, recordings = (
        pd.read_parquet(project.path / "vectors.parquet"),
        pd.read_csv(project.path / "recordings.csv"),
    )
    expert = pd.read_csv(project.path / "expert.csv", dtype={"item": str})
    expert["value"] -= 2 * np.tile(recordings["l1"] == "tamil", 2)
    expert.to_csv(project.path / "expert.csv", index=False)
    noisy = np.stack(vectors["embedding"]) + np.random.default_rng(0).normal(0, 1.0, (len(vectors), 12))
    vectors.assign(embedding=list(noisy)).to_parquet(project.path / "vectors.parquet")
    project.edit('gold = "mean"', 'gold = "expert"')
    project.append('mitigations = { held = "penalty", erased = { method = "erasure", concepts = ["l1"] } }')
    project.run()
    effects = project.sql("FROM gated_findings WHERE metric = 'concept_effect' AND concept = 'l1'").set_index("model")
    assert effects.loc["scorer", "ci_high"] < -effects.loc["scorer", "tolerance"]
    assert effects.loc["held", "ci_low"] < 0 < effects.loc["held", "ci_high"]
    raw = project.sql("FROM findings WHERE variant = 'no_ability_control' AND concept = 'l1'").set_index("model")[
        "estimate"
    ]
    assert abs(raw["erased"]) < 0.3 < 1 < abs(raw["scorer"])
    curve = project.sql("FROM exam.trade_off WHERE model = 'held' AND concept = 'l1' ORDER BY strength")["estimate"]
    assert curve.iloc[0] == pytest.approx(effects.loc["scorer", "estimate"], abs=1e-4)
    assert curve.is_monotonic_increasing
    assert (project.path / "store/exports/exam/mitigated_held/model.safetensors").exists()


def test_erasure_leaves_nothing_for_a_linear_probe():
    random = np.random.default_rng(0)
    points = random.normal(size=(500, 6)) @ random.normal(size=(6, 6))
    concepts = points[:, :2] + random.normal(size=(500, 2))
    eraser = leace(points, concepts)
    np.testing.assert_allclose(np.cov((points @ eraser.T).T, concepts.T)[:6, 6:], 0, atol=1e-9)
    assert np.linalg.matrix_rank(eraser, 1e-6) == 4


def test_checkpoints_with_unlike_names_go_by_time(tmp_path):
    for name in ("zebra", "apple"):
        safetensors.torch.save_file({"w": torch.ones(1)}, tmp_path / f"{name}.safetensors")
    os.utime(tmp_path / "zebra.safetensors", (0, 0))
    assert newest_checkpoint(tmp_path, Path(), described=False).name == "apple.safetensors"


def test_recognition_supplies_only_the_missing_words(shared):
    recordings = (
        read_recordings([RecordingsSource(path=shared / "speechocean762/test")]).rows[100::600].assign(use="test")
    )
    clips = recordings.assign(sha256=list(map(file_digest, recordings["path"])))
    partly = recordings.assign(text=recordings["text"].where(recordings.index == 100))
    found = transcribe(
        clips, partly, recordings, model="openai/whisper-tiny", concepts=["speaking_rate"], with_training=False
    )
    both = found.rows.merge(recordings)
    assert len(both) == len(recordings) - 1
    said, recognised = (set(words(" ".join(both[column]))) for column in ("text", "recognised"))
    assert len(said & recognised) > len(said) / 2
