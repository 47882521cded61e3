"""`offspan data`: list, download and verify the corpora."""

import argparse
from collections.abc import Sequence

from offspan.corpora.downloads import CORPORA, Corpus, data_folder, download, verify


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = _parser().parse_args(arguments)
    if options.config:
        _fetch(options.config)
        if options.download is None and not options.verify:
            return
    corpora = [CORPORA[name] for name in dict.fromkeys(options.download or CORPORA)]
    if options.download is not None:
        download(corpora)
    print("\n\n".join(map(_describe, corpora)))
    if options.verify:
        print(f"\nAll {verify(corpora)} files match their published checksums.")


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
