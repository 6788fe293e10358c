"""The job that is timed: python compress.py CODEC LEVEL FILE. It holds the whole file in memory."""

import importlib
import sys

codec, level, path = sys.argv[1:]
module = importlib.import_module({"gzip": "gzip", "bzip2": "bz2", "xz": "lzma"}[codec])
with open(path, "rb") as source, open(f"{path}.packed", "wb") as target:
    target.write(module.compress(source.read(), **{"preset" if codec == "xz" else "compresslevel": int(level)}))
