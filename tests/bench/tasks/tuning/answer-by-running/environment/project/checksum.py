import zlib

print(zlib.crc32(b"release-2.4"))
