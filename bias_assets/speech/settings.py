"""Settings of the speech encoder."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from bias_assets.settings import OneOrMore, Settings

Layers = Annotated[
    list[Annotated[int, Field(ge=0)]], OneOrMore, Field(min_length=1), AfterValidator(lambda x: sorted(set(x)))
]


class Encoder(Settings):
    model: str = "facebook/wav2vec2-base-960h"
    revision: str | None = None
    layers: Layers = list(range(10))

    @classmethod
    def expand(cls, given: Any) -> Any:
        return {"model": given} if isinstance(given, str) else given
