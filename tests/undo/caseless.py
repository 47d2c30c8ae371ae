"""A disk that keeps the case of names but ignores it, as a Mac's does.

python caseless.py BACKING MOUNT_POINT
"""

import os
import sys

import mfusepy


class Caseless(mfusepy.Operations):
    use_ns = True

    def __init__(self, backing):
        self.backing = backing

    def real(self, path):
        """Each name as the backing folder spells it, or as given if it is new."""
        found = self.backing
        for name in filter(None, path.split("/")):
            spellings = {each.casefold(): each for each in os.listdir(found)}
            found = os.path.join(found, spellings.get(name.casefold(), name))
        return found

    def init_with_config(self, conn_info, config_3):
        config_3.use_ino = config_3.hard_remove = 1
        # The kernel takes two spellings for two files, so it must remember neither.
        config_3.entry_timeout = config_3.attr_timeout = config_3.negative_timeout = 0

    def getattr(self, path, fh=None):
        status = os.fstat(fh) if path is None else os.lstat(self.real(path))
        plain = ("st_mode", "st_ino", "st_nlink", "st_uid", "st_gid", "st_size", "st_blocks")
        times = {key: getattr(status, f"{key}_ns") for key in ("st_atime", "st_mtime", "st_ctime")}
        return {key: getattr(status, key) for key in plain} | times

    def readdir(self, path, fh):
        for name in (".", "..", *os.listdir(self.real(path))):
            status = os.lstat(os.path.join(self.real(path), name))
            yield name, {"st_mode": status.st_mode, "st_ino": status.st_ino}, 0

    def rename(self, old, new):
        target = self.real(new)
        os.rename(self.real(old), target)
        os.rename(target, os.path.join(os.path.dirname(target), os.path.basename(new)))

    def create(self, path, mode, fi=None):
        return os.open(self.real(path), os.O_RDWR | os.O_CREAT, mode)

    def open(self, path, flags):
        return os.open(self.real(path), flags)

    def read(self, path, size, offset, fh):
        return os.pread(fh, size, offset)

    def write(self, path, data, offset, fh):
        return os.pwrite(fh, data, offset)

    def release(self, path, fh):
        os.close(fh)

    def truncate(self, path, length, fh=None):
        os.truncate(self.real(path), length)

    def mkdir(self, path, mode):
        os.mkdir(self.real(path), mode)

    def rmdir(self, path):
        os.rmdir(self.real(path))

    def unlink(self, path):
        os.unlink(self.real(path))

    def chmod(self, path, mode):
        os.chmod(self.real(path), mode)

    def chown(self, path, uid, gid):
        os.lchown(self.real(path), uid, gid)

    def utimens(self, path, times=None):
        os.utime(self.real(path), **({"ns": times} if times else {}))

    def link(self, target, source):
        os.link(self.real(source), self.real(target))

    def symlink(self, target, source):
        os.symlink(source, self.real(target))

    def readlink(self, path):
        return os.readlink(self.real(path))


if __name__ == "__main__":
    mfusepy.FUSE(Caseless(sys.argv[1]), sys.argv[2], foreground=True, nothreads=True)
