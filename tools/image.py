"""Runs mkosi, which makes an edition's /usr, its verity tree and its UKI."""

import hashlib
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from nacl.signing import SigningKey

from appliance.reset import RESET_ADDON
from box import __version__
from box.store.updates import ORIGIN_FILE, Origin
from tools.boot_key import BootKey
from tools.cache import CACHE, CHECKOUT, compute_digest
from tools.commands import run
from tools.esp import make_reset_addon
from tools.interpreter.pygobject import build_pygobject
from tools.interpreter.runtime import build_runtime
from tools.signing import get_development_key
from tools.toolstree import get_apt_sources, wrap_in_tools_tree
from tools.wheels import build_wheel

OUTPUT = CHECKOUT / "mkosi.output"
EDITIONS = sorted({path.name for path in (CHECKOUT / "mkosi.profiles").iterdir()} - {"debug"})


@dataclass(frozen=True)
class Image:
    edition: str
    debug: bool = False
    version: str = __version__
    output: Path = OUTPUT
    feed: str | None = None
    # The keys that sign the update and that the image trusts. Defaults to the development key.
    keys: Sequence[SigningKey] = ()
    # Keys that only sign the update, for boxes that do not trust `keys` yet.
    retired_keys: Sequence[SigningKey] = ()
    boot_key: BootKey = field(default_factory=BootKey.get_development_key)
    # Additional file contents, by path in the image.
    files: Mapping[str, str] = field(default_factory=dict)

    @property
    def profiles(self) -> list[str]:
        return [self.edition, "debug"] if self.debug else [self.edition]

    @property
    def iso(self) -> Path:
        return self.output / f"{self.name}_{self.version}.iso"

    @property
    def name(self) -> str:
        return f"gurtos-{'-'.join(self.profiles)}"

    @property
    def origin(self) -> Origin:
        trusted = [bytes(key.verify_key).hex() for key in self.keys or [get_development_key()]]
        return Origin(
            image=self.name,
            feed=self.feed,
            keys=trusted,
            boot_key=hashlib.sha256(self.boot_key.certificate).hexdigest(),
            is_desktop=self.edition == "personal",
        )

    @property
    def signing_keys(self) -> list[SigningKey]:
        return [*(self.keys or [get_development_key()]), *self.retired_keys]

    @property
    def log(self) -> Path:
        return OUTPUT / self.iso.with_suffix(".log").name


def build_system(image: Image, work_directory: Path) -> Path:
    """Build in `work_directory`, which is inside the cache, and return the output directory."""
    _stage_inputs(work_directory)
    for name, text in {str(ORIGIN_FILE): image.origin.model_dump_json(), **image.files}.items():
        file = work_directory / "config/mkosi.extra" / name.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    make_reset_addon(
        work_directory / "config/mkosi.extra" / RESET_ADDON.relative_to("/"), image.boot_key
    )
    sandbox_path = Path("/mnt/cache") / work_directory.relative_to(CACHE)
    command = [
        "mkosi",
        f"--directory={sandbox_path}/config",
        *(f"--profile={profile}" for profile in image.profiles),
        f"--image-version={image.version}",
        f"--environment=IMAGE_VERSION={image.version}",
        f"--output-directory={sandbox_path}/out",
        f"--workspace-directory={sandbox_path}/workspace",
        f"--cache-directory=/mnt/cache/{_prepare_base_cache(image).name}",
        "--package-cache-directory=/mnt/cache/packages",
        f"--build-sources={sandbox_path}/package:package",
        f"--build-sources=/mnt/cache/{build_runtime().name}:runtime",
    ]
    if image.edition == "personal":
        command.append(f"--build-sources=/mnt/cache/{build_pygobject().name}:pygobject")
    run(wrap_in_tools_tree([*command, "build"], work_directory, {"cache": CACHE}), log=image.log)
    return work_directory / "out"


def _stage_inputs(work_directory: Path) -> None:
    config = work_directory / "config"
    for source in set(CHECKOUT.glob("mkosi.*")) - {OUTPUT}:
        _copy_config(source, config / source.name)
    _copy_config(CHECKOUT / "desktop/data", config / "mkosi.profiles/personal/mkosi.extra/usr")
    # This exact file name replaces mkosi's list, whose debug repository mirrors do not have.
    sources = config / "mkosi.sandbox/etc/apt/sources.list.d/mkosi.sources"
    sources.parent.mkdir(parents=True)
    sources.write_text(get_apt_sources())
    build_wheel(work_directory / "package")


def _copy_config(source: Path, target: Path) -> None:
    """Copy with the modes that git records, so that the umask does not affect the image."""
    target.parent.mkdir(exist_ok=True)
    # A link into mkosi.extra shares a file with the initrd. Any other is a link in the image.
    if source.is_symlink() and "mkosi.extra" not in source.readlink().parts:
        target.symlink_to(source.readlink())
    elif source.is_dir():
        for child in source.iterdir():
            _copy_config(child, target / child.name)
    else:
        shutil.copyfile(source, target)
        target.chmod(0o755 if source.stat().st_mode & 0o100 else 0o644)


def _prepare_base_cache(image: Image) -> Path:
    """Return mkosi's incremental cache directory, and delete stale ones.

    mkosi detects a changed package list itself. The key includes the date, so that no build is more
    than a day behind Debian's security fixes.
    """
    untracked_inputs = [*CHECKOUT.glob("mkosi.skeleton/**/*"), *CHECKOUT.glob("mkosi.sandbox/**/*")]
    key = compute_digest(
        str(datetime.now(UTC).date()), *sorted(filter(Path.is_file, untracked_inputs))
    )
    current = CACHE / f"base-{image.edition}-{key}"
    for stale in set(CACHE.glob(f"base-{image.edition}-*")) - {current}:
        shutil.rmtree(stale)
    return current
