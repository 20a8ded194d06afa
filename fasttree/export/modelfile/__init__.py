"""The model file, in three layers: bytes (`container`), values, and trees. See docs/exports.md."""
