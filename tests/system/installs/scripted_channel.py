"""A conda channel in a folder, whose builds of llama.cpp are shell scripts."""

import hashlib
import io
import json
import tarfile

from whybench.host import describe_host


class ScriptedChannel:
    def __init__(self, folder):
        self.folder = folder
        self.host = describe_host()
        self.records = {}
        self._index()

    def publish(self, version, script, **facts):
        """`facts` overrule what the index says of the package, such as `depends` or `size`."""
        record = {
            "name": "llama.cpp",
            "version": str(version),
            "build": f"{self.host.accelerator}_0",
            "build_number": 0,
            "subdir": self.host.platform,
            "depends": [],
        } | facts
        files = {
            "info/index.json": json.dumps(record),
            "info/files": "bin/llama-server\n",
            "bin/llama-server": f"#!/bin/sh\n{script}\n",
        }
        path = self.folder / self.host.platform / f"llama.cpp-{version}-{record['build']}.tar.bz2"
        with tarfile.open(path, "w:bz2") as archive:
            for name, text in files.items():
                entry = tarfile.TarInfo(name)
                entry.size, entry.mode = len(text.encode()), 0o755
                archive.addfile(entry, io.BytesIO(text.encode()))
        self.records[path.name] = record | {"sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
        self._index()
        return path

    def _index(self):
        for subdir, packages in (("noarch", {}), (self.host.platform, self.records)):
            (self.folder / subdir).mkdir(parents=True, exist_ok=True)
            index = {"info": {"subdir": subdir}, "packages": packages}
            (self.folder / subdir / "repodata.json").write_text(json.dumps(index))
