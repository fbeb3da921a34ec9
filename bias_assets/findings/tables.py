"""The shape of measurements, which methods produce, and of findings, which add the verdict."""

from dataclasses import replace
from functools import partial

from bias_assets.tables import AUDIT, Column, Table

_optional = partial(Column, nullable=True)

KEY_COLUMNS = (
    _optional("model", "text", "The system that was measured; NULL for a finding about the gold itself."),
    _optional("baseline", "text", "The other side of a comparison."),
    Column("metric", "text", "What was measured."),
    _optional("variant", "text", "NULL for the metric's default form, else the name of the form."),
    _optional("concept", "text", "The concept, for a concept metric."),
    _optional("layer", "text", "The model's layer, for a concept metric."),
    _optional("attribute", "text", "The attribute that defines the group; NULL for the whole population."),
    _optional("subgroup", "text", "The group; NULL for the whole population, or for all groups of the attribute."),
    _optional("reference", "text", "The gold standard measured against; NULL if none is involved."),
)
KEY = tuple(column.name for column in KEY_COLUMNS)

_ESTIMATE = (
    _optional("estimate", "number", "The value; NULL if it is undefined, and `note` then says why."),
    Column("unit", "text", "The estimate's unit. Rates are fractions from 0 to 1."),
    _optional("ci_low", "number", "Lower end of the 95% interval."),
    _optional("ci_high", "number", "Upper end of the 95% interval."),
    Column("n", "integer", "Rows behind the estimate."),
    Column("n_clusters", "integer", "Independent units behind it, such as speakers."),
    _optional("note", "text", "What a reader needs to know about this row."),
    _optional(
        "limit",
        "text",
        "For a gated row, how the tolerance applies: within (either side of neutral), at_least, at_most or never.",
    ),
)
_EVIDENCE = (
    _optional("standard_error", "number", "Bootstrap standard error, on the scale of `link`."),
    _optional("degrees_of_freedom", "number", "Of the t distribution: effective clusters less one."),
    Column("link", "text", "The scale of the interval and tests: identity, fisher, root or an arcsine."),
    _optional("lowest", "number", "The lowest estimate under assumptions that the data cannot check."),
    _optional("highest", "number", "The highest estimate under them."),
    _optional("neutral", "number", "The value that means no effect; NULL if there is nothing to test."),
    _optional("gold_sd", "number", "The reference's standard deviation, if the tolerance is stated in it."),
    _optional("own_tolerance", "number", "The tolerance, where the method sets it and the settings do not."),
    _optional("own_p_value", "number", "The p-value, where the method has a test of its own."),
    _optional("cannot_pass", "text", "Why the row is at best inconclusive, such as too few probes."),
)
MEASUREMENT_COLUMNS = KEY_COLUMNS + _ESTIMATE + _EVIDENCE


def measurements_table(name: str, holding: str) -> Table:
    return Table(name, f"One row per measurement: {holding}", KEY, MEASUREMENT_COLUMNS, transient=("replicates",))


EXCLUSIONS = measurements_table("exclusions", "the share of items that could not be scored, overall and by group.")

FINDINGS = Table(
    "findings",
    "One row per finding under the audit's own gold, with its verdict.",
    ("audit", *KEY),
    (
        AUDIT,
        *KEY_COLUMNS,
        *_ESTIMATE,
        _optional("neutral", "number", "The value that means no effect; NULL if there is nothing to test."),
        _optional("p_value", "number", "Against the metric's neutral value; two-sided, unless `note` says otherwise."),
        _optional("p_adjusted", "number", "p_value after Holm's correction within the audit, reference and metric."),
        _optional("tolerance", "number", "The limit of a gated row, in the estimate's unit."),
        Column("verdict", "text", "pass, fail, inconclusive, or info where no rule applies."),
        _optional("clusters_needed", "integer", "About how many clusters would settle an inconclusive row."),
    ),
    across_audits=True,
)

FINDINGS_BY_REFERENCE = replace(
    FINDINGS,
    name="findings_by_reference",
    description="One row per finding and reference: each finding under every gold standard, with the model frozen.",
    columns=(
        *FINDINGS.columns,
        Column(
            "role",
            "text",
            "The reference is: gold (the audit's own), binding or advisory (supplied), built, or comparison.",
        ),
    ),
)

WORSENING = "_worsening"  # ends the metric of a comparison with the accepted version

# These set the gold against another reference, which `reference` names, so they are the audit's own findings.
COMPARISONS = ("reference_shift", "interaction", "rank_flip")

_SHOWN = {"audit", *KEY, "estimate", "unit", "ci_low", "ci_high", "n", "tolerance", "verdict"}
SENSITIVITY_INTERVALS = Table(
    "sensitivity_intervals",
    "One row per finding that depends on the gold: its sampling interval beside its range across references.",
    ("audit", *KEY),
    (
        *(column for column in FINDINGS.columns if column.name in _SHOWN),
        _optional("lowest", "number", "The lowest estimate under any reference."),
        _optional("lowest_reference", "text", "The reference that gives it."),
        _optional("highest", "number", "The highest estimate under any reference."),
        _optional("highest_reference", "text", "The reference that gives it."),
        Column("n_references", "integer", "References under which it was measured, the gold included."),
        _optional("n_same_verdict", "integer", "How many of them give the gold's verdict; NULL if it is not gated."),
        Column("fewest_rows", "integer", "Rows under the reference that covers least. Coverage moves estimates too."),
    ),
    across_audits=True,
)
