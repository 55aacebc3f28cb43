"""File metadata: owner, mode, mtime, xattrs and ACLs."""

import errno
import os
import stat
from dataclasses import dataclass, field, replace

ACCESS_ACL = "system.posix_acl_access"
DEFAULT_ACL = "system.posix_acl_default"

_SET_ID_BITS = stat.S_ISUID | stat.S_ISGID
# These xattrs grant privileges to a file's content, or attest to its integrity.
_CONTENT_BOUND_XATTRS = ("security.capability", "security.ima", "security.evm")


@dataclass(frozen=True, slots=True)
class Metadata:
    uid: int
    gid: int
    mode: int
    mtime_ns: int | None = None
    xattrs: dict[str, str] = field(default_factory=dict)
    """Hex-encoded values by name, including ACLs."""

    @classmethod
    def from_stat(cls, status: os.stat_result, fd: int | None = None) -> Metadata:
        """Build from `status`. The xattrs are read from `fd`, and are empty if it is None."""
        xattrs = {}
        if fd is not None:
            xattrs = {name: os.getxattr(fd, name).hex() for name in _list_xattr_names(fd)}
        mode = stat.S_IMODE(status.st_mode)
        return cls(status.st_uid, status.st_gid, mode, status.st_mtime_ns, xattrs)

    def strip_privileges(self) -> Metadata:
        """Return a copy without set-id bits, file capabilities and integrity xattrs."""
        xattrs = {
            name: value for name, value in self.xattrs.items() if name not in _CONTENT_BOUND_XATTRS
        }
        return replace(self, mode=self.mode & ~_SET_ID_BITS, xattrs=xattrs)

    def apply_to_fd(self, fd: int) -> None:
        # The order matters: chown clears set-id bits, and setting an ACL rewrites the mode.
        os.fchown(fd, self.uid, self.gid)
        for name, value in self.xattrs.items():
            os.setxattr(fd, name, bytes.fromhex(value))
        os.fchmod(fd, self.mode)
        if self.mtime_ns is not None:
            os.utime(fd, ns=(self.mtime_ns, self.mtime_ns))

    def apply_to_name(self, name: str, dir_fd: int | None = None) -> None:
        """Set the owner and mtime of an entry that cannot be opened, such as a symlink."""
        os.chown(name, self.uid, self.gid, dir_fd=dir_fd, follow_symlinks=False)
        if self.mtime_ns is not None:
            times = (self.mtime_ns, self.mtime_ns)
            os.utime(name, ns=times, dir_fd=dir_fd, follow_symlinks=False)


def drop_acls(fd: int) -> None:
    """Remove the ACLs that a new entry inherited from its parent's default ACL."""
    for name in {ACCESS_ACL, DEFAULT_ACL}.intersection(_list_xattr_names(fd)):
        os.removexattr(fd, name)


def _list_xattr_names(fd: int) -> list[str]:
    try:
        return os.listxattr(fd)
    except OSError as error:
        if error.errno == errno.EOPNOTSUPP:
            return []
        raise
