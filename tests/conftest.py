import re
import shutil
import string

import pytest
import torch
import transformers
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

from bias_assets.text.probes import Probes
from tests.support import SHARED, ExamProject

settings.register_profile(
    "quick", max_examples=60, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """The longest files start first, so that the workers finish together."""
    longest = (
        "test_demo.py",
        "test_faults.py",
        "test_automation.py",
        "test_language_model_audit.py",
        "test_oracles.py",
        "test_user_models.py",
        "test_many_machines.py",
    )
    items.sort(key=lambda item: item.path.name not in longest)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the real data in ../shared/data is absent")
    return SHARED


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    torch.manual_seed(0)
    config = transformers.Wav2Vec2Config(
        hidden_size=16,
        num_hidden_layers=3,
        num_attention_heads=2,
        intermediate_size=32,
        conv_dim=[8] * 7,
        num_conv_pos_embeddings=8,
        num_conv_pos_embedding_groups=2,
    )
    transformers.Wav2Vec2Model(config).save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_text_models(tmp_path_factory):
    """Random BERT and GPT-2 models that know the probes' words, and spell out the rest."""
    folder = tmp_path_factory.mktemp("text_models")
    words = set(
        re.findall("[a-z]+|[^a-z\\s]", "".join(Probes.load(name).model_dump_json() for name in ("en", "zh")).lower())
    )
    letters = [prefix + letter for letter in string.ascii_lowercase + string.digits for prefix in ("", "##")]
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted({*words, *letters})]
    tokenizer = transformers.BertTokenizer({word: index for index, word in enumerate(vocabulary)}, model_max_length=64)
    sizes = {
        "vocab_size": len(vocabulary),
        "hidden_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "initializer_range": 0.3,
    }
    bert = {**sizes, "intermediate_size": 32}
    torch.manual_seed(0)
    for name, model in {
        "masked": transformers.BertForMaskedLM(transformers.BertConfig(**bert)),
        "classifier": transformers.BertForSequenceClassification(transformers.BertConfig(**bert)),
        "causal": transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes, bos_token_id=2, eos_token_id=3)),
    }.items():
        model.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    return folder


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A project whose raters penalise a first language, already run. Do not change it."""
    project = ExamProject(tmp_path_factory.mktemp("finished"))
    project.run()
    return project


@pytest.fixture(scope="module")  # its event loop would disturb Dagster in later tests
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def project(finished, tmp_path):
    return finished.copy_to(tmp_path / "project")
