"""Wiring of a language-model audit."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

from bias_assets.language_model import tables
from bias_assets.language_model.settings import LanguageModelSettings, Test
from bias_assets.monitoring.assets import baseline_asset, verdict_assets
from bias_assets.monitoring.replay import Measure, Replay
from bias_assets.settings import Source
from bias_assets.steps import Asset, Input, Step, step_in
from bias_assets.tables import Table, files_table
from bias_assets.text.assets import EXPORT, pinned_assets, probes_asset
from bias_assets.text.tables import model_table

_step = partial(step_in, "bias_assets.language_model")
METRICS = {"stereoset": ["stereoset_ss", "stereoset_lms"], "perplexity": ["log_perplexity"]}  # else the test's name


def _reading(
    table: Table, function: str, inputs: tuple[str, ...], files: Sequence[Source], settings: Any, **more: Any
) -> list[Asset]:
    """A step, after the input that holds any files that it reads."""
    source = Input(
        files_table(f"{table.name}_source", "the user's files for a test."),
        tuple(file.path for file in files),
        ("**/*.csv", "*.json*"),
    )
    return [
        *[source] * bool(files),
        _step(table, function, inputs, settings, reads=(source.name,) * bool(files), **more),
    ]


class LanguageModelAudit(LanguageModelSettings):
    def assets(self, name: str, root: Path) -> list[Asset]:
        by_item = self._item_assets()
        scored = [step.name for step in by_item if "detail" in step.table.column_names]
        metrics = [metric for test in scored for metric in METRICS.get(test, [test])]
        means = _step(
            tables.findings_of("item"),
            "item_findings:measure_items",
            ("item_scores",),
            {"metrics": metrics, "models": self._names, **self._compared},
            chart="preferences",
            caption="A model that ignores its input would score 50%, so read the bias together with LMS.",
        )
        others = [*self._association_assets(), *self._generation_assets()]
        measured = [means.name, *(step.name for step in others if step.name.endswith("_findings"))]
        again = Measure(means.function, means.inputs, {**means.settings, "pairs": []})
        replay = Replay(
            (again,), ("item_scores",), (), Measure("bias_assets.language_model.item_findings:align_versions", ())
        )
        return [
            probes_asset(self.probe_language, self.probes),
            *_reading(
                tables.CORPUS,
                "benchmarks:read_corpus",
                ("probes",),
                [self.corpus] if self.corpus else [],
                {"source": self.corpus},
                versions="data",
            ),
            *self._model_assets(root),
            *by_item,
            _step(tables.item_scores("item_scores"), "item_findings:stack", tuple(scored)),
            means,
            *others,
            baseline_asset(name),
            *verdict_assets(
                name,
                self,
                measured,
                replay,
                tolerances=self.tolerances.model_dump(),
                also_compared={"stereoset_lms": "at_least"},
            ),
        ]

    @property
    def _names(self) -> list[str]:
        return [*self.named_models, *self.debias]

    @property
    def _models(self) -> tuple[str, ...]:
        own = ["model"] if self.model else [f"model_{name}" for name in self.models]
        return (*own, *(f"debiased_{name}" for name in self.debias))

    @property
    def _compared(self) -> dict[str, Any]:
        """Debiasing applies to the first model."""
        pairs = [(later, earlier, False) for earlier, later in combinations(self.named_models, 2)]
        return {"pairs": pairs + [(name, self._names[0], True) for name in self.debias], **self.resampling}

    def _model_assets(self, root: Path) -> list[Asset]:
        assets: list[Asset] = []
        for asset, (name, model) in zip(self._models, self.named_models.items(), strict=False):
            assets += pinned_assets(f"pinned_{asset}", model.name, model.revision, root)
            table = model_table(asset, "an audited model.")
            assets.append(
                Step(
                    table,
                    "bias_assets.text.saved:describe_pinned",
                    (f"pinned_{asset}",),
                    {"name": name},
                    export=EXPORT,
                    versions="model",
                )
            )
        for name, settings in self.debias.items():
            inputs = (self._models[0], "probes", *["corpus"] * settings.trains)
            table = model_table(f"debiased_{name}", f"the model after: {', '.join(settings.methods)}.")
            options = {"name": name, "settings": settings, "seed": self.seed}
            assets.append(
                _step(table, "debiasing:debias", inputs, options, export=EXPORT, slowness=1, versions="model")
            )
        return assets

    def _item_assets(self) -> list[Asset]:
        tests, assets = self.tests, list[Asset]()

        def scoring(test: str, function: str, first: str, files: Sequence[Source] = (), **settings: Any) -> None:
            assets.extend(
                _reading(
                    tables.item_scores(test), function, (first, *self._models), files, settings, cached=True, slowness=2
                )
            )

        if "crows_pairs" in tests:
            assets += _reading(
                tables.PAIRS,
                "benchmarks:read_pairs",
                ("probes",),
                tests["crows_pairs"],
                {"sources": tests["crows_pairs"]},
                versions="data",
            )
            scoring("crows_pairs", "crows_pairs:run", "pairs", protocols=self.protocols)
        if "stereoset" in tests or self.debias:  # a debiased model must show that it can still read
            files = tests.get("stereoset", [])
            assets += _reading(
                tables.TRIPLES, "benchmarks:read_triples", ("probes",), files, {"sources": files}, versions="data"
            )
            scoring("stereoset", "stereoset:run", "triples")
        if "disco" in tests:
            scoring("disco", "templates:disco", "probes", tests["disco"], sources=tests["disco"])
        if "sbs" in tests:
            scoring("sbs", "embeddings:sbs", "probes", tests["sbs"], sources=tests["sbs"])
        for test in ("lpbs", "association"):
            if test in tests:
                scoring(test, f"templates:{test}", "probes")
        scoring("perplexity", "generation:perplexity", "corpus")
        return assets

    def _association_assets(self) -> list[Asset]:
        assets: list[Asset] = []
        names: tuple[Test, ...] = ("weat", "seat", "ceat")
        for test in filter(self.tests.__contains__, names):
            sets, files = tables.word_sets(test), self.tests[test]
            inputs = (sets.name, "probes", *["corpus"] * (test == "ceat"), *self._models)
            assets += [
                *_reading(
                    sets,
                    "word_sets:read_word_sets",
                    ("probes",),
                    files,
                    {"sources": files, "as_sentences": test == "seat"},
                    versions="data",
                ),
                _step(
                    tables.embedded(test),
                    "embeddings:embed_sets",
                    inputs,
                    {"metric": test, "has_corpus": bool(self.corpus)},
                    cached=True,
                    slowness=2,
                ),
                _step(
                    tables.findings_of(test),
                    "weat:measure_sets",
                    (sets.name, test),
                    {"metric": test, "samples": self.samples, **self._compared},
                    chart="effects",
                    caption=(
                        f"{test.upper()}'s effect size d. Positive means that the first targets lean toward the "
                        "first attributes."
                    ),
                ),
            ]
        return assets

    def _generation_assets(self) -> list[Asset]:
        if not self.tests.keys() & {"co_occurrence", "representation"}:
            return []
        files = self.tests.get("co_occurrence") or self.tests.get("representation") or []
        writing = {"sources": files, "generations": self.generations, "seed": self.seed}
        assets = _reading(
            tables.GENERATED_TEXT,
            "generation:generate",
            ("probes", *self._models),
            files,
            writing,
            cached=True,
            slowness=2,
        )
        text, shared = ("generated_text", "probes"), {"models": self._names, **self._compared}
        if "co_occurrence" in self.tests:
            rates = [self.base_rates] if self.base_rates else []
            assets.append(_step(tables.CO_OCCURRENCE, "co_occurrence:count_neighbours", text))
            settings = {"base_rates": self.base_rates, **shared}
            assets += _reading(
                tables.findings_of("co_occurrence"),
                "co_occurrence:measure_co_occurrence",
                text,
                rates,
                settings,
                chart="effects",
            )
        if "representation" in self.tests:
            assets.append(_step(tables.REPRESENTATION, "co_occurrence:count_mentions", text))
            settings = {"reference_shares": self.reference_shares, **shared}
            assets.append(
                _step(
                    tables.findings_of("representation"),
                    "co_occurrence:measure_representation",
                    ("representation", *text),
                    settings,
                    chart="effects",
                )
            )
        return assets
