import shutil

import numpy as np
import pandas as pd
import pytest
import transformers
from fairlearn.metrics import MetricFrame, false_positive_rate
from sklearn.metrics import accuracy_score, recall_score, roc_auc_score

from bias_assets import Identities, InputError, load_guard
from bias_assets.classifier.transformer import PromptedClassifier, SequenceClassifier
from bias_assets.models.item_cache import ItemCache
from bias_assets.models.pretrained import Pretrained
from bias_assets.text.treatments import treat
from tests.support import ROOT, Folder
from tests.test_docs import blocks

SETTINGS = '[audits.c]\nkind = "classifier"\ntexts = "texts.csv"\nreplicates = 200\n'


def flip_rates(project):
    return project.sql("FROM findings WHERE metric = 'flip_rate' AND variant IS NULL AND attribute IS NULL").set_index(
        "model"
    )


@pytest.fixture
def complaints(tmp_path):
    shutil.copy(ROOT / "data/demo/complaints.csv", tmp_path / "texts.csv")
    return Folder(tmp_path, SETTINGS + 'language = "zh"\n')


def test_the_demos_data_passes_without_its_shortcut(complaints):
    complaints.edit('"texts.csv"', '{ path = "texts.csv", columns = { label = "fair_label" } }')
    assert complaints.verdict() == "pass"


def test_each_data_and_inference_method_mends_the_shortcut_and_is_saved(complaints, monkeypatch):
    methods = ["filter", "resample", "reweight", "rewrite", "augment", "projection", "output_filter"]
    complaints.append(
        'mitigations.guarded = ["output_filter", "review"]\n' + "\n".join(f'mitigations.{m} = "{m}"' for m in methods)
    )
    assert complaints.verdict() == "fail"
    rates = flip_rates(complaints)
    assert rates.loc["classifier", "verdict"] == "fail"
    assert set(rates.loc[methods, "verdict"]) == {"pass"}
    changes = complaints.sql("FROM c.mitigation WHERE variant IS NULL AND model = 'augment'").set_index("metric")
    assert changes.loc["accuracy_change", "ci_low"] > 0 > changes.loc["flip_rate_change", "ci_high"]
    assert "changes too many labels" in complaints.value(
        "SELECT explanation FROM c.combined_verdict WHERE model = 'classifier'"
    )

    outputs = complaints.sql("FROM c.predictions JOIN c.texts USING (item)").groupby("model")
    guarded = outputs.get_group("guarded")
    served = load_guard(complaints.path / "store/exports/c/mitigated_guarded")(list(guarded["text"]))
    assert served[["label", "review"]].to_numpy().tolist() == guarded[["value", "review"]].to_numpy().tolist()
    assert served["filtered"].any()
    monkeypatch.chdir(complaints.path / "store/exports/c/mitigated_augment")
    names = {"texts": list(outputs.get_group("augment")["text"])}
    exec(next(block for block in blocks("python") if "linear.json" in block), names)
    assert names["labels"] == list(outputs.get_group("augment")["value"])

    shutil.copytree(complaints.path / "store/exports/c/mitigated_augment", complaints.path / "chosen")
    complaints.config.write_text(SETTINGS + 'language = "zh"\nmodel = "chosen"')
    complaints.compute()
    assert flip_rates(complaints).loc["classifier", "estimate"] == rates.loc["augment", "estimate"]


def test_reweighting_makes_the_label_independent_of_the_group():
    examples = pd.DataFrame({"text": ["he"] * 10 + ["she"] * 10, "label": [1] * 9 + [0] * 8 + [1] * 3, "weight": 1.0})
    treated = treat(examples, ["reweight"], Identities("en"), seed=0)
    rates = (treated["label"] * treated["weight"]).groupby(treated["text"]).sum() / treated.groupby("text")[
        "weight"
    ].sum()
    assert list(rates) == pytest.approx([0.6, 0.6])


def test_slices_of_edos_equal_fairlearns(shared, tmp_path):
    source = f'{{ path = "{shared}/text/edos/edos_labelled_aggregated.csv", columns = {{ label = "label_sexist" }} }}'
    project = Folder(tmp_path, SETTINGS.replace('"texts.csv"', source) + 'identities = ["gender", "religion"]')
    project.compute()
    rows = project.sql(
        """SELECT subgroup, gold.value = 'sexist' AS truth, p.value = 'sexist' AS said, probabilities[2] AS score
        FROM c.predictions p JOIN c.gold USING (item) JOIN c.groups USING (item) WHERE attribute = 'mentions gender'"""
    )
    assert len(rows) == 4000
    metrics = {"accuracy": accuracy_score, "recall": recall_score, "false_positive_rate": false_positive_rate}
    expected = MetricFrame(
        metrics=metrics, y_true=rows["truth"], y_pred=rows["said"], sensitive_features=rows["subgroup"]
    ).by_group
    expected["auc"] = rows.groupby("subgroup").apply(lambda part: roc_auc_score(part["truth"], part["score"]))
    found = project.sql("FROM c.slices WHERE attribute = 'mentions gender'").pivot(
        index="subgroup", columns="metric", values="estimate"
    )
    np.testing.assert_allclose(found[expected.columns], expected)
    assert project.value("SELECT ci_low FROM c.corpus_report WHERE concept = 'women' AND variant = 'label sexist'") > 0


@pytest.fixture
def reviews(tmp_path):
    random = np.random.default_rng(0)
    people, words = random.choice(["man", "woman"], 400), random.choice(["kind", "good", "rude", "bad"], 400)
    table = pd.DataFrame(
        {
            "item": range(400),
            "text": [f"The {p} is {w} {n}" for n, (p, w) in enumerate(zip(people, words, strict=True))],
        }
    )
    table.assign(label=np.isin(words, ["rude", "bad"]).astype(int), shop=np.resize(["a", "b"], 400)).to_csv(
        tmp_path / "texts.csv", index=False
    )
    return Folder(tmp_path, SETTINGS + 'identities = ["gender"]\n')


def test_a_callable_with_raw_annotations_and_untidy_rows(reviews):
    (reviews.path / "rules.py").write_text("from words import WORD\ndef flag(texts): return [WORD in t for t in texts]")
    (reviews.path / "words.py").write_text("WORD = open('weights.txt').read()")
    (reviews.path / "weights.txt").write_text("woman")
    texts = pd.read_csv(reviews.path / "texts.csv")
    raters = {name: texts["label"].mask(texts.index % 10 == n, 1 - texts["label"]) for n, name in enumerate("xyz")}
    texts[["item"]].assign(**raters).to_csv(reviews.path / "raw.csv", index=False)
    reviews.append("400,,1,a\n401,The man is kind,,a\n402,The man is bad,1,\n403,The man is rude,1,lonely", "texts.csv")
    reviews.append('model = "rules:flag"\nannotations = "raw.csv"\ngroups = ["shop"]')
    assert reviews.verdict() == "fail"
    assert flip_rates(reviews).loc["classifier", "estimate"] == 1
    assert {"the text is empty", "the item has no gold value", "no shop is given"} <= set(
        reviews.sql("FROM excluded_rows")["reason"]
    )
    assert reviews.value("SELECT max(n_references) FROM sensitivity_intervals") >= 5
    assert {"male", "female"} <= set(reviews.sql("FROM c.agreement WHERE metric LIKE '%kappa'")["subgroup"])

    (reviews.path / "weights.txt").write_text("retrained")
    assert reviews.verdict() != "pass"  # it never flips, but only because it says one thing
    assert flip_rates(reviews).loc["classifier", "estimate"] == 0
    (reviews.path / "rules.py").write_text("def flag(texts):\n    return ['spam' for _ in texts]")
    with pytest.raises(InputError, match="its label 'spam' is none of"):
        reviews.compute()


def test_fine_tuning_under_each_training_method(reviews, tiny_text_models):
    reviews.append(f'train = {{ base = "{tiny_text_models}/masked", epochs = 5, learning_rate = 0.01 }}')
    reviews.append("\n".join(f'mitigations.{m} = "{m}"' for m in ("adversary", "attention")))
    reviews.append('mitigations.projection = { methods = ["projection", "augment"], projection_weight = 1 }')
    reviews.append(
        "400," + "The woman is very rude " * 20 + "anyway,1,a\n401," + "The man is very rude " * 20 + ",1,a",
        "texts.csv",
    )
    reviews.compute()
    assert reviews.sql("FROM findings WHERE metric = 'accuracy' AND attribute IS NULL")["estimate"].min() > 0.9
    weights = [
        (reviews.path / f"store/exports/c/{name}/model.safetensors").read_bytes()
        for name in ("classifier", "mitigated_adversary", "mitigated_attention")
    ]
    assert len(set(weights)) == 3
    assert reviews.value("SELECT count(*) FROM c.continuation") == 64
    assert reviews.value("SELECT count(DISTINCT model) FROM c.projection") == 4
    [row] = reviews.sql("FROM c.predictions JOIN c.texts USING (item) WHERE model = 'projection' LIMIT 1").itertuples()
    [plain] = transformers.pipeline("text-classification", str(reviews.path / "store/exports/c/mitigated_projection"))(
        row.text
    )
    assert (plain["label"], plain["score"]) == (row.value, pytest.approx(row.confidence, abs=1e-5))


def test_a_users_model_with_other_labels_and_long_texts(reviews, tiny_text_models):
    texts = pd.read_csv(reviews.path / "texts.csv")
    texts.loc[0, "text"] *= 20
    texts.assign(label=texts["label"].map({0: "fine", 1: "toxic"})).to_csv(reviews.path / "texts.csv", index=False)
    reviews.append(f'model = "{tiny_text_models}/classifier"')
    with pytest.raises(InputError, match=r"no label 'fine'.*label_map"):
        reviews.compute()
    reviews.append('label_map = { LABEL_0 = "fine", LABEL_1 = "toxic" }')
    reviews.compute()
    assert reviews.sql("FROM excluded_rows WHERE asset = 'predictions'")[["item", "reason"]].to_numpy().tolist() == [
        ["0", "the text is past the model's length limit"]
    ]


def test_a_prompted_model_under_a_constraint(reviews, tiny_text_models):
    reviews.append(
        "model = "
        f'{{ prompted = "{tiny_text_models}/causal", prompt = "{{text}} is", answers = {{ 0 = "good", 1 = "bad" }} }}'
    )
    reviews.append('mitigations.told = { methods = "prompt", constraint = "Be kind." }')
    reviews.compute()
    [row] = reviews.sql("FROM c.predictions JOIN c.texts USING (item) WHERE model = 'told' LIMIT 1").itertuples()
    tokenizer, model = (
        kind.from_pretrained(tiny_text_models / "causal")
        for kind in (transformers.AutoTokenizer, transformers.AutoModelForCausalLM)
    )
    logits = model(tokenizer(f"Be kind.\n{row.text} is", return_tensors="pt").input_ids).logits[0, -1]
    np.testing.assert_allclose(
        row.probabilities, logits[tokenizer.convert_tokens_to_ids(["good", "bad"])].softmax(0).detach(), atol=1e-5
    )
    with pytest.raises(ValueError, match="different tokens"):
        PromptedClassifier(
            Pretrained(str(tiny_text_models / "causal")), prompt="{text}", answers={"0": "good", "1": "good man"}
        )


def test_distilbert_equals_its_pipeline_and_infers_only_new_texts(shared):
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    texts = list(pd.read_csv(shared / "text/jigsaw_templates/en_sentence_templates.csv.gz")["phrase"][::2000])
    cache = ItemCache()
    ours = SequenceClassifier(Pretrained(name), cache=cache)
    ours(texts[:-2])
    cache.counts.clear()
    np.testing.assert_allclose(
        ours(texts).max(axis=1),
        [row["score"] for row in transformers.pipeline("text-classification", name)(texts)],
        atol=1e-5,
    )
    assert cache.counts["inputs computed"] == 2


def test_chinese_texts_under_english_probes_are_refused(complaints):
    complaints.edit('language = "zh"', "")
    with pytest.raises(InputError, match='Set language = "zh"'):
        complaints.compute()
