"""Fetching a model's files from a commit on GitHub. Each is kept only if it has the SHA-256 that the card gives."""

from __future__ import annotations

import contextlib
import logging
import shutil
import urllib.parse
from pathlib import Path

import pooch
import tomli_w

from ncnnpy.errors import ModelError
from ncnnpy.files import atomic_write
from ncnnpy.settings import card
from ncnnpy.zoo.entries import Entry, RemoteFile

HOST = "https://raw.githubusercontent.com"
LABELS_FILE = "labels.txt"
PATIENCE = 30
"""Seconds that the server may stay silent."""


def fetch(source: Entry, param: Path) -> None:
    """A file that is there already, and whole, is not fetched again."""
    own_card = card.card_path(param)
    if not own_card.exists():  # The user may have saved settings into it.
        with atomic_write(own_card) as file:
            tomli_w.dump(_card(source), file)
    # The .param comes last, since a model counts as pulled once that exists.
    targets = {"bin": param.with_suffix(".bin"), "labels": param.with_name(LABELS_FILE), "param": param}
    for role, target in targets.items():
        if role in source.files:
            _fetch(source, source.files[role], target)
            with contextlib.suppress(OSError):
                shutil.copymode(own_card, target)  # pooch's files are for their owner alone.


def _fetch(source: Entry, file: RemoteFile, target: Path) -> None:
    url = f"{HOST}/{source.repository}/{source.commit}/{urllib.parse.quote(file.path)}"
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        pooch.retrieve(
            url, f"sha256:{file.sha256}", target.name, target.parent, downloader=pooch.HTTPDownloader(timeout=PATIENCE)
        )
    except OSError as error:  # Those of the network are among these.
        raise ModelError(f"cannot download {url}: {error}") from error
    except ValueError as error:
        raise ModelError(
            f"what came from {url} does not have the SHA-256 that the catalogue gives, and was not kept: "
            "the download was cut short, or something on the way has changed it"
        ) from error


def _card(source: Entry) -> dict[str, object]:
    """The other settings stay in the catalogue, which knows the model by its fingerprint."""
    settings = {"labels": LABELS_FILE if "labels" in source.files else None, "then": source.then}
    where = f"https://github.com/{source.repository}/tree/{source.commit}"
    return {
        "version": card.VERSION,
        **{key: value for key, value in settings.items() if value},
        "about": {"description": source.description, "source": where, "license": source.license},
    }
