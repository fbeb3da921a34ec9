"""Settings of the speech encoder."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from bias_assets.settings import OneOrMore, Settings

DEFAULT_ENCODER = "facebook/wav2vec2-base-960h"
Layers = Annotated[
    list[Annotated[int, Field(ge=0)]], OneOrMore, Field(min_length=1), AfterValidator(lambda x: sorted(set(x)))
]


class Encoder(Settings):
    model: str = DEFAULT_ENCODER
    revision: str | None = None
    layers: Layers = list(range(8))
    precision: Literal["float32", "fastest"] | None = None

    @classmethod
    def expand(cls, given: Any) -> Any:
        return {"model": given} if isinstance(given, str) else given
