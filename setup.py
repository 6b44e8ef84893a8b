"""Build script that compiles the search kernel. If compilation fails, the kernel runs as interpreted Python."""

import os
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path
from typing import override

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

from build_backend import compilers
from build_backend.modules import KERNEL_DIRECTORY, build_extensions


class AtomicBuildExt(build_ext):
    """A `build_ext` command that omits all extensions if any fails to build, since a partly compiled kernel crashes."""

    @override
    def run(self) -> None:
        self.parallel = os.process_cpu_count()
        try:
            self.uses_zig = not (compiler := compilers.find_system_compiler())
            if compiler:
                os.environ["CC"] = compiler
            elif not find_spec("ziglang"):
                raise RuntimeError("there is no gcc or clang, and the ziglang package is not installable")
            super().run()
        except Exception as error:
            print(f"The kernel did not compile, so it will run interpreted: {error}", file=sys.stderr)
            for directory in (KERNEL_DIRECTORY, Path(self.build_lib) / KERNEL_DIRECTORY):
                for built in (*directory.rglob("*.so"), *directory.rglob("*.pyd")):
                    built.unlink()
            self.extensions = []

    @override
    def build_extension(self, ext: Extension) -> None:
        if self.uses_zig:
            module = Path(self.get_ext_fullpath(ext.name))
            [source] = map(str, ext.sources)
            compilers.compile_with_zig(source, ext.extra_compile_args, compilers.get_native_target(), module)
        elif self.compiler.compiler_type == "unix":
            super().build_extension(ext)
        else:
            raise RuntimeError("on Windows it needs Zig, which is used unless CC is set")


# Cython's worker processes import this file again, under another name.
if __name__ == "__main__":
    setup(ext_modules=build_extensions(sysconfig.get_platform()), cmdclass={"build_ext": AtomicBuildExt})
