"""Loaded once by the process that `Lab.run` forks from, which saves each command a second."""

import os
import sys

from whybench.cli import main
from whybench.records.settings import Record


def build_schemas(kind):
    for subclass in kind.__subclasses__():
        subclass.model_rebuild(raise_errors=False)
        build_schemas(subclass)


def run_main(arguments, folder, environment, outputs):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in zip((1, 2), outputs, strict=True):
        os.dup2(os.open(path, os.O_WRONLY), descriptor)
    sys.argv = ["whybench", *arguments]
    main()


build_schemas(Record)
