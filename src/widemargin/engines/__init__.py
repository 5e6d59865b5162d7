"""Where kernel blocks are computed."""
