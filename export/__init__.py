"""SavedModels that stock TF Serving can serve, and the files that it needs beside them. See docs/serving.md."""
