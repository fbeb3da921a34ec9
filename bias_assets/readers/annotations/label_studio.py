"""Label Studio's JSON export."""

from datetime import datetime
from typing import Any

from bias_assets.errors import InputError, suggest
from bias_assets.readers.annotations.answer import Answer, Request, keep_latest, label_of, optional_text, raw_span

RESULT_TYPES = {"spans": ("labels",), "labels": ("choices", "taxonomy"), "scores": ("rating", "number")}
WORK = ("annotations", "completions", "predictions")


def is_label_studio(record: dict[str, Any]) -> bool:
    return isinstance(record.get("data"), dict) and any(key in record for key in WORK)


def read_label_studio(tasks: list[dict[str, Any]], request: Request) -> list[Answer]:
    """A system is the tasks' predictions, and a reference the work flagged as ground truth, where there is any."""
    with request.reading("a task"):
        predicted = request.role == "system" and any(task.get("predictions") for task in tasks)
        work = [task.get("predictions") if predicted else task.get(WORK[0], task.get(WORK[1])) for task in tasks]
        finished = [done for pieces in work for done in pieces or [] if not _cancelled(done)]
        flagged = (
            request.role == "reference" and not request.layer.annotator and any(d.get("ground_truth") for d in finished)
        )
        question = _question(finished, request)
    answers, times = [], []
    for number, (task, pieces) in enumerate(zip(tasks, work, strict=True), 1):
        with request.reading(f"task {task.get('id', number)}"):
            data = task["data"]
            item = optional_text(request.field(data if "item" in request.layer.columns else task, "item", "id"))
            text, attributes = _text(data, request), request.attributes_in(task.get("meta"), data)
            for done in pieces or []:
                if flagged and not done.get("ground_truth"):
                    continue
                results = [r["value"] for r in done["result"] if _answers(r, question, request)]
                user = done.get("model_version" if predicted else "completed_by")
                user = user.get("id", user.get("email")) if isinstance(user, dict) else user
                skipped = "the annotation was cancelled" if _cancelled(done) else None
                started = _seconds(done.get("created_at"))
                value = _value(results, request)
                answers.append(Answer(value, item, text, optional_text(user), started, None, skipped, attributes))
                times.append(_seconds(done.get("updated_at")) or started or 0)
    return keep_latest(answers, times)


def _cancelled(done: dict[str, Any]) -> bool:
    return bool(done.get("was_cancelled") or done.get("skipped"))


def _asks(result: dict[str, Any], request: Request) -> str | None:
    """The name of the question that a result answers, if it is of the task's kind."""
    whole_item = request.task == "spans" or "start" not in result.get("value", {})
    return result.get("from_name", "") if result.get("type") in RESULT_TYPES[request.task] and whole_item else None


def _answers(result: dict[str, Any], question: str, request: Request) -> bool:
    """A span goes by its question's name too: if it were passed over, the text would seem to have none."""
    is_named = request.task == "spans" and result.get("from_name") == question
    return is_named or _asks(result, request) == question


def _question(finished: list[dict[str, Any]], request: Request) -> str:
    asked = {name for done in finished for r in done["result"] if (name := _asks(r, request)) is not None}
    trait = request.layer.trait
    if not asked:
        raise InputError(f"{request.path} holds no finished {' or '.join(RESULT_TYPES[request.task])}. Check `task`.")
    if trait not in asked and (trait or len(asked) > 1):
        raise InputError(f"{request.path}: set `trait` to one of its questions. {suggest(trait or '', asked)}")
    return trait or asked.pop()


def _value(results: list[dict[str, Any]], request: Request) -> Any:
    if request.task == "spans":
        return [raw_span(r["start"], r["end"], label, r.get("text")) for r in results for label in r["labels"]]
    if request.task == "scores":
        return results[0].get("rating", results[0].get("number")) if results else None
    return label_of([c for r in results for c in r.get("choices") or map(" > ".join, r.get("taxonomy", []))])


def _text(data: dict[str, Any], request: Request) -> str | None:
    texts = [value for value in data.values() if isinstance(value, str)]
    return optional_text(request.field(data, "text")) or (texts[0] if len(texts) == 1 else None)


def _seconds(time: str | float | None) -> float | None:
    return datetime.fromisoformat(time).timestamp() if isinstance(time, str) else time
