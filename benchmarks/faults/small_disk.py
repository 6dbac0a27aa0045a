"""A real file system that is small enough to fill. Only this thread, and what it starts from now on, can see it."""

import ctypes
import errno
import os
import subprocess
import sys
from pathlib import Path

from rewards.refusals import Refusal

_NEW_MOUNT_NAMESPACE = 0x20000
_MEGABYTES = 256


class SmallDisk:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._ballast = path / "ballast"
        path.mkdir()
        if sys.platform != "linux" or ctypes.CDLL(None).unshare(_NEW_MOUNT_NAMESPACE) != 0:
            raise Refusal("Mounting a small file system needs Linux, and root's right to mount.")
        for arguments in (["--make-rprivate", "/"], ["-t", "tmpfs", "-o", f"size={_MEGABYTES}m", "tmpfs", str(path)]):
            if complaint := subprocess.run(["mount", *arguments], capture_output=True, text=True, check=False).stderr:
                raise Refusal(f"A small file system could not be mounted: {complaint.strip()}")

    def fill(self) -> None:
        """Call it again to take what has been freed since."""
        assert self.path.is_mount(), "This thread would fill the disk beneath it."
        with self._ballast.open("ab", buffering=0) as ballast:
            try:
                while True:
                    ballast.write(bytes(2**20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def make_room(self) -> None:
        os.truncate(self._ballast, 0)

    def close(self) -> None:
        subprocess.run(["umount", "--lazy", str(self.path)], check=True)
