"""The configs that reproduce each paper, and our recipes for the same task."""

from dataclasses import dataclass

# The keys are the first words of the configs' names. The order is the span paper's.
ENCODERS = {"mbert": "mBERT", "roberta": "RoBERTa", "xlmr": "XLM-R"}
VARIANT_TIERS = {
    "baseline": "zero-shot",
    "augmented": "lexicon-assisted",
    "multilabel": "lexicon-assisted",
}
SPAN_METHODS = ("ig", "lime")
LANGUAGES = {"meitei": "Meitei", "bangla": "Bangla", "hindi": "Hindi", "multi": "Multilingual"}
POOLERS = ("attention", "mean")


@dataclass(frozen=True)
class Cell:
    """A shipped config's place in a grid.

    Attributes:
        system: Its name in the tables.
        encoder: The paper's name for its encoder. A recipe has none.
        language: The ComMA set that it trains on.
        methods: The explainers to test, in place of the config's own.
        also_on: Other ComMA sets to test it on.
        fixed: The settings that no override may change, since its name in the tables implies them.
    """

    config: str
    system: str
    tier: str = "zero-shot"
    encoder: str | None = None
    language: str | None = None
    methods: tuple[str, ...] = ()
    also_on: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ("model.class_path", "data.class_path")

    @property
    def is_recipe(self) -> bool:
        return self.encoder is None

    @property
    def name_without_encoder(self) -> str:
        start, _, rest = self.config.partition("_")
        return rest if start in ENCODERS else self.config


GRIDS = {
    "spans": (
        *(
            Cell(f"{start}_{variant}", variant, tier, encoder, methods=SPAN_METHODS)
            for variant, tier in VARIANT_TIERS.items()
            for start, encoder in ENCODERS.items()
        ),
        Cell("spans_zero_shot", "spans_zero_shot"),
        Cell("spans_supervised", "spans_supervised", "supervised"),
    ),
    "comma": (
        *(
            Cell(
                f"comma_{language}_{pooler}",
                f"{pooler} pooler",
                encoder="BanglaBERT" if language == "bangla" else "MuRIL",
                language=language,
                fixed=(*Cell.fixed, "data.language", "model.pooler"),
            )
            for language in LANGUAGES
            for pooler in POOLERS
        ),
        Cell(
            "comma_best",
            "comma_best",
            language="multi",
            also_on=("meitei", "bangla", "hindi"),
            fixed=(*Cell.fixed, "data.language"),
        ),
    ),
}
