"""Embedding speech beside the usual recipe, and beside the machine's best matrix product.

    python -m benchmarks.embedding CORPUS [avx2]

The recipe is librosa.load and then all 12 layers of wav2vec2-base in fp32, one file at a time. The two take turns
on fresh recordings, so a busy neighbour slows both. `avx2` holds every library to that instruction set.
"""

import os
import resource
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

import librosa
import numpy as np
import pandas as pd
import torch
import transformers

from bias_assets.models.clip_runner import run_on_clips
from bias_assets.models.devices import best_device, has_bfloat16
from bias_assets.models.pretrained import Pretrained
from bias_assets.models.speech_encoder import SpeechEncoder
from bias_assets.speech.settings import Encoder
from bias_assets.store.hashing import file_digest

ROUNDS, FILES = 4, 40
AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}


def best_product_rate():
    """GFLOP/s in fp32, of whichever library is fastest."""
    square = torch.randn(2048, 2048)
    packed, array = torch.ops.mkldnn._reorder_linear_weight(square, None), square.numpy()
    one_dnn = partial(torch.ops.mkldnn._linear_pointwise, square, packed, None, "none", [], "")
    products = [lambda: array @ array, lambda: square @ square, one_dnn]
    return 2 * 2048**3 / 1e9 / min(timed(product) for product in products for _ in range(4))


def operations(samples):
    """GFLOP in the products of wav2vec2-base, for a clip of this length."""
    total, frames, channels = 0, samples, 1
    for width, step in zip((10, 3, 3, 3, 3, 2, 2), (5, 2, 2, 2, 2, 2, 2), strict=True):
        frames = (frames - width) // step + 1
        total, channels = total + frames * width * channels * 512, 512
    block = 12 * 768**2 + 2 * frames * 768
    return 2 * (total + frames * (512 * 768 + 768 * 48 * 128 + 12 * block)) / 1e9


def timed(function):
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def main(corpus, instructions=None):
    if instructions and not os.environ.items() >= AVX2.items():
        subprocess.run(
            [sys.executable, "-m", "benchmarks.embedding", corpus, instructions], env=os.environ | AVX2, check=True
        )
        return
    settings, device = Encoder(), best_device()
    precision = "bfloat16" if has_bfloat16() else "float32"
    plain = Pretrained(settings.model).model(transformers.AutoModel).to(device)
    encoders = {
        f"default settings, {precision}": SpeechEncoder(settings.model, settings.layers, precision=precision),
        "12 layers, float32": SpeechEncoder(settings.model, range(13)),
    }

    @torch.inference_mode()
    def recipe(files):
        for file in files:
            plain(torch.from_numpy(librosa.load(file, sr=16_000)[0])[None].to(device))[0].cpu()

    def ours(encoder, files):
        clips = pd.DataFrame({"item": files, "path": files, "sha256": map(file_digest, files)})
        run_on_clips(
            clips.assign(start=np.nan, end=np.nan), lambda: encoder, outputs=list(map(str, encoder.layers)), label=""
        )

    ways = {"the recipe": recipe} | {name: partial(ours, encoder) for name, encoder in encoders.items()}
    files = np.random.default_rng().permutation(sorted(map(str, Path(corpus).glob("WAVE/*/*")))).tolist()
    for way in ways.values():
        way(files[-2:])
    each = FILES * (1 if device.type == "cpu" else 25)
    seconds, rates = Counter(), []
    for start in range(0, ROUNDS * each, each):
        rates.append(best_product_rate())
        seconds.update({name: timed(partial(way, files[start : start + each])) for name, way in ways.items()})
    lengths = [len(librosa.load(file, sr=16_000)[0]) for file in files[: ROUNDS * each]]
    print(f"Embedding on {device}, {instructions or 'all instructions'}; best product {np.median(rates):.0f} GFLOP/s")
    for name, taken in seconds.items():
        share = f", {sum(map(operations, lengths)) / taken / np.median(rates):.0%} of the best product"
        speed = f"{sum(lengths) / 16_000 / taken:.1f}x real time, {seconds['the recipe'] / taken:.2f}x the recipe"
        print(f"  {name}: {speed}{share * (not name.startswith('default'))}")
    print(f"  peak memory of all three: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


if __name__ == "__main__":
    main(*sys.argv[1:])
