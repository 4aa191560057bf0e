"""A whole new kind of counter, which counts bright cells of a grid. It shows what adding a kind takes."""
