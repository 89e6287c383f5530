"""The settings of perceptive users."""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

ModelName: TypeAlias = Literal["svm", "forest", "boosting"]
FeatureSet: TypeAlias = Literal["all", "paper"]


class PerceptiveSettings(Struct, frozen=True, kw_only=True):
    """Perceptive users"""

    awards: Annotated[
        str | None,
        Meta(description="Rewarded items and their dates. Turns on perceptive users.", extra={"metavar": "FILE"}),
    ] = None
    awards_topic: Annotated[
        str | None,
        Meta(description="A Kafka topic of awards. Turns on perceptive users.", extra={"metavar": "TOPIC"}),
    ] = None
    theta: Annotated[float, Meta(gt=0, le=1, description="Share of an item's lifespan that counts as early.")] = 0.3
    max_rating: Annotated[float, Meta(gt=0, le=1e9, description="The top rating of the scale.")] = 5.0
    perceptive_share: Annotated[
        float, Meta(gt=0, lt=1, description="Share of users whose perceptibility counts as high (the paper's q).")
    ] = 0.05
    perceptive_model: Annotated[ModelName, Meta(description="The classifier that predicts high perceptibility.")] = (
        "svm"
    )
    perceptive_features: Annotated[FeatureSet, Meta(description="All features, or only the paper's three.")] = "all"
    perceptive_confidence: Annotated[
        float, Meta(gt=0, le=1, description="Probability at which a predicted perceptive alert fires.")
    ] = 0.7
    perceptive_sample: Annotated[
        int, Meta(ge=100, le=1_000_000, description="Most users the classifier learns from, or is tested on, at once.")
    ] = 4000
    rescore_growth: Annotated[
        float, Meta(ge=0, le=100, description="Score a user again when their ratings have grown by this share.")
    ] = 0.25

    @property
    def enabled(self) -> bool:
        return self.awards is not None or self.awards_topic is not None
