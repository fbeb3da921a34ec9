"""The JSON of the Learning With Disagreements shared tasks: an object of items, each with its annotators' labels."""

from typing import Any

from bias_assets.readers.annotations.answer import Answer, Request, label_of, optional_text


def is_lewidi(document: dict[str, Any]) -> bool:
    return all(isinstance(entry, dict) and "annotators" in entry for entry in document.values())


def read_lewidi(document: dict[str, Any], request: Request) -> list[Answer]:
    """As a reference or a system, the file gives its `hard_label`."""
    answers = []
    for key, entry in document.items():
        with request.reading(f"item {key}"):
            item = f"{entry['split']}-{key}" if "split" in entry else key  # each split counts from 1
            text, attributes = optional_text(entry.get("text")), request.attributes_in(entry)
            if request.role != "annotator" and not request.layer.annotator:
                answers.append(Answer(label_of(entry["hard_label"]), item, text, attributes=attributes))
                continue
            pairs = zip(entry["annotators"].split(","), entry["annotations"].split(","), strict=True)
            for position, (annotator, value) in enumerate(pairs):
                answers.append(Answer(value, item, text, annotator.strip(), position, attributes=attributes))
    return answers
