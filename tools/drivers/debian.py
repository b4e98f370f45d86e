"""Debian's packages, unpacked into a folder of the project. It needs apt, but neither root nor an installation.

apt gets a configuration of its own, in which nothing is installed. So a tree has every library that its programs need,
down to libc, and they are started through the tree's own dynamic loader.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(os.environ.get("NCNNPY_DRIVERS", Path(__file__).resolve().parents[2] / ".drivers"))
SUITE, BACKPORTS = "trixie", "trixie-backports"

_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_USUAL_MIRROR = "http://deb.debian.org/debian/"
_TRIPLETS = {"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}
_LOADERS = {"amd64": "ld-linux-x86-64.so.2", "arm64": "ld-linux-aarch64.so.1"}


@dataclass(frozen=True)
class Tree:
    name: str
    packages: tuple[str, ...]
    """As apt names them: `name`, or `name/suite`."""
    architecture: str = "amd64"
    dependencies: bool = True
    suite: str = SUITE

    @property
    def folder(self) -> Path:
        """It is filled on first use. The stamp comes last, so that an interrupted download is begun again."""
        folder, wanted = ROOT / self.name, "\n".join(self.packages)
        stamp = folder / "packages.txt"
        if not stamp.exists() or stamp.read_text() != wanted:
            print(f"Unpacking {', '.join(self.packages)} into {folder}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            self._unpack(folder)
            stamp.write_text(wanted)
        return folder

    @property
    def libraries(self) -> Path:
        return self.folder / "usr/lib" / _TRIPLETS[self.architecture]

    def loader(self, *more_libraries: Path) -> list[str]:
        """The start of a command line that runs a program with the tree's libraries."""
        path = os.pathsep.join(map(str, [*more_libraries, self.libraries]))
        return [str(self.libraries / _LOADERS[self.architecture]), "--library-path", path]

    def _unpack(self, folder: Path) -> None:
        (downloads := folder / "downloads").mkdir(parents=True)
        if self.dependencies:
            arguments = ["install", "--download-only", "--no-install-recommends", f"-oDir::Cache::Archives={downloads}"]
        else:
            arguments = ["download"]
        apt(*arguments, *self.packages, cwd=downloads, architecture=self.architecture, suite=self.suite)
        for package in downloads.glob("*.deb"):
            subprocess.run(["dpkg", "--extract", package, folder], check=True)
        shutil.rmtree(downloads)


def apt(*arguments: str, cwd: Path, architecture: str = "amd64", suite: str = SUITE) -> None:
    if not shutil.which("apt-get") or not _KEYRING.exists():
        sys.exit("This needs apt-get and the package debian-archive-keyring, as on Debian or Ubuntu.")
    state = ROOT / f"apt-{suite}-{architecture}"
    command = ["apt-get", "-qq", "--config-file", str(state / "apt.conf")]
    if not (state / "updated").exists():
        _configure(state, architecture, suite)
        subprocess.run([*command, "update"], check=True)
        (state / "updated").touch()
    if subprocess.run([*command, *arguments], cwd=cwd).returncode:
        (state / "updated").unlink()  # A mirror drops old versions, so the next try starts from fresh lists.
        sys.exit(f"apt-get {' '.join(arguments)} failed.")


def _configure(state: Path, architecture: str, suite: str) -> None:
    for folder in ("lists/partial", "cache/archives/partial", "none"):
        (state / folder).mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    mirror = f"[signed-by={_KEYRING}] {_mirror()}"
    backports = [f"{kind} {mirror} {BACKPORTS} main" for kind in ("deb", "deb-src") if suite == SUITE]
    lines = [f"deb {mirror} {suite} main", *backports]
    (state / "sources.list").write_text("\n".join([*lines, ""]))
    (state / "apt.conf").write_text(f"""
        #clear APT::Update;
        #clear APT::Architectures;
        #clear DPkg;
        APT {{ Architecture "{architecture}"; Architectures "{architecture}"; }};
        Acquire::Languages "none";
        Debug::NoLocking "true";
        Dir::Etc {{ SourceList "{state}/sources.list"; SourceParts "{state}/none"; PreferencesParts "{state}/none"; }};
        Dir::State {{ Lists "{state}/lists"; status "{state}/status"; extended_states "{state}/marks"; }};
        Dir::Cache "{state}/cache";
        Dir::Cache::pkgcache "pkgcache.bin";
        Dir::Cache::srcpkgcache "srcpkgcache.bin";
    """)


def _mirror() -> str:
    """The one that this machine gets Debian from."""
    command = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    sources = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    return next((source for source in sources if source.endswith("/debian/")), _USUAL_MIRROR)
