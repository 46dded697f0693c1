"""The vectors by which a large gallery is searched."""
