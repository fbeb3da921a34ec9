"""The gate's result as Markdown and as JUnit XML."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from xml.etree import ElementTree

from bias_assets.report.labels import finding_label
from bias_assets.report.rows import plain
from bias_assets.report.sentences import sentence
from bias_assets.stats.resampling import MIN_CLUSTERS


class Gated(NamedTuple):
    summary: dict[str, Any]  # the row of `verdict`
    findings: list[dict[str, Any]]  # the rows of `gated_findings`

    def lines(self) -> list[tuple[dict[str, Any], str, str]]:
        """Each finding with its name and its sentence. These files get posted, so tiny groups go unnamed."""
        with_model = len({row["model"] for row in self.findings} - {None}) > 1
        lines = []
        for row in self.findings:
            shown = (
                row | {"subgroup": "(a small group)"} if row["subgroup"] and row["n_clusters"] < MIN_CLUSTERS else row
            )
            name = finding_label(shown, with_model=with_model) + (f" ({row['reference']})" if row["reference"] else "")
            lines.append((row, plain(name).plain, plain(sentence(shown, with_model=with_model)).plain))
        return lines


def markdown(audits: Sequence[Gated]) -> str:
    parts = []
    for audit in audits:
        summary = audit.summary
        counts = ", ".join(f"{summary[f'n_{name}']} {name}" for name in ("fail", "inconclusive", "pass", "waived"))
        parts += [f"## {_escaped(summary['audit'])}: {summary['verdict']}", "", f"Gated findings: {counts}.", ""]
        parts += [f"> {_escaped(flag)}\n" for flag in (summary["flags"] or "").splitlines()]
        for row, _, text in sorted(audit.lines(), key=lambda line: line[0]["verdict"]):
            if row["verdict"] != "pass":
                parts.append(f"- **{'waived' if row['waiver'] == 'active' else row['verdict']}**: {_escaped(text)}")
        parts.append("")
    return "\n".join(parts)


def junit(audits: Sequence[Gated]) -> bytes:
    """A failing finding is a failure, an inconclusive one an error, and a waived one is skipped."""
    root = ElementTree.Element("testsuites", name="bias-assets")
    for audit in audits:
        summary = audit.summary
        suite = ElementTree.SubElement(root, "testsuite", name=summary["audit"])
        nothing: list[Any] = [({"waiver": None, "verdict": "inconclusive"}, "anything is gated", summary["flags"])]
        for row, name, text in audit.lines() or nothing:
            case = ElementTree.SubElement(suite, "testcase", classname=summary["audit"], name=name)
            outcome = (
                "skipped"
                if row["waiver"] == "active"
                else {"fail": "failure", "inconclusive": "error"}.get(row["verdict"])
            )
            if outcome:
                ElementTree.SubElement(case, outcome, message=text)
        for count, tag in (("tests", "."), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            suite.set(count, str(len(suite.findall(f"testcase/{tag}"))))
        ElementTree.SubElement(suite, "system-out").text = summary["flags"]
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True)


def _escaped(text: str) -> str:
    """As entities, so that users' text makes no markup, link or mention."""
    return re.sub(r"[\\`*\[\]<>&|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", lambda match: f"&#{ord(match[0])};", text)
