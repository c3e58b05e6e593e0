"""`python -m tf_coalign.build_gensim`: builds gensim from its source package into the current environment.

gensim 4.4.0 has no wheel for Python 3.14, and the C files in its source package do not compile there. Cython
can make them again, except `fastss.c`, whose source is missing and which only a Levenshtein index uses.
Once gensim ships a wheel, list it among the dependencies and delete this file.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from importlib.util import find_spec
from pathlib import Path

from tf_coalign.errors import InputError

REQUIREMENT = "gensim==4.4.0 --hash=sha256:a3f5b626da5518e79a479140361c663089fe7998df8ba52d56e1ded71ac5bdf5"
LINES_TO_REMOVE = {"setup.py": "fastss", "gensim/similarities/__init__.py": "Levenshtein"}


def require_gensim() -> None:
    """Raises unless gensim is installed."""
    if not find_spec("gensim"):
        raise InputError(
            "Training Doc2Vec needs gensim, which is not installed. "
            "Install it with: python -m tf_coalign.build_gensim"
        )


def _pip(*arguments: str | Path) -> None:
    done = subprocess.run([sys.executable, "-m", "pip", *arguments], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stderr}\nError: gensim was not installed. pip's message above gives the cause.")


def main() -> None:
    if find_spec("gensim"):
        print("gensim is installed already.")
        return
    for variable in ("CC", "CXX"):
        compiler = os.environ.get(variable) or sysconfig.get_config_var(variable)  # Windows has neither
        if compiler and not shutil.which(compiler.split()[0]):
            sys.exit(f"Error: building gensim needs a C and a C++ compiler, and {compiler!r} is missing.")
    print("Building gensim, which takes about a minute.", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        requirements = Path(scratch, "requirements.txt")
        requirements.write_text(REQUIREMENT, encoding="ascii")
        _pip("download", "--no-deps", "--no-binary=gensim", "--requirement", requirements, "--dest", scratch)
        (archive,) = Path(scratch).glob("*.tar.gz")
        shutil.unpack_archive(archive, scratch, filter="data")
        source = Path(scratch, archive.name.removesuffix(".tar.gz"))
        for generated in [*source.rglob("*.c"), *source.rglob("*.cpp")]:
            generated.unlink()
        for name, word in LINES_TO_REMOVE.items():
            text = (source / name).read_text(encoding="utf-8")
            (source / name).write_text(re.sub(f".*{word}.*\n", "", text), encoding="utf-8")
        _pip("install", source)
    print("Installed gensim.")


if __name__ == "__main__":
    main()
