"""A JSON record per item: doccano's three shapes, Prodigy's, and plain ones."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from bias_assets.errors import InputError
from bias_assets.readers.annotations.answer import (
    Answer,
    RawSpan,
    Request,
    keep_latest,
    label_of,
    optional_text,
    raw_span,
)

Record = dict[str, Any]
SPAN_FIELDS = ("spans", "entities", "label", "labels", "annotations")
VALUE_FIELDS = ("accept", "label", "labels", "cats", "score", "rating", "prediction")
UNTOUCHED = 'the doccano example looks untouched (if all were read, set empty = "nothing")'
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d")


def read_records(records: list[Record], request: Request) -> list[Answer]:
    is_prodigy = any(key in record for record in records for key in ("_input_hash", "answer", "_timestamp"))
    answers: list[Answer] = []
    times = []
    for number, record in enumerate(records, 1):
        with request.reading(f"record {number}"):
            for part, user in _work(record, request):
                value = _value(part, request)
                answer = Answer(value, annotator=user, position=part.get("_timestamp", part.get("position")))
                answer.item = optional_text(request.field(record, "item", "id"))
                answer.text = optional_text(request.field(record, "text", "data"))
                answer.attributes = request.attributes_in(record.get("meta"), record.get("metadata"), record)
                if request.role == "reference" and "versions" in record:
                    answer.attributes["adjudicated"] = "true"
                if part.get("answer", "accept") != "accept":
                    answer.skipped = "the example was rejected or ignored"
                answers.append(answer)
                times.append(float(answer.position or 0))
    if all(answer.value is None for answer in answers):
        fields = SPAN_FIELDS if request.task == "spans" else ("value", *VALUE_FIELDS)
        raise InputError(
            f"{request.path} has no {request.task} under {', '.join(fields)}. Check `task`, or name the field "
            'with columns = { value = "..." }.'
        )
    if request.task == "spans":
        is_doccano = not is_prodigy and not any("spans" in record for record in records)
        for answer in _untouched(answers, request, is_doccano=is_doccano):
            answer.skipped = UNTOUCHED
        for answer in answers:
            answer.value = answer.value or []
    return keep_latest(answers, times) if is_prodigy else answers


def _work(record: Record, request: Request) -> Iterator[tuple[Record, str | None]]:
    """Each annotator's part of a record, with their name."""
    if request.role == "annotator" and record.get("versions"):  # a Prodigy review holds what it reviewed
        for version in record["versions"]:
            yield from ((version, str(session)) for session in version["sessions"])
    elif isinstance(marks := record.get("annotations"), list) and marks:  # old doccano
        for user in {optional_text(mark.get("user")) for mark in marks}:
            own = [mark for mark in marks if optional_text(mark.get("user")) == user]
            yield {"annotations": own, "cats": [mark["label"] for mark in own]}, user
    else:
        user = optional_text(request.field(record, "annotator", "user", "rater", "_annotator_id", "_session_id"))
        yield record, None if user and _TIMESTAMP.fullmatch(user) else user


def _value(record: Record, request: Request) -> Any:
    if request.task != "spans":
        return label_of(
            request.field(record, "value", *([request.layer.trait] if request.layer.trait else VALUE_FIELDS))
        )
    spans = request.field(record, "value", *SPAN_FIELDS)
    return None if spans is None else [_span(span) for span in spans]


def _span(span: Any) -> RawSpan:
    if isinstance(span, list):
        first = raw_span(*span[:3])
        edges = [span[0], *map(int, span[3]), span[1]] if span[3:] and isinstance(span[3], list) else None
        return first._replace(fragments=tuple(zip(edges[::2], edges[1::2], strict=True))) if edges else first
    start, end = (span[name if name in span else f"{name}_offset"] for name in ("start", "end"))
    return raw_span(start, end, span.get("label", span.get("type", span.get("entity_group"))), span.get("text"))


def _untouched(answers: list[Answer], request: Request, *, is_doccano: bool) -> list[Answer]:
    """doccano lists every example in each member's file, read or not, and shows them in the order of their ids.

    So an empty example among marked ones was read, and a run of them before or after was not.
    """
    if request.layer.empty:
        return [answer for answer in answers if not answer.value and request.layer.empty == "untouched"]
    if not is_doccano or request.role != "annotator" or any(answer.item is None for answer in answers):
        return []
    ordered = sorted(answers, key=lambda answer: (len(answer.item or ""), answer.item))
    ends = [list(takewhile(lambda answer: not answer.value, side)) for side in (ordered, ordered[::-1])]
    return [answer for run in ends if len(run) > 1 for answer in run]
