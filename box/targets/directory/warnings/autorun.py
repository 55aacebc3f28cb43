"""Finding the changes that make another program run code without being asked to."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from box.changes.git.config import ConfigEntry, parse_git_config
from box.changes.git.paths import get_parent_directories, resolve_git_path
from box.changes.manifest import Change
from box.linux.fs.content import read_small_file
from box.linux.fs.tree import Tree, iterate_ancestors, suppress_missing
from box.models.changes import ChangeWarning
from box.targets.directory.roots import RootMap

_MAX_CONFIG_BYTES = 1 << 20
_HOOK = "git runs this hook automatically, for example at the next commit."
_EDITOR = "An editor can run the commands in this file when it opens the folder."
_AGENT = "A coding agent runs the hooks and servers that this file configures."
_SHELL = "A shell or the desktop runs the commands in this file automatically."
# Matched against the end of the real path, since the task's directory may be `.vscode` itself.
# A pattern that ends with `(/.*)?` also matches a symbolic link that replaces the directory.
_PATTERNS = {
    _HOOK: (
        r"\.(githooks|husky)(/.*)?|\.pre-commit-config\.ya?ml|\.?lefthook(-local)?\.\w+|\.hg/hgrc"
    ),
    _EDITOR: (
        r"\.(vscode|zed)(/(tasks|settings|mcp)\.json)?|[^/]*\.code-workspace"
        r"|\.idea(/(workspace|watcherTasks|startup)\.xml)?|\.devcontainer(\.json|/.*)?"
        r"|\.dir-locals(-2)?\.el|\.(exrc|n?vimrc|nvim\.lua|lazy\.lua)|\.helix(/.*)?"
    ),
    _AGENT: (
        r"\.(claude|codex|cursor|factory|gemini|kiro|opencode|roo|windsurf)"
        r"(/(settings/)?(settings[.\w]*|config|environment|hooks|mcp)\.(json|toml)"
        r"|/(hooks|plugins?|tools?|agents|commands|skills)(/.*)?)?"
        r"|\.mcp\.json|opencode\.jsonc?|\.aider\.conf\.yml|\.github/hooks(/.*)?"
    ),
    _SHELL: (
        r"\.(envrc|bashrc|bash_(profile|login|logout|aliases)|z?profile|zshrc|zshenv|xsessionrc)"
        r"|\.config/(autostart|systemd/user|fish)(/.*)?|\.ssh/(config|rc)"
    ),
}
_REASONS = list(_PATTERNS)
_AUTORUN_PATH = re.compile(
    "/(?:{})\\Z".format(
        "|".join(f"(?P<r{index}>{pattern})" for index, pattern in enumerate(_PATTERNS.values()))
    ),
    re.IGNORECASE | re.DOTALL,
)
_USER_GIT_CONFIG = ("/.gitconfig", "/.config/git/config")
# Published packages contain their authors' settings, which no program reads from there.
_INSTALLED_PACKAGE = re.compile(r"(?:\A|/)(?:node_modules|site-packages)/")


@dataclass
class AutorunScanner:
    start: Tree
    """The task's starting copy."""
    result: Tree
    """The task's sealed layer."""
    roots: RootMap
    git_directories: Collection[str]
    changes: Sequence[Change]

    def find_warnings(self) -> Iterator[ChangeWarning]:
        before = {change.path: change.before for change in self.changes}
        for change in self.changes:
            new = change.after
            if new is None or change.is_directory or not (reason := self._get_reason(change)):
                continue
            source = change.origin or change.path
            old = before.get(source)
            is_same_code = old and old.has_same_content(new) and not new.mode & ~old.mode
            if not (is_same_code and self._get_path_reason(source) == reason):
                yield ChangeWarning(path=change.path, kind="runs_code", reason=reason)

    def _get_reason(self, change: Change) -> str | None:
        if self._is_git_config(change.path):
            return self._check_git_config(change)
        return self._get_path_reason(change.path)

    def _get_path_reason(self, path: str) -> str | None:
        if git_path := resolve_git_path(path, self.git_directories):
            if git_path.name == "commondir":
                return "git takes its hooks and configuration from the directory that this names."
            return _HOOK if git_path.is_hook else None
        if self._hook_paths and not self._hook_paths.isdisjoint((path, *iterate_ancestors(path))):
            return _HOOK
        match = _AUTORUN_PATH.search(self.roots.get_real_path(path))
        if match and not _INSTALLED_PACKAGE.search(path):
            return next(text for index, text in enumerate(_REASONS) if match[f"r{index}"])
        return None

    def _is_git_config(self, path: str) -> bool:
        if git_path := resolve_git_path(path, self.git_directories):
            return git_path.is_config
        return path in self._included_configs or self.roots.get_real_path(path).endswith(
            _USER_GIT_CONFIG
        )

    def _check_git_config(self, change: Change) -> str | None:
        assert change.after
        if change.after.kind == "link" or change.after.size > _MAX_CONFIG_BYTES:
            return "This git configuration is a link or too large to check. It may name a command."
        try:
            entries = list(parse_git_config(read_small_file(self.result, change.path)))
        except ValueError:
            return "This git configuration has a syntax error. It may name a command."
        source = change.origin or change.path
        known = self._read_config(source) if self._is_git_config(source) else set()
        keys = sorted(
            {entry.key for entry in entries if entry.names_command and entry not in known}
        )
        return f"git runs the command that this file sets in {', '.join(keys)}." if keys else None

    def _read_config(self, path: str) -> set[ConfigEntry]:
        with suppress(ValueError):
            return set(parse_git_config(read_small_file(self.start, path)))
        return set()

    @cached_property
    def _configs(self) -> dict[str, set[ConfigEntry]]:
        """The starting configuration of each worktree that contains a change."""
        directories = get_parent_directories([change.path for change in self.changes])
        worktrees = (path for path in directories if self.start.lstat(f"{path}.git"))
        return {worktree: self._read_config(f"{worktree}.git/config") for worktree in worktrees}

    @cached_property
    def _included_configs(self) -> set[str]:
        return {
            self._normalize_path(f"{worktree}.git/", entry.value)
            for worktree, entries in self._configs.items()
            for entry in entries
            if entry.key.startswith("include") and entry.key.endswith(".path")
        }

    @cached_property
    def _hook_paths(self) -> set[str]:
        """The paths outside `.git` from which a repository already takes its hooks."""
        paths = set()
        for worktree, entries in self._configs.items():
            hooks = f"{worktree}.git/hooks"
            paths |= {
                self._normalize_path(worktree, entry.value)
                for entry in entries
                if entry.key == "core.hookspath"
            }
            links = [(f"{worktree}.git/", "hooks")]
            with suppress_missing():
                links += [
                    (f"{hooks}/", name)
                    for name in os.listdir(self.start.get_directory_fd(f"{hooks}/"))
                ]
            for parent, name in links:
                with suppress(OSError):  # not a link
                    target = os.readlink(name, dir_fd=self.start.get_directory_fd(parent))
                    paths.add(self._normalize_path(parent, target))
        return paths | {f"{path}/" for path in paths}

    def _normalize_path(self, directory: str, target: str) -> str:
        """Return `target`, which is absolute or relative to `directory`, as a change's path."""
        real_path = os.path.normpath(os.path.join(self.roots.get_real_path(directory), target))
        return self.roots.get_change_path(Path(real_path)) or real_path
