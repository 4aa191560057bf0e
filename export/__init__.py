"""SavedModels for stock TF Serving, and the files that it needs beside them. See docs/guides/serve.md."""
