import numpy as np
import pytest
import torch
import transformers

from bias_assets import InputError
from bias_assets.models import speech_encoder, wav2vec2_layers
from bias_assets.models.devices import has_bfloat16
from bias_assets.models.speech_encoder import SpeechEncoder

CLIP = np.random.default_rng(0).normal(0, 0.1, 32_000).astype(np.float32)


def plain_states(name, pieces=1):
    model = transformers.AutoModel.from_pretrained(name).eval()
    windows = torch.from_numpy((CLIP - CLIP.mean()) / np.sqrt(CLIP.var() + 1e-7)).chunk(pieces)
    with torch.no_grad():
        return torch.cat([torch.cat(model(w[None], output_hidden_states=True).hidden_states) for w in windows], 1)


def pooled(states, layers):
    return np.hstack([states[layers].mean(1), states[layers].std(1, correction=0)])


def test_the_default_encoder_equals_transformers_with_all_its_layers():
    name = "facebook/wav2vec2-base-960h"
    encoder = SpeechEncoder(name, [0, 2, 3])
    np.testing.assert_allclose(encoder(CLIP), pooled(plain_states(name), [0, 2, 3]), atol=1e-4)
    assert len(encoder._model.encoder.layers) == 3


def test_the_layer_norm_variant_equals_transformers(tiny_encoder, tmp_path):
    options = {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True}
    transformers.Wav2Vec2Model(transformers.AutoConfig.from_pretrained(tiny_encoder, **options)).save_pretrained(
        tmp_path
    )
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(tmp_path)
    np.testing.assert_allclose(
        SpeechEncoder(str(tmp_path), [1, 2])(CLIP), pooled(plain_states(tmp_path), [1, 2]), atol=1e-4
    )


def test_a_long_clip_is_pooled_over_its_windows(tiny_encoder, monkeypatch):
    monkeypatch.setattr(speech_encoder, "WINDOW_SECONDS", 1)
    expected = pooled(plain_states(tiny_encoder, pieces=2), [1])
    np.testing.assert_allclose(SpeechEncoder(str(tiny_encoder), [1])(CLIP), expected, atol=1e-4)


def test_a_layer_that_the_model_lacks_is_refused(tiny_encoder):
    with pytest.raises(InputError, match="layers 0 to 3"):
        SpeechEncoder(str(tiny_encoder), [4])


def tiny(family, tiny_encoder, **options):
    shape = transformers.AutoConfig.from_pretrained(tiny_encoder).to_diff_dict()
    names = [name for name in shape if name.startswith(("conv_", "num_conv", "num_hidden", "num_attention"))]
    return getattr(transformers, f"{family}Config")(
        hidden_size=16, intermediate_size=32, **{name: shape[name] for name in names}, **options
    )


@pytest.mark.parametrize("family", ["Hubert", "WavLM", "Data2VecAudio"])
def test_other_encoders_equal_transformers(family, tiny_encoder, tmp_path):
    transformers.AutoModel.from_config(tiny(family, tiny_encoder)).save_pretrained(tmp_path)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(tmp_path)
    expected = pooled(plain_states(tmp_path), [0, 2])
    np.testing.assert_allclose(SpeechEncoder(str(tmp_path), [0, 2])(CLIP), expected, atol=1e-4)


def test_whisper_pools_only_the_frames_of_the_clip(tmp_path):
    sizes = {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16}
    model = transformers.WhisperModel(transformers.WhisperConfig(d_model=16, decoder_layers=1, **sizes)).eval()
    extractor = transformers.WhisperFeatureExtractor()
    model.save_pretrained(tmp_path)
    extractor.save_pretrained(tmp_path)
    with torch.no_grad():
        states = model.encoder(**extractor(CLIP, sampling_rate=16000, return_tensors="pt"), output_hidden_states=True)
    expected = pooled(torch.cat(states.hidden_states)[:, :100], [0, 2])
    np.testing.assert_allclose(SpeechEncoder(str(tmp_path), [0, 2])(CLIP), expected, atol=1e-4)


def test_an_x_vector_equals_transformers(tiny_encoder, tmp_path):
    config = tiny("WavLM", tiny_encoder, tdnn_dim=[8] * 5, xvector_output_dim=6, initializer_range=0.5)
    model, extractor = transformers.WavLMForXVector(config).eval(), transformers.Wav2Vec2FeatureExtractor()
    model.save_pretrained(tmp_path)
    extractor.save_pretrained(tmp_path)
    with torch.no_grad():
        expected = model(**extractor(CLIP, sampling_rate=16000, return_tensors="pt")).embeddings
    np.testing.assert_allclose(speech_encoder.XVectorModel(str(tmp_path))(CLIP), expected, rtol=1e-3, atol=1e-4)


def test_a_clip_of_several_pieces_equals_transformers_and_bfloat16_is_near(monkeypatch):
    name = "facebook/wav2vec2-base-960h"
    monkeypatch.setattr(wav2vec2_layers, "PIECE_FRAMES", 14)  # 99 frames leave a last piece of one
    expected = pooled(plain_states(name), [0, 1])
    np.testing.assert_allclose(SpeechEncoder(name, [0, 1])(CLIP), expected, atol=1e-4)
    if has_bfloat16():
        error = np.linalg.norm(SpeechEncoder(name, [0, 1], precision="bfloat16")(CLIP) - expected)
        assert 1e-4 < error / np.linalg.norm(expected) < 0.02


@pytest.mark.parametrize("family", ["Wav2Vec2", "Hubert", "WavLM", "Data2VecAudio"])
def test_batches_change_no_clips_result_and_shrink_when_memory_runs_out(family, tiny_encoder, tmp_path):
    """The path that a GPU takes."""
    transformers.AutoModel.from_config(tiny(family, tiny_encoder, initializer_range=0.3)).save_pretrained(tmp_path)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(tmp_path)
    clips = [CLIP[:length] for length in (9000, 32_000, 1600, 20_001, 12_345, 31_000, 4000)]
    batched, sizes = SpeechEncoder(str(tmp_path), [0, 2], batched=True), []

    def small_memory(_, inputs):
        sizes.append(len(inputs[0]))
        if sizes[-1] > 3:
            raise torch.OutOfMemoryError

    batched.blocks[1].register_forward_pre_hook(small_memory)
    np.testing.assert_allclose(batched.many(clips), SpeechEncoder(str(tmp_path), [0, 2]).many(clips), atol=1e-4)
    assert sizes == ([1] * 7 if family == "Data2VecAudio" else [7, 3, 4, 2, 2])
