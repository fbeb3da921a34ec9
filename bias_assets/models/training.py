"""The training loop of every transformer that is fine-tuned here."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from tqdm import tqdm


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        yield


def mixed_precision() -> torch.autocast:
    """Products are in bf16 where the processor has it; weights stay fp32."""
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())


def batches_by_length(lengths: Sequence[int], *, size: int, steps: int, seed: int) -> list[list[int]]:
    """Shuffled passes over the examples. Neighbours in length share a batch, so little is padding."""
    random, batches = np.random.default_rng(seed), list[list[int]]()
    while len(batches) < steps:
        order = random.permutation(len(lengths)).tolist()
        for start in range(0, len(order), 32 * size):
            pool = sorted(order[start : start + 32 * size], key=lengths.__getitem__)
            batches += [pool[i : i + size] for i in size * random.permutation(-(-len(pool) // size))]
    return batches[:steps]


def train(
    model: nn.Module,
    loss_of: Callable[[list[int]], Tensor],
    batches: Sequence[list[int]],
    *,
    learning_rate: float,
    label: str,
    also: Iterable[nn.Parameter] = (),
    dropout: bool = True,
) -> None:
    """AdamW with a linear warm-up and decay."""
    parameters = [parameter for parameter in [*model.parameters(), *also] if parameter.requires_grad]
    optimiser = torch.optim.AdamW(parameters, learning_rate, weight_decay=0.01, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimiser, len(batches) // 10, len(batches))
    model.train(dropout)
    for batch in tqdm(batches, label, unit="step", mininterval=0.2 if sys.stderr.isatty() else 20, delay=2):
        with mixed_precision():
            loss = loss_of(batch)
        if not torch.isfinite(loss):
            raise ValueError("its training diverged; lower the learning rate")
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    model.eval()


def mean_pool(states: Tensor, mask: Tensor) -> Tensor:
    weights = mask[..., None].float()
    return (states.float() * weights).sum(1) / weights.sum(1).clamp(min=1)
