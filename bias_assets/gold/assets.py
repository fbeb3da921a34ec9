"""Wiring of the assets that every annotated audit has. `items` names the audit's table of items."""

from collections.abc import Sequence

from bias_assets.findings.tables import FINDINGS, FINDINGS_BY_REFERENCE
from bias_assets.gold import tables
from bias_assets.gold.settings import SCORE_RULES, AnnotatedSettings
from bias_assets.settings import RatingsSource
from bias_assets.steps import Asset, Input, Step

HISTOGRAM = "bias_assets.report.charts:value_histogram"
GATED = "bias_assets.report.charts:gated_findings"


def reference_assets(audit: AnnotatedSettings, items: str) -> list[Asset]:
    sources = {
        name: RatingsSource(**source.model_dump(include=set(RatingsSource.model_fields)))
        for name, source in audit.references.items()
    }
    reliabilities = dict.fromkeys([*SCORE_RULES, audit.gold], audit.reliability) if audit.reliability else {}
    reliabilities |= {name: source.reliability for name, source in audit.references.items() if source.reliability}
    return [
        Input(tables.ANNOTATIONS_SOURCE, (audit.annotations.path,) if audit.annotations else ()),
        Input(tables.REFERENCES_SOURCE, tuple(source.path for source in sources.values())),
        Step(
            tables.RAW_ANNOTATIONS,
            "bias_assets.gold.raw_scores:load_annotations",
            (items,),
            {"source": audit.annotations, "scale": audit.scale},
            reads=("annotations_source",),
            chart=HISTOGRAM,
        ),
        Step(
            tables.SUPPLIED_REFERENCES,
            "bias_assets.gold.raw_scores:load_references",
            (items,),
            {"sources": sources, "scale": audit.scale},
            reads=("references_source",),
        ),
        Step(
            tables.REFERENCES,
            "bias_assets.gold.score_references:build_references",
            ("raw_annotations", "supplied_references"),
            {"reliabilities": reliabilities},
        ),
        Step(
            tables.GOLD,
            "bias_assets.gold.selection:choose_gold",
            ("reference_values",),
            {"gold": audit.gold},
            chart=HISTOGRAM,
            versions="gold",
        ),
    ]


def score_assets(audit: AnnotatedSettings, items: str, *, cluster: str) -> list[Asset]:
    return [
        Step(
            tables.AUDITED_ITEMS,
            "bias_assets.gold.selection:choose_items",
            ("predictions", "gold", items),
            {"cluster": cluster},
        ),
        Step(
            tables.GROUPS,
            "bias_assets.gold.groups:assign_groups",
            (items, "audited_items"),
            {"groups": audit.groups, "bands": audit.bands},
        ),
        Step(
            tables.SCORE_METRICS,
            "bias_assets.gold.score_findings:measure_scores",
            ("predictions", "reference_values", "audited_items", "groups"),
            {"scale": audit.scale, **audit.resampling},
            chart="bias_assets.gold.charts:conditional_gaps",
        ),
    ]


def finding_assets(
    name: str, audit: AnnotatedSettings, measurements: Sequence[str], *, information_only: Sequence[str] = ()
) -> list[Asset]:
    roles = {name: "advisory" if source.advisory else "binding" for name, source in audit.references.items()}
    return [
        Step(
            FINDINGS_BY_REFERENCE,
            "bias_assets.findings.verdicts:judge_under_each_reference",
            tuple(measurements),
            {
                "audit": name,
                "gold": audit.gold,
                "roles": roles,
                "tolerances": audit.tolerances.model_dump(),
                "information_only": information_only,
            },
            chart=GATED,
        ),
        Step(FINDINGS, "bias_assets.findings.verdicts:under_own_gold", ("findings_by_reference",), chart=GATED),
    ]
