"""A model as a file, and back. docs/saved-files.md has the format."""
