"""Wiring of the assets that every annotated audit has, and of the gold audit."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bias_assets.findings.tables import EXCLUSIONS
from bias_assets.gold import tables
from bias_assets.gold.settings import AnnotatedSettings, GoldSettings
from bias_assets.monitoring.assets import baseline_asset, clock_assets, verdict_assets
from bias_assets.monitoring.replay import Measure, Replay
from bias_assets.settings import Layer, fold_name
from bias_assets.steps import Asset, Input, Step

HISTOGRAM = "bias_assets.report.charts:value_histogram"
BRAT_FILES = ("**/*.ann", "**/*.txt")
CONTEST = ("predictions", "raw_annotations", "standards", "reference_values", "audited_items", "groups")


def _in_gold(function: str) -> str:
    return f"bias_assets.gold.{function}"


def _paths(layers: Iterable[Layer]) -> tuple[Path, ...]:
    return tuple(path for layer in layers for path in layer.path)


@dataclass(frozen=True)
class AnnotatedAssets:
    """An audit brings a table of items and one called `predictions`, and gets the rest from here."""

    audit: AnnotatedSettings
    items: str
    cluster: str | None
    strata: str | None = None
    merge: Mapping[str, str] = field(default_factory=dict)
    groups: Step | None = None  # in place of the groups that the settings name
    measure: str | None = None  # in place of the task's own function for the systems' scores

    def answers(self, *, known_items: bool, systems: Mapping[str, Layer] | None = None, **options: Any) -> list[Asset]:
        audit, task = self.audit, self.audit.task
        annotators: dict[Any, Layer] = audit.annotators | ({None: audit.annotations} if audit.annotations else {})
        # Only what decides how a reference is read, so that marking it advisory reads nothing again.
        references = {
            name: Layer(**r.model_dump(include=set(Layer.model_fields))) for name, r in audit.references.items()
        }
        by_role = {"annotator": annotators, "reference": references, "system": systems or {}}
        layers = [(role, name, named[name]) for role, named in by_role.items() for name in sorted(named, key=str)]
        sources = [
            Input(tables.ANNOTATIONS_SOURCE, _paths(annotators.values()), BRAT_FILES),
            Input(tables.REFERENCES_SOURCE, _paths(references.values()), BRAT_FILES),
            Input(tables.SYSTEMS_SOURCE, _paths((systems or {}).values()), BRAT_FILES),
        ]
        sources = [source for source in sources if source.paths]
        return [
            *sources,
            Step(
                tables.answers(task),
                _in_gold("answers:load_answers"),
                (self.items,) if known_items else (),
                {"task": task, "layers": layers, "scale": audit.scale, **options},
                reads=tuple(source.name for source in sources),
            ),
            Step(tables.raw_annotations(task), _in_gold("answers:annotations_in"), ("answers",), chart=self._histogram),
            Step(tables.supplied_references(task), _in_gold("answers:references_in"), ("answers",)),
        ]

    def references(self, *, ties: Sequence[str] = ()) -> list[Asset]:
        audit, task, gold = self.audit, self.audit.task, self.audit.gold_name
        reliabilities = dict.fromkeys([*audit.rules, gold], audit.reliability) if audit.reliability else {}
        reliabilities |= {name: layer.reliability for name, layer in audit.references.items() if layer.reliability}
        standards = {
            "task": task,
            "rules": audit.rules,
            "annotator_groups": audit.annotator_groups,
            "independent": {name: layer.independent for name, layer in audit.references.items()},
            "also": None if gold in (*audit.rules, *audit.references) else gold,
        }
        answers = ("raw_annotations", "supplied_references")
        return [
            Step(tables.STANDARDS, _in_gold("references:list_standards"), answers, standards),
            Step(
                tables.reference_values(task),
                _in_gold("references:build_references"),
                ("standards", *answers),
                {"task": task, "ties": ties, "reliabilities": reliabilities},
            ),
            Step(
                tables.gold(task),
                _in_gold("selection:choose_gold"),
                ("reference_values",),
                {"gold": gold},
                chart=self._histogram,
                versions="gold",
            ),
            *(clock := clock_assets(audit.window)),
            Step(
                tables.SAMPLING_UNITS,
                _in_gold("selection:sampling_units"),
                (self.items, *(today.name for today in clock)),
                {"cluster": self.cluster, "strata": self.strata, "window": audit.window},
            ),
            self.groups
            or Step(
                tables.GROUPS,
                _in_gold("groups:assign_groups"),
                (self.items,),
                {"groups": audit.groups, "bands": audit.bands},
            ),
            *self._annotation_record(),
        ]

    def measurements(self, *, held_out: bool = False) -> list[Asset]:
        audit, task = self.audit, self.audit.task
        systems = self._systems
        steps: list[Asset] = [
            Step(
                tables.AUDITED_ITEMS,
                _in_gold("selection:choose_items"),
                ("predictions", "gold", "sampling_units"),
                {"held_out": held_out},
            ),
            Step(
                tables.SYSTEM_METRICS,
                systems.function,
                systems.inputs,
                systems.settings,
                chart=_in_gold("charts:system_scores"),
                caption="Each model is frozen. Only the answer key, in brackets, changes.",
            ),
            Step(
                tables.REFERENCE_EFFECTS,
                _in_gold("comparisons:compare_references"),
                CONTEST,
                self._contest | {"gold": audit.gold_name, "binding": self._binding},
                chart=_in_gold("charts:shifts"),
            ),
            Step(
                EXCLUSIONS,
                _in_gold("selection:measure_unscored"),
                ("audited_items", "sampling_units", "gold", "groups", *["splits"] * held_out),
            ),
            Step(tables.DEAD_METRICS, _in_gold("dead_metrics:find_dead_metrics"), ("system_metrics",)),
        ]
        if task != "scores":
            steps.append(Step(tables.CONFUSIONS, _in_gold("merges:list_confusions"), CONTEST, systems.settings))
        return steps

    def findings(
        self,
        name: str,
        *,
        more: Sequence[str] = (),
        information_only: Sequence[str] = (),
        replayed: Sequence[Measure] = (),
        outputs: Sequence[str] = (),
    ) -> list[Asset]:
        """`replayed` measures the gated rows of `more` again, from further `outputs` of the model."""
        audit, systems = self.audit, self._systems
        shared = {"gold": audit.gold_name, "binding": self._binding}
        replay = Replay(
            measures=(replace(systems, settings={**systems.settings, "score_annotators": False}), *replayed),
            model=("predictions", *outputs),
            gold=("reference_values",),
            align=Measure(_in_gold("versions:align_versions"), ("gold",), shared),
        )
        crossing = {"pass_mark": audit.pass_mark}
        crossings = [
            Step(
                tables.CROSSINGS,
                _in_gold("versions:count_crossings"),
                ("baseline", "predictions", "audited_items", "groups"),
                crossing,
            )
        ]
        crossings = crossings if audit.pass_mark is not None else []
        return [
            baseline_asset(name),
            *crossings,
            *verdict_assets(
                name,
                audit,
                (
                    "system_metrics",
                    "agreement",
                    "gold_lean",
                    "reference_effects",
                    "dead_metrics",
                    "exclusions",
                    *more,
                    *(step.name for step in crossings),
                ),
                replay,
                tolerances=audit.tolerances.model_dump(),
                gold=audit.gold_name,
                roles={name: "advisory" if layer.advisory else "binding" for name, layer in audit.references.items()},
                information_only=information_only,
                also_compared=dict.fromkeys(["f1", "accuracy", "pearson_r"], "at_least"),
            ),
            Step(
                tables.WORKLIST,
                _in_gold("worklist:build_worklist"),
                ("findings", *CONTEST),
                self._contest | {"gold": audit.gold_name},
            ),
        ]

    def _annotation_record(self) -> list[Asset]:
        audit, task, gold = self.audit, self.audit.task, self.audit.gold_name
        # An independent reference sides with the better annotator, which is no fault.
        gated = [gold] if gold in audit.references and not audit.references[gold].independent else []
        return [
            Step(
                tables.AGREEMENT,
                _in_gold("agreement_findings:measure_agreement"),
                ("raw_annotations", "sampling_units", "groups", "gold", *self._texts),
                {"task": task, "annotator_groups": audit.annotator_groups, **audit.resampling},
                chart=_in_gold("charts:agreement"),
                caption="Where annotators disagree more, the gold is less certain, and so is every score against it.",
            ),
            Step(
                tables.PROVENANCE,
                _in_gold("provenance:trace_provenance"),
                ("raw_annotations", "standards", "reference_values", "sampling_units"),
                {"task": task, "gold": gold},
                chart=_in_gold("charts:outcomes"),
            ),
            Step(
                tables.GOLD_LEAN,
                _in_gold("lean:measure_lean"),
                ("provenance", "raw_annotations", "sampling_units", "groups"),
                {"gated": gated, **audit.resampling},
            ),
            Step(
                tables.GOLD_RECORD,
                _in_gold("record:build_record"),
                ("gold", "raw_annotations", "provenance", self.items),
                {"task": task},
                export=_in_gold("record:record_file"),
            ),
        ]

    @property
    def _systems(self) -> Measure:
        task = self.audit.task
        own = {"pass_mark": self.audit.pass_mark} if task == "scores" else {"merge": self.merge}
        function = self.measure or _in_gold(f"{task.removesuffix('s')}_findings:measure_{task}")
        return Measure(function, (*self._texts, *CONTEST), self._contest | own)

    @property
    def _binding(self) -> list[str]:
        return sorted(name for name, layer in self.audit.references.items() if not layer.advisory)

    @property
    def _texts(self) -> tuple[str, ...]:
        return (self.items,) if self.audit.task == "spans" else ()

    @property
    def _histogram(self) -> str | None:
        return HISTOGRAM if self.audit.task == "scores" else None

    @property
    def _contest(self) -> dict[str, Any]:
        audit = self.audit
        return {
            "task": audit.task,
            "score_annotators": audit.score_annotators,
            "scale": audit.scale,
            **audit.resampling,
        }


class GoldAudit(GoldSettings):
    def assets(self, name: str, root: Path) -> list[Asset]:
        wiring = AnnotatedAssets(self, "items", self.cluster, self.strata, self.merge)
        named = [*self.groups, self.strata, self.cluster or "cluster", "adjudicated", self.window and self.window.date]
        attributes = sorted({fold_name(attribute) for attribute in named if attribute})
        options = {"attributes": attributes, "labels": self.labels, "trim_whitespace": self.trim_whitespace}
        listed = [Input(tables.ITEMS_SOURCE, (self.items.path,))] if self.items else []
        return [
            *wiring.answers(known_items=False, systems=self.systems, **options),
            *listed,
            Step(
                tables.ITEMS,
                _in_gold("items:list_items"),
                ("answers",),
                {"source": self.items, "attributes": attributes},
                reads=tuple(source.name for source in listed),
                versions="data",
            ),
            Step(tables.predictions(self.task), _in_gold("answers:predictions_in"), ("answers",), versions="model"),
            *wiring.references(ties=self.ties),
            *wiring.measurements(),
            *wiring.findings(name),
        ]
