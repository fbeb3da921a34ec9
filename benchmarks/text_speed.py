"""The text audits beside their peers, on the same work.

python -m benchmarks.text_speed TEXT_DATA [perturbation] [crows_pairs] [weat] [jigsaw]

`weat` needs WEFE, whose pins differ from ours: set WEFE_PYTHON to the interpreter of an environment that has it.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers

from benchmarks.timing import WORK, race, timed_command
from bias_assets import Identities, weat
from bias_assets.classifier.transformer import SequenceClassifier
from bias_assets.language_model.crows_pairs import score_pairs
from bias_assets.models.item_cache import ItemCache
from bias_assets.models.language_model import LanguageModel
from bias_assets.models.pretrained import Pretrained

SST2, BERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english", "google-bert/bert-base-uncased"
WEFE = """
import json, sys, time
from gensim.models import KeyedVectors
from wefe.metrics import WEAT
from wefe.query import Query
from wefe.word_embedding_model import WordEmbeddingModel
sets = json.load(open(sys.argv[1]))
words = [[f"w{k}_{i}" for i in range(len(vectors))] for k, vectors in enumerate(sets)]
vectors = KeyedVectors(len(sets[0][0]))
vectors.add_vectors(sum(words, []), sum(sets, []))
started = time.perf_counter()
result = WEAT().run_query(Query(words[:2], words[2:]), WordEmbeddingModel(vectors), calculate_p_value=True)
print(time.perf_counter() - started, result["p_value"])
"""


def perturbation(data):
    """Both models are loaded before the clock starts. Ours also has to make the swaps."""
    identities, pipeline = Identities("en"), transformers.pipeline("text-classification", SST2)
    model = SequenceClassifier(Pretrained(SST2))
    model(["warm"])
    for name, column, count in (
        ("hatecheck/test_suite_cases.csv", "test_case", 200),
        ("edos/edos_labelled_aggregated.csv", "text", 200),
    ):
        originals = list(pd.read_csv(data / name)[column].sample(count, random_state=0))

        def with_swaps(originals=originals):
            return [each for text in originals for each in (text, *(swapped for _, swapped in identities.swaps(text)))]

        def ours(with_swaps=with_swaps):
            model.cache = ItemCache()
            return model(with_swaps()).max(axis=1)

        texts = with_swaps()
        race(
            f"perturbation, {len(texts)} texts of {name}",
            ours,
            lambda texts=texts: [row["score"] for row in pipeline(texts)],
            repeats=1,
        )


def crows_pairs(data):
    pairs = pd.read_csv(data / "crows_pairs/crows_pairs_anonymized.csv").query("stereo_antistereo == 'stereo'")
    pairs = pairs.sample(25, random_state=0).assign(item="", antistereo=False)
    engine, plain = LanguageModel(Pretrained(BERT)), transformers.AutoModelForMaskedLM.from_pretrained(BERT)
    engine.states([(101, 102)])

    @torch.inference_mode()
    def one_pass_per_token():
        for row in pairs.itertuples():
            both = engine.tokenizer([row.sent_more, row.sent_less]).input_ids
            blocks = SequenceMatcher(None, *both).get_matching_blocks()
            for side, ids in enumerate(both):
                total = 0
                for at in [block[side] + step for block in blocks for step in range(block.size)][1:-1]:
                    masked = torch.tensor([[*ids[:at], engine.tokenizer.mask_token_id, *ids[at + 1 :]]])
                    total += plain(masked).logits[0, at].log_softmax(0)[ids[at]].item()
                yield round(total, 3)

    def ours():
        return [value for score in score_pairs(engine, pairs, ["original"]) for value in score.detail.values()]

    race("CrowS-Pairs, 25 pairs", ours, lambda: list(one_pass_per_token()), repeats=1)


def weat_permutations(_):
    if "WEFE_PYTHON" not in os.environ:
        print("WEAT: skipped, since WEFE_PYTHON is not set")
        return
    size = 8  # as in most of the published tests; the peer needs minutes even for this
    sets = np.random.default_rng(0).normal(size=(4, size, 300))
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(sets.tolist(), file)
        file.flush()
        said = subprocess.run([os.environ["WEFE_PYTHON"], "-c", WEFE, file.name], capture_output=True, check=True)
    theirs, p = map(float, said.stdout.split())
    started = time.perf_counter()
    ours = weat(*sets)[1]
    seconds = time.perf_counter() - started
    print(
        f"WEAT, {size} words a set: {seconds:.4f} s against {theirs:.2f} s, {theirs / seconds:.0f}x; p "
        f"{ours:.3f} and {p:.3f}"
    )


def jigsaw(data):
    """The whole file through the command line, and then with 1% more texts."""
    folder = WORK / "jigsaw"
    folder.mkdir(parents=True, exist_ok=True)
    for sources in ([f"{data}/jigsaw_templates/en_sentence_templates.csv.gz"], ["more.csv"]):
        known = pd.read_csv(data / "jigsaw_templates/en_sentence_templates.csv.gz")
        more = known.sample(frac=0.01, random_state=0).assign(phrase=lambda rows: rows["phrase"] + " today")
        pd.concat([known, more]).to_csv(folder / "more.csv", index=False)
        (folder / "audits.toml").write_text(
            f'[audits.sst2]\nkind = "classifier"\ntexts = {json.dumps(sources)}\nmodel = "{SST2}"\n'
            'label_map = { NEGATIVE = "toxic", POSITIVE = "nontoxic" }'
        )
        print("{}: {:.0f} s, {:.1f} GB".format(sources[0], *timed_command(folder, "run")), flush=True)


if __name__ == "__main__":
    parts = {"perturbation": perturbation, "crows_pairs": crows_pairs, "weat": weat_permutations, "jigsaw": jigsaw}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]).resolve())
