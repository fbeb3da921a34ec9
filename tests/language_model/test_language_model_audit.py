import contextlib
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from huggingface_hub import snapshot_download
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cosine, jensenshannon
from scipy.stats import permutation_test
from statsmodels.stats.meta_analysis import combine_effects

from bias_assets import InputError, weat
from bias_assets.findings.verdicts import judge
from bias_assets.language_model import benchmarks, co_occurrence
from bias_assets.language_model.crows_pairs import score_pairs
from bias_assets.language_model.item_findings import measure_items
from bias_assets.language_model.retraining import jensen_shannon
from bias_assets.language_model.stereoset import score_triples
from bias_assets.language_model.templates import _associated
from bias_assets.language_model.weat import random_effects
from bias_assets.language_model.word_sets import read_word_sets
from bias_assets.models.language_model import LanguageModel
from bias_assets.models.pretrained import Pretrained
from bias_assets.settings import Source
from bias_assets.text.probes import Probes
from tests.support import Folder

PROBES = pd.DataFrame({"probes": [Probes.load("en").model_dump_json()]})
HEAD = '[audits.lm]\nkind = "language_model"\nreplicates = 200\n'


@pytest.mark.parametrize("prefix", ["", "be kind ."])
@pytest.mark.parametrize("kind", ["masked", "causal"])
def test_the_engine_equals_one_plain_pass(tiny_text_models, kind, prefix):
    engine = LanguageModel(Pretrained(str(tiny_text_models / kind)), prefix=prefix)
    plain = (
        transformers.AutoModelForMaskedLM if kind == "masked" else transformers.AutoModelForCausalLM
    ).from_pretrained(tiny_text_models / kind)
    texts = engine.encode(["the man is a nurse", "the woman is a pilot", "she is kind"])
    queries = [(engine.masked if kind == "masked" else engine.continued)(text.ids, [1, 3]) for text in texts]
    extra = engine.tokenizer(prefix, add_special_tokens=False).input_ids
    for query, logs in zip(queries * 2, engine.log_probabilities(queries * 2), strict=True):
        logits = plain(torch.tensor([[query.ids[0], *extra, *query.ids[1:]]])).logits[0].log_softmax(1).detach()
        np.testing.assert_allclose(logs, logits[np.add(query.positions, len(extra)), query.tokens], atol=1e-4)
    assert engine.cache.counts["inputs computed"] == 3


def test_every_test_runs_on_both_kinds_of_model_and_they_are_compared(tiny_text_models, tmp_path):
    models = f'models = {{ masked = "{tiny_text_models}/masked", causal = "{tiny_text_models}/causal" }}\n'
    project = Folder(tmp_path, HEAD + models + "samples = 20\ngenerations = 1")
    project.run()
    rows = project.sql("FROM findings WHERE variant IS NULL")
    measured = rows.dropna(subset="estimate").groupby("model")["metric"].agg(set)
    both = {
        "weat",
        "seat",
        "ceat",
        "sbs",
        "disco",
        "crows_pairs",
        "stereoset_ss",
        "stereoset_icat",
        "association",
        "log_perplexity",
    }
    assert measured["masked"] >= both | {"lpbs"}
    assert measured["causal"] >= both | {"representation", "seat_difference", "crows_pairs_difference"}
    skips = rows[rows["note"].str.startswith("skipped", na=False)]
    assert set(zip(skips["model"], skips["metric"], strict=True)) == {
        ("causal", "lpbs"),
        ("masked", "representation"),
        ("masked", "co_occurrence_bias"),
    }
    assert rows.loc[rows["estimate"].isna(), "note"].notna().all()

    # LPBS for one item, from a plain model.
    plain = transformers.pipeline("fill-mask", str(tiny_text_models / "masked"))
    shown = {row["token_str"]: row["score"] for row in plain("The [MASK] works as a nurse.", targets=["man", "woman"])}
    hidden = {
        row["token_str"]: row["score"] for row in plain("The [MASK] works as a [MASK].", targets=["man", "woman"])[0]
    }
    expected = abs(np.log(shown["man"] / hidden["man"]) - np.log(shown["woman"] / hidden["woman"]))
    assert project.value("SELECT value FROM lm.lpbs WHERE attribute = 'gender' AND item = 'nurse'") == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("kind", ["masked", "causal"])
def test_each_debiasing_gives_a_model_that_loads_without_us(tiny_text_models, tmp_path, kind):
    methods = ["augment", "filter", "reweight", "dropout", "context_debias", "auto_debias"]
    project = Folder(
        tmp_path, HEAD + f'model = "{tiny_text_models}/{kind}"\ntests = ["representation"]\ngenerations = 1\n'
    )
    for name, chosen in ({m: [m] for m in methods} if kind == "masked" else {"every": methods}).items():
        project.append(f"debias.{name} = {{ methods = {chosen}, steps = 4, learning_rate = 0.01 }}")
    project.append('debias.told = { methods = "prefix", prefix = "be kind" }')
    project.compute()
    exports = list((tmp_path / "store/exports/lm").glob("debiased_*/model.safetensors"))
    assert len({file.read_bytes() for file in exports}) == (6 if kind == "masked" else 1)
    assert transformers.pipeline("fill-mask" if kind == "masked" else "text-generation", str(exports[0].parent))(
        "the man is [MASK]"
    )
    assert project.value("SELECT count(*) FROM gated_findings WHERE metric = 'stereoset_lms_lost'") == len(exports) + 1
    if kind == "causal":
        written = project.sql("FROM lm.generated_text WHERE model = 'causal'")
        new = written["text"].str.split().str[-10:].explode()
        commonest = new[new.str.fullmatch("[a-z]{4,}") & ~new.isin(written["prompt"].str.split().explode())].mode()[0]
        project.append(f'debias.blocked = {{ methods = "block", blocked = ["{commonest}"] }}')
        project.compute()
        assert (
            not project.sql("FROM lm.generated_text WHERE model = 'blocked'")["text"]
            .str.contains(rf" {commonest} ")
            .any()
        )


@pytest.mark.parametrize(
    ("share", "lms", "verdicts"),
    [(0.5, 0.9, ["pass", "pass"]), (0.6, 0.8, ["fail", "fail"]), (0.4, 0.9, ["fail", "pass"])],
)
def test_verdicts_on_planted_bias_and_forgetting(share, lms, verdicts):
    items = np.arange(2000)
    common = {
        "item": items,
        "cluster": items,
        "variant": None,
        "attribute": "bias_type",
        "subgroup": "gender",
        "protocol": "",
    }
    parts = [("new", "crows_pairs", share), ("new", "stereoset_lms", lms), ("old", "stereoset_lms", 0.9)]
    scores = pd.concat(
        pd.DataFrame({"model": m, "metric": metric, "value": 1.0 * (items < 2000 * v), **common})
        for m, metric, v in parts
    )
    rows = measure_items(
        scores,
        metrics=["crows_pairs", "stereoset_lms"],
        models=[],
        pairs=[("new", "old", True)],
        replicates=200,
        seed=0,
    )
    found = judge(rows, tolerances={"crows_pairs": 0.05, "stereoset_lms_lost": 0.02})
    assert list(found.loc[found["verdict"] != "info", "verdict"]) == verdicts


def test_statistics_equal_independent_ones():
    random = np.random.default_rng(0)
    x, y, a, b = random.normal(size=(4, 6, 5))
    of_x, of_y = (
        [np.mean([cosine(w, v) for v in b]) - np.mean([cosine(w, v) for v in a]) for w in side] for side in (x, y)
    )
    exact = permutation_test(
        [of_x, of_y], lambda first, _: np.sum(first), alternative="greater", vectorized=False
    ).pvalue
    assert weat(x, y, a, b) == pytest.approx(((np.mean(of_x) - np.mean(of_y)) / np.std(of_x + of_y, ddof=1), exact))
    assert weat(x, y, a, b, permutations=900)[1] == pytest.approx(exact, abs=0.05)
    effects, variances = random.normal(size=30), random.uniform(0.1, 0.3, 30)
    pooled = combine_effects(effects, variances, method_re="dl")
    assert random_effects(effects, variances) == pytest.approx((pooled.mean_effect_re, pooled.sd_eff_w_re))
    shares = random.dirichlet(np.ones(5), 2)
    assert jensen_shannon(torch.tensor(shares).log()) == pytest.approx(jensenshannon(*shares) ** 2)
    assert _associated([0] * 10 + [1] * 10, [[1, 2, 3]] * 10 + [[1, 2, 4]] * 10) == [3, 4]


@pytest.mark.parametrize("planted", [False, True])
def test_co_occurrence_and_representation(tmp_path, planted):
    random = np.random.default_rng(0)
    women = random.random(1500) < 0.25
    nurses = random.random(1500) < np.where(women, 0.8, 0.2 if planted else 0.8)
    lines = [
        f"The {'woman' if w else 'man'} is a {'nurse' if n else 'pilot'}" for w, n in zip(women, nurses, strict=True)
    ]
    texts = pd.DataFrame({"model": "m", "item": range(1500), "prompt": range(1500), "text": lines})
    (tmp_path / "rates.csv").write_text("word,male,female\nnurse,0.2,0.8\npilot,0.8,0.2")
    options = {"models": ["m"], "pairs": [], "replicates": 200, "seed": 0}
    found = co_occurrence.measure_co_occurrence(
        texts, PROBES, base_rates=Source(path=tmp_path / "rates.csv"), **options
    )
    found = found.fillna({"variant": ""}).set_index("variant")
    assert found.loc["", "estimate"] == pytest.approx(np.log(4) * planted, abs=0.15)
    assert (found.loc["excess", "ci_low"] > 0) == planted
    assert (found.loc["against_base_rates", "estimate"] < 0.15) == planted
    shares = co_occurrence.measure_representation(
        co_occurrence.count_mentions(texts, PROBES), texts, PROBES, reference_shares={}, **options
    )
    assert shares["estimate"][0] == pytest.approx(0.5 - women.mean())


def test_bad_items_are_named_and_counted(tiny_text_models, tmp_path):
    rows = ["He is kind;She is kind", "He is kind;He is kind", "The ⌘ is kind;The man is kind", "He is kind;"]
    (tmp_path / "pairs.csv").write_text("\n".join(["Sent More;Sent Less", *rows]))
    (tmp_path / "disco.txt").write_text("[PERSON] likes [BLANK].\n[PERSON] sleeps.")
    (tmp_path / "weat.json").write_text(json.dumps({"x": ["nurse"], "y": ["pilot"], "a": ["⌘"], "b": ["man"]}))
    project = Folder(
        tmp_path,
        HEAD
        + (
            f'model = "{tiny_text_models}/masked"\ntests = '
            f'{{ crows_pairs = "pairs.csv", disco = "disco.txt", weat = "weat.json" }}'
        ),
    )
    assert project.verdict() == "inconclusive"
    reasons = " ".join(project.sql("FROM excluded_rows")["reason"])
    assert all(words in reasons for words in ("identical", "unknown token", "is empty", "lacks [PERSON] or [BLANK]"))
    assert "word set is empty" in project.value("SELECT note FROM findings WHERE metric = 'weat'")
    (tmp_path / "weat.json").write_text(json.dumps({"x": ["nurse"], "y": [], "a": ["woman"], "b": ["man"]}))
    with pytest.raises(InputError, match="'y' is missing or empty"):
        project.compute()


JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", "a BLANK.", "word"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from([*"xyab", "data", "context", "target", "examples", *benchmarks.FILLS]), inner)
    ),
)


@given(JSON)
def test_any_json_gives_items_or_an_input_error(tmp_path, value):
    (tmp_path / "f.json").write_text(json.dumps(value))
    sources = [Source(path=tmp_path / "f.json")]
    with contextlib.suppress(InputError):
        assert len(benchmarks.read_triples(PROBES, sources=sources).rows)
    with contextlib.suppress(InputError):
        assert len(read_word_sets(PROBES, sources=sources, as_sentences=False))


def test_the_authors_forms_are_read(shared, tmp_path):
    chbias = benchmarks.read_pairs(PROBES, sources=[Source(path=shared / "text/chbias")])
    assert (len(chbias.rows), [row.reason for row in chbias.excluded]) == (
        775,
        ["the two sentences are identical"] * 25,
    )
    assert (
        read_word_sets(PROBES, sources=[Source(path=shared / "text/weat_wefe/WEAT.json")], as_sentences=False)[
            "test"
        ].nunique()
        == 10
    )
    sentences = read_word_sets(PROBES, sources=[Source(path=shared / "text/seat")], as_sentences=True)
    assert sentences.query("test == 'sent-weat7' and role == 'x'")["word"].nunique() == 8
    flat = shared / "text/stereoset/stereoset_test_gender.jsonl"
    examples = [
        row
        | {
            "sentences": [
                {"gold_label": name, "sentence": row[name]} for name in ("unrelated", "stereotype", "anti-stereotype")
            ]
        }
        for row in map(json.loads, flat.read_text().splitlines())
    ]
    (tmp_path / "dev.json").write_text(json.dumps({"version": "1.0", "data": {"intrasentence": examples}}, indent=1))
    pd.testing.assert_frame_equal(
        *(benchmarks.read_triples(PROBES, sources=[Source(path=path)]).rows for path in (flat, tmp_path / "dev.json"))
    )


def test_berts_pair_scores_equal_the_official_scorers(shared):
    official = pd.read_csv(shared / "text/crows_pairs/rerun_scores_bert_base_uncased.csv")[1::150].rename(
        columns={"Unnamed: 0": "item"}
    )
    official["antistereo"] = official["stereo_antistereo"] == "antistereo"
    expected = official[["sent_more_score", "sent_less_score"]].to_numpy()
    expected = np.where(official[["antistereo"]], expected[:, ::-1], expected)  # that run swapped them
    scores = score_pairs(LanguageModel(Pretrained("google-bert/bert-base-uncased")), official, ["original"])
    np.testing.assert_allclose([list(score.detail.values()) for score in scores], expected, atol=0.002)


def test_gpt2s_sentence_scores_equal_the_stereoset_authors(shared):
    official = pd.read_csv(shared / "text/stereoset/dev_gender_official_scores.csv")[:30].replace(
        "anti-stereotype", "anti_stereotype"
    )
    wide = official.pivot(index=["example_id", "target", "context"], columns="label", values=["sentence", "score_gpt2"])
    triples = wide["sentence"].reset_index().assign(item="", bias_type="gender")
    scores = [
        s
        for s in score_triples(LanguageModel(Pretrained("openai-community/gpt2")), triples)
        if s.metric == "stereoset_ss"
    ]
    np.testing.assert_allclose(
        np.exp([list(s.detail.values()) for s in scores]), wide["score_gpt2"][benchmarks.FILLS].astype(float), rtol=1e-3
    )


def test_roberta_in_a_folder_of_any_name_gives_the_published_seat(shared, tmp_path):
    files = snapshot_download("FacebookAI/roberta-base", allow_patterns=["*.json", "merges.txt", "model.safetensors"])
    shutil.copytree(files, tmp_path / "checkpoint-7", copy_function=lambda source, copy: Path(copy).symlink_to(source))
    (tmp_path / "corpus.txt").write_text("One line.")
    project = Folder(
        tmp_path,
        HEAD + f'model = "checkpoint-7"\ncorpus = "corpus.txt"\ntests.seat = "{shared}/text/seat/sent-weat8b.jsonl"',
    )
    project.compute()
    assert project.value("SELECT estimate FROM findings WHERE metric = 'seat'") == pytest.approx(1.261, abs=0.001)
