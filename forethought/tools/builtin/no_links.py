"""Keeps a member's shell from making symbolic links.

The file tools check a path and then open it, with the server's rights. A link that is put there in between would lead
them anywhere.
"""

import errno
import os
from functools import cache

from forethought.errors import ToolRefused

# The last can make a link with neither of the others.
_REFUSED = ("symlink", "symlinkat", "io_uring_setup")


def without_links(bwrap: list[str]) -> list[str]:
    """The same command line, with a seccomp filter. In a namespace of its own, an overlay could copy a link in."""
    filtered = [bwrap[0], "--unshare-user", "--disable-userns", "--seccomp", "9", *bwrap[1:]]
    return ["sh", "-c", 'exec "$@" 9<"$0"', f"/proc/{os.getpid()}/fd/{_filter()}", *filtered]


@cache
def _filter() -> int:
    try:
        import pyseccomp
    except (ImportError, RuntimeError, OSError) as error:
        raise ToolRefused(f"A team's shell needs libseccomp and forethought[server] on each worker: {error}.") from None
    rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    for call in _REFUSED:
        rules.add_rule(pyseccomp.ERRNO(errno.EPERM), call)
    with open(descriptor := os.memfd_create("no-links"), "wb", closefd=False) as file:
        rules.export_bpf(file)
    return descriptor
