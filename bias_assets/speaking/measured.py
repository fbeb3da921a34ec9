"""The concepts that need no column, by what they are measured from."""

FROM_AUDIO = ("speaking_rate", "pause_distribution", "pitch", "loudness", "noise", "duration", "narrowband")
FROM_TEXT = ("speaking_rate", "filled_pause", "lexical_diversity")
FROM_RATERS = ("heavy_accent",)
