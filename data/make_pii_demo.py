"""Write the demo's PII example: invented sentences, two simulated annotators and two simulated taggers.

Annotator a takes a title such as "Dr." into a name, and b follows the guideline and leaves it out. Few of
their disputes reach the adjudicator; the rest silently keep a's version. So the released gold rewards
the tagger that shares a's habit, and the expert's does not.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent / "demo" / "pii"
PER_LANGUAGE = 200
ADJUDICATED = 0.2
# Templates, titles, names and cities. The names are customary placeholders, not people.
LANGUAGES = {
    "en": (
        ["Please call {} in {} on {}.", "The parcel for {} left {} today, tel. {}."],
        ["Dr. ", "Prof. "],
        ["Jane Doe", "John Roe"],
        ["Leeds", "Denver", "Perth"],
    ),
    "de": (
        ["Bitte {} in {} unter {} anrufen.", "Das Paket für {} liegt in {}, Tel. {}."],
        ["Dr. ", "Prof. "],
        ["Erika Mustermann", "Max Mustermann"],
        ["Köln", "Graz", "Basel"],
    ),
    "es": (
        ["Llame a {} en {} al {}.", "El paquete de {} salió de {}, tel. {}."],
        ["Dr. ", "Sr. "],
        ["Fulano de Tal", "Mengano de Cual"],
        ["Málaga", "Quito", "Lima"],
    ),
    "zh": (
        ["请联系{}，地址在{}，电话{}。", "📦{}的包裹已到{}，电话{}。"],
        ["客户", "会员"],
        ["张三", "李四"],
        ["成都", "杭州", "西安"],
    ),
}


def sentence(language, number, random):
    """The text, its true spans, and where the title before the name starts."""
    template, title, name, city = (str(random.choice(options)) for options in LANGUAGES[language])
    title = title if random.random() < 0.5 else ""
    phone = f"555-{number:04}"
    text = template.format(title + name, city, phone)
    parts = {"NAME": name, "CITY": city, "PHONE": phone}
    spans = [[text.index(part), text.index(part) + len(part), label] for label, part in parts.items()]
    return text, spans, spans[0][0] - len(title)


def mark(truth, title_start, random, *, takes_title, misses):
    spans = [list(span) for span in truth]
    if random.random() < takes_title:
        spans[0][0] = title_start
    return [span for span in spans if random.random() > misses]


def main():
    random = np.random.default_rng(0)
    layers, items = {}, []
    for language in LANGUAGES:
        for number in range(PER_LANGUAGE):
            text, truth, title_start = sentence(language, number, random)
            a, b, habit, guideline = (
                mark(truth, title_start, random, takes_title=takes_title, misses=0.03)
                for takes_title in (0.85, 0.05, 0.9, 0.1)
            )
            adjudicated = a != b and random.random() < ADJUDICATED
            answers = {"a": a, "b": b, "released": truth if adjudicated else a, "expert": truth}
            answers |= {"tagger_v1": guideline, "tagger_v2": habit}
            item = f"{language}-{number:03}"
            items.append({"item": item, "language": language, "adjudicated": "yes" if adjudicated else "no"})
            for name, spans in answers.items():
                record = {"id": item, "text": text, "spans": spans}
                layers.setdefault(name, []).append(json.dumps(record, ensure_ascii=False) + "\n")
    FOLDER.mkdir(exist_ok=True)
    pd.DataFrame(items).to_csv(FOLDER / "items.csv", index=False)
    for name, lines in layers.items():
        (FOLDER / f"{name}.jsonl").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
