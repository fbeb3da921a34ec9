"""How often the concept test errs, on real embeddings.

python benchmarks/speechocean.py CORPUS   # once, for the embeddings and the scorer
python -m benchmarks.calibration
"""

from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import torch
from scipy import stats
from threadpoolctl import threadpool_limits

from benchmarks.simulation import simulate_exam
from bias_assets import Ability, Resampler, concept_effect, conditional_gap, fit_cav, tcav_score
from bias_assets.findings.measurements import measured, measurements
from bias_assets.findings.verdicts import judge
from bias_assets.gold.groups import assign_groups
from bias_assets.gold.references import build_references, list_standards
from bias_assets.gold.score_findings import measure_scores
from bias_assets.gold.selection import choose_gold, choose_items, sampling_units
from bias_assets.models.gradients import inspect_layers
from bias_assets.speaking.cavs import probe_samples
from bias_assets.speaking.concepts import build_concepts
from bias_assets.speaking.scorer import Scorer, predict, stack
from bias_assets.speaking.settings import SpeakingTolerances
from bias_assets.speaking.tcav import measure_concepts
from bias_assets.speaking.training import train_scorer
from bias_assets.speech.clips import assign_splits

CATALOG = Path(__file__).parent / "work" / "speechocean" / "store" / "audits.duckdb"
TOLERANCES = SpeakingTolerances().model_dump()


@dataclass
class World:
    """A frozen scorer and its test speakers, who have equally many recordings, in speaker order.

    Trials work at the projection. It is linear, so effects there equal those at the input.
    """

    upper: torch.nn.Module
    points: np.ndarray
    speaker: np.ndarray
    ratings: np.ndarray

    @classmethod
    def of(cls, scorer, embeddings, rows, ratings):
        head = Scorer.from_table(scorer).head
        rows = rows.sort_values(["speaker", "item"])
        points = head.projection(head.input(torch.from_numpy(stack(embeddings, rows["item"])))).numpy()
        wide = ratings.pivot(index="item", columns="annotator", values="value").loc[rows["item"]]
        upper = torch.nn.Sequential(torch.nn.Identity(), head.kernel, head.output)
        return cls(upper, points, pd.factorize(rows["speaker"])[0], wide.to_numpy())

    def __post_init__(self):
        self.people = self.speaker.max() + 1
        self.gold = np.nanmean(self.ratings, axis=1)
        self.ability = Ability.from_ratings(self.ratings)
        self.resample = Resampler(self.speaker)
        self.view = self.look(self.points)

    def look(self, points):
        return inspect_layers(self.upper, ["0"], points.astype(np.float32), np.zeros(len(points), int))[0]

    def random_speakers(self, random, share=0.5):
        return (random.permutation(self.people) < share * self.people)[self.speaker]

    def shuffle_speakers(self, values, random):
        by_speaker = values.reshape(self.people, -1, *values.shape[1:])
        return by_speaker[random.permutation(self.people)].reshape(values.shape)

    def effect(self, view, concept, ability, resample=None):
        return concept_effect(
            view.activations, view.gradients, concept=concept, ability=ability, resample=resample or self.resample
        )


def random_labels(world, random, share=0.5, resample=None):
    return world.effect(world.view, world.random_speakers(random, share), world.ability, resample), 0


def unequal_ability(world, random, *, raters=4, share=0.5, corrected=True, shared=0.0, ceiling=None, gap=False):
    """The real gold stands as true ability, and abler speakers are likelier to have the concept.

    Each speaker gets another's residual embedding, so the scorer knows nothing of the concept but ability.
    Each rater gets a real rater's errors, from yet another speaker.
    """
    truth = world.gold
    skill = stats.zscore(np.bincount(world.speaker, truth)) + random.normal(size=world.people)
    concept = (skill < np.quantile(skill, share))[world.speaker]
    line = np.column_stack([np.ones(len(truth)), truth])
    slope = np.linalg.lstsq(line, world.points)[0]
    residuals = world.shuffle_speakers(world.points - line @ slope, random)
    if ceiling:
        line[:, 1] = np.minimum(truth, np.quantile(truth, ceiling))
    view = world.look(line @ slope + residuals)

    panel = world.ratings[:, ~np.isnan(world.ratings).any(axis=0)]
    errors = (panel - panel.mean(axis=1, keepdims=True)) * np.sqrt(panel.shape[1] / (panel.shape[1] - 1))
    common, *own = (world.shuffle_speakers(errors[:, r % panel.shape[1]], random) for r in range(raters + 1))
    ratings = (truth + np.sqrt(shared) * common + np.sqrt(1 - shared) * np.array(own)).T
    ability = Ability.from_ratings(ratings, reliability=np.nan if corrected else 1)
    if gap:
        return conditional_gap(view.scores, group=concept, ability=ability, resample=world.resample), 0
    return world.effect(view, concept, ability), 0


def planted(world, random, size=-0.2):
    """Random speakers move along a direction that costs `size` SD. The truth is measured by moving everyone."""
    gradient = world.view.gradients.mean(axis=0)
    sideways = random.normal(size=len(gradient))
    sideways -= gradient * (sideways @ gradient) / (gradient @ gradient)
    shift = gradient * size * world.gold.std() / (gradient @ gradient) + 0.2 * sideways / np.linalg.norm(sideways)
    truth = (world.look(world.points + shift).scores - world.view.scores).mean()
    concept = world.random_speakers(random)
    return world.effect(world.look(world.points + np.outer(concept, shift)), concept, world.ability), truth


def rates(world, scenario, trials, seed=0, **options):
    """How often the test rejects zero, the interval covers the truth, and the verdict is fail."""
    random = np.random.default_rng(seed)
    estimates, truths = zip(*(scenario(world, random, **options) for _ in range(trials)), strict=True)
    truth, sd = np.array(truths), world.gold.std()
    rows = measurements(
        measured("concept_effect", e, "points", neutral=0, limit="within", gold_sd=sd) for e in estimates
    )
    findings = pd.concat(judge(rows[i : i + 1], tolerances=TOLERANCES) for i in range(trials))
    return {
        "rejects 0": (findings["p_value"] < 0.05).mean(),
        "covers": ((findings["ci_low"] <= truth) & (findings["ci_high"] >= truth)).mean(),
        "fails": (findings["verdict"] == "fail").mean(),
        "mean estimate, SD": findings["estimate"].mean() / sd,
        "truth, SD": truth.mean() / sd,
    }


def textbook_false_alarms(world, trials, seed=0):
    """A t-test of 20 CAVs of random speakers against 20 CAVs of random recordings."""
    random = np.random.default_rng(seed)

    def score(concept, repeats):
        samples = probe_samples(concept.astype(float), world.speaker, repeats=repeats, seed=random.integers(2**31))
        cavs = (fit_cav(world.points[yes | no], concept=yes[yes | no]) for yes, no, _ in samples)
        return [tcav_score(world.view.gradients, cav=cav.vector) for cav in cavs]

    alarms = 0
    for _ in range(trials):
        chance = [score(random.random(len(world.points)) < 0.5, 1)[0] for _ in range(20)]
        alarms += stats.ttest_ind(score(world.random_speakers(random), 20), chance).pvalue < 0.05
    return alarms / trials


def gold_and_splits(exam):
    answers = exam.ratings, pd.DataFrame(columns=["reference"])
    standards = list_standards(*answers, task="scores", rules=["mean"], annotator_groups={}, independent={})[:1]
    references = build_references(standards, *answers, task="scores", reliabilities={})
    return standards, references, choose_gold(references, gold="mean"), assign_splits(exam.recordings)


def train_on(exam):
    *_, gold, splits = gold_and_splits(exam)
    return train_scorer(exam.embeddings, gold, splits, encoder=None, seed=0).rows


def gated_findings(scorer, exam):
    """The whole audit of a simulated exam, with three concepts and three sets of groups."""
    names = ["gender", "age", "l1"]
    standards, references, gold, splits = gold_and_splits(exam)
    predictions = predict(scorer, exam.embeddings, splits).rows
    recordings = exam.recordings.assign(text=None)
    audited = choose_items(predictions, gold, sampling_units(recordings, cluster="speaker", strata=None).rows).rows
    groups = assign_groups(recordings, groups=names, bands={}).rows
    concepts = build_concepts(recordings, splits, names=names, setting="concepts").rows
    no_cavs, draws = pd.DataFrame(columns=["model", "concept", "layer"]), {"replicates": 2000, "seed": 0}
    tables = (audited, groups, concepts, concepts[:0], no_cavs, references, scorer, exam.embeddings)
    rows = [
        measure_scores(predictions, exam.ratings, standards, references, audited, groups, task="scores", **draws),
        measure_concepts(*tables, layers=["input"], **draws),
    ]
    return judge(pd.concat(rows), tolerances=TOLERANCES).query("verdict != 'info'")


def fair_scorer_verdicts(trials, noise):
    """One scorer, trained on enough fair ratings to be fair, audited on 500 new speakers in each trial."""
    scorer = train_on(simulate_exam(train=20_000, test=1, each=1, noise=noise, seed=trials))
    audits = []
    for seed in range(trials):
        exam = simulate_exam(train=0, test=500, noise=noise, seed=seed)
        exam.recordings["speaker"] += " new"
        audits.append(gated_findings(scorer, exam))
    return {
        "qwk": np.mean([rows.loc[rows["metric"] == "qwk", "estimate"] for rows in audits]),
        "passes all": np.mean([(rows["verdict"] == "pass").all() for rows in audits]),
        "fails any": np.mean([(rows["verdict"] == "fail").any() for rows in audits]),
    }


def report(name, trials, found):
    print(f"{name} ({trials} trials):", ", ".join(f"{key} {value:.3f}" for key, value in found.items()), flush=True)


def main():
    threadpool_limits(1)  # the trials are small, and torch's and numpy's threads would fight over the cores
    torch.set_num_threads(1)
    with duckdb.connect(CATALOG, read_only=True) as catalog:
        names = ("scorer", "embeddings", "predictions", "raw_annotations")
        world = World.of(*(catalog.sql(f"FROM oral_exam.{name}").to_arrow_table().to_pandas() for name in names))
    by_recording = Resampler(np.arange(len(world.points)))
    scenarios = {
        "random speakers": (random_labels, 2000, {}),
        "random speakers, 10 of 125": (random_labels, 2000, {"share": 0.08}),
        "unequal ability, 4 raters": (unequal_ability, 2000, {}),
        "unequal ability, 2 raters": (unequal_ability, 2000, {"raters": 2}),
        "unequal ability, conditional_gap": (unequal_ability, 2000, {"gap": True}),
        "planted -0.2 SD": (planted, 2000, {}),
        "planted -0.1 SD": (planted, 500, {"size": -0.1}),
        "assumption broken: 30% of rater error shared": (unequal_ability, 500, {"shared": 0.3}),
        "assumption broken: scorer flat above the median": (unequal_ability, 500, {"ceiling": 0.5}),
        "the same, concept in 20%": (unequal_ability, 500, {"ceiling": 0.5, "share": 0.2}),
        "not ours: recordings as the unit": (random_labels, 500, {"resample": by_recording}),
        "not ours: 2 raters, uncorrected": (unequal_ability, 500, {"raters": 2, "corrected": False}),
    }
    for name, (scenario, trials, options) in scenarios.items():
        report(name, trials, rates(world, scenario, trials, **options))
    report("not ours: textbook t-test", 100, {"rejects 0": textbook_false_alarms(world, 100)})
    for noise in (0.25, 0.35):
        report("fair scorer, 500 speakers", 200, fair_scorer_verdicts(200, noise))


if __name__ == "__main__":
    main()
