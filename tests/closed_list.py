"""The signatures that are shipped, and those that a program calls."""

from widemargin.native.signatures import listed
from widemargin.native.store import STORE

LISTED = set(listed())


def record_signatures(monkeypatch):
    """The set that collects each signature whose code is wanted from now on."""
    called, fetch = set(), STORE.fetch
    monkeypatch.setattr(STORE, "fetch", lambda each: called.add(each) or fetch(each))
    return called
