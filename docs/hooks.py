"""Fills the site's API reference from `widemargin.__all__`, so that it misses no public name."""

from types import ModuleType

import widemargin

MARK = "<!-- public names -->"


def on_page_markdown(markdown, **_):
    if MARK not in markdown:
        return markdown
    entries = []
    for name in widemargin.__all__:
        public = getattr(widemargin, name)
        is_module = isinstance(public, ModuleType)
        entries.append(f"::: {public.__name__}" if is_module else f"::: {public.__module__}.{name}")
    return markdown.replace(MARK, "\n\n".join(entries))
