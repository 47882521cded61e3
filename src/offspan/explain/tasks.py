"""A model's tasks, as the arguments of one call narrow or change them."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from offspan.errors import as_names, listing, require
from offspan.schema import Task
from offspan.tables import fold_name


def chosen_tasks(
    tasks: Sequence[Task], named: str | Collection[str] | None, verb: str, clean_flag: str
) -> list[Task]:
    """The tasks with these names, in any letter case. By default, all that can flag a comment.

    Args:
        verb: What is to be done with them, for messages.
        clean_flag: The command's flag for a classifier's clean labels.
    """
    possible = [task for task in tasks if task.clean]
    require(
        bool(possible),
        f"No label of this model is known to be clean, so there is nothing to {verb}. For a "
        f"Hugging Face classifier, pass {clean_flag}, or clean_labels to load().",
    )
    if named is None:
        return possible
    names = set(map(fold_name, as_names("task", named)))
    require(
        bool(names) and names <= {fold_name(task.name) for task in possible},
        f"The task to {verb} must be one of {listing(task.name for task in possible)}.",
    )
    return [task for task in possible if fold_name(task.name) in names]


def with_threshold(tasks: tuple[Task, ...], threshold: float | None) -> tuple[Task, ...]:
    """The same tasks, all with this threshold if one is given."""
    if threshold is None:
        return tasks
    return tuple(replace(task, threshold=threshold) for task in tasks)
