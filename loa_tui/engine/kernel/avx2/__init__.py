"""Output directory for the second, AVX2-only build of the modules in `build_backend.modules.AVX2_MODULES`."""
