"""The light model that a fit starts from, and what the new model's folder takes over from it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from offspan.errors import OffspanError, require, warn
from offspan.explain.storage import digest
from offspan.inference.folder import BASE_FOLDER, open_model, start_path
from offspan.inference.model_card import Credit
from offspan.inference.steering import Steering
from offspan.light.model import NgramBackend
from offspan.light.starting import Start
from offspan.light.validating import Validation
from offspan.schema import Comment

_FIX = "Pass --model.start_from null to start from nothing."
# The data alone cannot vouch for these, since the start may bring span labels.
_LOWER_TIER = re.compile(r"Tier: (zero-shot|lexicon-assisted)\. ")
_UNRECORDED = Credit(
    "The data of the model that it starts from", "Not recorded", "Not recorded", None
)


@dataclass
class Ancestor:
    """What `model.start_from` names. It is opened only when a fit needs it.

    Attributes:
        kept: For each task, the share of its weights that validation has chosen to keep.
        digest: Of the weights that the fit started from.

    Example:
        Ancestor("base").best_start(validation).kept  # {"toxic": 1.0}
    """

    name: str | None
    kept: Mapping[str, float] = field(default_factory=dict)
    digest: str = ""

    def check(self) -> None:
        """Raise now if it cannot be opened."""
        if self.name:
            self._opened  # noqa: B018

    def unseen(self, comments: Sequence[Comment]) -> list[Comment]:
        """The comments that it was not trained on. Only these can judge it."""
        if not self.name:
            return list(comments)
        seen = self._opened[1].training_texts.holds(comment.text for comment in comments)
        return [comment for comment, is_seen in zip(comments, seen, strict=True) if not is_seen]

    def best_start(self, validation: Validation) -> Start | None:
        """Choose how much to keep, remember that, and return it."""
        start = validation.only(self.unseen).best_start(self._opened[0]) if self.name else None
        self.kept = start.kept if start else {}
        self.digest = digest(start.model.content()) if start else ""
        return start

    def restore(self, stamp: Mapping[str, Any], resumes: bool) -> None:
        """Take a checkpoint's record. Only a fit that resumes still needs the model itself."""
        self.kept, self.digest = stamp.get("kept", {}), stamp.get("start_digest", "")
        if not (resumes and self.name and self.digest and any(self.kept.values())):
            return
        if digest(self._opened[0].content()) != self.digest:
            changed = f"{self.name} has changed since this run started from it."
            # Its credits and training texts would be wrong. But an upgrade must stop no run.
            require(self._is_base, f"{changed} Put it back, or choose another --run_dir.")
            warn(f"{changed} The run keeps its weights, but its card names the new one's sources.")

    def fair(self, validation: Validation) -> Validation:
        """Without the judges that the kept weights have been trained on."""
        return validation.only(self.unseen) if any(self.kept.values()) else validation

    def describe(self, own: str) -> str:
        """Which labels a model has seen, given what its own data says. It names no folder."""
        if not self.kept:
            return own
        if any(self.kept.values()):
            own = _LOWER_TIER.sub("", own)
        name = "base, which has" if self._is_base else "another light model, which may have"
        shares = ", ".join(f"{share:.0%} for {task}" for task, share in self.kept.items())
        return (
            f"{own} It starts from {name} seen span labels. "
            f"Of those weights, validation kept {shares}."
        )

    def handed_on(self, own: Steering, scored: Sequence[Comment]) -> Steering:
        """A new model's records, with the scripts, sources and training texts of this one."""
        if not any(self.kept.values()):
            return own
        if seen := len(scored) - len(self.unseen(scored)):
            warn(
                f"{self.name} was trained on {seen:,} of the {len(scored):,} validation and test "
                f"comments, which flatters their scores. {_FIX}"
            )
        theirs = self._opened[1]
        card = replace(
            own.card,
            scripts=tuple(dict.fromkeys(own.card.scripts + theirs.card.scripts)),
            sources=tuple(
                dict.fromkeys(own.card.sources + (theirs.card.sources or (_UNRECORDED,)))
            ),
            training=self.describe(own.card.training),
        )
        return replace(own, card=card, training_texts=own.training_texts | theirs.training_texts)

    @property
    def _is_base(self) -> bool:
        return start_path(self.name or "") == BASE_FOLDER

    @cached_property
    def _opened(self) -> tuple[NgramBackend, Steering]:
        try:
            opened = open_model(start_path(str(self.name)), "cpu", (), None, False)
        except OffspanError as error:
            raise OffspanError(f"model.start_from: {error}") from error
        if not isinstance(opened.classifier, NgramBackend):
            raise OffspanError(f"model.start_from is {self.name}, which is no light model. {_FIX}")
        return opened.classifier, opened.steering or Steering()


def ancestor_of(module: object) -> Ancestor:
    """The ancestor of a LightningModule, which a researcher's own class may lack."""
    return getattr(module, "ancestor", Ancestor(None))
