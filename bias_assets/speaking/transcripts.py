"""Concepts measured from the words."""

import re

import numpy as np

_HAN = r"\u3400-\u9fff"
_WORD = re.compile(rf"[{_HAN}]|[^\W_{_HAN}]+(?:['’][^\W_{_HAN}]+)*")  # a Chinese character counts as a word
_FILLER = re.compile(r"u+h+m*|u+m+|e+r+m+|er|e+h+|a+h+|h+m+|mm+|[嗯呃]")
_TAG = re.compile(r"[<\[]([^<>\[\]]*)[>\]]")  # <noise> and [laughter] are not words, but [um] is a filler
WINDOW = 50


def _tokens(text: str) -> list[str]:
    return _WORD.findall(_TAG.sub(lambda tag: f" {tag[1]} " if _FILLER.fullmatch(tag[1]) else " ", text.lower()))


def words(text: str) -> list[str]:
    return [token for token in _tokens(text) if not _FILLER.fullmatch(token)]


def has_filled_pause(text: str) -> bool:
    return any(map(_FILLER.fullmatch, _tokens(text)))


def lexical_diversity(text: str) -> float:
    """Share of distinct words, averaged over windows of 50 so that long answers are not marked down."""
    said = words(text)
    size = min(WINDOW, len(said))
    if not size:
        return np.nan
    return float(np.mean([len(set(said[start : start + size])) for start in range(len(said) - size + 1)]) / size)
