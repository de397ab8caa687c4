"""The runtime for tests of the core, which often break a plugin on purpose."""

from eliza_core.testing import isolated_runtime


def agent(*plugins, strict=False, **options):
    """Each of `plugins` may also be a test's own helper with a `plugin` attribute."""
    return isolated_runtime(*(getattr(p, "plugin", p) for p in plugins), strict=strict, **options)
