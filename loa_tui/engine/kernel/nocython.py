"""Substitute for the parts of the `cython` module that the kernel uses, so that Cython is only a build dependency."""

from contextlib import nullcontext

compiled = False
nogil = nullcontext()
