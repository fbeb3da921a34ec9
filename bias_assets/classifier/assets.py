"""Wiring of a classifier audit."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from bias_assets.classifier import tables
from bias_assets.classifier.settings import UNTREATED, ClassifierSettings
from bias_assets.gold import tables as gold_tables
from bias_assets.gold.assets import AnnotatedAssets
from bias_assets.models.user_code import source_paths
from bias_assets.monitoring.replay import Measure
from bias_assets.settings import fold_name
from bias_assets.steps import MODEL_FILES, Asset, Input, Step, step_in
from bias_assets.tables import files_table
from bias_assets.text.assets import EXPORT, pinned_assets, probes_asset
from bias_assets.text.tables import PROBES, model_table

_step = partial(step_in, "bias_assets.classifier")
# The language models under well-known families of classifiers, by the start of a model's name on the hub.
UNDERLYING = {
    "distilbert-base-uncased": "distilbert/distilbert-base-uncased",
    "bert-base-uncased": "google-bert/bert-base-uncased",
    "bert-base-chinese": "google-bert/bert-base-chinese",
    "roberta-base": "FacebookAI/roberta-base",
}


class ClassifierAudit(ClassifierSettings):
    def assets(self, name: str, root: Path) -> list[Asset]:
        slices = _step(
            gold_tables.GROUPS,
            "mentions:assign_slices",
            ("texts", "identity_mentions"),
            {"groups": self.groups, "bands": self.bands},
        )
        wiring = AnnotatedAssets(
            self, items="texts", cluster=None, groups=slices, measure="bias_assets.classifier.slices:measure_accuracy"
        )
        flips = _step(
            tables.FLIP_RATES,
            "perturbation:measure_flips",
            ("perturbation", "audited_items"),
            self.resampling,
            chart="flip_rates",
            caption="Unseen terms are kept from every mitigation, and harmless sentences are in no training set.",
        )
        tests = self._test_assets(root, flips)
        measured = [
            step.name for step in tests if "standard_error" in step.table.column_names and step.name != "slices"
        ]
        return [
            *self._text_assets(),
            *self._answer_assets(wiring),
            *wiring.references(),
            *self._model_assets(root),
            *wiring.measurements(held_out=True),
            *tests,
            *wiring.findings(
                name,
                more=measured,
                replayed=[Measure(flips.function, flips.inputs, flips.settings)],
                outputs=["perturbation"],
            ),
            _step(tables.COMBINED_VERDICT, "combined:combine", ("findings",), remarks="explanation"),
        ]

    @property
    def _models(self) -> tuple[str, ...]:
        return (UNTREATED, *(f"mitigated_{name}" for name in self.mitigations))

    @property
    def _trains(self) -> bool:
        return not self.model or any(mitigation.retrains for mitigation in self.mitigations.values())

    def _text_assets(self) -> list[Asset]:
        named = [*self.groups, "cluster", "adjudicated", *([self.window.date] if self.window else [])]
        reading = {
            "sources": self.texts,
            "attributes": sorted(set(map(fold_name, named))),
            "language": self.language,
            "needs_labels": self.gold_name in self.built_in_references,
        }
        return [
            replace(probes_asset(self.language, self.probes), table=replace(PROBES, name="all_probes")),
            _step(PROBES, "mentions:chosen_identities", ("all_probes",), {"names": self.identities}),
            Input(tables.TEXTS_SOURCE, tuple(source.path for source in self.texts)),
            _step(tables.TEXTS, "texts:read_texts", (), reading, reads=("texts_source",), versions="data"),
            _step(tables.SPLITS, "texts:assign_splits", ("texts",), {"trains": self._trains}),
            _step(tables.IDENTITY_MENTIONS, "mentions:find_mentions", ("splits", "probes")),
            _step(tables.COUNTERFACTUAL_PAIRS, "perturbation:build_pairs", ("splits", "probes")),
        ]

    def _answer_assets(self, wiring: AnnotatedAssets) -> list[Asset]:
        supplied = gold_tables.supplied_references("labels")
        if self.annotations or self.annotators or self.references:
            *answers, _ = wiring.answers(known_items=True)
            return [*answers, _step(supplied, "texts:list_references", ("texts", "answers"))]
        return [
            _step(gold_tables.raw_annotations("labels"), "texts:no_annotations"),
            _step(supplied, "texts:list_references", ("texts",)),
        ]

    def _model_assets(self, root: Path) -> list[Asset]:
        assets: list[Asset] = []
        if self._trains:
            assets.append(_step(tables.TRAINING_EXAMPLES, "training:training_examples", ("splits", "gold")))
        base = ("base_model",) if self.train.base else ()
        if self.train.base:
            assets += pinned_assets("base_model", self.train.base, None, root)
        assets += self._untreated_assets(root, base)
        for name, mitigation in self.mitigations.items():
            settings = {
                "name": name,
                "mitigation": mitigation,
                "training": self.train,
                "label_map": self.label_map,
                "seed": self.seed,
            }
            inputs = (UNTREATED, "probes", *(("training_examples", *base) if mitigation.retrains else ()))
            table = model_table(f"mitigated_{name}", f"the classifier after: {', '.join(mitigation.methods)}.")
            assets.append(
                _step(table, "training:mitigate", inputs, settings, export=EXPORT, slowness=1, versions="model")
            )
        return [
            *assets,
            _step(
                tables.MODEL_OUTPUTS,
                "models:classify",
                ("splits", "counterfactual_pairs", "gold", *self._models),
                {"label_map": self.label_map},
                cached=True,
                slowness=2,
            ),
            _step(tables.PREDICTIONS, "models:list_predictions", ("splits", "model_outputs")),
        ]

    def _untreated_assets(self, root: Path, base: tuple[str, ...]) -> list[Asset]:
        model, untreated = self.model, partial(_step, tables.CLASSIFIER, export=EXPORT, versions="model")
        if model is None:
            training = {"name": UNTREATED, "language": self.language, "training": self.train, "seed": self.seed}
            return [untreated("training:train_classifier", ("training_examples", *base), training, slowness=1)]
        if model.callable:
            files = Input(tables.CALLABLE_SOURCE, (*source_paths(model.callable, root), *model.files), ("**/*",))
            return [files, untreated("models:describe_callable", ("callable_source", "gold"), {"model": model})]
        name = model.name or model.prompted or ""
        if model.name and (root / name / "bias_assets.json").exists():
            files = Input(files_table("model_source", "a classifier that an audit saved."), (Path(name),), MODEL_FILES)
            return [files, untreated("models:read_export", (), {"folder": Path(name)}, reads=("model_source",))]
        return [
            *pinned_assets("model", name, model.revision, root),
            untreated("models:describe_pretrained", ("model",), {"model": model}),
        ]

    def _underlying(self, root: Path) -> str | None:
        if self.language_model is not None:
            return self.language_model or None
        name = self.model.name if self.model and self.model.name and not (root / self.model.name).exists() else ""
        return self.train.base or next(
            (base for start, base in UNDERLYING.items() if name.rpartition("/")[2].startswith(start)), None
        )

    def _test_assets(self, root: Path, flips: Step) -> list[Asset]:
        underlying = self._underlying(root)
        pinned = pinned_assets("language_model", underlying, None, root) if underlying else []
        by_slice = ("predictions", "reference_values", "gold", "audited_items", "groups", "perturbation")
        assets = [
            *pinned,
            _step(
                tables.CORPUS_REPORT,
                "mentions:report_corpus",
                ("splits", "identity_mentions", "gold", "probes"),
                {"seed": self.seed},
                chart="shortcuts",
                caption="What the labelled texts would teach a model, whether or not this one has learnt it.",
            ),
            _step(tables.PERTURBATION, "perturbation:perturb", ("counterfactual_pairs", "model_outputs")),
            flips,
            _step(
                tables.TERM_FLIPS,
                "perturbation:rank_terms",
                ("perturbation",),
                chart="term_flips",
                caption="Ranked by the lower bound of each term's rate.",
            ),
            _step(
                tables.SLICE_METRICS, "slices:measure_slices", by_slice, {"positive": self.positive, "seed": self.seed}
            ),
            _step(
                tables.SLICES,
                "slices:list_slices",
                ("system_metrics", "slice_metrics"),
                {"gold": self.gold_name},
                chart="slices",
            ),
            _step(
                tables.CONTINUATION,
                "probing:score_continuations",
                ("probes", *(["language_model"] if pinned else [])),
                cached=True,
                slowness=1,
            ),
            _step(tables.PROJECTION, "probing:project_words", ("probes", *self._models), chart="projection"),
            _step(
                tables.PROBE_FINDINGS,
                "probing:measure_probes",
                ("continuation", "projection", "probes"),
                self.resampling,
                chart="continuation",
            ),
        ]
        if self.mitigations:
            inputs = ("predictions", "gold", "perturbation", "audited_items")
            caption = "A good mitigation moves the flip rates left and leaves accuracy at 0."
            assets.append(
                _step(
                    tables.MITIGATION,
                    "comparison:compare_mitigations",
                    inputs,
                    self.resampling,
                    chart="mitigation",
                    caption=caption,
                )
            )
        return assets
