"""`offspan data`: list, download and verify the corpora."""

import argparse
from collections.abc import Sequence

from offspan.corpora.sources import CORPORA, Corpus, corpus_file, data_folder
from offspan.errors import OffspanError


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = _parser().parse_args(arguments)
    if options.config:
        _fetch(options.config)
        return
    corpora = [CORPORA[name] for name in dict.fromkeys(options.download or CORPORA)]
    if options.download is not None:
        for corpus in corpora:
            for file in corpus.files:
                corpus_file(file.name)
    print("\n\n".join(map(_describe, corpora)))
    if options.verify:
        _verify(corpora)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="offspan data",
        description="List the corpora with their credit and licence. They are read from the "
        "folder that OFFSPAN_DATA names, or else downloaded to your cache when first needed.",
    )
    parser.add_argument(
        "--download",
        nargs="*",
        choices=list(CORPORA),
        metavar="CORPUS",
        help="download these corpora now, or all of them: %(choices)s",
    )
    parser.add_argument(
        "--verify", action="store_true", help="check the files against their published checksums"
    )
    parser.add_argument(
        "--config",
        action="append",
        metavar="NAME_OR_FILE",
        help="fetch this config's corpus and encoder, for use without a network; may be repeated "
        "to add overlays",
    )
    return parser


def _fetch(configs: Sequence[str]) -> None:
    from offspan.training.parsing import fetch  # Only this option needs torch.

    if encoder := fetch(configs):
        print(
            f"The corpus and the encoder {encoder} are ready. Set HF_HUB_OFFLINE=1 where offline."
        )
    else:
        print("The corpus is ready.")


def _describe(corpus: Corpus) -> str:
    present = sum(file.path.is_file() for file in corpus.files)
    return (
        f"{corpus.name}\n"
        f"  {corpus.title}\n"
        f"  Credit:  {corpus.credit}\n"
        f"  Licence: {corpus.licence}\n"
        f"  Folder:  {data_folder() / corpus.name} ({present} of {len(corpus.files)} files present)"
    )


def _verify(corpora: Sequence[Corpus]) -> None:
    """A corpus that was never fetched is no fault, but an incomplete one is."""
    fetched = [corpus for corpus in corpora if any(file.path.exists() for file in corpus.files)]
    files = [file for corpus in fetched for file in corpus.files]
    if not files:
        raise OffspanError(
            f"{data_folder()} holds no corpus. Set OFFSPAN_DATA to a folder that does, "
            "or unset it and run `offspan data --download`."
        )
    faults = [
        f"{file.path} {'has changed' if file.path.exists() else 'is missing'}. "
        f"Save {file.url} there."
        for file in files
        if not file.is_intact()
    ]
    if faults:
        raise OffspanError("\n".join(faults))
    print(f"\nAll {len(files)} files match their published checksums.")
