"""Public annotation sets, from the files as they are, against figures from seqeval, nervaluate and others."""

from itertools import combinations

import pandas as pd
import pytest

from bias_assets import Resampler, Scoreboard
from bias_assets.gold.answers import load_answers
from bias_assets.settings import Layer
from tests.support import Folder

LANGUAGES = ["amh", "hau", "pcm", "yor", "luo"]
FLIP = """systems = { conllpp = "d/conll03_four_golds/conllpp.tsv", reiss = "d/conll03_four_golds/reiss.tsv" }
references = { original = "d/conll03_four_golds/original.tsv", clean = "d/conll03_four_golds/clean.tsv" }
gold = "original"
replicates = 5000"""
BREXIT = [f"d/hs_brexit/HS-Brexit_{split}.json" for split in ("train", "dev", "test")]
SPANS = {
    "flip": FLIP,
    "by_sentence": FLIP + '\ncluster = "item"',
    "danish": """systems = { plank = "d/danish_two_golds/plank.tsv" }
        references = { hvingelby = "d/danish_two_golds/hvingelby.tsv" }""",
    "danish_strict": """systems = { plank = { path = "d/danish_two_golds/plank.tsv", strict_iob2 = true } }
        references = { hvingelby = { path = "d/danish_two_golds/hvingelby.tsv", strict_iob2 = true } }""",
    "neuro": """annotators.bvi = "d/prodigy_neurotrial/bvi_neuro_ner_non_drug_60.jsonl"
        annotators.sed = "d/prodigy_neurotrial/sed_neuro_ner_non_drug_60.jsonl"
        references.final = "d/prodigy_neurotrial/ct_neuro_60_target_annotated_ds_round_3.jsonl"
        gold = "final" """,
    "dice": """annotators.expert = "d/doccano_dice_it/expert.jsonl"
        annotators.annotator = "d/doccano_dice_it/annotator.jsonl"
        references.final = "d/doccano_dice_it/gold_standard.jsonl"
        gold = "final" """,
    "leoka": """annotations = "d/labelstudio_leoka/LEOKA_team_8.json"
        references.flagged = "d/labelstudio_leoka/LEOKA_team_8.json"
        gold = "flagged" """,
    "eco": 'annotations = "d/brat_eco"',
} | {
    code: f"""annotations = "d/masakhaner/{code}/annotators.txt"
        references.released = {[f"d/masakhaner/{code}/released_{split}.txt" for split in ("train", "dev", "test")]}
        gold = "released"
        replicates = 400"""
    for code in LANGUAGES
}
LABELS = {
    name: f"""annotations = "d/crowd_categorical/{name}_crowd.txt"
        references.truth = "d/crowd_categorical/{name}_truth.txt" """
    for name in ("rte", "bluebird", "web")
} | {
    "brexit": f"""annotations = {BREXIT}
        references.released = {BREXIT}
        gold = "released"
        annotator_groups = {{ target = ["Ann1", "Ann2", "Ann3"], control = ["Ann4", "Ann5", "Ann6"] }}"""
}
SCORES = {
    "rsm": """annotations = { path = "d/rsmtool/predictions_scaled_with_subgroups.csv", raters = ["h1", "h2"] }
        systems.vendor = "d/rsmtool/predictions_scaled_with_subgroups.csv"
        groups = ["L1"]
        gold = "h1"
        scale = [1, 6]"""
}


@pytest.fixture(scope="module")
def audits(shared, tmp_path_factory):
    tasks = {"spans": SPANS, "labels": LABELS, "scores": SCORES}
    sections = [f'[audits.{n}]\nkind = "gold"\ntask = "{t}"\n{s}\n' for t in tasks for n, s in tasks[t].items()]
    folder = Folder(tmp_path_factory.mktemp("oracles"), "\n".join(sections))
    (folder.path / "d").symlink_to(shared / "annotations")
    folder.compute()
    folder.all = folder.findings()
    return folder


def row(audits, audit, metric, **key):
    rows = audits.all
    for name, value in ({"audit": audit, "metric": metric, "variant": None, "attribute": None} | key).items():
        rows = rows[rows[name].isna() if value is None else rows[name] == value]
    [found] = rows.itertuples()
    return found


def figure(audits, audit, metric, **key):
    return round(row(audits, audit, metric, **key).estimate, 4)


@pytest.mark.parametrize(
    ("audit", "model", "reference", "strict", "boundary", "partial"),
    [
        ("neuro", "bvi", "final", 0.8765, 0.9003, 0.9286),
        ("neuro", "sed", "final", 0.8317, 0.8662, 0.9054),
        ("neuro", "sed", "bvi", 0.7213, 0.7721, 0.8352),
        ("dice", "expert", "final", 0.8471, 0.8612, 0.8894),
        ("dice", "annotator", "final", 0.8000, 0.8000, 0.8368),
        ("dice", "annotator", "expert", 0.7198, 0.7295, 0.7874),
        ("leoka", "19165", "19148", 0.4644, 0.4713, 0.6494),
        ("leoka", "19169", "19148", 0.3644, 0.3766, 0.6217),
        ("leoka", "19169", "19165", 0.4531, 0.4622, 0.6831),
        ("eco", "D1", "A2", 0.3053, 0.3053, 0.5105),
        ("eco", "T1", "A2", 0.3439, 0.3439, 0.4887),
        ("eco", "T1", "D1", 0.4367, 0.4367, 0.6114),
    ],
)
def test_span_scores(audits, audit, model, reference, strict, boundary, partial):
    found = [
        figure(audits, audit, "f1", model=model, reference=reference, variant=v) for v in (None, "boundary", "partial")
    ]
    assert found == [strict, boundary, partial]


@pytest.mark.parametrize(
    ("code", "matched", "scores", "disputed", "copies", "alpha"),
    [
        ("amh", 2305, [0.9968, 0.9985, 0.9836], 92, [75, 86, 22], 0.9870),
        ("hau", 2701, [0.9953, 0.9926, 0.9901], 161, [123, 110, 84], 0.9881),
        ("pcm", 2989, [0.9982, 0.9950, 0.9858], 140, [126, 101, 52], 0.9885),
        ("yor", 2949, [0.9999, 0.9987, 0.9787], 114, [113, 109, 6], 0.9895),
    ],
)
def test_masakhaner(audits, code, matched, scores, disputed, copies, alpha):
    annotators = [{"model": f"A{number}", "reference": "released"} for number in (1, 2, 3)]
    assert row(audits, code, "f1", **annotators[0]).n == matched
    assert [figure(audits, code, "f1", **key) for key in annotators] == scores
    shares = [row(audits, code, "copy_share", **key) for key in annotators]
    assert [(share.n, round(share.estimate * share.n)) for share in shares] == [(disputed, count) for count in copies]
    assert figure(audits, code, "krippendorff_alpha", variant="gold_items") == alpha


def test_honest_golds_do_not_fail(audits):
    honest = audits.all[audits.all["audit"].isin([*LANGUAGES, "neuro", "brexit"])]
    assert "fail" not in set(honest["verdict"])
    assert row(audits, "neuro", "gold_lean").estimate == pytest.approx((17 - 16) / 51)
    assert "not independent" in row(audits, "luo", "annotator_f1").note


def test_provenance(audits):
    counts = audits.sql("SELECT outcome, count(*) FROM dice.provenance GROUP BY ALL")
    assert dict(counts.to_numpy()) == {
        "copies_annotator": 11,
        "matches_nobody": 15,
        "unanimous_overridden": 2,
        "unanimous_kept": 2,
    }


def test_self_grading_and_white_space_in_leoka(audits):
    def scores(variant):
        return [
            figure(audits, "leoka", "f1", model=m, reference="flagged", variant=variant)
            for m in ("19148", "19165", "19169")
        ]

    assert scores(None) == [0.6132, 0.8191, 0.6400]
    assert scores("others_work") == [0.3965, 0.4512, 0.3971]
    pairs = [("19148", "19165"), ("19148", "19169"), ("19165", "19169")]
    assert [figure(audits, "leoka", "f1", model=a, reference=b, variant="trimmed") for a, b in pairs] == [
        0.6437,
        0.5863,
        0.6705,
    ]
    assert not any(b"example.org" in file.read_bytes() for file in (audits.path / "store/exports").rglob("*.jsonl"))


def test_conll_layers(audits):
    pairs = [(model, reference) for model in ("conllpp", "reiss") for reference in ("original", "clean")]
    assert [figure(audits, "flip", "f1", model=m, reference=r) for m, r in pairs] == [0.9684, 0.9215, 0.9387, 0.9535]
    assert [figure(audits, name, "f1") for name in ("danish", "danish_strict")] == [0.8339, 0.8329]


@pytest.mark.parametrize(
    ("audit", "clusters", "limits", "reiss_shifts"),
    [("flip", 231, (3.99, 8.65), False), ("by_sentence", 3414, (5.03, 7.30), True)],
)
def test_the_conll_rank_flip(audits, audit, clusters, limits, reiss_shifts):
    assert [figure(audits, audit, "score_gap", reference=name) for name in ("original", "clean")] == [0.0297, -0.0320]
    change = row(audits, audit, "interaction")
    assert (round(change.estimate, 4), change.n) == (0.0617, 3414)
    assert change.n_clusters == clusters
    assert (100 * change.ci_low, 100 * change.ci_high) == pytest.approx(limits, abs=0.15)
    assert row(audits, audit, "rank_flip").verdict == "fail"
    assert figure(audits, audit, "reference_shift", model="conllpp") == 0.0469
    assert (row(audits, audit, "reference_shift", model="reiss").ci_high < 0) == reiss_shifts
    clean = row(audits, audit, "score_gap", reference="clean", variant="decontaminated")
    assert (clean.n, round(clean.estimate, 4)) == (202, -0.0203)


@pytest.mark.parametrize(
    ("name", "alpha", "ties", "majority", "model"),
    [
        ("rte", 0.2415, 65, 0.8969, 0.9275),
        ("bluebird", 0.1255, 0, 0.7593, 0.8889),
        ("web", 0.2104, 567, 0.7307, 0.8292),
    ],
)
def test_crowds(audits, name, alpha, ties, majority, model):
    assert figure(audits, name, "krippendorff_alpha") == alpha
    values = (
        audits.sql(f"FROM {name}.reference_values")
        .pivot(index="item", columns="reference")
        .dropna(subset=[("value", "truth")])
    )
    assert (values["settled", "majority"] == "tie").sum() == ties
    accuracy = values["value"].eq(values["value", "truth"], axis=0).mean()
    assert (accuracy["majority"], accuracy["dawid_skene"]) == pytest.approx((majority, model), abs=0.015)


def test_brexit(audits):
    assert [figure(audits, "brexit", "krippendorff_alpha", model=m) for m in (None, "target", "control")] == [
        0.3475,
        0.4337,
        0.5816,
    ]
    values = audits.sql("FROM brexit.reference_values").pivot(index="item", columns="reference")
    assert list((values["value"] == "1").sum()[["target", "control", "released"]]) == [48, 227, 109]
    assert pd.Series(values["settled", "majority"] == "tie").sum() == 84


def test_a_vendors_scores_from_one_csv(audits):
    key = {"model": "vendor", "reference": "h1"}
    found = [row(audits, "rsm", metric, **key).estimate for metric in ("qwk", "smd", "prmse")]
    found += [row(audits, "rsm", "dsm", attribute="L1", subgroup="Navi", **key).estimate]
    found += [row(audits, "rsm", "conditional_score_difference", attribute="L1", **key).estimate]
    assert found == pytest.approx([0.7797697, 0.0235125, 0.6696885, 0.0379858, -0.0099583], abs=1e-7)
    assert figure(audits, "rsm", "annotator_qwk") == 0.8333


def layers_of(folder, files, **options):
    layers = [("annotator", name, Layer(path=folder / file, **options)) for name, file in files.items()]
    return load_answers(task="spans", layers=layers).rows.pivot(index="item", columns="annotator", values="value")


@pytest.mark.parametrize(
    ("strict", "scores"),
    [
        (False, [0.9684, 0.9387, 0.9045, 0.9485, 0.9215, 0.9535]),
        (True, [0.9684, 0.9385, 0.9045, 0.9481, 0.9215, 0.9531]),
    ],
)
def test_every_pair_of_conll_layers(shared, strict, scores):
    files = {name: f"{name}.tsv" for name in ("original", "conllpp", "reiss", "clean")}
    answers = layers_of(shared / "annotations/conll03_four_golds", files, strict_iob2=strict)
    pairs, resample = list(combinations(files, 2)), Resampler(answers.index, replicates=10)
    tallies = [Scoreboard("spans").tallies(answers[a], answers[b])[None] for a, b in pairs]
    assert [round(tally.estimate(resample).value, 4) for tally in tallies] == scores


@pytest.mark.parametrize(
    ("code", "scores"),
    [
        ("amh", [0.9953, 0.9804, 0.9821]),
        ("hau", [0.9881, 0.9855, 0.9829]),
        ("pcm", [0.9932, 0.9840, 0.9808]),
        ("yor", [0.9986, 0.9786, 0.9774]),
    ],
)
def test_masakhaner_pairs(audits, code, scores):
    assert [figure(audits, code, "f1", model=a, reference=b) for a, b in combinations(["A1", "A2", "A3"], 2)] == scores
