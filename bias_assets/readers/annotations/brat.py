"""brat standoff: a .ann beside each .txt, in one folder or in a folder per annotator."""

from bias_assets.errors import InputError
from bias_assets.readers.annotations.answer import Answer, RawSpan, Request
from bias_assets.readers.text import read_text


def read_brat(request: Request) -> list[Answer]:
    root = request.path
    files = sorted(root.rglob("*.ann"))
    if not files:
        raise InputError(f"{root} has no .ann file. Name a brat folder, or a file.")
    by_folder = request.role == "annotator" and all(file.parent != root for file in files)
    answers = []
    for file in files:
        parts = file.relative_to(root).with_suffix("").parts
        spans = []
        for number, line in enumerate(read_text(file).split("\n"), 1):
            if line.startswith("T"):
                with request.reading(f"{file.relative_to(root)}, line {number}"):
                    spans.append(_span(line.rstrip("\r")))
        annotator, item = (parts[0], parts[1:]) if by_folder else (None, parts)
        answers.append(Answer(spans, "/".join(item), read_text(file.with_suffix(".txt"), keep_bom=True), annotator))
    return answers


def _span(line: str) -> RawSpan:
    _, described, *quote = line.split("\t", 2)
    label, offsets = described.split(" ", 1)
    fragments = [(int(start), int(end)) for start, end in map(str.split, offsets.split(";"))]
    return RawSpan(tuple(fragments), label, quote[0] if quote else None)
